"""Items and their revisions."""

from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime

from pydantic import ValidationError
from sqlalchemy import Select, exists, func, insert, or_, select
from sqlalchemy.orm import Session, selectinload

from scalebank import files, irt
from scalebank.contract import items as contract
from scalebank.contract.base import Page, Role
from scalebank.contract.files import FileOptions, ItemRow
from scalebank.db.conditions import among
from scalebank.db.formats.items import StoredItemChange
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.calibrations import CalibrationItem
from scalebank.db.tables.items import Form, FormItem, Item, ItemRevision
from scalebank.errors import Conflict, NotFound, Refusal, listing, repeated
from scalebank.files.table import likeness
from scalebank.services import audit, item_statuses, keys
from scalebank.services.context import Call, open_bank
from scalebank.services.paging import page

_OF_THE_ITEM = {"model", "content", "testlet", "status"}
_OF_A_REVISION = {"text", "key", "language", "ncat", "first_code"}


def upsert(call: Call, bank_key: str, request: contract.ItemChanges) -> contract.ItemsChanged:
    """Apply `request`, and leave each new status pending. `amendments.change_items` also publishes."""
    bank = open_bank(call, bank_key, Role.ANALYST, write=True)
    names = [change.item for change in request.items]
    if twice := repeated(names):
        raise Refusal("duplicate_item", f"The request lists {listing(twice)} twice. Keep one entry each.")
    known = set(find(call.session, bank, names))
    items = register(call.session, bank, names)
    outcomes: dict[str, list[str]] = {"created": [], "revised": [], "updated": []}
    applied, old_statuses = [], {name: item.status for name, item in items.items()}
    for change in request.items:
        outcome = _apply(items[change.item], change, new=change.item not in known)
        if outcome:
            outcomes[outcome].append(change.item)
            number = change.revision or items[change.item].current.number
            fields = change.model_dump(exclude_unset=True) | {"revision": number}
            applied.append(StoredItemChange.model_validate(fields).to_json())
    if applied:
        audit.record(call, bank, "items.changed", bank.key, {"items": applied})
    _record_status_changes(
        call, bank, [item for name, item in items.items() if item.status != old_statuses[name]]
    )
    with_status = [change.item for change in request.items if change.status]
    return contract.ItemsChanged(
        **outcomes,
        unchanged=len(names) - len(applied),
        pending_amendments=item_statuses.list_outdated_metrics(call.session, bank, with_status),
    )


def read_item_changes(
    call: Call, bank_key: str, options: FileOptions, data: bytes, filename: str
) -> contract.ItemChanges:
    """Return the request that an item file stands for."""
    open_bank(call, bank_key, Role.ANALYST)
    changes = [_change(row) for row in files.read_items(data, filename, options)]
    if not changes:
        raise Refusal("no_items", f"'{filename}' lists no items.")
    return contract.ItemChanges(items=changes)


def require_revision_choice(call: Call, bank_key: str, change: contract.ItemChange) -> None:
    """Require `change.revision` if `change` only fills in attributes of a revision that is in use.

    A first wording may describe what was administered, or replace it. Only its author knows which.
    """
    item = find(call.session, open_bank(call, bank_key, Role.ANALYST), [change.item]).get(change.item)
    attributes = _get_revision_attributes(change)
    if item is None or change.revision or _contradicts_revision(item.current, attributes):
        return
    current = item.current
    is_on_form = exists().where(FormItem.revision_id == current.id)
    is_calibrated = exists().where(
        CalibrationItem.item_id == item.id, CalibrationItem.revision == current.number
    )
    fills_in = any(value not in (None, getattr(current, name)) for name, value in attributes.items())
    if fills_in and call.session.scalar(select(is_on_form | is_calibrated)):
        raise Refusal(
            "revision_needed",
            f"Revision {current.number} of '{item.key}' is in use. Choose whether these values describe it "
            f"as it was administered, or make revision {current.number + 1}.",
        )


