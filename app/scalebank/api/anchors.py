from typing import Annotated

from fastapi import Query

from scalebank.api.dependencies import Calling
from scalebank.api.routing import router_for
from scalebank.contract.anchors import Anchor, Eligibility, Suggestion, SuggestionRequest
from scalebank.contract.graph import Graph
from scalebank.contract.items import ExposureRecorded, ExposureReport, ItemsChanged
from scalebank.services import anchors, eligibility, exposure, graph, suggestions

router = router_for("anchors and the graph", "/v1/banks/{bank}")


@router.get("/graph")
def get_graph(call: Calling, bank: str) -> Graph:
    return graph.get(call, bank)


@router.get("/anchors/{item:path}")
def get_anchor(call: Calling, bank: str, item: str) -> Anchor:
    """The item's links, drift, DIF, decisions, exposure and values, and whether it may be an anchor now."""
    return anchors.get(call, bank, item)


@router.get("/anchor-suggestion")
def suggest_anchors(call: Calling, bank: str, wanted: Annotated[SuggestionRequest, Query()]) -> Suggestion:
    """Anchors for the next form, by content, range of difficulty and history."""
    return suggestions.suggest(call, bank, wanted)


@router.post("/eligibility")
def decide_eligibility(call: Calling, bank: str, request: Eligibility) -> ItemsChanged:
    """Bar items from being anchors in new links, or lift the bar."""
    return eligibility.decide(call, bank, request)


@router.post("/exposure", status_code=201)
def report_exposure(call: Calling, bank: str, request: ExposureReport) -> ExposureRecorded:
    return exposure.report(call, bank, request)
