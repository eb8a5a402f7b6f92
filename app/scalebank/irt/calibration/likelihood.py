"""The marginal log posterior and its gradient, from one E-step.

    L = sum_n w_n log sum_q P(responses of n | theta_q) W_g(n)(theta_q) + log prior

W_g is group g's normal density on the grid, scaled to sum to 1. By Fisher's identity the gradient of L is
the sum over cells and nodes of the expected count times the derivative of the log probability.

Shapes: I items of one shape, K categories, P parameters, Q nodes, G groups.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from scalebank.irt.arrays import Floats
from scalebank.irt.calibration.grid import Grid
from scalebank.irt.calibration.layout import Layout, Shape
from scalebank.irt.calibration.priors import Priors
from scalebank.irt.patterns import Expectation, Patterns


@dataclass(frozen=True, eq=False)
class Curves:
    """The items of one shape, at the nodes."""

    shape: Shape
    predictors: Floats  # (I, P - 1, Q)
    log_probabilities: Floats  # (I, K, Q)
    by_logit: Floats  # (I, K, Q): d log P / d (a theta)
    scores: Floats  # (I, K, P, Q): d log P / d parameters

    @staticmethod
    def at(shape: Shape, x: Floats, nodes: Floats) -> Curves:
        values, size = x[shape.rows], shape.thresholds
        predictors = values[:, 1:, None].repeat(len(nodes), axis=2)
        predictors[:, :size] += values[:, :1, None] * nodes
        by_predictor = shape.family.gradient(predictors)
        by_logit = by_predictor[:, :, :size].sum(axis=2)
        scores = np.concatenate([(by_logit * nodes)[:, :, None], by_predictor], axis=2)
        return Curves(shape, predictors, shape.family.log_probabilities(predictors), by_logit, scores)


@dataclass(frozen=True, eq=False)
class Populations:
    """The groups, at the nodes."""

    sd: Floats  # (G,)
    z: Floats  # (G, Q): the nodes in each group's standard units
    log_weights: Floats  # (G, Q)
    scores: Floats  # (G, 2, Q): d log W / d (mean, log SD)


@lru_cache(maxsize=4)  # a lone group's mean and SD stay the same from cycle to cycle
def _populations(moments: tuple[float, ...], grid: Grid) -> Populations:
    mean, sd = np.array(moments[::2]), np.exp(moments[1::2])
    z = (grid.nodes - mean[:, None]) / sd[:, None]
    scores = np.empty((len(sd), 2, grid.points))
    scores[:, 0], scores[:, 1] = z / sd[:, None], z**2
    log_weights = scores[:, 1] / -2
    log_weights -= np.logaddexp.reduce(log_weights, axis=1, keepdims=True)
    scores -= scores @ np.exp(log_weights)[:, :, None]
    return Populations(sd, z, log_weights, scores)


@dataclass(frozen=True, eq=False)
class Point:
    """All that one E-step says about one vector of parameters."""

    x: Floats
    grid: Grid
    rough: bool  # whether the E-step was in single precision
    log_likelihood: float
    log_prior: float
    gradient: Floats
    prior_curvature: Floats
    curves: list[Curves]
    populations: Populations
    table: Floats  # (cells, Q): log probabilities
    counts: Floats  # (cells, Q), over all groups
    expectations: list[Expectation]  # of each group

    @property
    def value(self) -> float:
        return self.log_likelihood + self.log_prior


class Likelihood:
    def __init__(
        self, layout: Layout, priors: Priors, patterns: Sequence[Patterns], weights: Sequence[Floats | None]
    ) -> None:
        self.layout, self.patterns, self.weights = layout, patterns, weights
        kinds = (
            (priors.slope, layout.slopes),
            (priors.intercept, layout.intercepts),
            (priors.guessing, layout.guesses),
        )
        targets = [(prior, rows[layout.estimated[rows]]) for prior, rows in kinds if prior is not None]
        self._priors = [(prior, rows) for prior, rows in targets if rows.size]

    def at(self, x: Floats, grid: Grid, rough: bool = False) -> Point:
        layout, nodes = self.layout, grid.nodes
        curves = [Curves.at(shape, x, nodes) for shape in layout.shapes]
        populations = _populations(tuple(x[layout.means[0] :].tolist()), grid)
        table = np.empty((self.patterns[0].offsets[-1], len(nodes)))
        for each in curves:
            table[each.shape.cells] = each.log_probabilities
        expectations = [
            patterns.expect(table, log_weights, weights, np.float32 if rough else np.float64)
            for patterns, log_weights, weights in zip(
                self.patterns, populations.log_weights, self.weights, strict=True
            )
        ]
        counts = sum((each.counts for each in expectations[1:]), expectations[0].counts)
        log_prior, gradient, curvature = self._prior(x)
        for each in curves:
            gradient[each.shape.rows] += np.einsum("ikq,ikpq->ip", counts[each.shape.cells], each.scores)
        for row, scores, expectation in zip(layout.means, populations.scores, expectations, strict=True):
            gradient[row : row + 2] = scores @ expectation.persons
        log_likelihood = sum(each.log_likelihood for each in expectations)
        return Point(
            x,
            grid,
            rough,
            log_likelihood,
            log_prior,
            gradient,
            curvature,
            curves,
            populations,
            table,
            counts,
            expectations,
        )

    def _prior(self, x: Floats) -> tuple[float, Floats, Floats]:
        total, gradient, curvature = 0.0, np.zeros(len(x)), np.zeros(len(x))
        for prior, rows in self._priors:
            values, gradient[rows], curvature[rows] = prior.terms(x[rows])
            total += float(values.sum())
        return total, gradient, curvature
