"""Equating: the summed score on one form that is equivalent to each summed score on another.

Linking relates two theta scales. Equating takes that relation as given and relates the forms' scores
(Kolen and Brennan, 2004, chapter 6). Standard errors are by the delta method (Ogasawara, 2001, 2003).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import roots_hermitenorm

from scalebank import limits
from scalebank.errors import Refusal, listing
from scalebank.irt import lattice
from scalebank.irt.arrays import Floats
from scalebank.irt.curves import probabilities
from scalebank.irt.items import Item
from scalebank.irt.models import blocks
from scalebank.irt.parameters import Group, Parameters
from scalebank.irt.summed import Sum, merged_codes
from scalebank.irt.transformation import Transformation
from scalebank.irt.uncertainty import Uncertainty

EquatingMethod = Literal["true_score", "observed_score"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Equating:
    """`equated[n]` on the second form is equivalent to `scores[n]` on the first."""

    method: EquatingMethod
    scale: str
    scores: range
    equated: Floats
    theta: Floats  # on `scale`; NaN where a score has none, and for observed scores
    uncertainty: Uncertainty
    merged_codes: dict[str, dict[int, int]]


def equate(
    *,
    from_form: Parameters,
    to_form: Parameters,
    transformation: Transformation | None = None,
    method: EquatingMethod = "true_score",
    from_weight: float = 0.5,
    points: int | None = None,
) -> Equating:
    """Each form is all the items of its parameters. `transformation` joins their scales, either way round.

    Observed scores are equated in a mixture of the forms' populations, with `from_weight` on the first.
    `points` asks for that many Gauss-Hermite nodes, in place of a lattice that suits the forms.
    """
    from_form.check_whole_form()
    to_form.check_whole_form()
    first, second = _on_one_scale(from_form, to_form, transformation)
    scores = Sum.of(first.items).scores
    if method == "true_score":
        theta, equated, jacobian = _true_scores(first, second)
    elif method == "observed_score":
        theta = np.full(len(scores), np.nan)
        equated, jacobian = _observed_scores(first, second, from_weight, points)
    else:
        raise Refusal("unknown_method", f"There is no method '{method}'. Use true_score or observed_score.")
    return Equating(
        method=method,
        scale=first.scale,
        scores=scores,
        equated=equated + Sum.of(second.items).lowest,
        theta=theta,
        uncertainty=Uncertainty.stack([first.uncertainty, second.uncertainty]).through(jacobian),
        merged_codes=merged_codes(first.items + second.items),
    )


def _on_one_scale(
    first: Parameters, second: Parameters, transformation: Transformation | None
) -> tuple[Parameters, Parameters]:
    if transformation is None and first.scale == second.scale:
        return first, second
    ends = transformation and (transformation.source, transformation.target)
    if transformation and ends == (first.scale, second.scale):
        return transformation.parameters(first), second
    if transformation and ends == (second.scale, first.scale):
        return first, transformation.parameters(second)
    raise Refusal(
        "scales_do_not_meet",
        f"The forms are on '{first.scale}' and '{second.scale}'. Give a transformation between those two.",
    )


def _gradients(items: Sequence[Item], theta: Floats) -> list[Floats]:
    """Each item's d P_k / d parameters, with d P_k / d theta after them: (K, parameters + 1, Q)."""
    found: dict[int, Floats] = {}
    for block in blocks(items):
        by_log = np.concatenate([block.parameter_gradient(theta), block.theta_gradient(theta)[:, :, None]], 2)
        found |= dict(zip(block.positions, block.probabilities(theta)[:, :, None] * by_log, strict=True))
    return [found[i] for i in range(len(items))]


def _true_scores(first: Parameters, second: Parameters) -> tuple[Floats, Floats, Floats]:
    """Theta, the equated score and its Jacobian. The two test curves are equal at the same theta.

    No theta gives a score below the sum of the c values; there the two forms' sums are in proportion.
    """
    if falling := [item.item for item in first.items + second.items if item.a < 0]:
        raise Refusal(
            "negative_slope",
            f"True scores must rise with theta, but the slope of {listing(falling)} is negative. "
            "Correct the key, leave the item out, or equate observed scores.",
        )
    points = np.arange(len(Sum.of(first.items).scores), dtype=float)
    (floor, by_floor), (other_floor, by_other_floor) = _floor(first), _floor(second)
    below = (points > 0) & (points <= floor)
    inside = (points > floor) & (points < points[-1])
    theta, equated = np.full(len(points), np.nan), np.zeros(len(points))
    jacobian = np.zeros((len(points), len(by_floor) + len(by_other_floor)))

    theta[inside] = _theta_of(first.items, points[inside])
    (by_first, slope), (by_second, other_slope) = (_curve_gradient(f, theta[inside]) for f in (first, second))
    equated[inside] = _curve(second.items, theta[inside])
    jacobian[inside] = np.hstack([-(other_slope / slope)[:, None] * by_first, by_second])
    if below.any():
        equated[below] = points[below] * other_floor / floor
        by_ratio = np.concatenate([-other_floor / floor * by_floor, by_other_floor]) / floor
        jacobian[below] = np.outer(points[below], by_ratio)
    equated[-1] = len(Sum.of(second.items).scores) - 1
    return theta, equated, jacobian


def _floor(form: Parameters) -> tuple[float, Floats]:
    """The test curve's lower asymptote, and its gradient."""
    gradient = np.zeros(form.uncertainty.size)
    for item, points in zip(form.items, Sum.of(form.items).points, strict=True):
        if len(item.values) > 1 + len(item.b):
            gradient[form.spans[item.item][-1]] = points[1]
    return round(float(gradient @ form.values), 12), gradient


