"""Reading a file of responses into a bank, as a preview or for good."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from scalebank import files, irt
from scalebank.contract import datasets as contract
from scalebank.contract.base import Role
from scalebank.contract.files import Problem, ResponseOptions
from scalebank.db.blobs import lock_dataset_blobs, write_dataset_blob
from scalebank.db.formats.datasets import StoredDatasetOptions, compute_checksum, pack_responses
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.datasets import Dataset, DatasetContent, DatasetItem
from scalebank.db.tables.items import Form, FormItem, Item, ItemRevision
from scalebank.errors import Conflict, Refusal, listing
from scalebank.irt.coding import resolve_coding
from scalebank.services import audit, datasets, forms, items, keys, routes, values
from scalebank.services.context import Call, open_bank


class _Known(NamedTuple):
    """What reading an item's responses depends on."""

    revision: int
    key: str | None
    ncat: int | None
    first_code: int | None


@dataclass(frozen=True)
class _Reader:
    """Reads files as the bank's items, or one form's revisions of them, are keyed and coded."""

    form: Form | None
    on_form: set[str]
    known: Mapping[str, _Known]

    @staticmethod
    def of(session: Session, bank: Bank, form_key: str | None) -> _Reader:
        form = keys.find(session, Form, bank, form_key) if form_key else None
        facts = ItemRevision.number, ItemRevision.key, ItemRevision.ncat, ItemRevision.first_code
        query = select(Item.key, *facts).join(ItemRevision).where(Item.bank_id == bank.id)
        current = {
            row[0]: _Known._make(row[1:]) for row in session.execute(query.order_by(ItemRevision.number))
        }
        rows = session.execute(query.join(FormItem).where(FormItem.form_id == form.id)) if form else ()
        on_form = {row[0]: _Known._make(row[1:]) for row in rows}
        return _Reader(form, set(on_form), current | on_form)

    @property
    def designs(self) -> list[irt.Design]:
        return [irt.Design(name, None, known.ncat, known.first_code) for name, known in self.known.items()]

    def examine(self, data: bytes, filename: str, options: ResponseOptions) -> files.Reading:
        answer_keys = {name: known.key for name, known in self.known.items() if known.key}
        return files.examine_responses(data, filename, options, keys=answer_keys, known_items=self.designs)

    def answered(self, responses: irt.Responses) -> dict[str, int]:
        """How many persons answered each item, once the responses are found fit to store."""
        if self.form and (strangers := [name for name in responses.items if name not in self.on_form]):
            raise Refusal(
                "not_on_form",
                f"Form '{self.form.key}' does not hold {listing(strangers)}. "
                "Name another form, or a new one.",
            )
        answered = {coding.item: sum(coding.counts) for coding in resolve_coding(responses, self.designs)}
        if not any(answered.values()):
            raise Refusal(
                "no_responses", "Nobody in the file has answered an item. Check the file and its columns."
            )
        return answered


def preview(
    call: Call, bank_key: str, options: contract.DatasetOptions, data: bytes, filename: str
) -> contract.DatasetPreview:
    bank = open_bank(call, bank_key, Role.ANALYST)
    reader = _Reader.of(call.session, bank, options.form)
    reading = reader.examine(data, filename, options)
    found = dict(reading.preview)
    if not reading.preview.problem_count:
        try:
            reader.answered(reading.responses)
        except Refusal as refusal:
            found |= {"problems": [Problem(code=refusal.code, message=refusal.message)], "problem_count": 1}
    names = reading.preview.items
    released = {name for tree in routes.trees(call.session, bank) for name in values.held(tree, names)}
    return contract.DatasetPreview(
        **found,
        anchors=[name for name in names if name in released],
        new_items=[name for name in names if name not in reader.known],
    )


def store(
    call: Call, bank_key: str, request: contract.NewDataset, data: bytes, filename: str
) -> contract.Dataset:
    """Store the responses, and register the items and the form that are new."""
    session, bank = call.session, open_bank(call, bank_key, Role.ANALYST)
    form_key = request.form or request.key
    reader = _Reader.of(session, bank, form_key)
    responses = reader.examine(data, filename, request).responses
    answered = reader.answered(responses)
    content = DatasetContent(checksum=compute_checksum(responses), n_persons=len(responses))
    blob = pack_responses(responses)
    labels = request.model_dump(include={"occasion", "group", "cohort"}) | {"checksum": content.checksum}

    lock_dataset_blobs(session)
    bank = open_bank(call, bank_key, Role.ANALYST, write=True)
    if stored := keys.find(session, Dataset, bank, request.key):
        same = stored.form.key == form_key and all(getattr(stored, name) == labels[name] for name in labels)
        keys.require_same(same, Dataset, request.key)
        return datasets.shown(stored)
    found = items.register(session, bank, responses.items)
    form = keys.find(session, Form, bank, form_key) or forms.add(call, bank, form_key, responses.items)
    revisions = forms.revisions(session, form)
    _require_unchanged(reader, responses, found, revisions)
    dataset = Dataset(
        bank_id=bank.id,
        key=request.key,
        form=form,
        file_checksum=hashlib.sha256(data).hexdigest(),
        options=StoredDatasetOptions.model_validate(
            request.model_dump(include=set(ResponseOptions.model_fields))
        ),
        n_persons=len(responses),
        n_items=len(answered),
        n_responses=sum(answered.values()),
        created_by=call.actor.name,
        **labels,
    )
    session.add(dataset)
    session.flush()
    content.dataset_id = dataset.id
    session.add(content)
    session.flush()
    write_dataset_blob(session, dataset.id, blob)
    rows = [
        {"item_id": found[name].id, "revision": revisions[name], "answered": n}
        for name, n in answered.items()
    ]
    session.execute(insert(DatasetItem).values(dataset_id=dataset.id), rows)
    audit.record(call, bank, "dataset.uploaded", dataset.key, _build_audit_details(dataset))
    return datasets.shown(dataset)


def _build_audit_details(dataset: Dataset) -> dict[str, object]:
    return {
        "form": dataset.form.key,
        "occasion": dataset.occasion,
        "group": dataset.group,
        "cohort": dataset.cohort,
        "checksum": dataset.checksum,
        "file_checksum": dataset.file_checksum,
        "n_persons": dataset.n_persons,
        "n_items": dataset.n_items,
        "n_responses": dataset.n_responses,
        "options": dataset.options.model_dump(exclude_defaults=True),
    }


def _require_unchanged(
    reader: _Reader, responses: irt.Responses, found: Mapping[str, Item], revisions: Mapping[str, int]
) -> None:
    """The file was read before the bank was locked, so that a large one holds up no one."""
    for name in responses.items:
        then = reader.known.get(name, _Known(1, None, None, None))
        if revisions.get(name) != then.revision or found[name].revisions[then.revision - 1].key != then.key:
            raise Conflict(
                "bank_changed", f"Item '{name}' or the form changed during the upload. Upload it again."
            )
