"""Which nodes each person is scored on.

A person's nodes follow from the items that they answered and from the prior, and from nothing else.
So a score is the same alone or in any batch, and whatever else the bank holds. Persons who need the same
nodes are scored together, and those whose estimate lies beyond them go round again on twice the width.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache

import numpy as np

from scalebank.irt import lattice
from scalebank.irt.arrays import Flags, Floats, Indices, Progress
from scalebank.irt.items import Item
from scalebank.irt.models import blocks
from scalebank.irt.parameters import Group
from scalebank.irt.patterns import Patterns
from scalebank.irt.responses import Responses, Wide, row_blocks
from scalebank.irt.scoring import estimators, peaks
from scalebank.irt.scoring.estimators import Grid, ScoringMethod

_REACH = 6.5  # SDs on either side of the mean, before any doubling
_FINEST, _WIDEST = 40, 9  # levels; the finest step is 0.0004 SDs
_MOST_NODES = 1 << 16
_VALUES_AT_ONCE = 1 << 23
_MANY = 8192  # persons, for whom it pays to sort them and to factor the table
_WORTH_KEEPING = 20_000  # items times nodes
_SLACK = 0.0137  # keeps round parameters off the boundary between two levels, where rounding would decide


class NoScore(StrEnum):
    NO_ANSWERS = "no_answers"
    LOWEST_PATTERN = "lowest_pattern"
    HIGHEST_PATTERN = "highest_pattern"
    NO_FINITE_MAXIMUM = "no_finite_maximum"


def answered_items(responses: Responses, rows: Indices | None = None) -> list[str]:
    cells = responses.cells if rows is None else responses.cells.take(rows)
    answers = cells.answers_by_item() if isinstance(cells, Wide) else np.bincount(cells.columns)
    return [responses.items[column] for column in answers.nonzero()[0].tolist()]


@dataclass(frozen=True, eq=False)
class Batch:
    responses: Responses
    items: tuple[Item, ...]
    patterns: Patterns
    method: ScoringMethod
    population: Group

    def estimates(self, progress: Progress | None) -> tuple[Floats, Floats]:
        """Each person's theta and SE. Theta is not finite where there is none."""
        theta, se = np.full((2, len(self.patterns)), np.nan)
        (pending,) = self.patterns.answered.nonzero()
        if self.method is ScoringMethod.ML and pending.size:
            pending = pending[~self._extreme[pending].any(axis=1)]
        if not pending.size:
            return theta, se
        (fineness, width), done = self._levels(), len(theta) - len(pending)
        while pending.size:
            for rows, grid in self._alike(pending, fineness, width):
                for block, sums in self._sums(rows, grid):
                    theta[block], se[block] = self._estimate(block, sums, grid)
                    if progress:
                        done += int(np.count_nonzero(~np.isnan(theta[block])))
                        progress(done / len(theta))
            if (pending := pending[np.isnan(theta[pending])]).size:
                width[pending] += 1
                pending = pending[width[pending] <= _widest(fineness[pending])]
        return theta, se

    def why_not(self, row: int) -> NoScore:
        if not self.patterns.answered[row]:
            return NoScore.NO_ANSWERS
        if self.method is ScoringMethod.ML and self._extreme[row].any():
            return NoScore.HIGHEST_PATTERN if self._extreme[row, 1] else NoScore.LOWEST_PATTERN
        return NoScore.NO_FINITE_MAXIMUM

    def _levels(self) -> tuple[Indices, Indices]:
        if len(self.patterns.columns.folded) == len(self.items):
            levels = _levels_of_form(self.method, self.items, self.population).repeat(
                len(self.patterns), axis=1
            )
        else:
            by_item = lattice.demands(blocks(self.items), self.population.mean, self.population.sd)
            levels = _levels(
                self.method, self.patterns.total(by_item.repeat(np.diff(self.patterns.offsets), 0))
            )
        return levels[0], levels[1]

    def _alike(self, pending: Indices, fineness: Indices, width: Indices) -> Iterator[tuple[Indices, Grid]]:
        kinds = (fineness * (_WIDEST + 1) + width)[pending]
        for kind in np.bincount(kinds).nonzero()[0].tolist():
            rows, grid = (
                pending[kinds == kind],
                _grid(self.method, self.population, *divmod(kind, _WIDEST + 1)),
            )
            for part in row_blocks(len(rows), 2 * _VALUES_AT_ONCE // len(grid.standard)):
                yield rows[part], grid

    def _sums(self, rows: Indices, grid: Grid) -> Iterator[tuple[Indices, Floats]]:
        """The method's curves, summed over the answers of each block of `rows`: (n, curves, Q)."""
        items, patterns, theta = self.items, self.patterns, grid.theta
        if len(rows) < len(patterns):
            names = set(answered_items(self.responses, rows))
            items = tuple(item for item in items if item.item in names)
            patterns = Patterns.of(self.responses, items, rows)
        many = self.method is ScoringMethod.EAP and patterns.dense and len(rows) > _MANY
        if many:
            order = _by_rough_score(patterns, items)
            rows, patterns = rows[order], patterns.take(order)

        def totals(nodes: Floats) -> Iterator[tuple[Indices, Floats]]:
            tabulate = _table if len(items) * len(nodes) <= _WORTH_KEEPING else _table.__wrapped__
            table = tabulate(self.method, items, nodes.tobytes())
            for part, sums in patterns.totals(table.reshape(len(table), -1), factor=many):
                yield rows[part], sums.reshape(len(sums), -1, len(nodes))

        pieces = row_blocks(len(theta), 1 + _VALUES_AT_ONCE // (4 * int(patterns.offsets[-1])))
        if len(pieces) == 1:
            yield from totals(theta)
        else:
            by_piece = [np.concatenate([sums for _, sums in totals(theta[piece])]) for piece in pieces]
            yield rows, np.concatenate(by_piece, axis=2)

    def _estimate(self, rows: Indices, sums: Floats, grid: Grid) -> tuple[Floats, Floats]:
        match self.method:
            case ScoringMethod.EAP:
                return estimators.posterior_mean(sums[:, 0], grid)
            case ScoringMethod.MAP:
                return estimators.posterior_mode(sums[:, 0], grid)
            case ScoringMethod.ML:
                return estimators.maximum_likelihood(sums[:, 0], grid, self._limits[rows])
            case ScoringMethod.WLE:
                return estimators.weighted_likelihood(sums, grid)

    @cached_property
    def _at_the_ends(self) -> Floats:
        """At either end of theta: the answers less likely than at the other, the impossible, the logs."""
        limit = estimators.limit_table(self.items)
        logs = np.log(np.where(limit > 0, limit, 1))
        return self.patterns.total(np.hstack([limit <= limit[:, ::-1], limit == 0, logs]))

    @cached_property
    def _extreme(self) -> Flags:
        """Whether all of a person's answers point to the low end, and to the high end: (N, 2)."""
        extreme: Flags = self._at_the_ends[:, :2] == 0
        return extreme

    @cached_property
    def _limits(self) -> Floats:
        return np.where(self._at_the_ends[:, 2:4] > 0, -np.inf, self._at_the_ends[:, 4:])


def _levels(method: ScoringMethod, demand: Floats) -> Indices:
    """How often each person's step shrinks by the fourth root of 2, and their reach doubles: (2, N)."""
    fineness = np.ceil(4 * np.log2(lattice.LONGEST_STEP / estimators.step(method, demand)) - _SLACK)
    width = np.ceil(np.log2(np.maximum((lattice.farthest(demand) + 0.5) / _REACH, 1)) - _SLACK)
    levels = np.empty((2, len(demand)), np.intp)
    levels[0] = np.minimum(fineness, _FINEST)
    levels[1] = np.minimum(width, _widest(levels[0])) if width.any() else 0
    return levels


# A platform scores the same few forms one person at a time, and for one person these are half the work.


@lru_cache(maxsize=64)
def _levels_of_form(method: ScoringMethod, items: tuple[Item, ...], population: Group) -> Indices:
    by_item = lattice.demands(blocks(items), population.mean, population.sd)
    return _levels(method, by_item.sum(axis=0, keepdims=True))


@lru_cache(maxsize=16)
def _grid(method: ScoringMethod, population: Group, fineness: int, width: int) -> Grid:
    step = lattice.LONGEST_STEP / 2 ** (fineness / 4)
    margin = 0 if method is ScoringMethod.EAP else peaks.MARGIN
    return Grid(lattice.nodes(step, _REACH * 2**width + margin * step), population)


@lru_cache(maxsize=64)
def _table(method: ScoringMethod, items: tuple[Item, ...], nodes: bytes) -> Floats:
    return estimators.tabulate(method, items, np.frombuffer(nodes))


def _by_rough_score(patterns: Patterns, items: Sequence[Item]) -> Indices:
    """An order that puts like persons in one block, whose posteriors then reach few nodes between them."""
    pulls = [item.a * (k - len(item.b) / 2) for item in items for k in range(len(item.b) + 1)]
    rough = patterns.total(np.array(pulls)[:, None])[:, 0]
    # Small integers sort in linear time.
    return np.argsort((127 * rough / (np.abs(rough).max() or 1)).astype(np.int8), kind="stable")


def _widest(fineness: Indices) -> Floats:
    """How often the reach may double before the nodes are too many."""
    doublings = np.log2(_MOST_NODES * lattice.LONGEST_STEP / (2 * _REACH)) - fineness / 4
    return np.asarray(np.minimum(np.floor(doublings), _WIDEST))
