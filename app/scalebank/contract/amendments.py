"""Amendments: releases that change items' statuses, or add withheld items, without a link."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from scalebank import limits
from scalebank.contract.base import Answer, Key, Name, Reason, Request, Role, example
from scalebank.contract.items import Status
from scalebank.contract.metrics import ReleasedItem
from scalebank.contract.score_impact import ScoreImpact

ReleaseState = Literal["absent", "active", "retired", "compromised"]


class AmendmentSelection(Request):
    items: list[Name] = Field(default_factory=list, max_length=limits.ITEMS)
    """Only the pending changes of these items. By default, all pending changes."""


class AmendmentApproval(AmendmentSelection):
    model_config = example(fingerprint="3f9c2a71d04e8b56", reason="M007 was published on a website.")

    fingerprint: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{16}$")]
    """That of the amendment that was reviewed."""
    reason: Reason


class InclusionRequest(Request):
    model_config = example(items=["M031"], reason="Its answer key was checked, and is right.")

    items: list[Name] = Field(min_length=1, max_length=limits.ITEMS)
    calibration: Key | None = None
    """The calibration whose parameters to publish. It is required if several have one of the items."""
    merge: bool = False
    """Score each category that nobody chose like its neighbour."""
    cancel: bool = False
    """Cancel the pending inclusion of these items instead."""
    reason: Reason


class WithheldItem(Answer):
    """An item that a calibration on the metric has, and that the latest release lacks."""

    item: str
    calibration: str
    status: Status
    misfit: bool
    other_metric: str | None
    """Another metric whose latest release holds the item."""


class WithheldItems(Answer):
    results: list[WithheldItem]


class PendingChange(Answer):
    item: str
    before: ReleaseState
    after: ReleaseState
    parameters: ReleasedItem | None
    """The item as it would be published. Null if it would be removed."""
    proposed_by: str | None
    """Null for a status that was set before statuses were published."""
    reason: str | None = None
    """Why a withheld item is to be added."""
    source: WithheldItem | None = None
    """Where an added item comes from."""


class Amendment(Answer):
    metric: str
    release: int | None
    """The release that approval would publish. Null if no change is pending."""
    changes: list[PendingChange]
    score_impact: ScoreImpact
    fingerprint: str
    """It identifies these changes to this release. An approval names it."""
    required_role: Role
    """The role that may approve: analyst if every change only marks an item as compromised."""
    second_person_violation: str | None
    """Why the bank's policy does not let the caller approve."""
