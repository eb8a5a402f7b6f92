"""Removing erased responses from PostgreSQL's files.

A DELETE leaves its rows in the table's files and in the write-ahead log (WAL). So each erasure inserts a row
in `purge`, in its own transaction, and `run_purge` advances that row through two stages:

1. `tables_purged`: VACUUM FULL has copied the live rows to new files, and dropped the old files. Unlike
   TRUNCATE or ALTER TABLE, it keeps the rows that an older snapshot can see, so a running backup stays whole.
   The stage therefore waits until no snapshot is older than the erasure.
2. `complete`: every WAL segment from before that is removed, and orphaned relation files are empty. This
   needs a superuser and the data directory, so it runs on the embedded server only.

Each stage may be repeated after a crash.
"""

import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from psycopg.errors import LockNotAvailable
from sqlalchemy import Connection, Engine, exists, func, select, text, update
from sqlalchemy.exc import OperationalError

from scalebank.db.migrate import MIGRATION_LOCK
from scalebank.db.tables.datasets import DatasetChunk, Purge

_PURGE_LOCK = (0x5CA1E, 2)
_LOCK_TIMEOUT = "200ms"  # other statements on a table queue behind the purge while it waits for the lock
_RESPONSE_TABLES = ("dataset_chunk",)
_UPGRADE_TABLES = ("pg_statistic", "job")  # version 0.1.0 left responses and identifiers in these
_RELATION_FILE_NAME = re.compile(r"(\d+)(\.\d+)?")
_WAL_SEGMENT_NAME = "^[0-9A-F]{24}$"

# This backend's own xmin covers the running transactions of other databases, and prepared transactions.
_SELECT_UNBLOCKED_PURGES = text("""
    SELECT id, dataset_id FROM purge WHERE status = 'pending' AND age(xmin) > (
        SELECT max(age(horizon)) FROM (
            SELECT backend_xmin FROM pg_stat_activity WHERE datname = current_database() OR datname IS NULL
            UNION ALL SELECT xmin FROM pg_replication_slots
        ) AS horizons (horizon)
    )
""")
# VACUUM FULL sets relfrozenxid to the horizon that it used, and keeps no row that was deleted before it.
_SELECT_IS_REWRITTEN = text("""
    SELECT pg_relation_filenode(oid) <> :old_filenode
        AND age(relfrozenxid) < (SELECT min(age(xmin)) FROM purge WHERE id = ANY(:purge_ids))
    FROM pg_class WHERE oid = CAST(:table_name AS regclass)
""")
_SELECT_HAS_EXCLUSIVE_LOCK = text("""
    SELECT EXISTS (
        SELECT FROM pg_locks JOIN pg_database ON pg_database.oid = database
        WHERE datname = current_database() AND locktype = 'relation' AND mode = 'AccessExclusiveLock'
    )
""")


class PurgeError(RuntimeError):
    """A stage failed, and the purge keeps its previous status."""


def run_purge(engine: Engine, postgres_directory: Path | None) -> None:
    """Advance each purge as far as snapshots and locks allow. Another process's run makes this a no-op.

    Args:
        engine: The migrated database.
        postgres_directory: The embedded server's PGDATA, or None for an outside server.

    Raises:
        PurgeError: A stage could not be verified, or the disk has too little space for it.
    """
    unfinished = Purge.status != "complete" if postgres_directory else Purge.status == "pending"
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        if not connection.scalar(select(exists().where(unfinished))):
            return
        connection.detach()  # closing it then releases the advisory locks and discards the settings
        if not connection.scalar(select(func.pg_try_advisory_lock(*_PURGE_LOCK))):
            return
        connection.execute(select(func.set_config("lock_timeout", _LOCK_TIMEOUT, False)))
        connection.execute(select(func.set_config("statement_timeout", "0", False)))
        try:
            _purge_tables(connection, postgres_directory)
            if postgres_directory:
                _purge_files(connection, postgres_directory)
        except OperationalError as error:
            if not isinstance(error.orig, LockNotAvailable):
                raise


def _purge_tables(connection: Connection, postgres_directory: Path | None) -> None:
    purges = connection.execute(_SELECT_UNBLOCKED_PURGES).all()
    if not purges:
        return
    if postgres_directory:
        _check_free_space(connection, postgres_directory)
    purge_ids = [purge.id for purge in purges]
    includes_upgrade = any(purge.dataset_id is None for purge in purges)
    # The largest table comes last, so that a lock timeout never wastes its rewrite.
    for table_name in (*(_UPGRADE_TABLES if includes_upgrade else ()), *_RESPONSE_TABLES):
        _rewrite_table(connection, table_name, purge_ids)
    connection.execute(update(Purge).where(Purge.id.in_(purge_ids)).values(status="tables_purged"))