def get(call: Call, bank_key: str, name: str) -> contract.BankItem:
    bank = open_bank(call, bank_key, Role.ANALYST)
    return _shown(require(call.session, bank, [name])[name])


def search(call: Call, bank_key: str, wanted: contract.ItemFilter) -> Page[contract.BankItem]:
    bank = open_bank(call, bank_key, Role.ANALYST)
    query = _items_of(bank).filter_by(
        **wanted.model_dump(include={"content", "testlet", "status"}, exclude_none=True)
    )
    if wanted.search:
        # The columns' own collation folds the case of ASCII letters only.
        in_wording = ItemRevision.text.collate("default").icontains(wanted.search, autoescape=True)
        in_key = Item.folded.contains(likeness(wanted.search), autoescape=True)
        query = query.where(or_(in_key, Item.revisions.any(in_wording)))
    if wanted.language:
        last = (
            select(ItemRevision.language)
            .where(ItemRevision.item_id == Item.id)
            .order_by(ItemRevision.number.desc())
        )
        query = query.where(func.lower(last.limit(1).scalar_subquery()) == wanted.language.lower())
    if wanted.form:
        form = keys.get(call.session, Form, bank, wanted.form)
        query = query.where(
            Item.id.in_(select(ItemRevision.item_id).join(FormItem).where(FormItem.form_id == form.id))
        )
    return page(call.session, query, Item.id, wanted, _shown)


def find(session: Session, bank: Bank, names: Collection[str]) -> dict[str, Item]:
    if not names:
        return {}
    return {item.key: item for item in session.scalars(_items_of(bank).where(among(Item.key, names)))}


def require(session: Session, bank: Bank, names: Collection[str]) -> dict[str, Item]:
    items = find(session, bank, names)
    if absent := [name for name in names if name not in items]:
        refuse_near_matches(session, bank, absent)
        raise NotFound(
            "item_not_found", f"Bank '{bank.key}' has no item {listing(absent)}. Check the spelling."
        )
    return items


def register(session: Session, bank: Bank, names: Sequence[str]) -> dict[str, Item]:
    """The items with these names, adding those that the bank lacks."""
    items = find(session, bank, names)
    new = [name for name in names if name not in items]
    refuse_near_matches(session, bank, new)
    if new:
        rows = [{"key": name, "folded": likeness(name)} for name in new]
        ids = session.scalars(insert(Item).values(bank_id=bank.id).returning(Item.id), rows).all()
        session.execute(insert(ItemRevision).values(number=1), [{"item_id": each} for each in ids])
    return items | find(session, bank, new)


def refuse_near_matches(session: Session, bank: Bank, new: Collection[str]) -> None:
    """An `item1` beside the bank's `Item1` would be an anchor lost without a word."""
    query = select(Item.folded, Item.key).where(
        Item.bank_id == bank.id, among(Item.folded, map(likeness, new))
    )
    known = dict(session.execute(query).all())
    near = [
        f"{name}' for '{known[likeness(name)]}"
        for name in new
        if known.setdefault(likeness(name), name) != name
    ]
    if near:
        raise Refusal(
            "near_match",
            f"Some identifiers differ from others only in letter case or spaces: {listing(near)}. "
            "Spell them alike if they are the same item, or give the new item a name of its own.",
        )


def comparable(item: Item, one: int, other: int) -> bool:
    """Whether two revisions of the item may be anchors to each other."""
    return all(revision.comparable for revision in item.revisions[min(one, other) : max(one, other)])


def design(item: Item, number: int) -> irt.Design:
    revision = item.revisions[number - 1]
    return irt.Design(
        item.key, irt.Model(item.model) if item.model else None, revision.ncat, revision.first_code
    )


def _record_status_changes(call: Call, bank: Bank, changed_items: Sequence[Item]) -> None:
    changed_at = datetime.now(UTC)
    for item in changed_items:
        item.status_author, item.status_changed_at = call.actor.identity, changed_at
    if changed_items:
        statuses = {item.key: item.status for item in changed_items}
        audit.record(call, bank, "item.status_changed", bank.key, {"statuses": statuses})


