"""From the text of a cell to a response code: missing codes, keys and spellings of numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scalebank import limits
from scalebank.contract.files import ResponseOptions
from scalebank.errors import Refusal
from scalebank.files.findings import Findings, quoted
from scalebank.files.table import NO_VALUE, Table, number, tidy
from scalebank.irt.arrays import Indices
from scalebank.irt.responses import MISSING, Codes

Value = float | str  # a cell's number, or its text in lower case

_WRONG, _UNREADABLE = MISSING + 1, MISSING + 2
_SMALL = 255
_TRUTH = {"true": 1.0, "false": 0.0}
_FEWEST_IDENTIFIERS = 20
_MOST_VALUES = 2 * limits.CATEGORIES


@dataclass(frozen=True, eq=False)
class Answers:
    """One item's cells. Each distinct text is interpreted once, so cells are indices into `texts`."""

    item: str
    column: str
    cells: NDArray[np.unsignedinteger]
    texts: Mapping[int, str]
    rows: Indices


def index_texts(column: pl.Series) -> tuple[NDArray[np.unsignedinteger], list[str]]:
    """Each cell's index in a list of texts. A small whole number is its own index, which saves hashing it."""
    small = column.cast(pl.UInt8, strict=False)
    cells: NDArray[np.unsignedinteger] = small.fill_null(_SMALL).to_numpy()
    texts = [*map(str, range(_SMALL)), ""]
    if np.count_nonzero(cells == _SMALL) > column.null_count():
        others = np.flatnonzero((cells == _SMALL) & column.is_not_null().to_numpy())
        written = column.gather(others).cast(pl.String)
        distinct = written.unique(maintain_order=True)
        cells = cells.astype(np.min_scalar_type(len(texts) + len(distinct)))
        places = written.cast(pl.Enum(distinct)).to_physical().to_numpy()
        cells[others] = places.astype(cells.dtype) + len(texts)
        texts += tidy(distinct).to_list()
    return cells, texts


def answers_of(
    item: str, column: str, cells: NDArray[np.unsignedinteger], texts: list[str], rows: Indices
) -> Answers:
    if len(texts) > _SMALL + _MOST_VALUES:  # keep each item's lookup as small as its own values
        used, own = np.unique(cells, return_inverse=True)
        cells, texts = own.astype(np.uint32), [texts[index] for index in used.tolist()]
    present = np.flatnonzero(np.bincount(cells)).tolist()
    return Answers(item, column, cells, {index: texts[index] for index in present}, rows)


def build_code_lookups(
    items: Sequence[Answers],
    table: Table,
    options: ResponseOptions,
    keys: Mapping[str, str],
    first_codes: Mapping[str, int],
    findings: Findings,
) -> list[Codes]:
    """Return each item's code for each of its texts. A cell that cannot be read is reported, and missing."""
    declared = _declared_codes(options, table.decimal_comma)
    meanings = [_meanings(answers, table, declared) for answers in items]
    given = {
        answers.item: {value for value in meaning.values() if not isinstance(value, int)}
        for answers, meaning in zip(items, meanings, strict=True)
    }
    accepted = {
        item: {_value(part.strip()) for part in keys[item].split("|")} for item in given if keys.get(item)
    }
    if not _are_raw(accepted, given, options, findings):
        accepted = {}
    from_zero = any(0.0 in values for values in given.values()) or bool(accepted)

    lookups = []
    for answers, meaning in zip(items, meanings, strict=True):
        key = accepted.get(answers.item)
        lookup = np.full(max(meaning, default=0) + 1, MISSING, np.int16)
        for index, value in meaning.items():
            lookup[index] = value if isinstance(value, int) else _code(value, key)
        if _WRONG in lookup:
            lowest = first_codes.get(answers.item, 0 if key else None)
            lookup[lookup == _WRONG] = (
                _lowest(answers, lookup, from_zero, findings) if lowest is None else lowest
            )
        _report_unreadable(answers, lookup, key is not None, findings)
        lookup[lookup == _UNREADABLE] = MISSING
        lookups.append(lookup)
    return lookups


def _value(text: str, decimal_comma: bool = False) -> Value:
    value = number(text, decimal_comma)
    return text.casefold() if value is None else value


def _declared_codes(options: ResponseOptions, decimal_comma: bool) -> dict[Value, int]:
    scored = {"wrong": _WRONG, "missing": MISSING}
    kinds = {
        "missing": MISSING,
        "not_presented": MISSING,
        "omitted": scored[options.omitted_as],
        "not_reached": scored[options.not_reached_as],
    }
    declared: dict[Value, int] = {}
    for kind, code in kinds.items():
        for text in getattr(options, kind):
            if declared.setdefault(_value(text, decimal_comma), code) != code:
                message = f"The code '{text}' is declared both as missing and as wrong. Declare it once."
                raise Refusal("conflicting_options", message)
    return dict.fromkeys(NO_VALUE, MISSING) | declared


