"""The parameter files of flexMIRT and PARSCALE, which have no header."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from scipy.special import expit

from scalebank import irt, limits
from scalebank.contract.files import ParameterOptions
from scalebank.errors import Refusal
from scalebank.files.findings import Findings
from scalebank.files.layouts import Entry, from_intercepts, item_of
from scalebank.files.rows import Row, chosen_form, read_rows
from scalebank.files.table import number
from scalebank.irt import Model

_FLEXMIRT = re.compile(r"\s*[01] *([\t,;])[^\t,;\n]*(\1 *[0-9]+ *){3}\1")
_PARSCALE_ITEM = re.compile(r"(?P<block>.{8})(?P<ncat>[ 0-9]{4}[0-9])(?P<item>.{4})(?P<values>.{60})")
_PARSCALE_GROUP = re.compile(r"^GROUP +[0-9]+ *$", re.MULTILINE)
_PARSCALE_GRADED = 3  # the model's code in the third line
_WIDTH = 10


def is_flexmirt(text: str) -> bool:
    return _FLEXMIRT.match(text) is not None


def read_flexmirt(
    text: str, options: ParameterOptions, findings: Findings
) -> tuple[list[irt.Item], irt.Group]:
    """Rows of `type, label, group, factors, model, ...`, where type 1 is an item and type 0 a group."""
    start = _FLEXMIRT.match(text)
    assert start
    separator, rows = start[1], dict[str, list[tuple[int, Row]]]()
    for line, content in enumerate(text.split("\n"), 1):
        if not content.strip(f"{separator} \t"):
            continue
        fields = [field.strip() for field in content.rstrip(f"{separator} ").split(separator)]
        cells = {f"field{k}": field for k, field in enumerate(fields, 1)}
        if fields[0] not in ("0", "1") or len(fields) < 7:
            findings.add("invalid_parameters", "This is no whole item row or group row of flexMIRT.", line)
        else:
            rows.setdefault(fields[0], []).append((line, Row(fields[1], cells, separator != ",")))
    findings.check()
    items, groups = rows.get("1", []), {row.item: row for _, row in rows.get("0", [])}
    limits.check(len(items), limits.ITEMS, "items")
    if not groups:
        message = f"'{findings.filename}' lacks the group row that ends a flexMIRT file. It may be cut short."
        raise Refusal("truncated_file", message)
    group = groups[chosen_form(list(groups), options.form, findings.filename)]
    numbers = {row.cells["field3"] for row in groups.values()}
    for line, row in items:
        if row.cells["field3"] not in numbers:
            findings.add("invalid_parameters", f"Item '{row.item}' is in a group that has no row.", line)
    own = ((line, row) for line, row in items if row.cells["field3"] == group.cells["field3"])
    listed = read_rows(own, findings, lambda row: item_of(row, _flexmirt_item(row), options)[0])
    return listed, _flexmirt_group(group, findings.filename)


def _flexmirt_item(row: Row) -> Entry:
    if row.number("field4") != 1:
        raise row.fault("has slopes on several dimensions, and one is expected here")
    model, ncat = row.number("field5"), row.whole("field6", least=2, most=limits.CATEGORIES) or 0
    sizes: dict[float | None, int | None] = {1: 3 if ncat == 2 else None, 2: ncat, 3: 2 * ncat + 1}
    if sizes.get(model) != len(row.cells) - 6:
        raise row.fault(
            "does not have the parameters of flexMIRT's model 1, 2 or 3 for its number of categories"
        )
    values = [row.needed(name) for name in list(row.cells)[6:]]
    if model == 1:
        guessing, intercept, a = values
        return Entry(a, from_intercepts(row, a, [intercept]), float(expit(guessing)), Model.THREE_PL)
    if model == 2:
        *intercepts, a = values
        return Entry(a, from_intercepts(row, a, intercepts), model=Model.GRM if ncat > 2 else None)
    scoring, a, contrasts = values[1:ncat], values[ncat], values[ncat + 2 :]
    if values[0] or values[ncat + 1] or scoring != [1] + [0] * (ncat - 2):
        raise row.fault(
            "is a nominal item. Only the partial credit model, with trend contrasts, is supported"
        )
    intercepts = [_trend(contrasts, k) for k in range(ncat)]
    return Entry(a, from_intercepts(row, a, intercepts, cumulative=True), model=Model.GPCM)


def _trend(contrasts: Sequence[float], k: int) -> float:
    """Category k's intercept in the trend basis: a line, then a sine series (Thissen, Cai and Bock, 2010)."""
    waves = (g * math.sin(math.pi * j * k / len(contrasts)) for j, g in enumerate(contrasts[1:], 1))
    return k * contrasts[0] + sum(waves)


