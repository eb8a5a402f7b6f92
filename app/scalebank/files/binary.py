"""Parquet and SPSS files. Each is measured before it is expanded."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import batched

import numpy as np
import polars as pl
lazy import pyreadstat

from scalebank import limits
from scalebank.errors import Refusal, listing
from scalebank.files.sizes import BLOCK_SIZE, check_dimensions, compact_column
from scalebank.files.table import Table, tabulate


@contextmanager
def opening(filename: str, kind: str, *errors: type[BaseException]) -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except errors as error:
        detail = str(error).strip().partition("\n")[0][:120]
        message = f"'{filename}' cannot be read as {kind} ({detail}). It may be cut short; save it again."
        raise Refusal("damaged_file", message) from None


def read_parquet(data: bytes, filename: str) -> Table:
    with opening(filename, "Parquet", pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        scan = pl.scan_parquet(io.BytesIO(data))
        schema = scan.collect_schema()
        if nested := [name for name, kind in schema.items() if kind.is_nested()]:
            raise Refusal("unsupported_format", f"'{filename}' has lists in {listing(nested)}. Flatten them.")
        height = scan.select(pl.len()).collect().item()
        check_dimensions(height, len(schema))
        limits.check(height * len(schema), limits.RESPONSES, "cells")
        limits.check(_count_text_bytes(scan), limits.UPLOAD_BYTES, "unpacked bytes")
        columns = [
            compact_column(_plain(column.alias("")))  # Polars reads a name such as "^x$" as a pattern
            for indices in batched(range(len(schema)), max(1, BLOCK_SIZE // max(height, 1)), strict=False)
            for column in scan.select(pl.nth(indices)).collect()
        ]
        header = ["" if name == "__index_level_0__" else name for name in schema]
        return tabulate("parquet", header, columns, np.arange(1, height + 1))


def _count_text_bytes(scan: pl.LazyFrame) -> int:
    """A dictionary-encoded value is stored once, and counts once for each cell that refers to it."""
    lengths = (
        pl.selectors.string().str.len_bytes(),
        (pl.selectors.categorical() | pl.selectors.enum()).cat.len_bytes(),
        pl.selectors.binary().bin.size(),
    )
    totals = scan.select(length.cast(pl.Int64).sum() for length in lengths).collect(engine="streaming")
    return sum(int(total.sum()) for total in totals)


def read_spss(data: bytes, filename: str, encoding: str | None) -> Table:
    with opening(filename, "an SPSS file", pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError):
        _, about = pyreadstat.read_sav(
            io.BytesIO(data), metadataonly=True, output_format="dict", encoding=encoding
        )
        check_dimensions(about.number_rows or 0, len(about.column_names))
        most = limits.UPLOAD_BYTES // max(sum(about.variable_storage_width.values()), 1)
        limits.check(about.number_rows or 0, most, "rows of this width")
        frame, about = pyreadstat.read_sav(
            io.BytesIO(data),
            user_missing=True,
            disable_datetime_conversion=True,
            row_limit=most + 1,
            output_format="polars",
            encoding=encoding,
        )
    assert isinstance(frame, pl.DataFrame)
    limits.check(frame.height, most, "rows of this width")
    columns, declared = {column.name: compact_column(_plain(column)) for column in frame}, {}
    for name, spans in about.missing_ranges.items():
        flags = [
            frame[name].is_between(pl.lit(span["lo"]), pl.lit(span["hi"]))
            for span in spans
            if isinstance(span, dict)
        ]
        declared[name] = frozenset(
            str(code) for flag in flags for code in columns[name].filter(flag).unique()
        )
    table = tabulate("spss", frame.columns, list(columns.values()), np.arange(frame.height) + 1)
    return replace(table, declared_missing=declared)


def _plain(column: pl.Series) -> pl.Series:
    """Whole numbers or text. Person 7 is `7` even where the format holds only floats."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.eq_missing(column).all() else column.cast(pl.String)
    if column.dtype == pl.Boolean:
        return column.cast(pl.Int8)
    return column if column.dtype.is_integer() else column.cast(pl.String)
