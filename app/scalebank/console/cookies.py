"""The session's cookie, the token that shows a form to be ours, and the notice left for the next page."""

import hashlib
import hmac
import secrets
from urllib.parse import quote, unquote

from fastapi import Request, Response

from scalebank.api.state import State
from scalebank.errors import Forbidden

SESSION, VISIT, NOTICE = "scalebank_session", "scalebank_visit", "scalebank_notice"


def put(request: Request, response: Response, name: str, value: str, seconds: int | None = None) -> None:
    secure = request.url.scheme == "https" or State.of(request).settings.address.startswith("https:")
    response.set_cookie(name, value, seconds, httponly=True, samesite="lax", secure=secure)


def delete_cookie(request: Request, response: Response, name: str) -> None:
    """Expire a cookie with the same attributes that it was set with."""
    put(request, response, name, "", seconds=0)


def form_token(secret: str) -> str:
    return hmac.new(secret.encode(), b"form", hashlib.sha256).hexdigest()


def visit(request: Request) -> str:
    """What stands in for the session's secret, on the forms that come before signing in."""
    return request.cookies.get(VISIT) or secrets.token_urlsafe(32)


def check_site(request: Request) -> None:
    if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        raise Forbidden("foreign_form", "This form was sent from another site, so nothing was changed.")


def check_token(secret: str, given: object) -> None:
    if not hmac.compare_digest(form_token(secret).encode(), str(given).encode()):
        raise Forbidden(
            "stale_form", "This form is from an earlier session, so nothing was changed. Reload the page."
        )


def leave_notice(request: Request, response: Response, text: str) -> None:
    put(request, response, NOTICE, quote(text[:300], safe=""), seconds=60)


def notice(request: Request) -> str:
    return unquote(request.cookies.get(NOTICE, ""))
