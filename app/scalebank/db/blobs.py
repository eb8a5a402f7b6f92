"""Reading and writing values that are stored in chunks."""

import io
from typing import cast

from psycopg import Connection, sql
from sqlalchemy import delete, insert, text
from sqlalchemy.orm import Session

from scalebank.db.tables.blobs import Blob, BlobChunk
from scalebank.db.tables.datasets import DatasetChunk

CHUNK_SIZE = 16 << 20


def write_blob(session: Session, data: bytes) -> int:
    """Store `data` permanently, and return its blob id."""
    blob_id = session.scalars(insert(Blob).returning(Blob.id)).one()
    _write_chunks(session, BlobChunk, {"blob_id": blob_id}, data)
    return blob_id


def read_blob(session: Session, blob_id: int) -> bytes:
    return _read_chunks(session, "blob_chunk", "blob_id", blob_id)


def lock_dataset_blobs(session: Session) -> None:
    """Wait for a running purge, and keep the next one out until this transaction ends.

    Call it before locking the bank, so that the bank's other writers do not wait for the purge too.
    """
    session.execute(text("LOCK TABLE dataset_chunk IN ROW EXCLUSIVE MODE"))


def write_dataset_blob(session: Session, dataset_id: int, data: bytes) -> None:
    """Store `data` as the responses of `dataset_id`, in place of any that it has."""
    session.execute(delete(DatasetChunk).filter_by(dataset_id=dataset_id))
    _write_chunks(session, DatasetChunk, {"dataset_id": dataset_id}, data)


def read_dataset_blob(session: Session, dataset_id: int) -> bytes:
    """Return the responses of `dataset_id`, or no bytes if they were erased."""
    return _read_chunks(session, "dataset_chunk", "dataset_id", dataset_id)


def _write_chunks(
    session: Session, table: type[BlobChunk | DatasetChunk], owner: dict[str, int], data: bytes
) -> None:
    for number, start in enumerate(range(0, len(data), CHUNK_SIZE)):
        session.execute(insert(table), {**owner, "number": number, "data": data[start : start + CHUNK_SIZE]})


def _read_chunks(session: Session, table_name: str, owner_column: str, owner_id: int) -> bytes:
    """One statement reads one snapshot. The driver streams it in binary, which SQLAlchemy cannot."""
    query = sql.SQL("SELECT data FROM {} WHERE {} = %s ORDER BY number").format(
        sql.Identifier(table_name), sql.Identifier(owner_column)
    )
    buffer = io.BytesIO()
    with cast(Connection, session.connection().connection.driver_connection).cursor() as cursor:
        buffer.writelines(data for (data,) in cursor.stream(query, [owner_id], binary=True))
    return buffer.getvalue()
