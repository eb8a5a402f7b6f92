"""The route class of every endpoint that needs credentials."""

import functools
import inspect
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response, params
from fastapi.routing import APIRoute

from scalebank import limits
from scalebank.api import bodies
from scalebank.api.dependencies import Calling
from scalebank.api.isolation import peek_body
from scalebank.api.state import State
from scalebank.contract.base import Role
from scalebank.errors import Unauthenticated

_FORM_OVERHEAD_BYTES = 1 << 20


def router_for(tag: str, prefix: str = "") -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=Route)


def isolate_endpoint[Endpoint: Callable[..., Any]](endpoint: Endpoint) -> Endpoint:
    """Mark an endpoint whose response can be large, so that it always runs in a child process."""
    endpoint.__dict__["is_isolated"] = True
    return endpoint


def isolate_as_upload[Endpoint: Callable[..., Any]](endpoint: Endpoint) -> Endpoint:
    """Mark an endpoint that reads whole datasets. It queues with uploads, and not with scoring batches."""
    endpoint.__dict__["uses_upload_limiter"] = True
    return isolate_endpoint(endpoint)


class _IsolationRequiredError(Exception):
    """Makes the route run its GET request again in a child process."""


def isolate_large_response(request: Request, item_count: int) -> None:
    """Restart a GET request in a child process if its response lists too many items to build here.

    Unlike `isolate_endpoint`, it keeps small responses out of the children's queue.
    """
    if item_count > limits.INLINE_ITEMS and State.of(request).process_pool:
        raise _IsolationRequiredError


def bearer(request: Request) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthenticated("missing_token", "Send a token in the header 'Authorization: Bearer TOKEN'.")
    return secret.strip()


class PublicRoute(APIRoute):
    """Checks the text of a request, and no credentials."""

    @property
    def takes_form(self) -> bool:
        return self.body_field is not None and isinstance(self.body_field.field_info, params.Form)

    async def admit(self, request: Request) -> None:
        """Called before any of the body is read."""

    async def parse_body(self, request: bodies.StrictRequest) -> None:
        if self.takes_form:
            await request.check_form()
        elif self.body_field is not None:
            await request.check_json()

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handler(received: Request) -> Response:
            state = State.of(received)
            await self.admit(received)
            body_bytes, receive = await peek_body(received.receive, limits.INLINE_BODY_BYTES)
            request = bodies.StrictRequest(received.scope, receive)
            request.check_address()
            # An upload of any size may be compressed. Anonymous bodies are small, and must occupy no child.
            has_large_body = request.method != "GET" and body_bytes > limits.INLINE_BODY_BYTES
            is_large = has_large_body or getattr(self.endpoint, "is_isolated", False)
            if state.process_pool and "actor" in request.scope["state"] and (self.takes_form or is_large):
                is_upload = self.takes_form or getattr(self.endpoint, "uses_upload_limiter", False)
                limiter = state.upload_threads if is_upload else state.large_request_threads
                return await state.process_pool.forward_request(request, limiter)
            await self.parse_body(request)
            try:
                return await handle(request)
            except _IsolationRequiredError:
                assert state.process_pool
                return await state.process_pool.forward_request(request, state.large_request_threads)

        return handler


class Route(PublicRoute):
    """Admits only known callers, and gives an endpoint that asks for `Calling` its transaction."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        options["openapi_extra"] = {"security": [{"token": []}], **(options.get("openapi_extra") or {})}
        super().__init__(path, self._in_transaction(endpoint), **options)

    async def admit(self, request: Request) -> None:
        actor = request.state.actor = await State.of(request).authenticate(bearer(request))
        if "bank" in request.path_params:
            actor.require(request.path_params["bank"], Role.READER)
        upload_bytes = limits.UPLOAD_BYTES + _FORM_OVERHEAD_BYTES
        request.state.body_limit = upload_bytes if self.takes_form else limits.JSON_BODY_BYTES

    def _in_transaction(self, endpoint: Callable[..., Any]) -> Callable[..., Any]:
        """A dependency with `yield` would visit a thread three more times, and hold a connection."""
        signature = inspect.signature(endpoint, eval_str=True)
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in signature.parameters.values()]
        calling = next((each.name for each in parameters if each.annotation is Calling), None)
        if calling is None:
            return endpoint
        # FastAPI hands the request to one parameter only, so share the endpoint's own if it has one.
        own = next((each.name for each in parameters if each.annotation is Request), None)
        parameters = [each for each in parameters if each.name != calling]
        if own is None:
            parameters.append(
                inspect.Parameter("_request", inspect.Parameter.KEYWORD_ONLY, annotation=Request)
            )

        async def run(**arguments: Any) -> Any:
            request = arguments[own] if own else arguments.pop("_request")
            return await State.of(request).transact(
                request.state.actor, lambda call: endpoint(**arguments, **{calling: call})
            )

        functools.update_wrapper(run, endpoint, assigned=("__module__", "__name__", "__doc__"))
        del run.__dict__["__wrapped__"]  # or FastAPI would take it for the plain function inside
        run.__dict__["__signature__"] = signature.replace(parameters=parameters)
        return run
