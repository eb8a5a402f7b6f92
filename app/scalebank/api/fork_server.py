"""Forking children from a snapshot of this process, taken before it has an event loop or connections.

The fork server of `multiprocessing` starts a new interpreter, which would spend seconds on importing the
application again. This one is itself a fork, so a child starts in milliseconds with the application built.
"""

import logging
import os
import signal
import socket
import struct
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import NamedTuple, NoReturn

MAXRSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024

_COMMAND = struct.Struct("q")
_REPLY = struct.Struct("qq")  # a pid or a negative errno, and 0; or the fields of ExitStatus
_START_COMMAND = 0  # any other command is the pid of a child to stop
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ChildProcess:
    pid: int
    connection: Connection


class ExitStatus(NamedTuple):
    exit_code: int  # -N after signal N
    peak_memory_bytes: int


class ForkServer:
    """Runs `target(connection)` in each child. The server and its children end with this process."""

    def __init__(self, target: Callable[[Connection], None]) -> None:
        self._lock = threading.Lock()
        self._control, server_control = socket.socketpair()
        if os.fork() == 0:
            self._control.close()
            _run_and_exit(lambda: _serve_commands(server_control, target))
        server_control.close()

    def start_child(self) -> ChildProcess:
        """Fork a child. Raises `OSError` if the operating system cannot."""
        parent_socket, child_socket = socket.socketpair()
        with parent_socket, child_socket:
            if (pid := self._send_command(_START_COMMAND, [child_socket.fileno()])[0]) < 0:
                raise OSError(-pid, os.strerror(-pid))
            return ChildProcess(pid, Connection(parent_socket.detach()))

    def stop_child(self, child: ChildProcess) -> ExitStatus:
        """Kill `child` if it still runs, and return how it ended."""
        with child.connection:
            return ExitStatus(*self._send_command(child.pid, []))

    def _send_command(self, command: int, descriptors: list[int]) -> tuple[int, ...]:
        try:
            with self._lock:
                socket.send_fds(self._control, [_COMMAND.pack(command)], descriptors)
                return _REPLY.unpack(self._control.recv(_REPLY.size, socket.MSG_WAITALL))
        except ConnectionError, struct.error:
            # A process with threads cannot fork a new server safely, so have the supervisor replace it.
            log.error("fork server ended")
            os.kill(os.getpid(), signal.SIGTERM)
            raise


def _serve_commands(control: socket.socket, target: Callable[[Connection], None]) -> None:
    # A service manager signals every process at once, and requests in progress must still finish.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    pids: set[int] = set()
    try:
        while True:
            message, descriptors, _, _ = socket.recv_fds(control, _COMMAND.size, 1)
            if not message:
                return
            if (command := _COMMAND.unpack(message)[0]) == _START_COMMAND:
                if (pid := _fork_child(control, Connection(descriptors[0]), target)) > 0:
                    pids.add(pid)
                control.sendall(_REPLY.pack(pid, 0))
            else:
                pids.remove(command)
                control.sendall(_REPLY.pack(*_kill_child(command)))
    finally:
        for pid in pids:
            _kill_child(pid)


def _fork_child(control: socket.socket, connection: Connection, target: Callable[[Connection], None]) -> int:
    """Return the child's pid, or the negative `errno` of a failed fork."""
    with connection:
        try:
            pid = os.fork()
        except OSError as error:
            return -(error.errno or 1)
        if pid == 0:
            control.close()
            _run_and_exit(lambda: target(connection))
        return pid


def _kill_child(pid: int) -> ExitStatus:
    with suppress(ProcessLookupError):  # macOS raises it for a zombie
        os.kill(pid, signal.SIGKILL)
    _, wait_status, usage = os.wait4(pid, 0)
    return ExitStatus(os.waitstatus_to_exitcode(wait_status), usage.ru_maxrss * MAXRSS_UNIT_BYTES)


def _run_and_exit(function: Callable[[], None]) -> NoReturn:
    """A forked process must never return into its parent's stack, or run its parent's exit handlers."""
    exit_code = 1
    try:
        function()
        exit_code = 0
    except EOFError, ConnectionError:  # the API process has ended
        exit_code = 0
    except BaseException:
        log.exception("forked process crashed")
    finally:
        os._exit(exit_code)
