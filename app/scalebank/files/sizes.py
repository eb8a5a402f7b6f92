"""Checks of a table's dimensions, made before its cells are expanded, and compact storage for the cells."""

import polars as pl

from scalebank import limits
from scalebank.errors import TooLarge
from scalebank.files.table import TOP_ROWS

BLOCK_SIZE = 1 << 24
"""The number of cells or bytes that a reader expands at a time."""

_MAX_COLUMNS = 3 * limits.FREE_PARAMETERS + limits.ITEMS
_LONG_LAYOUT_COLUMNS = 3  # person, item and response


def check_dimensions(row_count: int, column_count: int) -> None:
    """Raise `TooLarge` if no table of this shape can be within the limits, whatever its layout."""
    limits.check(column_count, _MAX_COLUMNS, "columns")
    data_row_count = row_count - TOP_ROWS  # the header and any titles are not counted
    if column_count < _LONG_LAYOUT_COLUMNS and data_row_count > limits.PERSONS:
        limits.check(row_count, limits.PERSONS, "rows")
    if data_row_count * column_count > limits.RESPONSES:
        limits.check(row_count * column_count, limits.RESPONSES, "cells")


def check_density(
    cell_count: int, filled_count: int, subject: str, advice: str, *, has_gaps: bool = True
) -> None:
    """Raise `TooLarge` if a reader would spend nearly all of a large allocation on cells without data.

    A table may be sparser if `has_gaps` is False, which means that most of its rows and columns hold data.
    """
    max_ratio = limits.CELLS_PER_FILLED_CELL if has_gaps else limits.CELLS_PER_FILLED_CELL_WITHOUT_GAPS
    if cell_count > max(limits.SPARSE_CELLS, max_ratio * filled_count):
        message = f"{subject} spans {cell_count:,} cells, of which only {filled_count:,} hold data. {advice}"
        raise TooLarge("limit_exceeded", message)
    limits.check(cell_count, limits.SHEET_CELLS, "cells, counting the empty ones between those in use,")


def compact_column(column: pl.Series) -> pl.Series:
    """Return `column` with 1 byte for each cell instead of 8 or 16, if that changes no cell's text."""
    codes = column.cast(pl.UInt8, strict=False)
    if codes.null_count() > column.null_count():
        return column
    if column.dtype == pl.String:  # "007" and "+7" are longer than the number 7
        digit_count = codes.count() + int((codes >= 10).sum()) + int((codes >= 100).sum())
        if column.str.len_bytes().sum() != digit_count:
            return column
    return codes
