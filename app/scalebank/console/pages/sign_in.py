"""Signing in and out, and a person's own account."""

import re
from collections.abc import Callable

from anyio import to_thread
from fastapi import Response

from scalebank.api.access import signing_in
from scalebank.api.dependencies import Acting, Calling
from scalebank.api.state import State
from scalebank.console import cookies
from scalebank.console.routing import public, signed_in
from scalebank.console.view import View, Viewing
from scalebank.contract.access import PasswordChange, SignedIn, SignIn, SignInByLink
from scalebank.db.engine import Sessions
from scalebank.errors import Refusal
from scalebank.services import sign_in
from scalebank.services.people import SIGN_IN_PATH

_OWN_ADDRESS = re.compile(r"/(?![/\\])[!-~]*")


@public.get(SIGN_IN_PATH)
async def sign_in_page(view: Viewing, link: str = "") -> Response:
    """Looking at a one-time link does not use it up, since mail programs look at links too."""
    shared, holder = State.of(view.request), None
    if link:
        holder = await to_thread.run_sync(
            sign_in.link_holder, shared.sessions, link, limiter=shared.sign_in_threads
        )
    response = view.page("sign_in.html", link=link, holder=holder)
    cookies.put(view.request, response, cookies.VISIT, view.request.state.form_secret)
    return response


@public.post(SIGN_IN_PATH)
async def sign_in_by_password(view: Viewing) -> Response:
    request, wanted = view.read(SignIn), view.text("next")
    address = wanted if _OWN_ADDRESS.fullmatch(wanted) else "/"
    return await _start(
        view, lambda sessions, client: sign_in.with_password(sessions, request, client), address
    )


@public.post(f"{SIGN_IN_PATH}/link")
async def sign_in_by_link(view: Viewing) -> Response:
    request = view.read(SignInByLink, password=_new_password(view))
    return await _start(view, lambda sessions, client: sign_in.with_link(sessions, request, client), "/")


@signed_in.get("/account")
async def account_page(view: Viewing) -> Response:
    return view.page("account.html")


@signed_in.post("/account/password")
async def change_own_password(view: Viewing, actor: Acting) -> Response:
    request = view.read(PasswordChange, password=_new_password(view))
    return await _start(
        view,
        lambda sessions, client: sign_in.change_password(sessions, actor, request, client),
        "/account",
        "Your password is changed, and your other sessions have ended.",
    )


@signed_in.post("/sign-out")
def end_session(call: Calling, view: Viewing) -> Response:
    sign_in.sign_out(call.session, view.request.cookies[cookies.SESSION])
    response = view.done(SIGN_IN_PATH, "You are signed out.")
    cookies.delete_cookie(view.request, response, cookies.SESSION)
    return response


def _new_password(view: View) -> str:
    if view.values.get("password") != view.values.get("again"):
        raise Refusal("invalid_request", "The two passwords differ. Type them again.")
    return str(view.values.get("password", ""))


async def _start(
    view: View, attempt: Callable[[Sessions, str], SignedIn], address: str, notice: str | None = None
) -> Response:
    session = await signing_in(view.request, attempt)
    response = view.done(address, notice)
    cookies.put(view.request, response, cookies.SESSION, session.token)
    return response
