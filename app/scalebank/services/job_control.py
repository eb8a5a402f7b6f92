"""Watching and cancelling jobs."""

from sqlalchemy import select

from scalebank.contract import jobs as contract
from scalebank.contract.audit import EventFilter
from scalebank.contract.base import Page, Paging, Role
from scalebank.contract.jobs import JobStatus
from scalebank.db.tables.jobs import Job
from scalebank.errors import Conflict, NotFound
from scalebank.services import audit, bootstraps, jobs
from scalebank.services.context import Call, open_bank
from scalebank.services.paging import page


def get(call: Call, job_id: int) -> contract.Job:
    return jobs.show(_open(call, job_id))


def list_jobs(
    call: Call, bank_key: str, paging: Paging, status: JobStatus | None = None
) -> Page[contract.Job]:
    bank = open_bank(call, bank_key, Role.ANALYST)
    query = select(Job).where(Job.bank_id == bank.id, ~Job.internal)
    if status is not None:
        query = query.where(Job.status == status)
    return page(call.session, query, Job.id, paging, jobs.show, newest_first=True)


def cancel(call: Call, job_id: int) -> contract.Job:
    """From this commit on the job can store nothing, though its worker may take a moment to notice."""
    job = _open(call, job_id, write=True)
    if jobs.end(call.session, job.id, JobStatus.CANCELLED):
        bootstraps.delete_chunks(call.session, job.id)
        audit.record(call, job.bank, "job.cancelled", job.subject, {"job": job.id, "kind": job.kind})
    call.session.refresh(job)
    if job.status != JobStatus.CANCELLED:
        raise Conflict("job_ended", f"Job {job.id} has already {job.status}, so there is nothing to cancel.")
    if (actor := _get_cancelling_actor(call, job)) != call.actor.name:
        raise Conflict("job_ended", f"Job {job.id} was already cancelled by {actor}.")
    return jobs.show(job)


def _get_cancelling_actor(call: Call, job: Job) -> str:
    filters = EventFilter(kind="job.cancelled", subject=job.subject, newest_first=True)
    events = audit.events(call, job.bank.key, filters).results
    return next((event.actor for event in events if event.details["job"] == job.id), call.actor.name)


def _open(call: Call, job_id: int, *, write: bool = False) -> Job:
    job = call.session.get(Job, job_id)
    if job is None or job.internal or not call.actor.may(job.bank.key, Role.READER):
        raise NotFound("job_not_found", f"There is no job {job_id} in any bank of yours.")
    open_bank(call, job.bank.key, Role.ANALYST, write=write)
    return job
