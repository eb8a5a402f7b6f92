"""What happens around every request: its id, the limit on its body, a last resort for errors, its record."""

import logging
import re
import secrets
import time
from contextvars import ContextVar
from http import HTTPMethod

from prometheus_client import Histogram
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from scalebank import limits
from scalebank.api import problems
from scalebank.services import disk_space

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_USABLE_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")
_METHODS = frozenset(HTTPMethod)
_DURATIONS = Histogram(
    "scalebank_request_duration_seconds",
    "Time taken to answer a request.",
    ["method", "route", "status"],
    buckets=(0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
)
_recorded_labels: set[tuple[str, str, int]] = set()
log = logging.getLogger(__name__)


class Envelope:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status = time.perf_counter(), 0
        request = Request(scope)
        # In a child process, the API process has chosen the id, and adds the headers and the record.
        is_isolated = getattr(request.state, "is_isolated", False)
        given = request.state.request_id if is_isolated else request.headers.get("x-request-id", "")
        identifier = given if _USABLE_ID.fullmatch(given) else secrets.token_hex(8)
        request_id.set(identifier)
        request.state.request_id = identifier
        # A route raises the limit once it has checked the caller's credentials.
        request.state.body_limit = limits.ANONYMOUS_BODY_BYTES

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                marks = (b"x-request-id", identifier.encode()), (b"x-content-type-options", b"nosniff")
                message["headers"] = [*message.get("headers", ()), *(() if is_isolated else marks)]
            await send(message)

        try:
            await self.app(scope, _limited(request, receive), send_marked)
        except Exception as error:
            if status:
                raise
            response = await problems.handle(request, error)
            await response(scope, receive, send_marked)
        finally:
            if not is_isolated:
                _record(scope, status, time.perf_counter() - started)


def _limited(request: Request, receive: Receive) -> Receive:
    received = 0

    def check(size: int) -> None:
        if size > (limit := request.state.body_limit):
            raise HTTPException(413, f"The request is past the limit of {limit:,} bytes. Send less at once.")

    async def receive_limited() -> Message:
        nonlocal received
        if not received:
            check(int(request.headers.get("content-length", 0)))
        message = await receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    return receive_limited


def _record(scope: Scope, status: int, seconds: float) -> None:
    """By the route's pattern, since the real address can hold a secret or a person's identifier."""
    route = getattr(scope.get("route"), "path", "other")
    method = scope["method"] if scope["method"] in _METHODS else "other"
    # A new series extends a memory-mapped file in the temporary directory, which is SIGBUS on a full disk.
    if (labels := (method, route, status)) in _recorded_labels or not disk_space.is_temporary_disk_full():
        _recorded_labels.add(labels)
        _DURATIONS.labels(*labels).observe(seconds)
    state = scope["state"]
    fields = {
        "method": method,
        "route": route,
        "status": status,
        "ms": round(1000 * seconds, 1),
        "bank": scope.get("path_params", {}).get("bank"),
        "actor": state["actor"].name if "actor" in state else None,
        "code": state.get("problem"),
    }
    log.log(logging.DEBUG if route.startswith("/health") else logging.INFO, "request", extra=fields)
