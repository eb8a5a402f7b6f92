"""Links: the request and its status, then the revisions, decisions and actions, which only accumulate."""

from sqlalchemy import CheckConstraint, ColumnElement, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from scalebank.db.formats.link_evidence import LINK_EVIDENCE, StoredLinkEvidence
from scalebank.db.formats.links import (
    APPROVAL_IMPACT,
    DEPENDENCY_SNAPSHOT,
    LINK_DIAGNOSTICS,
    LINK_IMPORT_REQUEST,
    LINK_PROVENANCE,
    LINK_REQUEST,
    LinkSettings,
    StoredApprovalImpact,
    StoredDependencySnapshot,
    StoredLinkDiagnostic,
    StoredLinkProvenance,
)
from scalebank.db.formats.parameters import TRANSFORMATION_ERROR, StoredError
from scalebank.db.tables.base import APPEND_ONLY, BankId, Base, BlobId, Id, Now, VersionedJson
from scalebank.db.tables.jobs import Job


class Link(Base):
    """`revision` is 0 until the first estimate. `target` is as it was asked for: `math` follows renorming."""

    __tablename__ = "link"
    __table_args__ = (
        UniqueConstraint("bank_id", "key"),
        Index(None, "bank_id", "status", "id"),
        CheckConstraint("status in ('proposed', 'approved', 'rejected', 'withdrawn')", name="status"),
    )

    id: Mapped[Id]
    bank_id: Mapped[BankId]
    key: Mapped[str]
    source: Mapped[str]
    target: Mapped[str]
    design: Mapped[str]
    request: Mapped[LinkSettings] = mapped_column(VersionedJson(LINK_REQUEST, LINK_IMPORT_REQUEST))
    status: Mapped[str] = mapped_column(default="proposed")
    revision: Mapped[int] = mapped_column(default=0)
    job_id: Mapped[int | None] = mapped_column(ForeignKey("job.id"))
    created_by: Mapped[str]
    author: Mapped[str]  # the person behind `created_by`
    created_at: Mapped[Now]

    job: Mapped[Job | None] = relationship()
    latest: Mapped[LinkRevision] = relationship(
        primaryjoin=lambda: IS_LATEST,
        foreign_keys="[LinkRevision.link_id, LinkRevision.number]",
        viewonly=True,
    )
    decisions: Mapped[list[Decision]] = relationship(order_by="Decision.id")
    actions: Mapped[list[LinkAction]] = relationship(order_by="LinkAction.id")


class LinkRevision(Base):
    """One estimate. `basis` is the state of the bank that it saw, which approval requires to be unchanged."""

    __tablename__ = "link_revision"
    __table_args__ = (UniqueConstraint("link_id", "number"), APPEND_ONLY)

    id: Mapped[Id]
    link_id: Mapped[int] = mapped_column(ForeignKey("link.id"))
    number: Mapped[int]
    target: Mapped[str]
    A: Mapped[float]
    B: Mapped[float]
    error: Mapped[StoredError] = mapped_column(VersionedJson(TRANSFORMATION_ERROR))
    steps: Mapped[int]  # what it adds to its target's chain length
    n_anchors: Mapped[int | None]
    flagged: Mapped[list[str]]
    anchor_scales: Mapped[list[str]]  # the calibrations whose bank values it used
    rests_on: Mapped[list[str]]  # the links that brought those values to the metric
    doubts: Mapped[list[StoredLinkDiagnostic]] = mapped_column(VersionedJson(LINK_DIAGNOSTICS))
    provenance: Mapped[StoredLinkProvenance] = mapped_column(VersionedJson(LINK_PROVENANCE), deferred=True)
    basis: Mapped[StoredDependencySnapshot] = mapped_column(VersionedJson(DEPENDENCY_SNAPSHOT), deferred=True)
    evidence: Mapped[StoredLinkEvidence] = mapped_column(VersionedJson(LINK_EVIDENCE), deferred=True)
    uncertainty_id: Mapped[BlobId]  # UNCERTAINTY
    refit_id: Mapped[BlobId | None]  # PARAMETERS of the source, where linking estimates it again
    refit_summary_id: Mapped[BlobId | None]  # CALIBRATION_SUMMARY
    created_at: Mapped[Now]


IS_LATEST: ColumnElement[bool] = (Link.id == LinkRevision.link_id) & (Link.revision == LinkRevision.number)


class LinkAnchor(Base):
    """One candidate anchor of one revision: the anchor registry's row, and a link's claim on a bank value."""

    __tablename__ = "link_anchor"
    __table_args__ = (Index(None, "item_id"), Index(None, "value_id"), APPEND_ONLY)

    revision_id: Mapped[int] = mapped_column(ForeignKey("link_revision.id"), primary_key=True)
    item_id: Mapped[int] = mapped_column(ForeignKey("item.id"), primary_key=True)
    value_id: Mapped[int | None] = mapped_column(ForeignKey("bank_value.id"))
    used: Mapped[bool]
    flagged: Mapped[bool]
    drift: Mapped[float | None]
    se_drift: Mapped[float | None]
    shift: Mapped[float | None]
    se_shift: Mapped[float | None]
    p: Mapped[float | None]
    effect_size: Mapped[float | None]


class Decision(Base):
    """The last decision on an item stands. `revision` is the one that it led to."""

    __tablename__ = "decision"
    __table_args__ = (
        Index(None, "link_id"),
        Index(None, "item"),
        CheckConstraint("decision in ('keep', 'exclude', 'update', 'merge')", name="decision"),
        CheckConstraint("reason <> ''", name="reason"),
        APPEND_ONLY,
    )

    id: Mapped[Id]
    link_id: Mapped[int] = mapped_column(ForeignKey("link.id"))
    revision: Mapped[int]
    item: Mapped[str]
    decision: Mapped[str]
    reason: Mapped[str]
    actor: Mapped[str]
    author: Mapped[str]
    at: Mapped[Now]


class LinkAction(Base):
    """A step in a link's life: approved, rejected, withdrawn, returned to proposed, or held for a person."""

    __tablename__ = "link_action"
    __table_args__ = (Index(None, "link_id"), APPEND_ONLY)

    id: Mapped[Id]
    link_id: Mapped[int] = mapped_column(ForeignKey("link.id"))
    revision: Mapped[int]
    action: Mapped[str]
    reason: Mapped[str | None]
    overridden: Mapped[list[str]] = mapped_column(default=list)
    release: Mapped[int | None]
    consequence: Mapped[StoredApprovalImpact | None] = mapped_column(
        VersionedJson(APPROVAL_IMPACT), deferred=True
    )
    actor: Mapped[str]
    at: Mapped[Now]
