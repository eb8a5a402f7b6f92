"""The person bootstrap of a link through common items: resample persons, calibrate again, link again.

It estimates what the delta method's sampling error does, and also serves where that is unknown because the
calibrations share persons. Replicate r of a seed is the same however the replicates are divided into chunks.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from scalebank import limits
from scalebank.errors import Refusal
from scalebank.irt.arrays import Floats, Progress
from scalebank.irt.bank import merged
from scalebank.irt.calibration.calibrator import Calibrator
from scalebank.irt.calibration.priors import Priors
from scalebank.irt.calibration.result import Calibration
from scalebank.irt.frames import responses_to
from scalebank.irt.items import Design, Item, Model
from scalebank.irt.linking import common_items
from scalebank.irt.linking.evidence import distance
from scalebank.irt.linking.options import MOMENT_METHODS
from scalebank.irt.linking.refitting import Refitter
from scalebank.irt.linking.resampling import Resampler, frequency_draw
from scalebank.irt.linking.result import Link
from scalebank.irt.parameters import Group, Parameters
from scalebank.irt.responses import Responses
from scalebank.irt.transformation import StandardErrors, Transformation
from scalebank.irt.uncertainty import Uncertainty

FEWEST_REPLICATES = 20
MOST_FAILURES = 0.1


@dataclass(frozen=True, eq=False)
class Sample:
    """The persons behind one side of a link. Without `calibrator` they are calibrated as the side's items
    and priors say. `frequencies` is true if the responses' weights count persons."""

    responses: Responses
    calibrator: Calibrator | None = None
    frequencies: bool = False


@dataclass(frozen=True, slots=True)
class Interval:
    low: float
    high: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Bootstrap:
    """Standard errors, and 95% percentile intervals, from the replicates that did not fail."""

    transformation: Transformation
    replicates: int
    failed: int
    sampling: StandardErrors
    correlation: float | None
    interval_A: Interval
    interval_B: Interval


def bootstrap(
    link: Link,
    *,
    source: object = None,
    target: object = None,
    replicates: int = 1000,
    seed: int = 0,
    progress: Progress | None = None,
) -> Bootstrap:
    """`bootstrap_replicates` and `merge_bootstrap` in one process."""
    chunk = bootstrap_replicates(
        link, source=source, target=target, stop=replicates, seed=seed, progress=progress
    )
    return merge_bootstrap(link.transformation, [chunk])


def bootstrap_replicates(
    link: Link,
    *,
    source: object = None,
    target: object = None,
    start: int = 0,
    stop: int,
    seed: int,
    progress: Progress | None = None,
) -> Floats:
    """(A, B) of replicates `start` to `stop - 1`, with NaN where one failed. The anchors stay the link's.

    Each side is a `Sample`, `Responses` or a frame.
    A side without responses, such as a bank, is drawn from the normal distribution of its sampling error.
    """
    limits.check(stop, limits.BOOTSTRAP_REPLICATES, "bootstrap replicates")
    if not (0 <= start < stop and seed >= 0):
        raise Refusal("invalid_option", "Give a seed of 0 or more, and at least one replicate.")
    experiment = _Experiment(link, [_sample(link.source, source), _sample(link.target, target)])
    constants = np.full((stop - start, 2), np.nan)
    for row in range(stop - start):
        with suppress(Refusal):
            if found := experiment.replicate(seed, start + row):
                constants[row] = found.A, found.B
        if progress:
            progress((row + 1) / len(constants))
    return constants


def _sample(side: Parameters, given: object) -> Sample | None:
    if isinstance(given, Sample):
        return replace(given, responses=responses_to(side, given.responses))
    frequencies = isinstance(side, Calibration) and side.weighting == "frequency"
    return None if given is None else Sample(responses_to(side, given), frequencies=frequencies)


def merge_bootstrap(transformation: Transformation, chunks: Sequence[Floats]) -> Bootstrap:
    """From the chunks of a link's replicates, in any order."""
    everything = np.vstack([np.empty((0, 2)), *(np.asarray(chunk, dtype=float) for chunk in chunks)])
    constants = everything[np.isfinite(everything).all(axis=1)]
    constants, failed = constants[np.lexsort(constants.T)], len(everything) - len(constants)
    if failed > MOST_FAILURES * len(everything):
        raise Refusal(
            "bootstrap_unstable",
            f"{failed} of {len(everything)} replicates gave no link from '{transformation.source}' to "
            f"'{transformation.target}', so the rest would understate its error. Calibrate with weak priors.",
        )
    if len(constants) < FEWEST_REPLICATES:
        raise Refusal("too_few_replicates", f"A bootstrap needs at least {FEWEST_REPLICATES} replicates.")
    errors = (constants - constants[0]).std(axis=0, ddof=1)
    interval_A, interval_B = np.quantile(constants, [0.025, 0.975], axis=0).T.tolist()
    return Bootstrap(
        transformation=transformation,
        replicates=len(everything),
        failed=failed,
        sampling=StandardErrors(*errors.tolist()),
        correlation=float(np.corrcoef(constants.T)[0, 1]) if errors.all() else None,
        interval_A=Interval(*interval_A),
        interval_B=Interval(*interval_B),
    )


