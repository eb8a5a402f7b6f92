"""Jobs for the worker's tests."""

import os
import signal
import time

from scalebank.contract.banks import NewBank
from scalebank.db.formats.jobs import KeyPayload
from scalebank.db.tables.jobs import Job
from scalebank.services import banks, jobs
from scalebank.services.context import OPERATOR, Call, open_bank


def submit(sessions, kind, queue="long", **options):
    with sessions.begin() as session:
        call = Call(session, OPERATOR)
        banks.create(call, NewBank(key="math"))
        bank = open_bank(call, "math", "admin", write=True)
        return jobs.submit(
            call, bank, kind, KeyPayload(key="wave"), subject="wave", queue=queue, **options
        ).id


def look(sessions, job_id):
    with sessions() as session:
        return jobs.show(session.get_one(Job, job_id))


def endless(work):
    for _ in range(6000):
        work.progress(0.5)
        time.sleep(0.01)


def quick(work):
    pass


def fatal(work):
    os.kill(os.getpid(), signal.SIGKILL)


HANDLERS = {handler.__name__: handler for handler in (quick, endless, fatal)}
