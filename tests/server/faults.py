"""A stream of simulated waves through a server whose processes are being killed, and the checks after it."""

import os
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count, cycle, islice

import httpx
import psycopg

from scalebank.contract.audit import verify
from scalebank.db.embedded import Postgres
from tests.programme import Bank, pool, responses
from tests.servers import alive, eventually

ANCHORS = pool(16, prefix="anchor")
VICTIMS = ("long", "api", "postmaster", "short", "backend")


def items_of(wave):
    """The anchors, and a few items that only this wave has."""
    return [*ANCHORS, *pool(4, seed=wave, prefix=f"wave{wave}-")]


class Persistent(httpx.HTTPTransport):
    """Sends a request again until it is answered, and never after that."""

    repeats = 0

    def handle_request(self, request):
        request.read()
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                response = super().handle_request(request)
                response.read()
                if response.status_code != 503:
                    return response
            self.repeats += 1
            time.sleep(0.1)
        raise TimeoutError(request.url)


class Programme(Bank):
    """A bank that notes what the server acknowledged. Without `key` it is new, and gets its metric."""

    def __init__(self, api, key=None):
        super().__init__(api, key)
        self.checksums, self.releases, self.jobs, self.items = {}, {}, [], {"base": items_of(0)}
        if key is None:
            self.found(self.items["base"], seed=0, persons=1000)

    def form(self, path, content, **fields):
        dataset = super().form(path, content, **fields)
        self.checksums[dataset["key"]] = dataset["checksum"]

    def finish(self, accepted):
        self.jobs.append(accepted["job"]["id"])
        super().finish(accepted)

    def publish(self, wave):
        key = f"wave{wave}"
        self.items[key] = items_of(wave)
        self.calibrate(key, responses(self.items[key], wave, persons=1000))
        if flagged := self.link(key)["flagged"]:
            self.decide(key, flagged, "keep")
        self.releases[key] = self.approve(key, override=True, reason="A small simulated sample.")["release"]

    def listed(self, path):
        page = self.get(path, limit=1000)
        yield from page["results"]
        while page["next"]:
            page = self.get(path, limit=1000, cursor=page["next"])
            yield from page["results"]

    def trail(self):
        return self.api.get(self.url("/audit/export")).raise_for_status().text

    def check(self):
        """Returns the jobs, all of which have ended."""
        assert {each["key"]: each["checksum"] for each in self.listed("/datasets")} == self.checksums
        jobs = list(self.listed("/jobs"))
        assert {job["id"]: job["status"] for job in jobs} == dict.fromkeys(self.jobs, "succeeded")
        assert {link["key"]: link["release"] for link in self.listed("/links")} == self.releases

        releases, expected = list(self.listed("/metrics/math/releases"))[::-1], set()
        assert [release["release"] for release in releases] == list(range(1, len(self.releases) + 2))
        assert {release["link"]: release["release"] for release in releases[1:]} == self.releases
        for release in releases:
            expected |= {item.item for item in self.items[release["link"] or "base"]}
            assert sorted(item["item"] for item in self.release(release["release"])["items"]) == sorted(
                expected
            )

        verify(self.trail().splitlines())
        kinds = Counter(event["kind"] for event in self.listed("/audit"))
        assert kinds["dataset.uploaded"] == len(self.checksums)
        assert kinds["link.approved"] == kinds["release.published"] - 1 == len(self.releases)
        return jobs

    def served(self):
        """What a restored server must serve too: every release, a score on each, and the audit trail."""
        pattern = {item.item: number % 2 for number, item in enumerate(ANCHORS)}
        numbers = range(1, self.release()["release"] + 1)
        return self.trail(), [(self.release(n), self.score(pattern, release=n)) for n in numbers]


def victim(server, role):
    """A live process of this server's own, or None while it is being started again."""
    if role in ("long", "short", "api"):
        return pid if alive(pid := server.children(role)[-1]) else None
    with (
        suppress(psycopg.OperationalError),
        psycopg.connect(Postgres(server.folder / "data").url) as connection,
    ):
        # When any of its backends is killed, PostgreSQL drops them all and recovers from its log.
        query = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'"
        return server.postmaster() if role == "postmaster" else connection.execute(query).fetchone()[0]


def under_fire(server, programme, kills, seed):
    """Publish waves in two streams until `kills` processes have been killed."""
    rng, waves, over = random.Random(seed), count(1), threading.Event()

    def stream():
        programme.publish(next(waves))
        while not over.is_set():
            programme.publish(next(waves))

    with ThreadPoolExecutor() as threads:
        streams = [threads.submit(stream) for _ in range(2)]
        try:
            for role in islice(cycle(VICTIMS), kills):
                # Each kill falls on a server that is at work again, not on one that still recovers.
                so_far = len(programme.jobs)
                eventually(lambda n=so_far: len(programme.jobs) > n or any(s.done() for s in streams), 180)
                if any(each.done() for each in streams):
                    break
                time.sleep(rng.uniform(0, 0.2))
                os.kill(eventually(lambda role=role: victim(server, role)), signal.SIGKILL)
        finally:
            over.set()
        for each in streams:
            each.result()
