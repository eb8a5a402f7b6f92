"""The audit trail, and the change feed that is drawn from it."""

import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import get_args

from sqlalchemy import select
from sqlalchemy.orm import Session

from scalebank.contract.audit import Change, Changes, Event, EventFilter, Head, canonical, digest
from scalebank.contract.base import Page, Paging, Role
from scalebank.contract.webhooks import ChangeKind
from scalebank.db.formats.banks import AUDIT_EVENT, StoredAuditEvent
from scalebank.db.formats.jobs import WebhookPayload
from scalebank.db.tables.banks import AuditEvent, Bank
from scalebank.db.tables.webhooks import Webhook
from scalebank.services import jobs
from scalebank.services.context import Call, open_bank
from scalebank.services.paging import page

_EXPORT_CHUNK = 5000
_FOR_ANALYSTS = {"decisions", "flagged", "opened", "overridden", "reason"}  # readers see the feed


def record(call: Call, bank: Bank, kind: str, subject: str, details: Mapping[str, object]) -> None:
    """Append an event, and queue its webhooks, in the caller's transaction.

    The bank must be open for writing. `details` is kept for good, so it holds nothing about a person.
    It is plain JSON data whose keys are literals, or those of a storage model.
    """
    content = StoredAuditEvent(
        bank=bank.key,
        sequence=bank.events + 1,
        at=datetime.now(UTC).isoformat(),
        actor=call.actor.name,
        kind=kind,
        subject=subject,
        details=json.loads(canonical(details)),
        previous=bank.head,
    ).to_json()
    bank.events, bank.head = bank.events + 1, digest(content)
    event = AuditEvent(
        bank_id=bank.id,
        sequence=bank.events,
        kind=kind,
        subject=subject,
        in_feed=kind in get_args(ChangeKind),
        content=canonical(content),
        format_version=AUDIT_EVENT.version,
        hash=bank.head,
    )
    call.session.add(event)
    if event.in_feed:
        for webhook in call.session.scalars(select(Webhook).where(Webhook.bank_id == bank.id)).all():
            if not webhook.kinds or kind in webhook.kinds:
                payload = WebhookPayload(webhook=webhook.id, sequence=event.sequence, attempt=1)
                jobs.submit(
                    call, bank, "webhook", payload, subject=webhook.key, queue="webhook", internal=True
                )


def events(call: Call, bank_key: str, wanted: EventFilter) -> Page[Event]:
    bank = open_bank(call, bank_key, Role.ANALYST)
    query = select(AuditEvent).where(AuditEvent.bank_id == bank.id)
    query = query.filter_by(**wanted.model_dump(include={"kind", "subject"}, exclude_none=True))
    return page(call.session, query, AuditEvent.sequence, wanted, _event, newest_first=wanted.newest_first)


def changes(call: Call, bank_key: str, paging: Paging) -> Changes:
    """Writers take turns on the bank's lock, so no event can appear later behind a cursor."""
    bank = open_bank(call, bank_key, Role.READER)
    query = select(AuditEvent).where(AuditEvent.bank_id == bank.id, AuditEvent.in_feed)
    found = page(call.session, query, AuditEvent.sequence, paging, change)
    cursor = str(found.results[-1].sequence) if found.results else paging.cursor or "0"
    return Changes(results=found.results, next=found.next, cursor=cursor)


def change(event: AuditEvent) -> Change:
    stored = _decode_event(event)
    details = {name: value for name, value in stored.details.items() if name not in _FOR_ANALYSTS}
    return Change(
        bank=stored.bank,
        sequence=stored.sequence,
        at=stored.at,
        kind=stored.kind,
        subject=stored.subject,
        details=details,
    )


def export(call: Call, bank_key: str) -> Iterator[str]:
    """The whole chain as `contract.audit.verify` reads it. The iterator outlives the call's transaction."""
    bank = open_bank(call, bank_key, Role.ANALYST)
    engine, bank_id, head = call.session.get_bind(), bank.id, Head.model_validate(bank)

    def lines() -> Iterator[str]:
        for first in range(1, head.events + 1, _EXPORT_CHUNK):
            chunk = AuditEvent.sequence.between(first, min(first + _EXPORT_CHUNK - 1, head.events))
            query = select(AuditEvent.content, AuditEvent.hash).where(AuditEvent.bank_id == bank_id, chunk)
            with Session(engine) as session:
                rows = session.execute(query.order_by(AuditEvent.sequence)).all()
            yield "".join(f'{content[:-1]},"hash":"{hashed}"}}\n' for content, hashed in rows)
        yield head.model_dump_json() + "\n"

    return lines()


def _event(row: AuditEvent) -> Event:
    return _decode_event(row).to_contract(Event, hash=row.hash)


def _decode_event(row: AuditEvent) -> StoredAuditEvent:
    return AUDIT_EVENT.decode(json.loads(row.content), row.format_version)
