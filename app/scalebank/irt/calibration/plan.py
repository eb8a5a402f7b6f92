"""What a calibration will estimate, and from whom."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Literal, get_args

import numpy as np

from scalebank import limits
from scalebank.errors import Refusal, listing
from scalebank.irt.arrays import Flags, Floats, Indices
from scalebank.irt.coding import Coding, designs_by_item, resolve_coding
from scalebank.irt.columns import check_named
from scalebank.irt.items import Design, Item, Model
from scalebank.irt.parameters import Parameters, SetAside
from scalebank.irt.patterns import Patterns
from scalebank.irt.responses import Responses

Weighting = Literal["sampling", "frequency"]


@dataclass(frozen=True, eq=False)
class Sample:
    """One group's persons who answered something. `rows` are their rows in the responses."""

    group: str
    rows: Indices
    patterns: Patterns
    counts: Floats  # (cells,), unweighted


@dataclass(frozen=True, eq=False)
class Plan:
    """`items` have their final model and coding. Their values are placeholders, unless they are fixed.

    `weights` has a value for each row of the responses. Sampling weights have a mean of 1, and call for a
    `sandwich` covariance; equal ones are dropped.
    """

    items: tuple[Item, ...]
    is_fixed: Flags
    set_aside: tuple[SetAside, ...]
    samples: tuple[Sample, ...]
    reference: int | None  # the sample that defines the scale, where no fixed item does
    answers: Floats  # (groups, items)
    weights: Floats | None
    sandwich: bool

    @property
    def fixed(self) -> tuple[str, ...]:
        return tuple(item.item for item, held in zip(self.items, self.is_fixed, strict=True) if held)


def make_plan(
    responses: Responses,
    model: Model,
    designs: Iterable[Design],
    fixed: Parameters | None,
    reference_group: str | None,
    weighting: Weighting,
) -> Plan:
    if weighting not in get_args(Weighting):
        raise Refusal("invalid_setting", f"weighting is '{weighting}'. Use sampling or frequency.")
    declared = designs_by_item(designs)
    _refuse_near_matches(responses, declared, "the items' designs have")
    held = _held_items(responses, fixed, declared)
    for name, item in held.items():
        declared[name] = Design(name, item.model, item.ncat, item.first_code)
    items, set_aside = [], []
    for coding in _codings(responses, declared):
        design = declared.get(coding.item) or Design(coding.item)
        planned = held.get(coding.item) or _new_item(coding, design.model or model, design.categories)
        if isinstance(planned, SetAside):
            set_aside.append(planned)
        else:
            items.append(planned)
    if not items:
        raise Refusal("nothing_to_calibrate", "No item has two different answers. Check the responses.")
    samples = _samples(responses, items)
    is_fixed = np.array([item.item in held for item in items])
    answers = np.array([np.add.reduceat(each.counts, each.patterns.offsets[:-1]) for each in samples])
    reference = None if fixed else _reference(samples, reference_group)
    _check_connected(samples, answers > 0, is_fixed, reference)
    weights, sandwich = responses.weights, False
    if weights is not None and weighting == "sampling":
        used = weights[np.concatenate([sample.rows for sample in samples])]
        sandwich = bool(used.min() < used.max())
        weights = weights / used.mean() if sandwich else None
    return Plan(tuple(items), is_fixed, tuple(set_aside), samples, reference, answers, weights, sandwich)


def _held_items(
    responses: Responses, fixed: Parameters | None, declared: dict[str, Design]
) -> dict[str, Item]:
    """The fixed items among the columns. A design may say where their codes start in these responses."""
    if fixed is None:
        return {}
    check_named(responses.items)
    _refuse_near_matches(responses, fixed.by_name, f"'{fixed.scale}' has")
    held = {}
    for name in responses.items:
        if item := fixed.by_name.get(name):
            first_code = declared[name].first_code if name in declared else None
            held[name] = item if first_code is None else replace(item, first_code=first_code)
    return held


def _refuse_near_matches(responses: Responses, names: Mapping[str, object], owner_has: str) -> None:
    """A name that differs only in case or spaces would silently lose an anchor, or an item's design."""
    unused = {name.strip().casefold(): name for name in names.keys() - set(responses.items)}
    for name in responses.items if unused else ():
        if name not in names and (near := unused.get(name.strip().casefold())):
            raise Refusal(
                "near_match",
                f"The responses have '{name}', and {owner_has} '{near}'. "
                "Spell them alike if they are one item, and further apart if they are two.",
            )


