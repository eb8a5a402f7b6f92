"""The marginal likelihood of a confirmatory model, as the ascent sees it, and its observed information.

The vector x holds the free slopes and the intercepts, item by item, and then the correlations. The E-step
works on the *whitened* values, in which every item has a slope on each axis of z. J is their Jacobian by x.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from scalebank.irt.arrays import Flags, Floats, Progress
from scalebank.irt.calibration import Priors, louis
from scalebank.irt.models import GRADED
from scalebank.irt.multidimensional import quadrature
from scalebank.irt.multidimensional.differences import jacobian
from scalebank.irt.multidimensional.parameters import Item, symmetric, threshold_rows
from scalebank.irt.multidimensional.quadrature import Nodes, Shape
from scalebank.irt.patterns import Patterns

LEAST_EIGENVALUE = 2e-3  # of the correlations; below it two dimensions are one
_STEEPEST, _STRIDE = 15.0, 1.0


class Layout:
    """`loads` (items, D) marks the free slopes."""

    def __init__(self, items: Sequence[Item], loads: Flags) -> None:
        self.dimensions, self.shapes = loads.shape[1], quadrature.shapes(items)
        thresholds = threshold_rows(items)
        self.slopes, self.intercepts = np.unique(thresholds[:, :-1], axis=0), thresholds[:, -1]
        self._ordered = self.intercepts[1:][np.diff(thresholds[:, 0]) == 0]
        self.free = np.ones(self.slopes.size + self.intercepts.size, bool)
        self.free[self.slopes] = loads
        self.of_items = int(self.free.sum())
        self.place = np.cumsum(self.free) - 1  # in x, of each value that is free

    def values(self, x: Floats) -> Floats:
        values = np.zeros(len(self.free))
        values[self.free] = x[: self.of_items]
        return values

    def correlations(self, x: Floats) -> Floats:
        return symmetric(x[self.of_items :], self.dimensions, -1)

    def whitened(self, x: Floats) -> Floats:
        values = self.values(x)
        values[self.slopes] = values[self.slopes] @ np.linalg.cholesky(self.correlations(x))
        return values

    def jacobian(self, x: Floats) -> Floats:
        by_values = np.eye(len(self.free))
        by_values[self.slopes[:, None], self.slopes[:, :, None]] = np.linalg.cholesky(self.correlations(x))
        by_correlations = jacobian(
            lambda r: self.whitened(np.append(x[: self.of_items], r)), x[self.of_items :]
        )
        return np.hstack([by_values[:, self.free], by_correlations])

    def advance(self, x: Floats, step: Floats) -> Floats:
        """As much of the step as keeps intercepts in order and correlations possible."""
        step = step / max(1.0, np.abs(step).max() / _STRIDE)
        gaps, least = self._gaps(x), np.linalg.eigvalsh(self.correlations(x))[0]
        while (self._gaps(x + step) < gaps / 4).any():
            step /= 2
        for _ in range(30):
            if np.linalg.eigvalsh(self.correlations(x + step))[0] >= max(least / 4, LEAST_EIGENVALUE / 2):
                break
            step[self.of_items :] /= 2
        moved, slopes = x + step, self.place[self.slopes[self.free[self.slopes]]]
        moved[slopes] = moved[slopes].clip(-_STEEPEST, _STEEPEST)
        return moved

    def _gaps(self, x: Floats) -> Floats:
        gaps: Floats = x[self.place[self._ordered - 1]] - x[self.place[self._ordered]]
        return gaps


@dataclass(frozen=True, eq=False)
class Point:
    x: Floats
    nodes: Nodes
    rough: bool
    log_likelihood: float
    value: float  # with the log prior
    gradient: Floats
    by_whitened: Floats  # the log-likelihood's gradient
    prior_curvature: Floats
    table: Floats
    counts: Floats


class Surface:
    def __init__(
        self, layout: Layout, patterns: Patterns, weights: Floats | None, priors: Priors, start: Floats
    ) -> None:
        self.layout, self.patterns, self.weights, self.advance = layout, patterns, weights, layout.advance
        kinds = (
            (priors.slope, layout.slopes[layout.free[layout.slopes]]),
            (priors.intercept, layout.intercepts),
        )
        self._priors = [(prior, layout.place[rows]) for prior, rows in kinds if prior]
        self._share = patterns.answered.max() / len(layout.slopes)
        self.nodes = self._suitable_nodes(start, None)

    def at(self, x: Floats, rough: bool) -> Point:
        layout, nodes, whitened = self.layout, self.nodes, self.layout.whitened(x)
        table = quadrature.log_probability_table(layout.shapes, whitened, nodes.z)
        counts, log_likelihood = np.zeros(table.shape), 0.0
        for rows, part in quadrature.in_parts(self.patterns, len(nodes.log_weights)):
            weights = None if self.weights is None else self.weights[rows]
            expected = part.expect(table, nodes.log_weights, weights, np.float32 if rough else np.float64)
            counts += expected.counts
            log_likelihood += expected.log_likelihood
        by_whitened = np.empty(len(whitened))
        for shape in layout.shapes:
            by_predictor = GRADED.gradient(shape.predictors(whitened, nodes.z))
            pull = np.einsum("ikq,ikmq->imq", counts[shape.cells], by_predictor)
            by_whitened[shape.rows] = np.hstack([pull.sum(axis=1) @ nodes.z.T, pull.sum(axis=2)])
        value, gradient, curvature = log_likelihood, by_whitened @ layout.jacobian(x), np.zeros(len(x))
        for prior, places in self._priors:
            density, slope, curvature[places] = prior.terms(x[places])
            value += density.sum()
            gradient[places] += slope
        return Point(x, nodes, rough, log_likelihood, value, gradient, by_whitened, curvature, table, counts)

    def is_final(self, point: Point) -> bool:
        return point.nodes.z is self.nodes.z and not point.rough

    def solver(self, point: Point) -> Callable[[Floats], Floats]:
        """EM's Newton step: the inverse of the information that there would be with z known."""
        self.nodes = self._suitable_nodes(point.x, self.nodes)
        information = self.complete_information(point)
        return partial(cho_solve, cho_factor(information + 1e-8 * np.eye(len(information))))

    def complete_information(self, point: Point) -> Floats:
        return self._in_x(point, self._of_items(point))

    def observed_information(
        self, point: Point, sandwich: bool, progress: Progress | None
    ) -> tuple[Floats, Floats | None]:
        """Minus the Hessian by x and, for a sandwich, the sum of the outer products of the scores."""
        layout, x, nodes = self.layout, point.x, point.nodes
        information, whitened = self._of_items(point), layout.whitened(x)
        parts = [(shape.cells, shape.rows, _scores(shape, whitened, nodes.z)) for shape in layout.shapes]
        scores = louis.Scores.of(parts, len(whitened))
        outer = np.zeros(information.shape) if sandwich else None
        louis.subtract_missing_information(
            information,
            self.patterns,
            point.table,
            nodes.log_weights,
            scores,
            self.weights,
            outer=outer,
            progress=progress,
        )
        # The whitened values are curved in the correlations, and their gradient is not 0 at the maximum.
        bend, size = np.zeros((len(x), len(x))), layout.of_items
        bend[:, size:] = jacobian(
            lambda r: point.by_whitened @ layout.jacobian(np.append(x[:size], r)), x[size:]
        )
        bend[size:, :size] = bend[:size, size:].T
        return self._in_x(point, information) - bend, None if outer is None else self._in_x(point, outer)

    def _in_x(self, point: Point, information: Floats) -> Floats:
        by_x = self.layout.jacobian(point.x)
        transformed: Floats = by_x.T @ information @ by_x + np.diag(point.prior_curvature)
        return transformed

    def _of_items(self, point: Point) -> Floats:
        """The complete-data information on the whitened values."""
        whitened, z = self.layout.whitened(point.x), point.nodes.z
        information = np.zeros((len(whitened), len(whitened)))
        for shape in self.layout.shapes:
            by_predictors = -GRADED.hessian(shape.predictors(whitened, z), point.counts[shape.cells])
            by_logit = by_predictors.sum(axis=1)
            slopes, mixed = (by_logit.sum(axis=1)[:, None] * z) @ z.T, by_logit @ z.T
            block = np.block([[slopes, mixed.mT], [mixed, by_predictors.sum(axis=3)]])
            information[shape.rows[:, :, None], shape.rows[:, None]] = block
        return information

    def _suitable_nodes(self, x: Floats, now: Nodes | None) -> Nodes:
        layout = self.layout
        return quadrature.suitable_nodes(
            layout.shapes, layout.whitened(x), layout.dimensions, now, self._share
        )


def _scores(shape: Shape, whitened: Floats, z: Floats) -> Floats:
    """d log P / d the item's whitened values: (I, K, P, Q)."""
    by_predictor = GRADED.gradient(shape.predictors(whitened, z))
    return np.concatenate([by_predictor.sum(axis=2, keepdims=True) * z, by_predictor], axis=2)
