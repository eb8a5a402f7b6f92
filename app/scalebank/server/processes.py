"""What each of the server's processes runs. Importing this module loads all that they need."""

import gc
import logging
import multiprocessing
import os
import signal
import socket
import threading
import time
from types import FrameType

import uvicorn
from threadpoolctl import threadpool_limits

from scalebank.api.app import start_process_pool
from scalebank.api.middleware import request_id
from scalebank.api.state import State
from scalebank.server import logs
from scalebank.server.application import assemble
from scalebank.server.supervisor import STOP_SECONDS, Child
from scalebank.worker.process import run_worker


def run(child: Child) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the supervisor answers Ctrl-C
    logs.configure(child.settings.log_level, _add_request_id)
    threading.Thread(target=_stop_if_orphaned, daemon=True).start()
    # More threads gain little on these products, and where cores are busy they wait on one another: a
    # calibration then took five times as long.
    threadpool_limits(1)
    gc.freeze()  # collections then skip the imported modules, and leave their memory shared
    gc.set_threshold(50_000)  # a large answer makes many objects at once, and none is in a cycle
    if child.role == "api":
        assert child.listener is not None
        _run_api(child, child.listener)
    else:
        run_worker(child.database_url, child.role)


def _add_request_id(record: logging.LogRecord) -> bool:
    record.request_id = request_id.get()
    return True


def _stop_if_orphaned() -> None:
    supervisor = multiprocessing.parent_process()
    assert supervisor is not None
    supervisor.join()
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(STOP_SECONDS)
    os._exit(1)


def _run_api(child: Child, listener: socket.socket) -> None:
    app = assemble(child.settings, child.database_url)
    start_process_pool(app)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        lifespan="on",
        timeout_keep_alive=75,  # longer than a proxy's, which would otherwise reuse a closing connection
        timeout_graceful_shutdown=STOP_SECONDS - 2,
    )
    _Server(config, app.state.shared).run([listener])


class _Server(uvicorn.Server):
    """Tells the requests that wait for a job to answer now, so that they do not hold up a shutdown."""

    def __init__(self, config: uvicorn.Config, shared: State) -> None:
        super().__init__(config)
        self._shared = shared

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._shared.stopping = True
        super().handle_exit(sig, frame)
