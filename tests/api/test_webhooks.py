"""Webhook deliveries from a real worker to an HTTPS receiver on loopback."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from scalebank.client import Client
from tests.accounts import generate_name
from tests.cli.running import answer, run
from tests.console.visitor import Visitor
from tests.loopback import create_certificate, serve_http
from tests.programme import Bank, Refused, parameters, pool
from tests.servers import eventually, serving

RETRY_SECONDS = [2, 30, 300, 1800, 7200, 18_000, 36_000, 86_400, 86_400]
KIND = "reporting_scale.created"


@dataclass
class Receiver:
    url: str = ""
    status: int = 204
    headers: dict = field(default_factory=dict)
    requests: list = field(default_factory=list)
    unblocked: threading.Event = field(default_factory=threading.Event)

    def handle_request(self, method, path, headers, body):
        self.requests.append((body, headers))
        self.unblocked.wait()
        return self.status, self.headers.items(), b""


@contextmanager
def serve_receiver(certificate_path):
    receiver = Receiver()
    receiver.unblocked.set()
    with serve_http(receiver.handle_request, certificate_path) as port:
        receiver.url = f"https://127.0.0.1:{port}/hook"
        try:
            yield receiver
        finally:
            receiver.unblocked.set()


@pytest.fixture(scope="module")
def certificate_path(tmp_path_factory):
    return create_certificate(tmp_path_factory.mktemp("certificate"), "IP:127.0.0.1")


@pytest.fixture(scope="module")
def server(new_database, tmp_path_factory, certificate_path):
    """A server that trusts the receiver's certificate, and may send to loopback."""
    with pytest.MonkeyPatch.context() as patch, new_database() as url:
        patch.setenv("SSL_CERT_FILE", str(certificate_path))
        with serving(
            tmp_path_factory.mktemp("webhooks"), database_url=url, allow_private_webhooks=1
        ) as server:
            patch.undo()
            yield server


@pytest.fixture(scope="module")
def api(server):
    with server.client() as client:
        yield client


@pytest.fixture
def receiver(certificate_path):
    with serve_receiver(certificate_path) as receiver:
        yield receiver


@pytest.fixture
def bank(api, receiver):
    """A bank whose webhook `hook` sends to `receiver`."""
    bank = Bank(api)
    bank.form("/calibrations/import", parameters(pool(8)), key="base", exact="true")
    bank.post("/metrics", key="math", base="base")
    bank.secret = bank.post("/webhooks", key="hook", url=receiver.url, kinds=[KIND])["secret"]
    yield bank
    bank.send("DELETE", "/webhooks/hook")


def emit_event(bank):
    bank.post("/reporting-scales", key=generate_name("scale"), metric="math", intercept=0, slope=1)


def wait_for_deliveries(bank, count, key="hook"):
    """Return the attempts, newest first, once there are at least `count`."""

    def get_deliveries():
        deliveries = bank.get(f"/webhooks/{key}/deliveries")["results"]
        return len(deliveries) >= count and deliveries

    return eventually(get_deliveries, 20)


def get_delay_seconds(delivery):
    due_at, attempted_at = (datetime.fromisoformat(delivery[name]) for name in ("next_attempt_at", "at"))
    return (due_at - attempted_at).total_seconds()


def advance_clock(server, seconds):
    """Move every stored deadline `seconds` into the past, and wake the worker."""
    deadlines = [
        ("webhook", "throttled_until"),
        ("webhook", "previous_secret_expires_at"),
        ("procrastinate_jobs", "scheduled_at"),
    ]
    with psycopg.connect(server.database_url, autocommit=True) as connection:
        for table, column in deadlines:
            statement = f"UPDATE {table} SET {column} = {column} - %s WHERE {column} > now()"
            connection.execute(statement, [timedelta(seconds=seconds)])
        notification = json.dumps({"type": "job_inserted", "job_id": 0})
        connection.execute("SELECT pg_notify('procrastinate_queue_v1#webhook', %s)", [notification])


def run_retry_schedule(server, bank, sequence):
    """Advance the clock through the retries of change `sequence`, and return each delay but the first."""
    delays = []

    def get_latest_attempt():
        return next(row for row in wait_for_deliveries(bank, 1) if row["sequence"] == sequence)

    # The first retry is due so soon that advancing the clock for it would race with the worker.
    eventually(lambda: get_latest_attempt()["attempt"] == 2, 20)
    while (delivery := get_latest_attempt())["next_attempt_at"]:
        delays.append(get_delay_seconds(delivery))
        advance_clock(server, delays[-1])
        eventually(lambda: get_latest_attempt()["attempt"] > delivery["attempt"], 20)
    return delays


