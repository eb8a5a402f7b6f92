"""A job's payload, and its error."""

from typing import Any

from scalebank.db.formats.base import Format, StorageModel
from scalebank.db.formats.links import StoredDecision
from scalebank.db.formats.networks import NETWORK_REQUEST


class KeyPayload(StorageModel):
    """Of a calibration, or of a periodic audit."""

    key: str


class BootstrapPayload(StorageModel):
    bootstrap: int


class LinkPayload(StorageModel):
    link: int
    decisions: list[StoredDecision]


class WavePayload(StorageModel):
    key: str
    metric: str
    model: str | None


class WebhookPayload(StorageModel):
    webhook: int
    sequence: int
    attempt: int


class StoredFieldError(StorageModel):
    field: str
    message: str


class StoredJobError(StorageModel):
    type: str
    title: str
    status: int
    code: str
    detail: str
    errors: list[StoredFieldError]


JOB_PAYLOADS: list[Format[Any]] = [
    Format("key_payload", KeyPayload),
    Format("bootstrap_payload", BootstrapPayload),
    Format("link_payload", LinkPayload),
    Format("wave_payload", WavePayload),
    Format("webhook_payload", WebhookPayload),
    NETWORK_REQUEST,
]
JOB_ERROR = Format("job_error", StoredJobError)
