from typing import Annotated

from fastapi import Query, Response

from scalebank.api import downloads
from scalebank.api.dependencies import Calling, Paged
from scalebank.api.routing import isolate_endpoint, router_for
from scalebank.contract import analyses as contract
from scalebank.contract.base import Page
from scalebank.contract.curves import Curves
from scalebank.contract.runs import Accepted
from scalebank.services import analyses, bootstraps, networks

router = router_for("analyses", "/v1/banks/{bank}")


@router.post("/links/{key}/bootstraps", status_code=202)
def start_bootstrap(
    call: Calling, bank: str, key: str, request: contract.NewBootstrap
) -> contract.BootstrapRun:
    """A person bootstrap of the link's present revision, shared among the workers."""
    return bootstraps.submit(call, bank, key, request)


@router.get("/links/{key}/bootstraps")
def list_bootstraps(call: Calling, bank: str, key: str, paging: Paged) -> Page[contract.BootstrapRun]:
    """Those of the link's present revision, newest first."""
    return bootstraps.listed(call, bank, key, paging)


@router.post("/networks", status_code=202)
def link_network(call: Calling, bank: str, request: contract.NewNetwork) -> Accepted:
    """Chains, route averages, loop tests and simultaneous linking of many calibrations, as a cross-check."""
    return networks.submit(call, bank, request)


@router.get("/networks/{key}")
def get_network(call: Calling, bank: str, key: str) -> contract.NetworkRecord:
    return networks.get(call, bank, key)


@router.get("/equating")
@isolate_endpoint
def equate(
    call: Calling, bank: str, wanted: Annotated[contract.EquatingRequest, Query()]
) -> contract.FormEquating:
    """Each summed score on one form, and its equivalent on another, with standard errors."""
    return analyses.equate(call, bank, wanted)


@router.post("/curves")
@isolate_endpoint
def get_curves(call: Calling, bank: str, request: contract.CurvesRequest) -> Curves:
    """Item and test curves. It stores nothing."""
    return analyses.curves(call, bank, request)


@router.post("/simulations", response_class=Response, responses=downloads.ANY_FILE)
@isolate_endpoint
def simulate(call: Calling, bank: str, request: contract.SimulationRequest) -> Response:
    """Simulated responses, as CSV. It stores nothing."""
    return downloads.answer(analyses.simulate(call, bank, request))
