"""Covariance factors: dense, sparse, or sparse with a low-rank term.

Independent standard errors are a diagonal factor with as many columns as parameters. It stays sparse through
every operation here, so that its memory follows the parameter count and not its square.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from scalebank.irt.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class LowRankFactor:
    """The matrix `base + left @ right`.

    A link makes every transformed value depend on every anchor, but only through its few constants.
    Multiplied out, that term would have (values, anchors' values) entries.
    """

    base: sparse.csr_array  # (values, the source's width)
    left: sparse.csr_array  # (values, rank)
    right: sparse.csr_array  # (rank, the source's width)

    @property
    def shape(self) -> tuple[int, int]:
        return self.left.shape[0], self.right.shape[1]

    @property
    def size(self) -> int:
        """The number of stored entries, as for a sparse array."""
        return int(self.base.size + self.left.size + self.right.size)

    def __getitem__(self, rows: Indices | slice) -> LowRankFactor:
        return LowRankFactor(self.base[rows], self.left[rows], self.right)

    def __matmul__(self, vector: Floats) -> Floats:
        return np.asarray(self.base @ vector + self.left @ (self.right @ vector))


type Matrix = Floats | sparse.csr_array

type Factor = Matrix | LowRankFactor
"""G with G G' the covariance: (values, the source's width)."""


def to_matrix(factor: Factor) -> Matrix:
    """Return `factor` with any low-rank term multiplied out."""
    return factor.base + factor.left @ factor.right if isinstance(factor, LowRankFactor) else factor


def to_dense(factor: Factor) -> Floats:
    matrix = to_matrix(factor)
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())


def _to_low_rank(factor: Factor) -> LowRankFactor:
    if isinstance(factor, LowRankFactor):
        return factor
    row_count, width = factor.shape
    return LowRankFactor(*map(sparse.csr_array, (factor, (row_count, 0), (0, width))))


def find_columns(factor: Factor) -> Indices:
    """Return the sorted indices of the columns that may hold a value other than 0."""
    matrix = to_matrix(factor)
    if isinstance(matrix, np.ndarray):
        return np.arange(matrix.shape[1])
    return np.unique(matrix.indices).astype(np.intp)


def select_columns(factor: Factor, columns: Indices) -> Floats:
    """Return the sorted, distinct `columns` of `factor` as a dense array."""
    return to_dense(factor if len(columns) == factor.shape[1] else to_matrix(factor)[:, columns])


def apply_linear_map(function: Callable[[Floats], Floats], factor: Factor) -> Matrix:
    """Return `function(factor)`, for a `function` that multiplies its argument by a matrix from the left."""
    matrix = to_matrix(factor)
    if isinstance(matrix, np.ndarray):
        return function(matrix)
    columns = find_columns(matrix)
    result = sparse.csr_array(function(select_columns(matrix, columns)))
    return sparse.csr_array(
        (result.data, columns[result.indices], result.indptr), shape=(result.shape[0], matrix.shape[1])
    )


def add_factors[Key](totals: dict[Key, Factor], terms: Iterable[tuple[Key, Factor]]) -> None:
    """Add each of `terms` to the entry of `totals` with its key. No array is modified."""
    for key, factor in terms:
        totals[key] = _add_pair(totals[key], factor) if key in totals else factor


def _add_pair(first: Factor, second: Factor) -> Factor:
    terms = first, second
    if any(isinstance(g, np.ndarray) for g in terms) or not any(isinstance(g, LowRankFactor) for g in terms):
        return to_matrix(first) + to_matrix(second)
    first, second = _to_low_rank(first), _to_low_rank(second)
    return LowRankFactor(
        first.base + second.base,
        sparse.hstack([first.left, second.left], format="csr"),
        sparse.vstack([first.right, second.right], format="csr"),
    )


def multiply_factor(multiplier: Factor, factor: Factor) -> Factor:
    """Return `multiplier @ factor`. A sparse factor that gains rows becomes a low-rank term."""
    matrix = to_matrix(multiplier)
    if isinstance(factor, np.ndarray):
        return matrix @ factor
    left = sparse.csr_array(matrix)
    if left.shape[0] > left.shape[1]:
        return LowRankFactor(sparse.csr_array((left.shape[0], factor.shape[1])), left, to_matrix(factor))
    if isinstance(factor, LowRankFactor):
        return left @ factor.base + (left @ factor.left) @ factor.right
    return left @ factor


def scale_rows(multipliers: Floats, factor: Factor) -> Factor:
    if isinstance(factor, np.ndarray):
        return multipliers[:, None] * factor
    diagonal = sparse.diags_array(multipliers, format="csr")
    if isinstance(factor, LowRankFactor):
        return LowRankFactor(diagonal @ factor.base, diagonal @ factor.left, factor.right)
    return diagonal @ factor


def stack_factors[Key](parts: Sequence[Mapping[Key, Factor]], sizes: Sequence[int]) -> dict[Key, Factor]:
    """Return each key's factors one below the other, with `sizes` rows each, and 0 where a part has none."""
    blocks: dict[Key, list[tuple[int, Factor]]] = {}
    row_count = 0
    for part, size in zip(parts, sizes, strict=True):
        for key, factor in part.items():
            blocks.setdefault(key, []).append((row_count, factor))
        row_count += size
    return {key: _assemble_blocks(key_blocks, row_count) for key, key_blocks in blocks.items()}


