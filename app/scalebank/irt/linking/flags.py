"""Which anchors a person should look at. Flags advise: nothing here removes an anchor from a link."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np
from scipy.special import chdtri, chndtrinc

from scalebank.errors import Refusal
from scalebank.irt.arrays import Flags, Floats
from scalebank.irt.linking.drift import Drift, Tester, size_forms
from scalebank.irt.linking.methods import Fit, fit
from scalebank.irt.linking.options import DEFAULT, LinkOptions
from scalebank.irt.linking.pairs import FEWEST_ANCHORS, Pairs

POWER = 0.8
_MOST_PROPOSALS = 200
_FEWEST_FOR_ROBUST_Z = 4


class Cause(StrEnum):
    DRIFT = "drift"
    ROBUST_Z = "robust_z"
    MISFIT = "misfit"
    SLOPE_NOT_POSITIVE = "slope_not_positive"
    IMPRECISE = "imprecise"


@dataclass(frozen=True, eq=False)
class Trial:
    """Every anchor against the default link on the anchors that `link` uses, less itself."""

    pairs: Pairs
    options: LinkOptions
    link: Fit
    drift: Drift

    @cached_property
    def forms(self) -> Floats:
        return size_forms(self.pairs, self.drift.others)

    @property
    def sizes(self) -> Floats:
        return np.sqrt(self.forms[:, 2, 2])

    @cached_property
    def critical(self) -> Floats:
        """The statistic's critical value; without a test, one that any discrepancy passes."""
        df = self.drift.df
        critical: Floats = np.where(df > 0, chdtri(df.clip(1), self.options.flag_alpha), 1e-9)
        return critical

    @property
    def badness(self) -> Floats:
        """Above 1 where the gap is both significant and large."""
        large: Floats = (self.sizes / self.options.flag_size) ** 2
        return np.minimum(self.drift.statistic / self.critical, large)

    @property
    def detectable(self) -> Floats:
        """The drift in difficulty that is large enough to flag, and significant with probability `POWER`."""
        df = self.drift.df
        noncentrality = np.zeros(len(df))
        for value in np.unique(df[df > 0]):
            noncentrality[df == value] = chndtrinc(chdtri(value, self.options.flag_alpha), value, 1 - POWER)
        significant = np.sqrt(noncentrality / self.drift.precision)
        large = self.options.flag_size / np.sqrt(self.forms[:, 1, 1].clip(1e-12))
        smallest: Floats = np.maximum(large, significant)
        return smallest


@dataclass(frozen=True, eq=False)
class Screening:
    trial: Trial
    causes: dict[Cause, Flags]
    robust_z: Floats | None = None

    @cached_property
    def flagged(self) -> Flags:
        flagged: Flags = np.logical_or.reduce(list(self.causes.values()))
        return flagged


@dataclass(frozen=True, eq=False)
class Screen:
    pairs: Pairs
    options: LinkOptions

    @cached_property
    def tester(self) -> Tester:
        return Tester.of(self.pairs)

    def trial(self, trusted: Flags, near: Trial | None = None) -> Trial:
        link = fit(self.tester.pairs, trusted, DEFAULT, near.link if near else None)
        return Trial(self.pairs, self.options, link, self.tester.test(link))

    def run(self, misfit: Collection[str]) -> Screening:
        causes = _faults(self.pairs, misfit)
        sound = ~np.logical_or.reduce(list(causes.values()))
        if sound.sum() < FEWEST_ANCHORS:
            sound[:] = True
        if self.options.flag_rule == "robust_z":
            outlying, z = _robust_z(self.pairs, self.options)
            return Screening(self.trial(~outlying), {Cause.ROBUST_Z: outlying} | causes, z)
        trial = self._search(sound)
        return Screening(trial, {Cause.DRIFT: trial.badness > 1} | causes)

    def _search(self, sound: Flags) -> Trial:
        """The largest set that agrees. If it leaves out enough to form a rival, the rival is tried too."""
        whole = self.trial(sound)
        found = self._settle(whole, _consensus(whole), sound)
        if (rest := sound & ~found.link.used).sum() < FEWEST_ANCHORS:
            return found
        rival = self._settle(whole, rest, sound)
        return min(found, rival, key=lambda trial: float(_cost(trial.badness[sound])))

    def _settle(self, trial: Trial, trusted: Flags, sound: Flags) -> Trial:
        """Set the worst anchor aside, take back any that now fit (once each), and repeat."""
        may_return = sound.copy()
        while True:
            if (trusted != trial.link.used).any():
                try:
                    trial = self.trial(trusted, trial)
                except Refusal:
                    return trial  # the smaller set determines no link, so the last one judges
            badness, trusted = trial.badness, trusted.copy()
            failing, spare = np.flatnonzero(trusted & (badness > 1)), int(trusted.sum()) - FEWEST_ANCHORS
            if failing.size and spare:
                at_once = min(spare, math.ceil(len(trusted) / 50))
                trusted[failing[np.argsort(-badness[failing])[:at_once]]] = False
            elif (returning := may_return & ~trusted & (badness <= 1)).any():
                trusted |= returning
                may_return &= ~returning
            else:
                return trial


