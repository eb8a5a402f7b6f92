"""Calibrating, importing parameters, and looking at the results."""

from fastapi import Response

from scalebank.api import downloads
from scalebank.api.dependencies import Calling
from scalebank.api.routing import isolate_endpoint, isolate_large_response
from scalebank.console.routing import analyst
from scalebank.console.view import Uploading, Viewing, everything, keys_of
from scalebank.contract.files import ExportFormat
from scalebank.contract.review import LinkFilter
from scalebank.contract.runs import ImportedCalibration, NewCalibration
from scalebank.services import calibrations, datasets, graph, imports, links, metrics


@analyst.get("/calibrations")
def calibrations_page(call: Calling, view: Viewing, bank: str) -> Response:
    nodes = {node.scale: node for node in graph.get(call, bank).nodes}
    return view.page(
        "calibrations.html", calibrations=calibrations.listed(call, bank, view.paging), nodes=nodes
    )


@analyst.get("/new-calibration")
def new_calibration_page(call: Calling, view: Viewing, bank: str) -> Response:
    return view.page(
        "new_calibration.html",
        datasets=keys_of(datasets.listed, call, bank)[::-1],
        scales=keys_of(metrics.listed, call, bank) + keys_of(calibrations.listed, call, bank),
        NewCalibration=NewCalibration,
    )


@analyst.post("/calibrations")
def start_calibration(call: Calling, view: Viewing, bank: str) -> Response:
    accepted = calibrations.submit(call, bank, view.read(NewCalibration))
    return view.done(f"{view.at}/jobs/{accepted.job.id}")


@analyst.get("/import-calibration")
async def import_page(view: Viewing) -> Response:
    return view.page("import_calibration.html", ImportedCalibration=ImportedCalibration)


@analyst.post("/import-calibration")
def import_parameters(call: Calling, view: Uploading, bank: str) -> Response:
    covariance = view.file("covariance")[0] if view.has_file("covariance") else None
    record = imports.parameters(call, bank, view.read(ImportedCalibration), *view.file(), covariance)
    return view.done(f"{view.at}/calibrations/{record.key}", "The parameters are imported.")


@analyst.get("/calibrations/{key}")
def calibration_page(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    isolate_large_response(view.request, calibrations.count_items(call, bank, key))
    record = calibrations.get(call, bank, key)
    return view.page(
        "calibration.html",
        calibration=record,
        items=view.rows(record.items),
        statistics={each.item: each for each in record.statistics or ()},
        node=next(node for node in graph.get(call, bank).nodes if node.scale == key),
        links=links.listed(call, bank, LinkFilter(source=key)).results,
        has_metric=bool(everything(metrics.listed, call, bank)),
        formats=list(ExportFormat),
    )


@analyst.get("/calibrations/{key}/export")
@isolate_endpoint
def download_calibration(
    call: Calling, bank: str, key: str, format: ExportFormat = ExportFormat.JSON
) -> Response:
    return downloads.answer(calibrations.export(call, bank, key, format))
