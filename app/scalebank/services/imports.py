"""Adopting parameters, and past scales, from elsewhere."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace

from sqlalchemy.orm import Session

from scalebank import files, irt
from scalebank.contract import runs as contract
from scalebank.contract.base import Role
from scalebank.contract.calibration import Calibration as Summary
from scalebank.contract.calibration import Problem
from scalebank.contract.items import ItemChanges
from scalebank.contract.parameters import Item as Shown
from scalebank.db.formats.calibrations import StoredImportRequest, StoredScaleRequest
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.items import Item
from scalebank.errors import Refusal, listing
from scalebank.files.parameters import ParameterFile
from scalebank.services import calibrations, codings, forms, items
from scalebank.services.context import Call, open_bank


def parameters(
    call: Call,
    bank_key: str,
    request: contract.ImportedCalibration,
    data: bytes,
    filename: str,
    covariance: bytes | None,
) -> contract.CalibrationRecord:
    open_bank(call, bank_key, Role.ANALYST)
    matrix = None if covariance is None else (covariance, "covariance")
    read = files.examine_parameters(data, filename, request, scale=request.key, covariance=matrix)
    settings = StoredImportRequest.from_contract(
        request,
        file=hashlib.sha256(data).hexdigest(),
        covariance=hashlib.sha256(covariance).hexdigest() if covariance else None,
    )
    return _adopt(call, bank_key, read, request, settings)


def scale(call: Call, bank_key: str, request: contract.NewScale) -> contract.CalibrationRecord:
    settings = StoredScaleRequest.from_contract(request)
    empty_file = ParameterFile(irt.Parameters.of((), scale=request.key), (), (), files.Notices())
    return _adopt(call, bank_key, empty_file, request, settings)


def _adopt(
    call: Call,
    bank_key: str,
    parameter_file: ParameterFile,
    request: contract.ImportedCalibration | contract.NewScale,
    settings: StoredImportRequest | StoredScaleRequest,
) -> contract.CalibrationRecord:
    read, uncoded = parameter_file.parameters, parameter_file.uncoded
    bank = open_bank(call, bank_key, Role.ANALYST, write=True)
    row = calibrations.claim(call, bank, request, settings)
    form, checksums = None, {}
    if isinstance(settings, StoredImportRequest):
        form, checksums = settings.on_form, {"file": settings.file, "covariance": settings.covariance}
    if row.result is None:
        problems = _import_notices(call, bank, parameter_file)
        found = items.register(call.session, bank, list(read.by_name))
        revisions = _revisions(call.session, bank, found, form)
        known = {name: item.revisions[revisions[name] - 1] for name, item in found.items()}
        coded = (codings.as_in_the_bank(i, known[i.item], stated=i.item not in uncoded) for i in read.items)
        read = replace(read, items=tuple(coded))
        assumed = {name for name in uncoded if known[name].first_code is None}
        provenance = {**checksums, "uncoded": sorted(assumed)}
        shown_items = [item.assuming(assumed) for item in Shown.all_of(read)]
        summary = Summary.of(read, items=shown_items, problems=problems)
        calibrations.store(call, bank, row, read, summary, revisions, "imported", provenance)
    return calibrations.shown(call.session, bank, read.scale)


def _import_notices(call: Call, bank: Bank, parameter_file: ParameterFile) -> list[Problem]:
    """Register new items with the status that an exported file gives them, and return its other notices.

    An item that the bank already has keeps its status.
    """
    notices, problems = parameter_file.notices, []
    unscored_items = [each.item for each in parameter_file.parameters.set_aside if each.code == "compromised"]
    statuses = dict.fromkeys(sorted(notices.retired_items), "retired")
    statuses |= dict.fromkeys(sorted({*notices.scored_compromised_items, *unscored_items}), "compromised")
    known_items = items.find(call.session, bank, statuses)
    if changes := [{"item": name, "status": statuses[name]} for name in statuses if name not in known_items]:
        items.upsert(call, bank.key, ItemChanges.model_validate({"items": changes}))
    if active_names := sorted(name for name, item in known_items.items() if item.status == "active"):
        message = (
            f"The imported file marks {listing(active_names)} as retired or compromised, but their status "
            "in this bank was active at the import. Check their status."
        )
        problems.append(Problem(code="status_differs", items=active_names, message=message, blocking=False))
    if notices.withdrawn_links:
        links = listing(sorted(notices.withdrawn_links))
        message = f"The imported parameters rest on links that were later withdrawn: {links}."
        problems.append(Problem(code="withdrawn_links", items=[], message=message, blocking=False))
    return problems


def _revisions(session: Session, bank: Bank, found: Mapping[str, Item], form: str | None) -> dict[str, int]:
    """A file does not say which wording of an item its parameters are of."""
    on_form = forms.named(session, bank, form) if form else {}
    revised = (name for name, item in found.items() if not items.comparable(item, 1, item.current.number))
    if unclear := [name for name in revised if name not in on_form]:
        raise Refusal(
            "revisions_differ",
            f"{listing(unclear)} has been revised. "
            "Name a form that holds the revisions of these parameters in `on_form`.",
        )
    return {name: on_form.get(name, item.current.number) for name, item in found.items()}
