"""The ways in which a link could have been made, side by side."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from scalebank import irt
from scalebank.contract.calibration import Calibration
from scalebank.contract.link import Anchor, Link, LinkOptions
from scalebank.contract.parameters import Transformation
from scalebank.contract.review import Decision, LinkRecord
from scalebank.irt.linking import evidence
from scalebank.irt.linking.options import DEFAULT

Z_95 = 1.959964
CURVES_PER_SHEET = 24
_MOST_SHEETS = 5

type ErrorStatus = Literal["no_parameters", "unknown", "exact", "exact_base", "unused", "propagated"]


@dataclass(frozen=True)
class Alternative:
    name: str
    """A method, `all_anchors` or `without_flagged`."""
    transformation: Transformation
    anchors: int
    gap: evidence.Gap
    """Between the test curves of its own anchors, over the source's population."""
    shift: float
    """How much higher it puts the source's mean than the link does, in the target's SDs."""


def interval(estimate: float, se: float) -> tuple[float, float]:
    return estimate - Z_95 * se, estimate + Z_95 * se


def methods(link: Link) -> list[Alternative]:
    used = [anchor for anchor in link.anchors if anchor.used]
    return _alternatives(link, {each.method: each for each in link.methods}, used) if link.methods else []


def other_sets(link: Link) -> dict[str, tuple[Transformation, list[Anchor]]]:
    """The chosen method on the other sets of anchors, where these differ from the set in use."""
    used = [anchor for anchor in link.anchors if anchor.used]
    sets = {
        "without_flagged": (link.without_flagged, [anchor for anchor in used if not anchor.flagged]),
        "all_anchors": (link.all_anchors, link.anchors),
    }
    return {
        name: (way, anchors) for name, (way, anchors) in sets.items() if way and len(anchors) != len(used)
    }


def anchor_sets(link: Link) -> list[Alternative]:
    return [_alternatives(link, {name: way}, anchors)[0] for name, (way, anchors) in other_sets(link).items()]


def shift(link: Link, other: Transformation) -> float:
    mean = link.populations.source.mean
    return ((other.A - link.A) * mean + other.B - link.B) / link.populations.target.sd


def standing(record: LinkRecord | None) -> dict[str, Decision]:
    """The last decision on each item."""
    return {decision.item: decision for decision in record.decisions} if record else {}


def points(link: Link, record: LinkRecord | None) -> list[str]:
    """Each obstacle, doubt and piece of advice, once. Flags that are decided need no further look."""
    advice = [each for each in link.advice if each.code != "review_flags" or not record or record.undecided]
    kinds = (record.obstacles, record.doubts, advice) if record else (advice,)
    return list(dict.fromkeys(each.message for kind in kinds for each in kind))


def get_error_status(calibration: Calibration, link: Link, *, has_later_anchors: bool) -> ErrorStatus:
    """Return what is known of the errors of `calibration`, which is one side of `link`, and their use.

    With `has_later_anchors`, `calibration` is the metric's base, and some anchors come from other ones.
    """
    if not calibration.items:
        return "no_parameters"
    if calibration.error_note or calibration.covariance_valid is False:
        return "unknown"
    if not any(item.se_a or any(item.se_b or ()) for item in calibration.items):
        return "exact_base" if has_later_anchors else "exact"
    return "unused" if link.design == "stated" else "propagated"


def get_used_settings(record: LinkRecord) -> dict[str, object]:
    """Return the link's settings. The options of anchor methods are omitted if it links through persons."""
    unused_names = (
        LinkOptions.model_fields if record.design in ("common_persons", "equivalent_groups") else ()
    )
    return {name: value for name, value in record.provenance["settings"].items() if name not in unused_names}


def sheets(link: Link) -> int:
    """How many sheets of item curves there are. They hold the anchors with the largest gaps."""
    return min(math.ceil(len(link.anchors) / CURVES_PER_SHEET), _MOST_SHEETS)


def _alternatives(link: Link, ways: Mapping[str, Transformation], anchors: list[Anchor]) -> list[Alternative]:
    """Moving theta back to the source's scale gives the same curves as moving every item forward."""
    population = link.populations.transformed
    theta = population.mean + population.sd * DEFAULT.grid[0]
    source = [anchor.source.to_irt() for anchor in anchors]
    target = irt.expected_scores([anchor.target.to_irt() for anchor in anchors], theta).sum(axis=0)
    back = np.concatenate([(theta - way.B) / way.A for way in ways.values()])
    gaps = irt.expected_scores(source, back).sum(axis=0).reshape(len(ways), -1) - target
    return [
        Alternative(name, way, len(anchors), evidence.gap(gap), shift(link, way))
        for (name, way), gap in zip(ways.items(), gaps, strict=True)
    ]
