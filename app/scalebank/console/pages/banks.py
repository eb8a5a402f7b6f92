"""The list of banks, and a bank's overview and graph."""

from fastapi import Response

from scalebank.api.dependencies import Calling
from scalebank.console import diagram
from scalebank.console.routing import operator, reader, signed_in
from scalebank.console.view import Viewing, everything
from scalebank.contract.banks import NewBank
from scalebank.contract.base import Paging, Role
from scalebank.contract.findings import FindingFilter
from scalebank.contract.review import LinkFilter
from scalebank.services import (
    amendments,
    banks,
    datasets,
    findings,
    graph,
    job_control,
    links,
    metrics,
    releases,
)

_ON_THE_OVERVIEW = 6


@signed_in.get("/")
def banks_page(call: Calling, view: Viewing) -> Response:
    listed = banks.listed(call, view.paging)
    waiting = {
        bank.key: links.listed(call, bank.key, LinkFilter(status="proposed"))
        for bank in listed.results
        if call.actor.may(bank.key, Role.ANALYST)
    }
    return view.page("banks.html", banks=listed, waiting=waiting, NewBank=NewBank)


@operator.post("/banks")
def add_bank(call: Calling, view: Viewing) -> Response:
    bank = banks.create(call, view.read(NewBank))
    return view.done(f"/banks/{bank.key}", f"The bank {bank.key} is created.")


@reader.get("")
def overview_page(call: Calling, view: Viewing, bank: str) -> Response:
    latest = [
        (metric, releases.summary(call, bank, metric.key, None))
        for metric in everything(metrics.listed, call, bank)
    ]
    work: dict[str, object] = {}
    if view.may("analyst"):
        work = {
            "pending_amendments": {
                metric.key: amendments.list_pending_items(call, bank, metric.key) for metric, _ in latest
            },
            "waiting": links.listed(call, bank, LinkFilter(status="proposed", limit=_ON_THE_OVERVIEW)),
            "findings": findings.listed(call, bank, FindingFilter(status="open", limit=_ON_THE_OVERVIEW)),
            "jobs": job_control.list_jobs(call, bank, Paging(limit=_ON_THE_OVERVIEW)).results,
            "has_datasets": bool(datasets.listed(call, bank, Paging(limit=1)).results),
        }
    found = graph.get(call, bank)
    return view.page(
        "overview.html",
        bank=banks.get(call, bank),
        metrics=latest,
        graph=found,
        diagram=diagram.draw(found),
        work=work,
    )


@reader.get("/graph")
def graph_page(call: Calling, view: Viewing, bank: str) -> Response:
    found = graph.get(call, bank)
    return view.page("graph.html", graph=found, diagram=diagram.draw(found))
