"""Items, their revisions, forms, and the exposure that platforms report."""

from datetime import datetime

from sqlalchemy import CheckConstraint, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from scalebank.db.tables.base import APPEND_ONLY, BankId, Base, Id, Now


class Item(Base):
    __tablename__ = "item"
    __table_args__ = (
        UniqueConstraint("bank_id", "key"),
        Index(None, "bank_id", "id"),
        Index(None, "bank_id", "folded"),
        Index(None, "bank_id", "content", "id"),
        CheckConstraint("status in ('draft', 'active', 'retired', 'compromised')", name="status"),
    )

    id: Mapped[Id]
    bank_id: Mapped[BankId]
    key: Mapped[str]
    folded: Mapped[str]  # the key without case or inner spaces, to find near matches
    model: Mapped[str | None]
    content: Mapped[str | None]
    testlet: Mapped[str | None]
    status: Mapped[str] = mapped_column(default="active")
    status_author: Mapped[str | None]  # the `Actor.identity` that last changed `status`
    status_changed_at: Mapped[datetime | None]
    barred: Mapped[str | None]  # a person's reason why it may not be an anchor

    revisions: Mapped[list[ItemRevision]] = relationship(
        order_by="ItemRevision.number", back_populates="item"
    )

    @property
    def current(self) -> ItemRevision:
        return self.revisions[-1]


class ItemRevision(Base):
    """A fact that was unknown may be filled in. Changing a known one makes another revision."""

    __tablename__ = "item_revision"
    __table_args__ = (UniqueConstraint("item_id", "number"),)

    id: Mapped[Id]
    item_id: Mapped[int] = mapped_column(ForeignKey("item.id"))
    number: Mapped[int]
    text: Mapped[str | None]
    key: Mapped[str | None]
    language: Mapped[str | None]
    ncat: Mapped[int | None]
    first_code: Mapped[int | None]
    comparable: Mapped[str | None]  # a person's reason why it may be an anchor to the revision before
    created_at: Mapped[Now]

    item: Mapped[Item] = relationship(back_populates="revisions")


class Form(Base):
    __tablename__ = "form"
    __table_args__ = (UniqueConstraint("bank_id", "key"),)

    id: Mapped[Id]
    bank_id: Mapped[BankId]
    key: Mapped[str]
    created_at: Mapped[Now]


class FormItem(Base):
    __tablename__ = "form_item"
    __table_args__ = (UniqueConstraint("form_id", "revision_id"), Index(None, "revision_id"))

    form_id: Mapped[int] = mapped_column(ForeignKey("form.id"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    revision_id: Mapped[int] = mapped_column(ForeignKey("item_revision.id"))


class ExposureReport(Base):
    __tablename__ = "exposure_report"
    __table_args__ = (UniqueConstraint("bank_id", "key"), APPEND_ONLY)

    id: Mapped[Id]
    bank_id: Mapped[BankId]
    key: Mapped[str]
    request_hash: Mapped[str]
    created_at: Mapped[Now]


class Exposure(Base):
    __tablename__ = "exposure"
    __table_args__ = (CheckConstraint("persons >= 0", name="persons"), APPEND_ONLY)

    item_id: Mapped[int] = mapped_column(ForeignKey("item.id"), primary_key=True)
    report_id: Mapped[int] = mapped_column(ForeignKey("exposure_report.id"), primary_key=True)
    persons: Mapped[int]
