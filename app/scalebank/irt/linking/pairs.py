"""The candidate anchors' parameters on both sides, in the form that every method works on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from scalebank.irt.arrays import Flags, Floats, Indices
from scalebank.irt.factors import compute_variances
from scalebank.irt.items import Item
from scalebank.irt.linking.layout import Layout
from scalebank.irt.linking.matching import Matched
from scalebank.irt.linking.noise import Noise
from scalebank.irt.parameters import Group, Parameters
from scalebank.irt.transformation import Transformation
from scalebank.irt.uncertainty import Uncertainty

FEWEST_ANCHORS = 3
"""Any one anchor fits some link exactly, and of two that disagree nothing shows which has moved."""


@dataclass(frozen=True, eq=False)
class Side:
    """One scale's anchors in *standard units*, in which its population has mean 0 and SD 1.

    Rescaling a scale leaves these as they are, so it changes a link by exactly that rescaling.
    """

    parameters: Parameters
    population: Group
    items: tuple[Item, ...]
    rows: Indices
    values: Floats
    units: Floats  # d values / d the values in `parameters`

    @staticmethod
    def of(parameters: Parameters, anchors: Sequence[Matched], layout: Layout) -> Side:
        population = parameters.population
        items, spans = zip(*anchors, strict=True)
        rows = np.fromiter(chain.from_iterable(map(spans.__getitem__, layout.order)), np.intp, len(layout))
        given = parameters.values[rows]
        units = population.sd**-layout.power
        return Side(
            parameters, population, items, rows, (given - population.mean * layout.location) * units, units
        )

    @property
    def uncertainty(self) -> Uncertainty:
        return self.parameters.uncertainty.take(self.rows).scaled(self.units)

    @property
    def unknown(self) -> Flags:
        """The values with an error of unknown size."""
        unknown = np.zeros(len(self.rows), bool)
        for source, loadings in self.parameters.uncertainty.loadings.items():
            if source.unknown:
                unknown |= compute_variances(loadings[self.rows]) > 0
        return unknown

    def carry(self, jacobian: Floats) -> Uncertainty:
        """The error of a function of `values`."""
        by_parameters = np.zeros((len(jacobian), self.parameters.uncertainty.size))
        by_parameters[:, self.rows] = jacobian * self.units
        return self.parameters.uncertainty.through(by_parameters)


@dataclass(frozen=True, eq=False)
class Pairs:
    """`values` (2 N) are the source's, then the target's, each in `layout` and in standard units."""

    names: tuple[str, ...]
    layout: Layout
    source: Side
    target: Side
    values: Floats

    @staticmethod
    def of(source: Parameters, target: Parameters, anchors: Sequence[tuple[Matched, Matched]]) -> Pairs:
        ours, theirs = zip(*anchors, strict=True)
        layout = Layout.of([item for item, _ in ours])
        sides = Side.of(source, ours, layout), Side.of(target, theirs, layout)
        names = tuple([item.item for item, _ in ours])
        return Pairs(names, layout, *sides, np.concatenate([side.values for side in sides]))

    @property
    def scales(self) -> str:
        """For a message."""
        return "'{}' and '{}'".format(*self.scale_names)

    @property
    def scale_names(self) -> tuple[str, str]:
        return self.source.parameters.scale, self.target.parameters.scale

    @cached_property
    def slope_ratio(self) -> float | None:
        """A, if it is not estimated: between Rasch or partial credit scales it is the ratio of the slopes."""
        source, target = (common_slope(side.items) for side in (self.source, self.target))
        return None if source is None or target is None else source / target

    @cached_property
    def noise(self) -> Noise:
        return Noise([self.source.uncertainty, self.target.uncertainty])

    @cached_property
    def known(self) -> Flags:
        """The anchors none of whose values has an error of unknown size."""
        known: Flags = np.bincount(self.layout.owner, self.source.unknown | self.target.unknown) == 0
        return known

    def error_known(self, anchors: Flags) -> bool:
        """Whether the joint error of these anchors' values is known."""
        return bool(self.known[anchors].all()) and not self.noise.shares_persons

    @cached_property
    def to_scales(self) -> Floats:
        return standard_to_scales(self.source, self.target)

    def transformation(self, constants: Floats, uncertainty: Uncertainty) -> Transformation:
        return transformation_between(self.source, self.target, constants, uncertainty, self.slope_ratio)


def carry(sides: Sequence[Side], jacobian: Floats) -> Uncertainty:
    """The error of a function of the sides' values, one side's after another's."""
    error, start = Uncertainty(len(jacobian)), 0
    for side in sides:
        error += side.carry(jacobian[:, start : (start := start + len(side.rows))])
    return error


def standard_to_scales(source: Side, target: Side) -> Floats:
    """The derivative of the scales' own (A, B) by the constants in standard units."""
    ratio = target.population.sd / source.population.sd
    return np.array([[ratio, 0], [-ratio * source.population.mean, target.population.sd]])


def transformation_between(
    source: Side, target: Side, constants: Floats, uncertainty: Uncertainty, slope_ratio: float | None
) -> Transformation:
    """From constants in standard units. `uncertainty` is already in the scales' own."""
    A, B = (standard_to_scales(source, target) @ constants).tolist()
    return Transformation(
        source=source.parameters.scale,
        target=target.parameters.scale,
        A=slope_ratio or A,
        B=B + target.population.mean,
        uncertainty=uncertainty,
    )


def common_slope(items: Sequence[Item]) -> float | None:
    """The slope of Rasch and partial credit items that all have the same one."""
    if not all(item.model.fixed_slope for item in items):
        return None
    slopes = sorted(item.a for item in items)
    return slopes[0] if slopes[-1] - slopes[0] <= 1e-9 * slopes[0] else None