def _check_free_space(connection: Connection, postgres_directory: Path) -> None:
    """The rewrite stores the live responses once more, and again in the WAL. A full disk stops PostgreSQL."""
    required_bytes = 2 * (connection.scalar(select(func.sum(func.octet_length(DatasetChunk.data)))) or 0)
    if (free_bytes := shutil.disk_usage(postgres_directory).free) < required_bytes:
        raise PurgeError(
            f"The purge needs {required_bytes:,} free bytes in '{postgres_directory}'; found {free_bytes:,}."
        )


def _rewrite_table(connection: Connection, table_name: str, purge_ids: Sequence[int]) -> None:
    parameters = {"table_name": table_name, "purge_ids": purge_ids}
    old_filenode = connection.scalar(
        text("SELECT pg_relation_filenode(CAST(:table_name AS regclass))"), parameters
    )
    connection.execute(text(f"VACUUM FULL {table_name}"))
    if not connection.scalar(_SELECT_IS_REWRITTEN, {**parameters, "old_filenode": old_filenode}):
        raise PurgeError(
            f"VACUUM FULL kept deleted rows of table {table_name!r}. Check that this user owns the database "
            "and the table, and that no replication slot holds an old xmin."
        )


def _purge_files(connection: Connection, postgres_directory: Path) -> None:
    purge_ids = connection.scalars(select(Purge.id).where(Purge.status == "tables_purged")).all()
    if not purge_ids:
        return
    if connection.scalar(select(func.current_setting("wal_recycle"))) != "off":
        raise PurgeError(
            "PostgreSQL runs with wal_recycle=on. Stop every Scalebank command, and start again."
        )
    connection.execute(select(func.pg_advisory_lock_shared(*MIGRATION_LOCK)))
    orphaned_files = _find_orphaned_files(connection, postgres_directory)
    if orphaned_files is None:
        return
    _remove_wal_segments(connection)
    # After that checkpoint, neither a dirty buffer nor recovery can write to these files.
    for path in orphaned_files:
        with suppress(FileNotFoundError), path.open("r+b") as file:
            file.truncate()
            os.fsync(file.fileno())
    connection.execute(update(Purge).where(Purge.id.in_(purge_ids)).values(status="complete"))


def _find_orphaned_files(connection: Connection, postgres_directory: Path) -> list[Path] | None:
    """Return the files of no relation, which a crash during a table rewrite leaves behind.

    A transaction that creates a relation file holds an ACCESS EXCLUSIVE lock until its commit is visible.
    So if no such lock exists after the listing, `pg_class` has every listed file that is in use. If one
    does exist, the result is None.
    """
    database_oid = connection.scalar(text("SELECT oid FROM pg_database WHERE datname = current_database()"))
    paths = list((postgres_directory / "base" / str(database_oid)).iterdir())
    if connection.scalar(_SELECT_HAS_EXCLUSIVE_LOCK):
        return None
    filenodes = set(connection.scalars(text("SELECT pg_relation_filenode(oid) FROM pg_class")))
    return [
        path
        for path in paths
        if (match := _RELATION_FILE_NAME.fullmatch(path.name)) and int(match[1]) not in filenodes
    ]


def _remove_wal_segments(connection: Connection) -> None:
    """Remove every segment that exists now, including those recycled while `wal_recycle` was on.

    A recycled segment has a future name and its old content. A checkpoint removes it only after the insert
    position has passed it.
    """
    list_segments = text("SELECT name FROM pg_ls_waldir() WHERE name ~ :pattern").bindparams(
        pattern=_WAL_SEGMENT_NAME
    )
    old_segments = set(connection.scalars(list_segments))
    switched_segment = ""
    while switched_segment < max(old_segments):
        connection.execute(select(func.pg_current_xact_id()))  # pg_switch_wal skips a segment without records
        # The function returns the end of its record, which may be the first byte of the next segment.
        switched_segment = connection.scalars(text("SELECT pg_walfile_name(pg_switch_wal() - 1)")).one()
    connection.execute(text("CHECKPOINT"))
    if remaining_segments := old_segments.intersection(connection.scalars(list_segments)):
        raise PurgeError(
            f"A checkpoint kept WAL segment {min(remaining_segments)}. "
            "Check wal_keep_size, archive_mode and the replication slots."
        )
