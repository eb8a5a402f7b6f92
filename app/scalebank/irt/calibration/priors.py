"""Priors on item parameters. With any of them, the estimate is the marginal posterior mode."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betaln

from scalebank.errors import Refusal
from scalebank.irt.arrays import Floats

Terms = tuple[Floats, Floats, Floats]
"""A log density at each value, its derivative, and minus its second derivative."""


def _require(prior: object, holds: bool, what: str) -> None:
    if not holds:
        raise Refusal("invalid_prior", f"The prior {prior} cannot be used. Give it {what}.")


@dataclass(frozen=True, slots=True)
class Normal:
    mean: float
    sd: float

    def __post_init__(self) -> None:
        _require(self, math.isfinite(self.mean) and 0 < self.sd < math.inf, "a finite mean and an SD above 0")

    def terms(self, x: Floats) -> Terms:
        z = (x - self.mean) / self.sd
        return (
            -(z**2) / 2 - math.log(self.sd * math.sqrt(math.tau)),
            -z / self.sd,
            np.full_like(x, self.sd**-2),
        )


@dataclass(frozen=True, slots=True)
class LogNormal:
    """The density of a slope whose logarithm has this mean and SD. It rules out negative slopes."""

    mean: float
    sd: float

    def __post_init__(self) -> None:
        Normal(self.mean, self.sd)

    def terms(self, x: Floats) -> Terms:
        log_x = np.log(x)
        value, slope, curvature = Normal(self.mean, self.sd).terms(log_x)
        return value - log_x, (slope - 1) / x, (curvature + slope - 1) / x**2


@dataclass(frozen=True, slots=True)
class Beta:
    alpha: float
    beta: float

    def __post_init__(self) -> None:
        _require(self, 1 <= self.alpha < math.inf and 1 <= self.beta < math.inf, "two shapes of 1 or more")

    def terms(self, x: Floats) -> Terms:
        right, wrong = self.alpha - 1, self.beta - 1
        value = right * np.log(x) + wrong * np.log1p(-x) - betaln(self.alpha, self.beta)
        return value, right / x - wrong / (1 - x), right / x**2 + wrong / (1 - x) ** 2


@dataclass(frozen=True, slots=True)
class LogitNormal:
    """A normal density of logit(c). The mode is sought on that scale, as in R's mirt."""

    mean: float
    sd: float

    def __post_init__(self) -> None:
        Normal(self.mean, self.sd)

    def terms(self, x: Floats) -> Terms:
        value, slope, curvature = Normal(self.mean, self.sd).terms(np.log(x / (1 - x)))
        stretch = 1 / (x * (1 - x))
        return value, slope * stretch, (curvature + slope * (1 - 2 * x)) * stretch**2


@dataclass(frozen=True, slots=True, kw_only=True)
class Priors:
    """`intercept` is on each `-a b`, and `guessing` on the 3PL's c. `None` is no prior."""

    slope: Normal | LogNormal | None = None
    intercept: Normal | None = None
    guessing: Beta | LogitNormal | None = Beta(5, 17)

    def __post_init__(self) -> None:
        _require(self, isinstance(self.slope, Normal | LogNormal | None), "a Normal or LogNormal slope")
        _require(self, isinstance(self.intercept, Normal | None), "a Normal intercept")
        _require(self, isinstance(self.guessing, Beta | LogitNormal | None), "Beta or LogitNormal guessing")

    @staticmethod
    def weak() -> Priors:
        """Enough to keep the estimates of a small sample finite, and too little to move a large one."""
        return Priors(slope=Normal(1.3, 1.0), intercept=Normal(0.0, 4.0))


def check_priors(priors: object) -> None:
    if not isinstance(priors, Priors):
        raise Refusal("invalid_prior", "Give priors as irt.Priors(...); Priors(guessing=None) has none.")
