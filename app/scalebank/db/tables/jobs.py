from datetime import datetime

from sqlalchemy import Index, text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from scalebank.db.formats.base import StorageModel
from scalebank.db.formats.jobs import JOB_ERROR, JOB_PAYLOADS, StoredJobError
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.base import BankId, Base, Id, Now, VersionedJson


class Job(Base):
    __tablename__ = "job"
    __table_args__ = (
        Index(None, "bank_id", "internal", "id"),
        Index(None, "bank_id", "kind", "subject"),
        Index("job_unfinished_ix", "bank_id", postgresql_where=text("finished_at IS NULL")),
        Index("job_expiring_ix", "finished_at", postgresql_where=text("internal")),
    )

    id: Mapped[Id]
    bank_id: Mapped[BankId]
    kind: Mapped[str]
    subject: Mapped[str]
    payload: Mapped[StorageModel] = mapped_column(VersionedJson(*JOB_PAYLOADS))
    queue: Mapped[str]
    internal: Mapped[bool]
    submitted_by: Mapped[str]
    submitted_for: Mapped[str | None]
    """Who stands behind the submitter."""
    status: Mapped[str] = mapped_column(default="queued")
    progress: Mapped[float] = mapped_column(default=0.0)
    error: Mapped[StoredJobError | None] = mapped_column(VersionedJson(JOB_ERROR))
    attempts: Mapped[int] = mapped_column(default=0)
    ticket: Mapped[int | None]
    """Its latest entry in the queue."""
    created_at: Mapped[Now]
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    bank: Mapped[Bank] = relationship()
