"""A bank's policy, the periodic audit's findings and the audit trail."""

from datetime import UTC, datetime

from fastapi import Response

from scalebank.api import banks as rest
from scalebank.api.dependencies import Calling, Id
from scalebank.console.routing import admin, analyst
from scalebank.console.view import Viewing
from scalebank.contract.audit import EventFilter
from scalebank.contract.banks import Policy
from scalebank.contract.findings import FindingFilter, NewAudit
from scalebank.contract.metrics import Reasoned
from scalebank.services import audit, banks, findings


@analyst.get("/policy")
def policy_page(call: Calling, view: Viewing, bank: str) -> Response:
    return view.page("policy.html", policy=banks.get(call, bank).policy, Policy=Policy)


@admin.post("/policy")
def edit_policy(call: Calling, view: Viewing, bank: str) -> Response:
    view.require_seen(banks.hold(call, bank).policy)
    banks.change_policy(call, bank, view.read(Policy))
    return view.done(f"{view.at}/policy", "The policy is saved.")


@analyst.get("/findings")
def findings_page(call: Calling, view: Viewing, bank: str) -> Response:
    wanted = view.read(FindingFilter, status=view.text("status") or "open")
    last = audit.events(call, bank, EventFilter(kind="audit.completed", newest_first=True, limit=1)).results
    return view.page("findings.html", findings=findings.listed(call, bank, wanted), wanted=wanted, last=last)


@analyst.post("/audits")
def run_audit(call: Calling, view: Viewing, bank: str) -> Response:
    accepted = findings.submit(call, bank, NewAudit(key=f"asked-{datetime.now(UTC):%Y-%m-%d-%H%M%S}"))
    return view.done(f"{view.at}/jobs/{accepted.job.id}")


@analyst.post("/findings/{id}/close")
def settle_finding(call: Calling, view: Viewing, bank: str, number: Id) -> Response:
    findings.close(call, bank, number, view.read(Reasoned))
    return view.done(f"{view.at}/findings", "The finding is closed.")


@analyst.get("/audit")
def audit_page(call: Calling, view: Viewing, bank: str) -> Response:
    wanted = view.read(EventFilter, newest_first=True, limit=50)
    return view.page("audit.html", events=audit.events(call, bank, wanted), bank=banks.get(call, bank))


@analyst.get("/audit/export")
def download_audit(call: Calling, bank: str) -> Response:
    return rest.export_events(call, bank)
