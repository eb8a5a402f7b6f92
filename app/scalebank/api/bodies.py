"""Refusing text that PostgreSQL cannot store, and JSON that is not JSON."""

import re
from codecs import BOM_UTF8
from typing import Any

import jiter
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request

from scalebank.errors import Refusal

_ESCAPED_NUL = re.compile(rb"(?<!\\)(?:\\\\)*\\u0000")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class StrictRequest(Request):
    _parsed: Any = None

    def check_address(self) -> None:
        if "\x00" in self.scope["path"] or b"%00" in self.scope["query_string"]:
            raise _unstorable("The address")

    async def check_form(self) -> None:
        form = await self.form()
        for name, value in form.multi_items():
            text = value.filename or "" if isinstance(value, UploadFile) else value
            if _UNSTORABLE.search(name + text):
                await form.close()
                raise _unstorable(f"The field {name!r}")

    async def check_json(self) -> None:
        if not (body := await self.body()):
            return
        if not self.headers.get("content-type", "").partition(";")[0].strip().lower().endswith("json"):
            raise HTTPException(
                415, "Send the body as JSON, with the header 'Content-Type: application/json'."
            )
        try:
            self._parsed = jiter.from_json(
                body.removeprefix(BOM_UTF8), allow_inf_nan=False, catch_duplicate_keys=True
            )
        except ValueError as error:
            raise Refusal(
                "invalid_json",
                f"The body is not valid JSON in UTF-8: {error}. Give each name once, and write null for NaN.",
            ) from None
        if b"\\u0000" in body and _ESCAPED_NUL.search(body):
            raise _unstorable("The body")

    async def json(self) -> Any:
        return self._parsed


def _unstorable(place: str) -> Refusal:
    return Refusal("invalid_text", f"{place} holds a NUL or another code that is not text. Remove it.")
