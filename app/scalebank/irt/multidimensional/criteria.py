"""The three ways of finding a matrix A and a vector B from anchors (Li and Lissitz, 2000; Reckase, 2009).

An anchor's threshold is a row v = (a, d), and its logit is v (theta, 1). With H = [[A, B], [0, 1]], a source
row becomes v H^-1. Each method also gives the derivative of the constants by the rows of both sides, to
first order in the gaps that remain.

Shapes: T thresholds, D dimensions, C = D (D + 1) constants, Q nodes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.special import expit

from scalebank.errors import Refusal
from scalebank.irt.arrays import Floats, Indices
from scalebank.irt.multidimensional.differences import jacobian
from scalebank.irt.multidimensional.transformation import augmented, inverted

Method = Literal["haebara", "stocking_lord", "least_squares"]

_MOST_STEPS, _SETTLED, _FLAT = 200, 1e-8, 1e-10


@dataclass(frozen=True, eq=False)
class Fit:
    constants: Floats  # (C,)
    by_rows: Floats  # (C, 2, T, D + 1): by the source's rows, and by the target's


@dataclass(frozen=True, eq=False)
class Grid:
    side: int  # 0 if the nodes are on the source's scale, and 1 if on the target's
    nodes: Floats  # (D + 1, Q), with a last row of ones
    weights: Floats


def least_squares(rows: Floats, owners: Indices) -> Fit:
    """Regress the target's slopes, and the change in the intercepts, on the source's slopes.

    `rows` is (2, T, D + 1), and `owners` (T,) numbers their items, each of which counts once.
    """
    source, target = rows
    weights = np.bincount(owners)[owners] ** -0.5
    regress = np.linalg.pinv(source[:, :-1] * weights[:, None]) * weights
    unchanged = source * np.eye(source.shape[1])[-1]
    backward = (regress @ (target - unchanged)).ravel()
    by_target = np.einsum("jt,kl->jktl", regress, np.eye(source.shape[1])).reshape(
        len(backward), *source.shape
    )
    by_rows = np.stack([-by_target @ augmented(backward).T, by_target], axis=1)
    return Fit(inverted(backward), np.tensordot(jacobian(inverted, backward), by_rows, 1))


def match_curves(rows: Floats, owners: Indices, method: Method, grids: list[Grid], start: Floats) -> Fit:
    """Minimise the weighted squared gaps between the two sides' curves, by Gauss-Newton with halving."""
    combine, constants = _curves(owners, method), start
    gaps = [_Gaps(rows, grid, constants, combine) for grid in grids]
    for _ in range(_MOST_STEPS):
        curvature = np.sum([each.curvature() for each in gaps], axis=0)
        unit = np.sqrt(curvature.diagonal())
        if not unit.all() or np.linalg.eigvalsh(curvature / np.outer(unit, unit))[0] < _FLAT:
            break
        gradient = np.sum([each.gradient() for each in gaps], axis=0)
        step, loss = -np.linalg.solve(curvature, gradient), sum(each.loss for each in gaps)
        if np.abs(step * unit).max() < _SETTLED:
            cross = np.sum([each.cross() for each in gaps], axis=0)
            return Fit(constants + step, -np.tensordot(np.linalg.inv(curvature), cross, 1))
        for _ in range(30):
            gaps = [_Gaps(rows, grid, constants + step, combine) for grid in grids]
            if sum(each.loss for each in gaps) <= loss * (1 + 1e-12):
                break
            step /= 2
        constants = constants + step
    raise Refusal(
        "link_not_converged",
        f"The {method} criterion has no clear minimum. Use another method, or anchors that differ more.",
    )


def _curves(owners: Indices, method: Method) -> sparse.csr_array:
    """The compared curves as sums of the P(X >= k), apart from constants: (curves, T).

    Stocking-Lord compares the expected total. Haebara compares every category of a graded item, and the
    right answer of a binary one.
    """
    if method == "stocking_lord":
        return sparse.csr_array(np.ones((1, len(owners))))
    sizes = [size for size in np.bincount(owners) if size]
    parts = [np.eye(size + 1, size, -1) - np.eye(size + 1, size) if size > 1 else np.eye(1) for size in sizes]
    return sparse.block_diag([sparse.csr_array(part) for part in parts], format="csr")


class _Gaps:
    """On one grid, the other side's curves at the transformed nodes less the grid's own side's."""

    def __init__(self, rows: Floats, grid: Grid, constants: Floats, combine: sparse.csr_array) -> None:
        self.rows, self.grid, self.combine, self.root = rows, grid, combine, np.sqrt(grid.weights)
        self.change = np.linalg.inv(augmented(constants)) if grid.side else augmented(constants)
        self.moved = self.change @ grid.nodes
        self.own, self.other = expit(rows[grid.side] @ grid.nodes), expit(rows[1 - grid.side] @ self.moved)
        self.values = combine @ (self.other - self.own) * self.root
        self.loss = float((self.values**2).sum())

    @cached_property
    def _factors(self) -> tuple[Floats, Floats]:
        """A gap's derivative by H[j, k] is left[j] right[k], with left (D, curves, Q) and right (D + 1, Q).

        The derivative of H^-1 is -H^-1 dH H^-1.
        """
        others = self.rows[1 - self.grid.side]
        pulls, right = (-others @ self.change, self.moved) if self.grid.side else (others, self.grid.nodes)
        steepness = self.other * (1 - self.other) * self.root
        return np.array([self.combine @ (column[:, None] * steepness) for column in pulls.T[:-1]]), right

    def gradient(self) -> Floats:
        left, right = self._factors
        return np.ravel(np.einsum("jcq,cq->jq", left, self.values) @ right.T)

    def curvature(self) -> Floats:
        left, right = self._factors
        whole = np.einsum("jlq,kq,mq->jklm", np.einsum("jcq,lcq->jlq", left, left), right, right)
        return np.reshape(whole, (len(left) * len(right), -1))

    def cross(self) -> Floats:
        """The sum over gaps of their derivative by the constants times that by the rows: (C, 2, T, D + 1)."""
        left, right = self._factors
        pull = np.array([self.combine.T @ part * self.root for part in left])

        def by_rows(curves: Floats, nodes: Floats) -> Floats:
            sums = (pull * (curves * (1 - curves)))[:, None] @ (right[:, None] * nodes).mT
            return np.reshape(sums, (-1, len(curves), len(nodes)))

        own, other = -by_rows(self.own, self.grid.nodes), by_rows(self.other, self.moved)
        return np.stack([other, own] if self.grid.side else [own, other], axis=1)
