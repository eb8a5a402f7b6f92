"""The thread that purges erased responses. It runs in the supervisor, which has the data directory."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from scalebank.db.purge import run_purge
from scalebank.server.database import Database

_POLL_SECONDS = 1
_MAX_BACKOFF_SECONDS = 60
log = logging.getLogger(__name__)


@contextmanager
def run_purge_thread(database: Database) -> Iterator[None]:
    """Run unfinished purges until the context exits. The next start resumes an interrupted one."""
    stop_event = threading.Event()
    threading.Thread(target=_poll_purges, args=(database, stop_event), daemon=True).start()
    try:
        yield
    finally:
        stop_event.set()


def _poll_purges(database: Database, stop_event: threading.Event) -> None:
    postgres_directory = database.embedded.data if database.embedded else None
    delay_seconds = _POLL_SECONDS
    while not stop_event.wait(delay_seconds):
        try:
            run_purge(database.engine, postgres_directory)
            delay_seconds = _POLL_SECONDS
        except Exception:
            if not stop_event.is_set():
                log.warning("purge failed", exc_info=True)
            delay_seconds = min(2 * delay_seconds, _MAX_BACKOFF_SECONDS)
