"""Calibrating datasets, and showing the results."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from pydantic import BaseModel
from sqlalchemy import insert, select
from sqlalchemy.orm import Session, contains_eager

from scalebank import files, irt
from scalebank.contract import runs as contract
from scalebank.contract.base import Page, Paging, Role
from scalebank.contract.calibration import Calibration as Summary
from scalebank.contract.files import ExportFormat
from scalebank.db.blobs import write_blob
from scalebank.db.estimates import write_parameters
from scalebank.db.formats.calibrations import (
    CALIBRATION_SUMMARY,
    CalibrationSettings,
    StoredCalibrationProvenance,
    StoredCalibrationRequest,
    StoredCalibrationSummary,
    StoredDifResult,
)
from scalebank.db.formats.jobs import KeyPayload
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.calibrations import Calibration, CalibrationItem, CalibrationResult
from scalebank.db.tables.datasets import Dataset
from scalebank.db.tables.links import Link
from scalebank.errors import Refusal, listing, repeated
from scalebank.irt.arrays import Progress
from scalebank.irt.coding import lacking_zero
from scalebank.services import (
    audit,
    calibration_inputs,
    codings,
    item_statuses,
    items,
    jobs,
    keys,
    publishing,
    routes,
    scales,
)
from scalebank.services.context import Call, open_bank
from scalebank.services.paging import page


def submit(call: Call, bank_key: str, request: contract.NewCalibration) -> contract.Accepted:
    bank = open_bank(call, bank_key, Role.ANALYST, write=True)
    row = draft(call, bank, request)
    if row.job is None:
        row.job = jobs.submit(
            call, bank, "calibration", KeyPayload(key=row.key), subject=row.key, queue="long"
        )
    return contract.Accepted(key=row.key, job=jobs.show(row.job))


def draft(call: Call, bank: Bank, request: contract.NewCalibration) -> Calibration:
    """The calibration's row, once what can be checked beforehand has been. A new one has no job yet."""
    row = claim(call, bank, request, StoredCalibrationRequest.from_contract(request))
    if row.job is None:
        if twice := repeated(request.datasets):
            raise Refusal("duplicate_dataset", f"The request lists {listing(twice)} twice. List each once.")
        revisions = calibration_inputs.revisions(call.session, bank, request)
        calibration_inputs.fixed_values(call.session, bank, request, revisions)
    return row


def claim(call: Call, bank: Bank, request: BaseModel, settings: CalibrationSettings) -> Calibration:
    """The row of an earlier, equal request, or else a new one. `settings` is `request` as it is stored."""
    key = settings.key
    keys.reserve_scale_name(call.session, Calibration, bank, key)
    row = keys.find(call.session, Calibration, bank, key)
    if row and not (row.job and keys.abandoned(row.job, has_result=row.result is not None)):
        keys.require_retry(row.request, settings, request, Calibration, key)
        return row
    row = row or Calibration(bank_id=bank.id, key=key)
    row.request, row.created_by, row.job = settings, call.actor.name, None
    call.session.add(row)
    call.session.flush()
    return row


def run(work: jobs.Work) -> None:
    store_result = estimate(work, work.get_payload(KeyPayload).key, work.progress)
    with work.finish() as call:
        store_result(call)


def estimate(work: jobs.Work, key: str, progress: Progress) -> Callable[[Call], None]:
    """Fit the calibration `key`, unless it has a result. Return the function that stores the fit."""
    with work.read() as call:
        session, bank = call.session, open_bank(call, work.bank, Role.ANALYST)
        row = keys.get(session, Calibration, bank, key)
        if row.result is not None:
            return lambda _: None
        request = row.request.to_contract(contract.NewCalibration)
        revisions = calibration_inputs.revisions(session, bank, request)
        designs = [
            items.design(item, revisions[name]) for name, item in items.find(session, bank, revisions).items()
        ]
        designs = [design for design in designs if design != irt.Design(design.item)]
        fixed, origin = calibration_inputs.fixed_values(session, bank, request, revisions)
        fitting = replace(calibration_inputs.run_of(session, bank, request, designs), fixed=fixed)
        if fixed:
            ratings = {i.item: i.ncat for i in fixed.items if i.first_code == 0 and i.ncat > 2}
            unclear = lacking_zero(fitting.responses, ratings) if ratings else []
            codings.require_zero(session, bank, {name: revisions[name] for name in ratings}, unclear)
        checksums = calibration_inputs.checksums(session, bank, request.datasets)
    fit, summary = fitting.calibrate(progress)
    provenance = {
        "datasets": checksums,
        "fixed": origin,
        "designs": [calibration_inputs.encode_item_spec(design) for design in designs],
    }
    strategy: contract.Strategy = "concurrent" if len(fit.groups) > 1 else "separate"
    strategy = "fixed_parameter" if fixed else strategy

    def store_result(call: Call) -> None:
        bank = open_bank(call, work.bank, Role.ANALYST, write=True)
        row = keys.get(call.session, Calibration, bank, request.key)
        if row.result is None and row.job_id == work.job_id:
            row.datasets = [keys.get(call.session, Dataset, bank, key) for key in request.datasets]
            store(call, bank, row, fit, summary, revisions, strategy, provenance)

    return store_result


