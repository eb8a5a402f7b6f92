"""Linking through common items."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import TypedDict, Unpack

import numpy as np

from scalebank.errors import Refusal
from scalebank.irt.arrays import Flags, Floats
from scalebank.irt.linking import evidence
from scalebank.irt.linking import options as choices
from scalebank.irt.linking.candidates import candidates
from scalebank.irt.linking.estimator import Estimator
from scalebank.irt.linking.flags import Screen, Screening
from scalebank.irt.linking.matching import NearMatch, near_matches
from scalebank.irt.linking.options import DEFAULT, LinkOptions, Method
from scalebank.irt.linking.pairs import FEWEST_ANCHORS
from scalebank.irt.linking.result import Link
from scalebank.irt.parameters import Parameters
from scalebank.irt.transformation import Transformation


class Settings(TypedDict, total=False):
    """The fields of `LinkOptions`, as keywords."""

    method: str
    grid_scale: choices.GridScale
    nodes: choices.Nodes
    points: int
    span: float
    weights: choices.Weights
    weight_sd: float
    information: choices.Information
    power: float
    flag_rule: choices.FlagRule
    flag_alpha: float
    flag_size: float
    flag_z: float


def link(
    *,
    source: Parameters,
    target: Parameters,
    exclude: Iterable[str] = (),
    ineligible: Mapping[str, str] | Iterable[str] = (),
    misfit: Iterable[str] = (),
    testlets: Mapping[str, str] | None = None,
    content: Mapping[str, str] | None = None,
    options: LinkOptions = DEFAULT,
    **settings: Unpack[Settings],
) -> AnchorLink:
    """The link from the source's scale to the target's, through the items that share an identifier.

    `exclude` are people's decisions: those anchors are still tested, and flags do not depend on them.
    `ineligible` items, best given with their reasons, are no candidates at all. `misfit` items are flagged.
    The jackknife leaves out `testlets` whole. Evidence is computed when it is first read.
    """
    if not isinstance(ineligible, Mapping):
        ineligible = dict.fromkeys(_names(ineligible), "It is not eligible.")
    given = Inputs(
        exclude=_names(exclude),
        ineligible=dict(ineligible),
        misfit=_names(misfit),
        testlets=dict(testlets or {}),
        content=dict(content or {}),
        options=replace(options, **settings) if settings else options,
    )
    return AnchorLink(source, target, given)


@dataclass(frozen=True, slots=True)
class Inputs:
    """Copies of what `link` was given, since the evidence is computed later."""

    exclude: frozenset[str]
    ineligible: Mapping[str, str]
    misfit: frozenset[str]
    testlets: Mapping[str, str]
    content: Mapping[str, str]
    options: LinkOptions


def _names(names: Iterable[str]) -> frozenset[str]:
    return frozenset([names] if isinstance(names, str) else names)


class AnchorLink(Link):
    def __init__(self, source: Parameters, target: Parameters, given: Inputs) -> None:
        self._pairs, self._used, self._left_out = candidates(source, target, given.exclude, given.ineligible)
        self.given, self._options = given, given.options
        self._screen = Screen(self._pairs, self._options)
        self.estimator = Estimator(self._pairs, self._screen, self.given.testlets)
        self.estimate = self.estimator.estimate(self._used, self._options)
        self._linked = self.estimator.transformation(self.estimate)
        super().__init__("common_items", source, target, self._linked)

    @property
    def options(self) -> LinkOptions:
        return self._options

    @cached_property
    def all_anchors(self) -> Transformation | None:
        return self._if_possible(np.ones_like(self._used), self._options)

    @cached_property
    def without_flagged(self) -> Transformation | None:
        return self._if_possible(self._used & ~self._screening.flagged, self._options)

    def _if_possible(self, used: Flags, options: LinkOptions) -> Transformation | None:
        if options == self._options and (used == self._used).all():
            return self._linked
        with suppress(Refusal):
            if used.sum() >= FEWEST_ANCHORS:
                return self.estimator.transformation(self.estimator.estimate(used, options))
        return None

    @cached_property
    def methods(self) -> Mapping[str, Transformation]:
        ordered = sorted(Method, key=lambda method: method != self._options.method)
        links = {str(each): self._if_possible(self._used, self._options.using(each)) for each in ordered}
        return {name: found for name, found in links.items() if found}

    @cached_property
    def methods_disagree(self) -> bool:
        compared = [self.methods[method] for method in evidence.COMPARED_METHODS if method in self.methods]
        return evidence.disagree(compared, self._pairs.source.population, self._pairs.target.population)

    @cached_property
    def exclusions_isolated(self) -> bool | None:
        return None if self._used.all() else self.estimator.isolated(self._used)

    @cached_property
    def _screening(self) -> Screening:
        return self._screen.run(self.given.misfit)

    @property
    def used(self) -> tuple[str, ...]:
        return tuple(compress(self._pairs.names, self._used))

    @property
    def flagged(self) -> tuple[str, ...]:
        return tuple(compress(self._pairs.names, self._screening.flagged))

    @property
    def left_out(self) -> tuple[evidence.LeftOut, ...]:
        return self._left_out

    @cached_property
    def near_matches(self) -> tuple[NearMatch, ...]:
        return near_matches(self.source, self.target)

    @cached_property
    def anchors(self) -> tuple[evidence.Anchor, ...]:
        pairs, screening, trial = self._pairs, self._screening, self._screening.trial
        unit, drift = pairs.target.population.sd, trial.drift
        source, target = pairs.layout.doubled.difficulties(pairs.values).reshape(2, -1)
        drifts = unit * (drift.others[:, 0] * source + drift.others[:, 1] - target)
        tested = (drift.df > 0) & pairs.known & pairs.error_known(trial.link.used)
        sizes, detectable, p = trial.sizes, unit * trial.detectable, drift.p
        return tuple(
            evidence.Anchor(
                item=name,
                used=bool(self._used[i]),
                flagged=bool(screening.flagged[i]),
                causes=tuple(cause for cause, marks in screening.causes.items() if marks[i]),
                test=evidence.WaldTest(float(drift.statistic[i]), int(drift.df[i]), float(p[i]))
                if tested[i]
                else None,
                robust_z=None if screening.robust_z is None else float(screening.robust_z[i]),
                drift=float(drifts[i]),
                se_drift=unit * float(np.sqrt(drift.variance[i])) if tested[i] else None,
                shift=unit * float(drift.shift[i]) if tested[i] else None,
                se_shift=unit / float(np.sqrt(drift.precision[i])) if tested[i] else None,
                effect_size=float(sizes[i]),
                detectable_drift=float(detectable[i]),
                influence=self._influences.get(name),
                gaps=evidence.CurveGaps(*(evidence.gap(gaps[i]) for gaps in self._score_gaps)),
                testlet=self.given.testlets.get(name),
                content=self.given.content.get(name),
                source=pairs.source.items[i],
                transformed=self._linked.item(pairs.source.items[i]),
                target=pairs.target.items[i],
            )
            for i, name in enumerate(pairs.names)
        )

    @cached_property
    def _influences(self) -> Mapping[str, evidence.Influence]:
        found = self.estimator.influences(self.estimate).items()
        return {name: evidence.Influence(*(self._pairs.to_scales @ each).tolist()) for name, each in found}

    @cached_property
    def _score_gaps(self) -> tuple[Floats, Floats]:
        source, target = self._pairs.source, self._pairs.target
        population, moved = self._linked.group(source.population), list(map(self._linked.item, source.items))
        return (
            evidence.score_gaps(source.items, target.items, population),
            evidence.score_gaps(moved, target.items, population),
        )

    @cached_property
    def gaps(self) -> evidence.CurveGaps:
        return evidence.CurveGaps(*(evidence.gap(gaps[self._used].sum(axis=0)) for gaps in self._score_gaps))

    @cached_property
    def coverage(self) -> evidence.Coverage:
        linked = [self.transformation.item(item) for item in self.source.items]
        return evidence.coverage(linked, set(self.used), self.given.content)

    @property
    def detectable_drift(self) -> float:
        return self._pairs.target.population.sd * float(np.median(self._screening.trial.detectable))
