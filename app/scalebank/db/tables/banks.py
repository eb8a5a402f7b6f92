"""Banks and their audit trails."""

from sqlalchemy import Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from scalebank.db.formats.banks import POLICY, StoredPolicy
from scalebank.db.tables.base import APPEND_ONLY, BankId, Base, FormatVersion, Id, Now, VersionedJson


class Bank(Base):
    """Its row is also the lock that puts the bank's writes, and so its audit events, in one order.

    `head` is the hash of the last audit event. Every write records one, so it also names the bank's state.
    """

    __tablename__ = "bank"

    id: Mapped[Id]
    key: Mapped[str] = mapped_column(unique=True)
    title: Mapped[str | None]
    policy: Mapped[StoredPolicy] = mapped_column(VersionedJson(POLICY))
    events: Mapped[int] = mapped_column(default=0)
    head: Mapped[str] = mapped_column(default="")
    created_at: Mapped[Now]


class AuditEvent(Base):
    """`content` is the canonical JSON that was hashed. It is text, because JSONB would respell numbers."""

    __tablename__ = "audit_event"
    __table_args__ = (
        UniqueConstraint("bank_id", "sequence"),
        Index(None, "bank_id", "kind", "sequence"),
        Index(None, "bank_id", "subject", "sequence"),
        Index("audit_event_feed_ix", "bank_id", "sequence", postgresql_where="in_feed"),
        APPEND_ONLY,
    )

    id: Mapped[Id]
    bank_id: Mapped[BankId]
    sequence: Mapped[int]
    kind: Mapped[str]
    subject: Mapped[str]
    in_feed: Mapped[bool]
    content: Mapped[str]
    format_version: Mapped[FormatVersion]
    hash: Mapped[str]
