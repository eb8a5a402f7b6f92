"""A link's person bootstrap, shared among the workers that are free.

The job that the user sees works through the chunks and merges them. Helper jobs claim chunks too. A chunk
depends only on the seed, so one that a helper has not finished is simply computed again: no one waits.
"""

from functools import partial

from sqlalchemy import delete, func, insert, select, update
from sqlalchemy.orm import Session

from scalebank import irt
from scalebank.contract import analyses as contract
from scalebank.contract.base import Page, Paging, Role
from scalebank.contract.bootstrap import Bootstrap as Summary
from scalebank.db.formats.bootstraps import StoredBootstrapSummary, pack_replicates, unpack_replicates
from scalebank.db.formats.jobs import BootstrapPayload
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.bootstraps import Bootstrap, BootstrapChunk, BootstrapResult
from scalebank.db.tables.links import Link, LinkRevision
from scalebank.errors import Refusal
from scalebank.services import (
    audit,
    calibration_inputs,
    jobs,
    keys,
    link_designs,
    link_records,
    publishing,
    scales,
)
from scalebank.services.calibration_inputs import Run
from scalebank.services.context import Call, open_bank
from scalebank.services.paging import page

_CHUNK, _MOST_HELPERS = 50, 7


def submit(call: Call, bank_key: str, key: str, request: contract.NewBootstrap) -> contract.BootstrapRun:
    bank = open_bank(call, bank_key, Role.ANALYST, write=True)
    link = link_records.estimated(call.session, bank, key)
    if link.design != "common_items":
        raise Refusal(
            "bootstrap_unavailable", f"Link '{key}' is not through common items, and has no bootstrap."
        )
    identity = {"revision_id": link.latest.id, **request.model_dump()}
    row = call.session.scalar(select(Bootstrap).filter_by(**identity)) or Bootstrap(**identity)
    if row.job_id is None or keys.abandoned(row.job, has_result=row.result is not None):
        call.session.add(row)
        call.session.flush()
        starts = range(0, row.replicates, _CHUNK)
        call.session.execute(delete(BootstrapChunk).filter_by(bootstrap_id=row.id))
        call.session.execute(
            insert(BootstrapChunk), [{"bootstrap_id": row.id, "start": start} for start in starts]
        )
        queue = partial(
            jobs.submit,
            call,
            bank,
            "bootstrap",
            BootstrapPayload(bootstrap=row.id),
            subject=key,
            queue="long",
        )
        row.job = queue()
        for _ in range(min(len(starts) - 1, _MOST_HELPERS)):
            queue(internal=True)
    return _shown(link, row)


def listed(call: Call, bank_key: str, key: str, paging: Paging) -> Page[contract.BootstrapRun]:
    link = link_records.estimated(call.session, open_bank(call, bank_key, Role.ANALYST), key)
    query = select(Bootstrap).filter_by(revision_id=link.latest.id)
    return page(call.session, query, Bootstrap.id, paging, partial(_shown, link), newest_first=True)


def run(work: jobs.Work) -> None:
    with work.read() as call:
        row = call.session.get_one(Bootstrap, work.get_payload(BootstrapPayload).bootstrap)
        leading = row.job_id == work.job_id
        unclaimed = select(BootstrapChunk).filter_by(bootstrap_id=row.id, claims=0)
        if not leading and (row.job.finished_at or call.session.scalar(unclaimed.limit(1)) is None):
            return
        link, *runs = _experiment(call.session, open_bank(call, work.bank, Role.ANALYST), row)
    source, target = (each.sample() if each else None for each in runs)
    while claimed := _claim(work, row, leading):
        start, done = claimed
        stop = min(start + _CHUNK, row.replicates)
        constants = irt.bootstrap_replicates(
            link,
            source=source,
            target=target,
            start=start,
            stop=stop,
            seed=row.seed,
            progress=partial(_report, work, done, stop - start, row.replicates),
        )
        with work.write_intermediate() as session:
            chunk = update(BootstrapChunk).filter_by(bootstrap_id=row.id, start=start)
            session.execute(chunk.values(constants=pack_replicates(constants)))
    if leading:
        with work.finish() as call:
            _merge(call, open_bank(call, work.bank, Role.ANALYST, write=True), row.id, link.transformation)


def delete_chunks(session: Session, job_id: int) -> None:
    """Delete the intermediate results of the bootstrap that job `job_id` leads, if there is one."""
    bootstrap_ids = select(Bootstrap.id).filter_by(job_id=job_id)
    session.execute(delete(BootstrapChunk).where(BootstrapChunk.bootstrap_id.in_(bootstrap_ids)))


def _experiment(session: Session, bank: Bank, row: Bootstrap) -> tuple[irt.Link, Run | None, Run | None]:
    """The link, and the run behind each side that was calibrated freely here."""
    revision = session.get_one(LinkRevision, row.revision_id)
    link = link_designs.as_estimated(session, bank, session.get_one(Link, revision.link_id), revision)
    source, target = (
        None
        if scales.is_version(end)
        or scales.calibration(session, bank, end).strategy in ("imported", "fixed_parameter")
        else calibration_inputs.of(session, bank, end)
        for end in (link.source.scale, link.target.scale)
    )

    return link, source, target


def _claim(work: jobs.Work, row: Bootstrap, leading: bool) -> tuple[int, int] | None:
    """The start of a chunk to compute, and how many replicates are done.

    Only the leader takes a claimed one.
    """
    with work.write_intermediate() as session:
        if session.get_one(Bootstrap, row.id).job.finished_at:
            return None
        chunks = select(BootstrapChunk).filter_by(bootstrap_id=row.id)
        wanted = chunks.where(BootstrapChunk.constants.is_(None) if leading else BootstrapChunk.claims == 0)
        chunk = session.scalar(
            wanted.order_by(BootstrapChunk.claims, BootstrapChunk.start).limit(1).with_for_update()
        )
        if chunk is None:
            return None
        chunk.claims += 1
        done = select(func.count(BootstrapChunk.constants)).filter_by(bootstrap_id=row.id)
        return chunk.start, _CHUNK * session.scalars(done).one()


def _report(work: jobs.Work, done: int, size: int, replicates: int, fraction: float) -> None:
    work.progress((done + size * fraction) / replicates)


def _merge(call: Call, bank: Bank, bootstrap_id: int, estimated: irt.Transformation) -> None:
    row = call.session.get_one(Bootstrap, bootstrap_id)
    stored = call.session.scalars(
        delete(BootstrapChunk).filter_by(bootstrap_id=row.id).returning(BootstrapChunk.constants)
    )
    result = irt.merge_bootstrap(estimated, [unpack_replicates(chunk) for chunk in stored if chunk])
    if result.replicates != row.replicates:
        raise RuntimeError(f"bootstrap {row.id} has {result.replicates} of its {row.replicates} replicates")
    summary = StoredBootstrapSummary.from_contract(Summary.of(result))
    call.session.add(BootstrapResult(bootstrap_id=row.id, summary=summary, software=publishing.SOFTWARE))
    audit.record(call, bank, "link.bootstrapped", row.job.subject, summary.to_json() | {"seed": row.seed})


def _shown(link: Link, row: Bootstrap) -> contract.BootstrapRun:
    return contract.BootstrapRun(
        link=link.key,
        revision=link.revision,
        replicates=row.replicates,
        seed=row.seed,
        job=jobs.show(row.job),
        result=row.result.summary.to_contract(Summary) if row.result else None,
    )
