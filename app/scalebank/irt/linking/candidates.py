"""Choosing the candidate anchors of a link, and refusing sets that cannot carry one."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from scalebank import limits
from scalebank.errors import Refusal, listing
from scalebank.irt.arrays import Flags
from scalebank.irt.columns import check_named
from scalebank.irt.linking.evidence import LeftOut
from scalebank.irt.linking.matching import (
    Codings,
    difference,
    matched,
    mismatch,
    near_match_advice,
    near_matches,
)
from scalebank.irt.linking.pairs import FEWEST_ANCHORS, Pairs
from scalebank.irt.parameters import Parameters


class Candidates(NamedTuple):
    pairs: Pairs
    used: Flags
    left_out: tuple[LeftOut, ...]


def candidates(
    source: Parameters, target: Parameters, exclude: Collection[str], ineligible: Mapping[str, str]
) -> Candidates:
    common = [name for name in source.by_name if name in target.by_name]
    limits.check(len(common), limits.ANCHORS, "anchors")
    check_named(common)
    if strangers := sorted(set(exclude).difference(common)):
        raise Refusal(
            "unknown_anchor",
            f"Cannot exclude {listing(strangers)}: not among the items that '{source.scale}' and "
            f"'{target.scale}' share. Check the spelling.",
        )
    codings = Codings(source, target)
    matches = {name: matched(name, codings) for name in common if name not in ineligible}
    unmatched = [name for name, match in matches.items() if match is None]
    if differing := [name for name in unmatched if name not in exclude]:
        raise mismatch(differing, source, target)
    used = [name not in exclude for name, match in matches.items() if match]
    if sum(used) < FEWEST_ANCHORS:
        raise _too_few(source, target, common, sum(used))
    left_out = [LeftOut(name, ineligible[name]) for name in common if name in ineligible]
    left_out += [LeftOut(name, f"It is {difference(name, source, target)}.") for name in unmatched]
    pairs = Pairs.of(source, target, [match for match in matches.values() if match])
    found = Candidates(pairs, np.array(used), tuple(left_out))
    _check_direction(pairs, found.used)
    return found


def _too_few(source: Parameters, target: Parameters, common: list[str], usable: int) -> Refusal:
    scales, near = f"'{source.scale}' and '{target.scale}'", near_matches(source, target)
    if not common:
        advice = "Items are matched by identifier. Without any, link by common persons or equivalent groups."
        return Refusal(
            "no_common_items",
            f"{scales} have no items in common. {near_match_advice(near) if near else advice}",
        )
    lost = f", and {len(common) - usable} of them cannot be used or are excluded" * (usable < len(common))
    return Refusal(
        "too_few_anchors",
        f"A link needs at least {FEWEST_ANCHORS} anchors. {scales} share {listing(common)}{lost}. "
        + (near_match_advice(near) if near else "Exclude fewer, or link through a form that shares more."),
    )


def _check_direction(pairs: Pairs, used: Flags) -> None:
    source, target = pairs.layout.doubled.slopes(pairs.values).reshape(2, -1)
    if 2 * np.count_nonzero(opposed := used & (source * target < 0)) >= np.count_nonzero(used):
        names = listing(name for name, wrong in zip(pairs.names, opposed, strict=True) if wrong)
        raise Refusal(
            "scales_reversed",
            f"The slopes of {names} have opposite signs on {pairs.scales}. "
            "Score both in the same direction and calibrate again.",
        )
