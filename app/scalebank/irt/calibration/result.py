"""What a calibration found, and how far it can be trusted."""

import math
from dataclasses import dataclass

from scalebank.irt.calibration.grid import Grid
from scalebank.irt.calibration.plan import Weighting
from scalebank.irt.calibration.priors import Priors
from scalebank.irt.parameters import Parameters
from scalebank.irt.uncertainty import Uncertainty


@dataclass(frozen=True, slots=True)
class Problem:
    """`blocking` means that `items` must not be published or, where it names none, that nothing may be."""

    code: str
    items: tuple[str, ...]
    message: str
    blocking: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class Calibration(Parameters):
    """Estimated parameters.

    `uncertainty` includes the error of any fixed values, so it is unknown where theirs is.
    `own_uncertainty` is this sample's part alone: the error if the fixed values are taken as exact.
    """

    converged: bool
    covariance_valid: bool | None  # None when it was not computed
    own_uncertainty: Uncertainty
    log_likelihood: float
    log_prior: float
    n_persons: int  # those with an answer and a weight above 0, counted by any frequency weights
    n_parameters: int
    cycles: int
    grid: Grid
    priors: Priors  # those that applied to some parameter
    weighting: Weighting | None  # None where no weights applied
    reference_group: str | None  # as it was asked for
    fixed: tuple[str, ...]
    problems: tuple[Problem, ...]

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return math.log(self.n_persons) * self.n_parameters - 2 * self.log_likelihood

    def __repr__(self) -> str:
        return (
            f"<Calibration '{self.scale}': {len(self.items)} items, {self.n_persons} persons, "
            f"log-likelihood {self.log_likelihood:.3f}, converged={self.converged}, "
            f"problems={[problem.code for problem in self.problems]}>"
        )