class _Experiment:
    def __init__(self, link: Link, samples: Sequence[Sample | None]) -> None:
        if link.design != "common_items" or not link.options or not any(samples):
            raise Refusal(
                "bootstrap_unavailable",
                "A person bootstrap needs a link through common items, and the responses of a side.",
            )
        self.options, self.samples = link.options, {side: s for side, s in enumerate(samples) if s}
        self.resampler, self.sides = _resampler(link, list(self.samples.values())), [link.source, link.target]
        self.refitters = {
            n: Refitter(_calibrator(s, self.sides[n]), self.sides[n]) for n, s in self.samples.items()
        }
        self.rows = {}
        for side, given in enumerate(self.sides):
            if refitter := self.refitters.get(side):
                self.sides[side] = refitter.whole.select(link.used)
                self.rows[side] = np.concatenate([refitter.whole.rows(link.used), refitter.whole.group_rows])
            else:
                self.sides[side] = _sampled(given.select(link.used))
        populations = link.source.population, link.target.population
        if distance(self._link(self.sides), link.transformation, *populations) > 0.005:
            raise Refusal(
                "responses_differ",
                f"Calibrating these responses does not give the link from '{link.source.scale}' to "
                f"'{link.target.scale}'. Give each side its own responses and settings.",
            )

    def replicate(self, seed: int, number: int) -> Transformation | None:
        rng = np.random.default_rng([seed, number])
        counts, sides = dict(zip(self.samples, self.resampler.draw(rng), strict=True)), []
        for side, given in enumerate(self.sides):
            if not (sample := self.samples.get(side)):
                sides.append(_drawn(given, seed, number))
                continue
            if sample.frequencies and sample.responses.weights is not None:
                counts[side] = frequency_draw(sample.responses.weights, rng)
            refitter, by_thresholds = self.refitters[side], self.options.method in MOMENT_METHODS
            if by_thresholds and refitter.emptied(counts[side]) & given.by_name.keys():
                return None
            if (values := refitter.values(counts[side])) is None:
                return None
            sides.append(_with_values(given, values[self.rows[side]]))
        return self._link(sides)

    def _link(self, sides: Sequence[Parameters]) -> Transformation:
        return common_items.link(source=sides[0], target=sides[1], options=self.options).transformation


def _resampler(link: Link, samples: Sequence[Sample]) -> Resampler:
    shared = link.transformation.sampled.uncertainty.shares_persons
    resampler = Resampler.of([sample.responses for sample in samples], shared)
    if shared and (not resampler.overlap or any(sample.frequencies for sample in samples)):
        raise Refusal(
            "bootstrap_unavailable",
            f"'{link.source.scale}' and '{link.target.scale}' share persons, so the bootstrap needs "
            "the responses of both, with the persons' identifiers.",
        )
    return resampler


def _calibrator(sample: Sample, side: Parameters) -> Calibrator:
    return sample.calibrator or Calibrator(
        sample.responses.select([name for name in sample.responses.items if name in side.by_name]),
        designs=map(_design, side.items),
        priors=side.priors if isinstance(side, Calibration) else Priors(),
        weighting="frequency" if sample.frequencies else "sampling",
        reference_group=None
        if sample.responses.groups is None
        else min(side.groups, key=lambda group: abs(group.mean)).group,
    )


def _design(item: Item) -> Design:
    was_merged = item.ncat - len(item.unobserved) > len(item.b) + 1
    categories = tuple(category or 0 for category in merged(item).categories) if was_merged else None
    return Design(item.item, item.model, item.ncat, item.first_code, categories)


def _sampled(side: Parameters) -> Parameters:
    error = side.uncertainty.only("sampling")
    if reason := error.why_unknown:
        raise Refusal("bootstrap_unavailable", f"{reason} A bootstrap would leave its error out.")
    return replace(side, uncertainty=error)


def _drawn(side: Parameters, seed: int, number: int) -> Parameters:
    """Each source has its own stream, so the order in which they are stored does not matter."""
    values = side.values
    for source, loadings in side.uncertainty.loadings.items():
        stream = np.random.default_rng([seed, number, *hashlib.sha256(source.key.encode()).digest()[:8]])
        values = values + loadings @ stream.standard_normal(int(loadings.shape[1]))
    return _with_values(side, values)


def _with_values(side: Parameters, values: Floats) -> Parameters:
    """A normal draw can cross a bound, so graded thresholds are put in order and c is kept at 0 or more."""
    numbers, items = values.tolist(), []
    for item, rows in zip(side.items, side.spans.values(), strict=True):
        a, *b = numbers[rows.start : rows.stop]
        c = max(b.pop(), 0.0) if len(b) > len(item.b) else 0.0
        if item.model is Model.GRM:
            b.sort(reverse=a < 0)
        items.append(Item(item.item, item.model, a, tuple(b), c, item.first_code, item.categories))
    moments = values[side.group_rows].reshape(-1, 2).tolist()
    groups = tuple(
        Group(g.group, mean, sd, g.persons) for g, (mean, sd) in zip(side.groups, moments, strict=True)
    )
    return Parameters(
        scale=side.scale, items=tuple(items), groups=groups, uncertainty=Uncertainty(len(values))
    )
