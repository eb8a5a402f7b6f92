"""Identifiers travel in POST bodies only, because proxies log URLs."""

from scalebank.api.dependencies import Calling
from scalebank.api.routing import isolate_as_upload, router_for
from scalebank.contract.datasets import PersonErasure, PersonMatches, PersonSearch
from scalebank.services import erasure

router = router_for("datasets", "/v1/banks/{bank}")


@router.post("/persons/search")
@isolate_as_upload
def find_persons(call: Calling, bank: str, request: PersonSearch) -> PersonMatches:
    """List the datasets that hold these identifiers. It stores nothing."""
    return erasure.find_persons(call, bank, request)


@router.post("/persons/erase")
@isolate_as_upload
def erase_persons(call: Calling, bank: str, request: PersonErasure) -> PersonMatches:
    """Erase persons from several datasets or from all, and list the datasets that held them."""
    return erasure.erase_persons(call, bank, request)
