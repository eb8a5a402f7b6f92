"""The error of the estimates: the inverse observed information, and what fixed values add to it."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh, lapack

from scalebank import limits
from scalebank.irt.arrays import Floats, Indices, Progress, stage
from scalebank.irt.calibration.layout import Layout
from scalebank.irt.calibration.likelihood import Curves, Likelihood, Point
from scalebank.irt.calibration.louis import Scores, subtract_missing_information
from scalebank.irt.factors import apply_linear_map
from scalebank.irt.uncertainty import Uncertainty

# Rounding lets a singular matrix pass for positive definite. Its variances are then many times what they
# would be with theta known. So are those under a tiny reference group, but neither large nor absurdly so.
MOST_INFLATION, _LARGE_VARIANCE, _ABSURD_INFLATION = 3e3, 0.25, 1e5


@dataclass(frozen=True, eq=False)
class Covariance:
    """`loadings` (size, free) and `carried` are in the form of `Parameters.values`."""

    loadings: Floats
    carried: Uncertainty  # from the fixed values


@dataclass(frozen=True, eq=False)
class Singular:
    """The information is not positive definite. `rows` are the parameters most involved."""

    rows: Indices


def estimate_covariance(
    likelihood: Likelihood, point: Point, fixed: Uncertainty, sandwich: bool, progress: Progress | None
) -> Covariance | Singular:
    """With H the observed information, the covariance is H^-1 or, under sampling weights, H^-1 M H^-1.

    M sums the outer products of the weighted scores (Binder, 1983) and any prior's curvature. `fixed` is
    the error of the held rows. It moves the estimates by -H^-1 H_fixed, as the gradient must stay 0.
    """
    layout = likelihood.layout
    free = np.flatnonzero(layout.estimated)
    uncertain = any(rows.size for rows in fixed.loadings.values())
    wanted = np.concatenate([free, np.flatnonzero(layout.held & uncertain)])
    limits.check(len(wanted), limits.FREE_PARAMETERS, "free and uncertain fixed parameters")
    column_of = np.full(layout.size, -1)
    column_of[wanted] = np.arange(len(wanted))
    column_of = column_of[layout.leader]
    outer = np.diag(point.prior_curvature[wanted].clip(0)) if sandwich else None
    information, floor = observed_information(likelihood, point, column_of, outer, progress)
    own = information[: len(free), : len(free)]
    root = _inverse_root(own, floor[: len(free)])
    if root is None:
        return Singular(free[_weakest(own, floor[: len(free)])])
    values = layout.values(point.x)

    def propagate_fixed_error(rows: Floats, root: Floats = root) -> Floats:
        moved = _in_vector(layout, values, rows)
        if uncertain:
            moved[free] = -root @ (root.T @ (information[: len(free), len(free) :] @ moved[layout.held]))
        return _in_values(layout, values, moved[layout.leader])

    carried = fixed.transform(layout.size, lambda factor, _: apply_linear_map(propagate_fixed_error, factor))
    if outer is not None:
        spread, axes = eigh(root.T @ outer[: len(free), : len(free)] @ root)
        root = root @ (axes * np.sqrt(spread.clip(0)))
    loadings = root[np.where(layout.free, column_of, 0)]
    loadings[~layout.free] = 0
    return Covariance(_in_values(layout, values, loadings), carried)


def observed_information(
    likelihood: Likelihood,
    point: Point,
    column_of: Indices,
    outer: Floats | None = None,
    progress: Progress | None = None,
) -> tuple[Floats, Floats]:
    """Minus the Hessian of the log posterior, and each parameter's variance if theta were known.

    Row r of the vector counts towards column `column_of[r]`, or towards none if that is -1.
    """
    layout, size = likelihood.layout, int(column_of.max()) + 1
    group_rows = layout.group_rows
    blocks = [(each.shape.rows, _item_information(each, point)) for each in point.curves]
    information, floor = np.zeros((size + 1, size + 1)), np.zeros(size + 1)  # the last takes column -1
    for rows, block in [*blocks, (group_rows, _group_information(point, group_rows))]:
        block += point.prior_curvature[rows][:, :, None] * np.eye(rows.shape[1])
        columns = column_of[rows]
        np.add.at(information, (columns[:, :, None], columns[:, None]), block)
        floor[columns] = np.abs(np.einsum("ipp->ip", np.linalg.inv(block + 1e-12 * np.eye(rows.shape[1]))))
    information = information[:size, :size]
    items = [(each.shape.cells, column_of[each.shape.rows], each.scores) for each in point.curves]
    prior_cell, groups = np.array([[len(point.table)]]), len(group_rows)
    for group, (patterns, weights) in enumerate(zip(likelihood.patterns, likelihood.weights, strict=True)):
        population = (
            prior_cell,
            column_of[group_rows[None, group]],
            point.populations.scores[None, None, group],
        )
        subtract_missing_information(
            information,
            patterns,
            point.table,
            point.populations.log_weights[group],
            Scores.of([*items, population], size),
            weights,
            outer=outer,
            progress=stage(progress, group / groups, (group + 1) / groups),
        )
    return information, floor[:size]


def _item_information(curves: Curves, point: Point) -> Floats:
    """Each item's complete-data information: (I, P, P). Every `a theta + d` has the slope in it."""
    shape, nodes = curves.shape, point.grid.nodes
    by_predictors = -shape.family.hessian(curves.predictors, point.counts[shape.cells])
    by_logit = by_predictors[:, : shape.thresholds].sum(axis=1)
    block = np.empty((*shape.rows.shape, shape.rows.shape[1]))
    block[:, 0, 0] = by_logit[:, : shape.thresholds].sum(axis=1) @ nodes**2
    block[:, 0, 1:] = block[:, 1:, 0] = by_logit @ nodes
    block[:, 1:, 1:] = by_predictors.sum(axis=3)
    return block


