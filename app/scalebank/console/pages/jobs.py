"""Watching and cancelling jobs."""

from fastapi import Response

from scalebank.api.dependencies import Calling, Id
from scalebank.console.routing import analyst
from scalebank.console.view import View, Viewing
from scalebank.contract.jobs import Job, JobStatus
from scalebank.services import job_control

_RESULTS = {
    "wave": "/links/{}",
    "link": "/links/{}",
    "bootstrap": "/links/{}#errors",
    "calibration": "/calibrations/{}",
    "audit": "/findings",
}


@analyst.get("/jobs")
def jobs_page(call: Calling, view: Viewing, bank: str) -> Response:
    return view.page("jobs.html", jobs=job_control.list_jobs(call, bank, view.paging))


@analyst.get("/jobs/{id}")
def job_page(call: Calling, view: Viewing, number: Id) -> Response:
    """The page asks for itself again, and once the job has ended is sent on to the result."""
    job = job_control.get(call, number)
    result = _result(view, job)
    if not view.scripted:
        return view.page("job.html", job=job, result=result)
    if job.status.ended:
        return view.done(result or f"{view.at}/jobs/{job.id}")
    return view.fragment("job_progress.html", "Job", job=job)


@analyst.post("/jobs/{id}/cancel")
def stop_job(call: Calling, view: Viewing, number: Id) -> Response:
    return view.done(f"{view.at}/jobs/{job_control.cancel(call, number).id}")


def _result(view: View, job: Job) -> str | None:
    if job.status is JobStatus.SUCCEEDED and job.kind in _RESULTS:
        return view.at + _RESULTS[job.kind].format(job.subject)
    return None
