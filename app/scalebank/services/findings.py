"""Running the periodic audit, on demand and on schedule, and closing what it finds."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from sqlalchemy import func, select

from scalebank.contract import findings as contract
from scalebank.contract.base import Page, Role
from scalebank.contract.metrics import Reasoned
from scalebank.contract.runs import Accepted
from scalebank.db.engine import Sessions
from scalebank.db.formats.jobs import KeyPayload
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.findings import Finding
from scalebank.db.tables.jobs import Job
from scalebank.db.tables.metrics import Metric
from scalebank.errors import Busy, Conflict, NotFound
from scalebank.services import audit, banks, checks, jobs, keys
from scalebank.services.context import SYSTEM, Call, open_bank
from scalebank.services.paging import page


def submit(call: Call, bank_key: str, request: contract.NewAudit) -> Accepted:
    bank = open_bank(call, bank_key, Role.ANALYST, write=True)
    job = jobs.latest(call, bank, "audit", request.key)
    if job is None or keys.abandoned(job, has_result=job.status == "succeeded"):
        job = jobs.submit(call, bank, "audit", KeyPayload(key=request.key), subject=request.key, queue="long")
    return Accepted(key=request.key, job=jobs.show(job))


def schedule(sessions: Sessions, now: datetime | None = None) -> None:
    """Start an audit of each bank whose last one, or else first metric, is as old as its policy says."""
    now = now or datetime.now(UTC)
    audited = (
        select(func.max(Job.created_at)).where(Job.bank_id == Bank.id, Job.kind == "audit").scalar_subquery()
    )
    founded = select(func.min(Metric.created_at)).where(Metric.bank_id == Bank.id).scalar_subquery()
    with sessions.begin() as session:
        rows = session.execute(select(Bank, func.coalesce(audited, founded))).all()
    for bank, since in rows:
        days = banks.policy_of(bank).audit_every_days
        if days and since and now - since >= timedelta(days=days):
            with suppress(Busy), sessions.begin() as session:
                submit(Call(session, SYSTEM), bank.key, contract.NewAudit(key=f"scheduled-{now:%Y-%m-%d}"))


def run(work: jobs.Work) -> None:
    with work.read() as call:
        found = list(checks.everything(call.session, open_bank(call, work.bank, Role.ANALYST)))
    with work.finish() as call:
        bank, key = open_bank(call, work.bank, Role.ANALYST, write=True), work.get_payload(KeyPayload).key
        stored = call.session.scalars(select(Finding).filter_by(bank_id=bank.id)).all()
        closed = {(row.kind, row.subject, row.evidence) for row in stored if row.closed_at}
        still_open = {(row.kind, row.subject): row for row in stored if not row.closed_at}
        new = [each for each in found if (each.kind, each.subject, each.evidence) not in closed]
        for each in new:
            row = still_open.get((each.kind, each.subject)) or Finding(
                bank_id=bank.id, kind=each.kind, subject=each.subject
            )
            row.evidence, row.message, row.details, row.audit = each.evidence, each.message, each.details, key
            call.session.add(row)
        opened = [[each.kind, each.subject] for each in new if (each.kind, each.subject) not in still_open]
        audit.record(
            call, bank, "audit.completed", key, {"opened": opened, "open": len(still_open) + len(opened)}
        )


def listed(call: Call, bank_key: str, wanted: contract.FindingFilter) -> Page[contract.Finding]:
    query = select(Finding).filter_by(bank_id=open_bank(call, bank_key, Role.ANALYST).id)
    query = query.filter_by(**wanted.model_dump(include={"kind"}, exclude_none=True))
    if wanted.status:
        query = query.where(
            Finding.closed_at.is_(None) if wanted.status == "open" else Finding.closed_at.is_not(None)
        )
    return page(call.session, query, Finding.id, wanted, _build_response, newest_first=True)


def close(call: Call, bank_key: str, number: int, request: Reasoned) -> contract.Finding:
    bank = open_bank(call, bank_key, Role.ANALYST, write=True)
    row = call.session.scalar(select(Finding).filter_by(bank_id=bank.id, id=number))
    if row is None:
        raise NotFound("not_found", f"Bank '{bank_key}' has no finding {number}.")
    if row.closed_at is None:
        row.closed_at, row.closed_by, row.reason = datetime.now(UTC), call.actor.name, request.reason
        details = {"finding": row.id, "kind": row.kind, "message": row.message, "reason": row.reason}
        audit.record(call, bank, "finding.closed", row.subject, details)
    elif (row.closed_by, row.reason) != (call.actor.name, request.reason):
        raise Conflict(
            "wrong_status",
            f"Finding {number} was already closed by {row.closed_by}, so this reason was not recorded.",
        )
    return _build_response(row)


def _build_response(row: Finding) -> contract.Finding:
    columns = {name: getattr(row, name) for name in contract.Finding.model_fields}
    return contract.Finding.model_validate(columns | {"details": row.details.to_json()})
