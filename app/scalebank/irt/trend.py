"""A steady drift of one item over many waves, too slow for any one link to flag."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, ndtr

from scalebank.irt.arrays import Floats

# The same item is tested again after every wave. At this level, under 2% of stable items are ever
# reported in ten waves.
ALPHA = 0.0025
SMALLEST_TOTAL = 0.1  # in reference SDs


@dataclass(frozen=True, slots=True)
class Trend:
    """`slope` is the drift in difficulty for each wave, and `total` what it comes to by the last."""

    slope: float
    se: float
    p: float
    total: float

    @property
    def matters(self) -> bool:
        return self.p < ALPHA and abs(self.total) >= SMALLEST_TOTAL


def trend(
    waves: ArrayLike, shifts: ArrayLike, errors: ArrayLike, bank_shares: ArrayLike | None
) -> Trend | None:
    """The weighted regression of an item's difficulty on the wave, or None with too few waves.

    `shifts` compare the item in each of `waves` with its bank value, which is from wave 0. They all hold
    that value's error, so taking them as independent would turn one unlucky calibration into a trend. The
    bank value is therefore a point of its own, with `bank_shares` of each squared error as its variance.
    Without shares it is left out, and only the waves' differences count.
    """
    time, shift, variance = (
        np.asarray(waves, float),
        np.asarray(shifts, float),
        np.asarray(errors, float) ** 2,
    )
    if bank_shares is not None and len(time):
        of_bank = variance * np.asarray(bank_shares, float)
        time, shift = np.append(time, 0), np.append(shift, 0)
        variance = np.append(variance - of_bank, of_bank.mean())
    return _regression(time, shift, 1 / variance) if len(set(time.tolist())) >= 3 else None


def _regression(time: Floats, shift: Floats, weights: Floats) -> Trend:
    centred = time - np.average(time, weights=weights)
    precision = weights @ centred**2
    slope = weights @ (centred * shift) / precision
    misfit, df = weights @ (shift - np.average(shift, weights=weights) - slope * centred) ** 2, len(time) - 2
    # In large samples, items wander from wave to wave by more than sampling explains. That is no trend.
    dispersion = misfit / df if chdtrc(df, misfit) < 0.05 else 1.0
    se = np.sqrt(dispersion / precision)
    return Trend(float(slope), float(se), float(2 * ndtr(-abs(slope) / se)), float(slope * time.max()))
