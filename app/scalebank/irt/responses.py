"""Response codes as users gave them, with the identities of their persons and items."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scalebank import limits
from scalebank.errors import Refusal, listing, repeated
from scalebank.irt.arrays import Floats, Indices
from scalebank.irt.identity import compute_key

Codes = NDArray[np.int16]
MISSING = -32768
_CELLS_AT_ONCE = 1 << 17
_CELLS_THAT_NAME_A_SAMPLE = 1 << 12
_MOST_CODES = 4 * limits.CATEGORIES  # in one dataset; more is a column of something else, such as times


def row_blocks(rows: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def is_sparse(answers: int, persons: int, items: int) -> bool:
    return 4 * answers < persons * items


def check_distinct(columns: Sequence[str]) -> None:
    if len(set(columns)) < len(columns):
        twice = repeated(columns)
        raise Refusal("duplicate_item", f"{listing(twice)} names more than one column. Keep one of each.")


def _rows_at_once(width: float) -> int:
    return max(1, int(_CELLS_AT_ONCE / max(width, 1)))


@dataclass(frozen=True, eq=False)
class Wide:
    codes: Codes  # (persons, items), with MISSING

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Indices) -> Wide:
        return Wide(self.codes[rows])

    def triples(self) -> tuple[Indices, Indices, Codes]:
        flat = self.codes.ravel()
        answered = np.flatnonzero(flat != MISSING)
        rows, columns = np.divmod(answered, self.codes.shape[1])
        return rows, columns, flat[answered]

    def parts(self) -> Iterator[Wide]:
        """Successive rows, few enough at a time to keep temporary arrays small."""
        return (Wide(self.codes[rows]) for rows in row_blocks(len(self), _rows_at_once(self.codes.shape[1])))

    def answers_by_item(self) -> Indices:
        answers = np.full(self.codes.shape[1], len(self))
        for part in self.parts():
            if (missing := part.codes == MISSING).any():
                answers -= missing.sum(axis=0, dtype=np.int32)
        return answers

    def frequencies(self) -> Iterator[tuple[int, Indices]]:
        """Each code in use, with how often each column has it."""
        for code in _distinct(self.codes.ravel()):
            counts = [(part.codes == code).sum(axis=0, dtype=np.int32) for part in self.parts()]
            yield code, np.sum(counts, axis=0, dtype=np.intp)


@dataclass(frozen=True, eq=False)
class Long:
    """The answered cells alone. Person n has `codes[starts[n]:starts[n + 1]]`, in order of column."""

    starts: Indices
    columns: NDArray[np.int32]
    codes: Codes

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def _lengths(self) -> Indices:
        return self.starts[1:] - self.starts[:-1]

    def take(self, rows: Indices) -> Long:
        lengths = self._lengths[rows]
        starts = np.concatenate([[0], np.cumsum(lengths)])
        cells = np.arange(starts[-1]) + np.repeat(self.starts[rows] - starts[:-1], lengths)
        return Long(starts, self.columns[cells], self.codes[cells])

    def triples(self) -> tuple[Indices, Indices, Codes]:
        return np.arange(len(self)).repeat(self._lengths), self.columns.astype(np.intp), self.codes

    def parts(self) -> Iterator[Long]:
        """Successive rows, few enough at a time to keep temporary arrays small."""
        for rows in row_blocks(len(self), _rows_at_once(len(self.codes) / max(len(self), 1))):
            starts = self.starts[rows.start : rows.stop + 1]
            cells = slice(starts[0], starts[-1])
            yield Long(starts - starts[0], self.columns[cells], self.codes[cells])

    def frequencies(self) -> Iterator[tuple[int, Indices]]:
        """Each code in use, with how often each column has it, up to the last column that does."""
        for code in _distinct(self.codes):
            yield code, np.bincount(self.columns[self.codes == code])


def _distinct(codes: Codes) -> Iterator[int]:
    """The codes in use, in order. Scales are short, so seeking each next one beats sorting."""
    parts = [codes[cells] for cells in row_blocks(len(codes), _CELLS_AT_ONCE)]
    code, highest = MISSING, codes.max(initial=MISSING)
    while code < highest:
        # Unsigned, the codes already found wrap round to the far end.
        code += 1 + min(int((part - np.int16(code + 1)).view(np.uint16).min()) for part in parts)
        yield code


@dataclass(frozen=True, eq=False, kw_only=True)
class Responses:
    """Without `persons`, a person is known by their row, counted from 1."""

    items: tuple[str, ...]
    cells: Wide | Long
    persons: Sequence[str] | None = None
    groups: Sequence[str] | None = None  # one for each person
    weights: Floats | None = None

    def __post_init__(self) -> None:
        limits.check(len(self), limits.PERSONS, "persons")
        limits.check(len(self.items), limits.ITEMS, "items")
        check_distinct(self.items)
        for name, labels in (("persons", self.persons), ("groups", self.groups)):
            # A pandas column would be looked up by its index, and not by row.
            if labels is not None and not (
                isinstance(labels, Sequence) and labels and isinstance(labels[0], str)
            ):
                object.__setattr__(self, name, [str(label) for label in labels])
        if self.weights is not None:
            object.__setattr__(self, "weights", np.asarray(self.weights, dtype=float))
        for name, column in (("persons", self.persons), ("groups", self.groups), ("weights", self.weights)):
            if column is not None and len(column) != len(self):
                raise Refusal("invalid_responses", f"There are {len(self)} rows, but {len(column)} {name}.")
        if self.weights is not None and (bad := ~(np.isfinite(self.weights) & (self.weights >= 0))).any():
            person = self.person(int(bad.argmax()))
            raise Refusal("invalid_weight", f"The weight of person '{person}' must be a number, 0 or more.")

    def __len__(self) -> int:
        return len(self.cells)

    def person(self, row: int) -> str:
        return str(row + 1) if self.persons is None else self.persons[row]

    @staticmethod
    def from_array(
        array: ArrayLike,
        items: Sequence[str],
        *,
        persons: Sequence[str] | None = None,
        groups: Sequence[str] | None = None,
        weights: Floats | None = None,
    ) -> Responses:
        """From a row for each person and a column for each item. NaN is missing."""
        values = as_table(array)
        if values.shape[1] != len(items):
            raise Refusal(
                "invalid_responses", f"Responses of shape {values.shape} do not suit {len(items)} items."
            )
        codes = np.empty(values.shape, np.int16)
        for rows in row_blocks(len(values), _rows_at_once(len(items))):
            codes[rows], bad = _whole_numbers(values[rows])
            if bad is not None:
                row, column = divmod(bad, len(items))
                raise _not_a_code(values[rows][row, column], items[column], rows.start + row)
        return Responses(
            items=tuple(map(str, items)), cells=Wide(codes), persons=persons, groups=groups, weights=weights
        )

    @staticmethod
    def from_triples(
        rows: ArrayLike,
        columns: ArrayLike,
        values: ArrayLike,
        items: Sequence[str],
        *,
        persons: Sequence[str],
        groups: Sequence[str] | None = None,
        weights: Floats | None = None,
    ) -> Responses:
        """From a (person's index, item's index, code) for each answer. Sparse data stay sparse."""
        row, column, given = np.asarray(rows, np.intp), np.asarray(columns, np.intp), np.asarray(values)
        try:
            cell = np.ravel_multi_index((row, column), (len(persons), len(items))).reshape(given.shape)
        except ValueError:
            message = "Give each answer the position of its person and of its item, counted from 0."
            raise Refusal("invalid_responses", message) from None
        codes, bad = _whole_numbers(given)
        if bad is not None:
            raise _not_a_code(given[bad], items[column[bad]], int(row[bad]))
        order = cell.argsort(kind="stable")
        is_observed = codes != MISSING
        order = order[is_observed[order]]
        sorted_cells = cell[order]
        is_duplicate = sorted_cells[1:] == sorted_cells[:-1]
        if is_duplicate.any():
            index = int(order[is_duplicate.argmax() + 1])
            person, item = persons[row[index]], items[column[index]]
            raise Refusal("duplicate_response", f"Person '{person}' answers '{item}' twice. Keep one answer.")
        starts = row[order].searchsorted(np.arange(len(persons) + 1))
        cells = _compact(Long(starts, column[order].astype(np.int32), codes[order]), len(items))
        return Responses(items=tuple(items), cells=cells, persons=persons, groups=groups, weights=weights)

    @staticmethod
    def concat(datasets: Mapping[str, Responses]) -> Responses:
        """The datasets' persons, one after the other, with their items joined by identifier.

        Each dataset is a group under its name. Groups that it already has become `name/group`, and rows
        without identifiers `name/row`, since row 1 of two datasets is not one person.
        """
        items = tuple(dict.fromkeys(item for dataset in datasets.values() for item in dataset.items))
        parts = list(datasets.values())
        weighted = [name for name, dataset in datasets.items() if dataset.weights is not None]
        if 0 < len(weighted) < len(parts):
            raise Refusal(
                "invalid_weight",
                f"Only {listing(weighted)} of the datasets has weights. Give weights to all, or to none.",
            )
        groups: list[str] = []
        persons: list[str] = []
        for name, dataset in datasets.items():
            numbered = (f"{name}/{row + 1}" for row in range(len(dataset)))
            persons += numbered if dataset.persons is None else dataset.persons
            own = () if dataset.groups is None else dataset.groups
            groups += [f"{name}/{group}" for group in own] if len(set(own)) > 1 else [name] * len(dataset)
        return Responses(
            items=items,
            cells=_stacked(parts, items),
            persons=persons,
            groups=groups,
            weights=np.concatenate([p.weights for p in parts if p.weights is not None]) if weighted else None,
        )

    def select(self, items: Sequence[str]) -> Responses:
        """These items, in this order."""
        if absent := sorted(set(items) - set(self.items)):
            raise Refusal("unknown_item", f"The responses have no item {listing(absent)}. Check the names.")
        return replace(self, items=tuple(items), cells=_stacked([self], items))

    def tallies(self) -> list[dict[int, int]]:
        """For each item, how many persons gave each code, in order of code."""
        tallies: list[dict[int, int]] = [{} for _ in self.items]
        for seen, (code, counts) in enumerate(self.cells.frequencies()):
            if seen == _MOST_CODES:
                column = int(counts.argmax())
                raise _not_a_code(code, self.items[column], self.first_row(column, code))
            for tally, count in zip(tallies, counts.tolist(), strict=False):
                if count:
                    tally[code] = count
        return tallies

    def sample_name(self, frequencies: bool = False) -> str:
        """Names the persons by their answers, so that two calibrations of them are not taken as independent.

        Evenly spaced rows suffice, since other persons would differ in them. Where the weights are
        `frequencies`, a row is a pattern that any sample may have, and the weights tell samples apart.
        """
        codes = self.cells.codes
        rows = codes[:: max(1, min(codes.size // _CELLS_THAT_NAME_A_SAMPLE, len(codes) // 64))]
        weights = self.weights.tobytes() if frequencies and self.weights is not None else b""
        return compute_key((self.items, len(self)), prefix=rows.tobytes(), suffix=weights)

    def first_row(self, column: int, code: int) -> int:
        """The first row that has `code` in `column`."""
        start = 0
        for part in self.cells.parts():
            rows, columns, codes = part.triples()
            if (found := rows[(columns == column) & (codes == code)]).size:
                return start + int(found[0])
            start += len(part)
        raise LookupError(code)

    def take(self, rows: Indices) -> Responses:
        return Responses(
            items=self.items,
            cells=self.cells.take(rows),
            persons=[self.person(row) for row in rows.tolist()],
            groups=None if self.groups is None else [self.groups[row] for row in rows.tolist()],
            weights=None if self.weights is None else self.weights[rows],
        )


def _stacked(datasets: Sequence[Responses], items: Sequence[str]) -> Wide | Long:
    column_of = {item: column for column, item in enumerate(items)}
    lengths, columns, codes = [np.zeros(1, np.intp)], [np.empty(0, np.int32)], [np.empty(0, np.int16)]
    for dataset in datasets:
        moved = np.array([column_of.get(item, -1) for item in dataset.items], np.int32)
        for part in dataset.cells.parts():
            row, column, code = part.triples()
            order = np.argsort(row * len(items) + moved[column], kind="stable")
            order = order[moved[column[order]] >= 0]
            lengths.append(np.bincount(row[order], minlength=len(part)))
            columns.append(moved[column[order]])
            codes.append(code[order])
    cells = Long(np.concatenate(lengths).cumsum(), np.concatenate(columns), np.concatenate(codes))
    return _compact(cells, len(items))


def _compact(cells: Long, width: int) -> Wide | Long:
    """The cells in the layout that suits how many of them are answered."""
    if is_sparse(len(cells.codes), len(cells), width):
        return cells
    wide, start = Wide(np.full((len(cells), width), MISSING, np.int16)), 0
    for part in cells.parts():
        rows, columns, codes = part.triples()
        wide.codes[start + rows, columns] = codes
        start += len(part)
    return wide


def as_table(data: Any) -> NDArray[Any]:
    try:
        array = np.ma.filled(data.astype(float), np.nan) if np.ma.isMaskedArray(data) else np.asarray(data)
    except ValueError:
        array = np.empty(0)
    if array.ndim != 2:
        raise Refusal("invalid_responses", "Give a row for each person, with a column for each item.")
    return array


def _whole_numbers(values: NDArray[Any]) -> tuple[Codes, int | None]:
    """The values as codes, and the flat index of the first that is neither a code nor NaN."""
    if values.dtype.kind not in "biuf":
        try:
            values = values.astype(float)
        except (TypeError, ValueError) as error:
            raise Refusal(
                "invalid_response", f"Responses must be numbers, or NaN where missing: {error}"
            ) from None
    with np.errstate(invalid="ignore"):
        codes = values.astype(np.int16)
    differs = codes != values
    if not differs.any():
        return codes, None
    np.putmask(codes, differs, MISSING)
    differs &= ~np.isnan(values)
    return codes, int(differs.argmax()) if differs.any() else None


def _not_a_code(value: object, item: str, row: int) -> Refusal:
    return Refusal(
        "invalid_response",
        f"Item '{item}' has {value} in row {row + 1}. Use a small whole number, or leave it empty.",
    )
