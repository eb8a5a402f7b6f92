"""Which columns of a response file are items, and what the others are."""

from collections.abc import Collection
from dataclasses import dataclass

from scalebank.contract.files import Layout, ResponseOptions, Role
from scalebank.errors import Refusal, listing
from scalebank.files.findings import Findings, quoted
from scalebank.files.table import Table, likeness, lookalikes, number, repeated
from scalebank.irt.columns import ROW_NAMES, USUAL, Purpose, is_doubtful, is_never_an_item, word


@dataclass(frozen=True)
class Roles:
    layout: Layout
    roles: list[Role]  # one for each column
    declared: Collection[str]  # the columns that are items because the user or the bank says so

    def column(self, role: Role) -> int | None:
        return self.roles.index(role) if role in self.roles else None

    def columns(self, role: Role) -> list[int]:
        return [column for column, each in enumerate(self.roles) if each == role]


def assign_roles(table: Table, options: ResponseOptions, known: Collection[str], findings: Findings) -> Roles:
    _check_one_header(table, findings.filename)
    roles = _declared(table, options, findings.filename)
    items = {j for j, name in enumerate(table.header) if name in known}
    items |= _matching(table, options.items_named, "items_named", findings.filename)

    def usual(role: Purpose) -> int | None:
        named = [j for j, each in enumerate(table.words) if each in USUAL[role]]
        free = [j for j in named if j not in roles and j not in items]
        return min(free, key=lambda j: USUAL[role].index(table.words[j]), default=None)

    def take(role: Purpose) -> bool:
        if role not in roles.values() and (column := usual(role)) is not None:
            roles[column] = role
            if role in ("group", "weight"):
                name = quoted(table.header[column])
                findings.notes.append(f"Column {name} gives each person's {role}, unless you `ignore` it.")
        return role in roles.values()

    long = "item" in roles.values() or "response" in roles.values() or usual("item") is not None
    layout = options.layout or ("long" if long else "wide")
    if not take("person") and table.header[0] in ROW_NAMES and layout == "wide":
        roles.setdefault(0, "person")
    take("group")
    take("weight")
    if layout == "long":
        for role in ("person", "item", "response"):
            if not take(role):
                raise Refusal(
                    "missing_column",
                    f"'{findings.filename}' is read as long, with a row for each answer, but none of "
                    f"{listing(table.header)} is known as the {role}. Name it with `{role}_column`.",
                )
    else:
        roles |= _wide_roles(table, [j for j in range(len(table.header)) if j not in roles], items, findings)
    assigned = Roles(
        layout, [roles.get(j, "ignored") for j in range(len(table.header))], {table.header[j] for j in items}
    )
    _check_header(table, assigned, {j for j, role in roles.items() if role == "ignored"}, findings)
    return assigned


def _check_one_header(table: Table, filename: str) -> None:
    """In a long file's few columns, a row of headings can be as full as the header under it."""
    below = {word(str(column[0])) for column in table.columns if len(column)}
    if all(below.intersection(USUAL[role]) for role in ("person", "item", "response")):
        message = f"The header of '{filename}' seems to be in row {table.rows[0]}. Remove the rows above it."
        raise Refusal("misplaced_header", message)


def _declared(table: Table, options: ResponseOptions, filename: str) -> dict[int, Role]:
    roles: dict[int, Role] = dict.fromkeys(_matching(table, options.ignore, "ignore", filename), "ignored")
    for role in USUAL:
        if name := getattr(options, f"{role}_column"):
            column = min(_matching(table, [name], f"{role}_column", filename))
            if roles.get(column, "ignored") != "ignored":
                message = f"Column '{name}' cannot be both the {roles[column]} and the {role}."
                raise Refusal("conflicting_options", message)
            roles[column] = role
    return roles


def _matching(table: Table, patterns: list[str], option: str, filename: str) -> set[int]:
    matched: set[int] = set()
    names = [likeness(name) for name in table.header] if patterns else []
    for pattern in patterns:
        start, star, end = likeness(pattern).partition("*")
        found = [j for j, name in enumerate(table.header) if name == pattern] or [
            j
            for j, name in enumerate(names)
            if (name.startswith(start) and name.endswith(end) if star else name == start)
        ]
        if not found:
            raise Refusal(
                "unknown_column",
                f"`{option}` names '{pattern}', but '{filename}' has no such column. "
                f"It has {listing(table.header)}.",
            )
        matched.update(found)
    return matched


def _wide_roles(table: Table, free: list[int], items: set[int], findings: Findings) -> dict[int, Role]:
    roles: dict[int, Role] = {}
    for column in free:
        name = table.header[column]
        roles[column] = "item" if column in items else "ignored"
        if column in items or (column == 0 and name in ROW_NAMES):
            continue
        if not name:
            findings.add(
                "unnamed_column", f"Column {column + 1} has values but no header. Name it, or remove it."
            )
        elif is_never_an_item(name):
            findings.notes.append(f"Column {quoted(name)} is no item, and was left out.")
        elif is_doubtful(name):
            report_doubtful(name, "By its name this is no item.", findings)
        else:
            roles[column] = "item"
    return roles


def _check_header(table: Table, roles: Roles, left_out: set[int], findings: Findings) -> None:
    names = [table.header[j] for j in roles.columns("item")]
    if not names:
        message = f"'{findings.filename}' has no column of answers among {listing(table.header)}."
        raise Refusal("no_items", message)
    codes = [name for name in names if (value := number(name)) is not None and value < 10]
    if len(set(codes)) < len(codes):
        raise Refusal(
            "missing_header",
            f"'{findings.filename}' starts with answers ({listing(table.header)}). "
            "Add a row that names the items.",
        )
    used = {likeness(name) for name, role in zip(table.header, roles.roles, strict=True) if role != "ignored"}
    ignored = {table.header[j] for j in left_out}
    for first, second in lookalikes(table.header):
        if likeness(first) in used and (first == second or ignored.isdisjoint((first, second))):
            findings.add("duplicate_column", repeated(first, second), column=second)


def report_doubtful(column: str, why: str, findings: Findings) -> None:
    advice = (
        "Leave it out with `ignore`, or name it in `person_column`, `group_column` or `weight_column`. "
        "If it is an item, list it in `items_named`."
    )
    findings.add("doubtful_column", f"{why} {advice}", column=column)
