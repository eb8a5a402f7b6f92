"""The one reader of response files, for the command line, REST and the console."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

import numpy as np

from scalebank import irt, limits
from scalebank.contract.files import Column, GroupSize, Preview, ResponseOptions
from scalebank.errors import Refusal, TooLarge, listing
from scalebank.files.answers import Answers, answers_of, build_code_lookups, index_texts
from scalebank.files.findings import Findings, quoted
from scalebank.files.formats import read_table
from scalebank.files.persons import Persons, identifiers, read_persons
from scalebank.files.roles import Roles, assign_roles, report_doubtful
from scalebank.files.sizes import BLOCK_SIZE
from scalebank.files.table import Table, identifier_fault, likeness, lookalikes, repeated
from scalebank.irt.arrays import Indices
from scalebank.irt.coding import lacking_zero, stray_codes
from scalebank.irt.columns import odd_columns
from scalebank.irt.responses import MISSING, Codes, Wide, row_blocks

_DEFAULTS = ResponseOptions()
_NONE: Mapping[str, Any] = MappingProxyType({})


@dataclass(frozen=True, eq=False)
class Reading:
    preview: Preview
    outcome: irt.Responses | Refusal

    @property
    def responses(self) -> irt.Responses:
        """Refused if the file has a problem."""
        if isinstance(self.outcome, Refusal):
            raise self.outcome
        return self.outcome


def read_responses(
    data: bytes,
    filename: str,
    options: ResponseOptions = _DEFAULTS,
    *,
    keys: Mapping[str, str] = _NONE,
    known_items: Iterable[str | irt.Design] = (),
) -> irt.Responses:
    return examine_responses(data, filename, options, keys=keys, known_items=known_items).responses


def ratings_lacking_zero(
    data: bytes,
    filename: str,
    options: ResponseOptions,
    ratings: Mapping[str, int],
    *,
    keys: Mapping[str, str],
    known_items: Iterable[irt.Design],
) -> list[str]:
    """`lacking_zero` of the codes that persons chose: a skipped answer would be given the assumed 0."""
    if not ratings:
        return []
    chosen = options.model_copy(update={"omitted_as": "missing", "not_reached_as": "missing"})
    unassuming = [replace(each, first_code=None) if each.item in ratings else each for each in known_items]
    found = examine_responses(data, filename, chosen, keys=keys, known_items=unassuming).outcome
    return lacking_zero(found, ratings) if isinstance(found, irt.Responses) else []


def examine_responses(
    data: bytes,
    filename: str,
    options: ResponseOptions = _DEFAULTS,
    *,
    keys: Mapping[str, str] = _NONE,
    known_items: Iterable[str | irt.Design] = (),
) -> Reading:
    """The responses, and how they were read. Only a file past a limit is refused at once.

    `keys` score raw answers. A column named exactly as one of `known_items` is an item whatever its
    name suggests, and one named nearly so is a problem. A known item's design says which codes it has.
    """
    listed = [irt.Design(item) if isinstance(item, str) else item for item in [*keys, *known_items]]
    known = {design.item: design for design in listed}
    findings = Findings(filename)
    facts: dict[str, Any] = {}
    outcome: irt.Responses | Refusal
    try:
        table = read_table(data, options, findings)
        facts["format"] = table.format
        roles = assign_roles(table, options, known, findings)
        columns = [
            Column(column=name, role=role) for name, role in zip(table.header, roles.roles, strict=True)
        ]
        facts |= {"layout": roles.layout, "columns": columns}
        outcome = _read(_wanted_rows(table, roles, options, filename), roles, options, keys, known, findings)
        facts |= _sizes(outcome)
    except TooLarge:
        raise
    except Refusal as refusal:
        outcome = refusal
    refusal_of_problems = findings.refusal()
    if isinstance(outcome, Refusal):
        findings.add(outcome.code, outcome.message)
    found = {"notes": findings.notes, "problems": findings.problems, "problem_count": findings.count}
    return Reading(Preview(filename=filename, **facts, **found), refusal_of_problems or outcome)


def _wanted_rows(table: Table, roles: Roles, options: ResponseOptions, filename: str) -> Table:
    """Where rows are all that identifies persons, an empty row between others is a person."""
    wanted = ~table.blank_rows
    if set(roles.roles) == {"item"}:
        wanted = np.logical_or.accumulate(wanted[::-1])[::-1]
    if options.only_group is not None:
        if (column := roles.column("group")) is None:
            raise Refusal(
                "missing_column", f"`only_group` needs a `group_column`, and '{filename}' has none."
            )
        groups = table.text(column)
        wanted &= (groups == options.only_group).to_numpy()
        names = groups.unique(maintain_order=True).to_list()
        if not wanted.any():
            message = f"'{filename}' has no group '{options.only_group}'. It has {listing(names)}."
            raise Refusal("unknown_group", message)
        if len(alike := [name for name in names if likeness(name) == likeness(options.only_group)]) > 1:
            raise Refusal("similar_identifiers", f"In '{filename}', the groups {repeated(*alike[:2])}")
    return table.where(wanted)


def _read(
    table: Table,
    roles: Roles,
    options: ResponseOptions,
    keys: Mapping[str, str],
    known: Mapping[str, irt.Design],
    findings: Findings,
) -> irt.Responses:
    if is_wide := roles.layout == "wide":
        limits.check(len(table), limits.PERSONS, "persons")
    persons = read_persons(table, roles, findings)
    answers, places = (
        (_wide_answers(table, roles, findings), []) if is_wide else _long_answers(table, roles, findings)
    )
    items = tuple(each.item for each in answers)
    _check_near_matches(items, known, findings)
    first_codes = {item: design.first_code for item, design in known.items() if design.first_code is not None}
    lookups = build_code_lookups(answers, table, options, keys, first_codes, findings)
    if is_wide:
        cells = _build_wide_cells(answers, lookups, len(table))
        responses = irt.Responses(
            items=items, cells=cells, persons=persons.names, groups=persons.groups, weights=persons.weights
        )
        for name, why in odd_columns(responses, roles.declared):
            report_doubtful(name, why, findings)
    else:
        codes = [lookup.take(column.cells) for column, lookup in zip(answers, lookups, strict=True)]
        responses = _from_long(table, persons, items, places, codes, findings)
    for column, code, advice in stray_codes(responses, known.values()):
        indices = np.flatnonzero(lookups[column].take(answers[column].cells) == code)
        _report_stray(answers[column], indices, f"{code}, {advice}", findings)
    return responses


def _build_wide_cells(columns: list[Answers], lookups: list[Codes], row_count: int) -> Wide:
    """Transpose in blocks, so that there is only one copy of the whole matrix."""
    codes = np.empty((row_count, len(columns)), np.int16)
    for rows in row_blocks(row_count, max(1, BLOCK_SIZE // len(columns))):
        block = [lookup.take(column.cells[rows]) for column, lookup in zip(columns, lookups, strict=True)]
        codes[rows] = np.array(block).T
    return Wide(codes)


def _report_stray(answers: Answers, places: Indices, what: str, findings: Findings) -> None:
    message = f"Item {quoted(answers.item)} has {what}"
    findings.add_each(
        places,
        lambda place: findings.add("undeclared_code", message, int(answers.rows[place]), answers.column),
    )


def _wide_answers(table: Table, roles: Roles, findings: Findings) -> list[Answers]:
    columns = {table.header[column]: column for column in roles.columns("item")}
    limits.check(len(columns), limits.ITEMS, "items")
    for fault in filter(None, map(identifier_fault, columns)):
        findings.add("invalid_identifier", fault)
    return [answers_of(name, name, *index_texts(table.columns[j]), table.rows) for name, j in columns.items()]


def _long_answers(table: Table, roles: Roles, findings: Findings) -> tuple[list[Answers], list[Indices]]:
    """Each item's answers, and their places in the table."""
    (item_column,), (column,) = roles.columns("item"), roles.columns("response")
    # A row with neither item nor answer only lists a person.
    listed = (table.text(item_column) != "").to_numpy()
    listed = listed if listed.all() else listed | (table.text(column) != "").to_numpy()
    items = identifiers(table.where(listed), item_column, "item", findings)
    limits.check(len(items.names), limits.ITEMS, "items")
    for first, second in lookalikes(items.names):
        findings.add("similar_identifiers", repeated(first, second), column=table.header[item_column])
    order = np.flatnonzero(listed)[np.argsort(items.of_rows.astype(np.uint16), kind="stable")]
    places = np.split(order, np.cumsum(np.bincount(items.of_rows)))[:-1]
    cells, texts = index_texts(table.columns[column])
    named = {item: place for item, place in zip(items.names, places, strict=True) if item}
    answers = [
        answers_of(item, table.header[column], cells[at], texts, table.rows[at]) for item, at in named.items()
    ]
    return answers, list(named.values())


