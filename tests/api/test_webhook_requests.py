"""One webhook request: its deadline, its TLS verification and the Retry-After header."""

import socket
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime

import httpx
import pytest

from scalebank.services import destinations, webhook_delivery
from tests.loopback import create_certificate, serve_http


@pytest.fixture(autouse=True)
def allow_loopback(monkeypatch):
    monkeypatch.setenv("SCALEBANK_ALLOW_PRIVATE_WEBHOOKS", "true")


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("120", 120),
        ("9" * 5000, 86_400),
        ("Tue, 01 Jan 2030 00:10:00 GMT", 600),
        ("Tue Jan  1 00:10:00 2030", 600),
        ("Mon, 01 Jan 2001 00:00:00 GMT", 0),
        ("Tue, 99 Jan 2030 00:10:00 GMT", None),
        ("-5", None),
        ("nan", None),
        ("", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_retry_after_is_parsed_and_bounded(header, expected):
    assert webhook_delivery.parse_retry_after(header, datetime(2030, 1, 1, tzinfo=UTC)) == expected


def test_timeout_covers_a_response_that_arrives_in_small_parts(monkeypatch):
    assert 15 <= destinations.TIMEOUT_SECONDS <= 30
    monkeypatch.setattr(destinations, "TIMEOUT_SECONDS", 0.3)

    def send_endless_header():
        with suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\nX-Padding: ")
            for _ in range(200):
                connection.sendall(b"x")
                time.sleep(0.05)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=send_endless_header, daemon=True).start()
        with pytest.raises(TimeoutError):
            destinations.post(httpx.URL(f"http://127.0.0.1:{listener.getsockname()[1]}/"), {}, b"")


def test_certificate_is_verified_against_the_host_name(monkeypatch, tmp_path):
    certificate_path = create_certificate(tmp_path, "DNS:platform.test")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate_path))
    with serve_http(lambda *_: (204, [], b""), certificate_path) as port:
        address = (socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", port))
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: [address])
        assert destinations.post(httpx.URL(f"https://platform.test:{port}/"), {}, b"").status_code == 204
        with pytest.raises(httpx.ConnectError):
            destinations.post(httpx.URL(f"https://other.test:{port}/"), {}, b"")