def store(
    call: Call,
    bank: Bank,
    row: Calibration,
    parameters: irt.Parameters,
    summary: Summary,
    revisions: Mapping[str, int],
    strategy: contract.Strategy,
    inputs: Mapping[str, object],
) -> None:
    """`inputs` are the fields of the provenance, other than the settings and the software."""
    stored_summary = StoredCalibrationSummary.from_contract(summary)
    provenance = StoredCalibrationProvenance.model_validate(
        {**inputs, "settings": row.request, "software": publishing.SOFTWARE}
    )
    row.result = CalibrationResult(
        strategy=strategy,
        n_items=len(parameters.items),
        provenance=provenance,
        summary_id=write_blob(call.session, CALIBRATION_SUMMARY.to_bytes(stored_summary)),
        parameters_id=write_parameters(call.session, parameters),
    )
    found, dif = items.find(call.session, bank, parameters.by_name), _dif_by_item(stored_summary)
    listed = [
        {"item_id": item.id, "revision": revisions[name], "dif": dif.get(name)}
        for name, item in found.items()
    ]
    if listed:
        call.session.execute(insert(CalibrationItem).values(calibration_id=row.id), listed)
    details = {
        "strategy": strategy,
        "items": len(listed),
        "converged": summary.converged,
        "covariance_valid": summary.covariance_valid,
        "log_likelihood": summary.log_likelihood,
        **provenance.model_dump(include={"datasets", "fixed", "file", "covariance"}, exclude_unset=True),
    }
    audit.record(call, bank, "calibration.stored", row.key, details)
    call.session.flush()


def get(call: Call, bank_key: str, key: str) -> contract.CalibrationRecord:
    return shown(call.session, open_bank(call, bank_key, Role.ANALYST), key)


def count_items(call: Call, bank_key: str, key: str) -> int:
    """Return the number of a calibration's items, without reading its parameters."""
    return scales.calibration(call.session, open_bank(call, bank_key, Role.ANALYST), key).n_items


def listed(call: Call, bank_key: str, paging: Paging) -> Page[contract.CalibrationSummary]:
    query = select(Calibration).filter_by(bank_id=open_bank(call, bank_key, Role.ANALYST).id)
    query = query.join(Calibration.result).options(contains_eager(Calibration.result))
    return page(call.session, query, Calibration.id, paging, _summary, newest_first=True)


def export(call: Call, bank_key: str, key: str, to: ExportFormat) -> files.Download:
    bank = open_bank(call, bank_key, Role.ANALYST)
    parameters = routes.in_force(call.session, bank, key)
    statuses = item_statuses.get_inactive_statuses(call.session, bank, parameters.by_name)
    return files.export_parameters(
        parameters,
        to,
        answer=shown(call.session, bank, key),
        uncoded=codings.uncoded(call.session, bank, key),
        notices=files.Notices.from_statuses(statuses),
    )


def shown(session: Session, bank: Bank, key: str) -> contract.CalibrationRecord:
    result, row = scales.calibration(session, bank, key), keys.get(session, Calibration, bank, key)
    tree = routes.tree_holding(session, bank, key)
    refit = tree.refit(key) if tree else None
    summary = scales.read_summary(session, (refit and refit.refit_summary_id) or result.summary_id)
    return summary.to_contract(
        contract.CalibrationRecord,
        **dict(_summary(row)),
        refitted_by=session.get_one(Link, refit.link_id).key if refit else None,
        provenance=result.provenance.to_json(),
    )


def _summary(row: Calibration) -> contract.CalibrationSummary:
    assert row.result is not None, "callers pass finished calibrations"
    return contract.CalibrationSummary(
        key=row.key,
        strategy=row.result.strategy,
        datasets=calibration_inputs.get_dataset_keys(row.request),
        n_items=row.result.n_items,
        created_by=row.created_by,
        created_at=row.result.created_at,
    )


def _dif_by_item(summary: StoredCalibrationSummary) -> dict[str, list[StoredDifResult]]:
    results: dict[str, list[StoredDifResult]] = {}
    for comparison in summary.dif or ():
        for item in comparison.items:
            result = StoredDifResult(**dict(item), group=comparison.group, reference=comparison.reference)
            results.setdefault(item.item, []).append(result)
    return results
