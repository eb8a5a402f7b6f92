"""Submitting jobs, and what a job's handler works with."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from scalebank import limits
from scalebank.contract import jobs as contract
from scalebank.contract.base import Role
from scalebank.contract.jobs import JobStatus
from scalebank.contract.problems import Problem
from scalebank.db import queue as tickets
from scalebank.db.engine import Sessions
from scalebank.db.formats.base import StorageModel
from scalebank.db.formats.jobs import StoredJobError
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.jobs import Job
from scalebank.errors import Busy, Refusal
from scalebank.services.context import Actor, Call, open_bank

Queue = Literal["long", "short", "webhook"]
UNFINISHED = Job.finished_at.is_(None)
_PROGRESS_SECONDS = 0.25


def submit(
    call: Call,
    bank: Bank,
    kind: str,
    payload: StorageModel,
    *,
    subject: str,
    queue: Queue,
    delay_seconds: float = 0,
    internal: bool = False,
) -> Job:
    """Queue a job in the caller's transaction. An internal one is not listed, limited or kept for long."""
    if not internal:
        _check_room(call, bank)
    job = Job(
        bank_id=bank.id,
        kind=kind,
        subject=subject,
        payload=payload,
        queue=queue,
        internal=internal,
        submitted_by=call.actor.name,
        submitted_for=call.actor.behind,
    )
    call.session.add(job)
    call.session.flush()
    job.ticket = tickets.issue_ticket(call.session, job.id, queue, delay_seconds)
    return job


def _check_room(call: Call, bank: Bank) -> None:
    waiting = select(func.count()).where(Job.bank_id == bank.id, UNFINISHED, ~Job.internal)
    if call.session.scalars(waiting).one() >= limits.QUEUED_JOBS:
        raise Busy(
            "too_many_jobs",
            f"Bank '{bank.key}' already has {limits.QUEUED_JOBS:,} unfinished jobs. "
            "Wait for some to end, or cancel some.",
        )


def show(job: Job) -> contract.Job:
    columns = {name: getattr(job, name) for name in contract.Job.model_fields}
    return contract.Job.model_validate(columns | {"error": job.error and job.error.to_contract(Problem)})


def latest(call: Call, bank: Bank, kind: str, subject: str) -> Job | None:
    matching = select(Job).where(Job.bank_id == bank.id, Job.kind == kind, Job.subject == subject)
    return call.session.scalar(matching.order_by(Job.id.desc()).limit(1))


def end(session: Session, job_id: int, status: JobStatus, error: Problem | None = None) -> bool:
    """Give a job its last status. False, and no change, if it has one already."""
    ending = update(Job).where(Job.id == job_id, UNFINISHED)
    ending = ending.values(status=status, finished_at=func.clock_timestamp())
    if status is JobStatus.SUCCEEDED:
        ending = ending.values(progress=1.0)
    if error is not None:
        ending = ending.values(error=StoredJobError.from_contract(error))
    if session.scalar(ending.returning(Job.id)) is None:
        return False
    tickets.announce_end(session, job_id)
    return True


class Stop(BaseException):
    """This run must end and store nothing. Not an `Exception`, so that no handler catches it by accident."""


class Work:
    """One run of a job: read in `read()`, compute in no transaction, and write in `finish()`."""

    def __init__(self, sessions: Sessions, job: Job, stopping: Callable[[], bool] = lambda: False) -> None:
        self.job_id = job.id
        self.bank = job.bank.key
        self._payload = job.payload
        self._actor = Actor(job.submitted_by, {self.bank: Role.ADMIN}, behind=job.submitted_for)
        self._sessions = sessions
        self._stopping = stopping
        self._reported = -math.inf

    def get_payload[Payload: StorageModel](self, payload_type: type[Payload]) -> Payload:
        assert isinstance(self._payload, payload_type), f"job {self.job_id} has no {payload_type.__name__}"
        return self._payload

    def progress(self, fraction: float) -> None:
        """Cheap enough for an inner loop. Raises `Stop` once the job is cancelled or its worker stops."""
        if time.monotonic() - self._reported < _PROGRESS_SECONDS:
            return
        if self._stopping():
            raise Stop
        report = update(Job).where(Job.id == self.job_id, UNFINISHED).returning(Job.id)
        with self._sessions.begin() as session:
            if session.scalar(report.values(progress=min(1.0, max(0.0, float(fraction))))) is None:
                raise Stop
        self._reported = time.monotonic()

    @contextmanager
    def read(self) -> Iterator[Call]:
        """Open a short read-only transaction in the submitter's name, with every role in the job's bank."""
        with self._sessions.begin() as session:
            session.connection(execution_options={"postgresql_readonly": True})
            yield Call(session, self._actor)

    @contextmanager
    def write_intermediate(self) -> Iterator[Session]:
        """Open a transaction for intermediate rows, which `job_control.cancel` must delete.

        Raises:
            Stop: The job has ended. The lock on its row keeps it from ending before the commit.
        """
        with self._sessions.begin() as session:
            unfinished = select(Job.id).where(Job.id == self.job_id, UNFINISHED)
            if session.scalar(unfinished.with_for_update(read=True)) is None:
                raise Stop
            yield session

    @contextmanager
    def finish(self, error: Refusal | None = None) -> Iterator[Call]:
        """Open the transaction that stores the result and ends the job, so that it commits at most once.

        With `error`, the job fails and the transaction stores a partial result.

        Raises:
            Stop: The job has already ended.
        """
        status = JobStatus.FAILED if error else JobStatus.SUCCEEDED
        with self._sessions.begin() as session:
            call = Call(session, self._actor)
            # The bank before the job, as when cancelling: one order of locks leaves no deadlock.
            open_bank(call, self.bank, Role.ADMIN, write=True)
            if not end(session, self.job_id, status, Problem.of_refusal(error) if error else None):
                raise Stop
            self._reported = math.inf  # a report would now wait for this very transaction
            yield call
