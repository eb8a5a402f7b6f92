"""The mean and SD of a population on a scale, and their error."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scalebank import limits
from scalebank.errors import Refusal
from scalebank.irt.arrays import Floats, Indices
from scalebank.irt.curves import information
from scalebank.irt.linking.solver import inverse_if_definite
from scalebank.irt.parameters import Group, Parameters, pooled
from scalebank.irt.patterns import Patterns, log_probability_table
from scalebank.irt.responses import Responses
from scalebank.irt.uncertainty import Uncertainty

_SPAN = 6.0


def pooled_moments(parameters: Parameters, positions: Sequence[int]) -> tuple[Group, Uncertainty]:
    """The mixture of some of the groups, and the error of its (mean, SD)."""
    groups = [parameters.groups[position] for position in positions]
    whole, jacobian = pooled(groups), np.zeros((2, len(parameters.groups), 2))
    for position, group in zip(positions, groups, strict=True):
        by_moments = np.array([[whole.sd, 0], [group.mean - whole.mean, group.sd]]) / whole.sd
        jacobian[:, position] = by_moments * group.persons / whole.persons
    return whole, parameters.uncertainty.take(parameters.group_rows).through(jacobian.reshape(2, -1))


def pooled_population(parameters: Parameters) -> Parameters:
    """No items, and all the groups as one."""
    whole, error = pooled_moments(parameters, range(len(parameters.groups)))
    return Parameters(scale=parameters.scale, items=(), groups=(whole,), uncertainty=error)


@dataclass(frozen=True, eq=False)
class LatentMoments:
    """`influence` (persons, 2) is each person's part in the error of (mean, SD), given the items.

    `weights` are 0 for those who answered nothing.
    """

    group: Group
    weights: Floats
    influence: Floats


def latent_moments(parameters: Parameters, responses: Responses, rows: Indices) -> LatentMoments:
    """By marginal maximum likelihood with the items held fixed, so that neither the shrinkage nor the
    noise of individual scores enters the SD. Newton's method on (mean, log SD)."""
    patterns = Patterns.of(responses, parameters.items, rows=rows)
    weights = np.where(patterns.answered, 1.0 if responses.weights is None else responses.weights[rows], 0.0)
    if not weights.any():
        raise Refusal("no_common_items", f"The responses for '{parameters.scale}' answer none of its items.")
    mean, sd = parameters.population.mean, parameters.population.sd
    for _ in range(100):
        scores, observed = _derivatives(parameters, patterns, weights, mean, sd)
        inverse = inverse_if_definite(observed)
        step = (np.eye(2) / weights.sum() if inverse is None else inverse) @ scores.sum(axis=0)
        if inverse is not None and np.abs(step).max() < 1e-7:
            return LatentMoments(Group("all", mean, sd, float(weights.sum())), weights, sd * scores @ inverse)
        step /= max(1.0, 2 * np.abs(step).max())
        mean, sd = mean + sd * float(step[0]), sd * math.exp(step[1])
        if not 0.02 < sd / parameters.population.sd < 50:
            break
    raise Refusal(
        "link_not_converged",
        f"The responses do not determine the persons' mean and SD on '{parameters.scale}'. "
        "Use more persons or more items, and check that the responses are scored as the items were.",
    )


def _derivatives(
    parameters: Parameters, patterns: Patterns, weights: Floats, mean: float, sd: float
) -> tuple[Floats, Floats]:
    """Each person's weighted score (persons, 2) and the observed information, by (mean / SD, log SD)."""
    sharpest = information(parameters.items, mean + sd * np.linspace(-4, 4, 33)).sum(axis=0).max()
    points = min(limits.GRID_POINTS, 41 + math.ceil(2 * _SPAN * sd * math.sqrt(sharpest)))
    z = np.linspace(-_SPAN, _SPAN, points)
    table, moments = log_probability_table(parameters.items, mean + sd * z), np.empty((len(weights), 4))
    for rows, posterior, _ in patterns.posteriors(table, -(z**2) / 2):
        moments[rows] = posterior @ z[:, None] ** np.arange(1, 5)
    m1, m2, m3, m4 = moments.T
    cross = weights @ (2 * m1 - m3 + m1 * m2)
    diagonal = weights @ (1 - m2 + m1**2), weights @ (2 * m2 - m4 + m2**2)
    observed = np.array([[diagonal[0], cross], [cross, diagonal[1]]], dtype=float)
    return weights[:, None] * np.column_stack([m1, m2 - 1]), observed
