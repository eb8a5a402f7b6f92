"""Many calibrations linked at once, as a cross-check of the routes of record."""

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from scalebank.db.formats.networks import NETWORK_RESULT, StoredNetworkResult
from scalebank.db.tables.base import APPEND_ONLY, BankId, Base, Id, Now, VersionedJson


class Network(Base):
    """Its request is its job's payload."""

    __tablename__ = "network"
    __table_args__ = (UniqueConstraint("bank_id", "key"), APPEND_ONLY)

    id: Mapped[Id]
    bank_id: Mapped[BankId]
    key: Mapped[str]
    job_id: Mapped[int] = mapped_column(ForeignKey("job.id"))
    result: Mapped[StoredNetworkResult] = mapped_column(VersionedJson(NETWORK_RESULT))
    created_at: Mapped[Now]
