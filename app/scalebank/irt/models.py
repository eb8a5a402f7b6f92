"""Each item model, once: its category probabilities and their derivatives.

A model is a function of an item's *predictors* `u`: one `z_j = a (theta - b_j)` for each value of b
and, for the 3PL, c after it. How the predictors depend on parameters and on theta is the caller's
business, so the same three families serve calibration, linking, scoring and several dimensions.

Shapes: I items of one family and size, M predictors, K categories, Q values of theta.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import expit

from scalebank.irt.arrays import Floats, Indices
from scalebank.irt.items import Item, Model


class Family(Protocol):
    def log_probabilities(self, u: Floats) -> Floats:
        """log P_k: (I, M, Q) -> (I, K, Q)."""

    def gradient(self, u: Floats) -> Floats:
        """d log P_k / du: (I, M, Q) -> (I, K, M, Q)."""

    def hessian(self, u: Floats, counts: Floats) -> Floats:
        """The sum over k of counts_k d2 log P_k / du2, for counts (I, K, Q): (I, M, M, Q)."""


def _log_expit(z: Floats) -> Floats:
    result: Floats = np.minimum(z, 0.0) - np.log1p(np.exp(-np.abs(z)))
    return result


class Graded:
    """P(X >= k) = expit(z_k) (Samejima, 1969). With two categories this is the 2PL.

    P_k = expit(z_k) expit(-z_(k+1)) (1 - exp(z_(k+1) - z_k)), which loses no digits in the tails.
    """

    def log_probabilities(self, u: Floats) -> Floats:
        above = _log_expit(u)
        log_p = np.zeros((u.shape[0], u.shape[1] + 1, u.shape[2]))
        log_p[:, 1:] = above
        log_p[:, :-1] += above - u
        log_p[:, 1:-1] += np.log(-np.expm1(u[:, 1:] - u[:, :-1]))
        return log_p

    def gradient(self, u: Floats) -> Floats:
        size = u.shape[1]
        j, above, squeeze = np.arange(size), expit(u), self._squeeze(u)
        gradient = np.zeros((u.shape[0], size + 1, size, u.shape[2]))
        gradient[:, j + 1, j] = 1 - above + squeeze[:, 1:]
        gradient[:, j, j] = -above - squeeze[:, :-1]
        return gradient

    def hessian(self, u: Floats, counts: Floats) -> Floats:
        size = u.shape[1]
        j, above, squeeze = np.arange(size), expit(u), self._squeeze(u)
        cross = counts * squeeze * (1 + squeeze)
        hessian = np.zeros((u.shape[0], size, size, u.shape[2]))
        hessian[:, j, j] = (
            (counts[:, 1:] + counts[:, :-1]) * above * (above - 1) - cross[:, 1:] - cross[:, :-1]
        )
        hessian[:, j[1:], j[:-1]] = hessian[:, j[:-1], j[1:]] = cross[:, 1:-1]
        return hessian

    @staticmethod
    def _squeeze(u: Floats) -> Floats:
        """1 / (exp(z_k - z_(k+1)) - 1) for each category, and 0 for the two at the ends."""
        squeeze = np.zeros((u.shape[0], u.shape[1] + 1, u.shape[2]))
        gap = u[:, 1:] - u[:, :-1]
        squeeze[:, 1:-1] = -np.exp(gap) / np.expm1(gap)
        return squeeze


class PartialCredit:
    """log(P_k / P_(k-1)) = z_k (Masters, 1982; Muraki, 1992)."""

    def log_probabilities(self, u: Floats) -> Floats:
        log_p = np.zeros((u.shape[0], u.shape[1] + 1, u.shape[2]))
        np.cumsum(u, axis=1, out=log_p[:, 1:])
        log_p -= log_p.max(axis=1, keepdims=True)
        log_p -= np.log(np.exp(log_p).sum(axis=1, keepdims=True))
        return log_p

    def gradient(self, u: Floats) -> Floats:
        reached = np.tri(u.shape[1] + 1, u.shape[1], -1)
        gradient: Floats = reached[:, :, None] - self._above(u)[:, None]
        return gradient

    def hessian(self, u: Floats, counts: Floats) -> Floats:
        j, above = np.arange(u.shape[1]), self._above(u)
        covariance = above[:, np.maximum.outer(j, j)] - above[:, :, None] * above[:, None]
        hessian: Floats = -counts.sum(axis=1)[:, None, None] * covariance
        return hessian

    def _above(self, u: Floats) -> Floats:
        """P(X >= k) for k from 1."""
        return np.cumsum(np.exp(self.log_probabilities(u)[:, :0:-1]), axis=1)[:, ::-1]


class Guessing:
    """P_1 = c + (1 - c) expit(z) (Birnbaum, 1968), with u = (z, c)."""

    def log_probabilities(self, u: Floats) -> Floats:
        z, c = u[:, 0], u[:, 1]
        known = np.log1p(-c) + _log_expit(z)
        with np.errstate(divide="ignore"):
            return np.stack([known - z, np.logaddexp(np.log(c), known)], axis=1)

    def gradient(self, u: Floats) -> Floats:
        s, c = expit(u[:, 0]), u[:, 1]
        by_c = (1 - s) / np.maximum(c + (1 - c) * s, 1e-150)
        gradient = np.empty((u.shape[0], 2, 2, u.shape[2]))
        gradient[:, 0, 0], gradient[:, 0, 1] = -s, -1 / (1 - c)
        gradient[:, 1, 0], gradient[:, 1, 1] = (1 - c) * s * by_c, by_c
        return gradient

    def hessian(self, u: Floats, counts: Floats) -> Floats:
        s, gradient = expit(u[:, 0]), self.gradient(u)
        wrong, right = counts[:, 0], counts[:, 1]
        by_z, by_c = gradient[:, 1, 0], gradient[:, 1, 1]
        hessian = np.empty_like(gradient)
        hessian[:, 0, 0] = right * by_z * (1 - 2 * s - by_z) - wrong * s * (1 - s)
        hessian[:, 0, 1] = hessian[:, 1, 0] = -right * by_c * (s + by_z)
        hessian[:, 1, 1] = -right * by_c**2 - wrong * gradient[:, 0, 1] ** 2
        return hessian


GRADED, PARTIAL_CREDIT, GUESSING = Graded(), PartialCredit(), Guessing()


def family_of(model: Model, thresholds: int) -> Family:
    """Models that share a family and a size have the same curves at the same parameters."""
    if model is Model.THREE_PL:
        return GUESSING
    return PARTIAL_CREDIT if model in (Model.GPCM, Model.PCM) and thresholds > 1 else GRADED


@dataclass(frozen=True, eq=False)
class Block:
    """Items of one family and size, as arrays. `positions` are their places in the list they came from."""

    family: Family
    positions: Indices
    a: Floats  # (I,)
    b: Floats  # (I, K - 1)
    c: Floats  # (I,)

    def predictors(self, theta: Floats) -> Floats:
        z = self.a[:, None, None] * (theta - self.b[:, :, None])
        if self.family is not GUESSING:
            return z
        return np.concatenate([z, np.broadcast_to(self.c[:, None, None], z.shape)], axis=1)

    def log_probabilities(self, theta: Floats) -> Floats:
        return self.family.log_probabilities(self.predictors(theta))

    def probabilities(self, theta: Floats) -> Floats:
        return np.exp(self.log_probabilities(theta))

    def theta_gradient(self, theta: Floats) -> Floats:
        """d log P_k / d theta: (I, K, Q)."""
        by_z = self.family.gradient(self.predictors(theta))[:, :, : self.b.shape[1]]
        gradient: Floats = self.a[:, None, None] * by_z.sum(axis=2)
        return gradient

    def parameter_gradient(self, theta: Floats) -> Floats:
        """d log P_k / d parameters, in the order of `Item.values`: (I, K, 1 + M, Q)."""
        size = self.b.shape[1]
        by_u = self.family.gradient(self.predictors(theta))
        distance = theta - self.b[:, None, :, None]
        by_a = (by_u[:, :, :size] * distance).sum(axis=2, keepdims=True)
        by_b = -self.a[:, None, None, None] * by_u[:, :, :size]
        return np.concatenate([by_a, by_b, by_u[:, :, size:]], axis=2)


def blocks(items: Sequence[Item]) -> list[Block]:
    shapes: defaultdict[tuple[Family, int], list[int]] = defaultdict(list)
    for position, item in enumerate(items):
        shapes[family_of(item.model, len(item.b)), len(item.b)].append(position)
    return [
        Block(
            family,
            np.array(positions),
            a=np.array([items[i].a for i in positions], dtype=float),
            b=np.array([items[i].b for i in positions], dtype=float),
            c=np.array([items[i].c for i in positions], dtype=float),
        )
        for (family, _), positions in shapes.items()
    ]