def _group_information(point: Point, rows: Indices) -> Floats:
    """Each group's complete-data information on its mean and log SD: (G, 2, 2)."""
    scores, persons = point.populations.scores, np.array([each.persons.sum() for each in point.expectations])
    expected = persons[:, None] * np.exp(point.populations.log_weights)
    block: Floats = (scores * expected[:, None]) @ scores.swapaxes(1, 2)
    block[:, [0, 1, 1], [1, 0, 1]] += 2 * point.gradient[rows][:, [0, 0, 1]]
    return block


def _inverse_root(information: Floats, floor: Floats) -> Floats | None:
    """G with G G' the inverse of `information`, if that is positive definite."""
    factor, failed = lapack.dpotrf(information, clean=True)
    if failed:
        return None
    root: Floats = lapack.dtrtri(factor, overwrite_c=True)[0]
    most = np.clip(_LARGE_VARIANCE, MOST_INFLATION * floor, _ABSURD_INFLATION * floor)
    return root if (np.einsum("ij,ij->i", root, root) < most).all() else None


def _weakest(information: Floats, floor: Floats) -> Indices:
    """The parameters that weigh most in the directions about which the data say nothing."""
    scale = np.sqrt(floor)
    values, vectors = eigh(information * np.outer(scale, scale), subset_by_index=(0, min(len(floor), 20) - 1))
    weight = (vectors[:, values <= max(values[0], 1 / MOST_INFLATION)] ** 2).sum(axis=1)
    return np.flatnonzero(weight > 0.1 * weight.max())


def _in_values(layout: Layout, values: Floats, loadings: Floats) -> Floats:
    """The loadings of the values, from those of the vector, which are overwritten."""
    own, by_slope = layout.jacobian(values)
    through_slope = by_slope[:, None] * loadings[layout.slope_of]
    loadings *= own[:, None]
    loadings[layout.intercepts] += through_slope
    return loadings


def _in_vector(layout: Layout, values: Floats, held: Floats) -> Floats:
    """The loadings of the vector, from those of the held values: the inverse of `_in_values`."""
    own, by_slope = layout.jacobian(values)
    loadings = np.zeros((layout.size, held.shape[1]))
    loadings[layout.held] = held / own[layout.held, None]
    loadings[layout.intercepts] -= (by_slope / own[layout.intercepts])[:, None] * loadings[layout.slope_of]
    return loadings
