"""Managing a bank's webhooks, and inspecting and repeating their deliveries."""

import base64
import secrets
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import cast

import httpx
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from scalebank.contract import webhooks as contract
from scalebank.contract.base import Page, Paging, Role
from scalebank.contract.jobs import JobStatus
from scalebank.db import queue
from scalebank.db.formats.jobs import WebhookPayload
from scalebank.db.tables.banks import AuditEvent
from scalebank.db.tables.jobs import Job
from scalebank.db.tables.webhooks import Delivery, Webhook
from scalebank.errors import Conflict, NotFound
from scalebank.services import audit, destinations, jobs, keys, webhook_delivery
from scalebank.services.context import Call, open_bank
from scalebank.services.paging import page


def create(call: Call, bank_key: str, request: contract.NewWebhook) -> contract.WebhookWithSecret:
    bank = open_bank(call, bank_key, Role.ADMIN, write=True)
    url, kinds = httpx.URL(str(request.url)), sorted(set(request.kinds))
    destinations.check(url)
    if webhook := keys.find(call.session, Webhook, bank, request.key):
        keys.require_same((webhook.url, webhook.kinds) == (str(url), kinds), Webhook, request.key)
    else:
        secret = _generate_secret()
        webhook = Webhook(bank_id=bank.id, key=request.key, url=str(url), kinds=kinds, secret=secret)
        call.session.add(webhook)
        # Only the host: a path or query often holds the receiver's own secret.
        audit.record(call, bank, "webhook.created", webhook.key, {"host": url.host, "kinds": kinds})
        call.session.flush()
    return _build_response_with_secret(call.session, webhook)


def remove(call: Call, bank_key: str, key: str) -> None:
    bank = open_bank(call, bank_key, Role.ADMIN, write=True)
    if webhook := keys.find(call.session, Webhook, bank, key):
        call.session.delete(webhook)
        audit.record(call, bank, "webhook.removed", key, {})


def listed(call: Call, bank_key: str, paging: Paging) -> Page[contract.Webhook]:
    query = select(Webhook).where(Webhook.bank_id == open_bank(call, bank_key, Role.ADMIN).id)
    return page(
        call.session, query, Webhook.id, paging, lambda webhook: _build_response(call.session, webhook)
    )


def get_webhook(call: Call, bank_key: str, key: str) -> contract.Webhook:
    webhook = keys.get(call.session, Webhook, open_bank(call, bank_key, Role.ADMIN), key)
    return _build_response(call.session, webhook)


def change_webhook(call: Call, bank_key: str, key: str, request: contract.WebhookChange) -> contract.Webhook:
    """Enable or disable a webhook. Enabling it does not redeliver the changes that it missed."""
    bank = open_bank(call, bank_key, Role.ADMIN, write=True)
    webhook = keys.get(call.session, Webhook, bank, key)
    if not request.enabled:
        webhook_delivery.disable_webhook(call, bank, webhook, "manual")
    elif webhook.disabled_reason is not None:
        webhook.disabled_reason = webhook.throttled_until = None
        audit.record(call, bank, "webhook.enabled", key, {})
    return _build_response(call.session, webhook)


def rotate_secret(
    call: Call, bank_key: str, key: str, request: contract.SecretRotation
) -> contract.WebhookWithSecret:
    """Replace the signing secret, and sign with both secrets for `request.overlap_hours`.

    Raises:
        Conflict: An overlap is requested while one is in progress. A repeated request would otherwise retire
            the secret that the receiver still uses.
    """
    bank = open_bank(call, bank_key, Role.ADMIN, write=True)
    webhook = keys.get(call.session, Webhook, bank, key)
    if request.overlap_hours and (overlap_end := webhook_delivery.get_overlap_end(webhook)):
        raise Conflict(
            "rotation_in_progress",
            f"Webhook '{key}' also signs with its previous secret until {overlap_end:%Y-%m-%d %H:%M} UTC. "
            "Wait until then, or set `overlap_hours` to 0 to retire both secrets now.",
        )
    webhook.previous_secret = webhook.previous_secret_expires_at = None
    if request.overlap_hours:
        webhook.previous_secret = webhook.secret
        webhook.previous_secret_expires_at = datetime.now(UTC) + timedelta(hours=request.overlap_hours)
    webhook.secret = _generate_secret()
    audit.record(call, bank, "webhook.secret_rotated", key, {"overlap_hours": request.overlap_hours})
    return _build_response_with_secret(call.session, webhook)