def _curve(items: Sequence[Item], theta: Floats) -> Floats:
    """The expected summed score, counted from the lowest."""
    each = zip(Sum.of(items).points, probabilities(items, theta), strict=True)
    return sum((np.dot(points, p[: len(points)]) for points, p in each), np.zeros(len(theta)))


def _curve_gradient(form: Parameters, theta: Floats) -> tuple[Floats, Floats]:
    """The test curve's derivatives by the form's values (Q, values) and by theta (Q,)."""
    by_values, by_theta = np.zeros((len(theta), form.uncertainty.size)), np.zeros(len(theta))
    each = zip(form.items, Sum.of(form.items).points, _gradients(form.items, theta), strict=True)
    for item, points, gradient in each:
        expected = np.tensordot(points, gradient, 1)
        by_values[:, form.spans[item.item]] = expected[:-1].T
        by_theta += expected[-1]
    return by_values, by_theta


def _theta_of(items: Sequence[Item], scores: Floats) -> Floats:
    """Invert the test curve by bisection, between values at which every item is at an asymptote."""
    low = np.full(len(scores), min(min(item.b) - 50 / item.a for item in items))
    high = np.full(len(scores), max(max(item.b) + 50 / item.a for item in items))
    for _ in range(56):
        middle = (low + high) / 2
        above = _curve(items, middle) > scores
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    return np.asarray((low + high) / 2)


def _observed_scores(
    first: Parameters, second: Parameters, from_weight: float, points: int | None
) -> tuple[Floats, Floats]:
    """Equipercentile equivalents of the model's score distributions, and their Jacobian."""
    if not 0 <= from_weight <= 1:
        raise Refusal("invalid_weight", f"The first form's weight is {from_weight}; it must be from 0 to 1.")
    forms, starts = (first, second), (0, first.uncertainty.size)
    shares = [np.zeros(len(Sum.of(form.items).scores)) for form in forms]
    jacobians = [np.zeros((len(share), starts[1] + second.uncertainty.size)) for share in shares]
    for owner, owner_start, weight in zip(forms, starts, (from_weight, 1 - from_weight), strict=True):
        for group, rows in zip(owner.groups, owner.group_rows.reshape(-1, 2), strict=True):
            standard, weights = _population_nodes(first.items + second.items, group, points)
            weights *= weight * group.persons / owner.population.persons
            for form, start, share, jacobian in zip(forms, starts, shares, jacobians, strict=True):
                part, by_items, by_moments = _distribution(form.items, group, standard, weights)
                share += part
                jacobian[:, start : start + by_items.shape[1]] += by_items
                jacobian[:, owner_start + rows] += by_moments
    # Percentile ranks lose their digits near 1, so the upper half is counted down from the top.
    upward, by_upward = _equipercentile(shares, jacobians)
    downward, by_downward = _equipercentile([s[::-1] for s in shares], [j[::-1] for j in jacobians])
    upper = np.cumsum(shares[0]) - shares[0] / 2 > 0.5
    return (
        np.where(upper, len(shares[1]) - 1 - downward[::-1], upward),
        np.where(upper[:, None], -by_downward[::-1], by_upward),
    )


def _population_nodes(items: Sequence[Item], group: Group, points: int | None) -> tuple[Floats, Floats]:
    if points is None:
        return lattice.normal(blocks(items), group.mean, group.sd)
    limits.check(points, limits.GRID_POINTS, "grid points")
    if points < 5:
        raise Refusal("invalid_option", f"points must be 5 or more, not {points}.")
    standard, weights = roots_hermitenorm(points)
    return standard, weights / weights.sum()


def _distribution(
    items: Sequence[Item], group: Group, standard: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """The group's share at each score, and its derivatives by the items' values and by mean and SD."""
    form, theta = Sum.of(items), group.mean + group.sd * standard
    p = probabilities(items, theta)
    by_items, by_theta = [], np.zeros((len(form.scores), len(theta)))
    for points, others, gradient in zip(
        form.points, form.without_each(p), _gradients(items, theta), strict=True
    ):
        by_item = np.zeros((len(form.scores), gradient.shape[1] - 1))
        for added, by_category in zip(points, gradient * weights, strict=True):
            by_item[added : added + len(others)] += others @ by_category[:-1].T
            by_theta[added : added + len(others)] += others * by_category[-1]
        by_items.append(by_item)
    by_moments = np.column_stack([by_theta.sum(axis=1), by_theta @ standard])
    return form.distribution(p) @ weights, np.hstack(by_items), by_moments


def _equipercentile(shares: Sequence[Floats], jacobians: Sequence[Floats]) -> tuple[Floats, Floats]:
    """The point of the second distribution with each score's percentile rank in the first.

    Each score is spread evenly over half a point on either side.
    """
    (f, g), (by_f, by_g) = shares, jacobians
    rank, by_rank = np.cumsum(f) - f / 2, np.cumsum(by_f, axis=0) - by_f / 2
    up_to, by_up_to = np.cumsum(g), np.cumsum(by_g, axis=0)
    y = np.minimum(np.searchsorted(up_to, rank, side="right"), len(g) - 1)
    height = np.maximum(g[y], 1e-300)
    short = np.clip(up_to[y] - rank, 0, height) / height
    return y + 0.5 - short, (by_rank - by_up_to[y] + short[:, None] * by_g[y]) / height[:, None]
