"""From responses to theta, and from theta to responses."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from scalebank.errors import Refusal
from scalebank.irt.arrays import Floats, Indices, Progress
from scalebank.irt.models import GRADED
from scalebank.irt.multidimensional import quadrature
from scalebank.irt.multidimensional.parameters import Item, Parameters, threshold_rows
from scalebank.irt.patterns import Patterns
from scalebank.irt.responses import Responses, Wide, row_blocks
from scalebank.irt.scoring.persons import answers_to
from scalebank.irt.simulation import draw
from scalebank.irt.summed import category_codes

_AT_THE_RIM = 1e-4  # a posterior probability
_BETWEEN_CENTRES = 2.0  # SDs; persons share a few balls
_MOST_MOVES = 20


@dataclass(frozen=True, eq=False, kw_only=True)
class Scores:
    """`theta` and `se` are (persons, D), and NaN for a person with no answers."""

    scale: str
    persons: Sequence[str]
    theta: Floats
    se: Floats
    answered: Indices


def score(
    responses: object,
    parameters: Parameters,
    *,
    items: Sequence[str] | None = None,
    ignore: Collection[str] = (),
    progress: Progress | None = None,
) -> Scores:
    """The posterior's mean and SD on each dimension, with the parameters' population as the prior."""
    set_aside = [entry.item for entry in getattr(parameters, "set_aside", ())]
    data, _ = answers_to(responses, items, parameters.by_name, parameters.scale, {*ignore, *set_aside})
    patterns = Patterns.of(data, [item.coding for item in parameters.items])
    theta, se = _posterior_moments(patterns, parameters, progress)
    return Scores(
        scale=parameters.scale,
        persons=[data.person(row) for row in range(len(data))],
        theta=theta,
        se=se,
        answered=patterns.answered,
    )


def _posterior_moments(
    patterns: Patterns, parameters: Parameters, progress: Progress | None
) -> tuple[Floats, Floats]:
    """Nodes fill a ball. A posterior that reaches its rim is found again, on a ball moved towards it."""
    mean, root = parameters.population.mean, parameters.population.root
    shapes, values = quadrature.shapes(parameters.items), parameters.values
    whitened, slopes = values.copy(), threshold_rows(parameters.items)[:, :-1]
    whitened[slopes] = values[slopes] @ root
    nodes = quadrature.suitable_nodes(shapes, whitened, parameters.dimensions)
    if nodes.coarse:
        raise Refusal("grid_too_coarse", f"'{parameters.scale}' has too many items. Keep those of one form.")
    theta, se = np.full((2, len(patterns), parameters.dimensions), np.nan)
    pending, done = {(0.0,) * parameters.dimensions: np.flatnonzero(patterns.answered).tolist()}, 0
    for _ in range(_MOST_MOVES):
        balls, pending = pending, defaultdict(list)
        for centre, members in balls.items():
            z = nodes.z + np.array(centre)[:, None]
            offsets = root @ z
            table = quadrature.log_probability_table(shapes, values, mean[:, None] + offsets)
            for rows, posterior in _posteriors(patterns, np.array(members, np.intp), table, z):
                first, second = posterior @ offsets.T, posterior @ (offsets**2).T
                theta[rows], se[rows] = mean + first, np.sqrt(second - first**2)
                outside = posterior @ nodes.rim > _AT_THE_RIM
                centres = _BETWEEN_CENTRES * np.round(posterior[outside] @ z.T / _BETWEEN_CENTRES)
                for row, nearer in zip(rows[outside], map(tuple, centres), strict=True):
                    if nearer != centre:
                        pending[nearer].append(row)
                done += len(rows)
                if progress:
                    progress(min(1.0, done / len(patterns)))
    return theta, se


def _posteriors(
    patterns: Patterns, rows: Indices, table: Floats, z: Floats
) -> Iterator[tuple[Indices, Floats]]:
    """For each block of `rows`, their posteriors under a standard normal z: (n, Q)."""
    log_prior = -(z**2).sum(axis=0) / 2
    for some, part in quadrature.in_parts(patterns.take(rows), len(log_prior)):
        for block, posterior, _ in part.posteriors(table, log_prior):
            yield rows[some][block], posterior


def simulate(items: Sequence[Item], theta: ArrayLike, *, rng: np.random.Generator | int) -> Responses:
    """Everyone's response to every item, for theta (persons, D). `rng` is a generator or a seed."""
    generator, abilities = np.random.default_rng(rng), np.asarray(theta, dtype=float)
    if {(len(item.a),) for item in items} != {abilities.shape[1:]} or not np.isfinite(abilities).all():
        raise Refusal("invalid_theta", "Give each person a finite theta on each of the items' dimensions.")
    values = np.concatenate([item.values for item in items])
    codes = np.empty((len(abilities), len(items)), np.int16)
    for shape in quadrature.shapes(items):
        lookup = np.array([category_codes(items[i].coding) for i in shape.positions])
        for rows in row_blocks(len(abilities), 1024):
            p = np.exp(GRADED.log_probabilities(shape.predictors(values, abilities[rows].T)))
            codes[rows, shape.positions] = np.take_along_axis(lookup, draw(p, generator), axis=1).T
    return Responses(items=tuple(item.item for item in items), cells=Wide(codes))
