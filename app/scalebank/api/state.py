"""What the requests of one API process share."""

import asyncio
import hmac
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

from anyio import CapacityLimiter, to_thread
from starlette.requests import Request

from scalebank.api.isolation import RequestProcessPool
from scalebank.db import queue
from scalebank.db.engine import CONNECTIONS, UNAVAILABLE, open_engine, sessions_on
from scalebank.services import credentials
from scalebank.services.context import OPERATOR, Actor, Call
from scalebank.settings import Settings

MONITOR = Actor("scalebank:monitor")
"""Whoever holds the monitoring token. It has no role in any bank."""

_UPLOADS_AT_ONCE = 4
_LARGE_REQUEST_CONCURRENCY = 3
_SIGN_INS_AT_ONCE = 2
_SMALL_SCORINGS_AT_ONCE = 2  # more would only take the interpreter from one another at each NumPy call


class State:
    def __init__(self, settings: Settings, database_url: str) -> None:
        self.settings = settings
        self.engine = open_engine(database_url)
        self.sessions = sessions_on(self.engine)
        self.stopping = False
        # Some kinds of request have threads of their own, and no thread ever waits for a connection.
        self.upload_threads = CapacityLimiter(_UPLOADS_AT_ONCE)
        self.sign_in_threads = CapacityLimiter(_SIGN_INS_AT_ONCE)
        self.scoring_threads = CapacityLimiter(_SMALL_SCORINGS_AT_ONCE)
        self.large_request_threads = CapacityLimiter(_LARGE_REQUEST_CONCURRENCY)
        self.readiness_threads = CapacityLimiter(1)
        # Each child process holds one connection, in place of the thread that waits for it.
        reserved = _UPLOADS_AT_ONCE + _LARGE_REQUEST_CONCURRENCY + _SIGN_INS_AT_ONCE + _SMALL_SCORINGS_AT_ONCE
        self.threads = CapacityLimiter(CONNECTIONS - reserved - 1)
        self.process_pool: RequestProcessPool | None = None  # None in the pool's own children
        self.readiness_probe: asyncio.Task[Exception | None] | None = None
        self._database_url = database_url
        fixed = [(settings.admin_token, OPERATOR), (settings.monitoring_token, MONITOR)]
        self._fixed = [(token.get_secret_value().encode(), actor) for token, actor in fixed if token]
        self._leases: dict[str, asyncio.Task[Actor]] = {}
        self._leases_end = 0.0
        self._watchers: dict[asyncio.Event, int] = {}

    @staticmethod
    def of(request: Request) -> State:
        state: State = request.app.state.shared
        return state

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        listening = asyncio.create_task(self._listen())
        yield
        listening.cancel()
        await asyncio.wait([listening])
        self.engine.dispose()

    async def transact[T](
        self, actor: Actor, work: Callable[[Call], T], threads: CapacityLimiter | None = None
    ) -> T:
        """Begin, work and commit in one visit to a thread, so that no connection is held in between."""

        def transaction() -> T:
            with self.sessions.begin() as session:
                return work(Call(session, actor))

        return await to_thread.run_sync(transaction, limiter=threads or self.threads)

    async def authenticate(self, secret: str) -> Actor:
        """Requests with one secret share a look-up for the length of a lease."""
        for token, actor in self._fixed:
            if hmac.compare_digest(token, secret.encode()):
                return actor
        if (now := time.monotonic()) >= self._leases_end:
            self._leases, self._leases_end = {}, now + credentials.LEASE_SECONDS
        if secret not in self._leases:
            look_up = self.transact(MONITOR, lambda call: credentials.authenticate(call.session, secret))
            self._leases[secret] = asyncio.create_task(look_up)
        return await asyncio.shield(self._leases[secret])

    @contextmanager
    def watching(self, job_id: int) -> Iterator[asyncio.Event]:
        """An event that is set when the job ends. A notice can be lost, so do not wait on it for long."""
        ended = asyncio.Event()
        self._watchers[ended] = job_id
        try:
            yield ended
        finally:
            del self._watchers[ended]

    async def _listen(self) -> None:
        while True:
            with suppress(*UNAVAILABLE):
                async for job_id in queue.ended_jobs(self._database_url):
                    for ended, watched in self._watchers.items():
                        if watched == job_id:
                            ended.set()
            await asyncio.sleep(1)
