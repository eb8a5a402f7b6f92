"""A worker process: procrastinate, wired to one queue."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor

import procrastinate
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Status
from sqlalchemy import Engine

from scalebank.db.engine import UNAVAILABLE, Sessions, conninfo, open_engine, sessions_on
from scalebank.db.queue import TASK
from scalebank.services import credentials, findings, jobs, work
from scalebank.worker import runs

GRACE_SECONDS = 5
"""What a running job has to finish in, once its worker is told to stop."""

_AT_ONCE = {"long": 1, "short": 4, "webhook": 8}
_RECOVERY_SECONDS = 3
log = logging.getLogger(__name__)


def run_worker(url: str, queue: jobs.Queue, handlers: runs.Handlers = work.HANDLERS) -> None:
    """Work until told to stop, or until the database is lost. Whoever started this starts it again."""
    try:
        asyncio.run(_work(url, queue, handlers))
    except (ConnectorException, *UNAVAILABLE):
        log.warning("worker lost the database")


async def _work(url: str, queue: jobs.Queue, handlers: runs.Handlers) -> None:
    engine = open_engine(url)
    # One thread per job, one for recovery and one for periodic tasks. The default depends on the CPU count.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_AT_ONCE[queue] + 2))
    async with _application(url, engine, handlers).open_async() as app:
        recovery = asyncio.create_task(_keep_recovering(sessions_on(engine)))
        await app.run_worker_async(
            queues=[queue],
            concurrency=_AT_ONCE[queue],
            delete_jobs="always",
            fetch_job_polling_interval=1,
            shutdown_graceful_timeout=GRACE_SECONDS,
            stalled_worker_timeout=3600,
        )
        recovery.cancel()


def _application(url: str, engine: Engine, handlers: runs.Handlers) -> procrastinate.App:
    connector = procrastinate.PsycopgConnector(conninfo=conninfo(url), min_size=1, max_size=2, timeout=3)
    app = procrastinate.App(connector=connector)
    sessions = sessions_on(engine)

    @app.task(name=TASK, pass_context=True)
    def run_job(context: procrastinate.JobContext, job_id: int) -> None:
        runs.run(engine, handlers, job_id, context.should_abort)

    @app.periodic(cron="* * * * *")
    @app.task(name="tick", queue="short", queueing_lock="tick")
    async def tick(timestamp: int) -> None:
        for ticket in await app.job_manager.get_stalled_jobs(seconds_since_heartbeat=3600):
            await app.job_manager.finish_job(ticket, Status.FAILED, delete_job=True)
        for chore in (runs.prune, credentials.prune, findings.schedule):
            await asyncio.to_thread(chore, sessions)

    return app


async def _keep_recovering(sessions: Sessions) -> None:
    while True:
        try:
            await asyncio.to_thread(runs.recover, sessions)
        except Exception:
            log.warning("recovery of jobs failed", exc_info=True)
        await asyncio.sleep(_RECOVERY_SECONDS)
