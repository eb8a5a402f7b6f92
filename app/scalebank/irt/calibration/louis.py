"""The information lost by not knowing theta (Louis, 1982), for any model and any number of dimensions.

    observed information = complete-data information - sum_n w_n Var(s_n | responses of n)

Person n's complete-data score at node q is `s_nq = x_n J_q`, where x_n is their row of the indicator and J_q
holds the derivatives of the log probabilities. The sum is taken in the order that suits the indicator.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from scalebank.irt.arrays import Floats, Indices, Progress
from scalebank.irt.indicator import Columns, Indicator
from scalebank.irt.patterns import Patterns
from scalebank.irt.responses import row_blocks

_NEGLIGIBLE = 1e-8  # a posterior probability
_CHUNK, _BLOCK = 1 << 23, 1 << 17  # numbers held at once: in memory, and in the processor's cache


@dataclass(frozen=True, eq=False)
class Scores:
    """The nonzero derivatives of the log probabilities. Entry e is by `parameters[e]`, of cell `cells[e]`.

    The cell after the last stands for the log prior, which is part of every person's score.
    """

    cells: Indices  # (E,)
    parameters: Indices  # (E,), each below `size`
    values: Floats  # (E, Q)
    size: int

    @staticmethod
    def of(parts: Sequence[tuple[Indices, Indices, Floats]], size: int) -> Scores:
        """From cells (I, K), parameters (I, P) and values (I, K, P, Q). Parameter -1 is left out."""
        cells = np.concatenate([c.repeat(p.shape[1], axis=1).ravel() for c, p, _ in parts])
        parameters = np.concatenate([np.tile(p, c.shape[1]).ravel() for c, p, _ in parts])
        values = np.concatenate([v.reshape(-1, v.shape[-1]) for _, _, v in parts])
        wanted = (parameters >= 0) & values.any(axis=1)
        return Scores(cells[wanted], parameters[wanted], values[wanted], size)

    def starts(self, width: int) -> Indices:
        """Where the entries of each of `width` cells begin, if they are in order."""
        return np.searchsorted(self.cells, np.arange(width + 1))

    def collector(self) -> sparse.csr_array:
        """The matrix (size, E) that sums entries by parameter."""
        entries = np.arange(len(self.cells))
        return sparse.csr_array(
            (np.ones(len(entries)), (self.parameters, entries)), (self.size, len(entries))
        )

    def folded(self, onto: Columns) -> Scores:
        """The same, with the indicator's columns in place of cells, in order, and each pair once."""
        columns, cells, signs = onto.folding_matrix()
        columns, cells = np.append(columns, len(onto.cells)), np.append(cells, onto.offsets[-1])
        fold = sparse.csc_array((np.append(signs, 1.0), (columns, cells)))[:, self.cells].tocoo()
        pairs, entry = np.unique(
            fold.row * np.intp(self.size) + self.parameters[fold.col], return_inverse=True
        )
        gather = sparse.csr_array((fold.data, (entry, fold.col)), (len(pairs), len(self.cells)))
        return Scores(pairs // self.size, pairs % self.size, gather @ self.values, self.size)


def subtract_missing_information(
    information: Floats,
    patterns: Patterns,
    table: Floats,
    log_prior: Floats,
    scores: Scores,
    weights: Floats | None = None,
    *,
    outer: Floats | None = None,
    progress: Progress | None = None,
) -> None:
    """Turn complete-data `information` (size, size) into observed information, in place, for one group.

    `outer` gains the sum of the outer products of the persons' weighted scores: the meat of a sandwich.
    """
    folded, nodes = scores.folded(patterns.columns), table.shape[1]
    summation = _by_node if patterns.dense else _by_column
    for rows in row_blocks(len(patterns), max(_CHUNK // nodes, 4 * patterns.indicator.shape[1])):
        chunk = patterns.take(rows)
        posterior = np.empty((len(chunk), nodes), order="F" if patterns.dense else "C")
        for block, part, _ in chunk.posteriors(table, log_prior):
            posterior[block] = part
        weight = np.ones(len(chunk)) if weights is None else weights[rows]
        for fraction in summation(information, outer, _Persons(chunk.indicator, posterior, weight), folded):
            if progress:
                progress((rows.start + fraction * len(chunk)) / len(patterns))


class _Persons(NamedTuple):
    chosen: Indicator  # (N, C)
    posterior: Floats  # (N, Q)
    weights: Floats  # (N,)


def _by_node(information: Floats, outer: Floats | None, persons: _Persons, j: Scores) -> Iterator[float]:
    """For a dense indicator. It yields the fraction done.

    Var(s) = E(s's) - E(s)'E(s), and the first term sums to `sum_q J_q' (X' diag(w posterior_q) X) J_q`. Each
    node needs only the persons whose posterior reaches it, who are few in a long test.
    """
    chosen, posterior, weights = persons
    width, collect = chosen.shape[1], j.collector()
    for rows in row_blocks(len(weights), max(256, _BLOCK // len(j.cells))):
        means = j.values @ posterior[rows].T
        means *= np.ascontiguousarray(chosen[rows].T)[j.cells]
        means = (collect @ means).T
        information += _gram(means, weights[rows])
        if outer is not None:
            outer += _gram(means, weights[rows] ** 2)
    transposed = sparse.csc_array((j.values[:, 0], j.parameters, j.starts(width)), (j.size, width))
    for node, share in enumerate(posterior.T):
        if (near := np.flatnonzero(share > _NEGLIGIBLE)).size:
            parts = [near[block] for block in row_blocks(len(near), max(1024, _BLOCK // width))]
            pairs = sum(_gram(chosen.take(part, axis=0), share[part] * weights[part]) for part in parts)
            transposed.data = np.ascontiguousarray(j.values[:, node])
            information -= transposed @ (transposed @ pairs).T
        yield (node + 1) / posterior.shape[1]


def _gram(matrix: Indicator, weights: Floats) -> Floats:
    """`matrix' diag(weights) matrix`."""
    scaled: Floats = matrix.astype(float)
    scaled *= np.sqrt(weights)[:, None]
    product: Floats = scaled.T @ scaled
    return product


def _by_column(information: Floats, outer: Floats | None, persons: _Persons, j: Scores) -> Iterator[float]:
    """For a sparse indicator, whose products with itself are slow and large. It yields the fraction done.

    Var(s) = E((s - E s)' s), and each column's share of `s - E s` needs only the persons who chose it.
    """
    chosen, posterior, weights = persons
    by_column, starts, collect = sparse.csc_array(chosen), j.starts(chosen.shape[1]), j.collector()

    def against_scores(answers: Indicator, values: Floats) -> Floats:
        """The sum over persons and nodes of `values` times the score: (size,)."""
        total: Floats = collect @ np.einsum("eq,eq->e", j.values, (answers @ values).take(j.cells, axis=0))
        return total

    for column in np.flatnonzero(np.diff(by_column.indptr) * np.diff(starts) > 0):
        rows = by_column.indices[by_column.indptr[column] : by_column.indptr[column + 1]]
        answers, own, weight = chosen[rows].astype(float).T, posterior[rows], weights[rows, None]
        for entry in range(starts[column], starts[column + 1]):
            mean = own @ j.values[entry, :, None]
            information[j.parameters[entry]] -= against_scores(
                answers, weight * own * (j.values[entry] - mean)
            )
            if outer is not None:
                outer[j.parameters[entry]] += against_scores(answers, weight**2 * mean * own)
        yield (column + 1) / chosen.shape[1]
