"""Reporting scales, and conversions between scales."""

import re

from fastapi import Response

from scalebank.api.dependencies import Calling
from scalebank.console.routing import admin, reader
from scalebank.console.view import View, Viewing, everything
from scalebank.contract.conversions import ConversionRequest
from scalebank.contract.reporting import NewReportingScale
from scalebank.errors import Conflict
from scalebank.services import conversions, graph, metrics, reporting, score_impact


@reader.get("/reporting-scales")
def reporting_page(call: Calling, view: Viewing, bank: str) -> Response:
    scales = everything(reporting.listed, call, bank)
    latest = {scale.key: scale.version for scale in scales}
    return view.page("reporting_scales.html", scales=view.rows(scales[::-1]), latest=latest)


@admin.get("/new-reporting-scale")
def new_reporting_page(call: Calling, view: Viewing, bank: str, after: str = "") -> Response:
    known = everything(metrics.listed, call, bank)
    versions = [version for metric in known for version in metric.versions if version.status != "retired"]
    last = reporting.get(call, bank, after) if after else None
    return view.page(
        "new_reporting_scale.html",
        versions=[version.scale for version in sorted(versions, key=lambda each: each.status != "active")],
        last=last,
        rule=reporting.convert_to_active_version(call, bank, last) if last else None,
        NewReportingScale=NewReportingScale,
    )


def _read_reporting_scale(view: View) -> NewReportingScale:
    rows = zip(view.values.getlist("level"), view.values.getlist("score"), strict=False)
    cuts = [{"level": level, "score": score} for level, score in rows if level or score]
    return view.read(NewReportingScale, cuts=cuts)


@admin.post("/reporting-scales/preview")
def preview_new_version(call: Calling, view: Viewing, bank: str) -> Response:
    """Without the script, the response is a page that carries the form's values in hidden fields."""
    request = _read_reporting_scale(view)
    impact = score_impact.preview_reporting_scale(call, bank, request)
    if view.scripted:
        return view.fragment("reporting_scale_preview.html", "Preview", request=request, impact=impact)
    return view.page("confirm_reporting_scale.html", request=request, impact=impact)


@admin.post("/reporting-scales")
def add_reporting_scale(call: Calling, view: Viewing, bank: str) -> Response:
    scale = reporting.create(call, bank, _read_reporting_scale(view))
    if (latest := reporting.get(call, bank, scale.key)).version != scale.version:
        raise Conflict(
            "key_in_use", f"'{scale.key}' is at version {latest.version}. To change it, add a new version."
        )
    return view.done(f"{view.at}/reporting-scales", f"The reporting scale {scale.scale} is defined.")


@reader.get("/convert")
def convert_page(call: Calling, view: Viewing, bank: str) -> Response:
    connected = [node.scale for node in graph.get(call, bank).nodes if node.route]
    reported = [scale.scale for scale in everything(reporting.listed, call, bank)]
    return view.page("convert.html", scales=connected + reported, ConversionRequest=ConversionRequest)


@reader.post("/convert")
def convert_values(call: Calling, view: Viewing, bank: str) -> Response:
    """A comma is no separator here, since 0,5 may be one number."""
    values = re.findall(r"[^\s;]+", view.text("values").replace("\N{MINUS SIGN}", "-"))
    conversion = conversions.convert(call, bank, view.read(ConversionRequest, values=values))
    return view.fragment("conversion.html", "Conversion", conversion=conversion)
