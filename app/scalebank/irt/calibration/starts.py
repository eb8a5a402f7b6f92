"""Starting values, from the categories' proportions or from an earlier calibration."""

import math

import numpy as np
from scipy.special import ndtri

from scalebank.irt.arrays import Floats
from scalebank.irt.calibration.layout import Layout, Shape
from scalebank.irt.calibration.plan import Plan
from scalebank.irt.models import GUESSING, PARTIAL_CREDIT
from scalebank.irt.parameters import Parameters

_USUAL_SLOPE, _GUESS, _OGIVE = 1.2, 0.18, 1.7
# The summed score says too little about theta, as in an adaptive test, below this reliability, or if more
# than this share of the items correlate with it this weakly.
_RELIABLE, _MOST_WEAK, _WEAK = 0.4, 0.1, 0.1


def cold_start(layout: Layout, plan: Plan) -> tuple[Floats, bool]:
    """Values from each item's proportions and covariance with the rest score, and whether that was usable."""
    given = layout.vector(layout.given[layout.leader])
    counts = np.sum([sample.counts for sample in plan.samples], axis=0) + 0.25
    loadings = _cell_loadings(plan, counts)
    x = np.zeros(layout.size)
    for shape in layout.shapes:
        shares = counts[shape.cells] / counts[shape.cells].sum(axis=1, keepdims=True)
        x[shape.rows] = _standard_values(shape, shares, None if loadings is None else loadings[shape.cells])
    if (common := layout.slopes[layout.common[layout.slopes]]).size:
        x[common] = x[common].mean()
    # Slopes and intercepts that are not free tell the population's SD and mean on the working scale.
    if (known := layout.slopes[~layout.free[layout.slopes]]).size:
        sd = np.clip(np.abs(x[known]).mean() / np.abs(given[known]).mean(), 0.3, 4)
        x[layout.slopes] /= sd
        x[layout.sds] = np.log(sd)
    if (anchored := layout.held[layout.intercepts]).any():
        rows, slopes = layout.intercepts[anchored], given[layout.slope_of[anchored]]
        x[layout.means] = mean = np.clip(slopes @ (x[rows] - given[rows]) / (slopes @ slopes), -5, 5)
        x[layout.intercepts] -= x[layout.slope_of] * mean
    return np.where(layout.free, x, given).clip(layout.lower, layout.upper), loadings is not None


def _cell_loadings(plan: Plan, counts: Floats) -> Floats | None:
    """The covariance of each cell's indicator with a standard theta, judged by the rest score: (cells,)."""
    offsets = plan.samples[0].patterns.offsets
    item = np.repeat(np.arange(len(plan.items)), np.diff(offsets))
    share = counts / np.bincount(item, counts)[item]

    def item_mean(values: Floats) -> Floats:
        return np.add.reduceat(share * values, offsets[:-1])[item]

    own = np.arange(len(item)) - offsets[item] + 0.0
    own -= item_mean(own)
    sums = np.zeros((len(item), 2))
    for sample in plan.samples:
        total = sample.patterns.total(own[:, None])
        sums += sample.patterns.sums(np.hstack([total, total**2]))
    total, square = sums.T / counts
    rest = total - own
    variance = item_mean(square - 2 * own * total + own**2) - item_mean(rest) ** 2
    covariance = share * (rest - item_mean(rest))
    # Covariances between items are the part of the total's variance that theta explains.
    reliability = (counts / share) @ (covariance * own) / max((counts / share) @ (share * own * total), 1e-9)
    if not _RELIABLE < reliability < 1:
        return None
    loadings: Floats = covariance / np.sqrt(np.maximum(variance, 1e-9) * reliability)
    weak = np.bincount(item, loadings * own) < _WEAK * np.sqrt(np.bincount(item, share * own**2))
    return None if weak.mean() > _MOST_WEAK else loadings


def _standard_values(shape: Shape, shares: Floats, loadings: Floats | None) -> Floats:
    """Each item's part of the vector for a standard population, from `shares` and `loadings` (I, K).

    The slope is the normal ogive's for the item's polyserial correlation with theta (Lord, 1980).
    """
    if shape.family is PARTIAL_CREDIT:
        return _partial_credit_values(shares, loadings)
    above = 1 - shares.cumsum(axis=1)[:, :-1]
    guess = np.minimum(_GUESS, above / 2) if shape.family is GUESSING else np.zeros((len(shares), 1))
    above = (above - guess) / (1 - guess)
    slope = np.full(len(shares), _USUAL_SLOPE)
    if loadings is not None:
        covariance = -(loadings.cumsum(axis=1)[:, :-1] / (1 - guess)).sum(axis=1)
        density = np.exp(-(ndtri(above) ** 2) / 2).sum(axis=1) / math.sqrt(math.tau)
        correlation = (covariance / density).clip(-0.92, 0.92)
        slope = _away_from_zero(_OGIVE * correlation / np.sqrt(1 - correlation**2))
    # Averaging a logistic curve over a normal population flattens it by about this factor.
    intercepts = np.hypot(1, slope[:, None] / _OGIVE) * np.log(above / (1 - above))
    return np.column_stack([slope, intercepts, guess])[:, : shape.rows.shape[1]]


def _partial_credit_values(shares: Floats, loadings: Floats | None) -> Floats:
    """By Stein's lemma `cov(score, theta) = a E var(score | theta)`, which is near `a (var - cov^2)`."""
    if loadings is None:
        return np.column_stack([np.full(len(shares), _USUAL_SLOPE / 2), np.diff(np.log(shares))])
    scores = np.arange(shares.shape[1])
    covariance, variance = loadings @ scores, shares @ scores**2 - (shares @ scores) ** 2
    slope = _away_from_zero(covariance / np.maximum(variance - covariance**2, variance / 8))
    # A step's log odds are seen among the persons in its two categories, between their mean thetas.
    theta = loadings / shares
    return np.column_stack(
        [slope, np.diff(np.log(shares)) - slope[:, None] * (theta[:, 1:] + theta[:, :-1]) / 2]
    )


def _away_from_zero(slope: Floats) -> Floats:
    """Slopes of 0 are a saddle point, and a slope is negative only on good evidence."""
    return np.where(slope < -0.3, slope, np.abs(slope).clip(0.3, 4))


def warm_start(layout: Layout, plan: Plan, cold: Floats, start: Parameters) -> Floats:
    """The values of `start` for the items and groups that it has in the same form; otherwise `cold`."""
    values = layout.values(cold)
    for row, item in zip(layout.slopes.tolist(), plan.items, strict=True):
        earlier = start.by_name.get(item.item)
        if earlier and (earlier.model, len(earlier.b)) == (item.model, len(item.b)):
            values[row : row + len(item.values)] = earlier.values
    groups = {group.group: (group.mean, group.sd) for group in start.groups}
    for row, sample in zip(layout.means.tolist(), plan.samples, strict=True):
        values[row : row + 2] = groups.get(sample.group, values[row : row + 2])
    return np.where(layout.free, layout.vector(values)[layout.leader], cold).clip(layout.lower, layout.upper)
