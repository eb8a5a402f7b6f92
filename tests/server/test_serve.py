"""`scalebank serve` as an operator meets it."""

import os
import re
import signal
import socket
import stat
import subprocess
from pathlib import Path

import pytest

from scalebank import settings
from scalebank.errors import Refusal
from scalebank.server import serve
from tests.servers import SCALEBANK, alive, environment, eventually, serving


def test_first_start_kill_second_start_and_interrupt(tmp_path):
    with serving(tmp_path / "my server", admin_token=None) as first:
        token_file = first.folder / "data" / "admin-token"
        assert stat.S_IMODE(token_file.stat().st_mode) == 0o600
        token, link = token_file.read_text().strip(), re.search(r"link=(\S+)", first.output())[1]
        with first.client(token) as api:
            assert api.post("/v1/banks", json={"key": "kept"}).status_code == 201
            api.post("/v1/sign-in/link", json={"secret": link, "password": "x" * 12}).raise_for_status()
        assert not any(secret in first.log() for secret in (token, link, "x" * 12))
        postmaster = first.postmaster()
        first.process.kill()
        eventually(lambda: not any(map(alive, first.children())))

    options = "--demo", "--api-processes=2"
    with serving(first.folder, *options, admin_token=None) as second, second.client(token) as api:
        assert "theta[math@1] = " in second.output()
        assert second.postmaster() == postmaster, "it takes over the database that was left running"
        assert "link=" not in second.output()
        assert api.get("/v1/banks/kept").status_code == 200

        # A request is counted just after it is answered.
        counted = 'duration_seconds_count{method="GET",route="/v1/banks/{bank}",status="200"} '
        eventually(lambda: f"{counted}1.0" in api.get("/metrics").text)
        for pid in second.children("api"):
            os.kill(pid, signal.SIGKILL)
        eventually(lambda: len(second.children("api")) == 4)
        assert api.get("/v1/banks/kept").status_code == 200
        # Counts add up over processes, dead ones included.
        eventually(lambda: f"{counted}2.0" in api.get("/metrics").text)

        second.process.send_signal(signal.SIGINT)
        assert second.process.wait(60) == 0
        eventually(lambda: not any(map(alive, [postmaster, *second.children()])))


def test_a_port_in_use_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [SCALEBANK, "serve", "--port", str(taken.getsockname()[1])]
        done = subprocess.run(command, env=environment(data_dir=tmp_path), capture_output=True, text=True)
    assert done.returncode == 1
    assert "address_unavailable" in done.stderr


def test_a_short_token_is_refused_where_others_can_reach_the_server():
    exposed = settings.load(port=0, admin_token="secret", public_url="https://bank.example.org")
    with pytest.raises(Refusal, match="16 characters"):
        serve._listen(exposed)


def test_a_bad_setting_is_named(monkeypatch):
    monkeypatch.setenv("SCALEBANK_PORT", "http")
    with pytest.raises(Refusal, match="SCALEBANK_PORT"):
        settings.load()
    assert settings.load(port=1, host=None).address == "http://127.0.0.1:1"


def test_settings_as_an_environment_file_holds_them(monkeypatch):
    monkeypatch.setenv("SCALEBANK_DATA_DIR", "~/banks")
    monkeypatch.setenv("SCALEBANK_ADMIN_TOKEN", "a-token-from-a-file\r\n")
    loaded = settings.load()
    assert loaded.data_dir == Path.home() / "banks"
    assert loaded.admin_token.get_secret_value() == "a-token-from-a-file"
