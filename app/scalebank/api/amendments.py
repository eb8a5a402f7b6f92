from typing import Annotated

from fastapi import Query

from scalebank.api.dependencies import Calling
from scalebank.api.routing import router_for
from scalebank.contract import amendments as contract
from scalebank.contract.metrics import ReleaseSummary
from scalebank.services import amendments, inclusions

router = router_for("amendments", "/v1/banks/{bank}/metrics/{key}")


@router.get("/amendment")
def get_amendment(
    call: Calling, bank: str, key: str, selection: Annotated[contract.AmendmentSelection, Query()]
) -> contract.Amendment:
    """The changes of status and the inclusions that await approval, and how far they would move scores."""
    return amendments.get_amendment(call, bank, key, selection)


@router.post("/amendment/approve")
def approve_amendment(
    call: Calling, bank: str, key: str, request: contract.AmendmentApproval
) -> ReleaseSummary:
    """Publishes the changes that `fingerprint` identifies as the metric's next release."""
    return amendments.approve_amendment(call, bank, key, request)


@router.get("/withheld-items")
def list_withheld_items(call: Calling, bank: str, key: str) -> contract.WithheldItems:
    """The items that a calibration on the metric has, and that the latest release lacks."""
    return inclusions.list_withheld_items(call, bank, key)


@router.post("/inclusions")
def change_inclusions(
    call: Calling, bank: str, key: str, request: contract.InclusionRequest
) -> contract.Amendment:
    """Adds withheld items to the metric's amendment, or cancels that."""
    inclusions.change_inclusions(call, bank, key, request)
    return amendments.get_amendment(call, bank, key, contract.AmendmentSelection())
