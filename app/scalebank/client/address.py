"""A path on the server, and the ways to send models to it and get models back."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import httpx
from pydantic import BaseModel, SecretStr, ValidationError

from scalebank import limits
from scalebank.client.connection import Connection, ServerError
from scalebank.client.transfer import File, Source, upload_of
from scalebank.contract.base import Page, Paging
from scalebank.errors import Refusal


def build[Model: BaseModel](model: type[Model], base: BaseModel | None = None, /, **fields: object) -> Model:
    """A request of the fields that were set in `base`, with `fields` over them."""
    if isinstance(base, model) and not fields:
        return base
    if not isinstance(base, BaseModel | None):
        raise TypeError(f"Give a {model.__name__}, or its fields by name, not a {type(base).__name__}.")
    given = {name: getattr(base, name) for name in base.model_fields_set} if base else {}
    try:
        return model.model_validate(given | fields)
    except ValidationError as error:
        # Pydantic's own message would show the values, and one may be a password.
        first = error.errors()[0]
        if isinstance(cause := first.get("ctx", {}).get("error"), Refusal):
            raise cause from None
        place = f"`{'.'.join(map(str, first['loc']))}`: " if first["loc"] else ""
        message = first["msg"].removeprefix("Value error, ").rstrip(".")
        raise Refusal("invalid_request", f"{place}{message}.") from None


def read[Model: BaseModel](model: type[Model], response: httpx.Response) -> Model:
    try:
        return model.model_validate_json(response.content)
    except ValidationError:
        raise ServerError(
            "unexpected_answer",
            f"The answer from {response.url.host} is no {model.__name__}. Check the address, and that client "
            "and server are of one version.",
        ) from None


@dataclass(frozen=True)
class Address:
    connection: Connection
    path: str = ""

    def __call__(self, *keys: str | int) -> Address:
        """The server splits a path after decoding it, so a slash in a key would lead to another route."""
        address = self
        for key in map(str, keys):
            if "/" in key:
                raise Refusal("invalid_request", f"'{key}' is no key: a key has no slash.")
            address = address.item(key)
        return address

    def item(self, name: str) -> Address:
        """Any text, as the last part of a path. Dots are quoted too, or `..` would be resolved on the way."""
        if not name:
            raise Refusal("invalid_request", "A key or an identifier is empty.")
        quoted = quote(name, safe="@", errors="surrogateescape")
        return Address(self.connection, f"{self.path}/{quoted.replace('.', '%2E')}")

    def send(
        self, method: str, body: BaseModel | None = None, *, once: bool = False, **options: Any
    ) -> httpx.Response:
        """`once` marks a request that is not harmless to repeat. `options` are those of httpx."""
        content = None if body is None else _fields(body)
        request = self.connection.http.build_request(method, self.path, json=content, **options)
        return self.connection.send(request, once=once)

    def get[Model: BaseModel](
        self, answer: type[Model], query: BaseModel | None = None, **more: object
    ) -> Model:
        return read(answer, self.send("GET", params=_flat(query, more)))

    def post[Model: BaseModel](
        self, answer: type[Model], body: BaseModel | None = None, *, once: bool = False
    ) -> Model:
        return read(answer, self.send("POST", body, once=once))

    def upload[Model: BaseModel](
        self, answer: type[Model], form: BaseModel, *, once: bool = False, **sources: Source | None
    ) -> Model:
        files = {name: upload_of(source) for name, source in sources.items() if source is not None}
        return read(answer, self.send("POST", once=once, data=_flat(form, {}), files=files))

    def download(self, **query: object) -> File:
        return File.of(self.send("GET", params=_flat(None, query)))

    def pages[Model: BaseModel](
        self, page: type[Page[Model]], query: Paging | None = None, **more: object
    ) -> Iterator[Model]:
        """Each page is fetched when its first result is wanted."""
        wanted = {"limit": limits.PAGE_SIZE} | _flat(query, more)
        while True:
            found = self.get(page, None, **wanted)
            yield from found.results
            if found.next is None:
                return
            wanted["cursor"] = found.next


@dataclass(frozen=True)
class Resource:
    """A group of the API's operations."""

    _at: Address

    def __repr__(self) -> str:
        return f"<{type(self).__name__} at {self._at.connection.url}{self._at.path}>"


def _fields(request: BaseModel) -> dict[str, Any]:
    """Only those that were set, since to the server a field that is left out may mean 'as it is'."""
    secrets = {name: value.get_secret_value() for name, value in request if isinstance(value, SecretStr)}
    return request.model_dump(mode="json", exclude_unset=True) | secrets


def _flat(request: BaseModel | None, more: Mapping[str, object]) -> dict[str, Any]:
    """For a query or a form, which have no null."""
    fields = {**(_fields(request) if request else {}), **more}
    return {name: value for name, value in fields.items() if value is not None}
