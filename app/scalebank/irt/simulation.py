"""Responses drawn from the item models."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from scalebank.errors import Refusal
from scalebank.irt.arrays import Flags, Floats, Indices
from scalebank.irt.items import Item
from scalebank.irt.models import Block, blocks
from scalebank.irt.parameters import Group
from scalebank.irt.responses import MISSING, Codes, Responses, Wide
from scalebank.irt.summed import category_codes

_CELLS_AT_ONCE = 1 << 15


def draw_theta(
    population: Group, persons: int, rng: np.random.Generator, mean: float | None, sd: float | None
) -> Floats:
    """From a normal distribution that is the population's, except where `mean` or `sd` is given."""
    return rng.normal(population.mean if mean is None else mean, population.sd if sd is None else sd, persons)


def simulate(
    items: Sequence[Item],
    theta: ArrayLike,
    *,
    rng: np.random.Generator | int,
    given: ArrayLike | None = None,
    persons: Sequence[str] | None = None,
    groups: Sequence[str] | None = None,
) -> Responses:
    """One person's responses for each theta, in the items' own codes. `rng` is a generator or a seed.

    `given` says who saw what. It is a boolean mask (persons, items), or each person's positions in
    `items` (persons, length) padded with -1, such as `booklets[assigned]`. Positions are never expanded
    to a cell for every person and item.
    """
    generator, abilities = np.random.default_rng(rng), np.asarray(theta, dtype=float)
    if abilities.ndim != 1 or not np.isfinite(abilities).all():
        raise Refusal("invalid_theta", "Give one finite theta for each person.")
    names = tuple(item.item for item in items)
    if given is None:
        cells = Wide(_every_cell(items, abilities, generator))
        return Responses(items=names, cells=cells, persons=persons, groups=groups)
    rows, columns = _cells(np.asarray(given), len(abilities), len(items))
    codes = _some_cells(items, abilities[rows], columns, generator)
    if persons is None:
        persons = [str(row + 1) for row in range(len(abilities))]
    return Responses.from_triples(rows, columns, codes, names, persons=persons, groups=groups)


def draw(probabilities: Floats, generator: np.random.Generator) -> Indices:
    """A category for each item and person: (I, K, N) -> (I, N)."""
    left = generator.random(probabilities[:, 0].shape)
    categories = np.zeros(left.shape, np.intp)
    for k in range(probabilities.shape[1] - 1):
        left -= probabilities[:, k]
        categories += left >= 0
    return categories


def _every_cell(items: Sequence[Item], theta: Floats, generator: np.random.Generator) -> Codes:
    codes = np.full((len(theta), len(items)), MISSING, np.int16)
    for block in blocks(items):
        lookup, step = _codes(items, block), 1 + _CELLS_AT_ONCE // len(block.a)
        for start in range(0, len(theta), step):
            rows = slice(start, start + step)
            categories = draw(block.probabilities(theta[rows]), generator)
            codes[rows, block.positions] = np.take_along_axis(lookup, categories, axis=1).T
    return codes


def _some_cells(
    items: Sequence[Item], theta: Floats, columns: Indices, generator: np.random.Generator
) -> Codes:
    """`theta` and `columns` hold a value for each cell."""
    codes = np.empty(len(columns), np.int16)
    for block in blocks(items):
        lookup, place = _codes(items, block), np.full(len(items), -1)
        place[block.positions] = np.arange(len(block.positions))
        inside = np.flatnonzero(place[columns] >= 0)
        for start in range(0, len(inside), _CELLS_AT_ONCE):
            cells = inside[start : start + _CELLS_AT_ONCE]
            which = place[columns[cells]]
            repeated = Block(block.family, cells, block.a[which], block.b[which], block.c[which])
            categories = draw(repeated.probabilities(theta[cells, None, None]), generator)
            codes[cells] = lookup[which, categories[:, 0]]
    return codes


def _codes(items: Sequence[Item], block: Block) -> Codes:
    """The lowest response code of each category: (I, K)."""
    return np.array([category_codes(items[i]) for i in block.positions], np.int16)


def _cells(given: Flags | Indices, persons: int, items: int) -> tuple[Indices, Indices]:
    if given.dtype.kind == "b" and given.shape == (persons, items):
        rows, columns = np.nonzero(given)
        return rows, columns
    if given.dtype.kind in "iu" and given.ndim == 2 and len(given) == persons and (given < items).all():
        rows, places = np.nonzero(given >= 0)
        return rows, given[rows, places].astype(np.intp)
    raise Refusal(
        "invalid_design",
        f"`given` must be a boolean mask of shape ({persons}, {items}), "
        f"or {persons} rows of item positions below {items}.",
    )
