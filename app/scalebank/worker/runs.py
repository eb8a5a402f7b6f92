"""One run of a job, from claim to last status, and the recovery of jobs whose worker is gone."""

import logging
import time
from collections.abc import Callable, Mapping
from datetime import timedelta

from sqlalchemy import Engine, delete, func, select, update
from sqlalchemy.orm import joinedload

from scalebank.contract.jobs import JobStatus
from scalebank.contract.problems import Problem
from scalebank.db import queue as tickets
from scalebank.db.engine import UNAVAILABLE, Sessions, sessions_on
from scalebank.db.tables.jobs import Job
from scalebank.errors import Refusal
from scalebank.services import disk_space, jobs

Handlers = Mapping[str, Callable[[jobs.Work], None]]

ATTEMPTS = 5
_INTERNAL_JOBS_KEPT = timedelta(days=30)
_DISK_FULL_RETRY_SECONDS = 1
log = logging.getLogger(__name__)


def run(
    engine: Engine, handlers: Handlers, job_id: int, stopping: Callable[[], bool] = lambda: False
) -> None:
    """Run a job, unless it has ended or runs elsewhere. Whatever is left unfinished, `recover` finds."""
    sessions = sessions_on(engine)
    try:
        with tickets.holding(engine, job_id) as held:
            if held and (job := _claim(sessions, job_id)):
                _attempt(sessions, handlers, job, stopping)
    except UNAVAILABLE:
        log.warning("job lost the database", extra={"job": job_id}, exc_info=True)


def _claim(sessions: Sessions, job_id: int) -> Job | None:
    with sessions.begin() as session:
        query = select(Job).where(Job.id == job_id, jobs.UNFINISHED).options(joinedload(Job.bank))
        job = session.scalar(query.with_for_update(of=Job, key_share=True))
        if job is None:
            return None
        if job.attempts >= ATTEMPTS:
            detail = (
                f"The job lost its worker or the database {ATTEMPTS} times. The server's log gives the "
                "cause, such as a worker without enough memory or a database that restarted."
            )
            jobs.end(session, job_id, JobStatus.FAILED, Problem.of(500, "job_interrupted", detail))
            log.error("job given up", extra={"job": job_id, "kind": job.kind})
            return None
        job.status, job.attempts, job.progress = JobStatus.RUNNING, job.attempts + 1, 0.0
        job.started_at = session.scalar(select(func.now()))
        return job


def _attempt(sessions: Sessions, handlers: Handlers, job: Job, stopping: Callable[[], bool]) -> None:
    fields = {"job": job.id, "kind": job.kind, "attempt": job.attempts}
    log.info("job started", extra=fields)
    problem = None
    try:
        handlers[job.kind](jobs.Work(sessions, job, stopping))
    except jobs.Stop:
        _give_back(sessions, job)
        log.info("job stopped", extra=fields)
        return
    except Refusal as refusal:
        problem = Problem.of(refusal.status, refusal.code, refusal.redacted_message)
    except Exception as error:
        if disk_error := disk_space.find_disk_full_error(error):
            log.warning("disk full", extra=fields, exc_info=True)
            problem = Problem.of_refusal(disk_error)
        elif isinstance(error, UNAVAILABLE):
            raise
        else:
            log.exception("job crashed", extra=fields)
            detail = (
                f"The job failed through a fault in Scalebank. The server's log has more, under job {job.id}."
            )
            problem = Problem.of(500, "internal_error", detail)
    status = JobStatus.FAILED if problem else JobStatus.SUCCEEDED
    _store_status(sessions, job, status, problem, stopping)
    log.info("job ended", extra={**fields, "status": status, "code": problem.code if problem else None})


def _store_status(
    sessions: Sessions, job: Job, status: JobStatus, problem: Problem | None, stopping: Callable[[], bool]
) -> None:
    """Retry while the disk is full: running the job again would only use up its attempts."""
    while True:
        try:
            with sessions.begin() as session:
                jobs.end(session, job.id, status, problem)
            return
        except UNAVAILABLE as error:
            if stopping() or not disk_space.find_disk_full_error(error):
                raise
        time.sleep(_DISK_FULL_RETRY_SECONDS)


def _give_back(sessions: Sessions, job: Job) -> None:
    """An orderly stop is not the job's fault, so it costs no attempt."""
    with sessions.begin() as session:
        waiting = update(Job).where(Job.id == job.id, jobs.UNFINISHED)
        session.execute(waiting.values(status=JobStatus.QUEUED, attempts=Job.attempts - 1, progress=0.0))


def recover(sessions: Sessions) -> None:
    """Queue again each unfinished job that no worker holds or is about to take."""
    query = select(Job).where(jobs.UNFINISHED, tickets.abandoned())
    with sessions.begin() as session:
        for job in session.scalars(query.with_for_update(key_share=True, skip_locked=True)).all():
            # A long job has a process to itself, so a job that kills its worker takes no other along.
            queue = "long" if job.attempts >= 2 else job.queue
            job.status, job.ticket = JobStatus.QUEUED, tickets.issue_ticket(session, job.id, queue)


def prune(sessions: Sessions) -> None:
    with sessions.begin() as session:
        session.execute(delete(Job).where(Job.internal, Job.finished_at < func.now() - _INTERNAL_JOBS_KEPT))
