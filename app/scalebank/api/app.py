"""The REST application."""

import tempfile
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from scalebank.api import (
    access,
    amendments,
    analyses,
    anchors,
    banks,
    calibrations,
    datasets,
    erasure,
    findings,
    health,
    items,
    jobs,
    links,
    metrics,
    problems,
    reports,
    scores,
    webhooks,
)
from scalebank.api.isolation import RequestProcessPool
from scalebank.api.middleware import Envelope
from scalebank.api.state import State
from scalebank.settings import Settings

# In the order of the API docs. Requests try the routers in this order too, so the busiest come first.
ROUTERS = [
    scores.router,
    jobs.router,
    banks.router,
    datasets.router,
    erasure.router,
    calibrations.router,
    links.router,
    reports.router,
    metrics.router,
    amendments.router,
    anchors.router,
    analyses.router,
    findings.router,
    items.router,
    webhooks.router,
    access.public,
    access.router,
    health.public,
    health.router,
]

_DESCRIPTION = """An item bank and scale registry for item response theory.

Send `Authorization: Bearer TOKEN`. Errors are RFC 9457 problems with a stable `code`. You choose the keys:
repeating a request is harmless, and the same key with other content is 409. Long work answers 202 with a job.
"""


def create_app(settings: Settings, database_url: str) -> FastAPI:
    shared = State(settings, database_url)
    app = FastAPIOffline(
        title="Scalebank",
        version=version("scalebank"),
        description=_DESCRIPTION,
        redoc_url=None,
        lifespan=lambda _: shared.running(),
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"validatorUrl": None},
        # Its spans and logs would carry addresses and error messages, and so people's data.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.shared = shared
    app.add_middleware(Envelope)
    problems.install(app)
    for router in ROUTERS:
        app.include_router(router)
    _extend_description(app)
    return app


def start_process_pool(app: FastAPI) -> None:
    """Isolate the expensive requests of `app`. This forks, so call it before the event loop starts."""
    state: State = app.state.shared
    tempfile.gettempdir()  # cached from now on: a later search would skip a full directory in silence
    state.process_pool = RequestProcessPool(app, state.settings)


def _extend_description(app: FastAPI) -> None:
    generate = app.openapi

    def describe() -> dict[str, Any]:
        schema = generate()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        problems.describe(schema)
        return schema

    app.openapi = describe  # type: ignore[method-assign]
