"""The database that the settings name, outside or embedded."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from sqlalchemy import Engine
from sqlalchemy.exc import OperationalError

from scalebank.db import embedded
from scalebank.db.engine import open_engine
from scalebank.errors import Refusal
from scalebank.settings import Settings


@dataclass(frozen=True)
class Database:
    url: str
    engine: Engine
    embedded: embedded.Postgres | None


@contextmanager
def opened(settings: Settings) -> Iterator[Database]:
    with ExitStack() as stack:
        if settings.database_url is None:
            postgres = stack.enter_context(embedded.running(settings.data_dir, settings.postgres_bin_dir))
            url = postgres.url
        else:
            postgres, url = None, settings.database_url.get_secret_value()
        engine = open_engine(url)
        stack.callback(engine.dispose)
        try:
            yield Database(url, engine, postgres)
        except OperationalError as error:
            reason = str(error.orig).partition("\n")[0]
            raise Refusal(
                "database_unavailable",
                f"The database does not answer: {reason}. Check SCALEBANK_DATABASE_URL.",
            ) from None
