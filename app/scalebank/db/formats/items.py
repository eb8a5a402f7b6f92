"""A change of an item, as the audit trail records it."""

from scalebank.db.formats.base import StorageModel


class StoredItemChange(StorageModel):
    """It has the keys that the request named."""

    item: str
    revision: int
    model: str | None = None
    content: str | None = None
    testlet: str | None = None
    status: str | None = None
    text: str | None = None
    key: str | None = None
    language: str | None = None
    ncat: int | None = None
    first_code: int | None = None
    comparable: str | None = None
