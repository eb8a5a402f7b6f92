"""The highest peak of a smooth function that is known at equally spaced nodes.

Every peak among the nodes is refined by Newton's method on the polynomial through the 13 nodes around
it. So a likelihood with several modes gives its highest, and no item curve is evaluated twice.
Positions are counted in nodes.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import polynomial

from scalebank.irt.arrays import Floats, Indices

MARGIN = 6
TIE = 1e-6  # log-likelihoods this close are equal
_ROUNDING = 1e-10
_OFFSETS = np.arange(-MARGIN, MARGIN + 1)
_LAGRANGE = [polynomial.polyfromroots(_OFFSETS[_OFFSETS != k]) for k in _OFFSETS]
_VALUE = np.array([p / polynomial.polyval(k, p) for k, p in zip(_OFFSETS, _LAGRANGE, strict=True)])
_DIFFERENTIATE = np.diag(np.arange(1.0, len(_OFFSETS)), -1)
_COEFFICIENTS = np.hstack([_VALUE, _VALUE @ _DIFFERENTIATE, _VALUE @ _DIFFERENTIATE @ _DIFFERENTIATE])

Derivatives = Callable[[Floats], tuple[Floats, Floats]]
"""The function's first two derivatives, from each curve's value and first two: (n, curves, 3)."""


def highest(
    objective: Floats, curves: Floats, derivatives: Derivatives, allowance: Floats | float = 0.0
) -> tuple[Floats, Floats]:
    """Each person's peak (N,), and the curves' values and two derivatives there (N, curves, 3).

    `objective` (N, Q) locates and ranks the peaks, and `curves` (N, curves, Q) refines them. Both results
    are NaN where an end of the nodes, or a plateau, is higher than every peak by more than `allowance`.
    """
    persons, nodes = _candidates(objective)
    around = curves[persons[:, None], :, nodes[:, None] + _OFFSETS].transpose(0, 2, 1)
    shift, rise, values = _refine(around, derivatives)
    height = objective[persons, nodes] + rise
    best = objective.max(axis=1) - allowance
    np.maximum.at(best, persons, height)
    # Of equal peaks the lowest theta wins, so that rounding never chooses.
    chosen = np.flatnonzero(height >= best[persons] - TIE)
    chosen = chosen[np.diff(persons[chosen], prepend=-1) > 0]
    position, found = np.full(len(objective), np.nan), np.full((len(objective), *values.shape[1:]), np.nan)
    position[persons[chosen]], found[persons[chosen]] = (nodes + shift)[chosen], values[chosen]
    return position, found


def _candidates(objective: Floats) -> tuple[Indices, Indices]:
    """The person and node of each peak, in order of both."""
    rises = objective[:, MARGIN : 1 - MARGIN] > objective[:, MARGIN - 1 : -MARGIN]
    persons, nodes = np.nonzero(rises[:, :-1] > rises[:, 1:])
    nodes += MARGIN
    bend = 2 * objective[persons, nodes] - objective[persons, nodes - 1] - objective[persons, nodes + 1]
    return persons[bend > _ROUNDING], nodes[bend > _ROUNDING]


def _refine(around: Floats, derivatives: Derivatives) -> tuple[Floats, Floats, Floats]:
    """How far each peak lies from its node, how much higher it is, and the curves there."""
    count, curves, width = around.shape
    centre = around[:, :, MARGIN]
    centered = (around - centre[:, :, None]).reshape(-1, width)
    coefficients = (centered @ _COEFFICIENTS).reshape(count, 3 * curves, width)
    coefficients[:, ::3, 0] += centre
    shift, values = np.zeros(count), coefficients[:, :, 0].reshape(count, curves, 3).copy()
    slope, curvature = derivatives(values)
    first_slope, moving = slope, np.arange(count)
    for _ in range(40):
        step = slope / np.maximum(-curvature, 2 * np.abs(slope) + 1e-300)
        unbounded = shift[moving] + step
        bounded = np.minimum(np.maximum(unbounded, -1.5), 1.5)
        shift[moving] = bounded
        powers = np.vander(bounded, width, increasing=True)
        values[moving] = np.einsum("nck,nk->nc", coefficients, powers).reshape(-1, curves, 3)
        unsettled = np.abs(step) > 1e-7
        if not unsettled.any():
            break
        if not unsettled.all():
            moving, coefficients = moving[unsettled], coefficients[unsettled]
        slope, curvature = derivatives(values[moving])
    return shift, np.maximum(first_slope * shift / 2, 0), values
