import os
import socket
import subprocess

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from scalebank.db import backup, embedded
from scalebank.db.engine import open_engine
from scalebank.errors import Refusal
from tests.db.certificates import create_certificate
from tests.servers import SCALEBANK, environment


@pytest.fixture
def tls_url(tmp_path):
    """A loopback server that accepts only TLS connections with a password."""
    with embedded.running(tmp_path / "data") as postgres:
        certificate, key = create_certificate(postgres.data)
        for path in (certificate, key):
            os.chown(path, postgres.data.stat().st_uid, -1)
        with psycopg.connect(postgres.url, autocommit=True) as connection:
            connection.execute("ALTER ROLE scalebank PASSWORD 'secret'")
            connection.execute("CREATE DATABASE restored")
    (postgres.data / "pg_hba.conf").write_text("hostssl all all 127.0.0.1/32 scram-sha-256\n")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    options = f"--ssl=on --listen_addresses=127.0.0.1 --port={port} --unix_socket_directories="
    assert postgres._run("pg_ctl", "start", f"--options={options}").wait() == 0
    yield make_conninfo(
        f"postgresql://scalebank:secret@127.0.0.1:{port}/postgres",
        sslmode="verify-full",
        sslrootcert=str(certificate),
    )
    postgres._run("pg_ctl", "stop").wait()


def test_backup_and_restore_work_over_verified_tls(tls_url, tmp_path):
    with pytest.raises(psycopg.OperationalError, match=r"pg_hba\.conf"):
        psycopg.connect(tls_url, sslmode="disable")
    with psycopg.connect(tls_url) as connection:
        connection.execute("CREATE TABLE alembic_version AS SELECT '0001' AS version_num")
    restored_url = make_conninfo(tls_url, dbname="restored")
    for operation, url in [(backup.back_up, tls_url), (backup.restore, restored_url)]:
        engine = open_engine(url)
        operation(url, engine, tmp_path / "backup.dump")
        engine.dispose()
    with psycopg.connect(restored_url) as connection:
        assert connection.execute("TABLE alembic_version").fetchall() == [("0001",)]


def test_backup_of_newer_server_names_the_setting(database_url, tmp_path):
    (tmp_path / "pg_dump").write_text("#!/bin/sh\necho 'pg_dump (PostgreSQL) 14.2'\n")
    (tmp_path / "pg_dump").chmod(0o755)
    variables = environment(database_url=database_url, postgres_bin_dir=tmp_path)
    command = [SCALEBANK, "backup", tmp_path / "backup.dump"]
    result = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert result.returncode == 1
    assert "backup_failed" in result.stderr
    assert "SCALEBANK_POSTGRES_BIN_DIR" in result.stderr
    assert not (tmp_path / "backup.dump").exists()


def test_restore_of_newer_archive_names_the_setting(new_database, tmp_path):
    (tmp_path / "backup.dump").write_bytes(b"PGDMP\x01\x63\x00\x04\x08\x01" + bytes(100))  # format 1.99
    with new_database("template0") as url:
        engine = open_engine(url)
        with pytest.raises(Refusal, match="SCALEBANK_POSTGRES_BIN_DIR") as error:
            backup.restore(url, engine, tmp_path / "backup.dump")
        engine.dispose()
    assert error.value.code == "restore_failed"


def test_secrets_of_the_url_are_not_command_arguments(database_url, engine, tmp_path):
    script = """echo "pg_dump (PostgreSQL) 99.0"; echo "$@" > "$0.arguments"
cat "$PGSERVICEFILE" > "$0.service" """
    (tmp_path / "pg_dump").write_text(f"#!/bin/sh\n{script}\nexit 0\n")
    (tmp_path / "pg_dump").chmod(0o755)
    url = make_conninfo(database_url, password="first-secret", sslpassword="second-secret")
    backup.back_up(url, engine, tmp_path / "backup.dump", tmp_path)
    arguments = (tmp_path / "pg_dump.arguments").read_text()
    assert ("--dbname" in arguments, "-secret" in arguments) == (True, False)
    assert "sslpassword=second-secret" in (tmp_path / "pg_dump.service").read_text()
