"""Nodes for a standard normal z in several dimensions, and the items' curves at them.

With theta = mean + L z, an item has the slopes L'a on z. So correlations change the items and never the
nodes, which stay few however closely the dimensions are related.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scalebank.irt import lattice
from scalebank.irt.arrays import Floats, Indices
from scalebank.irt.indicator import cell_offsets
from scalebank.irt.models import GRADED
from scalebank.irt.multidimensional.parameters import Item
from scalebank.irt.patterns import Patterns
from scalebank.irt.responses import row_blocks

_RADIUS = 6.0
_POSTERIOR_SDS, _LOGITS, _LONGEST_STEP = 1.3, 1.6, 0.7  # between nodes
_MOST_NODES, _MOST_DERIVATIVES, _VALUES_AT_ONCE = 60_000, 40_000_000, 1 << 22
_TOO_COARSE = 1.5


@dataclass(frozen=True, eq=False)
class Shape:
    """I items with K categories and P = D + K - 1 values each."""

    positions: Indices  # (I,), in the list of items
    rows: Indices  # (I, P), among the items' values
    cells: Indices  # (I, K), in a table

    def predictors(self, values: Floats, theta: Floats) -> Floats:
        """a . theta + d for theta (D, Q): (I, K - 1, Q)."""
        own = values[self.rows]
        predictors: Floats = (own[:, : len(theta)] @ theta)[:, None] + own[:, len(theta) :, None]
        return predictors


def shapes(items: Sequence[Item]) -> list[Shape]:
    rows = np.cumsum([0, *(len(item.values) for item in items)])
    cells = cell_offsets([item.coding for item in items])
    members: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    for position, item in enumerate(items):
        members[len(item.values), len(item.d) + 1].append(position)
    return [
        Shape(
            np.array(alike), rows[alike, None] + np.arange(size), cells[alike, None] + np.arange(categories)
        )
        for (size, categories), alike in members.items()
    ]


def log_probability_table(of: Sequence[Shape], values: Floats, theta: Floats) -> Floats:
    table = np.empty((sum(shape.cells.size for shape in of), theta.shape[1]))
    for shape in of:
        table[shape.cells] = GRADED.log_probabilities(shape.predictors(values, theta))
    return table


@dataclass(frozen=True, eq=False)
class Nodes:
    """A lattice inside a ball. `coarse` says that the test needed more nodes than memory allows."""

    steps: Floats  # (D,)
    z: Floats  # (D, Q)
    log_weights: Floats
    coarse: bool

    @cached_property
    def rim(self) -> Floats:
        """1 for the outermost nodes, and 0 for the rest."""
        return np.where((self.z**2).sum(axis=0) > (_RADIUS - self.steps.max()) ** 2, 1.0, 0.0)


def suitable_nodes(
    of: Sequence[Shape], values: Floats, dimensions: int, now: Nodes | None = None, share: float = 1.0
) -> Nodes:
    """For `values` on z, and persons who answer `share` of the items: `now` if it will do, or finer ones.

    Along each axis the step follows the narrowest posterior and the steepest slope, as in `lattice`.
    """
    slopes = [values[shape.rows[:, :dimensions]] for shape in of]
    peaks = [0.2 if shape.cells.shape[1] == 2 else 0.31 for shape in of]  # information for a slope of 1
    precision = 1 + share * sum(
        peak * (each**2).sum(axis=0) for peak, each in zip(peaks, slopes, strict=True)
    )
    steepest = np.abs(np.vstack(slopes)).max(axis=0)
    wanted = 1 / np.maximum(np.sqrt(precision) / _POSTERIOR_SDS, steepest / _LOGITS).clip(1 / _LONGEST_STEP)
    most = min(_MOST_NODES, _MOST_DERIVATIVES / sum(s.cells.size * s.rows.shape[1] for s in of))
    volume = np.pi * _RADIUS**2 if dimensions == 2 else 4 / 3 * np.pi * _RADIUS**3
    stretch = max(1.0, float(volume / wanted.prod() / most) ** (1 / dimensions))
    steps = wanted * stretch
    if now is not None and (now.steps <= 1.08 * steps).all():
        return replace(now, coarse=stretch > _TOO_COARSE)
    z = np.array(np.meshgrid(*(lattice.nodes(step, _RADIUS) for step in steps))).reshape(dimensions, -1)
    z = z[:, (z**2).sum(axis=0) <= _RADIUS**2]
    log_weights = -(z**2).sum(axis=0) / 2
    return Nodes(steps, z, log_weights - np.logaddexp.reduce(log_weights), stretch > _TOO_COARSE)


def in_parts(patterns: Patterns, nodes: int) -> Iterator[tuple[slice, Patterns]]:
    """Few enough persons at a time that their posteriors over so many nodes stay small."""
    for rows in row_blocks(len(patterns), max(64, _VALUES_AT_ONCE // nodes)):
        yield rows, patterns.take(rows)
