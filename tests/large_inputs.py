"""Small files that expand to gigabytes, and large scoring batches, for tests and benchmarks."""

import io
import json
import zipfile

import polars as pl
import xlsxwriter


def build_workbook(*sheets):
    """Each sheet is a mapping from a cell's address to its value."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        for cells in sheets:
            sheet = book.add_worksheet()
            for address, value in cells.items():
                sheet.write(address, value)
    return buffer.getvalue()


SMALL_SHEET = {"A1": "I00", "B1": "I01", "A2": 0, "B2": 1, "A3": 1, "B3": 0}


def build_stray_cell_workbook():
    return build_workbook(SMALL_SHEET | {"CV999999": 1})


def build_workbook_without_cell_addresses():
    """Addresses are optional in xlsx, so only the native reader finds this sheet's extent."""
    wide_row, last_row = "<c><v>1</v></c>" * 1000, '<row r="999999"><c><v>1</v></c></row>'
    sheet = f"<worksheet><sheetData><row>{wide_row}</row>{last_row}</sheetData></worksheet>"
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(build_workbook({}))) as source, zipfile.ZipFile(buffer, "w") as target:
        for name in source.namelist():
            target.writestr(name, sheet if name.endswith("sheet1.xml") else source.read(name))
    return buffer.getvalue()


def build_shared_string_workbook():
    """40,000 cells refer to one string of 32,000 characters."""
    text = "x" * 32_000
    return build_workbook({f"{column}{row}": text for column in "AB" for row in range(1, 20_001)})


def build_parquet(row_count, column_count, value=0, dtype=pl.Int8):
    """Every cell holds `value`."""
    buffer, column = io.BytesIO(), pl.Series([value], dtype=dtype).new_from_index(0, row_count)
    frame = pl.DataFrame({f"Q{index}": column for index in range(column_count)})
    frame.write_parquet(buffer, statistics=False)
    return buffer.getvalue()


def build_batch(person_count, item_names, code):
    responses = dict.fromkeys(item_names, code)
    persons = [{"person": f"p{index}", "responses": responses} for index in range(person_count)]
    return json.dumps({"metric": "math", "persons": persons}).encode()
