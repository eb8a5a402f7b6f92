"""From the name of a scale to the records behind it."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from scalebank import irt
from scalebank.db.blobs import read_blob
from scalebank.db.estimates import read_parameters
from scalebank.db.formats.calibrations import CALIBRATION_SUMMARY, StoredCalibrationSummary
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.calibrations import Calibration, CalibrationItem, CalibrationResult
from scalebank.db.tables.items import Item
from scalebank.db.tables.jobs import Job
from scalebank.db.tables.metrics import Metric, Release, Route
from scalebank.errors import Conflict, NotFound
from scalebank.services import jobs, keys


def key_of(name: str) -> str:
    """`math` for `math@2`."""
    return name.partition("@")[0]


def is_version(name: str) -> bool:
    return key_of(name) != name


def metric_named(session: Session, bank: Bank, name: str) -> Metric | None:
    return keys.find(session, Metric, bank, key_of(name))


def release_of(session: Session, metric: Metric, number: int | None = None) -> Release:
    """That release, or the latest."""
    query = select(Release).where(Release.metric_id == metric.id)
    if number is not None:
        query = query.where(Release.number == number)
    release = session.scalar(query.order_by(Release.number.desc()).limit(1))
    if release is None:
        latest = release_of(session, metric).number
        raise NotFound(
            "release_not_found", f"Metric '{metric.key}' has no release {number}. The latest is {latest}."
        )
    return release


def last_route(session: Session, bank: Bank, scale: str) -> Route | None:
    """The calibration's present route or, if its parent is null, the withdrawal of its last one."""
    query = select(Route).join(Metric, Metric.id == Route.metric_id).where(Metric.bank_id == bank.id)
    return session.scalar(query.where(Route.scale == scale).order_by(Route.id.desc()).limit(1))


def metric_reached(session: Session, bank: Bank, scale: str) -> Metric | None:
    """The metric that the scale is a version of, or has a route to."""
    if metric := metric_named(session, bank, scale):
        return metric
    route = last_route(session, bank, scale)
    return session.get(Metric, route.metric_id) if route and route.parent else None


def calibration_row(session: Session, bank: Bank, name: str) -> Calibration:
    row = keys.find(session, Calibration, bank, name)
    if row is None:
        raise NotFound(
            "scale_not_found", f"Bank '{bank.key}' has no calibration '{name}'. Check the spelling."
        )
    return row


def calibration(session: Session, bank: Bank, name: str) -> CalibrationResult:
    row = calibration_row(session, bank, name)
    if row.result is None:
        raise not_ready(f"Calibration '{name}'", row.job)
    return row.result


def not_ready(what: str, job: Job | None) -> Conflict:
    assert job is not None, "only a job leaves a record without its result"
    shown = jobs.show(job)
    if shown.error is not None:
        return Conflict("job_failed", f"{what} failed: {shown.error.detail}")
    if shown.status == "cancelled":
        return Conflict("job_failed", f"{what} was cancelled. Send the request again.")
    return Conflict("not_ready", f"{what} is not ready. Wait for job {shown.id}.")


def parameters(session: Session, bank: Bank, name: str) -> irt.Parameters:
    return read_parameters(session, calibration(session, bank, name).parameters_id)


def read_summary(session: Session, blob_id: int) -> StoredCalibrationSummary:
    return CALIBRATION_SUMMARY.from_bytes(read_blob(session, blob_id))


def revisions(session: Session, bank: Bank, name: str) -> dict[str, int]:
    """The revision of each item that the calibration holds."""
    held = CalibrationItem.calibration_id == calibration(session, bank, name).calibration_id
    rows = session.execute(select(Item.key, CalibrationItem.revision).join(CalibrationItem).where(held))
    return dict(rows.all())
