"""Waves in one request, the change feed, webhooks and the periodic audit."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import httpx
import pytest
from standardwebhooks import Webhook

from scalebank.db.engine import open_engine, sessions_on
from scalebank.errors import Refusal
from scalebank.services import destinations, findings
from tests.programme import Bank, Refused, drifted, responses
from tests.servers import eventually, serving


@pytest.fixture
def receiver():
    """A platform on loopback that fails its first request."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append((self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers)))
            self.send_response(204 if len(received) > 1 else 503)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as listener:
        Thread(target=listener.serve_forever, daemon=True).start()
        yield f"http://localhost:{listener.server_port}/hook", received
        listener.shutdown()


def wave(bank, key, content):
    bank.finish(bank.form("/waves", content, key=key, metric="math"))
    return bank.get(f"/links/{key}")


def test_a_clean_wave_becomes_a_release_and_a_drifted_one_waits(tmp_path, database_url, receiver, items):
    url, received = receiver
    with (
        serving(tmp_path, database_url=database_url, allow_private_webhooks=1) as server,
        server.client() as api,
    ):
        bank = Bank(api)
        bank.found(items[:20])
        bank.policy(automatic=True)
        secret = bank.post("/webhooks", key="platform", url=url, kinds=["release.published"])["secret"]

        clean = wave(bank, "clean", responses(items[4:30], 2, mean=0.3))
        assert (clean["status"], clean["release"], clean["actions"][0]["actor"]) == ("approved", 2, "policy")
        eventually(lambda: len(bank.get("/webhooks/platform/deliveries")["results"]) == 2)
        failed, delivered = (Webhook(secret).verify(*request) for request in received)
        assert failed == delivered
        assert (delivered["type"], delivered["data"]["details"]["content_hash"]) == (
            "release.published",
            bank.release()["content_hash"],
        )
        assert received[0][1]["webhook-id"] == received[1][1]["webhook-id"]

        held = wave(bank, "drifted", responses(drifted(items[14:40], I16=0.7), 3))
        assert (held["status"], bank.release()["release"]) == ("proposed", 2)
        assert "'I16' have no decision" in held["actions"][0]["reason"]


def test_a_wave_waits_unless_the_policy_is_on_and_it_could_have_found_drift(founded, items):
    content = responses(items[4:30], 2)
    assert "leaves every approval to a person" in wave(founded, "first", content)["actions"][0]["reason"]
    assert wave(founded, "first", content)["revision"] == 1, "a repeat is harmless"
    founded.policy(automatic=True, error_budget=1)
    small = wave(founded, "small", responses(items[4:30], 3, persons=150))
    assert "could have missed a drift" in small["actions"][0]["reason"]
    assert not any(
        {"flagged", "reason"} & set(each["details"]) for each in founded.get("/changes")["results"]
    )
    assert "needs 10" in wave(founded, "short", responses(items[14:30], 4))["actions"][0]["reason"]


def test_a_wave_that_cannot_be_linked_stores_nothing(founded, items):
    events = founded.events()
    with pytest.raises(Refused, match="422 no_common_items"):
        founded.form("/waves", responses(items[30:50], 2), key="apart", metric="math")
    assert founded.events() == events


def test_the_feed_skips_nothing_under_concurrent_writers(server, founded):
    def write(writer):
        with server.client() as api:
            for number in range(10):
                Bank(api, founded.key).post(
                    "/reporting-scales", key=f"s{writer}-{number}", metric="math", intercept=0, slope=1
                )

    cursor, seen = founded.get("/changes")["cursor"], []
    with ThreadPoolExecutor() as threads:
        writers = [threads.submit(write, writer) for writer in range(4)]
        while (
            not (ended := all(writer.done() for writer in writers))
            or founded.get("/changes", cursor=cursor)["results"]
        ):
            page = founded.get("/changes", cursor=cursor, limit=3)
            cursor, seen = page["cursor"], seen + [change["subject"] for change in page["results"]]
    assert ended
    assert sorted(seen) == [f"s{writer}-{number}" for writer in range(4) for number in range(10)]


PRIVATE = ["127.0.0.1", "10.1.2.3", "192.168.0.9", "169.254.10.10", "100.64.0.1", "0.0.0.0", "224.0.0.1"]
PRIVATE += ["::1", "fd00::1", "fec0::1", "::ffff:127.0.0.1", "64:ff9b::a00:1", "2002:7f00:1::"]


@pytest.mark.parametrize("address", PRIVATE)
def test_private_destinations_are_refused_without_connecting(monkeypatch, address):
    monkeypatch.delenv("SCALEBANK_ALLOW_PRIVATE_WEBHOOKS", raising=False)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: [(0, 0, 0, "", (address, 0))])
    monkeypatch.setattr(httpx, "AsyncClient", lambda **_: pytest.fail("it would have connected"))
    with pytest.raises(Refusal, match="private or loopback"):
        destinations.check(httpx.URL(scheme="http", host=address))
    with pytest.raises(Refusal, match="private or loopback"):
        destinations.post(httpx.URL("https://platform.example/hook"), {}, b"")


def test_a_loopback_webhook_is_refused_by_default(bank):
    with pytest.raises(Refused, match="422 forbidden_destination"):
        bank.post("/webhooks", key="inside", url="http://localhost:9/")
    assert "whsec_" not in json.dumps(bank.events())


def test_the_audit_finds_a_slow_drift_and_a_person_closes_it(founded, items):
    for year in range(1, 5):
        content = responses(drifted(items[:20], I04=0.045 * year), 10 + year, persons=20_000)
        assert founded.add_wave(f"y{year}", content)["flagged"] == []
    founded.policy(max_exposure=200_000)
    founded.post("/exposure", key="platform", persons={"I07": 150_000})
    founded.finish(founded.post("/audits", key="first"))
    found = {(each["kind"], each["subject"]): each for each in founded.get("/findings")["results"]}
    assert set(found) == {("drift_trend", "I04"), ("exposure", "I07")}
    assert found["drift_trend", "I04"]["details"]["slope"] == pytest.approx(0.045, abs=0.015)

    founded.post(f"/findings/{found['drift_trend', 'I04']['id']}/close", reason="It will be retired.")
    founded.policy(error_budget=0.01)
    founded.finish(founded.post("/audits", key="second"))
    still_open = [each["kind"] for each in founded.get("/findings", status="open")["results"]]
    assert sorted(still_open) == ["budget_spent"] * 4 + ["exposure"]


def test_audits_run_on_schedule(server, founded):
    engine = open_engine(server.database_url)
    founded.policy(audit_every_days=1)
    for hours, audits in ((23, 0), (25, 1), (25, 1)):
        findings.schedule(sessions_on(engine), datetime.now(UTC) + timedelta(hours=hours))
        assert sum(job["kind"] == "audit" for job in founded.get("/jobs")["results"]) == audits
    engine.dispose()
    eventually(lambda: founded.events(kind="audit.completed"))
