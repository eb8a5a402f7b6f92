"""Datasets. What is about persons stands apart from the record, so that it can be erased."""

from sqlalchemy import ForeignKey, Index, UniqueConstraint, select
from sqlalchemy.orm import Mapped, column_property, mapped_column, relationship

from scalebank.db.formats.datasets import DATASET_OPTIONS, StoredDatasetOptions
from scalebank.db.tables.base import APPEND_ONLY, BankId, Base, Id, Now, VersionedJson
from scalebank.db.tables.items import Form


class Purge(Base):
    """A request to remove deleted responses from the database's files. See `scalebank.db.purge`."""

    __tablename__ = "purge"
    __table_args__ = (Index(None, "dataset_id"), Index(None, "status"))

    id: Mapped[Id]
    dataset_id: Mapped[int | None] = mapped_column(ForeignKey("dataset.id"))
    """None for the purge that follows the upgrade from version 0.1.0."""
    status: Mapped[str] = mapped_column(server_default="pending")


class Dataset(Base):
    __tablename__ = "dataset"
    __table_args__ = (UniqueConstraint("bank_id", "key"), Index(None, "form_id"), APPEND_ONLY)

    id: Mapped[Id]
    bank_id: Mapped[BankId]
    key: Mapped[str]
    form_id: Mapped[int] = mapped_column(ForeignKey("form.id"))
    occasion: Mapped[str | None]
    group: Mapped[str | None]
    cohort: Mapped[str | None]
    checksum: Mapped[str]
    file_checksum: Mapped[str]
    options: Mapped[StoredDatasetOptions] = mapped_column(VersionedJson(DATASET_OPTIONS))
    n_persons: Mapped[int]
    n_items: Mapped[int]
    n_responses: Mapped[int]
    created_by: Mapped[str]
    created_at: Mapped[Now]

    form: Mapped[Form] = relationship(lazy="joined", innerjoin=True)
    content: Mapped[DatasetContent | None] = relationship(lazy="joined", viewonly=True)


# The status of the dataset's least advanced purge.
Dataset.purge_status = column_property(
    select(Purge.status)
    .where(Purge.dataset_id == Dataset.id)
    .order_by(Purge.status == "complete", Purge.status != "pending")
    .limit(1)
    .scalar_subquery()
)


class DatasetContent(Base):
    __tablename__ = "dataset_content"

    dataset_id: Mapped[int] = mapped_column(ForeignKey("dataset.id"), primary_key=True)
    checksum: Mapped[str]  # the dataset's own, until persons are erased
    n_persons: Mapped[int]
    persons_are_row_numbers: Mapped[bool] = mapped_column(server_default="false")
    """True if the stored identifiers are row numbers, which a partial erasure assigned."""


class DatasetChunk(Base):
    """A part of a dataset's RESPONSES. Unlike a blob's, it can be deleted."""

    __tablename__ = "dataset_chunk"

    dataset_id: Mapped[int] = mapped_column(
        ForeignKey("dataset_content.dataset_id", ondelete="CASCADE"), primary_key=True
    )
    number: Mapped[int] = mapped_column(primary_key=True)
    data: Mapped[bytes]  # with STATISTICS 0, so that ANALYZE copies no value


class DatasetItem(Base):
    __tablename__ = "dataset_item"
    __table_args__ = (Index(None, "item_id"), APPEND_ONLY)

    dataset_id: Mapped[int] = mapped_column(ForeignKey("dataset.id"), primary_key=True)
    item_id: Mapped[int] = mapped_column(ForeignKey("item.id"), primary_key=True)
    revision: Mapped[int]
    answered: Mapped[int]
