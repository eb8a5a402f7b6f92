"""The M-step: one Fisher scoring step for all parameters at once, with parameter expansion.

EM is slow because its E-step pins the persons to their present thetas, while moving, stretching or bending
the scale, items and persons together, hardly changes the likelihood. So let each group's theta also warp,
to `theta + sd * sum_r alpha_r He_r(z)` with Hermite polynomials. The marginal likelihood does not depend
on alpha, but the complete-data information does, and eliminating alpha leaves

    B - C D^-1 C'

for the parameters: B is their own information (a small block for each item), D is alpha's and C is between
them. This is nearer than B to the observed information and still above it, so steps lengthen without
overshooting (Meng and van Dyk, 1997; Liu, Rubin and Wu, 1998). Degrees 0 and 1 amount to re-standardising
the population each cycle, but need no special case for priors, fixed items or groups. Higher degrees are what
the 3PL needs. The 1PL's common slope touches every block, so it is solved for along with alpha.
"""

from dataclasses import dataclass

import numpy as np

from scalebank.irt.arrays import Flags, Floats, Indices
from scalebank.irt.calibration.layout import Layout
from scalebank.irt.calibration.likelihood import Curves, Point

Blocks = list[tuple[Indices, Floats]]  # rows (I, P) and a matrix (I, P, P) on each

_HERMITE = np.array([[1, 0, -1, 0], [0, 1, 0, -3], [0, 0, 1, 0], [0, 0, 0, 1.0]])  # He_r's powers, by column
_WARPS = len(_HERMITE)
_WARP_INFORMATION = np.diag([1.0, 2, 6, 24])  # (r + 1)!, as a person's density has the score -He_(r+1)
_RIDGE = 1e-8


@dataclass(frozen=True, eq=False)
class _Items:
    """The complete-data Fisher information of I items of one shape."""

    rows: Indices  # (I, P)
    given: Floats  # (G, I, Q): each group's persons at each node who answered the item
    own: Floats  # (I, P, P): on the parameters, from all those persons
    between: Floats  # (I, P, Q): between the parameters and theta, from one person
    theta: Floats  # (I, Q): on theta, from one person

    @staticmethod
    def of(curves: Curves, point: Point) -> _Items:
        shape, a = curves.shape, point.x[curves.shape.rows[:, :1]]
        given = np.maximum([each.counts[shape.cells].sum(axis=1) for each in point.expectations], 0)
        weighted = curves.scores * np.exp(curves.log_probabilities)[:, :, None]
        between = np.einsum("ikpq,ikq->ipq", weighted, curves.by_logit) * a[:, :, None]
        weighted *= given.sum(axis=0)[:, None, None]
        own = (weighted @ curves.scores.swapaxes(2, 3)).sum(axis=1)
        _diagonal(own)[:] += np.maximum(point.prior_curvature[shape.rows], 0)
        return _Items(shape.rows, given, own, between, between[:, 1 : shape.thresholds + 1].sum(axis=1) * a)

    def share(self, variance: Floats) -> Floats:
        """Each item's part in the precision of its persons' thetas, given their variance (G, Q): (I,)."""
        told = self.given * self.theta
        share: Floats = np.einsum("giq,iq,gq->i", told, self.theta, variance) / (
            told.sum(axis=(0, 2)) + _RIDGE
        )
        return share


class ExpandedInformation:
    """`solve` turns a gradient into a step in the `movable` rows.

    `test_information` (G, Q) is that of the items that a group's average person at each node answered.
    """

    def __init__(self, layout: Layout, point: Point, movable: Flags) -> None:
        self.movable, sd = movable, point.populations.sd[:, None]
        items = [_Items.of(curves, point) for curves in point.curves]
        persons = np.array([each.persons for each in point.expectations])
        on_theta = np.sum([np.einsum("giq,iq->gq", each.given, each.theta) for each in items], axis=0)
        self.test_information = on_theta / np.maximum(persons, 1e-300)
        blocks, coupling, border = _expand(layout, point, items, on_theta, persons.sum(axis=1))

        tied, own = layout.common & movable, movable & ~layout.common
        if tied.any():
            coupling[:, -1] = _multiply(blocks, tied[:, None].astype(float))[:, 0]
            border[-1] = border[:, -1] = tied @ coupling
        self._inverses = [(r, _partial_inverse(block, own[r])) for r, block in blocks if own[r].any()]
        self._directions = _multiply(self._inverses, coupling)
        reduced = border - coupling.T @ self._directions
        reduced.flat[:: len(border) + 1] += _RIDGE * (1 + border.diagonal())
        self._directions[:, -1] -= tied
        self._weighted = np.linalg.inv(reduced) @ self._directions.T

        # An item helped to place the persons it is fitted to, which holds its step back by its share.
        self._stretch, variance = np.ones(layout.size), 1 / (self.test_information + sd**-2)
        for each in items:
            self._stretch[each.rows] = 1 / (1 - np.minimum(each.share(variance), 0.5))[:, None]

    def solve(self, gradient: Floats) -> Floats:
        plain = _multiply(self._inverses, gradient[:, None])[:, 0]
        step: Floats = self._stretch * plain + self._directions @ (self._weighted @ gradient)
        return step


def _expand(
    layout: Layout, point: Point, items: list[_Items], on_theta: Floats, sizes: Floats
) -> tuple[Blocks, Floats, Floats]:
    """B's blocks with their rows, then C and D, each with a last column kept for the common slope."""
    width = len(sizes) * _WARPS + 1
    coupling, border = np.zeros((layout.size, width)), np.zeros((width, width))
    own = np.zeros((len(sizes), 2, 2))
    for group, (row, size, sd) in enumerate(zip(layout.means, sizes, point.populations.sd, strict=True)):
        warps = np.vander(point.populations.z[group], _WARPS, increasing=True) @ (sd * _HERMITE)  # (Q, R)
        first = group * _WARPS
        columns = slice(first, first + _WARPS)
        for each in items:
            coupling[each.rows, columns] = (each.between * each.given[group, :, None]) @ warps
        coupling[row, first], coupling[row + 1, first + 1] = -size / sd, -2 * size
        border[columns, columns] = (warps.T * on_theta[group]) @ warps + size * _WARP_INFORMATION
        own[group, 0, 0], own[group, 1, 1] = size / sd**2, 2 * size
    return [*((each.rows, each.own) for each in items), (layout.group_rows, own)], coupling, border


def _diagonal(blocks: Floats) -> Floats:
    """A view of each block's diagonal."""
    diagonal: Floats = np.einsum("ipp->ip", blocks)
    return diagonal


def _partial_inverse(blocks: Floats, kept: Flags) -> Floats:
    """The inverse of each block's `kept` rows and columns, with zeros in the others."""
    pairs = kept[:, :, None] & kept[:, None]
    masked = blocks * pairs
    _diagonal(masked)[:] += _RIDGE * (1 + _diagonal(blocks))
    inverse: Floats = np.linalg.inv(masked) * pairs
    return inverse


def _multiply(blocks: Blocks, columns: Floats) -> Floats:
    """A block-diagonal matrix times `columns`."""
    product = np.zeros_like(columns)
    for rows, block in blocks:
        product[rows] = block @ columns[rows]
    return product