def test_https_receiver_gets_a_signed_change(bank, receiver):
    emit_event(bank)
    (delivery,) = wait_for_deliveries(bank, 1)
    (request,) = receiver.requests
    assert Webhook(bank.secret).verify(*request)["data"]["sequence"] == delivery["sequence"]
    assert (delivery["delivered"], delivery["kind"], delivery["next_attempt_at"]) == (True, KIND, None)


def test_receiver_with_an_untrusted_certificate_gets_nothing(bank, tmp_path):
    with serve_receiver(create_certificate(tmp_path, "IP:127.0.0.1")) as untrusted:
        bank.post("/webhooks", key="untrusted", url=untrusted.url)
        emit_event(bank)
        delivery = wait_for_deliveries(bank, 1, "untrusted")[-1]
        bank.send("DELETE", "/webhooks/untrusted")
    assert (delivery["delivered"], untrusted.requests) == (False, [])


def test_whole_retry_schedule_has_jitter_and_ends_by_disabling_the_webhook(server, bank, receiver):
    receiver.status = 500
    emit_event(bank)
    delays = run_retry_schedule(server, bank, wait_for_deliveries(bank, 1)[0]["sequence"])
    ratios = [delay / expected for delay, expected in zip(delays, RETRY_SECONDS[1:], strict=True)]
    assert all(1 <= ratio <= 1.25 for ratio in ratios), ratios
    assert max(ratios[2:]) - min(ratios[2:]) > 0.005
    assert len(receiver.requests) == len(RETRY_SECONDS) + 1
    assert len({(body, headers["webhook-id"]) for body, headers in receiver.requests}) == 1
    assert bank.get("/webhooks/hook")["disabled_reason"] == "retries_exhausted"


def test_webhook_that_accepts_other_changes_stays_enabled_after_the_last_retry(server, bank, receiver):
    receiver.status, receiver.headers = 500, {"Retry-After": "1000"}
    emit_event(bank)
    sequence = wait_for_deliveries(bank, 1)[0]["sequence"]
    with psycopg.connect(server.database_url) as connection:
        connection.execute("UPDATE webhook SET throttled_until = NULL")
    receiver.status, receiver.headers = 204, {}
    emit_event(bank)
    assert wait_for_deliveries(bank, 2)[0]["delivered"]
    receiver.status = 500
    advance_clock(server, 1210)
    run_retry_schedule(server, bank, sequence)
    assert bank.get("/webhooks/hook")["status"] == "failing"


def test_retry_after_delays_the_retry_and_other_changes(server, bank, receiver):
    receiver.status, receiver.headers = 503, {"Retry-After": "1000"}
    emit_event(bank)
    assert 1000 <= get_delay_seconds(wait_for_deliveries(bank, 1)[0]) <= 1210
    receiver.status = 204
    emit_event(bank)
    with psycopg.connect(server.database_url, autocommit=True) as connection:
        query = "SELECT count(*) FROM job WHERE finished_at IS NOT NULL AND kind = 'webhook' AND bank_id = "
        query += "(SELECT id FROM bank WHERE key = %s)"
        eventually(lambda: connection.execute(query, [bank.key]).fetchone() == (2,), 20)
    assert len(receiver.requests) == 1
    advance_clock(server, 1210)
    attempts = {(row["attempt"], row["delivered"]) for row in wait_for_deliveries(bank, 3)}
    assert attempts == {(1, False), (2, True), (1, True)}


def test_gone_disables_the_webhook_until_it_is_enabled_and_redelivered(bank, receiver):
    receiver.status = 410
    emit_event(bank)
    wait_for_deliveries(bank, 1)
    emit_event(bank)
    sequences = sorted(delivery["sequence"] for delivery in wait_for_deliveries(bank, 2))
    assert len(sequences) == len(set(sequences)) == 2
    expected = {"status": "disabled", "disabled_reason": "gone", "failed_event_count": 2}
    assert bank.get("/webhooks/hook").items() >= expected.items()
    assert (len(receiver.requests), bank.events(kind="webhook.disabled")[0]["actor"]) == (1, "scalebank")
    with pytest.raises(Refused, match="409 webhook_disabled"):
        bank.post("/webhooks/hook/redeliver")

    receiver.status = 204
    bank.send("PATCH", "/webhooks/hook", json={"enabled": True})
    assert bank.post("/webhooks/hook/redeliver")["sequences"] == sequences
    assert [delivery["delivered"] for delivery in wait_for_deliveries(bank, 4)] == [True, True, False, False]
    assert bank.get("/webhooks/hook").items() >= {"status": "active", "failed_event_count": 0}.items()
    with pytest.raises(Refused, match="409 no_failed_deliveries"):
        bank.post("/webhooks/hook/redeliver")
    with pytest.raises(Refused, match="404 not_found"):
        bank.post("/webhooks/hook/redeliver", sequence=1)


