"""`scalebank serve` and `scalebank worker`, from start to stop."""

import ipaddress
import signal
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from scalebank.contract.jobs import JobStatus
from scalebank.db import migrate
from scalebank.db.engine import Sessions, sessions_on
from scalebank.db.tables.jobs import Job
from scalebank.errors import Refusal
from scalebank.server import database, logs, supervisor
from scalebank.server.purging import run_purge_thread
from scalebank.server.supervisor import Child
from scalebank.services import people
from scalebank.services.context import SYSTEM, Call
from scalebank.settings import Settings, stored_admin_token
lazy from scalebank.services.demo import load as load_demo  # imports the numerics, which only --demo needs

_SHORTEST_EXPOSED_TOKEN = 16


def serve(settings: Settings, say: Callable[[str], None], *, demo: bool = False) -> None:
    if demo and not settings.workers:
        raise Refusal("invalid_setting", "The demo needs a worker. Leave out --demo, or ask for one.")
    with _until_stopped(settings), _listen(settings) as listener, supervisor.nursery():
        token_source = "SCALEBANK_ADMIN_TOKEN" if settings.admin_token else str(settings.admin_token_file)
        token = settings.admin_token or stored_admin_token(settings)
        settings = settings.model_copy(update={"port": listener.getsockname()[1], "admin_token": token})
        with database.opened(settings) as db:
            migrate.upgrade(db.engine)
            apis = [Child("api", settings, db.url, listener)] * settings.api_processes
            children = [*apis, *supervisor.workers(settings, db.url)]
            with supervisor.supervised(children, db.embedded), run_purge_thread(db):
                sessions = sessions_on(db.engine)
                lines = [*_load_demo(sessions), ""] if demo else []
                say("\n".join([*lines, *_welcome(settings, sessions, token_source)]))
                _idle()


def work(settings: Settings, say: Callable[[str], None]) -> None:
    with _until_stopped(settings), supervisor.nursery(), database.opened(settings) as db:
        migrate.upgrade(db.engine)
        with supervisor.supervised(supervisor.workers(settings, db.url), db.embedded), run_purge_thread(db):
            say("Scalebank is working on jobs. Ctrl-C stops it.")
            _idle()


def _idle() -> None:
    """Not a wait on a lock: once polars is imported, that would resume after Ctrl-C."""
    while True:
        time.sleep(1)


@contextmanager
def _until_stopped(settings: Settings) -> Iterator[None]:
    def interrupt(number: int, frame: FrameType | None) -> None:
        raise KeyboardInterrupt

    logs.configure(settings.log_level)
    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, interrupt)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as nohup leaves it
        signal.signal(signal.SIGHUP, interrupt)
    with suppress(KeyboardInterrupt):
        yield


def _listen(settings: Settings) -> socket.socket:
    """Kept by the supervisor, so that requests wait rather than fail while an API process restarts."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise Refusal(
            "address_unavailable",
            f"Cannot listen on {settings.host}, port {settings.port}: {error.strerror}. "
            "Stop what runs there, or choose another with --host and --port.",
        ) from None
    exposed = settings.public_url or not ipaddress.ip_address(listener.getsockname()[0]).is_loopback
    tokens = filter(None, (settings.admin_token, settings.monitoring_token))
    if exposed and any(len(token) < _SHORTEST_EXPOSED_TOKEN for token in tokens):
        listener.close()
        raise Refusal(
            "invalid_setting",
            f"A server that others can reach needs tokens of {_SHORTEST_EXPOSED_TOKEN} characters or more in "
            "SCALEBANK_ADMIN_TOKEN and SCALEBANK_MONITORING_TOKEN. `openssl rand -hex 32` makes one.",
        )
    return listener


def _load_demo(sessions: Sessions) -> list[str]:
    def wait(job_id: int) -> None:
        while True:
            with sessions() as session:
                if JobStatus(session.get_one(Job, job_id).status).ended:
                    return
            time.sleep(0.02)

    return load_demo(sessions, wait)


def _welcome(settings: Settings, sessions: Sessions, token_source: str) -> list[str]:
    with sessions.begin() as session:
        # A server without workers is one of many, whose output goes to a log.
        link = people.first_link(Call(session, SYSTEM), settings.address) if settings.workers else None
    sign_in = "with your password; `scalebank invite NAME` prints a one-time link"
    return [
        f"Scalebank is running at {settings.address}",
        f"  Sign in:   {f'{link.url} (works once, as {link.person})' if link else sign_in}",
        f"  API docs:  {settings.address}/docs",
        f"  API token: in {token_source}",
        "Ctrl-C stops it.",
    ]
