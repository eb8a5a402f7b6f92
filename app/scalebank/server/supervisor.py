"""Starting the server's processes, starting again whichever dies, and stopping them all."""

import logging
import multiprocessing
import os
import pkgutil
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import forkserver
from multiprocessing.process import BaseProcess
from typing import Literal

from scalebank.db.embedded import Postgres
from scalebank.errors import Refusal
from scalebank.settings import Settings

STOP_SECONDS = 20
"""After so long, a process that was asked to stop is killed."""

_PROGRAM = "scalebank.server.processes"
_RESTART_SECONDS = 1  # between two starts of one child
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Child:
    role: Literal["api", "long", "short", "webhook"]
    settings: Settings
    database_url: str
    listener: socket.socket | None = None


def workers(settings: Settings, database_url: str) -> list[Child]:
    """Return one process per concurrent long job, one for short jobs and one for webhook deliveries."""
    long, short, webhook = (Child(role, settings, database_url) for role in ("long", "short", "webhook"))
    return [*[long] * settings.workers, short, webhook] if settings.workers else []


@contextmanager
def nursery() -> Iterator[None]:
    """Start the process that children are forked from. It imports the code once, while the caller goes on."""
    with tempfile.TemporaryDirectory(prefix="scalebank-metrics-") as metrics:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics
        forkserver.set_forkserver_preload([_PROGRAM])
        # It inherits this, so an early Ctrl-C does not break off its imports with a traceback.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        forkserver.ensure_running()
        signal.signal(signal.SIGINT, handler)
        yield


@contextmanager
def supervised(children: Sequence[Child], postgres: Postgres | None) -> Iterator[None]:
    processes = [_start(child) for child in children]
    stopping = threading.Event()
    keeper = threading.Thread(
        target=_keep_running, args=(children, processes, postgres, stopping), daemon=True
    )
    keeper.start()
    try:
        yield
    finally:
        stopping.set()
        _stop(processes, keeper)


def _run(child: Child) -> None:
    pkgutil.resolve_name(f"{_PROGRAM}:run")(child)


def _start(child: Child) -> BaseProcess:
    process = multiprocessing.get_context("forkserver").Process(target=_run, args=(child,))
    process.start()
    log.info("process started", extra={"role": child.role, "child": process.pid})
    return process


def _keep_running(
    children: Sequence[Child],
    processes: list[BaseProcess],
    postgres: Postgres | None,
    stopping: threading.Event,
) -> None:
    while not stopping.wait(_RESTART_SECONDS):
        try:
            if postgres is not None:
                postgres.ensure_running()
            for index, child in enumerate(children):
                if (status := processes[index].exitcode) is not None and not stopping.is_set():
                    log.warning("process ended", extra={"role": child.role, "status": status})
                    processes[index] = _start(child)
        except Refusal, OSError, EOFError:
            log.exception("restart failed")


def _stop(processes: list[BaseProcess], keeper: threading.Thread) -> None:
    deadline = time.monotonic() + STOP_SECONDS
    try:
        keeper.join(2 * _RESTART_SECONDS)  # it may be waiting for the database
        for process in processes:
            process.terminate()
        for process in processes:
            process.join(max(0, deadline - time.monotonic()))
    finally:  # also on a second Ctrl-C
        for process in processes:
            process.kill()
