"""Tickets in procrastinate's queue, and the locks and notices that go with jobs.

A ticket only tells a worker to look at a row of the `job` table, which holds the truth. A lost ticket is
issued again, and a second one is harmless.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import cache

import procrastinate
import psycopg
from sqlalchemy import BigInteger, ColumnElement, Engine, Text, cast, column, exists, func, select, table
from sqlalchemy.orm import Session

from scalebank.db.engine import UNAVAILABLE, conninfo
from scalebank.db.tables.jobs import Job

TASK = "run_job"
_ENDED = "scalebank_job_ended"
_LOCKS = 0x5CA1 << 48  # plus a job's id: its advisory lock

_tickets = table("procrastinate_jobs", column("id"), column("status"), column("scheduled_at"))
_workers = table("procrastinate_workers", column("last_heartbeat"))
_locks = table("pg_locks", column("locktype"), column("database"), column("classid"), column("objid"))
_databases = table("pg_database", column("oid"), column("datname"))


@cache
def _issuer() -> procrastinate.App:
    """Never connects: tickets are written through the caller's connection."""
    return procrastinate.App(connector=procrastinate.SyncPsycopgConnector())


def issue_ticket(session: Session, job_id: int, queue: str, delay_seconds: float = 0) -> int:
    return (
        _issuer()
        .configure_task(
            TASK,
            queue=queue,
            schedule_in={"seconds": delay_seconds} if delay_seconds else None,
            connection=session.connection().connection.driver_connection,
        )
        .defer(job_id=job_id)
    )


@contextmanager
def holding(engine: Engine, job_id: int) -> Iterator[bool]:
    """Hold a job's lock, if it is free. PostgreSQL releases it the moment that this process dies."""
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        held = connection.scalars(select(func.pg_try_advisory_lock(_LOCKS + job_id))).one()
        try:
            yield held
        finally:
            try:
                connection.execute(select(func.pg_advisory_unlock_all()))
            except UNAVAILABLE:
                connection.invalidate()


def abandoned() -> ColumnElement[bool]:
    """Whether a job has neither a waiting ticket nor a live worker."""
    waiting = exists().where(_tickets.c.id == Job.ticket, cast(_tickets.c.status, Text) == "todo")
    here = select(_databases.c.oid).where(_databases.c.datname == func.current_database()).scalar_subquery()
    key = cast(_locks.c.classid, BigInteger) * 2**32 + cast(_locks.c.objid, BigInteger)
    held = select(key).where(_locks.c.locktype == "advisory", _locks.c.database == here)
    return ~waiting & (Job.id + _LOCKS).not_in(held)


def select_due_time() -> ColumnElement[datetime]:
    """Return an expression for the time at which a job is due to run."""
    scheduled_at = select(_tickets.c.scheduled_at).where(_tickets.c.id == Job.ticket).scalar_subquery()
    return func.coalesce(scheduled_at, Job.created_at)


def live_workers(session: Session) -> int:
    lately = _workers.c.last_heartbeat > func.now() - timedelta(seconds=30)
    return session.scalars(select(func.count()).where(lately)).one()


def announce_end(session: Session, job_id: int) -> None:
    session.execute(select(func.pg_notify(_ENDED, str(job_id))))


async def ended_jobs(url: str) -> AsyncIterator[int]:
    """The id of each job that ends from now on, until the connection is lost."""
    async with await psycopg.AsyncConnection.connect(conninfo(url), autocommit=True) as connection:
        await connection.execute(f"LISTEN {_ENDED}")
        async for notice in connection.notifies():
            yield int(notice.payload)
