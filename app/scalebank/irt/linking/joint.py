"""A fixed-parameter or concurrent calibration, reviewed as a link."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Unpack

import numpy as np

from scalebank.irt.linking.common_items import AnchorLink, Settings, link
from scalebank.irt.linking.latent import pooled_moments
from scalebank.irt.linking.options import LinkOptions
from scalebank.irt.linking.pairs import common_slope
from scalebank.irt.parameters import Group, Parameters
from scalebank.irt.transformation import Transformation
from scalebank.irt.uncertainty import Uncertainty


class Anchoring(Settings, total=False):
    """What `link` takes beside its two ends."""

    exclude: Iterable[str]
    ineligible: Mapping[str, str] | Iterable[str]
    misfit: Iterable[str]
    testlets: Mapping[str, str] | None
    content: Mapping[str, str] | None
    options: LinkOptions


def link_joint(
    *, source: Parameters, free: Parameters, target: Parameters, **anchoring: Unpack[Anchoring]
) -> JointLink:
    """The recorded identity from `source`, a run that is on the target's scale by construction.

    Holding anchors equal hides their drift, so the evidence comes from `free`, a separate calibration of
    the new persons. It is first given the mean and SD that those persons have in `source`, so that its
    links can be read against A = 1, B = 0. `source` must have been fitted with `exclude` set free.
    """
    population, error = pooled_moments(source, _new_groups(source, free))
    beside = _bridge(free, source, population).parameters(free)
    return JointLink(link(source=beside, target=target, **anchoring), source, population, error)


def _new_groups(source: Parameters, free: Parameters) -> list[int]:
    """The run's groups that the free run has too or, failing their names, those that it estimated."""
    names, wanted = [group.group for group in source.groups], {group.group for group in free.groups}
    if wanted <= set(names):
        return [position for position, name in enumerate(names) if name in wanted]
    estimated = [position for position, group in enumerate(source.groups) if group.mean != 0]
    return estimated or list(range(len(names)))


def _bridge(free: Parameters, source: Parameters, population: Group) -> Transformation:
    ours, theirs = common_slope(free.items), common_slope(source.items)
    A = ours / theirs if ours and theirs else population.sd / free.population.sd
    B = population.mean - A * free.population.mean
    return Transformation(source=free.scale, target=source.scale, A=A, B=B)


class JointLink(AnchorLink):
    """Its sampling error is that with which the run places its new persons on the target scale, the error
    of any fixed values included. Its anchor error is the free run's."""

    def __init__(self, beside: AnchorLink, run: Parameters, population: Group, error: Uncertainty) -> None:
        super().__init__(beside.source, beside.target, beside.given)
        by_sd = 0.0 if self._pairs.slope_ratio else 1 / population.sd
        placement = error.through(np.array([[0, by_sd], [1, -population.mean * by_sd]]))
        self.design, self.source = "joint_calibration", run
        self.transformation = Transformation(
            source=run.scale,
            target=self.target.scale,
            A=1.0,
            B=0.0,
            uncertainty=placement.with_anchor_error(self._own_anchor_error),
        )

    def _own_anchor_error(self) -> Uncertainty:
        return self.estimator.anchor_error(self.estimate)

    @cached_property
    def parameters(self) -> Parameters:
        """The run's own error already holds the sampling error of the link, so only the anchors' is added."""
        identity = Transformation(
            source=self.source.scale, target=self.target.scale, A=1, B=0, uncertainty=self._own_anchor_error()
        )
        return replace(identity.parameters(self.source), reference=self.target.prior)
