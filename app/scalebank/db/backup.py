"""Backups, in the archive format of pg_dump."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy import Engine, inspect

from scalebank.db.engine import conninfo
from scalebank.db.migrate import read_server_version, require_data
from scalebank.db.programs import BIN_DIR_SETTING, find_program, read_major_version
from scalebank.errors import Conflict, Refusal

_PORTABLE = ("--no-owner", "--no-privileges", "--no-tablespaces")
# pg_restore always writes this line, which servers before PostgreSQL 17 refuse.
_TOO_NEW = b"SET transaction_timeout = 0;\n"


def back_up(url: str, engine: Engine, file: Path, bin_directory: Path | None = None) -> None:
    """One consistent snapshot, while the server runs. The file appears only when it is whole."""
    if file.exists():
        raise Conflict("file_exists", f"'{file}' exists, and a backup replaces no file. Choose another name.")
    if not file.parent.is_dir():
        raise Refusal("backup_failed", f"There is no folder '{file.parent}'. Make it, or choose another.")
    require_data(engine)
    pg_dump = find_program("pg_dump", bin_directory)
    _check_dump_version(pg_dump, engine)
    with (
        _prepare_connection(url) as (target, environment),
        tempfile.TemporaryDirectory(dir=file.parent, prefix=f".{file.name}.") as folder,
    ):
        partial = Path(folder, "partial")
        partial.touch(mode=0o600)
        command = [str(pg_dump), "--format=custom", f"--file={partial}", *_PORTABLE, target]
        done = subprocess.run(command, env=environment, capture_output=True, check=False)
        if done.returncode:
            raise Refusal("backup_failed", f"No backup was written. {done.stderr.decode(errors='replace')}")
        partial.rename(file)


def restore(url: str, engine: Engine, file: Path, bin_directory: Path | None = None) -> None:
    """All of the backup or, on any failure, none of it."""
    if inspect(engine).get_table_names():
        raise Conflict(
            "database_not_empty",
            "This database already has tables, and a restore replaces none. "
            "Name an empty one with SCALEBANK_DATABASE_URL, or a new folder with SCALEBANK_DATA_DIR.",
        )
    # The script has its own BEGIN and COMMIT, so one that breaks off commits nothing.
    read = [str(find_program("pg_restore", bin_directory)), "--file=-", "--single-transaction", *_PORTABLE]
    write = [
        str(find_program("psql", bin_directory)),
        "--no-psqlrc",
        "--set=ON_ERROR_STOP=1",
        "--set=VERBOSITY=terse",
    ]
    with (
        _prepare_connection(url) as (target, environment),
        file.open("rb") as archive,
        tempfile.TemporaryFile() as errors,
    ):
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        with (
            suppress(BrokenPipeError),
            subprocess.Popen(read, stdin=archive, stdout=pipe, stderr=errors) as reader,
            subprocess.Popen(
                [*write, target], env=environment, stdin=pipe, stdout=nowhere, stderr=errors
            ) as writer,
        ):
            assert reader.stdout is not None
            assert writer.stdin is not None
            writer.stdin.writelines(line for line in reader.stdout if line != _TOO_NEW)
        if reader.wait() or writer.wait():
            errors.seek(0)
            reason = errors.read(2000).decode(errors="replace").strip()
            if "unsupported version" in reason:
                reason += f". A newer pg_dump wrote it: set {BIN_DIR_SETTING} to that version's programs."
            raise Refusal("restore_failed", f"Nothing was restored from '{file}'. {reason}")


def _check_dump_version(pg_dump: Path, engine: Engine) -> None:
    with engine.connect() as connection:
        server_version = read_server_version(connection)
    if (program_version := read_major_version(pg_dump)) < server_version:
        raise Refusal(
            "backup_failed",
            f"No backup was written. The server is PostgreSQL {server_version}, which pg_dump "
            f"{program_version} cannot read. Set {BIN_DIR_SETTING} to the programs of PostgreSQL "
            f"{server_version} or later.",
        )


@contextmanager
def _prepare_connection(url: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield the option that names the database, and an environment with the secrets of `url`.

    Any user can read a command's options. `sslpassword` has no variable, so it goes in a service file.
    """
    parts, environment = conninfo_to_dict(conninfo(url)), dict(os.environ)
    if "password" in parts:
        environment["PGPASSWORD"] = str(parts.pop("password"))
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as service_file:
        if "sslpassword" in parts:
            print(f"[scalebank]\nsslpassword={parts.pop('sslpassword')}", file=service_file, flush=True)
            environment |= {"PGSERVICEFILE": service_file.name, "PGSERVICE": "scalebank"}
        yield f"--dbname={make_conninfo('', **parts)}", environment
