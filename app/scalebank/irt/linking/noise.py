"""The known part of the error of several scales' anchors, one scale's values after another's."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from scalebank.irt.arrays import Floats, Indices
from scalebank.irt.factors import find_columns, select_columns
from scalebank.irt.uncertainty import Source, Uncertainty


class Noise:
    """The loadings G (values, width), kept in blocks: in one matrix they would be nearly all zeros."""

    def __init__(self, sides: Sequence[Uncertainty]) -> None:
        every = Uncertainty(0, {source: g[:0] for side in sides for source, g in side.loadings.items()})
        self.shares_persons, self.size, self.width, columns = every.shares_persons, 0, 0, {}
        # Of a sparse source, only the columns that the anchors depend on.
        source_columns: dict[Source, Indices] = {}
        for source in every.loadings:
            if not (source.unknown or self.shares_persons):
                by_side = (find_columns(side.loadings[source]) for side in sides if source in side.loadings)
                source_columns[source] = reduce(np.union1d, by_side)
                columns[source] = self.width + np.arange(len(source_columns[source]))
                self.width += len(source_columns[source])
        self._blocks: list[tuple[slice, Indices, Floats]] = []
        for side in sides:
            rows, self.size = slice(self.size, self.size + side.size), self.size + side.size
            if known := [source for source in side.loadings if source in columns]:
                block = np.hstack([select_columns(side.loadings[s], source_columns[s]) for s in known])
                self._blocks.append((rows, np.concatenate([columns[s] for s in known]), block))

    def through(self, jacobian: Floats) -> Floats:
        """J G: the loadings of a function of the values."""
        loadings = np.zeros((len(jacobian), self.width))
        for rows, columns, block in self._blocks:
            loadings[:, columns] += jacobian[:, rows] @ block
        return loadings

    def covariance_with(self, loadings: Floats) -> Floats:
        """G L': of the values with quantities that have the loadings L."""
        covariance = np.zeros((self.size, len(loadings)))
        for rows, columns, block in self._blocks:
            covariance[rows] = (loadings[:, columns] @ block.T).T
        return covariance

    def take(self, values: Indices) -> Floats:
        """The rows of G for these values, in their shape."""
        loadings, flat = np.zeros((values.size, self.width)), values.ravel()
        for rows, columns, block in self._blocks:
            inside = np.flatnonzero((rows.start <= flat) & (flat < rows.stop))
            loadings[inside[:, None], columns] = block[flat[inside] - rows.start]
        return loadings.reshape(*values.shape, self.width)

    @property
    def standard_errors(self) -> Floats:
        errors = np.zeros(self.size)
        for rows, _, block in self._blocks:
            errors[rows] = np.sqrt(np.einsum("ij,ij->i", block, block))
        return errors
