from typing import Annotated

from fastapi import File, Request, Response, UploadFile

from scalebank.api import downloads
from scalebank.api.dependencies import Calling, Paged
from scalebank.api.routing import isolate_endpoint, isolate_large_response, router_for
from scalebank.api.uploads import WithFile
from scalebank.contract import runs as contract
from scalebank.contract.base import Page, example
from scalebank.contract.files import ExportFormat
from scalebank.services import calibrations, imports

router = router_for("calibrations", "/v1/banks/{bank}")


class ParametersUpload(contract.ImportedCalibration, WithFile):
    model_config = example(key="published", file="item,model,ncat,a,c,b1\nM001,2pl,2,1.2,0,0.5\n", exact=True)

    covariance: UploadFile | None = None


@router.post("/calibrations", status_code=202)
def calibrate(call: Calling, bank: str, request: contract.NewCalibration) -> contract.Accepted:
    return calibrations.submit(call, bank, request)


@router.post("/calibrations/import", status_code=201)
def import_calibration(
    call: Calling, bank: str, upload: Annotated[ParametersUpload, File()]
) -> contract.CalibrationRecord:
    """Parameters from another program. Without a covariance, or `exact`, their error is unknown."""
    covariance = upload.covariance.file.read() if upload.covariance else None
    return imports.parameters(call, bank, *upload.split(contract.ImportedCalibration), covariance)


@router.post("/scales", status_code=201)
def create_scale(call: Calling, bank: str, request: contract.NewScale) -> contract.CalibrationRecord:
    """A past scale without parameters, so that a link from it can be imported and its scores converted."""
    return imports.scale(call, bank, request)


@router.get("/calibrations")
def list_calibrations(call: Calling, bank: str, paging: Paged) -> Page[contract.CalibrationSummary]:
    """The finished ones."""
    return calibrations.listed(call, bank, paging)


@router.get("/calibrations/{key}")
def get_calibration(call: Calling, request: Request, bank: str, key: str) -> contract.CalibrationRecord:
    isolate_large_response(request, calibrations.count_items(call, bank, key))
    return calibrations.get(call, bank, key)


@router.get("/calibrations/{key}/export", response_class=Response, responses=downloads.ANY_FILE)
@isolate_endpoint
def export_calibration(
    call: Calling, bank: str, key: str, format: ExportFormat = ExportFormat.JSON
) -> Response:
    """On its own scale. JSON includes the covariance."""
    return downloads.answer(calibrations.export(call, bank, key, format))