def _consensus(trial: Trial) -> Flags:
    """The anchors that agree with the link that suits most of them.

    A search that starts from all anchors fails when many drift one way, because they drag the link to
    themselves. So each anchor proposes the origin that suits it, each proposal is refined on the anchors
    that accept it, and the one of least cost wins.
    """
    sound = trial.link.used
    sizes = size_forms(trial.pairs, trial.link.constants)[sound] / trial.options.flag_size**2
    tests = (trial.drift.wald_form / trial.critical[:, None, None])[sound]
    origins = np.sort(-sizes[:, 1, 2] / sizes[:, 1, 1].clip(1e-9))[:: math.ceil(len(sizes) / _MOST_PROPOSALS)]
    proposals = np.zeros((len(origins) + 1, 3))
    proposals[1:, 1], proposals[:, 2] = origins, 1
    free = slice(1 if trial.pairs.slope_ratio else 0, 2)

    def badness() -> Floats:
        squares = (proposals[:, :, None] * proposals[:, None]).reshape(-1, 9)
        return np.minimum(squares @ sizes.reshape(-1, 9).T, squares @ tests.reshape(-1, 9).T)

    for _ in range(3):
        accepting = badness() <= 1
        enough = accepting.sum(axis=1) >= FEWEST_ANCHORS
        total = np.tensordot(accepting[enough], sizes, 1)
        ridge = 1e-9 * np.eye(2)[free, free]
        solution = np.linalg.solve(total[:, free, free] + ridge, total[:, free, 2:])
        proposals[enough, free] = -solution[:, :, 0]
    final = badness()
    agreeing = sound.copy()
    agreeing[sound] = final[_cost(final).argmin()] <= 1
    return agreeing if agreeing.sum() >= FEWEST_ANCHORS else sound


def _cost(badness: Floats) -> Floats:
    """1 for each anchor that disagrees, and a little for each that nearly does."""
    cost: Floats = (badness.clip(0, 1) ** 2).sum(axis=-1)
    return cost


def _faults(pairs: Pairs, misfit: Collection[str]) -> dict[Cause, Flags]:
    """What makes a poor anchor whatever the link. A standard error is very large if it passes the slope
    itself or, for a difficulty, the population's SD."""
    both = pairs.layout.doubled
    errors = pairs.noise.standard_errors
    slopes = both.slopes(pairs.values)
    imprecise = (both.slopes(errors) > np.abs(slopes)) | (both.difficulties(errors) > 1)
    return {
        Cause.MISFIT: np.array([name in misfit for name in pairs.names]),
        Cause.SLOPE_NOT_POSITIVE: np.logical_or(*(slopes <= 0).reshape(2, -1)),
        Cause.IMPRECISE: np.logical_or(*imprecise.reshape(2, -1)),
    }


def _robust_z(pairs: Pairs, options: LinkOptions) -> tuple[Flags, Floats]:
    """z = (residual - median) / (0.74 IQR) of the linked difficulties. The most extreme anchor past the
    cut-off is set aside and the link repeated, until none is or four remain."""
    source, target = pairs.layout.doubled.difficulties(pairs.values).reshape(2, -1)
    kept, z, link = np.ones(len(source), bool), np.zeros(len(source)), None
    while True:
        link = fit(pairs, kept.copy(), options, link)
        residuals = (link.constants[0] * source + link.constants[1] - target)[kept]
        low, median, high = np.quantile(residuals, [0.25, 0.5, 0.75])
        z[kept] = (residuals - median) / max(0.7413 * (high - low), 1e-6)
        worst = int(np.abs(z * kept).argmax())
        if abs(z[worst]) <= options.flag_z or kept.sum() <= _FEWEST_FOR_ROBUST_Z:
            return ~kept, z
        kept[worst] = False
