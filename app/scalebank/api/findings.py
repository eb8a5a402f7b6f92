from typing import Annotated

from fastapi import Query

from scalebank.api.dependencies import Calling, Id
from scalebank.api.routing import router_for
from scalebank.contract.base import Page
from scalebank.contract.findings import Finding, FindingFilter, NewAudit
from scalebank.contract.metrics import Reasoned
from scalebank.contract.runs import Accepted
from scalebank.services import findings

router = router_for("the periodic audit", "/v1/banks/{bank}")


@router.post("/audits", status_code=202)
def start_audit(call: Calling, bank: str, request: NewAudit) -> Accepted:
    """Look for trends in drift, DIF, exposure, loops that do not close and budgets that are spent."""
    return findings.submit(call, bank, request)


@router.get("/findings")
def list_findings(call: Calling, bank: str, wanted: Annotated[FindingFilter, Query()]) -> Page[Finding]:
    """Newest first."""
    return findings.listed(call, bank, wanted)


@router.post("/findings/{id}/close")
def close_finding(call: Calling, bank: str, number: Id, request: Reasoned) -> Finding:
    """It comes back only if later evidence shows it again."""
    return findings.close(call, bank, number, request)
