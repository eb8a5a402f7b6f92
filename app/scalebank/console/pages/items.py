"""Items: finding and editing them, their record as anchors, and anchors for the next form."""

from fastapi import Response

from scalebank.api.dependencies import Calling
from scalebank.console.routing import analyst
from scalebank.console.view import Uploading, View, Viewing, keys_of
from scalebank.contract.anchors import Eligibility, SuggestionRequest
from scalebank.contract.files import FileOptions
from scalebank.contract.items import ItemChange, ItemChanges, ItemFilter, ItemsChanged
from scalebank.services import amendments, anchors, banks, eligibility, items, metrics, suggestions


@analyst.get("/items")
def items_page(call: Calling, view: Viewing, bank: str) -> Response:
    found = items.search(call, bank, view.read(ItemFilter))
    return view.page("items.html", items=found, ItemFilter=ItemFilter)


@analyst.get("/edit-items")
async def edit_items_page(view: Viewing) -> Response:
    return view.page(
        "edit_items.html", ItemChange=ItemChange, FileOptions=FileOptions, Eligibility=Eligibility
    )


@analyst.post("/items/import")
def import_item_file(call: Calling, view: Uploading, bank: str) -> Response:
    request = items.read_item_changes(call, bank, view.read(FileOptions), *view.file())
    changed = items.upsert(call, bank, request)
    return view.done(_get_amendment_address(view, changed) or f"{view.at}/items", _summary(changed))


@analyst.get("/item")
def item_page(call: Calling, view: Viewing, bank: str, item: str) -> Response:
    """The identifier is in the query, since a path cannot hold every text: a browser resolves `..`."""
    bank_item = items.get(call, bank, item)
    return view.page(
        "item.html",
        item=bank_item,
        pending_amendments={
            key: [item]
            for key in keys_of(metrics.listed, call, bank)
            if item in amendments.list_pending_items(call, bank, key)
        },
        anchor=anchors.get(call, bank, item),
        ItemChange=ItemChange,
    )


@analyst.post("/item")
def edit_item(call: Calling, view: Viewing, bank: str) -> Response:
    change = view.read(ItemChange)
    changes_status = False
    if change.model_fields_set != {"item"}:
        banks.hold(call, bank)
        view.require_seen(stored_item := items.get(call, bank, change.item))
        changes_status = change.status != stored_item.status
        items.require_revision_choice(call, bank, change)
    changed = items.upsert(call, bank, ItemChanges(items=[change]))
    amendment_address = _get_amendment_address(view, changed) if changes_status else None
    return view.done(amendment_address or view.item_address(change.item), _summary(changed))


@analyst.post("/eligibility")
def set_eligibility(call: Calling, view: Viewing, bank: str) -> Response:
    request = view.read(Eligibility)
    changed = eligibility.decide(call, bank, request)
    address = view.item_address(request.items[0]) if len(request.items) == 1 else f"{view.at}/items"
    return view.done(address, _summary(changed))


@analyst.get("/anchor-suggestion")
def suggestion_page(call: Calling, view: Viewing, bank: str) -> Response:
    known = keys_of(metrics.listed, call, bank)
    wanted = view.read(SuggestionRequest, metric=view.text("metric") or known[0]) if known else None
    suggestion = suggestions.suggest(call, bank, wanted) if wanted else None
    return view.page("suggestion.html", metrics=known, wanted=wanted, suggestion=suggestion)


def _get_amendment_address(view: View, changed: ItemsChanged) -> str | None:
    return next((f"{view.at}/metrics/{key}/amendment" for key in changed.pending_amendments), None)


def _summary(changed: ItemsChanged) -> str:
    counts = {
        "created": len(changed.created),
        "given a new revision": len(changed.revised),
        "updated": len(changed.updated),
        "unchanged": changed.unchanged,
    }
    return "Items: " + ", ".join(f"{count:,} {what}" for what, count in counts.items() if count) + "."
