"""A paused database and full disks, on a server with an embedded PostgreSQL and two small tmpfs mounts."""

import errno
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import psycopg
import pytest
from sqlalchemy.exc import OperationalError

from scalebank.db.embedded import Postgres
from scalebank.db.engine import open_engine, sessions_on
from scalebank.services import disk_space
from tests.api.test_plumbing import application
from tests.programme import Bank, pool, responses
from tests.servers import eventually, serving


@pytest.fixture(scope="module")
def mounts(tmp_path_factory):
    """The data and temporary directories, and the reason why they are not mounts, if they are not."""
    root, failure = tmp_path_factory.mktemp("disks"), None
    with ExitStack() as stack:
        for name, size in (("data", "128m"), ("tmp", "16m")):
            (root / name).mkdir()
            command = ["mount", "-t", "tmpfs", "-o", f"size={size},mode=700", "tmpfs", root / name]
            result = subprocess.run(command, capture_output=True, text=True)
            if result.returncode:
                failure = f"cannot mount a tmpfs: {result.stderr.strip()}"
            else:
                stack.callback(subprocess.run, ["umount", "--lazy", root / name], check=True)
        yield root, failure


@pytest.fixture
def mount_root(mounts):
    root, failure = mounts
    if failure:
        pytest.skip(failure)
    return root


@pytest.fixture(scope="module")
def server(mounts):
    with ExitStack() as stack:
        with pytest.MonkeyPatch.context() as monkeypatch:
            if mounts[1] is None:
                monkeypatch.setenv("TMPDIR", str(mounts[0] / "tmp"))
            server = stack.enter_context(serving(mounts[0]))
        yield server


@pytest.fixture
def bank(server):
    with server.client() as client:
        yield Bank(client)


@contextmanager
def fill_disk(directory):
    path = directory / "filler"
    try:
        with path.open("wb", buffering=0) as file, pytest.raises(OSError) as raised:  # noqa: PT011, PT012
            for _ in range(200):
                file.write(bytes(1 << 20))
        assert raised.value.errno == errno.ENOSPC
        yield
    finally:
        path.unlink()


@contextmanager
def pause_processes(pids):
    with ExitStack() as stack:
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
            stack.callback(os.kill, pid, signal.SIGCONT)
        yield


def get_problem(response):
    return response.status_code, response.json().get("code")


def upload_file(bank, data):
    return bank.api.post(bank.url("/datasets"), data={"key": "upload"}, files={"file": ("input", data)})


def test_readiness_times_out_while_the_database_is_paused(server, bank):
    with (
        psycopg.connect(Postgres(server.folder / "data").url) as connection,
        ThreadPoolExecutor(30) as threads,
    ):
        backend_pids = [pid for (pid,) in connection.execute("SELECT pid FROM pg_stat_activity")]
        with pause_processes([server.postmaster(), *backend_pids]):
            probes = list(threads.map(lambda _: bank.api.get("/health", timeout=20), range(30)))
            assert bank.api.get("/health/live").status_code == 200
    assert set(map(get_problem, probes)) == {(503, "database_unavailable")}
    eventually(lambda: bank.api.get("/health").is_success)


def test_full_temporary_directory_is_named_and_small_requests_continue(mount_root, server, bank):
    data, api_pids = responses(pool(30), 1, persons=40_000), server.children("api")
    paths = [path for path in bank.api.get("/openapi.json").json()["paths"] if "{" in path]
    with fill_disk(mount_root / "tmp"), server.client("") as anonymous:
        health, upload = bank.api.get("/health"), upload_file(bank, data)
        # Each route and status is a new series in the memory-mapped file of metrics.
        assert {anonymous.get(path).status_code for path in paths} <= {401, 404, 405}
        assert bank.get("/datasets")["results"] == []
    assert (get_problem(health), get_problem(upload)) == ((503, "disk_full"), (507, "disk_full"))
    assert all("temporary directory" in response.json()["detail"] for response in (health, upload))
    assert server.children("api") == api_pids
    assert (bank.api.get("/health").status_code, upload_file(bank, data).status_code) == (200, 201)


def test_full_database_disk_is_named_by_readiness_uploads_and_jobs(mount_root, server, bank):
    bank.form("/datasets", responses(pool(60), 1, persons=500), key="wave")
    data = responses(pool(30), 2, persons=40_000)
    with ExitStack() as stack:
        with pause_processes(server.children("long")):
            accepted = bank.post("/calibrations", key="wave", datasets=["wave"])
            stack.enter_context(fill_disk(mount_root / "data"))
        job = bank.ended(accepted)
        health, upload = bank.api.get("/health"), upload_file(bank, data)
    assert (get_problem(health), get_problem(upload)) == ((503, "disk_full"), (507, "disk_full"))
    assert (job["status"], job["error"]["code"], job["attempts"]) == ("failed", "disk_full", 1)
    assert all("database" in problem["detail"] for problem in (health.json(), upload.json(), job["error"]))
    assert (bank.api.get("/health").status_code, upload_file(bank, data).status_code) == (200, 201)
    bank.finish(bank.post("/calibrations", key="wave", datasets=["wave"]))


def test_full_disk_is_named_when_the_embedded_database_is_down(mount_root, monkeypatch, tmp_path):
    monkeypatch.setenv("SCALEBANK_DATA_DIR", str(mount_root / "tmp"))
    with application(f"postgresql:///none?host={tmp_path}") as (_, client), fill_disk(mount_root / "tmp"):
        assert get_problem(client.get("/health")) == (503, "disk_full")
        assert get_problem(client.get("/v1/banks")) == (507, "disk_full")


def test_probe_finds_a_full_disk_through_a_connection_alone(mount_root, server):
    """This is all that readiness can do for an outside server."""
    engine = open_engine(Postgres(server.folder / "data").url)
    with ExitStack() as stack:
        stack.callback(engine.dispose)
        session = stack.enter_context(sessions_on(engine)())
        disk_space.probe_database_disk(session)
        with fill_disk(mount_root / "data"), pytest.raises(OperationalError) as raised:
            disk_space.probe_database_disk(session)
    assert disk_space.find_disk_full_error(raised.value).code == "disk_full"
