"""One request that takes a wave's file through calibration and linking to a proposed, or approved, link."""

from collections import Counter

from sqlalchemy.orm import Session

from scalebank.contract.base import Role
from scalebank.contract.calibration import Design
from scalebank.contract.datasets import NewDataset
from scalebank.contract.review import NewLink
from scalebank.contract.runs import Accepted, NewCalibration, NewWave
from scalebank.db.formats.jobs import WavePayload
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.calibrations import Calibration
from scalebank.db.tables.datasets import Dataset
from scalebank.db.tables.links import Link
from scalebank.db.tables.metrics import Metric
from scalebank.errors import Refusal
from scalebank.services import (
    approvals,
    calibrations,
    datasets,
    jobs,
    keys,
    link_records,
    links,
    uploads,
    values,
)
from scalebank.services.context import Call, open_bank
from scalebank.services.routes import Tree


def submit(call: Call, bank_key: str, request: NewWave, data: bytes, filename: str) -> Accepted:
    session, key = call.session, request.key
    metric = keys.get(session, Metric, open_bank(call, bank_key, Role.ANALYST), request.metric)
    uploads.store(
        call, bank_key, NewDataset(**request.model_dump(exclude={"metric", "model"})), data, filename
    )
    bank = open_bank(call, bank_key, Role.ANALYST, write=True)
    payload = WavePayload(key=key, metric=request.metric, model=request.model)
    link, job = keys.find(session, Link, bank, key), jobs.latest(call, bank, "wave", key)
    if job and not keys.abandoned(job, has_result=bool(link and link.revision)):
        keys.require_retry(job.payload, payload, request, Link, key)
        if link:
            link_records.reject_if_closed(link)
        return Accepted(key=key, job=jobs.show(job))
    keys.require_same(link is None or (job is not None and link.job is job), Link, key)
    calibration = calibrations.draft(call, bank, _calibration(session, bank, metric, request))
    keys.require_same(calibration.job is None or calibration.result is not None, Calibration, key)
    job = jobs.submit(call, bank, "wave", payload, subject=key, queue="long")
    calibration.job = calibration.job or job
    return Accepted(key=key, job=jobs.show(job))


def run(work: jobs.Work) -> None:
    """Store the calibration and its link in one transaction, so that a cancelled wave leaves neither.

    The link is estimated under the bank's lock, and is therefore current when the policy is applied. If
    the link fails, the calibration is stored with the job's failure, so that a person can link it.
    """
    payload = work.get_payload(WavePayload)
    key = payload.key
    store_calibration = calibrations.estimate(work, key, lambda done: work.progress(0.9 * done))
    try:
        with work.finish() as call:
            store_calibration(call)
            bank = open_bank(call, work.bank, Role.ADMIN, write=True)
            link = links.draft(call, bank, NewLink(key=key, source=key, target=payload.metric))
            link.job_id = work.job_id
            links.estimate_now(call, bank, link)
            approvals.apply_policy(call, bank, link)
    except Refusal as error:
        with work.finish(error) as call:
            store_calibration(call)
        raise


def _calibration(session: Session, bank: Bank, metric: Metric, request: NewWave) -> NewCalibration:
    """Anchors take the models that they have in the bank, so that they can be compared with it."""
    answered = datasets.revisions_of(session, keys.get(session, Dataset, bank, request.key))
    held = values.held(Tree.of(session, bank, metric), answered)
    models = {
        name: values.released(value).model for name, value in held.items() if value.revision == answered[name]
    }
    if not held:
        raise Refusal(
            "no_common_items",
            f"The file holds no item of metric '{metric.key}'. Check the items' identifiers.",
        )
    usual = (
        request.model or Counter(values.released(value).model for value in held.values()).most_common(1)[0][0]
    )
    designs = [Design(item=name, model=model) for name, model in models.items()]
    return NewCalibration(key=request.key, datasets=[request.key], model=usual, designs=designs)
