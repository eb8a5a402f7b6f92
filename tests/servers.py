"""A real `scalebank serve`, for tests and benchmarks."""

import json
import os
import re
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

SCALEBANK = str(Path(sys.executable).with_name("scalebank"))


def environment(**settings):
    """This process's environment, with only the given SCALEBANK_* settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("SCALEBANK_")}
    return kept | {f"SCALEBANK_{name.upper()}": str(value) for name, value in settings.items() if value}


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.02)
    return result


def alive(pid):
    state = subprocess.run(["ps", "-o", "state=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@dataclass
class Server:
    process: subprocess.Popen
    folder: Path
    token: str
    database_url: str | None
    url: str = ""

    def client(self, token=None, **options):
        """With the operator's token, unless given another. An empty one sends no credentials."""
        token = self.token if token is None else token
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False, **options)

    def output(self):
        return (self.folder / "output.txt").read_text()

    def log(self):
        return (self.folder / "log.jsonl").read_text()

    def events(self, event):
        entries = (json.loads(line) for line in self.log().split("\n")[:-1] if line.startswith("{"))
        return [entry for entry in entries if entry["event"] == event]

    def children(self, role=None):
        """The ids of the processes started, oldest first. The roles are api, long, short and webhook."""
        return [entry["child"] for entry in self.events("process started") if role in (None, entry["role"])]

    def postmaster(self):
        return int((self.folder / "data" / "postgres" / "postmaster.pid").read_text().split()[0])


@contextmanager
def serving(folder, *options, database_url=None, **settings):
    """Without `database_url`, on an embedded PostgreSQL of its own under `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    defaults = {"admin_token": secrets.token_hex(16), "data_dir": folder / "data", "workers": 1}
    settings = defaults | settings
    with (folder / "output.txt").open("w") as output, (folder / "log.jsonl").open("w") as log:
        process = subprocess.Popen(
            [SCALEBANK, "serve", "--port", "0", *options],
            env=environment(database_url=database_url, **settings),
            stdout=output,
            stderr=log,
        )
    server = Server(process, folder, settings["admin_token"], database_url)
    try:
        eventually(lambda: "Ctrl-C" in server.output() or process.poll() is not None, 180)
        assert process.poll() is None, server.log()
        server.url = re.search(r"running at (\S+)", server.output())[1]
        with server.client("") as client:
            eventually(lambda: server.events("process ended") or _answers(client))
        assert not server.events("process ended"), server.log()
        yield server
    finally:
        process.terminate()
        process.wait(60)


def _answers(client):
    try:
        return client.get("/health", timeout=1).is_success
    except httpx.TransportError:
        return False
