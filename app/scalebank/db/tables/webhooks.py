"""Where a bank's changes are sent, and each attempt to send one."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from scalebank.db.tables.base import BankId, Base, Id, Now


class Webhook(Base):
    __tablename__ = "webhook"
    __table_args__ = (UniqueConstraint("bank_id", "key"),)

    id: Mapped[Id]
    bank_id: Mapped[BankId]
    key: Mapped[str]
    url: Mapped[str]
    kinds: Mapped[list[str]]
    secret: Mapped[str]  # signing needs the secret itself, so it cannot be stored as a hash
    previous_secret: Mapped[str | None]
    previous_secret_expires_at: Mapped[datetime | None]
    disabled_reason: Mapped[str | None]
    """None while the webhook is enabled."""
    throttled_until: Mapped[datetime | None]
    """No request is sent before this time."""
    created_at: Mapped[Now]


class Delivery(Base):
    __tablename__ = "delivery"
    __table_args__ = (Index(None, "webhook_id", "id"),)

    id: Mapped[Id]
    webhook_id: Mapped[int] = mapped_column(ForeignKey("webhook.id", ondelete="CASCADE"))
    sequence: Mapped[int]
    attempt: Mapped[int]
    delivered: Mapped[bool]
    outcome: Mapped[str]
    at: Mapped[Now]
