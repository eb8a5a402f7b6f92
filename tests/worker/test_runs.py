from datetime import timedelta

import numpy as np
import psycopg
import pytest
from sqlalchemy import func, select, text, update

from scalebank import irt, limits
from scalebank.db.formats.jobs import KeyPayload
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.jobs import Job
from scalebank.errors import Busy, Conflict, Refusal
from scalebank.services import job_control, jobs
from scalebank.services.context import OPERATOR, Call
from scalebank.worker import runs
from tests.worker.handlers import look, submit


def retitle(work):
    with work.finish() as call:
        call.session.execute(update(Bank).values(title=func.concat(Bank.title, call.actor.name)))


def title(sessions):
    with sessions() as session:
        return session.scalar(select(Bank.title))


def cancel(sessions, job_id):
    with sessions.begin() as session:
        return job_control.cancel(Call(session, OPERATOR), job_id)


def take_tickets(sessions):
    """As a worker does. Returns their queues."""
    with sessions.begin() as session:
        return session.scalars(text("DELETE FROM procrastinate_jobs RETURNING queue_name")).all()


def test_job_error_names_no_person(engine, sessions):
    def score_unknown_code(work):
        responses = irt.Responses.from_array(np.array([[5]]), items=["A"], persons=["patient-7"])
        irt.score(responses, irt.Parameters.of([irt.Item("A", "2pl", 1.0, (0.0,))], scale="s"))

    with pytest.raises(Refusal, match="patient-7"):
        score_unknown_code(None)
    job_id = submit(sessions, "score")
    runs.run(engine, {"score": score_unknown_code}, job_id)
    error = look(sessions, job_id).error
    assert (error.code, "patient-7" in error.detail) == ("unknown_category", False)


def test_a_result_is_stored_once_however_often_the_job_runs(engine, sessions):
    job_id = submit(sessions, "write")
    with sessions() as session:
        stale = jobs.Work(sessions, session.get_one(Job, job_id))
    for _ in range(2):
        runs.run(engine, {"write": retitle}, job_id)
    with pytest.raises(jobs.Stop):
        retitle(stale)
    job = look(sessions, job_id)
    assert (job.status, job.progress, job.attempts, title(sessions)) == ("succeeded", 1, 1, "operator")
    with pytest.raises(Conflict):
        cancel(sessions, job_id)


def test_a_job_is_queued_only_if_its_transaction_commits(sessions):
    submit(sessions, "kept")
    with sessions() as session:
        jobs.submit(
            Call(session, OPERATOR),
            session.scalar(select(Bank)),
            "x",
            KeyPayload(key="x"),
            subject="",
            queue="short",
        )
    assert take_tickets(sessions) == ["long"]


@pytest.mark.parametrize("then", [retitle, lambda work: work.progress(0.5) or pytest.fail("went on")])
def test_a_cancelled_job_stores_nothing(engine, sessions, then):
    job_id = submit(sessions, "write")
    runs.run(engine, {"write": lambda work: (cancel(sessions, job_id), then(work))}, job_id)
    assert (look(sessions, job_id).status, title(sessions)) == ("cancelled", None)


@pytest.mark.parametrize(
    ("error", "code"), [(Refusal("too_few", "Add items."), "too_few"), (KeyError("p17"), "internal_error")]
)
def test_a_failure_undoes_the_writes_and_gives_a_reason(engine, sessions, error, code):
    def handler(work):
        with work.finish() as call:
            call.session.execute(update(Bank).values(title="half"))
            raise error

    job_id = submit(sessions, "write")
    runs.run(engine, {"write": handler}, job_id)
    job = look(sessions, job_id)
    assert (job.status, job.error.code, title(sessions)) == ("failed", code, None)
    assert "p17" not in job.error.detail


def test_a_job_that_loses_the_database_is_tried_again_alone_and_then_given_up(engine, sessions):
    def handler(work):
        raise psycopg.OperationalError

    job_id, queues = submit(sessions, "lost", "short"), []
    while taken := take_tickets(sessions):
        queues += taken
        runs.run(engine, {"lost": handler}, job_id)
        runs.recover(sessions)
    assert queues == ["short", "short", "long", "long", "long", "long"]
    assert look(sessions, job_id).error.code == "job_interrupted"


def test_job_fails_with_disk_full_once_its_status_can_be_stored(engine, sessions, monkeypatch):
    def raise_disk_full(*arguments):
        monkeypatch.setattr(jobs, "end", end_job)
        raise psycopg.errors.DiskFull

    def handler(work):
        monkeypatch.setattr(jobs, "end", raise_disk_full)
        raise psycopg.errors.DiskFull

    job_id, end_job = submit(sessions, "write"), jobs.end
    monkeypatch.setattr(runs, "_DISK_FULL_RETRY_SECONDS", 0)
    runs.run(engine, {"write": handler}, job_id)
    job = look(sessions, job_id)
    assert (job.status, job.error.code, job.attempts) == ("failed", "disk_full", 1)


def test_recovery_leaves_waiting_and_running_jobs_alone(engine, sessions):
    def handler(work):
        runs.recover(sessions)
        runs.run(engine, {"held": retitle}, work.job_id)
        seen.append((take_tickets(sessions), title(sessions)))

    seen, job_id = [], submit(sessions, "held", delay_seconds=60)
    runs.recover(sessions)
    assert take_tickets(sessions) == ["long"]
    runs.run(engine, {"held": handler}, job_id)
    assert seen == [([], None)]


def test_the_queue_has_a_limit_from_which_internal_jobs_are_exempt(sessions, monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_JOBS", 1)
    submit(sessions, "a", internal=True)
    first = submit(sessions, "a")
    submit(sessions, "a", internal=True)
    with pytest.raises(Busy):
        submit(sessions, "a")
    cancel(sessions, first)
    submit(sessions, "a")


def test_only_old_internal_jobs_are_pruned(sessions):
    old, kept, waiting = (submit(sessions, "a", internal=internal) for internal in (True, False, True))
    with sessions.begin() as session:
        ago = func.now() - timedelta(days=31)
        session.execute(update(Job).where(Job.id.in_([old, kept])).values(finished_at=ago))
    runs.prune(sessions)
    with sessions() as session:
        assert set(session.scalars(select(Job.id))) == {kept, waiting}
