"""A link's constants by any method on any of its candidate anchors, with their sampling and anchor error."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress

import numpy as np
from scipy.special import chdtrc

from scalebank.errors import Refusal
from scalebank.irt.arrays import Flags, Floats
from scalebank.irt.identity import Encodable, compute_key
from scalebank.irt.linking.flags import Screen
from scalebank.irt.linking.jackknife import MOST_REFITS, Estimate, evident_part, floored, unit_of, units_of
from scalebank.irt.linking.options import LinkOptions, encode_options
from scalebank.irt.linking.pairs import Pairs, carry
from scalebank.irt.transformation import Transformation
from scalebank.irt.uncertainty import Source, Uncertainty


@dataclass(frozen=True, eq=False)
class Estimator:
    pairs: Pairs
    screen: Screen
    testlets: Mapping[str, str]
    _estimates: dict[tuple[LinkOptions, bytes], Estimate] = field(default_factory=dict)
    _isolated: dict[bytes, bool] = field(default_factory=dict)

    def estimate(self, used: Flags, options: LinkOptions) -> Estimate:
        if (key := (options, used.tobytes())) not in self._estimates:
            self._estimates[key] = Estimate.of(self.pairs, used, options)
        return self._estimates[key]

    def carried(self, estimate: Estimate) -> Uncertainty:
        """The error that the anchors' values pass on: sampling, and that of any links behind them."""
        return carry((self.pairs.source, self.pairs.target), self.pairs.to_scales @ estimate.fit.jacobian)

    def transformation(self, estimate: Estimate) -> Transformation:
        whole = self.carried(estimate).with_anchor_error(partial(self.anchor_error, estimate))
        return self.pairs.transformation(estimate.fit.constants, whole)

    def anchor_error(self, estimate: Estimate) -> Uncertainty:
        """Each unit is a source, which every link that uses it shares. What its influence does not show
        is one more source, the link's own."""
        error = self.jackknife(estimate)
        if (covariance := error.covariance) is None:
            return error
        units, influences = self.unit_influences(estimate)
        shared = evident_part(covariance, influences * np.sqrt(1 - 1 / len(units)))
        loadings = {Source(unit, "anchors"): shared[:, [n]] for n, unit in enumerate(units)}
        loadings[self._own_source(estimate)] = floored(covariance - shared @ shared.T)
        return Uncertainty(2, loadings).through(self.pairs.to_scales)

    def jackknife(self, estimate: Estimate) -> Uncertainty:
        """The anchor error in standard units. Excluding what disagrees makes the rest agree, so unless the
        excluded were isolated outliers, total^2 = total^2 on all candidates + shift^2."""
        used, units = estimate.fit.used, units_of(self.pairs.names, self.testlets)
        if len(set(units[used].tolist())) < 2:
            key = "one_testlet:{}:{}".format(*self.pairs.scale_names)
            return Uncertainty.unknown(
                2, key, f"The anchors of {self.pairs.scales} are one testlet.", "anchors"
            )
        try:
            if used.all() or self.isolated(used):
                covariance = estimate.jackknife(units)
            else:
                whole = self.estimate(np.ones_like(used), estimate.options)
                anchors, shift = floored(whole.jackknife(units)), estimate.fit.constants - whole.fit.constants
                covariance = whole.sampling + anchors @ anchors.T + np.outer(shift, shift) - estimate.sampling
        except Refusal as refusal:
            key = "jackknife_failed:{}:{}".format(*self.pairs.scale_names)
            return Uncertainty.unknown(2, key, f"The jackknife over anchors failed. {refusal}", "anchors")
        if self.pairs.slope_ratio:
            covariance[0] = covariance[:, 0] = 0
        return Uncertainty.of(floored(covariance), "anchors")

    def influences(self, estimate: Estimate) -> dict[str, Floats]:
        """The constants with each anchor in use, less those without it, in standard units.

        With many anchors they are found to first order, which is then very close.
        """
        fit, names, found = estimate.fit, self.pairs.names, {}
        if len(names) > MOST_REFITS:
            others = replace(self.screen.tester, pairs=self.pairs).test(fit).others
            return {names[i]: fit.constants - others[i] for i in np.flatnonzero(fit.used)}
        for i in np.flatnonzero(fit.used):
            with suppress(Refusal):
                found[names[i]] = fit.constants - estimate.without(np.arange(len(names)) == i).constants
        return found

    def unit_influences(self, estimate: Estimate) -> tuple[list[str], Floats]:
        """The units in use, and the sum of each one's `influences`: (2, units)."""
        used = compress(self.pairs.names, estimate.fit.used)
        sums = {unit_of(name, self.testlets): np.zeros(2) for name in used}
        for name, influence in self.influences(estimate).items():
            sums[unit_of(name, self.testlets)] += influence
        return list(sums), np.array(list(sums.values())).T

    def isolated(self, used: Flags) -> bool:
        """At most a quarter are excluded, and the rest agree: their summed Wald statistics pass at 5%."""
        if (key := used.tobytes()) not in self._isolated:
            self._isolated[key] = 4 * int((~used).sum()) <= len(used) and self._agree(used)
        return self._isolated[key]

    def _agree(self, used: Flags) -> bool:
        try:
            trial = self.screen.trial(used)
        except Refusal:
            return False
        drift, df = trial.drift, trial.drift.df[used]
        if not (self.pairs.error_known(used) and df.all()):
            return bool((trial.badness[used] <= 1).all())
        # Drift is mostly in difficulty, so that part of each statistic counts twice. The sum is referred to
        # the scaled chi-square with its mean and variance (Satterthwaite, 1946).
        total = (drift.statistic + drift.shift**2 * drift.precision)[used].sum()
        scale = (df + 3).sum() / (df + 1).sum()
        return bool(chdtrc((df + 1).sum() / scale, total / scale) >= 0.05)

    def _own_source(self, estimate: Estimate) -> Source:
        sides = zip(self.pairs.source.items, self.pairs.target.items, estimate.fit.used.tolist(), strict=True)
        anchors = [
            (ours.item, used, self.testlets.get(ours.item) or "", *map(float, ours.values + theirs.values))
            for ours, theirs, used in sides
        ]
        scales = "'{}' and '{}'".format(*self.pairs.scale_names)  # hashed: see `irt.identity`
        return anchor_source([scales, encode_options(estimate.options), *sorted(anchors)])


def anchor_source(inputs: list[Encodable]) -> Source:
    """Named by what it was computed from: loadings could be alike by chance, or differ by rounding."""
    return Source(compute_key(inputs), "anchors")