def _meanings(answers: Answers, table: Table, declared: Mapping[Value, int]) -> dict[int, Value | int]:
    """For each text, the code (an int) that was declared for it, or else its value."""
    in_file = table.declared_missing.get(answers.column, frozenset())
    values = {index: _value(text, table.decimal_comma) for index, text in answers.texts.items()}
    return {
        index: declared.get(value, MISSING if answers.texts[index] in in_file else value)
        for index, value in values.items()
    }


def _are_raw(
    keys: Mapping[str, set[Value]],
    given: Mapping[str, set[Value]],
    options: ResponseOptions,
    findings: Findings,
) -> bool:
    """Scoring scores again by a key would mark everybody wrong."""
    if options.answers or not keys:
        return options.answers == "raw"
    values = [given[item] for item in keys]
    if any(isinstance(part, str) and part in given[item] for item, key in keys.items() for part in key):
        return True
    numbered = [item for item, key in keys.items() if all(isinstance(part, float) for part in key)]
    if not numbered:
        return any(isinstance(value, str) and value not in _TRUTH for each in values for value in each)
    has_zero = any(0.0 in each for each in values)
    binary = all(each <= {0.0, 1.0} for each in values)
    if not has_zero and not binary:
        return True
    clearly_scored = binary and has_zero and not any(0.0 in key for key in keys.values())
    same_either_way = binary and all(key == {1.0} for key in keys.values())
    if not clearly_scored and not same_either_way:
        message = "The items with keys may hold chosen options or scores. Set `answers` to raw or scored."
        findings.add("answers_unclear", message)
    return False


def _code(value: Value, key: set[Value] | None) -> int:
    if key is None:
        value = _TRUTH.get(value, value) if isinstance(value, str) else value
        is_code = isinstance(value, float) and value.is_integer() and abs(value) < 32000
        return int(value) if is_code else _UNREADABLE
    if value in key:
        return 1
    return 0 if any(_same_kind(value, part) for part in key) else _UNREADABLE


def _same_kind(answer: Value, key: Value) -> bool:
    """Whether this could be a wrong answer, rather than an undeclared code for none."""
    if isinstance(key, float):
        is_option = key.is_integer() and 0 <= key < 8
        return isinstance(answer, float) and (not is_option or (answer.is_integer() and 0 <= answer < 8))
    if len(key) == 1 and "a" <= key <= "h":
        return isinstance(answer, str) and all("a" <= letter <= "h" for letter in answer)
    return isinstance(answer, str) and any(letter.isalnum() for letter in answer)


def _lowest(answers: Answers, lookup: Codes, from_zero: bool, findings: Findings) -> int:
    """The code of a wrong answer. It is 1 only for ratings, in a file where nothing is coded 0."""
    codes = lookup[lookup > _UNREADABLE]
    if 0 in codes or (codes <= 1).all():
        return int(codes.min(initial=0))
    if from_zero or 1 not in codes:
        findings.add(
            "lowest_code_unknown",
            f"Skipped answers to {quoted(answers.item)} count as wrong, but its lowest code is not known. "
            "Give its first_code in the item file, or count them as missing.",
            column=answers.column,
        )
    return int(codes.min())


def _report_unreadable(answers: Answers, lookup: Codes, keyed: bool, findings: Findings) -> None:
    all_differ = len(answers.texts) == len(answers.cells) >= _FEWEST_IDENTIFIERS
    if (len(answers.texts) > _MOST_VALUES or all_differ) and not keyed:
        findings.add(
            "doubtful_column",
            f"{quoted(answers.item)} has {len(answers.texts):,} different values, too many for an item. "
            "Leave it out with `ignore`, or name it in `person_column` or `weight_column`.",
            column=answers.column,
        )
        lookup[:] = MISSING
    if _UNREADABLE not in lookup:
        return
    places = np.flatnonzero(lookup[answers.cells] == _UNREADABLE)
    first_index = int(places[0])
    row, text = int(answers.rows[first_index]), answers.texts[int(answers.cells[first_index])]
    if not keyed and len(places) > 2 and not (lookup > _UNREADABLE).any():
        findings.add(
            "unscored_column",
            f"{quoted(answers.item)} has values such as {quoted(text)}, and no scores. If they are raw "
            "answers, give the item's key in an item file. If it is no item, leave it out with `ignore`.",
            row,
            answers.column,
        )
        return

    def report(place: int) -> None:
        expected = "like its key" if keyed else "a small whole number"
        text = answers.texts[int(answers.cells[place])]
        findings.add(
            "invalid_response",
            f"{quoted(text)} for item {quoted(answers.item)} is not {expected}. "
            "Correct it, or declare it as `missing`, `omitted` or `not_reached`.",
            int(answers.rows[place]),
            answers.column,
        )

    findings.add_each(places, report)