def _change(row: ItemRow) -> contract.ItemChange:
    if row.categories and row.categories != list(range(len(row.categories))):
        raise Refusal(
            "invalid_design",
            f"Item '{row.item}' merges categories. "
            "Declare that in a calibration's `designs`, or decide it on its link.",
        )
    fields = row.model_dump(exclude={"categories"}, exclude_none=True)
    try:
        return contract.ItemChange(**fields | ({"status": row.status.lower()} if row.status else {}))
    except ValidationError as error:
        fault = error.errors()[0]
        raise Refusal(
            "invalid_design", f"Item '{row.item}', column '{fault['loc'][0]}': {fault['msg']}."
        ) from None


def _items_of(bank: Bank) -> Select[Item]:
    return select(Item).where(Item.bank_id == bank.id).options(selectinload(Item.revisions))


def _apply(item: Item, change: contract.ItemChange, *, new: bool) -> str | None:
    """Apply `change`, and return "created", "revised", "updated" or None."""
    revision_count = len(item.revisions)
    attributes = _get_revision_attributes(change)
    revision = _select_revision(item, change, attributes)
    if change.comparable and revision.number == 1:
        raise Refusal(
            "no_earlier_revision",
            f"Item '{item.key}' is at revision 1, so `comparable` has no earlier revision to refer to.",
        )
    attributes |= change.model_dump(include={"comparable"}, exclude_unset=True)
    labels = change.model_dump(include=_OF_THE_ITEM, exclude_unset=True)
    labels["status"] = change.status or item.status
    updated = [_assign(revision, attributes), _assign(item, labels)]
    is_revised = len(item.revisions) > revision_count
    return "created" if new else "revised" if is_revised else "updated" if any(updated) else None


def _get_revision_attributes(change: contract.ItemChange) -> dict[str, object]:
    """Return the attributes of a revision that `change` sets. An empty `text` becomes None."""
    attributes = change.model_dump(include=_OF_A_REVISION, exclude_unset=True)
    return {name: None if value == "" else value for name, value in attributes.items()}


def _contradicts_revision(revision: ItemRevision, attributes: Mapping[str, object]) -> bool:
    return any(getattr(revision, name) not in (None, "", value) for name, value in attributes.items())


def _select_revision(
    item: Item, change: contract.ItemChange, attributes: Mapping[str, object]
) -> ItemRevision:
    """Return the revision that `change` applies to, and append it to `item` if it is new."""
    current = item.current
    sets_only_comparable = change.model_fields_set == {"item", "revision", "comparable"}
    if sets_only_comparable and change.revision and change.revision < current.number:
        return item.revisions[change.revision - 1]
    min_number = current.number + _contradicts_revision(current, attributes)
    number = change.revision or min_number
    if number not in (min_number, current.number + 1):
        raise Conflict(
            "revision_conflict",
            f"Item '{item.key}' is at revision {current.number}, so this change cannot be its revision "
            f"{number}. Send it as revision {current.number + 1}, or without a number.",
        )
    if number > current.number:
        item.revisions.append(
            ItemRevision(number=number, **{name: getattr(current, name) for name in _OF_A_REVISION})
        )
    return item.current


def _assign(row: Item | ItemRevision, values: dict[str, object]) -> bool:
    changed = {name: value for name, value in values.items() if getattr(row, name) != value}
    for name, value in changed.items():
        setattr(row, name, value)
    return bool(changed)


def _shown(item: Item) -> contract.BankItem:
    labels = {name: getattr(item, name) for name in _OF_THE_ITEM}
    revisions = [contract.ItemRevision.model_validate(revision) for revision in item.revisions]
    return contract.BankItem(item=item.key, revision=item.current.number, revisions=revisions, **labels)
