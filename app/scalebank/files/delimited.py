"""CSV and its kin. Polars parses the cells; it pads short rows in silence, so fields are counted here."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scalebank import limits
from scalebank.errors import Refusal
from scalebank.files.findings import Findings
from scalebank.files.sizes import BLOCK_SIZE, check_density, check_dimensions, compact_column
from scalebank.files.table import TOP_ROWS, Table, header_index, tabulate
from scalebank.irt.arrays import Flags, Indices

_TOP_CHARACTERS = 1 << 22


def decode(data: bytes, filename: str, encoding: str | None) -> str:
    """The text, with a line feed at the end of each line."""
    advice = "Save it as UTF-8, or name its encoding with the option `encoding` (cp1252, utf-16, ...)."
    try:
        text = data.decode(encoding or "utf-8")
    except LookupError:
        raise Refusal("unknown_encoding", f"There is no text encoding '{encoding}'. {advice}") from None
    except UnicodeError as error:
        row = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        message = f"'{filename}' is not {encoding or 'UTF-8'} text (row {row}). {advice}"
        raise Refusal("invalid_encoding", message) from None
    if "\0" in text:
        raise Refusal("invalid_encoding", f"'{filename}' has NUL characters, as UTF-16 does. {advice}")
    text = text.removeprefix("\ufeff").rstrip("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


@dataclass(frozen=True, eq=False)
class _Lines:
    """The file's rows as bytes. A line break or a separator inside quotes is part of its cell."""

    data: NDArray[np.uint8]
    separator: str
    ends: Indices
    fields: Indices
    complete: bool  # whether the last row ends with a line break

    def line(self, row: int) -> bytes:
        return self.data[self.ends[row - 1] + 1 : self.ends[row]].tobytes()

    def iterate_blocks(self, row_mask: Flags) -> Iterator[NDArray[np.uint8]]:
        """Yield the bytes of the rows in `row_mask`, in blocks of whole rows."""
        for rows, span in _split_blocks(self.ends):
            block, lengths = self.data[span], np.diff(self.ends[rows], prepend=span.start - 1)
            yield block[np.repeat(row_mask[rows], lengths)]


def _split_blocks(ends: Indices) -> Iterator[tuple[slice, slice]]:
    """Yield the rows and the bytes of each block of about `BLOCK_SIZE` bytes. `ends` are the line feeds."""
    first_rows = np.unique(ends.searchsorted(np.arange(0, ends[-1] + 1, BLOCK_SIZE))).tolist()
    for start, stop in pairwise([*first_rows, len(ends)]):
        yield slice(start, stop), slice(ends[start - 1] + 1 if start else 0, ends[stop - 1] + 1)


def read_delimited(text: str, findings: Findings, short_rows: bool) -> Table:
    """With `short_rows`, a row may leave out its last cells."""
    separator, top = _top_rows(text, findings.filename)
    start = header_index(top, findings)
    header, below = top[start], top[start + 1 :]
    used = [column for row in top[start:] for column, cell in enumerate(row[: len(header)]) if cell.strip()]
    header = header[: max(used) + 1]
    if _has_row_names(header, below):
        header.insert(0, "")
    _check_line_count(text, len(header))

    lines = _measure(text, separator, findings.filename)
    wanted = _sound_rows(lines, start, len(header), findings, short_rows)
    rows = np.flatnonzero(wanted) + 1
    limits.check(len(rows) * len(header), limits.RESPONSES, "cells")
    if short_rows:
        filled_count = int(lines.fields[wanted].sum())
        advice = "Remove the columns that are not in use."
        check_density(len(rows) * len(header), filled_count, f"'{findings.filename}'", advice)
    columns = _parse(lines.iterate_blocks(wanted), separator, len(header))
    table = tabulate("tsv" if separator == "\t" else "csv", header, columns, rows)
    return replace(table, decimal_comma=separator != ",")


def _check_line_count(text: str, column_count: int) -> None:
    """Each line costs several 8-byte indices in `_measure`, even an empty one."""
    line_count, empty_count = text.count("\n"), 0
    for offset in range(0, len(text), BLOCK_SIZE):
        block = text[offset : offset + BLOCK_SIZE + 1].encode(errors="replace")
        is_line_feed = np.frombuffer(block, np.uint8) == ord("\n")
        empty_count += int(np.count_nonzero(is_line_feed[1:] & is_line_feed[:-1]))
    check_dimensions(line_count - empty_count, column_count)
    # Some programs write an empty line after every row.
    limits.check(empty_count, max(limits.PERSONS, line_count - empty_count), "empty rows")


def _top_rows(text: str, filename: str) -> tuple[str, list[list[str]]]:
    """The separator that splits most of the first rows alike, and those rows."""

    def split(separator: str) -> list[list[str]]:
        rows = csv.reader(io.StringIO(top), delimiter=separator, skipinitialspace=separator != " ")
        try:
            return [[] if row[:1] and row[0].startswith("sep=") else row for row in islice(rows, TOP_ROWS)]
        except csv.Error:
            return []

    def agreement(rows: list[list[str]]) -> tuple[int, int]:
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return widths.total(), max(widths.values(), default=0)

    top = text[: max((line.end() for line in islice(re.finditer("\n|$", text), 4 * TOP_ROWS)), default=0)]
    top = top[:_TOP_CHARACTERS]
    splits = {separator: split(separator) for separator in "\t;,|"}
    separator = max(splits, key=lambda each: agreement(splits[each]))
    if not agreement(splits[separator])[0]:
        spaced = split(" ")
        if len(spaced) > 1 and all(len(row) > 1 for row in spaced if row):
            return " ", spaced
        separator = ","
    if top.strip() and not splits[separator]:
        raise _bad_quotes(filename)
    return separator, splits[separator]


