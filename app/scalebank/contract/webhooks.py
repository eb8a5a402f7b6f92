"""Webhooks, which carry the change feed to a platform."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, HttpUrl, UrlConstraints

from scalebank.contract.base import Answer, Key, Number, Request, example

ChangeKind = Literal[
    "release.published",
    "reporting_scale.created",
    "metric_version.retired",
    "link.proposed",
    "link.held",
    "link.approved",
    "link.rejected",
    "link.withdrawn",
    "link.returned",
    "audit.completed",
    "item.status_changed",
]
DisabledReason = Literal["gone", "retries_exhausted", "manual"]


class NewWebhook(Request):
    model_config = example(
        key="platform", url="https://platform.example/scalebank", kinds=["release.published"]
    )

    key: Key
    url: Annotated[HttpUrl, UrlConstraints(max_length=2000)]
    kinds: list[ChangeKind] = Field(default_factory=list, max_length=20)
    """By default, every kind."""


class WebhookChange(Request):
    model_config = example(enabled=True)

    enabled: bool
    """A disabled webhook is sent nothing. Its changes are recorded as failed, and can be redelivered."""


class SecretRotation(Request):
    model_config = example(overlap_hours=24)

    overlap_hours: int = Field(default=24, ge=0, le=720)
    """For how many hours requests are also signed with the old secret. 0 retires it at once."""


class NewRedelivery(Request):
    model_config = example(sequence=12)

    sequence: Number | None = None
    """The change to send again. By default, every change whose last attempt failed."""


class Redelivery(Answer):
    sequences: list[int]
    """The changes that were queued."""


class Webhook(Answer):
    key: str
    url: str
    kinds: list[str]
    status: Literal["active", "failing", "disabled"]
    """`failing` if the most recent attempt failed."""
    disabled_reason: DisabledReason | None
    last_outcome: str | None
    failed_event_count: int
    """The number of changes whose last attempt failed."""
    next_attempt_at: datetime | None
    previous_secret_expires_at: datetime | None
    """Set while requests are also signed with the secret that a rotation replaced."""
    created_at: datetime


class WebhookWithSecret(Webhook):
    secret: str = Field(repr=False)
    """For a Standard Webhooks library to verify signatures with."""


class Delivery(Answer):
    sequence: int
    kind: str
    subject: str
    attempt: int
    """A redelivery counts from 1 again."""
    delivered: bool
    outcome: str
    at: datetime
    is_latest: bool
    """Whether this is the most recent attempt for its change."""
    next_attempt_at: datetime | None
    """On the most recent attempt for a change, when the next one is due. Null if none is queued."""
