"""Detecting a full disk, and naming which one it is."""

import errno
import shutil
import tempfile
from pathlib import Path
from typing import Literal

import psycopg
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from scalebank.errors import DiskFullError
from scalebank.settings import Settings

_MIN_TEMPORARY_BYTES = 1 << 20
_MIN_DATABASE_BYTES = 16 << 20  # one WAL segment: PostgreSQL shuts down if it cannot create the next
_LOCATIONS = {"database": "the database", "temporary": "the server's temporary directory"}


def build_disk_full_error(disk: Literal["database", "temporary"]) -> DiskFullError:
    message = f"The disk of {_LOCATIONS[disk]} is full. Ask the operator to free space, then try again."
    return DiskFullError("disk_full", message)


def find_disk_full_error(error: BaseException) -> DiskFullError | None:
    """Return the `DiskFullError` that describes `error`, or None if `error` does not report a full disk."""
    cause = error.orig if isinstance(error, DBAPIError) else error
    if isinstance(cause, psycopg.errors.DiskFull):
        return build_disk_full_error("database")
    # The API and the workers write no files outside the temporary directory.
    if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
        return build_disk_full_error("temporary")
    return None


def is_temporary_disk_full() -> bool:
    return _is_disk_full(Path(tempfile.gettempdir()), _MIN_TEMPORARY_BYTES)


def is_embedded_disk_full(settings: Settings) -> bool:
    """This needs no connection, so it also explains a database that a full disk has shut down."""
    return settings.database_url is None and _is_disk_full(settings.data_dir, _MIN_DATABASE_BYTES)


def _is_disk_full(directory: Path, min_free_bytes: int) -> bool:
    return directory.exists() and shutil.disk_usage(directory).free < min_free_bytes


def probe_database_disk(session: Session) -> None:
    """Make PostgreSQL write a temporary file of 1 MB, which raises `DiskFull` if it cannot.

    PostgreSQL does not report its free space. A function's rows spill to disk past `work_mem`, which needs no
    privilege and writes no WAL.
    """
    session.execute(text("SET LOCAL work_mem = '64kB'"))
    try:
        session.execute(text("SELECT count(*) FROM unnest(array_fill(repeat('x', 1000), ARRAY[1000]))"))
    except DBAPIError as error:
        if not isinstance(error.orig, psycopg.errors.ConfigurationLimitExceeded):  # temp_file_limit
            raise
