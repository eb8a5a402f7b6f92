"""A job that is cancelled at any point stores nothing."""

from itertools import count

import pytest
from sqlalchemy import func, select, update

from scalebank.contract.analyses import NewBootstrap
from scalebank.contract.banks import NewBank
from scalebank.contract.datasets import NewDataset
from scalebank.contract.metrics import NewMetric
from scalebank.contract.review import NewLink
from scalebank.contract.runs import ImportedCalibration, NewCalibration, NewWave
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.base import Base
from scalebank.errors import Conflict
from scalebank.services import (
    banks,
    bootstraps,
    calibrations,
    imports,
    job_control,
    links,
    metrics,
    uploads,
    waves,
)
from scalebank.services.context import OPERATOR, Actor, Call
from scalebank.services.work import HANDLERS
from scalebank.worker import runs
from tests.programme import parameters, pool, responses
from tests.worker.handlers import look, submit

ITEMS = pool(8)
RESPONSES = responses(ITEMS, seed=1, persons=300)


def call_service(sessions, service, *arguments, actor=OPERATOR):
    with sessions.begin() as session:
        return service(Call(session, actor), *arguments)


def count_rows(sessions):
    """Return the row count of each table, other than those that record the cancellation itself."""
    tables = (table for name, table in Base.metadata.tables.items() if name not in ("job", "audit_event"))
    with sessions() as session:
        return {table.name: session.scalar(select(func.count()).select_from(table)) for table in tables}


def run_and_cancel(engine, sessions, job_id, transaction_index):
    """Run a job, and cancel it before its transaction `transaction_index`. Return the job's status."""
    indices = count()

    class CancellingSessions:
        def begin(self):
            if next(indices) == transaction_index:
                call_service(sessions, job_control.cancel, job_id)
            return sessions.begin()

    def run_handler(work):
        work._sessions, work.progress = CancellingSessions(), lambda _: None
        HANDLERS[look(sessions, job_id).kind](work)

    runs.run(engine, dict.fromkeys(HANDLERS, run_handler), job_id)
    return look(sessions, job_id).status


@pytest.fixture
def bank_with_metric(sessions):
    call_service(sessions, banks.create, NewBank(key="math"))
    request = ImportedCalibration(key="base", exact=True)
    call_service(sessions, imports.parameters, "math", request, parameters(ITEMS), "base.csv", None)
    call_service(sessions, metrics.create, "math", NewMetric(key="metric", base="base"))


def test_read_transaction_cannot_write(engine, sessions):
    def write_title(work):
        with work.read() as call:
            call.session.execute(update(Bank).values(title="written"))

    job_id = submit(sessions, "write")
    runs.run(engine, {"write": write_title}, job_id)
    with sessions() as session:
        assert session.scalar(select(Bank.title)) is None
    assert look(sessions, job_id).status == "failed"


@pytest.mark.usefixtures("bank_with_metric")
def test_wave_cancelled_before_any_transaction_stores_nothing(engine, sessions):
    for transaction_index in count():
        request = NewWave(key=f"wave-{transaction_index}", metric="metric")
        job_id = call_service(sessions, waves.submit, "math", request, RESPONSES, "wave.csv").job.id
        row_counts = count_rows(sessions)
        status = run_and_cancel(engine, sessions, job_id, transaction_index)
        if status != "cancelled":
            break
        assert count_rows(sessions) == row_counts
    assert (status, transaction_index > 1) == ("succeeded", True)


@pytest.mark.usefixtures("bank_with_metric")
def test_cancelled_bootstrap_leaves_no_replicates(engine, sessions):
    call_service(sessions, uploads.store, "math", NewDataset(key="new"), RESPONSES, "new.csv")
    for service, request in (
        (calibrations.submit, NewCalibration(key="new", datasets=["new"])),
        (links.propose, NewLink(key="new", source="new", target="metric")),
    ):
        runs.run(engine, HANDLERS, call_service(sessions, service, "math", request).job.id)
    job_id = call_service(sessions, bootstraps.submit, "math", "new", NewBootstrap(replicates=100)).job.id
    assert run_and_cancel(engine, sessions, job_id, transaction_index=3) == "cancelled"
    row_counts = count_rows(sessions)
    assert (row_counts["bootstrap_chunk"], row_counts["bootstrap_result"]) == (0, 0)


def test_cancellation_by_a_second_caller_is_a_conflict(sessions):
    job_id = submit(sessions, "wave")
    for _ in range(2):
        assert call_service(sessions, job_control.cancel, job_id).status == "cancelled"
    with pytest.raises(Conflict) as raised:
        call_service(sessions, job_control.cancel, job_id, actor=Actor("colleague", operator=True))
    assert raised.value.code == "job_ended"
