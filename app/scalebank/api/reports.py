"""The linking report."""

from collections.abc import Callable

from anyio import CapacityLimiter, to_thread
from fastapi.responses import HTMLResponse

from scalebank.api import downloads
from scalebank.api.dependencies import Acting, Shared
from scalebank.api.routing import isolate_endpoint, router_for
from scalebank.report import document
from scalebank.services import reports

router = router_for("links", "/v1/banks/{bank}/links")

_drawing = CapacityLimiter(1)


async def drawn[T](draw: Callable[[], T]) -> T:
    """Plots are drawn one at a time, so they queue here, holding neither a thread nor a connection."""
    return await to_thread.run_sync(draw, limiter=_drawing)


@router.get("/{key}/report", response_class=HTMLResponse)
@isolate_endpoint
async def get_link_report(shared: Shared, actor: Acting, bank: str, key: str) -> HTMLResponse:
    """The linking report of the present revision: one HTML file that needs nothing else."""
    dossier = await shared.transact(actor, lambda call: reports.dossier(call, bank, key))
    headers = {"Content-Security-Policy": f"{document.POLICY}; frame-ancestors 'none'"}
    html = await drawn(lambda: document.render(dossier))
    return HTMLResponse(html, headers=headers | downloads.attachment(reports.filename(dossier)))
