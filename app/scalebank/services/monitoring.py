"""The state of the server as a whole. Nothing here names a bank."""

from dataclasses import dataclass
from itertools import product

from sqlalchemy import func, select

from scalebank.contract.jobs import JobStatus
from scalebank.db import queue as tickets
from scalebank.db.tables.jobs import Job
from scalebank.services import jobs
from scalebank.services.context import Call


@dataclass(frozen=True)
class Backlog:
    queue: str
    status: str
    jobs: int = 0
    oldest_seconds: float = 0.0


@dataclass(frozen=True)
class Load:
    backlogs: list[Backlog]
    workers: int


def load(call: Call) -> Load:
    oldest = func.extract("epoch", func.now() - func.min(Job.created_at))
    query = select(Job.queue, Job.status, func.count(), oldest).where(jobs.UNFINISHED, ~Job.internal)
    found = {
        (queue, status): Backlog(queue, status, count, float(age))
        for queue, status, count, age in call.session.execute(query.group_by(Job.queue, Job.status))
    }
    pairs = product(("long", "short"), (JobStatus.QUEUED, JobStatus.RUNNING))
    return Load([found.get(pair, Backlog(*pair)) for pair in pairs], tickets.live_workers(call.session))
