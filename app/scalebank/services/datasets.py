"""Stored responses: showing their records, and reading them back."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from scalebank import irt
from scalebank.contract import datasets as contract
from scalebank.contract.base import Page, Paging, Role
from scalebank.db.blobs import read_dataset_blob
from scalebank.db.formats.datasets import unpack_responses
from scalebank.db.tables.datasets import Dataset, DatasetContent, DatasetItem
from scalebank.db.tables.items import Item
from scalebank.errors import Conflict
from scalebank.services import keys
from scalebank.services.context import Call, open_bank
from scalebank.services.paging import page


def get(call: Call, bank_key: str, key: str) -> contract.Dataset:
    return shown(keys.get(call.session, Dataset, open_bank(call, bank_key, Role.ANALYST), key))


def listed(call: Call, bank_key: str, paging: Paging) -> Page[contract.Dataset]:
    bank = open_bank(call, bank_key, Role.ANALYST)
    return page(call.session, select(Dataset).where(Dataset.bank_id == bank.id), Dataset.id, paging, shown)


def content_of(dataset: Dataset) -> DatasetContent:
    if dataset.content is None:
        raise _build_erased_error(dataset)
    return dataset.content


def responses_of(session: Session, dataset: Dataset) -> irt.Responses:
    if not (blob := read_dataset_blob(session, dataset.id)):
        raise _build_erased_error(dataset)
    return unpack_responses(blob)


def _build_erased_error(dataset: Dataset) -> Conflict:
    return Conflict(
        "dataset_erased", f"The responses of dataset '{dataset.key}' were erased. Use another dataset."
    )


def revisions_of(session: Session, dataset: Dataset) -> dict[str, int]:
    query = (
        select(Item.key, DatasetItem.revision).join(DatasetItem).where(DatasetItem.dataset_id == dataset.id)
    )
    return dict(session.execute(query).all())


def shown(dataset: Dataset) -> contract.Dataset:
    derived = {
        "form": dataset.form.key,
        "erased_persons": dataset.n_persons - (dataset.content.n_persons if dataset.content else 0),
    }
    stored = {name: getattr(dataset, name) for name in contract.Dataset.model_fields if name not in derived}
    return contract.Dataset(**stored, **derived)
