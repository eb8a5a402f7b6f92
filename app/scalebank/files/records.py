"""JSON as a table: records, columns, or persons with their responses as in a request for scores."""

import json
from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl

from scalebank import limits
from scalebank.errors import Refusal, listing, repeated
from scalebank.files.sizes import check_dimensions, compact_column
from scalebank.files.table import Table, tabulate

Record = dict[str, Any]


def parse_json(text: str, filename: str) -> Any:
    """Several documents, one after the other as in JSON Lines, become a list."""

    def unique(pairs: list[tuple[str, Any]]) -> Record:
        if len(record := dict(pairs)) < len(pairs):
            twice = repeated(name for name, _ in pairs)
            raise Refusal("duplicate_column", f"'{filename}' has {listing(twice)} twice in one object.")
        return record

    decoder, documents, text = json.JSONDecoder(object_pairs_hook=unique), [], text.rstrip()
    end = 0
    try:
        while end < len(text):
            while text[end].isspace():
                end += 1
            document, end = decoder.raw_decode(text, end)
            documents.append(document)
    except Refusal:
        raise
    except (ValueError, RecursionError) as error:
        raise Refusal("invalid_json", f"'{filename}' is not valid JSON, or was cut short: {error}.") from None
    return documents[0] if len(documents) == 1 else documents


def read_records(document: Any, filename: str) -> Table:
    """A row's number is its record's, counted from 1."""
    records = _records(document, filename)
    flat = [(row, each) for row, record in enumerate(records, 1) for each in _flatten(record, row)]
    indices_by_name: dict[str, list[int]] = defaultdict(list)
    for index, (_, record) in enumerate(flat):
        for name in record:
            indices_by_name[name].append(index)
    header = list(indices_by_name)
    check_dimensions(len(flat), len(header))
    limits.check(len(flat) * len(header), limits.SHEET_CELLS, "cells")

    def build_column(name: str) -> pl.Series:
        indices = indices_by_name[name]
        values = compact_column(
            pl.Series([_text(flat[index][1][name]) for index in indices], dtype=pl.String)
        )
        return values.clear(len(flat)).scatter(indices, values)

    try:
        columns = [build_column(name) for name in header]
        return tabulate("json", header, columns, np.array([row for row, _ in flat], np.intp))
    except UnicodeError:
        raise Refusal("invalid_json", f"'{filename}' has a \\u escape that is no character.") from None


def _records(document: Any, filename: str) -> list[Record]:
    if isinstance(document, dict):
        lists = [value for value in document.values() if isinstance(value, list)]
        tables = [value for value in lists if value and isinstance(value[0], dict)]
        if len(tables) > 1 and "items" in document:
            document = document["items"]
        elif len(tables) == 1:
            document = tables[0]
        elif lists and len(lists) == len(document) and len({len(column) for column in lists}) == 1:
            document = [dict(zip(document, row, strict=True)) for row in zip(*lists, strict=True)]
        elif isinstance(document.get("responses"), dict):
            document = [document]
    if not isinstance(document, list) or not all(isinstance(record, dict) for record in document):
        raise Refusal(
            "unsupported_format",
            f"'{filename}' must hold a list of records, such as "
            '[{"person": "p1", "I01": 1}] or [{"person": "p1", "responses": {"I01": 1}}].',
        )
    return document


def _flatten(record: Record, row: int) -> list[Record]:
    if isinstance(record.get("responses"), dict):
        about = {name: value for name, value in record.items() if name != "responses"} or {"person": row}
        answers = [about | {"item": item, "resp": value} for item, value in record["responses"].items()]
        return answers or [about]
    if isinstance(record.get("b"), list):
        thresholds = {f"b{k}": value for k, value in enumerate(record["b"], 1)}
        return [{name: value for name, value in record.items() if name != "b"} | thresholds]
    return [record]


def _text(value: Any) -> str | None:
    if isinstance(value, bool) or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    if isinstance(value, list):
        return " ".join("-" if part is None else str(part) for part in value)
    return None if value is None else str(value)
