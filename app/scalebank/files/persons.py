"""The persons of a response file, with their groups and weights."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from scalebank import limits
from scalebank.files.findings import Findings, quoted
from scalebank.files.roles import Roles
from scalebank.files.table import NO_VALUE, SUMMARIES, Table, identifier_fault, lookalikes, number, repeated
from scalebank.irt.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class Levels:
    """A column's distinct identifiers, in order of appearance."""

    names: pl.Series
    of_rows: Indices
    first_rows: Indices

    @staticmethod
    def of(cells: pl.Series) -> Levels:
        first = cells.arg_unique().to_numpy().astype(np.intp)
        if len(first) == len(cells):
            return Levels(cells, first, first)
        names = cells.gather(first)
        return Levels(names, cells.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.intp), first)


@dataclass(frozen=True, eq=False)
class Persons:
    of_rows: Indices
    names: list[str] | None
    groups: list[str] | None
    weights: Floats | None


def identifiers(table: Table, column: int, what: str, findings: Findings) -> Levels:
    levels, header = Levels.of(table.text(column)), table.header[column]

    def report_empty(row: int) -> None:
        findings.add("missing_identifier", f"The {what} is empty. Fill it in.", int(table.rows[row]), header)

    def report_fault(level: int) -> None:
        row = int(table.rows[levels.first_rows[level]])
        findings.add("invalid_identifier", identifier_fault(levels.names[level]) or "", row, header)

    findings.add_each(np.flatnonzero((levels.names == "").to_numpy()[levels.of_rows]), report_empty)
    long = levels.names.str.len_chars() > limits.IDENTIFIER_LENGTH
    findings.add_each(
        np.flatnonzero((long | levels.names.str.contains(r"[\x00-\x1f]")).to_numpy()), report_fault
    )
    return levels


def read_persons(table: Table, roles: Roles, findings: Findings) -> Persons:
    of_rows = first_rows = np.arange(len(table))
    names = groups = weights = None
    if (column := roles.column("person")) is not None:
        levels = identifiers(table, column, "person", findings)
        limits.check(len(levels.names), limits.PERSONS, "persons")
        _check_persons(table, column, levels, roles.layout == "wide", findings)
        if roles.layout == "long":
            of_rows, first_rows = levels.of_rows, levels.first_rows
        names = levels.names.gather(levels.of_rows[first_rows]).to_list()
    if (column := roles.column("group")) is not None:
        levels = identifiers(table, column, "group", findings)
        limits.check(len(levels.names), limits.GROUPS, "groups")
        for first, second in lookalikes(levels.names):
            findings.add("similar_identifiers", repeated(first, second), column=table.header[column])
        _check_constant(table, column, levels.of_rows, first_rows[of_rows], findings)
        groups = np.array(levels.names.to_list(), object)[levels.of_rows[first_rows]].tolist()
    if (column := roles.column("weight")) is not None:
        weights = _weights(table, column, findings)
        _check_constant(table, column, weights, first_rows[of_rows], findings)
        weights = weights[first_rows]
    return Persons(of_rows, names, groups, weights)


def _check_persons(table: Table, column: int, levels: Levels, once_each: bool, findings: Findings) -> None:
    header, names = table.header[column], levels.names

    def report_repeat(row: int) -> None:
        level = levels.of_rows[row]
        message = f"Person {quoted(names[int(level)])} is also in row {table.rows[levels.first_rows[level]]}."
        advice = "Keep one row, or give each sitting an identifier of its own."
        findings.add("duplicate_person", f"{message} {advice}", int(table.rows[row]), header)

    def report_summary(level: int) -> None:
        message = f"{quoted(names[level])} seems to be a summary or a key, not a person. Remove the row."
        findings.add("not_a_person", message, int(table.rows[levels.first_rows[level]]), header)

    if once_each and len(names) < len(table):
        again = levels.first_rows[levels.of_rows] != np.arange(len(table))
        findings.add_each(np.flatnonzero(again & (names != "").to_numpy()[levels.of_rows]), report_repeat)
    lower = names.str.to_lowercase()
    findings.add_each(
        np.flatnonzero(lower.is_in([*SUMMARIES, "key", "answer key"]).to_numpy()), report_summary
    )
    alike = lower.str.replace_all(" ", "", literal=True)
    if alike.n_unique() < len(alike):
        pairs = lookalikes(names.filter(alike.is_duplicated()))
        findings.notes += [f"Read as two persons: {repeated(first, second)}" for first, second in pairs[:5]]


def _weights(table: Table, column: int, findings: Findings) -> Floats:
    levels = Levels.of(table.text(column))
    # Beside 987.5, the comma of 1,234 may well mark thousands.
    decimal_comma = table.decimal_comma and not levels.names.str.contains(".", literal=True).any()
    values = np.array([number(text, decimal_comma) for text in levels.names], float)[levels.of_rows]
    bad = ~(np.isfinite(values) & (values >= 0))

    def report(row: int) -> None:
        text = levels.names[int(levels.of_rows[row])]
        shown = "The weight is missing" if text.casefold() in NO_VALUE else f"{quoted(text)} is no weight"
        message = f"{shown}. Give a number, 0 or more, or leave the column out with `ignore`."
        findings.add("invalid_weight", message, int(table.rows[row]), table.header[column])

    findings.add_each(np.flatnonzero(bad), report)
    weights: Floats = np.where(bad, 0.0, values)
    return weights


def _check_constant(
    table: Table, column: int, values: Indices | Floats, first_rows: Indices, findings: Findings
) -> None:
    def report(row: int) -> None:
        message = (
            f"The same person has another value in row {table.rows[first_rows[row]]}. Give each person one."
        )
        findings.add("inconsistent_person", message, int(table.rows[row]), table.header[column])

    findings.add_each(np.flatnonzero(values != values[first_rows]), report)