def _from_long(
    table: Table,
    persons: Persons,
    items: tuple[str, ...],
    places: list[Indices],
    codes: list[Codes],
    findings: Findings,
) -> irt.Responses:
    if not items:
        raise Refusal("no_items", f"'{findings.filename}' names no item.")
    names = persons.names or []
    place, code = np.concatenate(places), np.concatenate(codes)
    item = np.repeat(np.arange(len(items)), [len(each) for each in places])
    cell = persons.of_rows[place] * len(items) + item
    order = np.argsort(cell, kind="stable")
    order = order[code[order] != MISSING]
    again = np.flatnonzero(np.diff(cell[order]) == 0) + 1

    def report(at: int) -> None:
        first, second = place[order[at - 1]], place[order[at]]
        findings.add(
            "duplicate_response",
            f"Person {quoted(names[persons.of_rows[second]])} also answers {quoted(items[item[order[at]]])} "
            f"in row {table.rows[first]}. Keep one answer, or give each sitting an identifier of its own.",
            int(table.rows[second]),
        )

    findings.add_each(again, report)
    order = np.delete(order, again)
    return irt.Responses.from_triples(
        persons.of_rows[place[order]],
        item[order],
        code[order],
        items,
        persons=names,
        groups=persons.groups,
        weights=persons.weights,
    )


def _check_near_matches(items: Sequence[str], known: Collection[str], findings: Findings) -> None:
    if new := [item for item in items if item not in known]:
        spellings = {likeness(item): item for item in known}
        for item in new:
            if match := spellings.get(likeness(item)):
                findings.add(
                    "similar_identifiers",
                    f"Item {quoted(item)} differs from the known item {quoted(match)} only by case or "
                    "spaces. Spell it the same, or give it a name of its own.",
                )


def _sizes(responses: irt.Responses) -> dict[str, Any]:
    groups = Counter(responses.groups or ())
    return {
        "persons": len(responses),
        "responses": sum(int(np.count_nonzero(part.codes != MISSING)) for part in responses.cells.parts()),
        "items": list(responses.items),
        "groups": [GroupSize(group=group, persons=count) for group, count in groups.items()],
    }
