"""The child's side of an isolated request: it runs the whole application under limits on memory and time.

The API process sends a `RequestHead` and then the body. The child replies with the response's body and then a
`ResponseHead`. A body is a sequence of non-empty chunks, followed by an empty one.
"""

import asyncio
import os
import resource
import signal
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from starlette.types import ASGIApp, Message

from scalebank import limits
from scalebank.api.fork_server import MAXRSS_UNIT_BYTES

CHUNK_BYTES = 256 << 10

_MAX_RETAINED_BYTES = 400 << 20
_NICENESS = 5


@dataclass(frozen=True)
class RequestHead:
    scope: dict[str, Any]
    request_id: str
    memory_limit_bytes: int


@dataclass(frozen=True)
class ResponseHead:
    status: int
    headers: list[tuple[bytes, bytes]]
    problem_code: str | None
    is_reusable: bool
    """False once the child has used much memory, which its allocators would not give back."""


def serve_requests(app: ASGIApp, connection: Connection) -> None:
    """Handle the requests that arrive on `connection`, one at a time, until it is closed."""
    # Leave CPU time for small requests. Each thread's stack and arena also count against the memory limit.
    os.nice(_NICENESS)
    os.environ["POLARS_MAX_THREADS"] = str(min(4, max(1, (os.process_cpu_count() or 1) // 2)))
    os.environ["RUST_BACKTRACE"] = "0"  # Rust deadlocks if an allocation fails while it prints a backtrace
    _set_soft_limit(resource.RLIMIT_CORE, 0)  # a core dump would hold persons' responses
    with suppress(OSError):  # where memory runs out below the limit, Linux then kills this process first
        Path("/proc/self/oom_score_adj").write_text("1000")
    with asyncio.Runner() as runner:
        while True:
            head: RequestHead | None = connection.recv()
            if head is None:  # a ping
                connection.send(None)
                continue
            _set_soft_limit(resource.RLIMIT_DATA, head.memory_limit_bytes)
            signal.alarm(limits.REQUEST_SECONDS)  # its default action ends native code and deadlocks too
            response_head = runner.run(_handle_request(app, head, connection))
            signal.alarm(0)
            connection.send(response_head)


def _set_soft_limit(kind: int, value: int) -> None:
    hard_limit = resource.getrlimit(kind)[1]
    soft_limit = value if hard_limit == resource.RLIM_INFINITY else min(value, hard_limit)
    with suppress(ValueError):  # macOS rejects a limit on data below the address space in use
        resource.setrlimit(kind, (soft_limit, hard_limit))


async def _handle_request(app: ASGIApp, head: RequestHead, connection: Connection) -> ResponseHead:
    state: dict[str, Any] = {"request_id": head.request_id, "is_isolated": True}
    response_start: Message = {}
    has_more_body = True

    async def receive() -> Message:
        nonlocal has_more_body
        if not has_more_body:
            await asyncio.Event().wait()  # a streaming response waits for a disconnect until it is cancelled
        chunk = connection.recv_bytes()
        has_more_body = bool(chunk)
        return {"type": "http.request", "body": chunk, "more_body": has_more_body}

    async def send(message: Message) -> None:
        while has_more_body:  # the API process reads nothing until it has sent the whole body
            await receive()
        if message["type"] == "http.response.start":
            response_start.update(message)
        body = memoryview(message.get("body", b""))
        for offset in range(0, len(body), CHUNK_BYTES):
            connection.send_bytes(body[offset : offset + CHUNK_BYTES])

    await app(head.scope | {"state": state}, receive, send)
    connection.send_bytes(b"")
    status = response_start["status"]
    is_reusable = status != 413 and _get_peak_memory_bytes() < _MAX_RETAINED_BYTES
    return ResponseHead(status, list(response_start["headers"]), state.get("problem"), is_reusable)


def _get_peak_memory_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MAXRSS_UNIT_BYTES
