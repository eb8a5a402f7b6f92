"""Linking many calibrations at once. It is a cross-check: no route or release changes."""

from collections import defaultdict

from sqlalchemy.orm import Session

from scalebank.contract import analyses as contract
from scalebank.contract.base import Role
from scalebank.contract.network import link_forms
from scalebank.contract.runs import Accepted
from scalebank.db.formats.networks import StoredNetworkRequest, StoredNetworkResult
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.networks import Network
from scalebank.errors import Refusal, repeated
from scalebank.services import audit, eligibility, items, jobs, keys, publishing, routes, scales
from scalebank.services.context import Call, open_bank


def submit(call: Call, bank_key: str, request: contract.NewNetwork) -> Accepted:
    bank = open_bank(call, bank_key, Role.ANALYST, write=True)
    job, payload = (
        jobs.latest(call, bank, "network", request.key),
        StoredNetworkRequest.from_contract(request),
    )
    if job and not keys.abandoned(job, has_result=job.status == "succeeded"):
        keys.require_retry(job.payload, payload, request, Network, request.key)
    else:
        if request.target not in request.calibrations or repeated(request.calibrations):
            raise Refusal(
                "invalid_option", f"List each calibration once, and the target '{request.target}' among them."
            )
        for name in request.calibrations:
            scales.calibration(call.session, bank, name)
        job = jobs.submit(call, bank, "network", payload, subject=request.key, queue="long")
    return Accepted(key=request.key, job=jobs.show(job))


def get(call: Call, bank_key: str, key: str) -> contract.NetworkRecord:
    bank = open_bank(call, bank_key, Role.ANALYST)
    job = jobs.latest(call, bank, "network", key)
    if job and job.status != "succeeded":
        raise scales.not_ready(f"Network '{key}'", job)
    return keys.get(call.session, Network, bank, key).result.to_contract(contract.NetworkRecord)


def run(work: jobs.Work) -> None:
    payload = work.get_payload(StoredNetworkRequest)
    request = payload.to_contract(contract.NewNetwork)
    with work.read() as call:
        bank = open_bank(call, work.bank, Role.ANALYST)
        forms = [routes.in_force(call.session, bank, name) for name in request.calibrations]
        ineligible, testlets = _registered(call.session, bank, request.calibrations)
    options = request.model_copy(update={"exclude": sorted({*request.exclude, *ineligible})})
    network = link_forms(forms, request.target, options, testlets=testlets, progress=work.progress)
    result = StoredNetworkResult.from_contract(
        network, key=request.key, ineligible=ineligible, software=publishing.SOFTWARE
    )
    with work.finish() as call:
        bank = open_bank(call, work.bank, Role.ANALYST, write=True)
        call.session.add(Network(bank_id=bank.id, key=request.key, job_id=work.job_id, result=result))
        audit.record(call, bank, "network.stored", request.key, payload.to_json())


def _registered(
    session: Session, bank: Bank, calibrations: list[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """Why common items may not be anchors, and the items' testlets."""
    seen = defaultdict(list)
    for calibration in calibrations:
        for name, revision in scales.revisions(session, bank, calibration).items():
            seen[name].append(revision)
    common = items.find(session, bank, [name for name, revisions in seen.items() if len(revisions) > 1])
    first, last = ({name: pick(seen[name]) for name in common} for pick in (min, max))
    ineligible = eligibility.between(session, bank, common.values(), {}, first, last)
    return ineligible, {name: item.testlet for name, item in common.items() if item.testlet}
