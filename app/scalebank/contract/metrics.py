"""Metrics, their versions and their releases."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field, model_validator

from scalebank import limits
from scalebank.contract.base import Answer, Key, Name, Reason, Request, example
from scalebank.contract.parameters import Group, Item, Transformation
from scalebank.contract.score_impact import ScoreImpact

ReleasedStatus = Literal["retired", "compromised"]


class NewMetric(Request):
    model_config = example(key="math", base="spring-2025")

    key: Key
    base: Key
    """The calibration whose scale and population become version 1."""
    exclude: list[Name] = Field(default_factory=list, max_length=limits.ITEMS)
    """Items to leave out of the first release."""
    merge: list[Name] = Field(default_factory=list, max_length=limits.ITEMS)
    """Items whose unchosen categories are to be scored like their neighbours."""
    share_items: bool = False
    """Also publish the base's items that another metric holds."""
    override: bool = False
    """Accept a base whose error is unknown. Also connect scales, tied to the base by approved links, whose
    error is not within the budget."""
    reason: Reason | None = None

    @model_validator(mode="after")
    def _reasoned(self) -> Self:
        if (self.exclude or self.merge or self.share_items or self.override) and self.reason is None:
            raise ValueError("Give a reason for `exclude`, `merge`, `share_items` or `override`.")
        return self


class NewVersion(Request):
    """Give either `A` and `B`, for theta_target = A * theta_source + B, or `standard`."""

    model_config = example(
        source="math@1", target="math@2", standard="spring-2030", reason="Ten-year renorming."
    )

    source: Name
    """The active version."""
    target: Name
    """The new version."""
    A: float | None = Field(default=None, ge=1e-6, le=1e6)
    B: float | None = Field(default=None, ge=-1e6, le=1e6)
    standard: Key | None = None
    """A linked calibration, whose population is to have mean 0 and SD 1."""
    adopt_population: bool = False
    """Also make `standard` the reference population.

    EAP and MAP scores then move by more than the rescaling.
    """
    reason: Reason

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        stated = (
            self.A is not None and self.B is not None and self.standard is None and not self.adopt_population
        )
        if not stated and not (self.standard and self.A is None and self.B is None):
            raise ValueError("Give either A and B, or a standard.")
        return self


class Reasoned(Request):
    model_config = example(reason="No platform reports on it any more.")

    reason: Reason


class MetricVersion(Answer):
    scale: str
    version: int
    status: Literal["draft", "active", "superseded", "retired"]
    transformation: Transformation
    """From the version before it; for version 1, from the base calibration."""
    population: Group
    """The prior of EAP and MAP scores."""
    reason: str | None
    created_by: str
    created_at: datetime


class Metric(Answer):
    key: str
    base: str
    metric: str
    """The active version."""
    release: int
    """The latest release."""
    versions: list[MetricVersion]


class ReleasedItem(Item):
    """Its standard errors include those of the links that brought it here."""

    revision: int
    calibration: str
    link: str | None
    status: ReleasedStatus | None = Field(default=None, exclude_if=lambda status: status is None)
    """Present unless the item is active. A `compromised` item is not scored. A `retired` one is."""

    @property
    def is_scored(self) -> bool:
        return self.status != "compromised"


class ReleaseSummary(Answer):
    release: int
    metric: str
    cause: Literal["base", "link", "reanchoring", "renorming", "withdrawal", "amendment"]
    link: str | None
    n_items: int
    content_hash: str
    """SHA-256 over the release's number, metric version, population and items."""
    withdrawn: list[str]
    """Links that this release rests on and that were withdrawn later."""
    population: Group
    software: str
    created_by: str
    created_at: datetime


class Release(ReleaseSummary):
    items: list[ReleasedItem]


class ItemDifference(Answer):
    item: str
    before: ReleasedItem
    after: ReleasedItem


class Difference(Answer):
    before: ReleaseSummary
    after: ReleaseSummary
    transformation: Transformation | None
    """Between their metric versions, where these differ. A value that only follows it has not changed."""
    added: list[ReleasedItem]
    removed: list[ReleasedItem]
    changed: list[ItemDifference]
    unchanged: int
    score_impact: ScoreImpact
    """How scores differ. They can differ although no item does, if the reference population changed."""
