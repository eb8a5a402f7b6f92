"""Links whose constants were found elsewhere."""

import math
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from scalebank import irt
from scalebank.contract.link import Advice
from scalebank.contract.link import Link as Evidence
from scalebank.contract.review import StatedLink
from scalebank.errors import Refusal
from scalebank.irt.uncertainty import Source


def link(
    request: StatedLink, source: irt.Parameters, target: irt.Parameters, ineligible: Mapping[str, str]
) -> tuple[irt.Link, Evidence]:
    uncertainty = irt.Uncertainty(2)
    if request.se_A is not None and request.se_B is not None:
        r = request.correlation
        loadings = np.array([[request.se_A, 0], [request.se_B * r, request.se_B * math.sqrt(1 - r * r)]])
        stored_key = f"stated link {request.key}"
        uncertainty = irt.Uncertainty(2, {Source(stored_key): loadings})
    elif not request.exact:
        uncertainty = irt.Uncertainty.unknown(
            2, f"no_link_error:{request.key}", f"Link '{request.key}' was imported without its error."
        ) + irt.Uncertainty.unknown(
            2,
            f"no_anchor_error:{request.key}",
            f"The error from the choice of anchors of link '{request.key}' is unknown too.",
            "anchors",
        )
    stated = irt.Transformation(
        source=source.scale, target=target.scale, A=request.A, B=request.B, uncertainty=uncertainty
    )
    recorded, advice = irt.Link("stated", source, target, stated), []
    with suppress(Refusal):
        advice = _against_items(stated, irt.link(source=source, target=target, ineligible=ineligible))
    return recorded, Evidence.of(recorded, advice=advice)


def _against_items(stated: irt.Transformation, estimated: irt.Link) -> list[Advice]:
    """Constants given the wrong way round are the commonest fault in a link, and common items show it."""
    population = estimated.source.population
    thetas = population.mean + population.sd * np.array([-1, 1])
    gap, gap_if_reversed = (
        np.abs(way.theta(thetas) - estimated.transformation.theta(thetas)).max()
        / estimated.target.population.sd
        for way in (stated, stated.inverse())
    )
    reversed_fits = gap > 0.1 and gap_if_reversed < gap / 2
    if gap <= 0.25 and not reversed_fits:
        return []
    advice = (
        "The stated constants fit the other way round." if reversed_fits else "Check the stated constants."
    )
    message = (
        f"The common items give {estimated.transformation.equation}, which is {gap:.2f} SDs away. {advice}"
    )
    return [Advice(code="stated_link_disagrees", message=message)]
