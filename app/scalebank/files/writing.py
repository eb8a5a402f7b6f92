"""Tables as files. Users' text stays text in a spreadsheet, and our reader gets it back unchanged."""

import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
lazy import xlsxwriter

from scalebank import irt
from scalebank.irt.responses import MISSING, Wide

CSV = "text/csv; charset=utf-8"
Cell = str | int | float | None

_FORMULA = r"^('*[=+\-@])"
_NOT_A_FORMULA = r"^('+[=+\-@])"


@dataclass(frozen=True)
class Download:
    data: bytes
    filename: str
    media_type: str


def frame_of(records: Sequence[Mapping[str, Cell]], columns: Iterable[str] = ()) -> pl.DataFrame:
    """The columns are in the order given, and then as they first appear."""
    names = dict.fromkeys([*columns, *(name for record in records for name in record)])
    return pl.DataFrame(
        {name: pl.Series([record.get(name) for record in records], strict=False) for name in names}
    )


def categories_cell(categories: Iterable[int | None]) -> str:
    return " ".join("-" if category is None else str(category) for category in categories)


def write_csv(frame: pl.DataFrame, header: Sequence[str] | None = None) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    buffer = io.BytesIO()
    names = pl.DataFrame([list(header or frame.columns)], orient="row")
    for part in (names, frame):
        part.with_columns(pl.selectors.string().str.replace(_FORMULA, "'$1")).write_csv(
            buffer, include_header=False
        )
    return buffer.getvalue()


def write_workbook(sheets: Mapping[str, pl.DataFrame]) -> bytes:
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        bold, text = book.add_format({"bold": True}), book.add_format({"num_format": "@"})
        for name, frame in sheets.items():
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, frame.columns, bold)
            sheet.freeze_panes(1, 1)
            guarded = frame.with_columns(pl.selectors.string().str.replace(_NOT_A_FORMULA, "'$1"))
            for column, values in enumerate(guarded):
                for row, value in enumerate(values, 1):
                    if isinstance(value, str):
                        sheet.write_string(row, column, value, text)
                    elif value is not None:
                        sheet.write_number(row, column, value)
    return buffer.getvalue()


def write_scores(scores: irt.Scores) -> bytes:
    frame = pl.DataFrame(
        {
            "person": pl.Series(scores.persons, dtype=pl.String),
            "theta": pl.Series(scores.theta, nan_to_null=True),
            "se": pl.Series(scores.se, nan_to_null=True),
            "answered": scores.answered,
            "reason": pl.Series([reason and str(reason) for reason in scores.reasons], dtype=pl.String),
        }
    )
    return write_csv(frame.with_columns(method=pl.lit(str(scores.method)), scale=pl.lit(scores.scale)))


def write_responses(responses: irt.Responses) -> bytes:
    """A CSV that `read_responses` reads as these responses. Sparse data are written long."""
    names = responses.persons or [responses.person(row) for row in range(len(responses))]
    about = {"person": names, "group": responses.groups, "weight": responses.weights}
    persons = pl.DataFrame({name: values for name, values in about.items() if values is not None})
    if isinstance(cells := responses.cells, Wide):
        answers = pl.from_numpy(cells.codes, orient="row").select(pl.all().replace(MISSING, None))
        return write_csv(persons.hstack(answers), [*persons.columns, *responses.items])
    rows, columns, codes = cells.triples()
    answers = pl.DataFrame({"row": rows, "item": pl.Series(responses.items).gather(columns), "resp": codes})
    numbered = persons.with_columns(row=np.arange(len(responses)))
    return write_csv(numbered.join(answers, on="row", how="left", maintain_order="left_right").drop("row"))
