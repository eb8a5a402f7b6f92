"""Every error as an RFC 9457 problem."""

import logging
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from psycopg.errors import NumericValueOutOfRange
from sqlalchemy.exc import DataError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from scalebank.api.isolation import build_memory_error, get_memory_limit
from scalebank.api.state import State
from scalebank.contract.problems import MEDIA_TYPE, Fault, Problem
from scalebank.contract.validation import MAX_REPORTED_ERRORS
from scalebank.db.engine import UNAVAILABLE
from scalebank.errors import DiskFullError, Refusal
from scalebank.services import disk_space

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "60"}, 503: {"Retry-After": "1"}}
_CODES = {404: "not_found", 405: "method_not_allowed", 413: "limit_exceeded", 415: "unsupported_media_type"}
_DETAILS = {
    404: "Nothing is at this address. /docs lists the routes.",
    405: "This address does not take this method. /docs lists the routes.",
}
log = logging.getLogger(__name__)


def respond(problem: Problem, headers: Mapping[str, str] | None = None) -> Response:
    body = problem.model_dump_json(exclude=None if problem.errors else {"errors"})
    return Response(body, problem.status, headers or _HEADERS.get(problem.status), MEDIA_TYPE)


def problem_of(error: Exception, request: Request) -> Problem:
    """What to tell the caller. An error that is not the caller's is logged, and its text kept from them."""
    if isinstance(error, Refusal):
        return Problem.of_refusal(error)
    if isinstance(error, RequestValidationError):
        return _malformed(error)
    if isinstance(error, HTTPException):
        status = error.status_code
        return Problem.of(status, _CODES.get(status, "bad_request"), _DETAILS.get(status, error.detail))
    if isinstance(error, ClientDisconnect):
        return Problem.of(400, "bad_request", "The connection closed before the whole request had arrived.")
    if isinstance(error, DataError) and isinstance(error.orig, NumericValueOutOfRange):
        return Problem.of(422, "invalid_request", "A number in the request is too large.")
    if isinstance(error, MemoryError):
        return Problem.of_refusal(build_memory_error(get_memory_limit(State.of(request).settings)))
    if disk_error := _find_disk_error(error, request):
        log.warning("disk full", exc_info=error)
        return Problem.of_refusal(disk_error)
    if isinstance(error, UNAVAILABLE):
        log.warning("database unavailable", exc_info=error)
        return Problem.of(503, "database_unavailable", "The database did not answer. Send the request again.")
    log.error("request crashed", exc_info=error)
    detail = (
        f"This is a fault in Scalebank. The server's log has more, under request {request.state.request_id}."
    )
    return Problem.of(500, "internal_error", detail)


def _find_disk_error(error: Exception, request: Request) -> DiskFullError | None:
    if isinstance(error, UNAVAILABLE) and disk_space.is_embedded_disk_full(State.of(request).settings):
        return disk_space.build_disk_full_error("database")
    return disk_space.find_disk_full_error(error)


def _malformed(error: RequestValidationError) -> Problem:
    found = error.errors()
    faults = [
        Fault(
            field=".".join(map(str, fault["loc"]))[:300], message=fault["msg"].removeprefix("Value error, ")
        )
        for fault in found[:MAX_REPORTED_ERRORS]
    ]
    sentences = [f"{fault.field}: {fault.message.rstrip('.')}." for fault in faults]
    if len(found) > len(faults):
        sentences.append("The request has more errors than these.")
    return Problem.of(422, "invalid_request", " ".join(sentences), faults)


async def handle(request: Request, error: Exception) -> Response:
    problem = problem_of(error, request)
    request.state.problem = problem.code
    return respond(problem, error.headers if isinstance(error, HTTPException) else None)


def install(app: FastAPI) -> None:
    """Replace FastAPI's own handlers. Every other error reaches `handle` through the middleware."""
    for kind in (Refusal, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, handle)


def describe(schema: dict[str, Any]) -> None:
    """Put problems in an OpenAPI document, in place of FastAPI's validation errors."""
    models = schema["components"]["schemas"]
    for replaced in ("HTTPValidationError", "ValidationError"):
        models.pop(replaced, None)
    problem = Problem.model_json_schema(ref_template="#/components/schemas/{model}")
    for name, model in {**problem.pop("$defs"), "Problem": problem}.items():
        models.setdefault(name, model)
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    for path in schema["paths"].values():
        for operation in path.values():
            operation["responses"].pop("422", None)
            operation["responses"]["4XX"] = {"description": "Refused; nothing is stored", "content": content}
            operation["responses"]["5XX"] = {"description": "The server failed", "content": content}