def _flexmirt_group(row: Row, filename: str) -> irt.Group:
    # An empirical histogram puts its number of points and its range before the moments.
    first = 8 if row.cells["field5"] == "1" else 6
    mean, variance = (number(row.cells.get(f"field{k}", ""), row.decimal_comma) for k in (first, first + 1))
    if mean is None or variance is None or not (math.isfinite(mean) and 0 < variance < math.inf):
        message = f"In '{filename}', the group '{row.item}' needs a mean and a positive variance."
        raise Refusal("invalid_parameters", message)
    return irt.Group(row.item or "all", mean, math.sqrt(variance))


def is_parscale(text: str) -> bool:
    return _PARSCALE_GROUP.search(text) is not None


def read_parscale(text: str, options: ParameterOptions, findings: Findings) -> list[irt.Item]:
    """Two titles, the test's counts, then each group's blocks: item rows, category values, their SEs."""
    lines = [(line, content.rstrip()) for line, content in enumerate(text.split("\n"), 1)]
    starts = [at for at, (_, content) in enumerate(lines) if _PARSCALE_GROUP.match(content)]
    tests = (re.fullmatch(r".{8}((?: +[0-9]{1,5}){3,})", content) for _, content in lines[: starts[0]])
    if not (test := next((match for match in tests if match and match[0][:8].strip(" 0123456789")), None)):
        message = f"'{findings.filename}' lacks PARSCALE's third line, with the test's name and its counts."
        raise Refusal("invalid_parameters", message)
    _, count, code, *_ = map(int, test[1].split())
    groups = {
        lines[at][1].split()[1]: lines[at + 1 : end]
        for at, end in zip(starts, [*starts[1:], None], strict=True)
    }
    body = [each for each in groups[chosen_form(list(groups), options.form, findings.filename)] if each[1]]
    model = options.model if options.model and options.model.polytomous else None
    asked = options.model_copy(update={"model": model or (Model.GRM if code == _PARSCALE_GRADED else None)})
    items = read_rows(
        _parscale_rows(body, findings),
        findings,
        lambda row: item_of(row, _parscale_item(row, asked), asked)[0],
    )
    if len(items) != count:
        raise Refusal(
            "truncated_file",
            f"'{findings.filename}' announces {count} items but holds {len(items)}. "
            "Save it again, one test to a file.",
        )
    return items


def _fields(content: str) -> list[str]:
    return [content[start : start + _WIDTH].strip() for start in range(0, len(content), _WIDTH)]


def _parscale_rows(body: Sequence[tuple[int, str]], findings: Findings) -> Iterator[tuple[int, Row]]:
    """The items of a block share the category values that follow them."""
    block: list[tuple[int, Row]] = []
    values: list[str] = []
    for line, content in body:
        found = _PARSCALE_ITEM.fullmatch(content)
        if found and not values:
            a, _, location, _, c, _ = _fields(found["values"])
            cells = {"ncat": found["ncat"].strip(), "a": a, "location": location, "c": c}
            block.append((line, Row(found["item"].strip(), cells)))
            continue
        ncat = int(block[0][1].cells["ncat"].replace(" ", "")) if block else 0
        values += _fields(content)
        if len(content) % _WIDTH or len(values) > 2 * ncat:
            findings.add("invalid_parameters", "This row does not have PARSCALE's fixed columns.", line)
            return
        if len(values) == 2 * ncat:
            categories = {f"category{k}": value for k, value in enumerate(values[:ncat], 1)}
            yield from ((at, replace(row, cells={**row.cells, **categories})) for at, row in block)
            block, values = [], []
    if block:
        findings.add("truncated_file", "The file ends before this item's category values.", block[0][0])


def _parscale_item(row: Row, options: ParameterOptions) -> Entry:
    location, values, c = row.needed("location"), row.series("category#"), row.needed("c")
    # There is a value for each category, so one of them is a filler.
    if len(values) > 1 and values[-1] == 0:
        values = values[:-1]
    elif len(values) > 1 and values[0] == 0 and options.model is not Model.GRM:
        values = values[1:]
    else:
        raise row.fault("has category values that do not suit its model. Check the option `model`")
    model = (Model.THREE_PL if c else Model.TWO_PL) if len(values) == 1 else None
    return Entry(row.needed("a"), [location - value for value in values], c, model, D=None)
