"""Running expensive requests in child processes, so that they cannot stall or abort the API process.

Parsers and serializers hold the GIL for seconds, and native readers abort their process when an allocation
fails. So the API process only authenticates such a request and copies its bytes. A child does all the rest,
including the transaction.
"""

import logging
import resource
import signal
from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO

from anyio import CapacityLimiter, to_thread
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import ASGIApp, Message, Receive

from scalebank import limits
from scalebank.api.fork_server import ChildProcess, ExitStatus, ForkServer
from scalebank.api.request_process import CHUNK_BYTES, RequestHead, ResponseHead, serve_requests
from scalebank.errors import RequestInterruptedError, TooLarge
from scalebank.settings import Settings

_MAX_SPOOL_MEMORY_BYTES = 1 << 20
_SCOPE_KEYS = (
    "type",
    "asgi",
    "http_version",
    "method",
    "scheme",
    "path",
    "raw_path",
    "root_path",
    "query_string",
    "headers",
    "client",
    "server",
)
log = logging.getLogger(__name__)


async def peek_body(receive: Receive, max_bytes: int) -> tuple[int, Receive]:
    """Read a body until it ends or exceeds `max_bytes`, which works without a Content-Length too.

    Returns:
        The number of bytes read, and a `Receive` that yields the body from its start.
    """
    messages: deque[Message] = deque()
    byte_count, has_more_body = 0, True
    while has_more_body and byte_count <= max_bytes:
        messages.append(message := await receive())
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        byte_count += len(message.get("body", b""))
        has_more_body = message.get("more_body", False)

    async def replay_body() -> Message:
        return messages.popleft() if messages else await receive()

    return byte_count, replay_body


def get_memory_limit(settings: Settings) -> int:
    """Return the bytes that a child may use: the setting, or this process's own limit if that is lower."""
    process_limits = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_DATA, resource.RLIMIT_AS)]
    finite_limits = [limit for limit in process_limits if limit != resource.RLIM_INFINITY]
    return min([settings.request_memory_mib << 20, *finite_limits])


def build_memory_error(memory_limit_bytes: int) -> TooLarge:
    return TooLarge(
        "limit_exceeded",
        f"The request needs more memory than the server allows for one request (at most "
        f"{memory_limit_bytes >> 20:,} MiB). Send fewer rows or columns at once, or ask the operator to "
        "increase SCALEBANK_REQUEST_MEMORY_MIB.",
    )


class RequestProcessPool:
    """Children that each run `app`. Create it before this process has an event loop or a connection."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._fork_server = ForkServer(partial(serve_requests, app))
        self._settings = settings
        self._idle_children: list[ChildProcess] = []

    async def forward_request(self, request: Request, limiter: CapacityLimiter) -> Response:
        """Return a child's response to `request`.

        The body is spooled first and the response is buffered, so a slow client occupies no child.

        Raises:
            TooLarge: The child exceeded its limit on memory or time.
            RequestInterruptedError: The child was killed from outside.
        """
        scope = {key: request.scope[key] for key in _SCOPE_KEYS if key in request.scope}
        request_head = RequestHead(scope, request.state.request_id, get_memory_limit(self._settings))
        body = SpooledTemporaryFile(_MAX_SPOOL_MEMORY_BYTES)  # noqa: SIM115 - closing a large file blocks
        try:
            async for chunk in request.stream():
                await to_thread.run_sync(body.write, chunk)
            head, chunks = await to_thread.run_sync(self._run_request, request_head, body, limiter=limiter)
        finally:
            await to_thread.run_sync(body.close)
        request.state.problem = head.problem_code
        response = StreamingResponse(_drain_chunks(chunks), head.status)
        response.raw_headers = head.headers
        return response

    def _run_request(self, request_head: RequestHead, body: IO[bytes]) -> tuple[ResponseHead, deque[bytes]]:
        body.seek(0)
        child = self._acquire_child()
        try:
            child.connection.send(request_head)
            while chunk := body.read(CHUNK_BYTES):
                child.connection.send_bytes(chunk)
            child.connection.send_bytes(b"")
            chunks = deque(iter(child.connection.recv_bytes, b""))
            head: ResponseHead = child.connection.recv()
        except (EOFError, OSError) as error:
            status = self._fork_server.stop_child(child)
            log.warning("request process died", extra={"child": child.pid, "status": status.exit_code})
            raise _build_exit_error(status, request_head.memory_limit_bytes) from error
        except BaseException:
            self._fork_server.stop_child(child)
            raise
        if head.is_reusable:
            self._idle_children.append(child)
        else:
            self._fork_server.stop_child(child)
        return head, chunks

    def _acquire_child(self) -> ChildProcess:
        """Return an idle child that answers a ping, or else a new one."""
        while True:
            try:
                child = self._idle_children.pop()
            except IndexError:
                return self._fork_server.start_child()
            with suppress(EOFError, OSError):
                child.connection.send(None)
                child.connection.recv()
                return child
            self._fork_server.stop_child(child)


def _build_exit_error(status: ExitStatus, memory_limit_bytes: int) -> Exception:
    if -status.exit_code == signal.SIGALRM:
        message = (
            f"The request exceeded the time limit of {limits.REQUEST_SECONDS} seconds. Send less at once."
        )
        return TooLarge("limit_exceeded", message)
    if -status.exit_code == signal.SIGKILL:  # by an operator or the OOM killer, possibly after the commit
        return RequestInterruptedError(
            "request_interrupted",
            "The request's process was killed, possibly because the server ran out of memory. The request "
            "may have taken effect. Send it again, and tell the operator if this recurs.",
        )
    # Rust aborts when an allocation fails. Other native code panics or crashes, and then only the peak
    # shows the cause. The limit also counts pages that are not resident.
    is_near_limit = status.peak_memory_bytes > memory_limit_bytes / 2
    if -status.exit_code == signal.SIGABRT or is_near_limit:
        return build_memory_error(memory_limit_bytes)
    return RuntimeError(f"The request's process ended with exit code {status.exit_code}.")


async def _drain_chunks(chunks: deque[bytes]) -> AsyncIterator[bytes]:
    while chunks:
        yield chunks.popleft()
