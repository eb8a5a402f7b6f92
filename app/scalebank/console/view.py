"""What an endpoint reads from a request, and the kinds of answer that it gives.

The console's script sends forms itself, so that a refusal leaves all that was typed or chosen in place. It
marks its requests, and gets fragments where a browser without it gets whole pages.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment
from markupsafe import Markup
from pydantic import BaseModel
from starlette.datastructures import UploadFile

from scalebank import limits
from scalebank.console import assets, cookies, fields
from scalebank.contract.audit import digest
from scalebank.contract.base import Page, Paging, Role
from scalebank.contract.problems import Problem
from scalebank.errors import Conflict, Refusal
from scalebank.report import markup

ROWS = 100


@dataclass(frozen=True)
class Rows[T]:
    """A page of a list that is held whole. Its cursor is a position."""

    results: Sequence[T]
    next: str | None


@dataclass(frozen=True)
class View:
    request: Request

    @property
    def values(self) -> fields.Values:
        """The form that was sent or, for a page, its query."""
        sent: fields.Values = getattr(self.request.state, "form", self.request.query_params)
        return sent

    @property
    def scripted(self) -> bool:
        return "x-fragment" in self.request.headers

    @property
    def at(self) -> str:
        """The address of the bank."""
        return f"/banks/{self.request.path_params.get('bank')}"

    @property
    def paging(self) -> Paging:
        return self.read(Paging, limit=ROWS)

    def read[Model: BaseModel](self, model: type[Model], /, **given: object) -> Model:
        return fields.read(model, self.values, **given)

    def text(self, name: str) -> str:
        return str(self.values.get(name, "")).strip()

    def lines(self, name: str) -> list[str]:
        return fields.lines(self.values, name)

    def require_seen(self, record: BaseModel) -> None:
        """A form that holds all of a record's values would put back any that were changed meanwhile."""
        if self.text("seen") != fingerprint(record):
            raise Conflict(
                "stale_form",
                "This was changed after your page was shown, so nothing was saved. "
                "Copy what you typed, then reload the page.",
            )

    def file(self, name: str = "file") -> tuple[bytes, str]:
        if not self.has_file(name):
            raise Refusal("invalid_request", "Choose a file.")
        return self.values[name].file.read(), self.values[name].filename

    def has_file(self, name: str) -> bool:
        chosen = self.values.get(name)
        return isinstance(chosen, UploadFile) and bool(chosen.filename)

    def rows[T](self, everything: Sequence[T]) -> Rows[T]:
        stop = int(self.paging.cursor or 0) + ROWS
        return Rows(everything[stop - ROWS : stop], str(stop) if stop < len(everything) else None)

    def may(self, role: str) -> bool:
        return bool(self.request.state.actor.may(self.request.path_params["bank"], Role(role)))

    def item_address(self, item: str) -> str:
        return f"{self.at}/item?{urlencode({'item': item})}"

    def with_query(self, **changed: object) -> str:
        query = {**self.request.query_params, **changed}
        return "?" + urlencode({name: value for name, value in query.items() if value})

    def page(self, template: str, /, status: int = 200, **context: object) -> Response:
        notice = cookies.notice(self.request)
        response = HTMLResponse(self._render(template, notice=notice, **context), status)
        if notice:
            cookies.delete_cookie(self.request, response, cookies.NOTICE)
        return response

    def fragment(self, template: str, title: str, /, status: int = 200, **context: object) -> Response:
        html = self._render(template, **context)
        if self.scripted:
            return HTMLResponse(html, status)
        return self.page("fragment.html", status, title=title, fragment=Markup(html))

    def done(self, address: str, notice: str | None = None) -> Response:
        response = (
            Response(status_code=200, headers={"X-Location": address})
            if self.scripted
            else RedirectResponse(address, 303)
        )
        if notice:
            cookies.leave_notice(self.request, response, notice)
        return response

    def refusal(self, problem: Problem) -> Response:
        titles = {401: "Not signed in", 403: "Not allowed", 404: "Not found"}
        title = titles.get(problem.status, "That did not work")
        return self.fragment("problem.html", title, problem.status, problem=problem)

    def _render(self, template: str, **context: object) -> str:
        state, bank = self.request.state, self.request.path_params.get("bank")
        actor = getattr(state, "actor", None)
        shared = {
            "view": self,
            "actor": actor,
            "bank_key": bank if actor and bank and self.may("reader") else None,
            "at": self.at,
            "may": self.may,
            "csrf": cookies.form_token(getattr(state, "form_secret", "")),
        }
        return _templates().get_template(template).render(shared | context)


def fingerprint(record: BaseModel) -> str:
    return digest(record.model_dump(mode="json"))


def everything[T](listed: Callable[..., Page[T]], *given: object) -> list[T]:
    """All the pages of `listed(*given, paging)`."""
    page = listed(*given, Paging(limit=limits.PAGE_SIZE))
    found = list(page.results)
    while page.next:
        page = listed(*given, Paging(cursor=page.next, limit=limits.PAGE_SIZE))
        found += page.results
    return found


def keys_of(listed: Callable[..., Page[Any]], *given: object) -> list[str]:
    """The key of each record, for a choice among them."""
    return [record.key for record in everything(listed, *given)]


@cache
def _templates() -> Environment:
    engine = markup.environment("scalebank.console")
    engine.filters["with_labels"] = fields.with_labels
    engine.tests["holding"] = operator.contains
    known: dict[str, Any] = {"controls": fields.controls, "asset": assets.address, "fingerprint": fingerprint}
    engine.globals.update(known)
    return engine


async def _view(request: Request) -> View:
    return View(request)


Viewing = Annotated[View, Depends(_view)]
Uploading = Annotated[View, Depends(_view), "takes files"]
"""The same, for a form with files: it has the limit and the threads of an upload."""