def _codings(responses: Responses, declared: dict[str, Design]) -> tuple[Coding, ...]:
    """The items' codings, counting only the persons whose weight is above 0."""
    codings = resolve_coding(responses, declared.values())
    if responses.weights is None or responses.weights.all():
        return codings
    settled = [Design(coding.item, None, coding.ncat, coding.first_code) for coding in codings]
    return resolve_coding(responses.take(np.flatnonzero(responses.weights)), settled)


def _new_item(coding: Coding, model: Model, merge: Sequence[int] | None) -> Item | SetAside:
    """The item with a category for each level, or merged set of levels, that somebody chose."""
    name, wanted = coding.item, merge or range(coding.ncat)
    chosen = [False] * (wanted[-1] + 1)
    for category, count in zip(wanted, coding.counts, strict=True):
        chosen[category] |= count > 0
    if not any(chosen):
        return SetAside(name, "no_responses", "Nobody answered it. Calibrate it once it has been given.")
    if sum(chosen) == 1:
        reason = "Everyone who answered it is in one category. Give it to a wider range of persons."
        return SetAside(name, "no_variation", reason)
    if len(chosen) > 2 and not model.polytomous:
        raise Refusal(
            "model_mismatch",
            f"Item '{name}' has codes {coding.first_code} to {coding.first_code + coding.ncat - 1}, but the "
            f"{model} model takes two categories. Use grm, gpcm or pcm for it, or score it as 0 and 1.",
        )
    ranks = list(accumulate(chosen))
    categories = tuple(ranks[category] - 1 if chosen[category] else None for category in wanted)
    return Item(name, model, 1.0, tuple(range(ranks[-1] - 1)), 0.0, coding.first_code, categories)


def _samples(responses: Responses, items: Sequence[Item]) -> tuple[Sample, ...]:
    """The groups in order of name, so that the order of the rows does not matter."""
    names, members = ["all"], np.zeros(len(responses), np.intp)
    if responses.groups is not None:
        names = sorted(set(responses.groups))
        limits.check(len(names), limits.GROUPS, "groups")
        number = {name: index for index, name in enumerate(names)}
        members = np.fromiter(map(number.__getitem__, responses.groups), np.intp, len(responses))
    if responses.weights is not None:
        members[responses.weights == 0] = -1
    samples = []
    for index, name in enumerate(names):
        rows = np.flatnonzero(members == index)
        patterns = Patterns.of(responses, items, None if len(rows) == len(responses) else rows)
        if not (answered := patterns.answered > 0).all():
            rows = rows[answered]
            patterns = Patterns.of(responses, items, rows)
        samples.append(Sample(name, rows, patterns, patterns.sums(np.ones((len(rows), 1)))[:, 0]))
    return tuple(samples)


def _reference(samples: Sequence[Sample], name: str | None) -> int:
    names = [sample.group for sample in samples]
    if name is not None and str(name) not in names:
        raise Refusal("unknown_group", f"There is no group '{name}'. Choose one of {listing(names)}.")
    return 0 if name is None else names.index(str(name))


def _check_connected(samples: Sequence[Sample], given: Flags, is_fixed: Flags, reference: int | None) -> None:
    """Every group must reach the reference group, or the fixed items, through items that groups share."""
    if reference is None and not given[:, is_fixed].any():
        raise Refusal(
            "no_fixed_items",
            "Nobody answered any of the fixed items, so nothing connects the responses to their scale. "
            "Check that the items' names match, or calibrate without fixed items.",
        )
    on_scale = is_fixed if reference is None else given[reference]
    reached: Flags = np.zeros(len(samples), bool)
    while ((reaching := given @ on_scale) > reached).any():
        reached, on_scale = reaching, on_scale | given[reaching].any(axis=0)
    if not reached.all():
        empty = [sample.group for sample in samples if not len(sample.rows)]
        apart = [sample.group for sample, connected in zip(samples, reached, strict=True) if not connected]
        raise Refusal(
            "groups_not_connected",
            f"Group {listing(empty)} has no usable answers. Leave it out."
            if empty
            else f"Group {listing(apart)} shares no item with the others, so nothing connects their scales. "
            "Check the names of the common items, or calibrate the groups separately.",
        )
