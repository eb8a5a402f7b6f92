"""Responses as an indicator matrix, so that every likelihood is one matrix product.

A *table* holds a value for each cell (one category of one item) at each of Q nodes. With X the persons'
indicator of cells, the log-likelihood is `X @ table` for a table of log probabilities, and the expected
counts are `X' @ posterior` (Bock and Aitkin, 1981). Nothing here knows what a node is, so any number of
dimensions will do.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scalebank.irt.arrays import Floats, Indices
from scalebank.irt.indicator import Columns, Indicator, cell_offsets, indicate
from scalebank.irt.items import Item
from scalebank.irt.models import blocks
from scalebank.irt.responses import Responses, row_blocks

_DENSE_ROWS, _SPARSE_ROWS = 1024, 4096  # a block's work stays in the processor's cache
_NEGLIGIBLE = -50.0  # a log ratio; far below it lie subnormal numbers, on which products crawl


def log_probability_table(items: Sequence[Item], theta: Floats) -> Floats:
    """log P(category | theta): (cells, Q)."""
    offsets = cell_offsets(items)
    table = np.empty((offsets[-1], len(theta)))
    for block in blocks(items):
        cells = offsets[block.positions, None] + np.arange(block.b.shape[1] + 1)
        table[cells] = block.log_probabilities(theta)
    return table


@dataclass(frozen=True, eq=False)
class Expectation:
    """The result of an E-step. Every sum is weighted."""

    log_likelihood: float
    counts: Floats  # (cells, Q): the persons expected at each node who chose each category
    persons: Floats  # (Q,): the persons expected at each node


@dataclass(frozen=True, eq=False)
class Patterns:
    indicator: Indicator  # (persons, C + 1), of 0 and 1
    columns: Columns

    @staticmethod
    def of(responses: Responses, items: Sequence[Item], rows: Indices | None = None) -> Patterns:
        """The answers to `items`, matched by identifier, of all persons or of those in `rows`.

        An item that `responses` lacks is unanswered, and a column that `items` lacks is left out.
        """
        return Patterns(*indicate(responses, items, rows))

    def __len__(self) -> int:
        return int(self.indicator.shape[0])

    def take(self, rows: Indices | slice) -> Patterns:
        return Patterns(self.indicator[rows], self.columns)

    @property
    def offsets(self) -> Indices:
        return self.columns.offsets

    @property
    def dense(self) -> bool:
        return isinstance(self.indicator, np.ndarray)

    @cached_property
    def answered(self) -> Indices:
        """How many of the items each person answered: (persons,)."""
        columns = self.columns
        if len(columns.differences) == len(columns.cells):
            return np.full(len(self), len(columns.folded))
        own = np.ones(len(columns.cells) + 1, np.float32)
        own[columns.differences], own[-1] = 0, len(columns.folded)
        return np.concatenate([np.empty(0), *(block @ own for _, block in self._blocks)]).astype(np.intp)

    def total(self, table: Floats) -> Floats:
        """`totals` for all persons at once."""
        return np.concatenate([sums for _, sums in self.totals(table)])

    def totals(self, table: Floats, *, factor: bool = False) -> Iterator[tuple[slice, Floats]]:
        """For each block of persons, the sum of `table` over the cells they chose: (rows, Q).

        For a table of log probabilities this is the log-likelihood at each node. `factor` is for many
        persons, and for a table whose small entries need no more than the precision of its large ones.
        """
        columns = self.columns.fold(table)
        factors = _factors(columns) if factor else [columns]
        for rows, block in self._blocks:
            yield rows, reduce(_product, factors, block.astype(np.float64))

    def posteriors(self, table: Floats, log_prior: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """For each block of persons, their posterior (rows, Q) and log marginal likelihood (rows,)."""
        for rows, _, density, mass, peak in self._densities(self._joint(table, log_prior)):
            density /= mass[:, None]
            yield rows, density, peak + np.log(mass)

    def expect(
        self,
        table: Floats,
        log_prior: Floats,
        weights: Floats | None = None,
        precision: type[np.floating[Any]] = np.float64,
    ) -> Expectation:
        """The E-step, for log probabilities (cells, Q) and the nodes' log weights (Q,)."""
        exact = self._joint(table, log_prior)
        rounded = exact.astype(precision)
        sums, log_likelihood = np.zeros_like(exact), 0.0
        for rows, block, density, mass, peak in self._densities(rounded):
            log_marginal = peak + np.log(mass)
            if weights is None:
                share, gained = 1 / mass, log_marginal.sum(dtype=float)
            else:
                share, gained = weights[rows].astype(precision) / mass, weights[rows] @ log_marginal
            density *= share[:, None]
            sums += block.T @ density
            log_likelihood += float(gained)
        # Rounding the table errs the same way for everyone, so it is made good to first order.
        log_likelihood += float(np.vdot(sums, exact - rounded))
        return Expectation(log_likelihood, self.columns.unfold(sums), sums[-1])

    def sums(self, values: Floats) -> Floats:
        """For each cell, the sum of `values` (persons, V) over the persons who chose it: (cells, V)."""
        sums = np.zeros((self.indicator.shape[1], values.shape[1]))
        for rows, block in self._blocks:
            sums += block.astype(np.float64).T @ values[rows]
        return self.columns.unfold(sums)

    @cached_property
    def _blocks(self) -> list[tuple[slice, Indicator]]:
        size = _DENSE_ROWS if self.dense else _SPARSE_ROWS
        return [(rows, self.indicator[rows]) for rows in row_blocks(len(self), size)]

    def _joint(self, table: Floats, log_prior: Floats) -> Floats:
        columns = self.columns.fold(table)
        columns[-1] += log_prior
        return columns

    def _densities(self, columns: NDArray[Any]) -> Iterator[tuple[slice, Indicator, Floats, Floats, Floats]]:
        """Likelihood times prior, over its peak so that it cannot underflow; its sum; the log peak."""
        for rows, stored in self._blocks:
            block = stored.astype(columns.dtype)
            density = _product(block, columns)
            peak = density.max(axis=1)
            density -= peak[:, None]
            np.exp(density.clip(_NEGLIGIBLE, 0.0, out=density), out=density)
            yield rows, block, density, density.sum(axis=1), peak


def _factors(columns: Floats) -> list[Floats]:
    """The matrix as a product of thin ones, where that is less work.

    Wherever a model has sufficient statistics, as the 2PL and partial credit have, its rank is tiny.
    """
    left, sizes, right = np.linalg.svd(columns, full_matrices=False)
    rank = int(np.count_nonzero(sizes > 1e-15 * sizes[0]))
    return [left[:, :rank] * sizes[:rank], right[:rank]] if 0 < 3 * rank < len(sizes) else [columns]


def _product(block: Indicator, columns: NDArray[Any]) -> Floats:
    """`block @ columns`. A dense result lies node by node in memory, where sums over nodes are fastest."""
    product: Floats = (columns.T @ block.T).T if isinstance(block, np.ndarray) else block @ columns
    return product
