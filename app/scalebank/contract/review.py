"""A link as a record: the request, the decisions, what stands in its way, and what approving it would do."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from scalebank import limits
from scalebank.contract.base import Answer, Key, Name, Number, Paging, Reason, Request, example
from scalebank.contract.link import Link, LinkOptions
from scalebank.contract.metrics import ReleasedItem
from scalebank.contract.parameters import Error, Transformation
from scalebank.contract.score_impact import ScoreImpact

Status = Literal["proposed", "approved", "rejected", "withdrawn"]
Choice = Literal["keep", "exclude", "update", "merge"]
Purpose = Literal["route", "reanchoring", "cross_check", "evidence"]


class NewDecision(Request):
    item: Name
    decision: Choice
    """`keep` it as an anchor or, for a new item, in the release; `exclude` it, so that the bank's value
    stands or, for a new item, so that it is not released; `update` the bank with its new value; or `merge` a
    new item's unchosen categories."""
    reason: Reason


class Decisions(Request):
    model_config = example(decisions=[{"item": "M007", "decision": "exclude", "reason": "It was disclosed."}])

    decisions: list[NewDecision] = Field(min_length=1, max_length=limits.ITEMS)


class NewLink(LinkOptions):
    model_config = example(key="spring-2026", source="spring-2026", target="math")

    key: Key
    source: Key
    """A calibration."""
    target: Name
    """A metric, a metric version or another calibration."""
    design: Literal["common_items", "joint_calibration", "common_persons", "equivalent_groups"] | None = None
    """By default `joint_calibration` for a fixed-parameter source, and otherwise `common_items`."""
    reanchor: bool = False
    """Replace the source's route by this shorter one. Otherwise a second link is a cross-check."""
    decisions: list[NewDecision] = Field(default_factory=list, max_length=limits.ITEMS)
    """Decisions known beforehand, such as on an item whose model or categories have changed."""


class StatedLink(Request):
    """A link made elsewhere: theta_target = A * theta_source + B."""

    model_config = example(
        key="2019-to-bank", source="spring-2019", target="math@1", A=1.04, B=-0.31, se_A=0.02, se_B=0.03
    )

    key: Key
    source: Key
    target: Name
    A: float = Field(ge=1e-6, le=1e6)
    B: float = Field(ge=-1e6, le=1e6)
    se_A: float | None = Field(default=None, ge=0, le=1e6)
    """With `se_B`, the link's whole error. Without them, and unless `exact`, it is unknown."""
    se_B: float | None = Field(default=None, ge=0, le=1e6)
    correlation: float = Field(default=0.0, ge=-1, le=1)
    """Between the errors of A and B."""
    exact: bool = False
    reason: Reason | None = None
    """Where the constants come from."""

    @model_validator(mode="after")
    def _one_error(self) -> Self:
        if (self.se_A is None) != (self.se_B is None) or (self.exact and self.se_A is not None):
            raise ValueError("Give both se_A and se_B, or exact, or none of them.")
        return self


class Refresh(Request):
    """An approval's fields are accepted, to no effect: a refresh is always of the latest revision."""

    model_config = example(revision=1)

    revision: Number | None = None
    reason: Reason | None = None


class Verdict(Request):
    model_config = example(revision=2, reason="The sample was not representative.")

    revision: Number
    """The revision that was looked at."""
    reason: Reason | None = None


class Approval(Verdict):
    model_config = example(revision=2)

    override: bool | None = None
    """True passes every overridable obstacle, and requires `reason`."""

    @model_validator(mode="after")
    def _require_override_reason(self) -> Self:
        if self.override and self.reason is None:
            raise ValueError("`override` requires a `reason`.")
        return self


class Withdrawal(Verdict):
    dependants: list[Key] | None = Field(default=None, max_length=limits.BATCH)
    """The links that will return to proposed, as they were seen.

    A link that has some needs this or a reason.
    """


class Trial(Request):
    model_config = example(exclude=["M007"])

    exclude: list[Name] = Field(max_length=limits.ANCHORS)
    """The anchors to leave out, in place of those that decisions leave out."""


class WithdrawalPreview(Answer):
    link: str
    revision: int
    dependants: list[str]
    disconnected: list[str]
    """Scales that would lose their route."""
    removed: list[str]
    restored: list[str]
    """Items that would return to the value that they had before."""
    score_impact: ScoreImpact | None
    """Null if no release would be published."""


class Decision(Answer):
    item: str
    decision: Choice
    reason: str
    revision: int
    actor: str
    at: datetime


class Action(Answer):
    action: Literal["approved", "rejected", "withdrawn", "returned", "held"]
    revision: int
    reason: str | None
    overridden: list[str]
    release: int | None
    actor: str
    at: datetime


class Doubt(Answer):
    """A problem of one of the link's calibrations. If it blocks and names no items, it blocks them all."""

    scale: str
    code: str
    items: list[str]
    message: str
    blocking: bool


class Obstacle(Answer):
    code: str
    message: str
    items: list[str] = Field(default_factory=list)
    overridable: bool = False
    """Whether an admin may pass it, with `override` and a reason."""


class CutOutcome(Answer):
    alternative: str
    """`proposed`, `all_anchors`, `without_flagged` or a method."""
    theta: float
    """The cut on the joining calibration's own scale."""
    pass_rate: float
    """The share of its population at or above the cut, by the normal model."""


class CutConsequence(Answer):
    reporting_scale: str | None
    """Null for the cuts that stand in where the metric has none: its mean, and one SD either side."""
    level: str
    score: float | None
    theta: float
    """The cut on the active metric version."""
    outcomes: list[CutOutcome]


class Consequence(Answer):
    purpose: Purpose
    metric: str | None = None
    release: int | None = None
    """The release that approval would publish, if any."""
    transformation: Transformation | None = None
    """Along the whole route to the metric."""
    chain_length: int | None = None
    error_budget: float
    error_in_sds: float | None = None
    """What the budget limits: the route's total error of B, in reference SDs."""
    connects: list[str] = Field(default_factory=list)
    added: list[ReleasedItem] = Field(default_factory=list)
    updated: list[ReleasedItem] = Field(default_factory=list)
    withheld: list[str] = Field(default_factory=list)
    """New items that would stay out of the release."""
    withheld_drafts: list[str] = Field(default_factory=list)
    """Those of them whose status is `draft`."""
    misfit_items: list[str] = Field(default_factory=list)
    """Items among `added` and `updated` that clearly do not fit their model."""
    cuts: list[CutConsequence] = Field(default_factory=list)


class LinkSummary(Answer):
    key: str
    status: Status
    revision: int
    design: str
    source: str
    target: str
    equation: str
    A: float
    B: float
    error: Error
    n_anchors: int | None
    flagged: list[str]
    undecided: list[str]
    """Flagged anchors that have no decision yet."""
    release: int | None
    """The release that its approval published."""
    created_by: str
    created_at: datetime


class LinkRecord(LinkSummary, Link):
    decisions: list[Decision]
    """All of them, in order. The last on an item stands."""
    actions: list[Action]
    doubts: list[Doubt]
    obstacles: list[Obstacle]
    """What stands in the way of approval."""
    consequence: Consequence | None
    """While it is proposed, and up to date."""
    score_impact: ScoreImpact | None
    """How far approval would move the scores of released items. Null without a release in `consequence`."""
    as_approved: Consequence | None
    """The consequence as it stood at approval, without the items, which the release has."""
    provenance: dict[str, Any]


class LinkFilter(Paging):
    status: Status | None = None
    source: Key | None = None
