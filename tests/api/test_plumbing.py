"""What every route gets from the route class and the middleware, seen over HTTP on routes made to fail."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Annotated

import httpx
import pytest
import uvicorn
from fastapi import Form, UploadFile
from fastapi.routing import APIRoute, iter_route_contexts
from sqlalchemy import BigInteger, cast, select, text

from scalebank import limits
from scalebank.api.app import create_app
from scalebank.api.dependencies import Calling
from scalebank.api.routing import Route, router_for
from scalebank.contract.base import Request
from scalebank.services import jobs
from scalebank.settings import Settings
from tests.servers import eventually
from tests.worker.handlers import submit

probes = router_for("probes")
JSON = {"Content-Type": "application/json"}


class Note(Request):
    text: str = ""
    number: float = 0


@probes.post("/echo")
def echo(call: Calling, body: Note) -> Note:
    return body


@probes.post("/upload")
def upload(call: Calling, key: Annotated[str, Form()], file: UploadFile) -> int:
    return len(file.file.read())


@probes.get("/number/{number}")
def number(call: Calling, number: int) -> int:
    return call.session.scalar(select(cast(number, BigInteger)))


@probes.post("/fail-at-commit", status_code=201)
def fail_at_commit(call: Calling) -> None:
    call.session.execute(text("CREATE TABLE late (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)"))
    call.session.execute(text("INSERT INTO late VALUES (1), (1)"))


@contextmanager
def application(url):
    app = create_app(Settings(admin_token="admin", monitoring_token="monitor"), url)
    app.include_router(probes)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener.dup()],))
        thread.start()
        headers = {"Authorization": "Bearer admin"}
        try:
            with httpx.Client(base_url=address, headers=headers, timeout=60, trust_env=False) as client:
                yield app, client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def running(new_database):
    with new_database() as url, application(url) as pair:
        yield pair


@pytest.fixture
def client(running):
    return running[1]


def problem(response):
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == response.status_code
    return response.status_code, response.json()["code"]


def test_only_health_and_sign_in_are_open(running):
    routes = iter_route_contexts(running[0].routes)
    api = [each for each in routes if isinstance(each.original_route, APIRoute) and each.include_in_schema]
    unguarded = {each.path for each in api if not isinstance(each.original_route, Route)}
    assert unguarded == {"/health", "/health/live", "/v1/sign-in", "/v1/sign-in/link"}


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b'{"number": NaN}', "invalid_json"),
        (b'{"number": 1e999}', "invalid_request"),
        (b'{"text": "\\ud800"}', "invalid_json"),
        (b'{"text": "\xff"}', "invalid_json"),
        (b'{"text": "a\\u0000"}', "invalid_text"),
        (b'{"text": "\\\\\\u0000"}', "invalid_text"),
        (b'{"text": ', "invalid_json"),
        (b'{"text": "one", "text": "two"}', "invalid_json"),
        (b"[" * 5000, "invalid_json"),
        (b'{"txet": ""}', "invalid_request"),
        (b"", "invalid_request"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_json(client, body, code):
    assert problem(client.post("/echo", content=body, headers=JSON)) == (422, code)


@pytest.mark.parametrize("value", ["\\u0000", "\\" * 100_000 + "x\\u0000", "é😀"], ids=len)
def test_odd_but_good_text_passes(client, value):
    assert client.post("/echo", json={"text": value}).json()["text"] == value


def test_a_malformed_request_names_the_field(client):
    answer = client.post("/echo", json={"number": "many"}).json()
    assert [fault["field"] for fault in answer["errors"]] == ["body.number"]
    assert "body.number" in answer["detail"]


def test_other_refusals(client):
    assert problem(client.get("/nowhere")) == (404, "not_found")
    assert problem(wrong := client.get("/echo")) == (405, "method_not_allowed")
    assert wrong.headers["allow"] == "POST"
    assert problem(client.post("/echo", data={"text": "a"})) == (415, "unsupported_media_type")
    assert problem(client.get("/v1/banks/a%00/jobs")) == (422, "invalid_text")
    assert problem(client.get(f"/number/{10**30}")) == (422, "invalid_request")
    assert problem(client.post("/upload", data={"key": "\0"}, files={"file": b"x"})) == (422, "invalid_text")
    broken = {"Content-Type": "multipart/form-data; boundary=b"}
    assert problem(client.post("/upload", content=b"junk", headers=broken)) == (400, "bad_request")


def test_a_commit_that_fails_is_no_success(client):
    response = client.post("/fail-at-commit", headers={"X-Request-Id": "abc-1"})
    assert problem(response) == (500, "internal_error")
    assert response.headers["x-request-id"] == "abc-1"
    assert "abc-1" in response.text
    assert "late" not in response.text


@pytest.mark.parametrize(
    ("path", "token", "size", "status"),
    [
        ("/upload", "wrong", limits.UPLOAD_BYTES, 401),
        ("/upload", "admin", 2 * limits.UPLOAD_BYTES, 413),
        ("/echo", "admin", limits.JSON_BODY_BYTES + 1, 413),
        ("/v1/sign-in", "admin", limits.ANONYMOUS_BODY_BYTES + 1, 413),
    ],
)
def test_refused_before_any_of_the_body_is_sent(client, path, token, size, status):
    head = [f"POST {path} HTTP/1.1", "Host: localhost", f"Authorization: Bearer {token}"]
    head += ["Content-Type: multipart/form-data; boundary=b", f"Content-Length: {size}", "", ""]
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30) as connection:
        connection.sendall("\r\n".join(head).encode())
        assert int(connection.recv(100).split()[1]) == status


def test_a_body_of_unstated_length_is_limited_too(client):
    chunks = (b" " * 1024 for _ in range(limits.ANONYMOUS_BODY_BYTES // 1024 + 1))
    assert problem(client.post("/v1/sign-in", content=chunks, headers=JSON)) == (413, "limit_exceeded")
    assert client.post("/upload", data={"key": "k"}, files={"file": bytes(3 << 20)}).json() == 3 << 20


def test_without_a_database_it_is_alive_but_not_ready(tmp_path):
    with application(f"postgresql:///none?host={tmp_path}") as (_, client):
        assert client.get("/health/live").status_code == 200
        assert problem(client.get("/health")) == (503, "database_unavailable")
        assert problem(client.get("/v1/me", headers={"Authorization": "Bearer x"})) == (
            503,
            "database_unavailable",
        )


def test_waiting_for_a_job_holds_no_thread_and_no_connection(running):
    app, client = running
    shared = app.state.shared
    job_id = submit(shared.sessions, "never")
    started = time.monotonic()
    assert client.get(f"/v1/jobs/{job_id}?wait=0.2").json()["status"] == "queued"
    assert time.monotonic() - started >= 0.2
    with ThreadPoolExecutor(50) as pool:
        waiting = [pool.submit(client.get, f"/v1/jobs/{job_id}?wait=50") for _ in range(50)]
        eventually(lambda: len(shared._watchers) == 50 and shared.engine.pool.checkedout() == 0)
        assert client.get("/v1/banks/math/jobs?status=queued").json()["results"][0]["id"] == job_id
        events = list(shared._watchers)
        with shared.sessions.begin() as session:
            jobs.end(session, job_id, "cancelled")
        assert {answer.result().json()["status"] for answer in waiting} == {"cancelled"}
    assert any(event.is_set() for event in events), "the database's notice wakes them"


def test_metrics_need_the_monitoring_token_which_opens_nothing_else(client):
    monitor = {"Authorization": "Bearer monitor"}
    assert 'scalebank_jobs{queue="long",status="running"} 0' in client.get("/metrics", headers=monitor).text
    assert problem(client.get("/metrics", headers={"Authorization": ""})) == (401, "missing_token")
    assert problem(client.get("/v1/people", headers=monitor)) == (403, "forbidden")


def test_the_description_has_problems_and_needs_no_other_host(client):
    schema = client.get("/openapi.json").json()
    operations = [operation for path in schema["paths"].values() for operation in path.values()]
    assert len({operation["operationId"] for operation in operations}) == len(operations)
    assert all("application/problem+json" in each["responses"]["4XX"]["content"] for each in operations)
    assert "code" in schema["components"]["schemas"]["Problem"]["required"]
    assert "https://" not in client.get("/docs").text
