"""A bank's policy, and its audit events."""

from pydantic import JsonValue

from scalebank.db.formats.base import Format, StorageModel


class StoredPolicy(StorageModel):
    error_budget: float
    min_anchors: int
    second_person: bool
    max_exposure: int | None
    max_exclusions: int | None
    automatic: bool
    automatic_min_anchors: int
    automatic_detectable_drift: float
    audit_every_days: int | None


class StoredAuditEvent(StorageModel):
    """It is hashed, so it has no envelope: its row holds the version."""

    bank: str
    sequence: int
    at: str
    actor: str
    kind: str
    subject: str
    details: dict[str, JsonValue]
    previous: str


POLICY = Format("policy", StoredPolicy)
AUDIT_EVENT = Format("audit_event", StoredAuditEvent)
