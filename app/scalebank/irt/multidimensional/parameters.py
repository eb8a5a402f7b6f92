"""Items with a slope on each dimension, their population, and their error."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from scalebank import limits
from scalebank.errors import Refusal, listing, repeated
from scalebank.irt import items as unidimensional
from scalebank.irt.arrays import Floats, Indices
from scalebank.irt.items import Model
from scalebank.irt.uncertainty import Uncertainty

DIMENSIONS = (2, 3)


@dataclass(frozen=True, slots=True)
class Item:
    """`a` has a slope for each dimension and `d` an intercept for each threshold. Coding is as in one."""

    item: str
    a: tuple[float, ...]
    d: tuple[float, ...]
    first_code: int = 0
    categories: tuple[int | None, ...] = ()
    coding: unidimensional.Item = field(init=False, repr=False, compare=False)
    """An item in one dimension that has the same categories, for whatever only reads responses."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "a", tuple(map(float, self.a)))
        object.__setattr__(self, "d", tuple(map(float, self.d)))
        if len(self.a) not in DIMENSIONS or not all(map(math.isfinite, self.values)):
            raise Refusal("invalid_parameters", f"Item '{self.item}' needs two or three finite slopes.")
        if any(low <= high for low, high in pairwise(self.d)):
            raise Refusal("invalid_parameters", f"The intercepts of item '{self.item}' must fall.")
        steps = tuple(range(len(self.d)))
        coding = unidimensional.Item(self.item, self.model, 1.0, steps, 0.0, self.first_code, self.categories)
        object.__setattr__(self, "coding", coding)
        object.__setattr__(self, "categories", coding.categories)

    @property
    def model(self) -> Model:
        return Model.TWO_PL if len(self.d) == 1 else Model.GRM

    @property
    def values(self) -> tuple[float, ...]:
        return (*self.a, *self.d)


@dataclass(frozen=True, eq=False)
class Population:
    """A normal distribution of theta."""

    mean: Floats
    covariance: Floats

    def __post_init__(self) -> None:
        try:
            object.__setattr__(self, "mean", np.array(self.mean, dtype=float))
            object.__setattr__(self, "covariance", np.array(self.covariance, dtype=float))
            square = self.covariance.shape == (len(self.mean),) * 2
            usable = square and np.allclose(self.covariance, self.covariance.T) and self.root.diagonal().all()
        except ValueError:
            usable = False
        if not (usable and np.isfinite(self.values).all()):
            raise Refusal(
                "invalid_population", "A population needs means and a positive definite covariance."
            )

    @staticmethod
    def standard(dimensions: int) -> Population:
        return Population(np.zeros(dimensions), np.eye(dimensions))

    @property
    def root(self) -> Floats:
        """L, such that mean + L z has this distribution when z is standard normal."""
        return np.linalg.cholesky(self.covariance).astype(np.float64)

    @property
    def values(self) -> Floats:
        return np.concatenate([self.mean, self.covariance[np.tril_indices(len(self.mean))]])

    @property
    def labels(self) -> list[str]:
        numbers = range(1, len(self.mean) + 1)
        return [f"mean{j}" for j in numbers] + [f"cov{j}{k}" for j in numbers for k in numbers[:j]]


def symmetric(lower: Floats, dimensions: int, offset: int = 0) -> Floats:
    """The matrix with this lower triangle, row by row. With `offset` -1 its diagonal is 1."""
    matrix, (rows, columns) = np.eye(dimensions), np.tril_indices(dimensions, offset)
    matrix[rows, columns] = matrix[columns, rows] = lower
    return matrix


def threshold_rows(items: Sequence[Item]) -> Indices:
    """For each threshold, the places of its slopes and its intercept among the items' values: (T, D + 1)."""
    rows, start = [], 0
    for item in items:
        slopes = range(start, start + len(item.a))
        rows += [[*slopes, slopes.stop + k] for k in range(len(item.d))]
        start += len(item.values)
    return np.array(rows, np.intp)


