"""What the periodic audit found."""

from datetime import datetime

from sqlalchemy import Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from scalebank.db.formats.base import StorageModel
from scalebank.db.formats.findings import FINDING_DETAILS
from scalebank.db.tables.base import BankId, Base, Id, Now, VersionedJson


class Finding(Base):
    """`evidence` names the latest record behind it. Once closed, it comes back only on newer evidence."""

    __tablename__ = "finding"
    __table_args__ = (
        UniqueConstraint("bank_id", "kind", "subject", "evidence"),
        Index(None, "bank_id", "id"),
    )

    id: Mapped[Id]
    bank_id: Mapped[BankId]
    kind: Mapped[str]
    subject: Mapped[str]
    evidence: Mapped[str]
    message: Mapped[str]
    details: Mapped[StorageModel] = mapped_column(VersionedJson(*FINDING_DETAILS))
    audit: Mapped[str]
    found_at: Mapped[Now]
    closed_at: Mapped[datetime | None]
    closed_by: Mapped[str | None]
    reason: Mapped[str | None]

    @property
    def status(self) -> str:
        return "open" if self.closed_at is None else "closed"
