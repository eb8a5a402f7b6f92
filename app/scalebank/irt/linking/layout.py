"""Where each item's values lie in one flat vector, so that whole sets of items move in one operation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from scalebank.irt.arrays import Floats, Indices
from scalebank.irt.items import Item, Model
from scalebank.irt.models import GUESSING, Family, family_of


@dataclass(frozen=True, eq=False)
class Shape:
    """Items of one family and size. `rows` (I, P) index their values: a, each b, then c for the 3PL."""

    family: Family
    thresholds: int
    items: Indices
    rows: Indices


@dataclass(frozen=True, eq=False)
class Layout:
    """`owner` is the item of each value. `slope` and `location` are 1 for an a and for a b, else 0."""

    count: int
    shapes: tuple[Shape, ...]
    owner: Indices
    slope: Floats
    location: Floats

    @staticmethod
    def of(items: Sequence[Item]) -> Layout:
        """The values are ordered by shape, and within a shape as the items are."""
        return _layout(tuple([(item.model, len(item.b)) for item in items]))

    def __len__(self) -> int:
        return len(self.owner)

    @cached_property
    def order(self) -> list[int]:
        """The items by shape: for a layout made by `of`, the order of their values."""
        return [position for shape in self.shapes for position in shape.items.tolist()]

    @cached_property
    def power(self) -> Floats:
        """A transformation multiplies each value by this power of A."""
        return self.location - self.slope

    @cached_property
    def doubled(self) -> Layout:
        """Two sets of these items, one after the other."""
        return Layout.joined([self, self])

    @staticmethod
    def joined(layouts: Sequence[Layout]) -> Layout:
        """The layouts' items, and their values, one layout after another."""
        parts: dict[tuple[Family, int], list[tuple[Indices, Indices]]] = {}
        owners, count, size = [], 0, 0
        for layout in layouts:
            for shape in layout.shapes:
                places = shape.items + count, shape.rows + size
                parts.setdefault((shape.family, shape.thresholds), []).append(places)
            owners.append(layout.owner + count)
            count, size = count + layout.count, size + len(layout)
        shapes = (
            Shape(*kind, *map(np.concatenate, zip(*places, strict=True))) for kind, places in parts.items()
        )
        slope = np.concatenate([layout.slope for layout in layouts])
        location = np.concatenate([layout.location for layout in layouts])
        return Layout(count, tuple(shapes), np.concatenate(owners), slope, location)

    def moved(self, values: Floats, A: Floats | float, B: Floats | float) -> Floats:
        """a / A, A b + B and c. A and B are numbers, or have an entry for each value."""
        return values * A**self.power + B * self.location

    def slopes(self, values: Floats) -> Floats:
        return np.bincount(self.owner, values * self.slope).astype(float, copy=False)

    @cached_property
    def thresholds(self) -> Floats:
        return np.bincount(self.owner, self.location).astype(float, copy=False)

    def difficulties(self, values: Floats) -> Floats:
        """Each item's mean b."""
        return np.bincount(self.owner, values * self.location) / self.thresholds


@lru_cache(maxsize=16)
def _layout(kinds: tuple[tuple[Model, int], ...]) -> Layout:
    """Cached, since a bootstrap or a study links items of the same kinds many times."""
    members: dict[tuple[Family, int], list[int]] = {}
    for position, (model, thresholds) in enumerate(kinds):
        members.setdefault((family_of(model, thresholds), thresholds), []).append(position)
    shapes, size = [], 0
    for (family, thresholds), positions in members.items():
        width = 1 + thresholds + (family is GUESSING)
        rows = np.arange(size, size := size + width * len(positions)).reshape(-1, width)
        shapes.append(Shape(family, thresholds, np.array(positions), rows))
    owner, slope, location = np.empty(size, np.intp), np.zeros(size), np.zeros(size)
    for shape in shapes:
        owner[shape.rows] = shape.items[:, None]
        slope[shape.rows[:, 0]] = location[shape.rows[:, 1 : 1 + shape.thresholds]] = 1
    return Layout(len(kinds), tuple(shapes), owner, slope, location)
