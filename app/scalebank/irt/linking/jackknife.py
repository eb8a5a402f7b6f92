"""The error that comes from which items happen to be the anchors."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import numpy as np

from scalebank.irt.arrays import Flags, Floats, Indices
from scalebank.irt.linking.methods import Fit, fit
from scalebank.irt.linking.options import LinkOptions
from scalebank.irt.linking.pairs import Pairs

MOST_REFITS = 60
"""Past this many units the jackknife leaves out several at a time, so its cost stays linear."""
_ROWS_AT_ONCE = 120  # of Jacobians: enough for a fast product, and few enough to hold for many forms


def unit_of(name: str, testlets: Mapping[str, str]) -> str:
    """What drifts as one: an anchor's testlet, or else the anchor. The result is a stored source key."""
    return f"testlet {testlets[name]}" if testlets.get(name) else f"item {name}"


def units_of(names: Sequence[str], testlets: Mapping[str, str]) -> Indices:
    """A number for each anchor, shared within a unit, that does not depend on the anchors' order."""
    labels = [unit_of(name, testlets) for name in names]
    numbers = {label: number for number, label in enumerate(sorted(set(labels)))}
    return np.array([numbers[label] % MOST_REFITS for label in labels])


@dataclass(frozen=True, eq=False)
class Estimate:
    """A method's fit to some anchors, and its refits without some of them."""

    pairs: Pairs
    options: LinkOptions
    fit: Fit
    _refits: dict[bytes, Fit] = field(default_factory=dict)

    @staticmethod
    def of(pairs: Pairs, used: Flags, options: LinkOptions) -> Estimate:
        return Estimate(pairs, options, fit(pairs, used, options))

    def without(self, dropped: Flags) -> Fit:
        used = self.fit.used & ~dropped
        if (key := used.tobytes()) not in self._refits:
            self._refits[key] = fit(self.pairs, used, self.options, near=self.fit)
        return self._refits[key]

    @cached_property
    def sampling(self) -> Floats:
        """The covariance that the constants have from the known error of the anchors' values."""
        loadings = self.pairs.noise.through(self.fit.jacobian)
        covariance: Floats = loadings @ loadings.T
        return covariance

    def jackknife(self, units: Indices) -> Floats:
        refits = [self.without(units == unit) for unit in np.unique(units[self.fit.used])]
        return corrected_jackknife(self.fit, refits, self.pairs.noise.through)


def corrected_jackknife(whole: Fit, refits: Iterable[Fit], carry: Callable[[Floats], Floats]) -> Floats:
    """(U - 1) / U sum_u (d_u d_u' - Cov d_u), where d_u is the change from leaving out unit u.

    Cov d_u is what the error of the anchors' values explains, by the delta method: `carry` gives the loadings
    of a Jacobian. What remains is real disagreement among the anchors. It may be negative.
    """
    size, units, remaining = len(whole.constants), 0, iter(refits)
    excess = np.zeros((size, size))
    while batch := list(islice(remaining, math.ceil(_ROWS_AT_ONCE / size))):
        changes = np.array([refit.constants - whole.constants for refit in batch])
        by_noise = carry(np.vstack([refit.jacobian - whole.jacobian for refit in batch]))
        excess += changes.T @ changes - sum(rows @ rows.T for rows in np.split(by_noise, len(batch)))
        units += len(batch)
    return excess * (units - 1) / units


def evident_part(covariance: Floats, influences: Floats) -> Floats:
    """Loadings (2, units) of the part of an anchor error that can be traced to each unit.

    The influences D hold both drift, with covariance C, and sampling noise. The regression of the drift on
    them is S D, with shares S = C (D D')^-1 capped at 1. That still holds noise, which links that share a
    calibration would take for common drift and cancel, so the shares are squared.
    """
    spread = influences @ influences.T
    root = np.linalg.cholesky(spread + (1e-9 * np.trace(spread) + 1e-30) * np.eye(2))
    whitening = np.linalg.inv(root)
    shares, axes = np.linalg.eigh(whitening @ covariance @ whitening.T)
    loadings: Floats = root @ (axes * shares.clip(0, 1) ** 2) @ axes.T @ whitening @ influences
    return loadings


def floored(covariance: Floats) -> Floats:
    """Loadings with these variances, floored at 0, and as much of the covariances as they allow."""
    sd = np.sqrt(np.diag(covariance).clip(0))
    unit = np.where(sd > 0, sd, np.inf)
    correlation = (covariance / np.outer(unit, unit)).clip(-1, 1)
    np.fill_diagonal(correlation, 1)
    root = square_root(correlation)
    loadings: Floats = root * (sd / np.linalg.norm(root, axis=1))[:, None]
    return loadings


def square_root(matrix: Floats) -> Floats:
    """The symmetric root of a symmetric matrix, with negative eigenvalues taken as 0."""
    values, vectors = np.linalg.eigh(matrix)
    root: Floats = (vectors * np.sqrt(values.clip(0))) @ vectors.T
    return root
