"""Watching jobs, and waiting for what they make."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from scalebank.client.address import Address, Resource
from scalebank.client.connection import ServerError, error_of
from scalebank.contract.jobs import Job, JobStatus
from scalebank.errors import Conflict

Progress = Callable[[float], None]

_POLL_SECONDS, _POLL_SECONDS_WITH_PROGRESS = 20.0, 0.5


class JobTimeout(ServerError):
    """The wait is over, and the job goes on."""


class Jobs(Resource):
    def get(self, job: int) -> Job:
        return self._at(job).get(Job)

    def cancel(self, job: int) -> Job:
        return self._at(job, "cancel").post(Job)

    def wait(self, job: int, *, timeout: float | None = None, progress: Progress | None = None) -> Job:
        """The job once it has succeeded. A job that failed raises its problem."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        longest = min(
            _POLL_SECONDS_WITH_PROGRESS if progress else _POLL_SECONDS, self._at.connection.timeout / 2
        )
        while True:
            seconds = max(0.0, min(longest, deadline - time.monotonic()))
            found = self._at(job).get(Job, wait=round(seconds, 3))
            if progress:
                progress(found.progress)
            if found.status is JobStatus.SUCCEEDED:
                return found
            if found.error and found.status is JobStatus.FAILED:
                raise error_of(found.error)
            if found.status.ended:
                raise Conflict("job_cancelled", f"Job {job} was {found.status}, and stored nothing.")
            if time.monotonic() >= deadline:
                raise JobTimeout(
                    "job_timeout",
                    f"Job {job} is still {found.status} after {timeout:g} seconds, and goes on.",
                )


@dataclass(frozen=True)
class Pending[Result]:
    """Work that the server has accepted. It goes on whether or not anyone waits."""

    job: Job
    """As it was when it was accepted."""
    _server: Address = field(repr=False)
    _fetch: Callable[[], Result] = field(repr=False)

    def wait(self, *, timeout: float | None = None, progress: Progress | None = None) -> Result:
        """`timeout` is in seconds, and `progress` is called with the fraction that is done."""
        jobs = Jobs(Address(self._server.connection)("v1", "jobs"))
        jobs.wait(self.job.id, timeout=timeout, progress=progress)
        return self._fetch()
