"""Item fit: the gap between the answers and an item's model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from scalebank import limits
from scalebank.irt.arrays import Floats, Indices
from scalebank.irt.curves import probabilities
from scalebank.irt.indicator import cell_offsets
from scalebank.irt.items import Item
from scalebank.irt.patterns import Patterns
from scalebank.irt.summed import Sum


@dataclass(frozen=True, slots=True)
class FitTest:
    statistic: float
    df: int
    p: float


def rmsd(counts: Floats, expected: Floats, offsets: Indices) -> Floats:
    """The root mean square gap between the observed and the model's category curves: (items,).

    `counts` (cells, Q) are an E-step's, and `expected` (cells, Q) the model's probabilities. The mean is
    over the item's categories and over the thetas of the persons who answered it.
    """
    sizes, at_node = np.diff(offsets), np.add.reduceat(counts, offsets[:-1])
    persons = np.repeat(at_node, sizes, axis=0)
    squares = ((counts - persons * expected) ** 2 / np.maximum(persons, 1e-9)).sum(axis=1)
    item_squares = np.add.reduceat(squares, offsets[:-1])
    gaps: Floats = np.sqrt(item_squares / (sizes * at_node.sum(axis=1)))
    return gaps


def s_x2(
    items: Sequence[Item],
    persons: Sequence[tuple[Patterns, Floats]],
    nodes: Floats,
    population: Floats,
    free_parameters: Sequence[int],
    least_expected: float,
) -> list[FitTest | None]:
    """Pearson's X2 on each item's table of category by summed score (Orlando and Thissen, 2000).

    `persons` has each group's complete patterns, with how many persons each stands for. The lowest and the
    highest score say nothing, and are left out. `None` where no degrees of freedom remain.
    """
    form, offsets = Sum([range(len(item.b) + 1) for item in items]), cell_offsets(items)
    if not 2 < len(form.scores) <= limits.SCORE_POINTS + 1:
        return [None] * len(items)
    observed, p, tests = _by_summed_score(form, persons), probabilities(items, nodes), []
    for i, others in enumerate(form.without_each(p)):
        seen = observed[offsets[i] : offsets[i + 1]]
        joint = np.zeros(seen.shape)
        for k in form.points[i]:
            joint[k, k : k + len(others)] = others @ (p[i, k] * population)
        expected = seen.sum(axis=0) * joint / np.maximum(joint.sum(axis=0), 1e-300)
        rows = list(_pooled_rows((seen + 1j * expected).T[1:-1].tolist(), least_expected))
        statistic = sum((cell.real - cell.imag) ** 2 / cell.imag for row in rows for cell in row)
        df = sum(len(row) - 1 for row in rows) - free_parameters[i]
        tests.append(FitTest(statistic, df, float(chdtrc(df, statistic))) if df > 0 else None)
    return tests


def _by_summed_score(form: Sum, persons: Sequence[tuple[Patterns, Floats]]) -> Floats:
    """The persons who chose each cell, at each summed score: (cells, scores)."""
    points = np.concatenate(form.points).astype(float)
    observed = np.zeros((len(points), len(form.scores)))
    for patterns, weights in persons:
        scores = patterns.total(points[:, None])[:, 0].astype(np.intp)
        for score in np.flatnonzero(np.bincount(scores, weights)):
            rows = np.flatnonzero(scores == score)
            observed[:, score] += patterns.take(rows).sums(weights[rows, None])[:, 0]
    return observed


def _pooled_rows(table: list[list[complex]], least: float) -> Iterator[list[complex]]:
    """Pool neighbouring categories at each score (Kang and Chen, 2008), and scores until two cells remain.

    A cell is held as observed + expected j, so that one addition pools both.
    """
    rows: list[list[complex]] = []
    waiting = nothing = [0j] * len(table[0])
    for row in table:
        waiting = _added(waiting, row)
        if len(_pooled_cells(waiting, least)) > 1:
            rows.append(waiting)
            waiting = nothing
    if rows:
        rows[-1] = _added(rows[-1], waiting)
    return (_pooled_cells(row, least) for row in rows)


def _added(row: list[complex], other: list[complex]) -> list[complex]:
    return [ours + theirs for ours, theirs in zip(row, other, strict=True)]


def _pooled_cells(row: list[complex], least: float) -> list[complex]:
    cells, waiting = [], 0j
    for cell in row:
        waiting += cell
        if waiting.imag > least:
            cells.append(waiting)
            waiting = 0j
    if cells:
        cells[-1] += waiting
    return cells
