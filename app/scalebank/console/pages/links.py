"""Listing and proposing links, and a link's report."""

from fastapi import Response

from scalebank.api import reports
from scalebank.api.dependencies import Acting, Calling, Shared
from scalebank.console.routing import analyst
from scalebank.console.view import Viewing, keys_of
from scalebank.contract.link import LinkOptions
from scalebank.contract.review import LinkFilter, NewLink, StatedLink
from scalebank.irt.linking.options import Method
from scalebank.services import calibrations, links, metrics


@analyst.get("/links")
def links_page(call: Calling, view: Viewing, bank: str) -> Response:
    return view.page("links.html", links=links.listed(call, bank, view.read(LinkFilter)))


@analyst.get("/new-link")
def new_link_page(call: Calling, view: Viewing, bank: str) -> Response:
    sources = keys_of(calibrations.listed, call, bank)
    return view.page(
        "new_link.html",
        sources=sources,
        suggested_key=links.suggest_key(call, bank, view.text("source")),
        targets=keys_of(metrics.listed, call, bank) + sources,
        methods=list(Method),
        NewLink=NewLink,
        LinkOptions=LinkOptions,
        StatedLink=StatedLink,
    )


@analyst.post("/links")
def start_link(call: Calling, view: Viewing, bank: str) -> Response:
    reason = view.text("reason")
    known = [{"item": item, "decision": "exclude", "reason": reason} for item in view.lines("exclude")]
    request = view.read(NewLink, decisions=known)
    links.require_new_or_proposed(call, bank, request.key)
    accepted = links.propose(call, bank, request)
    return view.done(f"{view.at}/jobs/{accepted.job.id}")


@analyst.post("/stated-links")
def state_link(call: Calling, view: Viewing, bank: str) -> Response:
    request = view.read(StatedLink)
    links.require_new_or_proposed(call, bank, request.key)
    record = links.state(call, bank, request)
    return view.done(f"{view.at}/links/{record.key}", "The link is proposed.")


@analyst.get("/links/{key}/report")
async def report_page(shared: Shared, actor: Acting, bank: str, key: str, download: bool = False) -> Response:
    response = await reports.get_link_report(shared, actor, bank, key)
    if not download:
        del response.headers["Content-Disposition"]
    return response
