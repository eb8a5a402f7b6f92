"""What a table of parameters says beside them: its populations and first codes, and the items set aside."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence

from scalebank import irt
from scalebank.contract.files import ItemRow, ParameterOptions
from scalebank.errors import Refusal
from scalebank.files.rows import Row
from scalebank.irt.parameters import pooled


def stated_normal(rows: Sequence[Row], name: str, filename: str) -> irt.Group | None:
    """From the columns `name`_mean and `name`_sd, on which the rows must agree."""
    found = set[irt.Group]()
    for row in rows:
        mean, sd = row.number(f"{name}mean"), row.number(f"{name}sd")
        if mean is not None and sd is not None and sd > 0:
            found.add(irt.Group("all", mean, sd))
        elif (mean, sd) != (None, None):
            raise row.fault(f"needs a {name}_mean and a positive {name}_sd, or neither")
    if len(found) > 1:
        message = f"The rows of '{filename}' name different {name}s, so they are not on one scale."
        raise Refusal("invalid_parameters", message)
    return next(iter(found), None)


def set_aside_in(row: Row) -> irt.SetAside | None:
    if (code := row.text("setaside")) and row.number("a", "b", "b1") is None:
        return irt.SetAside(row.item, code, row.text("setasidereason") or "")
    return None


def populations(stated: Sequence[irt.Group], options: ParameterOptions, filename: str) -> Sequence[irt.Group]:
    """The file's, or else that of the options. There are none if neither says."""
    mean, sd = options.population_mean, options.population_sd
    if mean is None and sd is None:
        return stated
    if mean is None or sd is None:
        raise Refusal("population_needed", "Give both `population_mean` and `population_sd`.")
    if stated and math.hypot((own := pooled(stated)).mean - mean, own.sd - sd) > 1e-3 * sd:
        raise Refusal(
            "conflicting_options",
            f"'{filename}' states a population of mean {own.mean:g} and SD {own.sd:g}. "
            "Leave out `population_mean` and `population_sd`, or correct the file.",
        )
    return stated or [irt.Group("all", mean, sd)]


def uncoded_items(
    first_codes: Mapping[str, int], stated: Collection[str], options: ParameterOptions, filename: str
) -> set[str]:
    """The items that are only assumed to start at code 0. An option that changed nothing is refused."""
    if options.first_code is None:
        return first_codes.keys() - set(stated)
    if options.first_code not in first_codes.values():
        message = f"'{filename}' states other first codes. Leave out `first_code`, or correct the file."
        raise Refusal("conflicting_options", message)
    return set()


def assumed_ratings(
    items: Iterable[irt.Item], uncoded: Collection[str], listed: Iterable[ItemRow] = ()
) -> dict[str, int]:
    """The ncat of each `uncoded` rating whose first code no `listed` row of an item file gives either."""
    assumed = set(uncoded) - {row.item for row in listed if row.first_code is not None}
    return {item.item: item.ncat for item in items if item.item in assumed and item.ncat > 2}
