"""Chains of links, averages of routes, and loops (Battauz, 2013)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
lazy from scipy.optimize import minimize

from scalebank.errors import Refusal
from scalebank.irt.arrays import Floats
from scalebank.irt.linking.evidence import wald
from scalebank.irt.parameters import Group
from scalebank.irt.transformation import Transformation
from scalebank.irt.uncertainty import Uncertainty

_NO_VARIANCE, _NO_GAP = 1e-10, 1e-6
_STANDARD = Group()


def chain(links: Sequence[Transformation]) -> Transformation:
    """The first link, then the second, and so on. Links that share a calibration keep their correlation."""
    if not links:
        raise Refusal("no_route", "A chain needs at least one link.")
    return reduce(Transformation.then, links)


@dataclass(frozen=True, slots=True)
class Average:
    transformation: Transformation
    weights: tuple[float, ...]


def average(routes: Sequence[Transformation], weights: Sequence[float] | None = None) -> Average:
    """The bisector: route p counts w_p / sqrt(1 + A_p^2), so averaging the inverses gives the inverse.

    By default the weights minimise Var A + Var B, or are equal where the error is not known.
    """
    if len({(route.source, route.target) for route in routes}) != 1:
        raise Refusal(
            "scales_do_not_meet", "Routes to average need one source and one target. Reverse the others."
        )
    constants = np.array([(route.A, route.B) for route in routes])
    error = Uncertainty.stack([route.uncertainty for route in routes])
    given = _best_weights(constants, error.covariance) if weights is None else np.array(weights, dtype=float)
    if given.shape != (len(routes),) or not (given.min() >= 0 and 0 < given.sum() < np.inf):
        raise Refusal("invalid_option", "Give a weight of 0 or more for each route, and not all 0.")
    (A, B), jacobian = _bisector(constants, given)
    source, target, uncertainty = routes[0].source, routes[0].target, error.through(jacobian)
    mean = Transformation(source=source, target=target, A=float(A), B=float(B), uncertainty=uncertainty)
    return Average(mean, tuple((given / given.sum()).tolist()))


def _bisector(constants: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The average (2,) of `constants` (routes, 2), and its Jacobian (2, 2 routes)."""
    A = constants[:, 0]
    shares = weights / np.sqrt(1 + A**2)
    shares /= shares.sum()
    mean = constants[0] + shares @ (constants - constants[0])
    jacobian = np.kron(shares, np.eye(2)).astype(float)
    jacobian[:, ::2] -= (constants - mean).T * shares * A / (1 + A**2)
    return mean, jacobian


def _best_weights(constants: Floats, covariance: Floats | None) -> Floats:
    equal = np.full(len(constants), 1 / len(constants))
    if covariance is None or len(constants) == 1 or not covariance.any():
        return equal

    def variance(weights: Floats) -> float:
        jacobian = _bisector(constants, weights + 1e-300)[1]
        return float(np.trace(jacobian @ covariance @ jacobian.T) / np.trace(covariance))

    whole = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    found = minimize(
        variance, equal, method="SLSQP", bounds=[(0, 1)] * len(equal), constraints=whole, tol=1e-12
    )
    return np.asarray(found.x).clip(0) if found.fun < variance(equal) * (1 - 1e-6) else equal


@dataclass(frozen=True, slots=True)
class LoopTest:
    """Wald's test of A = 1 and B = 0. `reason` says why there is none."""

    statistic: float | None = None
    df: int | None = None
    p: float | None = None
    reason: str | None = None


def loop_test(around: Transformation, population: Group = _STANDARD) -> LoopTest:
    """Whether a chain that ends where it began is the identity, within its error.

    `around.sampled` tests against sampling alone. `population` sets what counts as no gap on this scale.
    """
    if around.source != around.target:
        raise Refusal(
            "scales_do_not_meet", f"A chain from '{around.source}' to '{around.target}' is no loop."
        )
    standard = np.array([[1, 0], [population.mean / population.sd, 1 / population.sd]])
    gap, error = standard @ (around.A - 1, around.B), around.uncertainty.through(standard)
    sampling, covariance = error.only("sampling").covariance, error.covariance
    if sampling is None or covariance is None:
        return LoopTest(reason=error.why_unknown)
    if np.abs(gap).max() < _NO_GAP and np.trace(sampling) < _NO_VARIANCE:
        return LoopTest(reason="The loop closes by algebra, whatever the data.")
    if test := wald(gap, covariance, _NO_VARIANCE):
        return LoopTest(test.statistic, test.df, test.p)
    return LoopTest(reason="The links have no error, so any gap around the loop is real.")
