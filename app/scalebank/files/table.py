"""A file's cells as text under their headers, whatever its format."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from scalebank import limits
from scalebank.errors import Refusal
from scalebank.files.findings import Findings, quoted
from scalebank.irt.arrays import Flags, Indices
from scalebank.irt.columns import word

NO_VALUE = frozenset({"", ".", "na", "n/a", "#n/a", "<na>", "nan", "null", "#null!"})
SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")
TOP_ROWS = 50  # in which the header is looked for

_PADDING = " \t\r\n\u00a0\u2007\u202f\u3000\u200b\ufeff"
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?", re.IGNORECASE)
_GUARDED = r"^'('*[=+\-@])"  # the apostrophe that keeps a spreadsheet from running a cell


@dataclass(frozen=True, eq=False)
class Table:
    format: str
    header: Sequence[str]
    columns: Sequence[pl.Series]  # text, or whole numbers where the format has them
    rows: Indices  # the file's own number for each row
    decimal_comma: bool = False
    declared_missing: Mapping[str, frozenset[str]] = field(default_factory=dict)  # by header

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def words(self) -> list[str]:
        return [word(name) for name in self.header]

    def find(self, *words: str) -> int | None:
        """The column headed by the earliest of these words."""
        return next((self.words.index(each) for each in words if each in self.words), None)

    def text(self, column: int) -> pl.Series:
        """Without padding, and empty rather than null."""
        return tidy(self.columns[column].cast(pl.String))

    def where(self, wanted: Flags) -> Table:
        columns = self.columns if wanted.all() else [column.filter(wanted) for column in self.columns]
        return replace(self, columns=columns, rows=self.rows[wanted])

    @cached_property
    def blank_rows(self) -> Flags:
        rows = np.arange(len(self))
        for column in self.columns:
            if rows.size:
                rows = rows[_is_blank(column if rows.size == len(self) else column.gather(rows))]
        blank = np.zeros(len(self), bool)
        blank[rows] = True
        return blank


def tidy(cells: pl.Series) -> pl.Series:
    cells = cells.fill_null("")
    if not cells.str.join().str.contains(r"[^!-&(-~]").item():  # nothing but visible ASCII, as is usual
        return cells
    return cells.str.strip_chars(_PADDING).str.replace(_GUARDED, "$1").str.normalize("NFC")


def _is_blank(cells: pl.Series) -> Flags:
    return (tidy(cells) == "" if cells.dtype == pl.String else cells.is_null()).to_numpy()


def likeness(name: str) -> str:
    """What identifiers share if they differ only by case or spaces."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def number(text: str, decimal_comma: bool = False) -> float | None:
    plain = text.replace("\u2212", "-")
    plain = plain.replace(",", ".") if decimal_comma else plain
    return float(plain) if _NUMBER.fullmatch(plain) else None


def identifier_fault(name: str) -> str | None:
    if len(name) > limits.IDENTIFIER_LENGTH:
        return f"{quoted(name)} is longer than {limits.IDENTIFIER_LENGTH} characters. Shorten it."
    if re.search(r"[\x00-\x1f]", name):
        return f"{quoted(name)} has a line break or another control character. Remove it."
    return None


def lookalikes(names: Iterable[str]) -> list[tuple[str, str]]:
    """Pairs of an earlier and a later name that are equal, or differ only by case or spaces."""
    seen: dict[str, str] = {}
    pairs = []
    for name in names:
        if (alike := likeness(name)) in seen:
            pairs.append((seen[alike], name))
        seen.setdefault(alike, name)
    return pairs


def repeated(first: str, second: str) -> str:
    if first == second:
        return f"{quoted(first)} appears more than once. Keep one, or rename the others."
    return f"{quoted(first)} and {quoted(second)} differ only by case or spaces. Spell them alike, or apart."


def header_index(top: Sequence[Sequence[str | None]], findings: Findings) -> int:
    """The first row that is no title. A title or a comment fills at most half as many cells as a full row."""
    filled = [sum(bool(cell and cell.strip(_PADDING)) for cell in row) for row in top]
    if not any(filled):
        raise Refusal("empty_file", f"'{findings.filename}' is empty. It needs a header and a row of data.")
    comments = [bool(row and (row[0] or "").startswith("# ")) for row in top]
    widest = max((count for count, comment in zip(filled, comments, strict=True) if not comment), default=0)
    for index, row in enumerate(top):
        over_row_names = widest == 2 and filled[index] == 1 and not row[0] and len(row) == 2
        if (2 * filled[index] > widest and not comments[index]) or over_row_names:
            if any(filled[:index]):
                findings.notes.append(f"Row {index + 1} is the header; the rows above it were skipped.")
            return index
    raise Refusal("empty_file", f"'{findings.filename}' holds only comments.")


def tabulate(format: str, header: Sequence[str | None], columns: Sequence[pl.Series], rows: Indices) -> Table:
    """A table without the columns that have neither a name nor a value."""
    names = tidy(pl.Series(list(header), dtype=pl.String)).to_list()
    kept = [j for j, name in enumerate(names) if name or not _is_blank(columns[j]).all()]
    return Table(format, [names[j] for j in kept], [columns[j] for j in kept], rows)
