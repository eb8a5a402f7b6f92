"""Bootstraps of a link's revisions, and their chunks while workers share them."""

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from scalebank.db.formats.bootstraps import BOOTSTRAP_SUMMARY, StoredBootstrapSummary
from scalebank.db.tables.base import APPEND_ONLY, Base, Id, Now, VersionedJson
from scalebank.db.tables.jobs import Job


class BootstrapResult(Base):
    __tablename__ = "bootstrap_result"
    __table_args__ = (APPEND_ONLY,)

    bootstrap_id: Mapped[int] = mapped_column(ForeignKey("bootstrap.id"), primary_key=True)
    summary: Mapped[StoredBootstrapSummary] = mapped_column(VersionedJson(BOOTSTRAP_SUMMARY))
    software: Mapped[str]


class Bootstrap(Base):
    __tablename__ = "bootstrap"
    __table_args__ = (UniqueConstraint("revision_id", "replicates", "seed"),)

    id: Mapped[Id]
    revision_id: Mapped[int] = mapped_column(ForeignKey("link_revision.id"))
    replicates: Mapped[int]
    seed: Mapped[int]
    job_id: Mapped[int | None] = mapped_column(ForeignKey("job.id"))
    created_at: Mapped[Now]

    job: Mapped[Job] = relationship()
    result: Mapped[BootstrapResult | None] = relationship(lazy="joined")


class BootstrapChunk(Base):
    __tablename__ = "bootstrap_chunk"

    bootstrap_id: Mapped[int] = mapped_column(ForeignKey("bootstrap.id"), primary_key=True)
    start: Mapped[int] = mapped_column(primary_key=True)
    claims: Mapped[int] = mapped_column(default=0)
    constants: Mapped[bytes | None]  # BOOTSTRAP_REPLICATES
