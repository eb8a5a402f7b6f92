"""The rate of single-pattern scoring and of transformation look-up, beside a bare FastAPI route.

    python -m benchmarks.request_rate [ROUNDS]

The bare route reads one row through SQLAlchemy, with no credentials and no log. Each server is one process on
the same PostgreSQL, under 32 connections on loopback. The last rounds run beside calibrations. Scores
are of patterns on one form, and of patterns that each have their own items from a pool, as in adaptive tests.
"""

import asyncio
import json
import multiprocessing
import socket
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count, cycle
from pathlib import Path

import numpy as np
import uvicorn
import uvloop
from fastapi import FastAPI
from sqlalchemy import select

from benchmarks.timing import machine, print_header, print_row
from scalebank.db.embedded import Postgres
from scalebank.db.engine import open_engine, sessions_on
from scalebank.db.tables import banks
from tests.programme import Bank, parameters, pool, responses
from tests.servers import serving

CONNECTIONS = 32
ITEMS = 40
POOL = 1000
ROUND_SECONDS = 1


def serve_bare(database_url, listener):
    app, sessions = FastAPI(), sessions_on(open_engine(database_url))

    @app.get("/banks/{key}")
    def read(key: str):
        with sessions() as session:
            bank = session.scalar(select(banks.Bank).where(banks.Bank.key == key))
            return {"key": bank.key, "title": bank.title}

    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


@contextmanager
def bare_server(database_url):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = multiprocessing.get_context("spawn").Process(
            target=serve_bare, args=(database_url, listener)
        )
        process.start()
        try:
            yield listener.getsockname()[1]
        finally:
            process.kill()


def message(path, token, body=None):
    content = json.dumps(body) if body else ""
    lines = [
        f"{'POST' if body else 'GET'} {path} HTTP/1.1",
        "Host: localhost",
        f"Authorization: Bearer {token}",
    ]
    lines += ["Content-Type: application/json", f"Content-Length: {len(content)}", "", content]
    return "\r\n".join(lines).encode()


async def load(port, requests, seconds):
    """Requests a second, and each one's time. An HTTP library would take more processor than the server."""
    times, start = [], time.perf_counter()

    async def connection():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (sent := time.perf_counter()) < start + seconds:
            writer.write(next(requests))
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(head.partition(b"content-length: ")[2].split()[0]))
            assert head.startswith(b"HTTP/1.1 200"), body
            times.append(time.perf_counter() - sent)
        writer.close()

    await asyncio.gather(*(connection() for _ in range(CONNECTIONS)))
    return len(times) / (time.perf_counter() - start), times


def compare(state, cases, rounds):
    """The cases take short turns, so that a change in the machine's speed falls on all of them."""
    turns = [[uvloop.run(load(*case, ROUND_SECONDS)) for case in cases.values()] for _ in range(rounds)]
    rates = np.array([[rate for rate, _ in results] for results in turns])
    for index, name in enumerate(cases):
        low, ratio, high = np.percentile(rates[:, index] / rates[:, 0], [25, 50, 75])
        p50, p99 = 1000 * np.percentile([each for results in turns for each in results[index][1]], [50, 99])
        share = f"{ratio:.2f} ({low:.2f} to {high:.2f})" if index else "1"
        print_row(state, name, f"{np.median(rates[:, index]):.0f}", share, f"{p50:.0f}", f"{p99:.0f}")


def scoring(bank, token, metric, items):
    """Requests that each have their own pattern: on all these items, or on a choice of them."""
    rng, requests = np.random.default_rng(0), []
    for _ in range(5000):
        given = items if len(items) == ITEMS else rng.choice(items, ITEMS, replace=False)
        person = {"person": "p", "responses": {item.item: int(rng.integers(2)) for item in given}}
        requests.append(message(bank.url("/scores"), token, {"metric": metric, "persons": [person]}))
    return cycle(requests)


@contextmanager
def calibrating(bank):
    bank.form("/datasets", responses(pool(60, prefix="other"), seed=2, persons=100_000), key="large")
    over, numbers = threading.Event(), count()

    def again_and_again():
        while not over.is_set():
            bank.finish(bank.post("/calibrations", key=f"c{next(numbers)}", datasets=["large"], model="2pl"))

    with ThreadPoolExecutor() as threads:
        running = threads.submit(again_and_again)
        try:
            yield
        finally:
            over.set()
        running.result()


def main(folder, rounds):
    with (
        serving(folder) as server,
        server.client() as client,
        bare_server(Postgres(folder / "data").url) as bare,
    ):
        bank, items, port = Bank(client), pool(ITEMS), client.base_url.port
        bank.found(items[:-10])
        bank.add_wave("wave", responses(items, seed=2))
        token = client.post("/v1/tokens", json={"key": "load", "roles": {bank.key: "reader"}}).json()["token"]
        adaptive = pool(POOL, seed=1, prefix="pool")
        bank.form("/calibrations/import", parameters(adaptive), key="pool", exact="true")
        bank.post("/metrics", key="adaptive", base="pool")
        look_up = message(bank.url("/transformation?source=wave&target=math"), token)
        cases = {
            "Bare route": (bare, cycle([message(f"/banks/{bank.key}", token)])),
            f"Score, a form of {ITEMS} items": (port, scoring(bank, token, "math", items)),
            f"Score, any {ITEMS} of {POOL:,} items": (port, scoring(bank, token, "adaptive", adaptive)),
            "Transformation": (port, cycle([look_up])),
        }
        for case in cases.values():
            uvloop.run(load(*case, 0.5))
        print(machine())
        print_header("Worker", "Request", "Per second", "Of the bare rate", "p50, ms", "p99, ms")
        compare("Idle", cases, rounds)
        with calibrating(bank):
            compare("Calibrating", cases, rounds)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 20)
