from typing import Annotated

from fastapi import File, Query

from scalebank.api.dependencies import Calling, Paged
from scalebank.api.routing import router_for
from scalebank.api.uploads import WithFile
from scalebank.contract import items as contract
from scalebank.contract.base import Page, example
from scalebank.contract.files import FileOptions
from scalebank.services import amendments, forms, items

router = router_for("items and forms", "/v1/banks/{bank}")


class ItemsUpload(FileOptions, WithFile):
    model_config = example(file="item,model,ncat,key,content\nM001,2pl,2,B,algebra\n")


@router.post("/items")
def upsert_items(call: Calling, bank: str, request: contract.ItemChanges) -> contract.ItemsChanged:
    """Add or change items, all or none. Marking a released item as compromised publishes a release."""
    return amendments.change_items(call, bank, request)


@router.post("/items/import")
def import_items(call: Calling, bank: str, upload: Annotated[ItemsUpload, File()]) -> contract.ItemsChanged:
    """The same, from a file with a row for each item."""
    return amendments.change_items(
        call, bank, items.read_item_changes(call, bank, *upload.split(FileOptions))
    )


@router.get("/items")
def list_items(
    call: Calling, bank: str, wanted: Annotated[contract.ItemFilter, Query()]
) -> Page[contract.BankItem]:
    return items.search(call, bank, wanted)


@router.get("/items/{item:path}")
def get_item(call: Calling, bank: str, item: str) -> contract.BankItem:
    return items.get(call, bank, item)


@router.post("/forms", status_code=201)
def create_form(call: Calling, bank: str, request: contract.NewForm) -> contract.Form:
    return forms.create(call, bank, request)


@router.get("/forms")
def list_forms(call: Calling, bank: str, paging: Paged) -> Page[contract.FormSummary]:
    return forms.listed(call, bank, paging)


@router.get("/forms/{key}")
def get_form(call: Calling, bank: str, key: str) -> contract.Form:
    return forms.get(call, bank, key)


@router.put("/forms/{key}")
def replace_form(call: Calling, bank: str, key: str, request: contract.FormItems) -> contract.Form:
    """Possible until a dataset uses the form."""
    return forms.replace(call, bank, key, request)