def _assemble_blocks(blocks: Sequence[tuple[int, Factor]], row_count: int) -> Factor:
    """Each of `blocks` has the index of its first row."""
    shape = row_count, blocks[0][1].shape[1]
    if all(isinstance(block, np.ndarray) for _, block in blocks):
        result = np.zeros(shape)
        for start, block in blocks:
            result[start : start + block.shape[0]] = to_dense(block)
        return result
    if not any(isinstance(block, LowRankFactor) for _, block in blocks):
        return _assemble_sparse([(start, 0, block) for start, block in blocks], shape)
    bases, lefts, rights, rank = [], [], [], 0
    for start, block in blocks:
        term = _to_low_rank(block)
        bases.append((start, 0, term.base))
        lefts.append((start, rank, term.left))
        rights.append(term.right)
        rank += term.right.shape[0]
    return LowRankFactor(
        _assemble_sparse(bases, shape),
        _assemble_sparse(lefts, (row_count, rank)),
        sparse.vstack(rights, format="csr"),
    )


def _assemble_sparse(blocks: Sequence[tuple[int, int, Matrix]], shape: tuple[int, int]) -> sparse.csr_array:
    """Each of `blocks` has the indices of its first row and its first column."""
    entries = [(row, column, sparse.coo_array(block)) for row, column, block in blocks]
    rows = np.concatenate([row + block.row for row, _, block in entries])
    columns = np.concatenate([column + block.col for _, column, block in entries])
    return sparse.csr_array((np.concatenate([block.data for *_, block in entries]), (rows, columns)), shape)


def is_zero(factor: Factor) -> bool:
    """Return True if `factor` is 0. Terms of a `LowRankFactor` that cancel each other are not detected."""
    if isinstance(factor, LowRankFactor):
        return is_zero(factor.base) and is_zero(factor.right[factor.left.count_nonzero(axis=0) > 0])
    return not np.count_nonzero(factor if isinstance(factor, np.ndarray) else factor.data)


def compute_max_magnitude(factor: Factor) -> float:
    matrix = to_matrix(factor)
    return float(np.abs(matrix if isinstance(matrix, np.ndarray) else matrix.data).max(initial=0.0))


def is_diagonal(factor: Factor) -> bool:
    """Return True if `factor` is sparse and no two rows share a column, so that G G' is diagonal."""
    return isinstance(factor, sparse.csr_array) and len(find_columns(factor)) == factor.nnz


def compute_variances(factor: Factor) -> Floats:
    """Return the diagonal of G G'."""
    if isinstance(factor, np.ndarray):
        return np.asarray(np.einsum("ij,ij->i", factor, factor))
    if not isinstance(factor, LowRankFactor):
        return np.asarray((factor * factor).sum(axis=1))
    # (B + L R)(B + L R)' and B B' + (2 B R' + L R R') L' have the same diagonal.
    cross_terms = 2 * (factor.base @ factor.right.T) + factor.left @ (factor.right @ factor.right.T)
    variances = compute_variances(factor.base) + (cross_terms * factor.left).sum(axis=1)
    return np.asarray(variances.clip(0))


def compute_covariance(factor: Factor) -> Floats:
    """Return G G'."""
    matrix = to_matrix(factor)
    return to_dense(matrix @ matrix.T)
