from collections.abc import Callable

from anyio import to_thread
from fastapi import APIRouter, Request

from scalebank.api.dependencies import Acting, Calling, Paged, Shared
from scalebank.api.routing import PublicRoute, bearer, router_for
from scalebank.api.state import State
from scalebank.contract import access
from scalebank.contract.base import Page
from scalebank.db.engine import Sessions
from scalebank.services import people, sign_in, tokens

public = APIRouter(prefix="/v1", tags=["access"], route_class=PublicRoute)
router = router_for("access", "/v1")


async def signing_in(
    request: Request, attempt: Callable[[Sessions, str], access.SignedIn]
) -> access.SignedIn:
    shared, client = State.of(request), request.client.host if request.client else ""
    return await to_thread.run_sync(attempt, shared.sessions, client, limiter=shared.sign_in_threads)


@public.post("/sign-in")
async def sign_in_with_password(request: Request, body: access.SignIn) -> access.SignedIn:
    return await signing_in(request, lambda sessions, client: sign_in.with_password(sessions, body, client))


@public.post("/sign-in/link")
async def sign_in_with_link(request: Request, body: access.SignInByLink) -> access.SignedIn:
    """Use up a one-time link to set a password."""
    return await signing_in(request, lambda sessions, client: sign_in.with_link(sessions, body, client))


@router.post("/sign-out", status_code=204)
def sign_out(call: Calling, request: Request) -> None:
    """End the session that this request is made with."""
    sign_in.sign_out(call.session, bearer(request))


@router.get("/me")
async def who_am_i(actor: Acting) -> access.Identity:
    return access.Identity.model_validate(actor)


@router.post("/me/password")
async def change_password(request: Request, actor: Acting, body: access.PasswordChange) -> access.SignedIn:
    """Ends all of the person's sessions, and starts a new one."""
    return await signing_in(
        request, lambda sessions, client: sign_in.change_password(sessions, actor, body, client)
    )


@router.post("/people", status_code=201)
def create_person(call: Calling, body: access.NewPerson) -> access.Person:
    """A name that exists, in any letter case, is 409."""
    return people.create(call, body)


@router.get("/people")
def list_people(call: Calling, paging: Paged) -> Page[access.Person]:
    return people.list_people(call, paging)


@router.patch("/people/{person}")
def change_person(call: Calling, person: str, body: access.PersonChange) -> access.Person:
    return people.change(call, person, body)


@router.post("/people/{person}/sign-in-link", status_code=201)
def issue_sign_in_link(
    call: Calling, shared: Shared, person: str, body: access.NewSignInLink | None = None
) -> access.SignInLink:
    """A link with which the person sets a password, once: an invitation or a password reset."""
    return people.issue_link(call, person, shared.settings.address, body.purpose if body else None)


@router.get("/banks/{bank}/members")
def list_members(call: Calling, bank: str, paging: Paged) -> Page[access.Member]:
    return people.list_members(call, bank, paging)


@router.put("/banks/{bank}/members/{person}")
def set_role(call: Calling, bank: str, person: str, body: access.NewRole) -> access.Member:
    return people.set_role(call, bank, person, body.role)


@router.delete("/banks/{bank}/members/{person}", status_code=204)
def remove_role(call: Calling, bank: str, person: str) -> None:
    people.remove_role(call, bank, person)


@router.post("/tokens", status_code=201)
def create_token(call: Calling, body: access.NewToken) -> access.IssuedToken:
    """The answer shows the token this once."""
    return tokens.create(call, body)


@router.get("/tokens")
def list_tokens(call: Calling, paging: Paged) -> Page[access.Token]:
    """Your own tokens, and those that reach a bank where you are an admin."""
    return tokens.list_tokens(call, paging)


@router.delete("/tokens/{key}")
def revoke_token(call: Calling, key: str) -> access.Token:
    """Also revokes every token that was made with this one.

    A bank's admin who does not own the token revokes only its roles in their own banks.
    """
    return tokens.revoke(call, key)
