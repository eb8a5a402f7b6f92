"""Forms: ordered lists of item revisions, frozen once a dataset uses them."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import delete, exists, insert, select
from sqlalchemy.orm import Session

from scalebank.contract import items as contract
from scalebank.contract.base import Page, Paging, Role
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.datasets import Dataset
from scalebank.db.tables.items import Form, FormItem, Item, ItemRevision
from scalebank.errors import Conflict, Refusal, listing, repeated
from scalebank.services import audit, item_statuses, items, keys
from scalebank.services.context import Call, open_bank
from scalebank.services.paging import page


def create(call: Call, bank_key: str, request: contract.NewForm) -> contract.Form:
    bank = open_bank(call, bank_key, Role.ANALYST, write=True)
    form = keys.find(call.session, Form, bank, request.key) or add(call, bank, request.key, request.items)
    keys.require_same(list(revisions(call.session, form)) == request.items, Form, request.key)
    return _shown(call.session, bank, form)


def replace(call: Call, bank_key: str, key: str, request: contract.FormItems) -> contract.Form:
    bank = open_bank(call, bank_key, Role.ANALYST, write=True)
    form = keys.get(call.session, Form, bank, key)
    if _frozen(call.session, form):
        raise Conflict("form_frozen", f"Form '{key}' has responses and cannot change. Make a new form.")
    call.session.execute(delete(FormItem).where(FormItem.form_id == form.id))
    _fill(call, bank, form, request.items, "form.replaced")
    return _shown(call.session, bank, form)


def get(call: Call, bank_key: str, key: str) -> contract.Form:
    bank = open_bank(call, bank_key, Role.READER)
    return _shown(call.session, bank, keys.get(call.session, Form, bank, key))


def listed(call: Call, bank_key: str, paging: Paging) -> Page[contract.FormSummary]:
    bank = open_bank(call, bank_key, Role.READER)
    query = select(Form).where(Form.bank_id == bank.id)
    return page(call.session, query, Form.id, paging, contract.FormSummary.model_validate)


def add(call: Call, bank: Bank, key: str, names: Sequence[str]) -> Form:
    form = Form(bank_id=bank.id, key=key)
    call.session.add(form)
    call.session.flush()
    _fill(call, bank, form, names, "form.created")
    return form


def revisions(session: Session, form: Form) -> dict[str, int]:
    """The revision of each item, in the form's order."""
    query = select(Item.key, ItemRevision.number).select_from(FormItem).join(ItemRevision).join(Item)
    rows = session.execute(query.where(FormItem.form_id == form.id).order_by(FormItem.position))
    return dict(rows.all())


def named(session: Session, bank: Bank, key: str) -> dict[str, int]:
    return revisions(session, keys.get(session, Form, bank, key))


def require_released(
    session: Session, bank: Bank, key: str, on_form: Mapping[str, int], released: Mapping[str, int]
) -> None:
    """Refuse a release that lacks these items of the form, or holds revisions that are not comparable."""
    if absent := [name for name in on_form if name not in released]:
        raise Refusal(
            "unknown_item",
            f"The release has no parameters for {listing(absent)} of form '{key}'. Link them first.",
        )
    differing = items.find(session, bank, [name for name in on_form if released[name] != on_form[name]])
    if revised := [
        name for name, item in differing.items() if not _scored_alike(item, on_form[name], released[name])
    ]:
        raise Conflict(
            "revisions_differ",
            f"The release holds other revisions of {listing(revised)} than form '{key}'. "
            "Name a release that holds the form's revisions, or calibrate and link them first.",
        )


def select_summed_items(
    key: str, on_form: Mapping[str, int], unscored_items: Collection[str], *, omit_compromised: bool
) -> dict[str, int]:
    """Return the revisions of the items of form `key` that its summed scores count.

    Raises:
        Conflict: The form has `unscored_items`, and the caller has not set `omit_compromised`. A sum that
            still counted them would select a plausible but wrong row of a table.
    """
    omitted_items = [name for name in on_form if name in unscored_items]
    if omitted_items and not omit_compromised:
        raise Conflict(
            "compromised_items",
            f"The release does not score {listing(omitted_items)} of form '{key}', marked as compromised. "
            "Leave them out of the sums and set `omit_compromised`, or name an earlier release.",
        )
    if len(omitted_items) == len(on_form):
        raise Refusal("no_items", f"The release marks every item of form '{key}' as compromised.")
    return {name: revision for name, revision in on_form.items() if name not in unscored_items}


def _scored_alike(item: Item, one: int, other: int) -> bool:
    first, second = (item.revisions[number - 1] for number in (one, other))
    codings = (first.ncat, second.ncat), (first.first_code, second.first_code)
    return items.comparable(item, one, other) and all(None in pair or pair[0] == pair[1] for pair in codings)


def _fill(call: Call, bank: Bank, form: Form, names: Sequence[str], event: str) -> None:
    if twice := repeated(names):
        raise Refusal("duplicate_item", f"Form '{form.key}' lists {listing(twice)} twice. List each once.")
    found = items.require(call.session, bank, names)
    rows = [
        {"form_id": form.id, "position": position, "revision_id": found[name].current.id}
        for position, name in enumerate(names)
    ]
    call.session.execute(insert(FormItem), rows)
    audit.record(
        call, bank, event, form.key, {"items": [[name, found[name].current.number] for name in names]}
    )


def _frozen(session: Session, form: Form) -> bool:
    return bool(session.scalar(select(exists().where(Dataset.form_id == form.id))))


def _shown(session: Session, bank: Bank, form: Form) -> contract.Form:
    on_form = revisions(session, form)
    statuses = item_statuses.get_inactive_statuses(session, bank, on_form)
    listed = [
        contract.FormItem(item=name, revision=number, status=statuses.get(name, "active"))
        for name, number in on_form.items()
    ]
    return contract.Form(
        key=form.key, created_at=form.created_at, items=listed, frozen=_frozen(session, form)
    )
