from typing import Annotated

from fastapi import Header, Path, Query, Request, Response

from scalebank.api import downloads
from scalebank.api.dependencies import Calling, Numbered, Paged
from scalebank.api.routing import isolate_endpoint, isolate_large_response, router_for
from scalebank.contract import metrics as contract
from scalebank.contract.base import Number, Page
from scalebank.contract.files import ExportFormat
from scalebank.contract.reporting import NewReportingScale, ReportingScale
from scalebank.contract.score_impact import ScoreImpact
from scalebank.services import metrics, releases, reporting, scales, score_impact

router = router_for("metrics and releases", "/v1/banks/{bank}")

_RELEASE = r"^(latest|[1-9][0-9]{0,8})$"
ReleaseName = Annotated[str, Path(pattern=_RELEASE, description="A number, or `latest`.")]


@router.post("/metrics", status_code=201)
def create_metric(call: Calling, bank: str, request: contract.NewMetric) -> contract.Metric:
    """Makes version 1 and release 1 from a calibration."""
    return metrics.create(call, bank, request)


@router.get("/metrics")
def list_metrics(call: Calling, bank: str, paging: Paged) -> Page[contract.Metric]:
    return metrics.listed(call, bank, paging)


@router.get("/metrics/{key}")
def get_metric(call: Calling, bank: str, key: str) -> contract.Metric:
    return metrics.get(call, bank, key)


@router.post("/metrics/{key}/versions", status_code=201)
def draft_version(call: Calling, bank: str, key: str, request: contract.NewVersion) -> contract.Metric:
    """A renorming, as a draft. Conversions to it can be tried before it is activated."""
    return metrics.draft_version(call, bank, key, request)


@router.get("/metrics/{key}/versions/{version}/preview")
def preview_activation(call: Calling, bank: str, key: str, version: Numbered) -> ScoreImpact:
    """How far activating this draft would move scores."""
    return metrics.preview_activation(call, bank, key, version)


@router.post("/metrics/{key}/versions/{version}/activate")
def activate_version(call: Calling, bank: str, key: str, version: Numbered) -> contract.Metric:
    """Publishes every item on the new version."""
    return metrics.activate_version(call, bank, key, version)


@router.post("/metrics/{key}/versions/{version}/retire")
def retire_version(
    call: Calling, bank: str, key: str, version: Numbered, request: contract.Reasoned
) -> contract.Metric:
    """No new work may name it. Its releases and conversions stay."""
    return metrics.retire_version(call, bank, key, version, request)


@router.get("/metrics/{key}/releases")
def list_releases(call: Calling, bank: str, key: str, paging: Paged) -> Page[contract.ReleaseSummary]:
    """Newest first."""
    return releases.listed(call, bank, key, paging)


@router.get(
    "/metrics/{key}/releases/{release}",
    response_model=contract.Release,
    responses={304: {"description": "Unchanged."}},
)
def get_release(
    call: Calling,
    request: Request,
    bank: str,
    key: str,
    release: ReleaseName,
    if_none_match: Annotated[str, Header()] = "",
) -> Response:
    """The ETag is the content hash, with the number of withdrawals that mark the release, if any."""
    summary = releases.summary(call, bank, key, _number(release))
    marks = f"-{len(summary.withdrawn)}" if summary.withdrawn else ""
    headers = {"ETag": f'"{summary.content_hash}{marks}"', "Cache-Control": "private, no-cache"}
    if headers["ETag"] in if_none_match:
        return Response(status_code=304, headers=headers)
    isolate_large_response(request, summary.n_items)
    body = releases.get(call, bank, key, summary.release).model_dump_json()
    return Response(body, media_type="application/json", headers=headers)


@router.get("/metrics/{key}/releases/{release}/export", response_class=Response, responses=downloads.ANY_FILE)
@isolate_endpoint
def export_release(
    call: Calling, bank: str, key: str, release: ReleaseName, format: ExportFormat = ExportFormat.CSV
) -> Response:
    """For another engine, with response patterns and their scores by which to check the import."""
    return downloads.answer(releases.export(call, bank, key, _number(release), format))


@router.get("/metrics/{key}/releases/{release}/difference")
def compare_releases(
    call: Calling,
    request: Request,
    bank: str,
    key: str,
    release: ReleaseName,
    since: Annotated[Number, Query()],
) -> contract.Difference:
    """What changed from release `since` to this one."""
    summary = releases.summary(call, bank, scales.key_of(key), _number(release))
    isolate_large_response(request, summary.n_items)
    return releases.difference(call, bank, key, since, _number(release))


@router.post("/reporting-scales", status_code=201)
def create_reporting_scale(call: Calling, bank: str, request: NewReportingScale) -> ReportingScale:
    return reporting.create(call, bank, request)


@router.post("/reporting-scales/preview")
def preview_reporting_scale(call: Calling, bank: str, request: NewReportingScale) -> ScoreImpact:
    """How far this version would move scores from the latest one. Nothing is stored."""
    return score_impact.preview_reporting_scale(call, bank, request)


@router.get("/reporting-scales")
def list_reporting_scales(call: Calling, bank: str, paging: Paged) -> Page[ReportingScale]:
    """Every version of each."""
    return reporting.listed(call, bank, paging)


@router.get("/reporting-scales/{name}")
def get_reporting_scale(call: Calling, bank: str, name: str) -> ReportingScale:
    """`T@2` is that version, and `T` the latest."""
    return reporting.get(call, bank, name)


def _number(release: str) -> int | None:
    return None if release == "latest" else int(release)
