"""The four estimators of theta, each from sums of item curves at equally spaced nodes.

An estimator answers NaN for a person whose estimate lies beyond the nodes, and an infinity for one whose
likelihood is highest in the limit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from scalebank.errors import Refusal
from scalebank.irt import lattice
from scalebank.irt.arrays import Floats
from scalebank.irt.indicator import cell_offsets
from scalebank.irt.items import Item
from scalebank.irt.models import blocks
from scalebank.irt.parameters import Group
from scalebank.irt.patterns import log_probability_table
from scalebank.irt.scoring import peaks

_NEGLIGIBLE, _NEGLIGIBLE_AT_EDGE = -28.0, -20.0  # logs of a density over its peak
_SIGNIFICANT = 1.92  # half the 95% point of chi-squared


class ScoringMethod(StrEnum):
    EAP = "eap"
    MAP = "map"
    ML = "ml"
    WLE = "wle"

    @classmethod
    def _missing_(cls, value: object) -> ScoringMethod:
        if (name := str(value).strip().upper()) in cls.__members__:
            return cls[name]
        raise Refusal("unknown_method", f"There is no scoring method '{value}'. Use one of {', '.join(cls)}.")


@dataclass(frozen=True, eq=False)
class Grid:
    """Nodes at `standard` SDs from the population's mean."""

    standard: Floats
    population: Group

    @cached_property
    def theta(self) -> Floats:
        return self.population.mean + self.population.sd * self.standard

    @cached_property
    def powers(self) -> Floats:
        """Of `standard`, from 0 to 2: (3, Q)."""
        return np.array([np.ones(len(self.standard)), self.standard, self.standard**2])

    @property
    def step(self) -> float:
        return self.population.sd * float(self.standard[len(self.standard) // 2 + 1])

    def at(self, position: Floats) -> Floats:
        return self.population.mean + self.step * (position - len(self.standard) // 2)


def tabulate(method: ScoringMethod, items: Sequence[Item], theta: Floats) -> Floats:
    """What the method sums over a person's cells: (cells, curves, Q).

    That is the log-probability. WLE adds the item's information I and Warm's J = sum_k P_k' P_k'' / P_k.
    """
    log_probabilities = log_probability_table(items, theta)
    if method is not ScoringMethod.WLE:
        return log_probabilities[:, None]
    offsets = cell_offsets(items)
    table = np.empty((offsets[-1], 3, len(theta)))
    table[:, 0] = log_probabilities
    for block in blocks(items):
        size = block.b.shape[1]
        cells, gradient = offsets[block.positions, None] + np.arange(size + 1), block.theta_gradient(theta)
        slope = np.exp(log_probabilities[cells]) * gradient
        bend = block.family.hessian(block.predictors(theta), slope)[:, :size, :size].sum(axis=(1, 2))
        table[cells, 1] = (slope * gradient).sum(axis=1)[:, None]
        table[cells, 2] = ((slope * gradient**2).sum(axis=1) + block.a[:, None] ** 2 * bend)[:, None]
    return table


def limit_table(items: Sequence[Item]) -> Floats:
    """Each cell's probability as theta goes to minus and to plus infinity: (cells, 2)."""
    offsets, c = cell_offsets(items), np.array([item.c for item in items])
    low_end = np.array([item.a < 0 for item in items], np.intp)
    limit = np.zeros((offsets[-1], 2))
    limit[offsets[:-1], low_end], limit[offsets[:-1] + 1, low_end] = 1 - c, c
    limit[offsets[1:] - 1, 1 - low_end] = 1
    return limit


def step(method: ScoringMethod, demand: Floats) -> Floats:
    return (lattice.step_to_integrate if method is ScoringMethod.EAP else lattice.step_to_interpolate)(demand)


def posterior_mean(log_likelihood: Floats, grid: Grid) -> tuple[Floats, Floats]:
    """EAP and the posterior SD (Bock and Mislevy, 1982). It overwrites `log_likelihood` (N, Q)."""
    log_density = log_likelihood
    log_density -= grid.powers[2] / 2
    peak = log_density.max(axis=1, keepdims=True)
    inside = np.maximum(log_density[:, 0], log_density[:, -1]) < peak[:, 0] + _NEGLIGIBLE_AT_EDGE
    # Exponentials are the dearest step, so they are taken only at nodes that matter to someone.
    (reached,) = (log_density > peak + _NEGLIGIBLE).any(axis=0).nonzero()
    near = slice(reached[0], reached[-1] + 1)
    density = log_density[:, near]
    density -= peak
    np.exp(density.clip(2 * _NEGLIGIBLE, 0.0, out=density), out=density)
    mass, first, second = grid.powers[:, near] @ density.T
    mean = np.where(inside, first / mass, np.nan)
    sd = np.sqrt(np.maximum(second / mass - mean**2, 0))
    return grid.population.mean + grid.population.sd * mean, grid.population.sd * sd


def posterior_mode(log_likelihood: Floats, grid: Grid) -> tuple[Floats, Floats]:
    """MAP. Its SE is the inverse root of the log posterior's curvature."""
    return _maximum(log_likelihood - grid.standard**2 / 2, grid)


def maximum_likelihood(log_likelihood: Floats, grid: Grid, limits: Floats) -> tuple[Floats, Floats]:
    """ML, given the log-likelihood's two limits (N, 2). Its SE is the inverse root of the curvature.

    Guessing can leave the likelihood highest in a limit. Its highest finite peak is then the estimate,
    unless a likelihood-ratio test at 5% prefers the limit.
    """
    persons, side = np.arange(len(limits)), limits.argmax(axis=1)
    limit = limits[persons, side]
    no_higher = log_likelihood.max(axis=1) < limit + peaks.TIE
    levelled = no_higher & (np.abs(log_likelihood[persons, -side] - limit) < peaks.TIE)
    theta, se = _maximum(log_likelihood, grid, _SIGNIFICANT * levelled)
    theta[levelled & np.isnan(theta)], theta[no_higher & ~levelled] = np.inf, np.nan
    return theta, se


def weighted_likelihood(sums: Floats, grid: Grid) -> tuple[Floats, Floats]:
    """WLE, the root of l' + J / 2I (Warm, 1989) at which its integral is highest. Its SE is 1 / sqrt(I)."""

    def derivatives(values: Floats) -> tuple[Floats, Floats]:
        information = np.maximum(values[:, 1, 0], 1e-300)
        ratio = values[:, 2, 0] / information
        by_node = (values[:, 2, 1] - ratio * values[:, 1, 1]) / information
        return values[:, 0, 1] + ratio * half_step, values[:, 0, 2] + by_node * half_step

    half_step = grid.step / 2
    grid_information = np.maximum(sums[:, 1], 1e-300)
    correction = sums[:, 2] / grid_information * half_step
    log_likelihood, integral = sums[:, 0], np.cumsum(correction, axis=1)
    objective = log_likelihood + integral - correction / 2
    position, values = peaks.highest(objective, sums, derivatives)
    peak_information = np.maximum(values[:, 1, 0], 1e-300)
    return grid.at(position), 1 / np.sqrt(peak_information)


def _maximum(objective: Floats, grid: Grid, allowance: Floats | float = 0.0) -> tuple[Floats, Floats]:
    position, values = peaks.highest(
        objective, objective[:, None], lambda v: (v[:, 0, 1], v[:, 0, 2]), allowance
    )
    curvature = np.maximum(-values[:, 0, 2], 1e-300)
    return grid.at(position), grid.step / np.sqrt(curvature)
