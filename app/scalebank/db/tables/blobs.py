"""Values that may be too large for one column: PostgreSQL can neither dump nor send one over 512 MiB."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from scalebank.db.tables.base import APPEND_ONLY, Base, Id


class Blob(Base):
    __tablename__ = "blob"
    __table_args__ = (APPEND_ONLY,)

    id: Mapped[Id]


class BlobChunk(Base):
    __tablename__ = "blob_chunk"
    __table_args__ = (APPEND_ONLY,)

    blob_id: Mapped[int] = mapped_column(ForeignKey("blob.id"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    data: Mapped[bytes]
