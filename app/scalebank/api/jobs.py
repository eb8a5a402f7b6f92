import asyncio
import time
from contextlib import suppress
from typing import Annotated

from fastapi import Query

from scalebank import limits
from scalebank.api.dependencies import Acting, Calling, Id, Paged, Shared
from scalebank.api.routing import router_for
from scalebank.contract.base import Page
from scalebank.contract.jobs import Job, JobStatus
from scalebank.services import job_control

router = router_for("jobs", "/v1")


@router.get("/jobs/{id}")
async def get_job(
    shared: Shared,
    actor: Acting,
    job_id: Id,
    wait: Annotated[
        float, Query(ge=0, description=f"Seconds to wait for its end, {limits.WAIT_SECONDS} at most.")
    ] = 0,
) -> Job:
    """The job, as soon as it has ended or the time is up."""
    deadline = time.monotonic() + min(wait, limits.WAIT_SECONDS)
    with shared.watching(job_id) as ended:
        while True:
            job = await shared.transact(actor, lambda call: job_control.get(call, job_id))
            left = deadline - time.monotonic()
            if job.status.ended or left <= 0 or shared.stopping:
                return job
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), min(left, 1))


@router.post("/jobs/{id}/cancel")
def cancel_job(call: Calling, job_id: Id) -> Job:
    """A cancelled job stores nothing."""
    return job_control.cancel(call, job_id)


@router.get("/banks/{bank}/jobs")
def list_jobs(call: Calling, bank: str, paging: Paged, status: JobStatus | None = None) -> Page[Job]:
    """Newest first."""
    return job_control.list_jobs(call, bank, paging, status)