def redeliver_events(
    call: Call, bank_key: str, key: str, request: contract.NewRedelivery
) -> contract.Redelivery:
    """Queue changes for immediate delivery. Each restarts the retry schedule, replacing any queued retry.

    Raises:
        Conflict: The webhook is disabled, or `request.sequence` is None and no change has failed.
        NotFound: No attempt was made for `request.sequence`.
    """
    session, bank = call.session, open_bank(call, bank_key, Role.ADMIN, write=True)
    webhook = keys.get(session, Webhook, bank, key)
    if webhook.disabled_reason is not None:
        raise Conflict("webhook_disabled", f"Webhook '{key}' is disabled. Enable it first.")
    if request.sequence is None:
        sequences = _find_failed_sequences(session, webhook)
        if not sequences:
            raise Conflict("no_failed_deliveries", f"Webhook '{key}' has no failed delivery to send again.")
    elif session.scalar(
        select(Delivery.id).filter_by(webhook_id=webhook.id, sequence=request.sequence).limit(1)
    ):
        sequences = [request.sequence]
    else:
        raise NotFound("not_found", f"Webhook '{key}' has no delivery with sequence {request.sequence}.")
    pending_jobs = _find_pending_jobs(session, webhook)
    for sequence in sequences:
        for job_id in pending_jobs[sequence]:
            jobs.end(session, job_id, JobStatus.CANCELLED)
        webhook_delivery.enqueue_attempt(call, bank, webhook, sequence)
    webhook.throttled_until = None
    details = {"sequence": request.sequence, "event_count": len(sequences)}
    audit.record(call, bank, "webhook.redelivery_requested", key, details)
    return contract.Redelivery(sequences=sequences)


def deliveries(call: Call, bank_key: str, key: str, paging: Paging) -> Page[contract.Delivery]:
    session = call.session
    webhook = keys.get(session, Webhook, open_bank(call, bank_key, Role.ADMIN), key)
    query = select(Delivery).where(Delivery.webhook_id == webhook.id)
    rows = page(session, query, Delivery.id, paging, lambda row: row, newest_first=True)
    sequences = {row.sequence for row in rows.results}
    latest_ids = set(session.scalars(_select_latest_ids(webhook).where(Delivery.sequence.in_(sequences))))
    event_query = select(AuditEvent.sequence, AuditEvent.kind, AuditEvent.subject).where(
        AuditEvent.bank_id == webhook.bank_id, AuditEvent.sequence.in_(sequences)
    )
    events = {event.sequence: event for event in session.execute(event_query)}
    due_times = _get_due_times(session, webhook)
    results = [
        contract.Delivery(
            sequence=row.sequence,
            kind=events[row.sequence].kind,
            subject=events[row.sequence].subject,
            attempt=row.attempt,
            delivered=row.delivered,
            outcome=row.outcome,
            at=row.at,
            is_latest=row.id in latest_ids,
            next_attempt_at=due_times.get(row.sequence) if row.id in latest_ids else None,
        )
        for row in rows.results
    ]
    return Page(results=results, next=rows.next)


def _generate_secret() -> str:
    return webhook_delivery.SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def _select_latest_ids(webhook: Webhook) -> Select[int]:
    """Select the id of the most recent attempt for each change."""
    return select(func.max(Delivery.id)).where(Delivery.webhook_id == webhook.id).group_by(Delivery.sequence)


def _find_failed_sequences(session: Session, webhook: Webhook) -> list[int]:
    query = select(Delivery.sequence).where(Delivery.id.in_(_select_latest_ids(webhook)), ~Delivery.delivered)
    return list(session.scalars(query.order_by(Delivery.sequence)))


def _find_pending_jobs(session: Session, webhook: Webhook) -> defaultdict[int, dict[int, datetime]]:
    """Return, for each change's sequence, the due time of each unfinished job by job id."""
    query = select(Job.id, Job.payload, queue.select_due_time()).where(
        Job.bank_id == webhook.bank_id, Job.kind == "webhook", Job.subject == webhook.key, jobs.UNFINISHED
    )
    pending_jobs: defaultdict[int, dict[int, datetime]] = defaultdict(dict)
    for job_id, payload, due_at in session.execute(query):
        # A removed webhook with the same key can have left jobs behind.
        if isinstance(payload, WebhookPayload) and payload.webhook == webhook.id:
            pending_jobs[payload.sequence][job_id] = due_at
    return pending_jobs


def _get_due_times(session: Session, webhook: Webhook) -> dict[int, datetime]:
    """Return the earliest time of the next request for each change's sequence."""
    if webhook.disabled_reason is not None:
        return {}
    return {
        sequence: max(filter(None, (min(due_times.values()), webhook.throttled_until)))
        for sequence, due_times in _find_pending_jobs(session, webhook).items()
    }


def _build_response(session: Session, webhook: Webhook) -> contract.Webhook:
    query = select(Delivery).where(Delivery.webhook_id == webhook.id).order_by(Delivery.id.desc()).limit(1)
    last_attempt = session.scalar(query)
    is_failing = last_attempt is not None and not last_attempt.delivered
    return contract.Webhook(
        key=webhook.key,
        url=webhook.url,
        kinds=webhook.kinds,
        status="disabled" if webhook.disabled_reason else "failing" if is_failing else "active",
        disabled_reason=cast(contract.DisabledReason | None, webhook.disabled_reason),
        last_outcome=last_attempt.outcome if last_attempt else None,
        failed_event_count=len(_find_failed_sequences(session, webhook)),
        next_attempt_at=min(_get_due_times(session, webhook).values(), default=None),
        previous_secret_expires_at=webhook_delivery.get_overlap_end(webhook),
        created_at=webhook.created_at,
    )


def _build_response_with_secret(session: Session, webhook: Webhook) -> contract.WebhookWithSecret:
    return contract.WebhookWithSecret(**dict(_build_response(session, webhook)), secret=webhook.secret)
