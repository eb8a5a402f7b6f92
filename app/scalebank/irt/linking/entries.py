"""The items that several forms share, in the form that simultaneous linking works on."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from scalebank.errors import Refusal, listing
from scalebank.irt.arrays import Floats, Indices
from scalebank.irt.columns import check_named
from scalebank.irt.linking.layout import Layout
from scalebank.irt.linking.matching import Codings, Matched, mismatch, reconciled
from scalebank.irt.linking.pairs import FEWEST_ANCHORS, Side, common_slope
from scalebank.irt.parameters import Parameters


@dataclass(frozen=True, eq=False)
class Entries:
    """An *entry* is one item on one form. Form 0 is the target. `values` are in standard units."""

    sides: tuple[Side, ...]
    layout: Layout
    names: tuple[str, ...]  # of each entry
    form: Indices  # of each value
    parameter: Indices  # of each value: the same for one parameter of one item on every form
    values: Floats

    @staticmethod
    def of(forms: Sequence[Parameters], exclude: Collection[str]) -> Entries:
        shared = _shared(forms, exclude)
        if few := [f.scale for f, items in zip(forms, shared, strict=True) if len(items) < FEWEST_ANCHORS]:
            raise Refusal(
                "too_few_anchors",
                f"A form must share {FEWEST_ANCHORS} items with the others. Leave out {listing(few)}.",
            )
        layouts = [Layout.of([item for item, _ in items]) for items in shared]
        sides = tuple(map(Side.of, forms, shared, layouts, strict=True))
        labels = [
            (side.items[position].item, slot)
            for side, layout in zip(sides, layouts, strict=True)
            for position in layout.order
            for slot in range(len(side.items[position].values))
        ]
        numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
        return Entries(
            sides,
            Layout.joined(layouts),
            tuple(item.item for side in sides for item in side.items),
            np.repeat(np.arange(len(forms)), [len(layout) for layout in layouts]),
            np.array([numbers[label] for label in labels]),
            np.concatenate([side.values for side in sides]),
        )

    @cached_property
    def membership(self) -> Floats:
        """(forms but the target, values): 1 where a value is the form's."""
        return np.eye(len(self.sides))[1:, self.form]

    @cached_property
    def slopes(self) -> list[float] | None:
        """Each form's common slope, if all are Rasch or partial credit scales."""
        slopes = [slope for side in self.sides if (slope := common_slope(side.items))]
        return slopes if len(slopes) == len(self.sides) else None

    def spread(self, by_form: Floats) -> Floats:
        """A number for each form but the target, which gets 0, repeated for each of the form's values."""
        by_value: Floats = np.append(0.0, by_form)[self.form]
        return by_value

    def summed(self, vector: Floats) -> Floats:
        """Over the values of each form but the target."""
        return np.bincount(self.form, vector)[1:].astype(float, copy=False)

    @cached_property
    def copies(self) -> Floats:
        """For each value, the number of forms that hold its item."""
        return np.bincount(self.parameter)[self.parameter].astype(float)

    def averaged(self, vector: Floats) -> Floats:
        """Each value replaced by the mean over the forms that hold its item."""
        return np.bincount(self.parameter, vector)[self.parameter] / self.copies

    def pooled(self, vector: Floats) -> Floats:
        """`averaged`, except that each form keeps its own c."""
        return np.where(self.layout.power == 0, vector, self.averaged(vector))


def _shared(forms: Sequence[Parameters], exclude: Collection[str]) -> list[list[Matched]]:
    """For each form, its items that another form has too, cut to the thresholds that all of them have."""
    holders = defaultdict(list)
    for number, form in enumerate(forms):
        for name in form.by_name:
            holders[name].append(number)
    check_named(name for name, numbers in holders.items() if len(numbers) > 1)
    codings = cache(Codings)
    shared: list[list[Matched]] = [[] for _ in forms]
    for name, (first, *others) in holders.items():
        if not others or name in exclude:
            continue
        found: dict[int, Matched] = {
            n: (forms[n].by_name[name], forms[n].spans[name]) for n in (first, *others)
        }
        for other in others * 2:  # the first pass cuts the first form's item down, and the second the rest
            agree = codings(forms[first], forms[other]).agree(name)
            if not (agree and (pair := reconciled(found[first], found[other]))):
                raise mismatch([name], forms[other], forms[first])
            found[first], found[other] = pair
        for number, each in found.items():
            shared[number].append(each)
    return shared
