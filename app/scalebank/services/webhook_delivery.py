"""The job that sends one change to one webhook, as the Standard Webhooks specification describes."""

import base64
import hmac
import random
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from http import HTTPStatus

import httpx
from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from scalebank.contract.audit import canonical
from scalebank.contract.base import Role
from scalebank.contract.webhooks import DisabledReason
from scalebank.db.formats.jobs import WebhookPayload
from scalebank.db.tables.banks import AuditEvent, Bank
from scalebank.db.tables.webhooks import Delivery, Webhook
from scalebank.errors import Refusal
from scalebank.services import audit, destinations, jobs
from scalebank.services.context import SYSTEM, Call, open_bank

SECRET_PREFIX = "whsec_"
RETRY_SECONDS = (2, 30, 300, 1800, 7200, 18_000, 36_000, 86_400, 86_400)
_MAX_JITTER = 0.2
_MAX_RETRY_AFTER_SECONDS = 86_400
_THROTTLE_SECONDS = 60
_OVERLOAD_STATUSES = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT)


@dataclass(frozen=True)
class _AttemptResult:
    outcome: str
    status_code: int | None = None
    throttle_seconds: float = 0
    """For how long the receiver must not be sent another request."""

    @property
    def delivered(self) -> bool:
        return self.status_code is not None and httpx.codes.is_success(self.status_code)


def deliver_event(work: jobs.Work) -> None:
    """Make one attempt, record it, and queue the next if it failed."""
    payload = work.get_payload(WebhookPayload)
    with work.read() as call:
        webhook = call.session.get(Webhook, payload.webhook)
        if webhook is None:
            return
        query = select(AuditEvent).filter_by(bank_id=webhook.bank_id, sequence=payload.sequence)
        event = call.session.scalars(query).one()
        change, message_id = audit.change(event), f"msg_{event.hash[:32]}"
        url, signing_secrets = httpx.URL(webhook.url), _get_signing_secrets(webhook)
        is_disabled, throttle_seconds = webhook.disabled_reason is not None, _get_throttle_seconds(webhook)
    result = None
    if is_disabled:
        result = _AttemptResult("Not sent: the webhook is disabled.")
    elif not throttle_seconds:
        body = canonical({"type": change.kind, "timestamp": change.at, "data": change.model_dump()}).encode()
        result = _send_request(url, signing_secrets, message_id, body)
    with work.finish() as call:
        if webhook := call.session.get(Webhook, payload.webhook):
            bank = open_bank(call, work.bank, Role.ADMIN)
            if result is None:
                enqueue_attempt(call, bank, webhook, payload.sequence, payload.attempt, throttle_seconds)
            else:
                _record_attempt(call.session, webhook, payload, result)
                if not (result.delivered or is_disabled):
                    _handle_failure(call, bank, webhook, payload, result)


def enqueue_attempt(
    call: Call, bank: Bank, webhook: Webhook, sequence: int, attempt: int = 1, min_delay_seconds: float = 0
) -> None:
    """Queue an attempt after `min_delay_seconds` plus jitter."""
    jobs.submit(
        call,
        bank,
        "webhook",
        WebhookPayload(webhook=webhook.id, sequence=sequence, attempt=attempt),
        subject=webhook.key,
        queue="webhook",
        delay_seconds=min_delay_seconds * random.uniform(1, 1 + _MAX_JITTER),
        internal=True,
    )


def disable_webhook(call: Call, bank: Bank, webhook: Webhook, reason: DisabledReason) -> None:
    """Disable `webhook` unless it is disabled already. `bank` must be open for writing."""
    if webhook.disabled_reason is None:
        webhook.disabled_reason = reason
        audit.record(call, bank, "webhook.disabled", webhook.key, {"cause": reason})


def get_overlap_end(webhook: Webhook) -> datetime | None:
    """Return the time at which the previous secret expires, or None if it no longer signs."""
    expires_at = webhook.previous_secret_expires_at
    return expires_at if expires_at and expires_at > datetime.now(UTC) else None


