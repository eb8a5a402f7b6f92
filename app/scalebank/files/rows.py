"""Tables with a row for each item, read cell by cell."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from scalebank import irt, limits
from scalebank.errors import Refusal, listing
from scalebank.files.findings import Findings, quoted
from scalebank.files.table import (
    NO_VALUE,
    SUMMARIES,
    Table,
    identifier_fault,
    likeness,
    lookalikes,
    number,
    repeated,
)
from scalebank.irt.columns import word

ITEM_WORDS = ("item", "itemid", "itemname", "id", "name", "label", "", "unnamed0", "1", "x")
MODEL_WORDS = ("model", "itemmodel", "itemtype", "irtmodel")
_MODELS = {f"{n}pl{ending}": f"{n}pl" for n in (1, 2, 3) for ending in ("", "m")}
_MODELS |= {"gr": "grm", "graded": "grm", "gpc": "gpcm", "pc": "pcm"}


@dataclass(frozen=True)
class Row:
    """A fault in a cell is a Refusal, which `each_row` places in the file."""

    item: str
    cells: Mapping[str, str]  # by the header's word
    decimal_comma: bool = False

    def text(self, *words: str) -> str | None:
        return next((self.cells[each] for each in words if self.cells.get(each)), None)

    def number(self, *words: str) -> float | None:
        for name in words:
            if (text := self.cells.get(name, "")).casefold() not in NO_VALUE:
                if (value := number(text, self.decimal_comma)) is None or not math.isfinite(value):
                    raise self.fault(f"has {quoted(text)} for {name}, which is not a number")
                return value
        return None

    def needed(self, *words: str) -> float:
        if (value := self.number(*words)) is None:
            raise self.fault(f"has no value for {words[0]}. Fill it in, or remove the row")
        return value

    def whole(self, *words: str, least: int, most: int) -> int | None:
        if (value := self.number(*words)) is not None and not (value.is_integer() and least <= value <= most):
            raise self.fault(f"has {value:g} for {words[0]}. Give a whole number from {least} to {most}")
        return None if value is None else int(value)

    def series(self, pattern: str, first: int = 1) -> list[float]:
        """The values of the numbered columns that match, such as `b#` for b1, b2, ..."""
        numbered = re.compile(pattern.replace("#", "([0-9]{1,3})"))
        found = {
            int(match[1]): self.number(name) for name in self.cells if (match := numbered.fullmatch(name))
        }
        values = {k: value for k, value in sorted(found.items()) if value is not None}
        if list(values) != list(range(first, first + len(values))):
            raise self.fault(
                f"has values in the numbered columns {list(values)}. Fill them from {first}, without a gap"
            )
        return list(values.values())

    def model(self) -> irt.Model | None:
        name = self.text(*MODEL_WORDS) or ""
        return None if name.casefold() in NO_VALUE else irt.Model(_MODELS.get(word(name), name))

    def ncat(self) -> int | None:
        return self.whole("ncat", "ncats", "cats", least=2, most=limits.CATEGORIES)

    def first_code(self) -> int | None:
        return self.whole("firstcode", least=-1000, most=1000)

    def categories(self) -> tuple[int | None, ...]:
        """`0 1 1 2` merges two codes, and `0 1 - 2` has a code that nobody chose."""
        text = self.text("categories") or ""
        if not re.fullmatch(r"(([0-9]{1,2}|-)( +|$))*", text):
            raise self.fault(f"has categories {quoted(text)}. Give each code's category, as in '0 1 1 2'")
        return tuple(None if part == "-" else int(part) for part in text.split())

    def fault(self, what: str) -> Refusal:
        return Refusal("invalid_parameters", f"Item {quoted(self.item)} {what}.")


def each_row[T](table: Table, findings: Findings, read: Callable[[Row], T]) -> list[T]:
    """Refuses the table, naming every row that cannot be read."""
    table = table.where(~table.blank_rows)
    limits.check(len(table), limits.ITEMS, "items")
    if (column := table.find(*ITEM_WORDS)) is None:
        raise Refusal(
            "missing_column",
            f"'{findings.filename}' has no column 'item' among {listing(table.header)}. "
            "Items are matched by identifier, so each row needs one.",
        )
    for first, second in lookalikes(filter(None, table.words)):
        findings.add("duplicate_column", repeated(first, second), column=second)
    if len(table) and ((last := table.text(column)[-1]).casefold() in SUMMARIES or last.startswith("```")):
        message = f"{quoted(last)} seems to be no item. Remove the row or, if it is one, move it up."
        findings.add("not_an_item", message, int(table.rows[-1]))
    findings.check()
    cells = zip(*(table.text(j).to_list() for j in range(len(table.header))), strict=True)
    rows = (Row(row[column], dict(zip(table.words, row, strict=True)), table.decimal_comma) for row in cells)
    return read_rows(zip(table.rows.tolist(), rows, strict=True), findings, read)


def read_rows[T](rows: Iterator[tuple[int, Row]], findings: Findings, read: Callable[[Row], T]) -> list[T]:
    results, seen = [], dict[str, str]()
    for line, row in rows:
        if fault := identifier_fault(row.item) if row.item else "The item has no identifier. Fill it in.":
            findings.add("invalid_identifier", fault, line)
        elif (alike := likeness(row.item)) in seen:
            findings.add("duplicate_item", f"Item {repeated(seen[alike], row.item)}", line)
        else:
            seen[alike] = row.item
            try:
                results.append(read(row))
            except Refusal as refusal:
                if refusal.code.endswith("_needed"):  # an option, which one message asks for
                    raise Refusal(refusal.code, f"'{findings.filename}': {refusal.message}") from None
                findings.add(refusal.code, refusal.message, line)
    findings.check()
    return results


def chosen_form(names: Sequence[str], wanted: str | None, filename: str) -> str:
    if wanted is None and len(names) > 1:
        raise Refusal(
            "form_needed", f"'{filename}' holds {listing(names)}. Choose one with the option `form`."
        )
    if wanted is not None and wanted not in names:
        raise Refusal("unknown_form", f"'{filename}' has no form '{wanted}'. It has {listing(names)}.")
    return names[0] if wanted is None else wanted


def forms_of(table: Table) -> list[str]:
    if (column := table.find("form")) is None:
        return []
    return table.text(column).filter(~table.blank_rows).unique(maintain_order=True).to_list()


def rows_of_form(table: Table, wanted: str | None, filename: str) -> Table:
    if forms := forms_of(table):
        form = chosen_form(forms, wanted, filename)
        return table.where((table.text(table.words.index("form")) == form).to_numpy())
    if wanted:
        raise Refusal("unknown_form", f"'{filename}' has no column 'form'. Leave the option `form` out.")
    return table
