"""A router for each kind of visitor. Its route class admits them before anything else is read."""

import inspect
from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response

from scalebank import limits
from scalebank.api import problems
from scalebank.api.bodies import StrictRequest
from scalebank.api.routing import Route
from scalebank.api.state import State
from scalebank.console import cookies
from scalebank.console.view import Uploading, View
from scalebank.contract.base import Role
from scalebank.errors import Unauthenticated
from scalebank.services.people import SIGN_IN_PATH

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_FORM_BYTES = 8 << 20


class PageRoute(Route):
    """The API's route, with a cookie and a form token in place of a bearer token, and pages for errors."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        parameters = inspect.signature(endpoint).parameters.values()
        self._uploads = any(each.annotation is Uploading for each in parameters)
        super().__init__(path, endpoint, **options)

    @property
    def needs(self) -> str:
        """The key of its router in `ROUTERS`."""
        return str(self.tags[0])

    @property
    def takes_form(self) -> bool:
        return self._uploads

    async def admit(self, request: Request) -> None:
        if self.needs == "public":
            request.state.form_secret = cookies.visit(request)
        else:
            await self._recognise(request)
            request.state.body_limit = _FORM_BYTES + (limits.UPLOAD_BYTES if self._uploads else 0)
        if request.method == "POST":
            cookies.check_site(request)

    async def parse_body(self, request: StrictRequest) -> None:
        if request.method == "POST":
            request.state.form = await request.form(max_files=2, max_fields=limits.ITEMS)
            cookies.check_token(request.state.form_secret, request.state.form.get("csrf"))
            await request.check_form()

    async def _recognise(self, request: Request) -> None:
        secret = request.state.form_secret = request.cookies.get(cookies.SESSION, "")
        try:
            actor = request.state.actor = await State.of(request).authenticate(secret)
        except Unauthenticated:
            message = "Your session has ended. Copy what you typed, then reload the page and sign in."
            raise Unauthenticated("signed_out", message) from None
        if self.needs == "operator":
            actor.require_operator()
        elif self.needs != "signed_in":
            actor.require(request.path_params["bank"], Role(self.needs))

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handler(request: Request) -> Response:
            try:
                return guarded(await handle(request))
            except Exception as error:
                return guarded(refused(request, error))
            finally:
                if form := getattr(request.state, "form", None):
                    await form.close()

        return handler


def guarded(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def refused(request: Request, error: Exception) -> Response:
    view, problem = View(request), problems.problem_of(error, request)
    request.state.problem = problem.code
    if problem.code == "signed_out" and request.method == "GET" and not view.scripted:
        wanted = request.url.path + (f"?{request.url.query}" if request.url.query else "")
        return view.done(SIGN_IN_PATH + (f"?{urlencode({'next': wanted})}" if wanted != "/" else ""))
    return view.refusal(problem)


def _router(needs: str) -> APIRouter:
    prefix = "/banks/{bank}" if needs in list(Role) else ""
    return APIRouter(prefix=prefix, tags=[needs], route_class=PageRoute, include_in_schema=False)


ROUTERS = {needs: _router(needs) for needs in ("public", "signed_in", "operator", *map(str, Role))}
public, signed_in, operator, reader, analyst, admin = ROUTERS.values()