def parse_retry_after(header: str, now: datetime) -> float | None:
    """Return the seconds that a Retry-After value requests, at most one day, or None if it is invalid."""
    if re.fullmatch(r"[0-9]+", header):
        seconds = float(header)
    else:
        try:
            retry_at = parsedate_to_datetime(header)
        except ValueError, OverflowError:
            return None
        seconds = (retry_at.replace(tzinfo=retry_at.tzinfo or UTC) - now).total_seconds()
    return min(max(seconds, 0), _MAX_RETRY_AFTER_SECONDS)


def _get_signing_secrets(webhook: Webhook) -> list[str]:
    if webhook.previous_secret and get_overlap_end(webhook):
        return [webhook.secret, webhook.previous_secret]
    return [webhook.secret]


def _get_throttle_seconds(webhook: Webhook) -> float:
    now = datetime.now(UTC)
    return max(0, ((webhook.throttled_until or now) - now).total_seconds())


def _send_request(
    url: httpx.URL, signing_secrets: Sequence[str], message_id: str, body: bytes
) -> _AttemptResult:
    timestamp = str(int(time.time()))
    signed_content = f"{message_id}.{timestamp}.".encode() + body
    signatures = (
        hmac.digest(base64.b64decode(secret.removeprefix(SECRET_PREFIX)), signed_content, "sha256")
        for secret in signing_secrets
    )
    headers = {
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": " ".join(
            f"v1,{base64.b64encode(signature).decode()}" for signature in signatures
        ),
    }
    try:
        response = destinations.post(url, headers, body)
    except Refusal as error:
        return _AttemptResult(error.message)
    except TimeoutError:
        outcome = f"No response within {destinations.TIMEOUT_SECONDS:g} seconds."
        return _AttemptResult(outcome, throttle_seconds=_THROTTLE_SECONDS)
    except (httpx.HTTPError, OSError, UnicodeError) as error:
        return _AttemptResult(f"No response ({type(error).__name__}).")
    throttle_seconds = parse_retry_after(response.headers.get("Retry-After", ""), datetime.now(UTC))
    if throttle_seconds is None:
        throttle_seconds = _THROTTLE_SECONDS if response.status_code in _OVERLOAD_STATUSES else 0
    return _AttemptResult(f"HTTP {response.status_code}", response.status_code, throttle_seconds)


def _record_attempt(
    session: Session, webhook: Webhook, payload: WebhookPayload, result: _AttemptResult
) -> None:
    session.add(
        Delivery(
            webhook_id=webhook.id,
            sequence=payload.sequence,
            attempt=payload.attempt,
            delivered=result.delivered,
            outcome=result.outcome,
        )
    )


def _handle_failure(
    call: Call, bank: Bank, webhook: Webhook, payload: WebhookPayload, result: _AttemptResult
) -> None:
    if result.throttle_seconds > _get_throttle_seconds(webhook):
        webhook.throttled_until = datetime.now(UTC) + timedelta(seconds=result.throttle_seconds)
    system_call = Call(call.session, SYSTEM)
    if result.status_code == HTTPStatus.GONE:
        disable_webhook(system_call, bank, webhook, "gone")
    elif payload.attempt <= len(RETRY_SECONDS):
        delay_seconds = max(RETRY_SECONDS[payload.attempt - 1], result.throttle_seconds)
        enqueue_attempt(call, bank, webhook, payload.sequence, payload.attempt + 1, delay_seconds)
    elif not _has_success_since_first_attempt(call.session, webhook, payload.sequence):
        disable_webhook(system_call, bank, webhook, "retries_exhausted")


def _has_success_since_first_attempt(session: Session, webhook: Webhook, sequence: int) -> bool:
    """Return True if the receiver accepted any change while `sequence` was being retried."""
    first_attempt_id = session.scalar(
        select(func.max(Delivery.id)).filter_by(webhook_id=webhook.id, sequence=sequence, attempt=1)
    )
    conditions = Delivery.webhook_id == webhook.id, Delivery.delivered, Delivery.id > (first_attempt_id or 0)
    return bool(session.scalar(select(exists().where(*conditions))))
