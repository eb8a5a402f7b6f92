"""Liveness, readiness and Prometheus metrics."""

import asyncio
import os
from collections.abc import Iterator

from fastapi import APIRouter, Request, Response
from prometheus_client import REGISTRY, CollectorRegistry, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.registry import Collector
from starlette.responses import PlainTextResponse

from scalebank import limits
from scalebank.api import problems
from scalebank.api.dependencies import Calling, Shared
from scalebank.api.routing import PublicRoute, router_for
from scalebank.api.state import MONITOR, State
from scalebank.contract.base import Answer
from scalebank.contract.problems import Problem
from scalebank.services import disk_space, monitoring
from scalebank.services.context import Call

public = APIRouter(tags=["health"], route_class=PublicRoute)
router = router_for("health")


class Health(Answer):
    status: str = "ok"


@public.get("/health", response_model=Health)
async def health(request: Request, shared: Shared) -> Health | Response:
    """Readiness: the database answers in time, and its disk and the temporary directory have free space."""
    # Concurrent requests share one probe, so a database that hangs blocks only one thread.
    if shared.readiness_probe is None or shared.readiness_probe.done():
        shared.readiness_probe = asyncio.create_task(_probe_readiness(shared))
    try:
        error = await asyncio.wait_for(asyncio.shield(shared.readiness_probe), limits.READINESS_SECONDS)
    except TimeoutError:
        code, detail = "database_unavailable", f"The database did not answer in {limits.READINESS_SECONDS} s."
    else:
        if error is None:
            return Health()
        problem = problems.problem_of(error, request)
        code, detail = problem.code, problem.detail
    request.state.problem = code
    return problems.respond(Problem.of(503, code, detail))


async def _probe_readiness(state: State) -> Exception | None:
    """Return the error instead of raising it, since every request that waited may have timed out."""

    def check_disks(call: Call) -> None:
        if disk_space.is_temporary_disk_full():
            raise disk_space.build_disk_full_error("temporary")
        if disk_space.is_embedded_disk_full(state.settings):
            raise disk_space.build_disk_full_error("database")
        disk_space.probe_database_disk(call.session)

    try:
        await state.transact(MONITOR, check_disks, state.readiness_threads)
    except Exception as error:
        return error
    return None


@public.get("/health/live")
async def liveness() -> Health:
    """Liveness: this process answers, whatever the state of the database."""
    return Health()


@router.get("/metrics", response_class=PlainTextResponse)
def prometheus_metrics(call: Calling) -> Response:
    """Requests to all API processes of this server, and the jobs of the whole database."""
    if call.actor != MONITOR:
        call.actor.require_operator()
    registry = CollectorRegistry()
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(REGISTRY)
    registry.register(_Jobs(call))
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Jobs(Collector):
    def __init__(self, call: Call) -> None:
        self._load = monitoring.load(call)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        labels = ["queue", "status"]
        counts = GaugeMetricFamily("scalebank_jobs", "Unfinished jobs.", labels=labels)
        ages = GaugeMetricFamily("scalebank_oldest_job_seconds", "Age of the oldest of them.", labels=labels)
        for backlog in self._load.backlogs:
            counts.add_metric([backlog.queue, backlog.status], backlog.jobs)
            ages.add_metric([backlog.queue, backlog.status], backlog.oldest_seconds)
        yield from (counts, ages)
        yield GaugeMetricFamily(
            "scalebank_workers", "Worker processes heard from lately.", self._load.workers
        )
