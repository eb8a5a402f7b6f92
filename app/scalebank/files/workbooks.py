"""Workbooks in xlsx. fastexcel reads the cells; the sheets' XML is searched for what it passes over."""

import io
import re
import zipfile
import zlib
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple
from xml.etree import ElementTree

import numpy as np
import polars as pl
lazy import fastexcel

from scalebank import limits
from scalebank.errors import Refusal, listing
from scalebank.files.binary import opening
from scalebank.files.findings import Findings
from scalebank.files.sizes import check_density
from scalebank.files.table import TOP_ROWS, Table, header_index, likeness, tabulate

if TYPE_CHECKING:
    from fastexcel import ExcelReader, ExcelSheet

OUR_SHEET = "Scalebank parameters"

_FILLED_CELL = r'[<:]c [^>]*?\br="[A-Z]+[0-9]+"(?:[^>]*[^>/])?>'
_SHARED_TEXTS = "xl/sharedStrings.xml"
_PLACE = r'\br="(?<column>[A-Z]+)(?<row>[0-9]+)"'
_ERROR = r'<c [^>]*\bt="e"[^>]*>(?:<f[^>]*>(?:[^<]*</f>)?)?<v>[^<]*</v>'
_NEVER_CALCULATED = r"<c [^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>"


class _SheetExtent(NamedTuple):
    """The rectangle around a sheet's cells, all of which fastexcel allocates."""

    last_cell: str
    cell_count: int
    filled_count: int
    has_gaps: bool
    """True if empty rows and columns make up more than half of the rectangle."""


def read_workbook(data: bytes, findings: Findings, sheet: str | None) -> Table:
    damage = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, KeyError, SyntaxError
    with (
        opening(findings.filename, "an xlsx workbook", fastexcel.FastExcelError, *damage),
        zipfile.ZipFile(io.BytesIO(data)) as archive,
    ):
        extents = _measure(archive, findings.filename)
        book = fastexcel.read_excel(data)
        names = _match_sheet_names(book, sheet, findings.filename)
        for name in names or book.sheet_names:
            if extent := extents.get(_get_sheet_path(archive, name)):
                subject = f"The sheet '{name}' of '{findings.filename}', from A1 to {extent.last_cell},"
                advice = "Delete any stray cell in that last row or column, or save the table as CSV."
                check_density(
                    extent.cell_count, extent.filled_count, subject, advice, has_gaps=extent.has_gaps
                )
        chosen = _choose(book, names, findings)
        frame = chosen.to_polars() if chosen else pl.DataFrame()
        if chosen:
            _report_failed_formulas(archive.read(_get_sheet_path(archive, chosen.name)), findings)
    start = header_index(frame.head(TOP_ROWS).rows(), findings)
    rows = np.arange(start + 1, frame.height) + 1
    table = tabulate("xlsx", frame.row(start), frame[start + 1 :].get_columns(), rows)
    return replace(table, decimal_comma=True)


def _match_sheet_names(book: ExcelReader, sheet: str | None, filename: str) -> list[str]:
    names = [name for name in book.sheet_names if likeness(name) == likeness(sheet or OUR_SHEET)]
    if sheet and not names:
        message = f"'{filename}' has no sheet '{sheet}'. It has {listing(book.sheet_names)}."
        raise Refusal("unknown_sheet", message)
    return names


def _choose(book: ExcelReader, names: list[str], findings: Findings) -> ExcelSheet | None:
    """The sheet in `names`, or else the only table. A single column beside it is taken for notes."""
    sheets = [
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        for name in names or book.sheet_names
    ]
    filled = [sheet for sheet in sheets if sheet.height and (names or sheet.visible == "visible")]
    tables = [sheet for sheet in filled if sheet.width > 1] or filled
    if len(tables) > 1:
        raise Refusal(
            "sheet_needed",
            f"'{findings.filename}' has data in {listing(sheet.name for sheet in tables)}. "
            "Choose one with the option `sheet`.",
        )
    if len(filled) > 1:
        findings.notes.append(f"Only the sheet '{tables[0].name}' was read.")
    return tables[0] if tables else None


def _measure(archive: zipfile.ZipFile, filename: str) -> dict[str, _SheetExtent]:
    """Check the unpacked size, with a copy of a shared string for each cell. Return the extents by path."""
    if "xl/workbook.xml" not in archive.namelist():
        message = f"'{filename}' is an archive, but no xlsx workbook. Unpack it, or save it as xlsx or CSV."
        raise Refusal("unsupported_format", message)
    limits.check(sum(part.file_size for part in archive.infolist()), limits.UPLOAD_BYTES, "unpacked bytes")
    shared = archive.read(_SHARED_TEXTS) if _SHARED_TEXTS in archive.namelist() else b""
    lengths = _found(shared, r"(?s)<si>.*?</si>|<si/>").str.len_bytes().cast(pl.Int64)
    extents, text = {}, 0
    for part in archive.infolist():
        xml = archive.read(part)
        places = _found(xml, _FILLED_CELL).str.extract_groups(_PLACE).struct.unnest()
        if places.height:
            used_rows, used_columns = places["row"].unique(), places["column"].unique()
            height, last_column = max(map(int, used_rows)), max(used_columns, key=_column_number)
            cell_count = height * _column_number(last_column)
            has_gaps = cell_count > 2 * len(used_rows) * len(used_columns)
            last_cell = f"{last_column[:7]}{height}"
            extents[part.filename] = _SheetExtent(last_cell, cell_count, places.height, has_gaps)
        uses = _found(xml, r't="s"[^>]*><v>[0-9]{1,9}<').str.extract("<v>([0-9]+)").cast(pl.Int64)
        text += int(lengths.gather(uses.filter(uses < len(lengths))).sum())
    limits.check(text, limits.UPLOAD_BYTES, "unpacked bytes")
    return extents


def _found(xml: bytes, pattern: str) -> pl.Series:
    return pl.Series([xml.decode(errors="replace")]).str.extract_all(pattern).explode().drop_nulls()


def _column_number(letters: str) -> int:
    return sum(26**place * (ord(letter) - 64) for place, letter in enumerate(letters[:-8:-1]))


def _get_sheet_path(archive: zipfile.ZipFile, name: str) -> str:
    book, links = (
        ElementTree.fromstring(archive.read(f"xl/{part}"))
        for part in ("workbook.xml", "_rels/workbook.xml.rels")
    )
    sheet = {each.get("name"): each for each in book.iterfind(".//{*}sheet")}[name]
    ids = {value for key, value in sheet.items() if key.endswith("}id")}
    target = {link.get("Id") in ids: link.get("Target", "") for link in links}[True]
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _report_failed_formulas(xml: bytes, findings: Findings) -> None:
    """Both kinds would be read as empty cells, and so as missing answers. #N/A does mean that."""
    cells = _found(xml, f"{_ERROR}|{_NEVER_CALCULATED}")
    cells = cells.filter(~cells.str.contains('<v>#N/A<|<v>#NULL!<|t="str"'))

    def report(at: int) -> None:
        place, error = re.search(r'\br="([A-Z]+([0-9]+))"', cells[at]), re.search("<v>(#[^<]*)", cells[at])
        what = (
            f"holds {error[1]}. Correct or clear it"
            if error
            else "was never calculated. Open the file and save it"
        )
        message = f"The formula{f' in {place[1]}' if place else ''} {what}."
        findings.add("failed_formula", message, int(place[2]) if place else None)

    findings.add_each(range(len(cells)), report)
