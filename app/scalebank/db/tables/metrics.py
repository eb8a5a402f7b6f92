"""Metrics and what is published on them.

Routes and bank values are logs of changes by release number. The state at release n is each scale's or
item's last row up to n, so a release costs what it changed and can never be altered by a later one.
"""

from sqlalchemy import CheckConstraint, ForeignKey, ForeignKeyConstraint, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from scalebank.db.formats.metrics import (
    METRIC_REQUEST,
    REPORTING_RULE,
    VERSION_REQUEST,
    StoredMetricRequest,
    StoredReportingRule,
    StoredVersionRequest,
)
from scalebank.db.formats.parameters import TRANSFORMATION_ERROR, StoredError
from scalebank.db.tables.base import APPEND_ONLY, BankId, Base, FormatVersion, Id, Now, VersionedJson


def _of_a_release() -> ForeignKeyConstraint:
    # Deferred, because a release's row holds the hash of its values and is therefore written after them.
    columns = ["metric_id", "release"], ["release.metric_id", "release.number"]
    return ForeignKeyConstraint(*columns, deferrable=True, initially="DEFERRED")


class Metric(Base):
    __tablename__ = "metric"
    __table_args__ = (UniqueConstraint("bank_id", "key"), APPEND_ONLY)

    id: Mapped[Id]
    bank_id: Mapped[BankId]
    key: Mapped[str]
    base: Mapped[str]
    request: Mapped[StoredMetricRequest] = mapped_column(VersionedJson(METRIC_REQUEST))
    created_at: Mapped[Now]

    versions: Mapped[list[MetricVersion]] = relationship(order_by="MetricVersion.number")


class MetricVersion(Base):
    """theta on this version = A * theta on `parent` + B. `mean` and `sd` are its reference population's."""

    __tablename__ = "metric_version"
    __table_args__ = (
        UniqueConstraint("metric_id", "number"),
        CheckConstraint('"A" > 0', name="unit"),
        APPEND_ONLY,
    )

    id: Mapped[Id]
    metric_id: Mapped[int] = mapped_column(ForeignKey("metric.id"))
    number: Mapped[int]
    scale: Mapped[str]
    parent: Mapped[str | None]
    A: Mapped[float]
    B: Mapped[float]
    mean: Mapped[float]
    sd: Mapped[float]
    request: Mapped[StoredVersionRequest] = mapped_column(VersionedJson(VERSION_REQUEST))
    created_by: Mapped[str]
    created_at: Mapped[Now]

    retirement: Mapped[Retirement | None] = relationship(lazy="joined")


class Retirement(Base):
    __tablename__ = "retirement"
    __table_args__ = (APPEND_ONLY,)

    version_id: Mapped[int] = mapped_column(ForeignKey("metric_version.id"), primary_key=True)
    reason: Mapped[str]


class Release(Base):
    """A withdrawal's release marks those from `marks_from` up to itself: they hold withdrawn values."""

    __tablename__ = "release"
    __table_args__ = (APPEND_ONLY,)

    metric_id: Mapped[int] = mapped_column(ForeignKey("metric.id"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    version_id: Mapped[int] = mapped_column(ForeignKey("metric_version.id"))
    cause: Mapped[str]
    link: Mapped[str | None]
    marks_from: Mapped[int | None]
    n_items: Mapped[int]
    content_hash: Mapped[str]
    software: Mapped[str]
    created_by: Mapped[str]
    created_at: Mapped[Now]

    version: Mapped[MetricVersion] = relationship(lazy="joined", innerjoin=True)


class Route(Base):
    """From this release on, `scale` reaches the metric through `parent`; a null parent cuts it off.

    The metric's base has no link: it is the first version by definition. `error` is that of the whole way
    to the first version, kept so that the graph need not compose every route.
    """

    __tablename__ = "route"
    __table_args__ = (UniqueConstraint("metric_id", "scale", "release"), _of_a_release(), APPEND_ONLY)

    id: Mapped[Id]
    metric_id: Mapped[int]
    release: Mapped[int]
    scale: Mapped[str]
    parent: Mapped[str | None]
    link_revision_id: Mapped[int | None] = mapped_column(ForeignKey("link_revision.id"))
    chain_length: Mapped[int | None]
    error: Mapped[StoredError] = mapped_column(VersionedJson(TRANSFORMATION_ERROR), default=StoredError())


class BankValue(Base):
    """From this release on, the item has these parameters; null takes it out.

    `scale` names the calibration that they come from, and `link` the link that was its route.
    """

    __tablename__ = "bank_value"
    __table_args__ = (
        UniqueConstraint("metric_id", "item_id", "release"),
        _of_a_release(),
        APPEND_ONLY,
    )

    id: Mapped[Id]
    metric_id: Mapped[int]
    release: Mapped[int]
    item_id: Mapped[int] = mapped_column(ForeignKey("item.id"))
    item: Mapped[str]
    revision: Mapped[int]
    scale: Mapped[str]
    link: Mapped[str | None]
    parameters: Mapped[str | None]  # RELEASED_ITEM as canonical JSON, as hashed
    format_version: Mapped[FormatVersion]


class PendingInclusion(Base):
    """A proposal to publish a withheld item. Its approval or cancellation deletes it."""

    __tablename__ = "pending_inclusion"

    metric_id: Mapped[int] = mapped_column(ForeignKey("metric.id"), primary_key=True)
    item_id: Mapped[int] = mapped_column(ForeignKey("item.id"), primary_key=True)
    calibration: Mapped[str]
    merge: Mapped[bool]
    reason: Mapped[str]
    author: Mapped[str]
    created_at: Mapped[Now]


class ReportingScale(Base):
    __tablename__ = "reporting_scale"
    __table_args__ = (UniqueConstraint("bank_id", "key", "version"), APPEND_ONLY)

    id: Mapped[Id]
    bank_id: Mapped[BankId]
    key: Mapped[str]
    version: Mapped[int]
    metric_id: Mapped[int] = mapped_column(ForeignKey("metric.id"))
    rule: Mapped[StoredReportingRule] = mapped_column(VersionedJson(REPORTING_RULE))
    created_by: Mapped[str]
    created_at: Mapped[Now]
