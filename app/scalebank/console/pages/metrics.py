"""Metrics, their versions and their releases."""

from fastapi import Response

from scalebank.api import downloads
from scalebank.api.dependencies import Calling, Numbered
from scalebank.api.routing import isolate_endpoint, isolate_large_response
from scalebank.console.routing import admin, reader
from scalebank.console.view import Viewing, everything
from scalebank.contract.base import Number, Request
from scalebank.contract.files import ExportFormat
from scalebank.contract.metrics import NewMetric, NewVersion, Reasoned, ReleasedItem
from scalebank.services import amendments, graph, metrics, releases


class _Comparison(Request):
    since: Number | None = None


@reader.get("/metrics")
def metrics_page(call: Calling, view: Viewing, bank: str) -> Response:
    listed = everything(metrics.listed, call, bank)
    if len(listed) == 1:
        return metric_page(call, view, bank, listed[0].key)
    return view.page("metrics.html", metrics=view.rows(listed))


@admin.get("/new-metric")
def new_metric_page(call: Calling, view: Viewing, bank: str) -> Response:
    return view.page("new_metric.html", bases=graph.get(call, bank).isolated[::-1], NewMetric=NewMetric)


@admin.post("/metrics")
def found_metric(call: Calling, view: Viewing, bank: str) -> Response:
    metric = metrics.create(call, bank, view.read(NewMetric))
    return view.done(f"{view.at}/metrics/{metric.key}/releases/1", f"The metric {metric.metric} is founded.")


@reader.get("/metrics/{key}")
def metric_page(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    metric = metrics.get(call, bank, key)
    nodes = graph.get(call, bank).nodes
    return view.page(
        "metric.html",
        metric=metric,
        releases=releases.listed(call, bank, key, view.paging),
        standards=[
            node.scale for node in nodes if node.kind == "calibration" and metric.metric in node.route
        ],
        NewVersion=NewVersion,
    )


@admin.post("/metrics/{key}/versions")
def add_version(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    request = view.read(NewVersion)
    metrics.draft_version(call, bank, key, request)
    return view.done(f"{view.at}/metrics/{key}", f"{request.target} is a draft. Check it, then activate it.")


@admin.get("/metrics/{key}/versions/{version}/activate")
def show_activation_page(call: Calling, view: Viewing, bank: str, key: str, version: Numbered) -> Response:
    impact = metrics.preview_activation(call, bank, key, version)
    metric = metrics.get(call, bank, key)
    draft = next(candidate for candidate in metric.versions if candidate.version == version)
    return view.page("activate_version.html", metric=metric, version=draft, impact=impact)


@admin.post("/metrics/{key}/versions/{version}/activate")
def switch_version(call: Calling, view: Viewing, bank: str, key: str, version: Numbered) -> Response:
    metric = metrics.activate_version(call, bank, key, version)
    return view.done(f"{view.at}/metrics/{key}/releases/{metric.release}", f"{metric.metric} is now active.")


@admin.post("/metrics/{key}/versions/{version}/retire")
def end_version(call: Calling, view: Viewing, bank: str, key: str, version: Numbered) -> Response:
    metrics.retire_version(call, bank, key, version, view.read(Reasoned))
    return view.done(f"{view.at}/metrics/{key}", f"Version {version} is retired.")


@reader.get("/metrics/{key}/releases/{number}")
def release_page(call: Calling, view: Viewing, bank: str, key: str, number: Numbered) -> Response:
    """It shows what changed since an earlier release or, if asked, every item."""
    metric, release = metrics.get(call, bank, key), releases.summary(call, bank, key, number)
    isolate_large_response(view.request, release.n_items)
    difference, rows = None, list[tuple[str, ReleasedItem | None, ReleasedItem]]()
    if number == 1 or view.text("show") == "items":
        wanted, items = view.text("search").casefold(), releases.get(call, bank, key, number).items
        rows += [("", None, each) for each in items if wanted in each.item.casefold()]
    else:
        difference = releases.difference(call, bank, key, view.read(_Comparison).since or number - 1, number)
        rows += [("changed", each.before, each.after) for each in difference.changed]
        rows += [("removed", None, each) for each in difference.removed]
        rows += [("added", None, each) for each in difference.added]
    shows_pending = number == metric.release and view.may("analyst")
    return view.page(
        "release.html",
        metric=metric,
        release=release,
        difference=difference,
        rows=view.rows(rows),
        formats=list(ExportFormat),
        pending_amendments={key: amendments.list_pending_items(call, bank, key)} if shows_pending else {},
    )


@reader.get("/metrics/{key}/releases/{number}/export")
@isolate_endpoint
def download_release(
    call: Calling, bank: str, key: str, number: Numbered, format: ExportFormat = ExportFormat.CSV
) -> Response:
    return downloads.answer(releases.export(call, bank, key, number, format))
