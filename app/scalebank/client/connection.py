"""Sending one request: credentials, retries, and answers that are errors."""

import random
import re
import time
from itertools import count

import httpx
from pydantic import ValidationError

from scalebank import errors
from scalebank.contract.problems import Problem
from scalebank.errors import Refusal

_REFUSALS = {kind.status: kind for kind in Refusal.__subclasses__() if kind.__module__ == errors.__name__}
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_CUT_OFF = (httpx.NetworkError, httpx.RemoteProtocolError)
_PASSING_STATUSES = (502, 503, 504)
_CONNECT_SECONDS, _FIRST_PAUSE, _LONGEST_PAUSE = 10.0, 0.25, 8.0
# A proxy named in the environment would be shown the token, and could not reach this machine's server.
_UNPROXIED = ("all://localhost", "all://127.0.0.1", "all://[::1]")


class ServerError(errors.CodedError):
    """The server failed or gave no answer. Unlike after a refusal, the request may have taken effect."""


def error_of(problem: Problem) -> Refusal | ServerError:
    kind = ServerError if problem.status >= 500 else _REFUSALS.get(problem.status, Refusal)
    return kind(problem.code, problem.detail)


class Connection:
    def __init__(
        self, url: str, token: str, *, timeout: float, retries: int, transport: httpx.BaseTransport | None
    ) -> None:
        self.url = _checked_url(url)
        self.retries = retries
        self.timeout = timeout
        self.http = httpx.Client(
            base_url=self.url,
            timeout=httpx.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
            transport=transport,
            mounts=dict.fromkeys(_UNPROXIED),
        )
        self.use_token(token)

    def use_token(self, token: str) -> None:
        # httpx would refuse such a header too, but with the header's value in its message.
        if not re.fullmatch(r"[ -~]*", token := token.strip()):
            raise errors.Unauthenticated(
                "invalid_token", "The token holds a line break or another character that no token has."
            )
        self.http.headers.pop("Authorization", None)
        if token:
            self.http.headers["Authorization"] = f"Bearer {token}"

    def send(self, request: httpx.Request, *, once: bool = False) -> httpx.Response:
        """A request that must arrive only `once` is sent again only if it never left."""
        for attempt in count():
            last = attempt >= self.retries
            try:
                response = self.http.send(request)
            except httpx.RequestError as error:
                if last or not (isinstance(error, _NEVER_SENT) or (isinstance(error, _CUT_OFF) and not once)):
                    raise self._unanswered(error) from None
            else:
                if last or once or response.status_code not in _PASSING_STATUSES:
                    break
            time.sleep(min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE) * random.uniform(0.5, 1))
        if not response.is_success and response.status_code != httpx.codes.NOT_MODIFIED:
            raise self._failure(response)
        return response

    def _unanswered(self, error: httpx.RequestError) -> ServerError:
        cause = str(error).rstrip(".") or type(error).__name__
        if isinstance(error, _NEVER_SENT):
            return ServerError(
                "server_unreachable",
                f"Cannot reach {self.url} ({cause}). Check the address, and that the server is running.",
            )
        return ServerError(
            "no_answer", f"{self.url} gave no answer ({cause}). The request may have taken effect."
        )

    def _failure(self, response: httpx.Response) -> Refusal | ServerError:
        try:
            return error_of(Problem.model_validate_json(response.content))
        except ValidationError:
            moved = f" to {response.headers['location']}" if response.has_redirect_location else ""
            return ServerError(
                "unexpected_answer",
                f"{self.url} answered {response.status_code} {response.reason_phrase}{moved}, and not as "
                "Scalebank does. Check the address, and any proxy before the server.",
            )


def _checked_url(text: str) -> str:
    """The message leaves the text out, since it may be a token in the wrong place."""
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query or url.fragment:
        raise Refusal(
            "invalid_url",
            "Set SCALEBANK_URL to the server's address, such as http://127.0.0.1:8000, without a password.",
        )
    return str(url).rstrip("/")
