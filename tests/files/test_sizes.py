"""Limits are checked before a file is expanded, and reading in blocks changes no cell."""

import io
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from xlsxwriter.utility import xl_rowcol_to_cell

from scalebank import files, limits
from scalebank.contract.files import FileOptions, ResponseOptions
from scalebank.errors import TooLarge
from scalebank.files.findings import Findings
from scalebank.files.formats import read_table
from tests.large_inputs import SMALL_SHEET, build_parquet, build_workbook

CELLS = ["", "0", "1", "12", "255", "256", "007", "+1", "-0", "1.0", "1e2", " 1", "NA", '""', '"a,\nb"', "é"]


def parse_table(data):
    findings = Findings("input")
    table = read_table(data, FileOptions(), findings)
    texts = [table.text(index).to_list() for index in range(len(table.header))]
    return table.header, texts, table.rows.tolist(), table.blank_rows.tolist(), findings.problems


def test_workbook_with_stray_cell_is_rejected_with_its_address():
    with pytest.raises(TooLarge, match="CV99999"):
        files.read_responses(build_workbook(SMALL_SHEET | {"CV99999": 1}), "input")


def test_sparse_workbook_of_an_adaptive_test_is_read(monkeypatch):
    monkeypatch.setattr(limits, "SPARSE_CELLS", 1000)
    item_count = 400
    cells = {xl_rowcol_to_cell(0, index): f"I{index}" for index in range(item_count)}
    cells |= {xl_rowcol_to_cell(index + 1, index): index % 2 for index in range(item_count)}
    responses = files.read_responses(build_workbook(cells), "input")
    assert responses.cells.codes.diagonal().tolist() == [index % 2 for index in range(item_count)]


def test_parquet_column_names_are_not_patterns():
    buffer, columns = io.BytesIO(), {"^x.*$": [0, 1], "*": [1, 0], "I1": [1, 1]}
    pl.DataFrame(columns).write_parquet(buffer)
    responses = files.read_responses(buffer.getvalue(), "input")
    assert dict(zip(responses.items, responses.cells.codes.T.tolist(), strict=True)) == columns


def test_stray_cell_on_another_sheet_does_not_affect_the_selected_sheet():
    data = build_workbook(SMALL_SHEET, {"A1": 1, "XFD999999": 1})
    responses = files.read_responses(data, "input", ResponseOptions(sheet="Sheet1"))
    assert responses.cells.codes.tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    "data",
    [build_parquet(2000, 1), b"Q0,Q1\n" + b"0,1\n" * 2000, b"Q0,Q1,Q2\n0,1,1\n" + b"\n" * 2000],
    ids=["Parquet rows", "CSV rows", "empty CSV rows"],
)
def test_row_count_is_checked_before_the_table_is_built(data, monkeypatch):
    monkeypatch.setattr(limits, "PERSONS", 1000)
    with pytest.raises(TooLarge):
        parse_table(data)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["x" * 1000]), pl.Binary], ids=str)
def test_dictionary_encoded_text_counts_once_for_each_cell(dtype, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 100_000)
    value = b"x" * 1000 if dtype == pl.Binary else "x" * 1000
    assert parse_table(build_parquet(100, 1, value, dtype))[1] == [["x" * 1000] * 100]
    with pytest.raises(TooLarge):
        parse_table(build_parquet(101, 1, value, dtype))


def test_short_rows_are_not_padded_to_a_very_wide_header():
    header = ",".join(["item", *(f"x{index}" for index in range(2000))])
    data = "\n".join([header, *(f"I{index}" for index in range(3000))]).encode()
    with pytest.raises(TooLarge):
        read_table(data, FileOptions(), Findings("input"), short_rows=True)


@pytest.mark.parametrize(
    "data",
    [
        build_parquet(1000, 100, 1.0, pl.Float64),
        json.dumps([{f"Q{index % 100}": 1} for index in range(1000)]).encode(),
    ],
    ids=["Parquet", "sparse JSON"],
)
def test_response_codes_take_about_one_byte_for_each_cell(data):
    table = read_table(data, FileOptions(), Findings("input"))
    assert {column.dtype for column in table.columns} == {pl.UInt8}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.lists(st.sampled_from(CELLS), max_size=4), max_size=12), st.integers(1, 30))
@example([["007", "+1", "1e2"], ["1", "12", "255"], [], ["", "", "", ""], ["1", "1", "1", "1"]], 1)
def test_csv_cells_do_not_depend_on_the_block_size(rows, block_size):
    data = "\n".join(["a,b,c", "1,1,1", "0,0,0", *map(",".join, rows)]).encode()
    expected = parse_table(data)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("scalebank.files.delimited.BLOCK_SIZE", block_size)
        assert parse_table(data) == expected


def test_response_matrix_is_assembled_from_blocks_in_order(monkeypatch):
    codes = np.random.default_rng(0).integers(0, 3, (50, 4))
    data = pl.DataFrame(codes, schema=["Q1", "Q2", "Q3", "Q4"]).write_csv().encode()
    monkeypatch.setattr("scalebank.files.responses.BLOCK_SIZE", 28)
    assert files.read_responses(data, "input").cells.codes.tolist() == codes.tolist()
