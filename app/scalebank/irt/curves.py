"""Curves of items over theta. Sum them over the first axis for a test's curves."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from scalebank.irt.arrays import Floats
from scalebank.irt.items import Item
from scalebank.irt.models import blocks


def probabilities(items: Sequence[Item], theta: ArrayLike) -> Floats:
    """P(category | theta): (items, categories, thetas), with zeros past an item's last category."""
    nodes = np.asarray(theta, dtype=float).ravel()
    result = np.zeros((len(items), max((len(item.b) for item in items), default=0) + 1, nodes.size))
    for block in blocks(items):
        result[block.positions, : block.b.shape[1] + 1] = block.probabilities(nodes)
    return result


def expected_scores(items: Sequence[Item], theta: ArrayLike) -> Floats:
    """The mean category, counted from 0: (items, thetas)."""
    p = probabilities(items, theta)
    return np.arange(p.shape[1], dtype=float) @ p


def information(items: Sequence[Item], theta: ArrayLike) -> Floats:
    """Fisher information, the sum over k of P_k (d log P_k / d theta)^2: (items, thetas)."""
    nodes = np.asarray(theta, dtype=float).ravel()
    result = np.empty((len(items), nodes.size))
    for block in blocks(items):
        result[block.positions] = (block.probabilities(nodes) * block.theta_gradient(nodes) ** 2).sum(axis=1)
    return result
