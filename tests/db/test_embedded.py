import os
import shutil
import signal
import stat
from pathlib import Path

import psycopg
import pytest

from scalebank.db import embedded
from scalebank.errors import Refusal
from tests.servers import eventually


def ask(postgres, query):
    with psycopg.connect(postgres.url) as connection:
        return connection.execute(query).fetchone()[0]


def postmaster(postgres):
    return int((postgres.data / "postmaster.pid").read_text().split()[0])


def test_life_of_a_server_under_a_long_private_path_with_spaces(tmp_path):
    tmp_path.chmod(0o700)
    folder = tmp_path / ("a long name, 100% " * 8) / "data"
    with embedded.running(folder) as first:
        assert ask(first, "SHOW listen_addresses") == ""
        sockets = Path(ask(first, "SHOW unix_socket_directories"))
        assert {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path, folder, sockets)} == {0o700}
        with psycopg.connect(first.url) as connection:
            connection.execute("CREATE TABLE kept AS SELECT 7 AS n")

        with embedded.running(folder) as second:
            assert postmaster(second) == postmaster(first)
        assert ask(first, "SELECT n FROM kept") == 7, "only the last to leave stops it"

        os.kill(postmaster(first), signal.SIGKILL)
        eventually(lambda: not first._listens())
        first.ensure_running()
        assert ask(first, "SELECT n FROM kept") == 7

        shutil.rmtree(sockets)
        first.ensure_running()
        assert ask(first, "SELECT n FROM kept") == 7

    assert not (first.data / "postmaster.pid").exists()
    assert not sockets.exists()

    with embedded.running(folder) as again:
        assert ask(again, "SELECT n FROM kept") == 7


def test_data_of_another_major_version_is_left_alone(tmp_path):
    (tmp_path / "postgres").mkdir()
    (tmp_path / "postgres" / "PG_VERSION").write_text("16\n")
    with pytest.raises(Refusal, match="SCALEBANK_POSTGRES_BIN_DIR") as error, embedded.running(tmp_path):
        pass
    assert error.value.code == "database_version"
    assert [path.name for path in (tmp_path / "postgres").iterdir()] == ["PG_VERSION"]
