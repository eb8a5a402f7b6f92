"""How each item behaved, how well its model fits, and how reliable the test is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scalebank.errors import Refusal, listing
from scalebank.irt.arrays import Floats, Indices
from scalebank.irt.calibration import Calibration
from scalebank.irt.curves import information
from scalebank.irt.fit import FitTest, rmsd, s_x2
from scalebank.irt.frames import responses_to
from scalebank.irt.items import Item, Model
from scalebank.irt.patterns import Patterns, log_probability_table
from scalebank.irt.responses import Responses
from scalebank.irt.summed import category_codes

_COMPLETE_ENOUGH = 0.9  # the share of persons with every answer from which those persons stand for all
_LARGE_RMSD = 0.08
_BEYOND_CHANCE = 6.0  # persons times squared RMSD, which is about 1 where the model holds


@dataclass(frozen=True, slots=True, kw_only=True)
class ItemStatistics:
    """`counts` has the persons who gave each code from the item's first. The rest is weighted."""

    item: str
    answered: int
    counts: tuple[int, ...]
    mean: float | None
    item_rest_correlation: float | None
    rmsd: float | None
    s_x2: FitTest | None
    misfit: bool


@dataclass(frozen=True, slots=True)
class Reliability:
    """The share of theta's variance that EAP scores recover.

    `empirical` is for these persons and the items that each answered. `marginal` is the model's figure for
    the whole test, and `None` where persons took different items.
    """

    empirical: float
    marginal: float | None


@dataclass(frozen=True, slots=True)
class Statistics:
    items: tuple[ItemStatistics, ...]
    reliability: Reliability

    @property
    def misfit(self) -> tuple[str, ...]:
        return tuple(item.item for item in self.items if item.misfit)


@dataclass(frozen=True, eq=False)
class _Sample:
    """One group's persons. `weights` is 0 for those without an answer."""

    patterns: Patterns
    weights: Floats
    log_prior: Floats


def item_statistics(
    responses: object, calibration: Calibration, *, least_expected: float = 1.0
) -> Statistics:
    """For the responses that the calibration came from. S-X2 pools cells up to `least_expected` persons."""
    responses = responses_behind(calibration, responses)
    items, nodes = calibration.items, calibration.grid.nodes
    samples, table = _samples(responses, calibration), log_probability_table(items, nodes)
    offsets, weights = samples[0].patterns.offsets, np.concatenate([sample.weights for sample in samples])
    counts = np.sum([s.patterns.expect(table, s.log_prior, s.weights).counts for s in samples], axis=0)
    group_densities = [sample.weights.sum() * np.exp(sample.log_prior) for sample in samples]
    population: Floats = np.sum(group_densities, axis=0) / weights.sum()
    whole = [sample.weights * (sample.patterns.answered == len(items)) for sample in samples]
    complete = sum(each.sum() for each in whole) >= _COMPLETE_ENOUGH * weights.sum()
    effective, equally_weighted = weights.sum(), True
    if calibration.weighting != "frequency":
        effective = weights.sum() ** 2 / (weights @ weights)
        equally_weighted = bool(np.isclose(effective, np.count_nonzero(weights)))
    tests: Sequence[FitTest | None] = [None] * len(items)
    if complete and equally_weighted:
        persons = [(s.patterns, w * effective / weights.sum()) for s, w in zip(samples, whole, strict=True)]
        fixed = set(calibration.fixed)
        free = [0 if item.item in fixed else _free_parameters(item) for item in items]
        tests = s_x2(items, persons, nodes, population, free, least_expected)
    codes = np.concatenate([category_codes(item) for item in items]).astype(float)
    answers = np.add.reduceat(counts.sum(axis=1), offsets[:-1])
    with np.errstate(divide="ignore", invalid="ignore"):
        means = np.add.reduceat(codes * counts.sum(axis=1), offsets[:-1]) / answers
        gaps, correlations = rmsd(counts, np.exp(table), offsets), _item_rest(samples, codes, offsets)
    misfit = (gaps > _LARGE_RMSD) & (answers * effective / weights.sum() * gaps**2 > _BEYOND_CHANCE)
    tallies = dict(zip(responses.items, responses.tallies(), strict=True))
    listed = (
        ItemStatistics(
            item=item.item,
            answered=sum(tallies[item.item].values()),
            counts=tuple(tallies[item.item].get(item.first_code + k, 0) for k in range(item.ncat)),
            mean=_number(means[i]),
            item_rest_correlation=_number(correlations[i]),
            rmsd=_number(gaps[i]),
            s_x2=tests[i],
            misfit=bool(misfit[i]),
        )
        for i, item in enumerate(items)
    )
    marginal = _marginal_reliability(calibration, population) if complete else None
    return Statistics(tuple(listed), Reliability(_empirical_reliability(samples, table, nodes), marginal))


