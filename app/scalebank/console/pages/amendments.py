"""A metric's amendment, and its withheld items."""

from fastapi import Response

from scalebank.api.dependencies import Calling
from scalebank.console.routing import analyst
from scalebank.console.view import Viewing
from scalebank.contract.amendments import AmendmentApproval, AmendmentSelection, InclusionRequest
from scalebank.services import amendments, inclusions


@analyst.get("/metrics/{key}/amendment")
def show_amendment(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    selection = view.read(AmendmentSelection)
    amendment = amendments.get_amendment(call, bank, key, selection)
    pending_items = {change.item for change in amendment.changes}
    withheld_items = inclusions.list_withheld_items(call, bank, key).results
    return view.page(
        "amendment.html",
        key=key,
        amendment=amendment,
        selection=selection,
        withheld=view.rows([entry for entry in withheld_items if entry.item not in pending_items]),
        InclusionRequest=InclusionRequest,
    )


@analyst.post("/metrics/{key}/amendment/approve")
def publish_amendment(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    number = amendments.approve_amendment(call, bank, key, view.read(AmendmentApproval)).release
    return view.done(f"{view.at}/metrics/{key}/releases/{number}", f"Release {number} is published.")


@analyst.post("/metrics/{key}/inclusions")
def submit_inclusions(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    request = view.read(InclusionRequest)
    inclusions.change_inclusions(call, bank, key, request)
    notice = "The inclusion is cancelled." if request.cancel else "The inclusion awaits an admin's approval."
    return view.done(f"{view.at}/metrics/{key}/amendment", notice)