def test_rotated_secret_signs_until_the_overlap_ends(server, bank, receiver):
    with Client(server.url, server.token) as client:
        new_secret = client.bank(bank.key).webhooks.rotate_secret("hook", overlap_hours=2).secret
    with pytest.raises(Refused, match="409 rotation_in_progress"):
        bank.post("/webhooks/hook/rotate-secret")
    emit_event(bank)
    wait_for_deliveries(bank, 1)
    advance_clock(server, 2 * 3600)
    emit_event(bank)
    wait_for_deliveries(bank, 2)
    during_overlap, after_overlap = receiver.requests
    assert Webhook(bank.secret).verify(*during_overlap) == Webhook(new_secret).verify(*during_overlap)
    assert Webhook(new_secret).verify(*after_overlap)["type"] == KIND
    with pytest.raises(WebhookVerificationError):
        Webhook(bank.secret).verify(*after_overlap)
    assert "whsec_" not in json.dumps([bank.events(), bank.get("/webhooks")]) + server.log()


def test_blocked_receiver_does_not_delay_short_jobs(bank, receiver):
    bank.form("/calibrations/import", parameters(pool(10)), key="wave", exact="true")
    receiver.unblocked.clear()
    for _ in range(8):
        emit_event(bank)
    eventually(lambda: len(receiver.requests) >= 4, 20)
    assert bank.link("wave")["status"] == "proposed"
    assert bank.get("/webhooks/hook/deliveries")["results"] == []
    receiver.unblocked.set()
    assert all(delivery["delivered"] for delivery in wait_for_deliveries(bank, 8))


def test_commands_show_and_redeliver_a_failed_change(server, bank, receiver, monkeypatch):
    for name, value in {"URL": server.url, "TOKEN": server.token, "BANK": bank.key}.items():
        monkeypatch.setenv(f"SCALEBANK_{name}", value)
    receiver.status = 429
    emit_event(bank)
    (failed,) = wait_for_deliveries(bank, 1)
    assert get_delay_seconds(failed) >= 60
    assert "failing" in run("webhooks", "list").out
    assert KIND in run("webhooks", "deliveries", "hook").out
    receiver.status = 204
    assert run("webhooks", "redeliver", "hook", "--sequence", str(failed["sequence"])).code == 0
    latest = wait_for_deliveries(bank, 2)[0]
    assert (latest["delivered"], latest["next_attempt_at"]) == (True, None)
    assert answer("webhooks", "disable", "hook")["disabled_reason"] == "manual"
    assert answer("webhooks", "enable", "hook")["status"] == "active"
    assert run("webhooks", "rotate-secret", "hook", "--overlap-hours", "0").out.startswith("whsec_")


def test_console_shows_and_redelivers_a_failed_change(server, api, bank, receiver):
    admin, path = Visitor.signed_in(server, api, bank, "admin"), f"/banks/{bank.key}/webhooks"
    receiver.status, receiver.headers = 503, {"Retry-After": "3600"}
    emit_event(bank)
    (failed,) = wait_for_deliveries(bank, 1)
    next_attempt = f"{datetime.fromisoformat(failed['next_attempt_at']).astimezone(UTC):%Y-%m-%d %H:%M}"
    assert "Failing" in admin.get(path).text
    page = admin.get(f"{path}/hook")
    assert (KIND in page.text, next_attempt in page.text) == (True, True)
    receiver.status = 204
    page = admin.press(admin.press(page, "Disable the webhook"), "Enable the webhook")
    admin.press(page, "Send the failed changes again")
    assert wait_for_deliveries(bank, 2)[0]["delivered"]
    admin.press(f"{path}/hook", "Send again")
    assert wait_for_deliveries(bank, 3)[0]["delivered"]
    assert "whsec_" in admin.press(f"{path}/hook", "Rotate the secret").html