def responses_behind(calibration: Calibration, data: object) -> Responses:
    """Other responses than those that were calibrated would make sound items look misfitting."""
    responses = responses_to(calibration, data)
    if absent := sorted(calibration.by_name.keys() - set(responses.items)):
        raise Refusal(
            "unknown_item", f"The responses have no item {listing(absent)}. Give those that were calibrated."
        )
    if calibration.weighting and responses.weights is None:
        raise Refusal(
            "invalid_weight",
            f"'{calibration.scale}' was calibrated with weights, and the responses have none. "
            "Put them in a column 'weight', or give irt.Responses.from_array(array, names, weights=...).",
        )
    return responses


def rows_by_group(responses: Responses, calibration: Calibration) -> dict[str, Indices]:
    rows = {"all": np.arange(len(responses))}
    if responses.groups is not None:
        number: dict[str, int] = {}
        members = np.array([number.setdefault(group, len(number)) for group in responses.groups])
        rows = {group: np.flatnonzero(members == index) for group, index in number.items()}
    if absent := [group.group for group in calibration.groups if group.group not in rows]:
        raise Refusal(
            "unknown_group",
            f"'{calibration.scale}' has the group {listing(absent)}, and the responses have not. "
            "Give those that it was calibrated on, with the groups in a column 'group'.",
        )
    return rows


def _samples(responses: Responses, calibration: Calibration) -> list[_Sample]:
    members, samples = rows_by_group(responses, calibration), []
    weights = np.ones(len(responses)) if responses.weights is None else responses.weights
    for group in calibration.groups:
        rows = members[group.group][weights[members[group.group]] > 0]
        patterns = Patterns.of(responses, calibration.items, None if len(rows) == len(responses) else rows)
        log_prior = -(((calibration.grid.nodes - group.mean) / group.sd) ** 2) / 2
        log_prior -= np.logaddexp.reduce(log_prior)
        samples.append(_Sample(patterns, weights[rows] * (patterns.answered > 0), log_prior))
    return samples


def _number(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _free_parameters(item: Item) -> int:
    return len(item.b) if item.model.fixed_slope or item.model is Model.ONE_PL else len(item.values)


def _item_rest(samples: Sequence[_Sample], codes: Floats, offsets: Indices) -> Floats:
    """Each item's correlation with the share of the points that a person gained on their other items.

    A share, rather than a sum, keeps persons who answered more items from seeming abler. With T and M the
    points gained and possible, it is (T - x) / (M - m), so sums by cell of powers of T give its moments.
    """
    sizes = np.diff(offsets)
    points = codes - np.repeat(codes[offsets[:-1]], sizes)
    most = np.repeat(points[offsets[1:] - 1], sizes)
    sums = np.zeros((len(codes), 6))
    for sample in samples:
        gained, possible = sample.patterns.total(np.column_stack([points, most])).T
        for m in np.unique(most):
            weight, unit = sample.weights * (possible > m), 1 / np.maximum(possible - m, 1)
            share = gained * unit
            values = weight * np.array([np.ones(len(unit)), share, unit, share**2, share * unit, unit**2])
            sums[most == m] += sample.patterns.sums(values.T)[most == m]
    n, rest = sums[:, 0], sums[:, 1] - points * sums[:, 2]
    squares = sums[:, 3] - 2 * points * sums[:, 4] + points**2 * sums[:, 5]
    moments = np.add.reduceat([n, points * n, points**2 * n, rest, squares, points * rest], offsets[:-1], 1)
    x, xx, y, yy, xy = moments[1:] / moments[0]
    spread = (xx - x**2) * (yy - y**2)
    correlations: Floats = np.where(spread > 1e-12, (xy - x * y) / np.sqrt(spread), np.nan).clip(-1, 1)
    return correlations


def _empirical_reliability(samples: Sequence[_Sample], table: Floats, nodes: Floats) -> float:
    """The variance of the EAP scores, over itself plus the mean posterior variance."""
    sums, centred = np.zeros(4), nodes - nodes.mean()
    for sample in samples:
        for rows, posterior, _ in sample.patterns.posteriors(table, sample.log_prior):
            eap, weights = posterior @ centred, sample.weights[rows]
            sums += weights.sum(), weights @ eap, weights @ eap**2, weights @ posterior @ centred**2
    mean, of_scores, of_theta = sums[1:] / sums[0]
    return float((of_scores - mean**2) / max(of_theta - mean**2, 1e-300))


def _marginal_reliability(calibration: Calibration, population: Floats) -> float:
    """The population's mean of I / (I + 1 / SD^2)."""
    signal = information(calibration.items, calibration.grid.nodes).sum(axis=0) * calibration.population.sd**2
    return float(population @ (signal / (signal + 1)))