def _has_row_names(header: list[str], below: list[list[str]]) -> bool:
    """R's write.table gives the column of row names no header."""
    rows = [row for row in below if row]
    return (
        len(rows) > 1
        and all(len(row) == len(header) + 1 and row[-1] for row in rows)
        and len({row[0] for row in rows}) == len(rows)
        and len({row[1] for row in rows}) < len(rows)
    )


def _measure(text: str, separator: str, filename: str) -> _Lines:
    complete = text.endswith("\n")
    data, quotes, stray = _with_quotes(text if complete else text + "\n", separator)
    if stray.size:
        data, quotes, stray = _with_quotes(_requoted(text.removesuffix("\n") + "\n", separator), separator)
    ends, separators = np.flatnonzero(data == ord("\n")), data == ord(separator)
    if stray.size:
        raise _bad_quotes(filename, int(np.searchsorted(ends, stray[0])) + 1)
    if quotes.size:
        inside = np.repeat(np.arange(quotes.size + 1) % 2 == 1, np.diff(quotes, prepend=0, append=data.size))
        ends, separators = ends[~inside[ends]], separators & ~inside
    fields = np.ones(len(ends), np.intp)
    for rows, span in _split_blocks(ends):
        starts = np.concatenate([[0], ends[rows][:-1] + 1 - span.start])
        if len(starts) == 1:  # reduceat would copy a row of any length as 4-byte integers
            fields[rows] += np.count_nonzero(separators[span])
        else:
            fields[rows] += np.add.reduceat(separators[span], starts, dtype=np.int32)
    return _Lines(data, separator, ends, fields, complete)


def _with_quotes(text: str, separator: str) -> tuple[NDArray[np.uint8], Indices, Indices]:
    """The bytes, their quotes, and each opening quote whose pair is not at the two edges of a cell."""
    data = np.frombuffer(text.encode(errors="replace"), np.uint8)
    quotes = np.flatnonzero(data == ord('"'))
    opening, closing, edges = quotes[::2], quotes[1::2], list(f'\n{separator}"'.encode())
    sound = (
        np.isin(data[opening - 1], edges)
        & np.append(np.isin(data[closing + 1], edges), False)[: opening.size]
    )
    return data, quotes, opening[~sound]


def _requoted(text: str, separator: str) -> str:
    """Quotes as people type them, in the strict form that polars needs: ` "a" ` and `12" ruler`."""
    edge = re.escape(separator) + "\n"
    padding = "" if separator == " " else " *+"
    cell = rf'(?<![^{edge}]){padding}(?:("(?:[^"]++|"")*+"){padding}(?=[{edge}])|([^"{edge}]++"[^{edge}]*+))'
    return re.sub(cell, lambda found: found[1] or '"{}"'.format(found[2].replace('"', '""')), text)


def _sound_rows(lines: _Lines, header: int, width: int, findings: Findings, short_rows: bool) -> Flags:
    """The rows under the header that are neither blank nor ragged. Ragged ones are reported."""
    fields, separator, last = lines.fields, lines.separator, len(lines.ends) - 1
    wanted = (np.arange(last + 1) > header) & (np.diff(lines.ends, prepend=-1) > 1)
    padding, ragged = f'{separator} \t"'.encode(), []
    cut_short = not lines.complete and (fields[wanted] < width).sum() == 1 and fields[last] < width
    for row in np.flatnonzero(wanted & (fields != width)).tolist():
        line = lines.line(row)
        if not line.strip(padding) or line.startswith(b"# "):
            wanted[row] = False
        elif fields[row] > width:
            trailing_count = line.count(separator.encode(), len(line.rstrip(padding)))
            if trailing_count < fields[row] - width:  # a surplus cell is not empty
                ragged.append(row)
        elif not short_rows or cut_short:
            ragged.append(row)

    def report(row: int) -> None:
        counts = f"The header has {width} cells, and this row has {fields[row]}."
        if cut_short and row == last:
            findings.add("truncated_file", f"{counts} The file seems cut short; save it again.", row + 1)
        else:
            advice = f"Give each column a cell, empty if need be, and quote a cell that holds {separator!r}."
            findings.add("ragged_row", f"{counts} {advice}", row + 1)

    findings.add_each(ragged, report)
    wanted[ragged] = False
    return wanted


def _parse(blocks: Iterable[NDArray[np.uint8]], separator: str, width: int) -> list[pl.Series]:
    """Even an empty text cell takes 16 bytes, so each block is compacted before the next is parsed."""
    # Polars takes the number of columns from the first row, so it is given one of full width.
    header = separator.join(f"c{column}" for column in range(width)).encode()
    frames: list[pl.DataFrame] = []
    for block in blocks:
        if frames:
            frames[-1] = pl.DataFrame([compact_column(column) for column in frames[-1]])
        source = b"".join([header, b"\n", block.data])
        frames.append(
            pl.read_csv(source, separator=separator, infer_schema=False, truncate_ragged_lines=True)
        )
    if len(frames) > 1:
        frames[-1] = pl.DataFrame([compact_column(column) for column in frames[-1]])
    return pl.concat(frames, how="vertical_relaxed").get_columns()


def _bad_quotes(filename: str, row: int | None = None) -> Refusal:
    return Refusal(
        "unbalanced_quotes",
        f"'{filename}' has a quotation mark out of place{f' in row {row}' if row else ''}, or was cut short. "
        'Put the whole cell in quotes and double any inside it: "a ""b"" c".',
    )
