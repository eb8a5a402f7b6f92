"""Plots, as images that follow their page. The first one loads matplotlib."""

from collections.abc import Callable
from typing import Literal

from fastapi import Response

from scalebank.api.dependencies import Acting, Numbered, Shared
from scalebank.api.reports import drawn
from scalebank.console.routing import analyst
from scalebank.contract.anchors import Anchor
from scalebank.contract.calibration import Calibration
from scalebank.contract.link import Link
from scalebank.errors import NotFound
from scalebank.report import comparison
from scalebank.services import anchors, calibrations, reviews
lazy from scalebank.report import item_plots, link_plots

# An image's own styles are inline. It may load and run nothing, even if it is opened as a page.
_POLICY = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; sandbox"}


@analyst.get("/links/{key}/plots/{revision}/{name}")
async def link_plot(
    shared: Shared,
    actor: Acting,
    bank: str,
    key: str,
    revision: Numbered,
    name: str,
    item: str = "",
) -> Response:
    link = await shared.transact(actor, lambda call: reviews.evidence(call, bank, key, revision))
    return await _image(lambda: _of_link(link, name, item))


@analyst.get("/calibrations/{key}/plots/{name}")
async def calibration_plot(shared: Shared, actor: Acting, bank: str, key: str, name: str) -> Response:
    calibration = await shared.transact(actor, lambda call: calibrations.get(call, bank, key))
    return await _image(lambda: _of_calibration(calibration, name))


@analyst.get("/item/plots/{name}")
async def item_plot(
    shared: Shared, actor: Acting, bank: str, name: Literal["curves", "drift"], item: str
) -> Response:
    anchor = await shared.transact(actor, lambda call: anchors.get(call, bank, item))
    return await _image(lambda: _of_item(anchor, name))


async def _image(draw: Callable[[], bytes | None]) -> Response:
    if (svg := await drawn(draw)) is None:
        raise NotFound("not_found", "There is no such plot.")
    return Response(svg, media_type="image/svg+xml", headers=_POLICY)


def _of_link(link: Link, name: str, item: str) -> bytes | None:
    if name in link_plots.OF_A_LINK and link.anchors:
        return link_plots.OF_A_LINK[name](link)
    if name in (sheets := [f"sheet-{number}" for number in range(comparison.sheets(link))]):
        return link_plots.curve_sheet(link, sheets.index(name))
    anchor = next((anchor for anchor in link.anchors if anchor.item == item), None)
    return link_plots.anchor_curves(link, anchor) if anchor and name == "anchor" else None


def _of_calibration(calibration: Calibration, name: str) -> bytes | None:
    draw = item_plots.OF_A_CALIBRATION.get(name)
    return draw(calibration) if draw and calibration.items else None


def _of_item(anchor: Anchor, name: str) -> bytes | None:
    if name == "drift":
        return item_plots.drift_history(anchor.history) if anchor.history else None
    last = next((value for value in reversed(anchor.values) if value.parameters), None)
    return item_plots.category_curves(last.parameters, last.metric) if last and last.parameters else None
