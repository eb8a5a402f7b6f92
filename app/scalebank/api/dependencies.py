"""What an endpoint can ask for in its parameters."""

from typing import Annotated, NoReturn

from fastapi import Depends, Path, Query, Request

from scalebank import limits
from scalebank.api.state import State
from scalebank.contract.base import Number, Paging
from scalebank.services.context import Actor, Call


def _outside_route() -> NoReturn:
    raise TypeError("`Calling` is for the parameters of a plain `def` endpoint on a `router_for` router.")


async def _actor(request: Request) -> Actor:
    actor: Actor = request.state.actor
    return actor


async def _state(request: Request) -> State:
    return State.of(request)


async def _paging(
    cursor: Annotated[
        str | None, Query(pattern=r"^[0-9]{1,18}$", description="The `next` of the page before.")
    ] = None,
    limit: Annotated[int, Query(ge=1, le=limits.PAGE_SIZE)] = Paging().limit,
) -> Paging:
    return Paging(cursor=cursor, limit=limit)


Calling = Annotated[Call, Depends(_outside_route)]
"""The caller's transaction, which `routing.Route` commits before it answers."""

Acting = Annotated[Actor, Depends(_actor)]
"""The caller, for an endpoint that makes its own transactions."""

Shared = Annotated[State, Depends(_state)]
Paged = Annotated[Paging, Depends(_paging)]

Id = Annotated[int, Path(alias="id", ge=1, lt=10**15)]
"""The `{id}` of a job or a finding."""

Numbered = Annotated[Number, Path()]
"""A release, a version or a revision, in the path."""
