"""The files that every page needs."""

from fastapi import Response

from scalebank.console import assets
from scalebank.console.routing import public
from scalebank.errors import NotFound


@public.get("/assets/{name}")
async def asset(name: str) -> Response:
    if name not in assets.MEDIA_TYPES:
        raise NotFound("not_found", "Nothing is at this address.")
    kept = {"Cache-Control": "public, max-age=31536000, immutable"}
    return Response(assets.content(name), media_type=assets.MEDIA_TYPES[name], headers=kept)
