"""Banks and their policies."""

from datetime import datetime

from pydantic import Field

from scalebank.contract.base import Answer, Key, Name, Request, example


class Policy(Request):
    model_config = example(error_budget=0.08, second_person=True)

    error_budget: float = Field(default=0.10, gt=0)
    """The largest total standard error of B along a route, in SDs of the reference population."""
    min_anchors: int = Field(default=3, ge=1, le=10_000)
    """The fewest anchors on which a link is approved without an override."""
    second_person: bool = False
    """Whether a link's approver must be a person who neither proposed it nor decided on its items."""
    max_exposure: int | None = Field(default=None, ge=1, le=10**12)
    """An item that more persons have seen is no longer an anchor."""
    max_exclusions: int | None = Field(default=None, ge=1, le=10_000)
    """An item is no longer an anchor once this many approved links have excluded its bank value."""
    automatic: bool = False
    """Whether a wave whose link leaves nothing to decide is approved without a person."""
    automatic_min_anchors: int = Field(default=10, ge=3, le=10_000)
    automatic_detectable_drift: float = Field(default=0.5, gt=0)
    """Automatic approval needs the power to find a drift this large, in SDs of the reference population."""
    audit_every_days: int | None = Field(default=30, ge=1, le=3660)
    """How often the periodic audit runs; null for on demand only."""


class NewBank(Request):
    model_config = example(key="maths", title="Grade 8 mathematics")

    key: Key
    title: Name | None = None


class Bank(Answer):
    key: str
    title: str | None
    policy: Policy
    events: int
    head: str
    """The hash of the last audit event."""
    created_at: datetime
