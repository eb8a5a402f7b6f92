"""Reading and writing item parameters and errors.

A link's error has a factor for every calibration and anchor behind it, so stored in full it would grow with
each wave. A blob therefore holds its Jacobian by each earlier blob that it was computed from, and only the
factors that those do not account for. Reading multiplies the Jacobians out again.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import sparse
from sqlalchemy.orm import Session

from scalebank import irt
from scalebank.db.blobs import read_blob, write_blob
from scalebank.db.formats.estimates import (
    pack_parameters,
    pack_uncertainty,
    unpack_parameters,
    unpack_uncertainty,
)
from scalebank.irt.factors import (
    Factor,
    add_factors,
    compute_max_magnitude,
    is_zero,
    multiply_factor,
    to_matrix,
)
from scalebank.irt.uncertainty import Source

_ROUNDING_TOLERANCE = 1e-13  # relative to the largest factor


def write_uncertainty(session: Session, uncertainty: irt.Uncertainty) -> int:
    """Store `uncertainty`, and return its blob id."""
    return write_blob(session, pack_uncertainty(_subtract_upstream(session, uncertainty)))


def read_uncertainty(session: Session, blob_id: int) -> irt.Uncertainty:
    stored = _read_stored_part(session, blob_id)
    return replace(_add_upstream(session, stored), jacobians={blob_id: np.eye(stored.size)})


def write_parameters(session: Session, parameters: irt.Parameters) -> int:
    """Store `parameters`, and return their blob id."""
    return write_blob(
        session, pack_parameters(parameters, _subtract_upstream(session, parameters.uncertainty))
    )


def read_parameters(session: Session, blob_id: int) -> irt.Parameters:
    parameters = unpack_parameters(read_blob(session, blob_id))
    uncertainty = _add_upstream(session, parameters.uncertainty)
    # A free calibration has one source, which costs less to copy than to refer to.
    if len(uncertainty.loadings) > 1:
        uncertainty = replace(
            uncertainty, jacobians={blob_id: sparse.eye_array(uncertainty.size, format="csr")}
        )
    return replace(parameters, uncertainty=uncertainty)


def _add_upstream(session: Session, stored: irt.Uncertainty) -> irt.Uncertainty:
    factors = _expand_jacobians(session, stored.jacobians)
    add_factors(factors, stored.loadings.items())
    return irt.Uncertainty(stored.size, {source: g for source, g in factors.items() if not is_zero(g)})


def _subtract_upstream(session: Session, uncertainty: irt.Uncertainty) -> irt.Uncertainty:
    """The result adds up to `uncertainty` again even if a computation did not keep its Jacobians."""
    if not (upstream := _expand_jacobians(session, uncertainty.jacobians)):
        return irt.Uncertainty(uncertainty.size, uncertainty.loadings)
    known_factors = (factor for source, factor in uncertainty.loadings.items() if not source.unknown)
    tolerance = _ROUNDING_TOLERANCE * max(map(compute_max_magnitude, known_factors), default=0.0)
    residuals: dict[Source, Factor] = {source: to_matrix(g) for source, g in uncertainty.loadings.items()}
    add_factors(residuals, ((source, -to_matrix(factor)) for source, factor in upstream.items()))
    factors = {
        source: factor
        for source, factor in residuals.items()
        if source not in upstream or compute_max_magnitude(factor) > tolerance
    }
    return replace(uncertainty, loadings=factors)


def _expand_jacobians(session: Session, jacobians: Mapping[int, Factor]) -> dict[Source, Factor]:
    """Return the factors that the blobs of `jacobians` contribute, by the chain rule.

    A blob refers only to lower ids, so in descending order each is visited once. Sources of unknown size do
    not propagate linearly, and every blob lists all of its own.
    """
    factors: dict[Source, Factor] = {}
    pending = dict(jacobians)
    while pending:
        jacobian = pending.pop(blob_id := max(pending))
        stored = _read_stored_part(session, blob_id)
        add_factors(pending, ((key, multiply_factor(jacobian, j)) for key, j in stored.jacobians.items()))
        known_factors = ((source, g) for source, g in stored.loadings.items() if not source.unknown)
        add_factors(factors, ((source, multiply_factor(jacobian, g)) for source, g in known_factors))
    return factors


def _read_stored_part(session: Session, blob_id: int) -> irt.Uncertainty:
    """Blobs never change, so the session caches them."""
    cache: dict[int, irt.Uncertainty] = session.info.setdefault(__name__, {})
    if blob_id not in cache:
        cache[blob_id] = unpack_uncertainty(read_blob(session, blob_id))
    return cache[blob_id]
