"""From response codes to an indicator matrix X, with a row for each person.

A *cell* is one category of one item; item i's category k is cell `offsets[i] + k`. X has fewer columns than
there are cells. An item that everyone answered needs no column for its first category: that one is *folded*
into a last column of ones, and the item's other columns stand for differences from it.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from scalebank.errors import Refusal
from scalebank.irt.arrays import Floats, Indices
from scalebank.irt.items import Item
from scalebank.irt.responses import MISSING, Codes, Long, Responses, Wide, is_sparse, row_blocks

type Indicator = "NDArray[Any] | sparse.csr_array"
_Refuse = Callable[[int, int, int], Refusal]  # from a row, an item's position and a code

_ROWS_AT_ONCE = 1024
_UNANSWERED, _NO_CATEGORY = -1, -2


def cell_offsets(items: Sequence[Item]) -> Indices:
    """Each item's first cell, and last the number of cells: (items + 1,)."""
    return np.array([0] + [len(item.b) + 1 for item in items]).cumsum()


class Columns:
    """What X's columns stand for. Column c indicates `cells[c]`, and `folded` are positions of items."""

    def __init__(self, offsets: Indices, cells: Indices, folded: Indices) -> None:
        self.offsets, self.cells, self.folded = offsets, cells, folded
        is_folded, owners = np.zeros(len(offsets), bool), offsets.searchsorted(cells, side="right") - 1
        is_folded[folded] = True
        (self.differences,) = is_folded[owners].nonzero()  # the columns of the folded items
        owners = owners[self.differences]
        self._bases, self._firsts = offsets[owners], offsets[folded]  # first cells, by column and by item
        self._starts = owners.searchsorted(folded)

    def fold(self, table: Floats) -> Floats:
        """A table by cell as one by column, such that `X @ fold(table)` sums a person's cells."""
        columns = np.empty((len(self.cells) + 1, *table.shape[1:]))
        columns[:-1] = table.take(self.cells, axis=0)
        columns[self.differences] -= table.take(self._bases, axis=0)
        columns[-1] = table.take(self._firsts, axis=0).sum(axis=0)
        return columns

    def unfold(self, sums: Floats) -> Floats:
        """Sums over persons by column as sums by cell: the transpose of `fold`."""
        counts = np.zeros((self.offsets[-1], sums.shape[1]))
        counts[self.cells] = sums[:-1]
        counts[self._firsts] = sums[-1] - np.add.reduceat(sums[self.differences], self._starts)
        return counts

    def folding_matrix(self) -> tuple[Indices, Indices, Floats]:
        """`fold` as a matrix (C + 1, cells): the row, column and value of each entry that is not 0."""
        ones = len(self.cells)
        columns = np.concatenate([np.arange(ones), np.full(len(self.folded), ones), self.differences])
        cells = np.concatenate([self.cells, self._firsts, self._bases])
        return columns, cells, np.repeat([1.0, -1.0], [ones + len(self.folded), len(self._bases)])


def indicate(responses: Responses, items: Sequence[Item], rows: Indices | None) -> tuple[Indicator, Columns]:
    """X for all persons, or for those in `rows`. A code without a category is refused."""

    def refuse(row: int, position: int, code: int) -> Refusal:
        return _no_category(responses.person(row if rows is None else int(rows[row])), items[position], code)

    key = _key(responses.items, tuple(items))
    cells = responses.cells if rows is None else responses.cells.take(rows)
    if isinstance(cells, Wide):
        answers = cells.answers_by_item()[key.sources]
        if not is_sparse(int(answers.sum()), len(cells), int(np.count_nonzero(answers))):
            dense = _dense(key, (answers > 0).tobytes(), (answers == max(len(cells), 1)).tobytes())
            return dense.indicator(cells.codes, refuse), dense.columns
    return _sparse(cells, key, refuse)


