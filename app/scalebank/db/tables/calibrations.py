"""Calibrations: the request, which may be replaced while it has no result, and the result, which never is."""

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from scalebank.db.formats.calibrations import (
    CALIBRATION_PROVENANCE,
    CALIBRATION_REQUEST,
    DIF_RESULTS,
    IMPORT_REQUEST,
    SCALE_REQUEST,
    CalibrationSettings,
    StoredCalibrationProvenance,
    StoredDifResult,
)
from scalebank.db.tables.base import APPEND_ONLY, BankId, Base, BlobId, Id, Now, VersionedJson
from scalebank.db.tables.datasets import Dataset
from scalebank.db.tables.jobs import Job


class Calibration(Base):
    __tablename__ = "calibration"
    __table_args__ = (UniqueConstraint("bank_id", "key"),)

    id: Mapped[Id]
    bank_id: Mapped[BankId]
    key: Mapped[str]
    request: Mapped[CalibrationSettings] = mapped_column(
        VersionedJson(CALIBRATION_REQUEST, IMPORT_REQUEST, SCALE_REQUEST)
    )
    job_id: Mapped[int | None] = mapped_column(ForeignKey("job.id"))
    created_by: Mapped[str]
    created_at: Mapped[Now]

    job: Mapped[Job | None] = relationship()
    result: Mapped[CalibrationResult | None] = relationship(lazy="joined")
    datasets: Mapped[list[Dataset]] = relationship(secondary="calibration_dataset", order_by=Dataset.id)


class CalibrationResult(Base):
    __tablename__ = "calibration_result"
    __table_args__ = (APPEND_ONLY,)

    calibration_id: Mapped[int] = mapped_column(ForeignKey("calibration.id"), primary_key=True)
    strategy: Mapped[str]
    n_items: Mapped[int]
    provenance: Mapped[StoredCalibrationProvenance] = mapped_column(VersionedJson(CALIBRATION_PROVENANCE))
    summary_id: Mapped[BlobId]  # CALIBRATION_SUMMARY
    parameters_id: Mapped[BlobId]  # PARAMETERS
    created_at: Mapped[Now]


class CalibrationDataset(Base):
    __tablename__ = "calibration_dataset"
    __table_args__ = (Index(None, "dataset_id"), APPEND_ONLY)

    calibration_id: Mapped[int] = mapped_column(ForeignKey("calibration.id"), primary_key=True)
    dataset_id: Mapped[int] = mapped_column(ForeignKey("dataset.id"), primary_key=True)


class CalibrationItem(Base):
    """Each item that a calibration has parameters for, with its DIF result where there are groups."""

    __tablename__ = "calibration_item"
    __table_args__ = (Index(None, "item_id"), APPEND_ONLY)

    calibration_id: Mapped[int] = mapped_column(ForeignKey("calibration.id"), primary_key=True)
    item_id: Mapped[int] = mapped_column(ForeignKey("item.id"), primary_key=True)
    revision: Mapped[int]
    dif: Mapped[list[StoredDifResult] | None] = mapped_column(VersionedJson(DIF_RESULTS))
