"""Differential item functioning between the groups of a concurrent calibration.

A concurrent fit assumes that there is none, so one item's DIF shifts the groups' means and makes sound
items look biased. Each group is therefore calibrated alone, and compared with another as a link screens its
anchors: a Wald test of each item against the link on the largest set of other items that agree.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from scalebank.errors import Refusal
from scalebank.irt import lattice
from scalebank.irt.arrays import Progress
from scalebank.irt.calibration import Calibration, Calibrator, Priors
from scalebank.irt.curves import expected_scores
from scalebank.irt.items import Design, Item
from scalebank.irt.linking.common_items import link
from scalebank.irt.linking.flags import Cause
from scalebank.irt.linking.matching import Codings, matched
from scalebank.irt.models import blocks
from scalebank.irt.parameters import Group
from scalebank.irt.responses import Responses
from scalebank.irt.scoring.batch import answered_items
from scalebank.irt.statistics import responses_behind, rows_by_group


@dataclass(frozen=True, slots=True, kw_only=True)
class ItemDif:
    """The differences are the group's less the reference's, between persons of equal theta."""

    item: str
    statistic: float
    df: int
    p: float
    effect_size: float  # the root mean square gap between the expected scores, over the score range
    score_difference: float  # the mean gap, in categories; below 0 where the group is at a disadvantage
    difficulty_difference: float  # on the calibration's scale
    se_difficulty_difference: float
    flagged: bool


@dataclass(frozen=True, slots=True)
class DifComparison:
    """`untested` are common items without a test. `reason` says why, if the groups could not be compared."""

    group: str
    reference: str
    items: tuple[ItemDif, ...]
    untested: tuple[str, ...]
    reason: str | None = None


def dif(
    responses: object,
    calibration: Calibration,
    *,
    reference_group: str | None = None,
    progress: Progress | None = None,
) -> tuple[DifComparison, ...]:
    """Compare each group with the reference or, on items that it lacks, the first group that has them.

    The reference is by default the calibration's.
    """
    reference_group = calibration.reference_group if reference_group is None else str(reference_group)
    groups = sorted(calibration.groups, key=lambda group: group.group != reference_group)
    if reference_group not in (None, groups[0].group):
        raise Refusal("unknown_group", f"There is no group '{reference_group}' in '{calibration.scale}'.")
    if len(groups) < 2:
        return ()
    responses = responses_behind(calibration, responses)
    members, comparisons = rows_by_group(responses, calibration), []
    holders: list[tuple[Group, Calibration | str, list[str]]] = []
    for done, group in enumerate(groups, 1):
        own = replace(responses.take(members[group.group]), groups=None)
        given = set(answered_items(own)) & calibration.by_name.keys()
        fit = _alone(own, [item for item in calibration.items if item.item in given], group, calibration)
        for reference, other, names in holders:
            if common := [name for name in names if name in given]:
                comparisons.append(_compare(group, fit, reference, other, common))
                given -= set(common)
        if given:
            holders.append((group, fit, [name for name in calibration.by_name if name in given]))
        if progress:
            progress(done / len(groups))
    return tuple(comparisons)


def _alone(
    responses: Responses, items: Sequence[Item], group: Group, whole: Calibration
) -> Calibration | str:
    """The group's own calibration, with weak priors if it needs them, or why there is none."""
    designs = [Design(item.item, item.model, item.ncat, item.first_code, _merge(item)) for item in items]
    chosen = responses.select([item.item for item in items])
    priors = replace(whole.priors, guessing=whole.priors.guessing or Priors().guessing)
    try:
        for attempt in (priors, replace(Priors.weak(), guessing=priors.guessing)):
            calibrator = Calibrator(
                chosen, designs=designs, priors=attempt, weighting=whole.weighting or "sampling"
            )
            fit = calibrator.fit(scale=group.group)
            if fit.converged and fit.covariance_valid:
                return fit
    except Refusal as refusal:
        return f"Group '{group.group}' cannot be calibrated alone. {refusal}"
    return f"Group '{group.group}' has too few responses to be calibrated alone. Pool it with another."


def _merge(item: Item) -> tuple[int, ...] | None:
    """The item's merge of levels, in which a level that nobody chose keeps a category of its own."""
    merge = [0]
    for below, category in pairwise(item.categories):
        merge.append(merge[-1] + (category is None or category != below))
    return tuple(merge) if merge[-1] + 1 < item.ncat else None


def _compare(
    group: Group, fit: Calibration | str, reference: Group, other: Calibration | str, names: Sequence[str]
) -> DifComparison:
    if isinstance(fit, str) or isinstance(other, str):
        why = " ".join(each for each in (other, fit) if isinstance(each, str))
        return DifComparison(group.group, reference.group, (), tuple(names), why)
    try:
        found = {each.item: each for each in _tests(fit, other, reference.sd / other.population.sd)}
    except Refusal as refusal:
        why = f"The groups cannot be linked, so DIF cannot be told from a difference in theta. {refusal}"
        return DifComparison(group.group, reference.group, (), tuple(names), why)
    tested = tuple(found[name] for name in names if name in found)
    return DifComparison(group.group, reference.group, tested, tuple(n for n in names if n not in found))


def _tests(focal: Calibration, reference: Calibration, unit: float) -> Iterator[ItemDif]:
    codings = Codings(focal, reference)
    unlike = [n for n in focal.by_name if n in reference.by_name and not matched(n, codings)]
    linked = link(source=focal, target=reference, ineligible=unlike)
    purified = linked.without_flagged or linked.transformation
    population = purified.group(focal.population)
    ours = [purified.item(anchor.source) for anchor in linked.anchors]
    standard, weights = lattice.normal(blocks(ours), population.mean, population.sd)
    theta = population.mean + population.sd * standard
    gaps = expected_scores(ours, theta) - expected_scores([anchor.target for anchor in linked.anchors], theta)
    for anchor, gap in zip(linked.anchors, (gaps @ weights).tolist(), strict=True):
        if anchor.test and anchor.se_drift is not None:
            yield ItemDif(
                item=anchor.item,
                statistic=anchor.test.statistic,
                df=anchor.test.df,
                p=anchor.test.p,
                effect_size=anchor.effect_size,
                score_difference=gap,
                difficulty_difference=unit * anchor.drift,
                se_difficulty_difference=unit * anchor.se_drift,
                flagged=Cause.DRIFT in anchor.causes,
            )