class _Key:
    """Turns codes into categories. The item at position `present[j]` is the dataset's column `sources[j]`."""

    def __init__(self, names: tuple[str, ...], items: tuple[Item, ...]) -> None:
        self.names, self.offsets = names, cell_offsets(items)
        source_of = {name: source for source, name in enumerate(names)}
        present = [i for i, item in enumerate(items) if item.item in source_of]
        self.present = np.array(present, np.intp)
        self.sources = np.array([source_of[items[i].item] for i in present], np.intp)
        self.first_codes = np.array([item.first_code for item in items], np.intp)
        kinds = {categories: kind for kind, categories in enumerate({item.categories for item in items})}
        # Each item has a place for every level, between two for the codes below and above them.
        self.width = max(map(len, kinds), default=0) + 2
        lookups = np.full((len(kinds), self.width), _NO_CATEGORY, np.int8)
        for categories, kind in kinds.items():
            lookups[kind, 1 : len(categories) + 1] = [_NO_CATEGORY if k is None else k for k in categories]
        self.lookup = lookups[[kinds[item.categories] for item in items]]

    def categories(self, positions: Indices, codes: Codes) -> NDArray[np.int8]:
        places = (codes - (self.first_codes[positions] - 1)).clip(0, self.width - 1)
        categories: NDArray[np.int8] = np.take(self.lookup, places + positions * self.width)
        return categories

    def check(self, block: Codes, first_row: int, refuse: _Refuse) -> None:
        """Refuse a code without a category in these rows of all the dataset's columns."""
        lowest, highest = self._plain_range
        if (((block < lowest) & (block != MISSING)) | (block > highest)).any():
            ours = block[:, self.sources]
            bad = (self.categories(self.present, ours) == _NO_CATEGORY) & (ours != MISSING)
            for row, at in np.argwhere(bad).tolist():
                raise refuse(first_row + row, int(self.present[at]), ours[row, at])

    @cached_property
    def _plain_range(self) -> tuple[Codes, Codes]:
        """For each of the dataset's columns, the bounds within which every code has a category."""
        lowest, highest = (np.full(len(self.names), end, np.int16) for end in (MISSING, -MISSING - 1))
        unbroken = (self.lookup[self.present, 1:] == _NO_CATEGORY).argmax(axis=1)
        lowest[self.sources] = first_codes = self.first_codes[self.present]
        highest[self.sources] = first_codes + unbroken - 1
        return lowest, highest


class _Dense:
    """Each column of X compares one item's codes with one code; merged levels are then added to it.

    `by_some` and `by_all` flag those of the key's present items that some and that all persons answered.
    """

    def __init__(self, key: _Key, by_some: bytes, by_all: bytes) -> None:
        answered, folded = np.frombuffer(by_some, bool), key.present[np.frombuffer(by_all, bool)]
        given = key.present[answered]
        category = key.lookup[given]
        owner, place = (category >= 0).nonzero()  # an entry for each level that has a category
        cell = key.offsets[given[owner]] + category[owner, place]
        code = (key.first_codes[given[owner]] + place - 1).astype(np.int16)
        source = key.sources[answered][owner]
        has_column, leads = np.ones(key.offsets[-1], bool), np.ones(len(cell), bool)
        has_column[key.offsets[folded]], leads[1:] = False, cell[1:] > cell[:-1]
        own, merged = has_column[cell] & leads, has_column[cell] & ~leads
        self.key, self.columns = key, Columns(key.offsets, cell[own], folded)
        self._sources, self._codes = source[own], code[own]
        self._merged = list(
            zip(cell[own].searchsorted(cell[merged]), source[merged], code[merged], strict=True)
        )

    def indicator(self, codes: Codes, refuse: _Refuse) -> Indicator:
        indicator = np.ones((len(codes), len(self._codes) + 1), np.uint8)
        for rows in row_blocks(len(codes), _ROWS_AT_ONCE):
            block = codes[rows]
            self.key.check(block, rows.start, refuse)
            np.equal(block.take(self._sources, axis=1), self._codes, out=indicator[rows, :-1].view(bool))
            for column, source, code in self._merged:
                indicator[rows, column] |= block[:, source] == code
        return indicator


# A platform scores the same few forms one person at a time, and these do not depend on the answers.
_key, _dense = lru_cache(maxsize=64)(_Key), lru_cache(maxsize=64)(_Dense)


def _sparse(cells: Wide | Long, key: _Key, refuse: _Refuse) -> tuple[Indicator, Columns]:
    position_of = np.full(len(key.names), _UNANSWERED)
    position_of[key.sources] = key.present
    size, start = int(key.offsets[-1]), 0
    pieces = [sparse.csr_array((0, size + 1), dtype=np.uint8)]
    for part in cells.parts():
        persons, (rows, sources, codes) = len(part), part.triples()
        wanted = position_of[sources] != _UNANSWERED
        rows, positions, codes = rows[wanted], position_of[sources[wanted]], codes[wanted]
        categories = key.categories(positions, codes)
        if (bad := np.flatnonzero(categories == _NO_CATEGORY)).size:
            raise refuse(start + rows[bad[0]], positions[bad[0]], codes[bad[0]])
        ends = np.searchsorted(rows, np.arange(persons + 1))
        chosen = np.insert(key.offsets[positions] + categories, ends[1:], size).astype(np.int32)
        starts = (ends + np.arange(persons + 1)).astype(np.int32)
        pieces.append(sparse.csr_array((np.ones(len(chosen), np.uint8), chosen, starts), (persons, size + 1)))
        start += persons
    return sparse.vstack(pieces, format="csr"), Columns(key.offsets, np.arange(size), key.present[:0])


def _no_category(person: str, item: Item, code: int) -> Refusal:
    advice = (
        "Nobody chose it when the item was calibrated. Merge it with a neighbouring category."
        if code in item.unobserved
        else f"Its codes run from {item.first_code} to {item.first_code + item.ncat - 1}. "
        f"If {code} marks a missing answer, declare it as one; otherwise check the item's first_code."
    )
    detail = f"has {code} on item '{item.item}', which has no category for it. {advice}"
    return Refusal("unknown_category", f"Person '{person}' {detail}", redacted_message=f"A person {detail}")
