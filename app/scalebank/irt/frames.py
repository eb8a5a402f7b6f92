"""Arrays and data frames as `Responses`. Frames are known by their behaviour, so no library is imported."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scalebank.errors import Refusal, listing
from scalebank.irt.arrays import Floats
from scalebank.irt.columns import (
    ROW_NAMES,
    USUAL,
    Purpose,
    invented_names,
    is_doubtful,
    is_never_an_item,
    odd_columns,
    word,
)
from scalebank.irt.parameters import Parameters
from scalebank.irt.responses import Responses, as_table, check_distinct

_ABOUT_PERSONS: tuple[Purpose, ...] = ("person", "group", "weight")


def as_responses(
    data: object,
    items: Sequence[str] | None = None,
    groups: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    *,
    known: Collection[str] = (),
    ignore: Collection[str] = (),
) -> Responses:
    """`items` names an array's columns, and selects those of a pandas or polars frame or of `Responses`.

    A frame's columns have the roles that they would have in a file, except that those in `known` are always
    items, and those in `ignore` never. `groups` and `weights` have a value for each person, and replace any
    that the data have.
    """
    names = None if items is None else [str(item).strip() for item in items]
    if isinstance(data, Responses):
        responses = data if names is None else data.select(names)
    elif hasattr(data, "columns"):
        responses = _from_frame(data, names, known, ignore)
    else:
        array = as_table(data)
        responses = Responses.from_array(array, names or invented_names(array.shape[1]))
    if groups is not None:
        responses = replace(responses, groups=_labels(groups, "group"))
    if weights is not None:
        responses = replace(responses, weights=_numbers(weights, "weight"))
    return responses


def responses_to(parameters: Parameters, data: object) -> Responses:
    """The responses behind these parameters. A frame's columns that are not their items are passed over."""
    if isinstance(data, Responses):
        return data
    others = {str(column).strip() for column in getattr(data, "columns", ())} - parameters.by_name.keys()
    responses = as_responses(data, known=parameters.by_name, ignore=others)
    if parameters.by_name.keys().isdisjoint(responses.items):
        raise Refusal(
            "unknown_item",
            f"No column of the responses is named as an item of '{parameters.scale}'. "
            "Give a frame with those names, or irt.Responses.from_array(array, names).",
        )
    return responses


def _from_frame(
    frame: Any, names: list[str] | None, known: Collection[str], ignore: Collection[str]
) -> Responses:
    headers = _headers(frame, names)
    columns = {header: frame[column] for header, column in zip(headers, frame.columns, strict=True)}
    free = {
        name: column for name, column in columns.items() if name not in (known if names is None else names)
    }
    if _usual("item", free) is not None and _usual("response", free) is not None:
        raise Refusal(
            "long_frame",
            "The frame has a row for each answer. Pivot it to a row for each person and a column for each "
            "item, or save it and read it with scalebank.files.read_responses, which keeps it sparse.",
        )
    about = _named_levels(frame) | free
    taken = {purpose: name for purpose in _ABOUT_PERSONS if (name := _usual(purpose, about)) is not None}
    role = {purpose: about[name] for purpose, name in taken.items()}
    if "person" not in role and (labels := _row_names(frame, free)) is not None:
        role["person"] = labels
    left_out = {*taken.values(), *ignore, *ROW_NAMES, *filter(is_never_an_item, free)}
    items = names or [name for name in headers if name not in free or name not in left_out]
    if doubtful := [name for name in items if name in free and is_doubtful(name)]:
        raise _doubtful(f"By its name, the frame's column {listing(doubtful)} is no item.")
    if absent := [item for item in items if item not in columns]:
        raise Refusal("unknown_item", f"The frame has no column {listing(absent)}. Check the names.")
    values = np.empty((len(frame), len(items)), order="F")
    for position, item in enumerate(items):
        values[:, position] = _numbers(columns[item], item)
    responses = Responses.from_array(
        values,
        items,
        persons=_labels(role["person"], "person") if "person" in role else None,
        groups=_labels(role["group"], "group") if "group" in role else None,
        weights=_numbers(role["weight"], "weight") if "weight" in role else None,
    )
    for name, why in odd_columns(responses, columns.keys() - free.keys()):
        raise _doubtful(f"The frame's column '{name}' may be no item. {why}")
    return responses


def _doubtful(why: str) -> Refusal:
    return Refusal("doubtful_column", f"{why} Drop it, or list the columns that are items in `items`.")


def _headers(frame: Any, names: list[str] | None) -> list[str]:
    """A frame made from a bare array has numbers for headers, which say no more than the array did."""
    given, positions = list(frame.columns), range(len(frame.columns))
    if given in (list(positions), [f"column_{n}" for n in positions]):
        if names is None:
            return invented_names(len(given))
        if len(names) == len(given) and set(names) != set(map(str, given)):
            return names
    headers = [str(column).strip() for column in given]
    check_distinct(headers)
    return headers


def _usual(purpose: Purpose, names: Collection[str]) -> str | None:
    """The column that has the most usual name for this purpose."""
    by_word = {word(name): name for name in names}
    return next((by_word[each] for each in USUAL[purpose] if each in by_word), None)


def _named_levels(frame: Any) -> dict[str, Any]:
    levels = getattr(getattr(frame, "index", None), "names", ())  # only pandas has an index
    return {str(name): frame.index.get_level_values(n) for n, name in enumerate(levels) if name is not None}


def _row_names(frame: Any, columns: dict[str, Any]) -> Any:
    """R's column of row names, or an index that tells the rows apart by more than their positions."""
    if found := [name for name in ROW_NAMES if name in columns]:
        return columns[found[0]]
    index = getattr(frame, "index", None)
    if index is None or not index.is_unique or np.array_equal(index, np.arange(len(frame))):
        return None
    return index if index.nlevels == 1 else ["/".join(map(str, labels)) for labels in index]


def _numbers(column: Any, name: str) -> Floats:
    try:
        # pandas has a missing value of its own, which NumPy cannot convert.
        plain = column.to_numpy(dtype=float, na_value=np.nan) if hasattr(column, "isna") else column
        return np.asarray(plain, dtype=float).ravel()
    except (TypeError, ValueError) as error:
        raise Refusal(
            "invalid_response", f"'{name}' must hold numbers ({error}). Score it, or leave it out."
        ) from None


def _labels(column: Any, role: str) -> list[str]:
    values = np.asarray(column, dtype=object).ravel().tolist()
    text = {value: str(value).strip() for value in set(values)}
    if blank := {value for value, label in text.items() if label in ("", "nan", "<NA>") or value is None}:
        row = next(row for row, value in enumerate(values) if value in blank)
        raise Refusal("invalid_responses", f"Row {row + 1} has no {role}. Fill it in, or drop the row.")
    return [text[value] for value in values]
