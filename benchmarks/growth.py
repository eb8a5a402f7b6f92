"""How the server's times grow with the bank, and what it adds to a calibration.

    python -m benchmarks.growth

Two simulated banks share one server: 2,000 items, 20 forms and 100,000 audit events, and ten times each.
"Cold" requests follow a write to the bank, which empties its caches.
"""

import json
import statistics
import subprocess
import tempfile
import time
from itertools import count
from pathlib import Path

import psycopg

from benchmarks import large_bank
from benchmarks.timing import machine, print_header, print_row, timed
from scalebank.contract.audit import canonical, digest
from scalebank.db import embedded
from tests.programme import Bank, pool, responses
from tests.servers import SCALEBANK, serving

PATTERN = {f"item-{number:02}": number % 2 for number in range(30)}
LOOK_UPS = {
    "One score": lambda bank, last: bank.score(PATTERN),
    "Transformation": lambda bank, last: bank.transformation(last, "math"),
    "Item": lambda bank, last: bank.get("/items/item-150"),
    "Anchor history": lambda bank, last: bank.get("/anchors/item-150"),
    "Link": lambda bank, last: bank.get(f"/links/{last}"),
    "Calibration": lambda bank, last: bank.get(f"/calibrations/{last}"),
    "Page of items": lambda bank, last: bank.get("/items", content="data", cursor=bank.middle),
    "Page of links": lambda bank, last: bank.get("/links", limit=15),
    "Page of datasets": lambda bank, last: bank.get("/datasets", limit=15),
    "Page of releases": lambda bank, last: bank.get("/metrics/math/releases", limit=15),
    "Page of events": lambda bank, last: bank.get("/audit", cursor=50_000),
    "Page of changes": lambda bank, last: bank.get("/changes", limit=15),
}
WHOLE_BANK = {
    "Graph": lambda bank, last: bank.get("/graph"),
    "Release": lambda bank, last: bank.release(),
    "Export": lambda bank, last: bank.api.get(
        bank.url("/metrics/math/releases/latest/export")
    ).raise_for_status(),
}
_WRITES = count(1)


def fill_the_trail(url, key, events):
    """Real events, written in bulk."""
    with psycopg.connect(url) as database:
        bank_id, first, head = database.execute(
            "SELECT id, events, head FROM bank WHERE key = %s", [key]
        ).fetchone()
        columns = "bank_id, sequence, kind, subject, in_feed, content, hash"
        with database.cursor().copy(f"COPY audit_event ({columns}) FROM STDIN") as copy:
            for sequence in range(first + 1, events + 1):
                content = {
                    "bank": key,
                    "sequence": sequence,
                    "at": "2026-01-01T00:00:00+00:00",
                    "actor": "benchmark",
                }
                content |= {"kind": "items.changed", "subject": key, "details": {}, "previous": head}
                head = digest(content)
                copy.write_row((bank_id, sequence, "items.changed", key, False, canonical(content), head))
        database.execute("UPDATE bank SET events = %s, head = %s WHERE id = %s", [events, head, bank_id])
        database.execute("ANALYZE")


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def cold(request, bank, last):
    def once():
        bank.policy(max_exposure=10**9 + next(_WRITES))
        return seconds(lambda: request(bank, last))

    return statistics.median([once() for _ in range(5)])


def approval(bank, key):
    bank.decide(key, bank.refresh(key)["flagged"], "exclude")
    revision = bank.get(f"/links/{key}")["revision"]
    return seconds(
        lambda: bank.post(f"/links/{key}/approve", revision=revision, override=True, reason="Simulated.")
    )


def first_score(bank):
    """A renorming publishes a release that no request has read."""

    def once():
        metric = bank.get("/metrics/math")
        number = len(metric["versions"]) + 1
        renorming = {"source": metric["metric"], "target": f"math@{number}", "A": 1.1, "B": 0.1}
        bank.post("/metrics/math/versions", **renorming, reason="Simulated.")
        bank.post(f"/metrics/math/versions/{number}/activate")
        return seconds(lambda: bank.score(PATTERN))

    return statistics.median([once() for _ in range(5)])


def growth(api, url):
    built = []
    for size in (1, 10):
        bank, last = large_bank.build(api, f"size-{size}", items=2000 * size, forms=20 * size, shared=20)
        fill_the_trail(url, bank.key, 100_000 * size)
        bank.middle = bank.get("/items", limit=1000)["next"]
        built.append((bank, last))

    def row(label, small, large):
        print_row(label, f"{1000 * small:.1f}", f"{1000 * large:.1f}", f"{large / small:.1f}")

    print_header("Request", "Small bank, ms", "Large bank, ms", "Ratio")
    row("Approval", *(approval(*each) for each in built))
    for label, request in WHOLE_BANK.items():
        row(label, *(cold(request, *each) for each in built))
    for label, request in LOOK_UPS.items():
        row(
            label,
            *(timed(lambda each=each, request=request: request(*each), budget=0.4).seconds for each in built),
        )
    for label in ("One score", "Transformation"):
        row(f"{label}, cold", *(cold(LOOK_UPS[label], *each) for each in built))
    row("First score on a new release", *(first_score(bank) for bank, _ in built))


def overhead(api, folder):
    content = responses(pool(60), 1, persons=100_000)
    (folder / "responses.csv").write_bytes(content)
    command = [SCALEBANK, "calibrate", folder / "responses.csv", "--json"]
    on_files = timed(
        lambda: json.loads(subprocess.run(command, capture_output=True, check=True).stdout), least=5
    )
    served = timed(lambda: Bank(api).calibrate("wave", content), least=5)
    print_header("100,000 x 60", "The command on files, s", "Upload to finished calibration, s", "Ratio")
    print_row(
        "2PL", f"{on_files.seconds:.2f}", f"{served.seconds:.2f}", f"{served.seconds / on_files.seconds:.2f}"
    )


if __name__ == "__main__":
    print(machine())
    with (
        tempfile.TemporaryDirectory() as scratch,
        embedded.running(Path(scratch) / "data") as postgres,
        serving(Path(scratch), database_url=postgres.url) as server,
        server.client() as client,
    ):
        overhead(client, Path(scratch))
        print()
        growth(client, postgres.url)
