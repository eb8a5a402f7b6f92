"""Marginal maximum likelihood calibration in one dimension.

`plan` decides what is estimated from whom, and `layout` makes that a vector. `likelihood` gives
its value and gradient on a `grid`; `expansion` gives a step, which `ascent` accelerates and safeguards.
`covariance` inverts the observed information (`louis`), and `problems` says what cannot be trusted.
"""

from scalebank.irt.calibration.ascent import MAX_CYCLES, TOLERANCE
from scalebank.irt.calibration.calibrator import Calibrator, calibrate
from scalebank.irt.calibration.grid import Grid
from scalebank.irt.calibration.plan import Weighting
from scalebank.irt.calibration.priors import Beta, LogitNormal, LogNormal, Normal, Priors
from scalebank.irt.calibration.result import Calibration, Problem
from scalebank.irt.parameters import SetAside

__all__ = [
    "MAX_CYCLES",
    "TOLERANCE",
    "Beta",
    "Calibration",
    "Calibrator",
    "Grid",
    "LogNormal",
    "LogitNormal",
    "Normal",
    "Priors",
    "Problem",
    "SetAside",
    "Weighting",
    "calibrate",
]
