"""What a person needs to judge a link. Difficulties, drifts and populations are on the target scale."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import chdtrc

from scalebank.irt.arrays import Floats
from scalebank.irt.curves import expected_scores
from scalebank.irt.items import Item
from scalebank.irt.linking.flags import Cause
from scalebank.irt.linking.options import DEFAULT, Method
from scalebank.irt.parameters import Group
from scalebank.irt.transformation import Transformation

GAP_THAT_MATTERS = 0.05
"""Between two links, in SDs of the target's population."""
COMPARED_METHODS = (Method.HAEBARA, Method.STOCKING_LORD, Method.INFORMATION_WEIGHTED_HAEBARA)
"""The moment methods are noisier, and often stand apart when nothing is wrong."""


@dataclass(frozen=True, slots=True)
class WaldTest:
    statistic: float
    df: int
    p: float


@dataclass(frozen=True, slots=True)
class Gap:
    """Between two expected-score curves, in score points."""

    maximum: float
    rms: float


@dataclass(frozen=True, slots=True)
class CurveGaps:
    before: Gap
    after: Gap


@dataclass(frozen=True, slots=True)
class Influence:
    """The link's constants with an anchor, less those without it."""

    on_A: float
    on_B: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Anchor:
    item: str
    used: bool
    flagged: bool
    causes: tuple[Cause, ...]
    test: WaldTest | None
    robust_z: float | None
    drift: float  # positive if the item is harder on the source's occasion
    se_drift: float | None
    shift: float | None  # the drift if the slope has not changed, which is known more precisely
    se_shift: float | None
    effect_size: float
    detectable_drift: float
    influence: Influence | None
    gaps: CurveGaps
    testlet: str | None
    content: str | None
    source: Item
    transformed: Item
    target: Item


@dataclass(frozen=True, slots=True)
class LeftOut:
    """A common item that is no candidate."""

    item: str
    reason: str


@dataclass(frozen=True, slots=True)
class ContentArea:
    content: str
    items: int
    anchors: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Coverage:
    """How well the anchors in use stand for the source's items. Ranges are of the thresholds."""

    items: int
    anchors: int
    share: float
    item_range: tuple[float, float]
    anchor_range: tuple[float, float]
    content: tuple[ContentArea, ...]


def coverage(linked: Sequence[Item], used: Collection[str], content: Mapping[str, str]) -> Coverage:
    anchors = [item for item in linked if item.item in used]
    areas, anchored = (Counter(content.get(item.item) for item in items) for items in (linked, anchors))
    everywhere, among_anchors = ([b for item in items for b in item.b] for items in (linked, anchors))
    return Coverage(
        items=len(linked),
        anchors=len(anchors),
        share=len(anchors) / len(linked),
        item_range=(min(everywhere), max(everywhere)),
        anchor_range=(min(among_anchors), max(among_anchors)),
        content=tuple(ContentArea(area, areas[area], anchored[area]) for area in sorted(filter(None, areas))),
    )


def score_gaps(ours: Sequence[Item], theirs: Sequence[Item], population: Group) -> Floats:
    """The difference of the expected scores within four SDs of the population's mean: (items, nodes)."""
    theta = population.mean + population.sd * DEFAULT.grid[0]
    return expected_scores(ours, theta) - expected_scores(theirs, theta)


def gap(differences: Floats) -> Gap:
    """From a row of `score_gaps`. The mean square is over the population."""
    return Gap(float(np.abs(differences).max()), float(np.sqrt(differences**2 @ DEFAULT.grid[1])))


def distance(one: Transformation, other: Transformation, source: Group, target: Group) -> float:
    """The root mean square difference of two links over the source's population, in the target's SDs."""
    ours, theirs = one.group(source), other.group(source)
    return float(np.hypot(ours.mean - theirs.mean, ours.sd - theirs.sd)) / target.sd


def wald(difference: Floats, covariance: Floats, least_variance: float = 1e-12) -> WaldTest | None:
    """A test that a vector is 0, in the directions in which it varies; None if there are none."""
    variances, axes = np.linalg.eigh(covariance)
    if not (random := variances > least_variance).any():
        return None
    statistic, df = float(((difference @ axes[:, random]) ** 2 / variances[random]).sum()), int(random.sum())
    return WaldTest(statistic, df, float(chdtrc(df, statistic)))


def disagree(links: Sequence[Transformation], source: Group, target: Group) -> bool:
    """Whether two of the links differ by enough to matter, and by more than sampling explains."""
    for one, other in combinations(links, 2):
        if distance(one, other, source, target) < GAP_THAT_MATTERS:
            continue
        difference = one.uncertainty.only("sampling") + other.uncertainty.only("sampling").scaled(-np.ones(2))
        covariance = difference.covariance
        test = None if covariance is None else wald(np.array([one.A - other.A, one.B - other.B]), covariance)
        if test is None or test.p < 0.05:
            return True
    return False
