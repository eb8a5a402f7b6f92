"""Finding persons in all datasets, and erasing them. Identifiers are sent in POST bodies only."""

from fastapi import Response

from scalebank.api.dependencies import Calling
from scalebank.api.routing import isolate_as_upload
from scalebank.console.routing import admin
from scalebank.console.view import Viewing
from scalebank.contract.datasets import PersonErasure, PersonSearch
from scalebank.errors import Refusal
from scalebank.services import erasure


@admin.get("/erasure")
def show_erasure_page(view: Viewing, bank: str) -> Response:
    return view.page("erasure.html", PersonSearch=PersonSearch)


@admin.post("/erasure/search")
@isolate_as_upload
def find_persons(call: Calling, view: Viewing, bank: str) -> Response:
    request = view.read(PersonSearch)
    matches = erasure.find_persons(call, bank, request)
    return view.fragment("erasure_matches.html", "Erase persons", matches=matches, persons=request.persons)


@admin.post("/erasure")
@isolate_as_upload
def erase_persons(call: Calling, view: Viewing, bank: str) -> Response:
    if not view.lines("datasets"):
        raise Refusal("invalid_request", "Select at least one dataset.")
    matches = erasure.erase_persons(call, bank, view.read(PersonErasure))
    return view.fragment("erasure_result.html", "Erase persons", matches=matches)
