"""Expensive requests run in child processes, whose failures affect no other request."""

import os
import resource
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from scalebank import limits
from tests import large_inputs
from tests.console.visitor import Visitor
from tests.programme import Bank, parameters, pool, responses
from tests.servers import alive, eventually, serving

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit and /proc")

MEMORY_LIMIT_BYTES = 900 << 20
ITEMS = pool(10)
ITEM_NAMES = [item.item for item in ITEMS]
JSON_HEADERS = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def server(new_database, tmp_path_factory):
    directory = tmp_path_factory.mktemp("isolation")
    with new_database() as url, serving(directory, "--workers", "0", database_url=url) as server:
        resource.prlimit(server.children("api")[0], resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES,) * 2)
        yield server


@pytest.fixture(scope="module")
def bank(server):
    with server.client() as client:
        bank = Bank(client)
        bank.form("/calibrations/import", parameters(ITEMS), key="base", exact="true")
        bank.post("/metrics", key="math", base="base")
        yield bank


def list_child_pids(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def list_request_pids(server):
    (fork_server_pid,) = list_child_pids(server.children("api")[-1])
    return list_child_pids(fork_server_pid)


def kill_request_processes(server, signal_number=signal.SIGKILL):
    pids = list_request_pids(server)
    for pid in pids:
        os.kill(pid, signal_number)
    eventually(lambda: not any(map(alive, pids)))


def upload_file(bank, data, key="upload"):
    return bank.api.post(bank.url("/datasets"), data={"key": key}, files={"file": ("input", data)})


def post_batch(bank, body, **headers):
    return bank.api.post(bank.url("/scores"), content=body, headers=JSON_HEADERS | headers)


def get_problem(response):
    return response.status_code, response.json()["code"]


@pytest.mark.parametrize(
    "build_file",
    [
        large_inputs.build_stray_cell_workbook,
        large_inputs.build_workbook_without_cell_addresses,
        large_inputs.build_shared_string_workbook,
        lambda: large_inputs.build_parquet(4_900_000, 100),
        lambda: large_inputs.build_parquet(50_000_000, 1),
    ],
    ids=["stray cell", "native abort", "shared string", "Parquet cells", "Parquet rows"],
)
def test_file_that_exceeds_memory_gets_413_and_the_api_process_survives(server, bank, build_file):
    api_pids = server.children("api")
    assert get_problem(upload_file(bank, build_file())) == (413, "limit_exceeded")
    assert upload_file(bank, responses(ITEMS, 1, persons=50)).status_code == 201
    assert server.children("api") == api_pids


def test_console_upload_that_aborts_its_reader_gets_a_413_page(server, bank):
    visitor = Visitor.signed_in(server, bank.api, bank, "analyst")
    files = {"file": ("input.xlsx", large_inputs.build_workbook_without_cell_addresses())}
    page = visitor.send(f"/banks/{bank.key}/upload", "Preview", files=files, key="console")
    assert page.status == 413
    assert "SCALEBANK_REQUEST_MEMORY_MIB" in page.text


def test_json_body_that_exceeds_memory_gets_413(bank):
    body = b'{"persons": [' + b"{}," * 15_000_000 + b"{}]}"
    assert get_problem(post_batch(bank, body)) == (413, "limit_exceeded")


def test_large_invalid_batch_is_rejected_with_its_first_error(server, bank):
    response = post_batch(bank, large_inputs.build_batch(100_000, ITEM_NAMES, "A"), **{"X-Request-Id": "r1"})
    assert get_problem(response) == (422, "invalid_request")
    assert [error["field"] for error in response.json()["errors"]] == ["body.persons.0.responses.I00"]
    assert response.headers.get_list("x-request-id") == ["r1"]
    entries = eventually(lambda: [entry for entry in server.events("request") if entry["request_id"] == "r1"])
    assert [(entry["code"], entry["actor"]) for entry in entries] == [("invalid_request", "operator")]


def test_only_expensive_requests_use_a_child_and_get_the_same_scores(server, bank):
    def count_live_children():
        return sum(map(alive, list_request_pids(server)))

    kill_request_processes(server)
    small_body = large_inputs.build_batch(1, ITEM_NAMES, 1)
    (expected,) = post_batch(bank, iter([small_body[:9], small_body[9:]])).json()["scores"]
    assert count_live_children() == 0

    scores = post_batch(bank, iter([large_inputs.build_batch(5000, ITEM_NAMES, 1)])).json()["scores"]
    assert [score["theta"] for score in scores] == pytest.approx([expected["theta"]] * 5000)
    assert count_live_children() == 1

    kill_request_processes(server)
    simulated = bank.api.post(bank.url("/simulations"), json={"scale": "math", "persons": 20})
    assert (len(simulated.text.splitlines()), count_live_children()) == (21, 1)


def test_only_a_large_release_or_calibration_is_served_by_a_child(server, bank):
    def get_with_child_count(path, **headers):
        kill_request_processes(server)
        response = bank.api.get(bank.url(path), headers=headers)
        return response, sum(map(alive, list_request_pids(server)))

    item_count = limits.INLINE_ITEMS + 1
    rows = "".join(f"L{index},2pl,1,0\n" for index in range(item_count))
    bank.form("/calibrations/import", f"item,model,a,b\n{rows}".encode(), key="large", exact="true", D="1")
    bank.post("/metrics", key="reading", base="large")
    for path, expected in {
        "/calibrations/base": (len(ITEMS), 0),
        "/metrics/math/releases/1": (len(ITEMS), 0),
        "/calibrations/large": (item_count, 1),
        "/metrics/reading/releases/1": (item_count, 1),
    }.items():
        response, child_count = get_with_child_count(path)
        assert (len(response.json()["items"]), child_count) == expected
    unchanged, child_count = get_with_child_count(path, **{"If-None-Match": response.headers["ETag"]})
    assert (unchanged.status_code, child_count) == (304, 0)


@pytest.mark.parametrize(
    ("signal_number", "expected"),
    [
        (signal.SIGSEGV, (500, "internal_error")),
        (signal.SIGKILL, (503, "request_interrupted")),
        (signal.SIGALRM, (413, "limit_exceeded")),
    ],
)
def test_child_that_dies_fails_only_its_own_request_and_stores_nothing(server, bank, signal_number, expected):
    with psycopg.connect(server.database_url) as database, ThreadPoolExecutor() as threads:
        database.execute("SELECT FROM bank FOR NO KEY UPDATE")
        upload = threads.submit(upload_file, bank, responses(ITEMS, 2, persons=50), "interrupted")
        eventually(lambda: database.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone()[0])
        assert bank.score({"I00": 1})["scores"][0]["answered"] == 1
        kill_request_processes(server, signal_number)
        assert get_problem(upload.result()) == expected
    assert bank.api.get(bank.url("/datasets/interrupted")).status_code == 404


def test_children_end_with_the_api_process_which_is_replaced_if_its_fork_server_dies(server, bank):
    data = responses(ITEMS, 1, persons=50)
    assert upload_file(bank, data).status_code == 201
    api_pid = server.children("api")[-1]
    descendant_pids = list_child_pids(api_pid) + list_request_pids(server)
    os.kill(api_pid, signal.SIGKILL)
    eventually(lambda: not any(map(alive, descendant_pids)) and server.children("api")[-1] != api_pid)

    api_pid = server.children("api")[-1]
    with server.client() as client:
        assert client.get("/health").status_code == 200
        os.kill(list_child_pids(api_pid)[0], signal.SIGKILL)
        assert upload_file(Bank(client, bank.key), data).status_code == 500
    eventually(lambda: server.children("api")[-1] != api_pid)
    with server.client() as client:
        assert upload_file(Bank(client, bank.key), data).status_code == 201