def with_values(items: Sequence[Item], values: Floats) -> tuple[Item, ...]:
    rest = iter(values.tolist())
    return tuple(
        Item(
            i.item, tuple(next(rest) for _ in i.a), tuple(next(rest) for _ in i.d), i.first_code, i.categories
        )
        for i in items
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Parameters:
    """`uncertainty` has a row for each of `values`: every item's, then the population's."""

    scale: str
    items: tuple[Item, ...]
    population: Population
    uncertainty: Uncertainty

    def __post_init__(self) -> None:
        limits.check(len(self.items), limits.MULTIDIMENSIONAL_ITEMS, "items in several dimensions")
        if twice := repeated(item.item for item in self.items):
            raise Refusal(
                "duplicate_item", f"'{self.scale}' lists {listing(twice)} twice. Keep one row each."
            )
        if other := [item.item for item in self.items if len(item.a) != self.dimensions]:
            message = (
                f"'{self.scale}' has {self.dimensions} dimensions. Give {listing(other)} a slope on each."
            )
            raise Refusal("invalid_parameters", message)

    @staticmethod
    def of(
        items: Iterable[Item],
        *,
        scale: str,
        population: Population | None = None,
        exact: bool = False,
    ) -> Parameters:
        """Unless they are `exact`, their error is unknown. The population is by default standard."""
        if not (listed := tuple(items)):
            raise Refusal("invalid_parameters", f"'{scale}' has no items.")
        population = population or Population.standard(len(listed[0].a))
        size = sum(len(item.values) for item in listed) + len(population.values)
        unknown = Uncertainty.unknown(
            size, f"no_covariance:{scale}", f"'{scale}' has no covariance matrix and was not declared exact."
        )
        return Parameters(
            scale=scale,
            items=listed,
            population=population,
            uncertainty=Uncertainty(size) if exact else unknown,
        )

    def with_covariance(
        self, labels: Sequence[str], matrix: Floats, samples: Iterable[str] = ()
    ) -> Parameters:
        """`labels` names the matrix's rows. Slopes of 0 and the population's moments may be left out."""
        row_of, own = {label: row for row, label in enumerate(labels)}, self.labels
        estimated = np.flatnonzero(self.values[: -len(self.population.values)]).tolist()
        if absent := [own[row] for row in estimated if own[row] not in row_of]:
            raise Refusal(
                "invalid_covariance", f"The covariance of '{self.scale}' has no row {listing(absent)}."
            )
        rows = [row_of.get(label, -1) for label in own]
        covariance = np.pad(matrix, (0, 1))[np.ix_(rows, rows)]
        # Equal matrices do not make two calibrations one source of error; equal estimates do.
        names = [*samples] or [hashlib.sha256(self.values.tobytes()).hexdigest()]
        whole = Uncertainty.from_covariance(covariance, samples=names)
        return Parameters(scale=self.scale, items=self.items, population=self.population, uncertainty=whole)

    @property
    def dimensions(self) -> int:
        return len(self.population.mean)

    @cached_property
    def by_name(self) -> Mapping[str, Item]:
        return {item.item: item for item in self.items}

    @property
    def values(self) -> Floats:
        return np.concatenate([*(item.values for item in self.items), self.population.values])

    @property
    def labels(self) -> list[str]:
        of_items = [
            f"{item.item}:{name}{k}"
            for item in self.items
            for name, values in (("a", item.a), ("d", item.d))
            for k in range(1, len(values) + 1)
        ]
        return of_items + [f"all:{name}" for name in self.population.labels]

    def rows(self, names: Iterable[str]) -> Indices:
        ends = np.cumsum([len(item.values) for item in self.items]).tolist()
        spans = {i.item: range(end - len(i.values), end) for i, end in zip(self.items, ends, strict=True)}
        return np.array([row for name in names for row in spans[name]], np.intp)
