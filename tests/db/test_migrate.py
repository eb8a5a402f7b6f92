from concurrent.futures import ThreadPoolExecutor
from subprocess import run

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import text
from sqlalchemy.exc import IntegrityError

from scalebank.db import migrate
from scalebank.db.tables.base import Base
from scalebank.errors import Refusal
from tests.servers import SCALEBANK, environment


def test_tables_and_migrations_agree(engine):
    options = {
        "include_name": lambda name, kind, _: not (kind == "table" and name.startswith("procrastinate_")),
        "compare_server_default": True,
    }
    with engine.connect() as connection:
        differences = compare_metadata(MigrationContext.configure(connection, opts=options), Base.metadata)
    assert differences == [], "run scripts/revise.py"


def test_history_refuses_every_change(engine):
    history = {table.name: table for table in Base.metadata.tables.values() if table.info.get("append_only")}
    assert {"audit_event", "release"} <= history.keys()
    with engine.connect() as connection:
        guarded = text(
            "SELECT relname FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid WHERE tgname = :name"
        )
        assert set(connection.scalars(guarded, {"name": "append_only"})) == history.keys()
    for table in history.values():
        column = table.columns.keys()[-1]
        for change in (
            f'UPDATE "{table.name}" SET "{column}" = DEFAULT',
            f'DELETE FROM "{table.name}"',
            f'TRUNCATE "{table.name}" CASCADE',
        ):
            with pytest.raises(IntegrityError, match="append-only"), engine.begin() as connection:
                connection.execute(text(change))


def test_simultaneous_migrations_take_turns(new_database):
    def start(url):
        return run([SCALEBANK, "migrate"], env=environment(database_url=url), capture_output=True, text=True)

    with new_database("template0") as url, ThreadPoolExecutor() as pool:
        first, second = pool.map(start, [url, url])
    assert (first.returncode, second.returncode) == (0, 0), first.stderr + second.stderr
    assert first.stdout == second.stdout


def test_no_one_is_invited_to_a_database_that_never_ran(new_database):
    with new_database("template0") as url:
        done = run(
            [SCALEBANK, "invite", "admin"], env=environment(database_url=url), capture_output=True, text=True
        )
    assert (done.returncode, "no_data" in done.stderr) == (1, True)


def test_a_newer_schema_is_refused(engine):
    with engine.begin() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Refusal, match=r"revision '9999'.*Upgrade Scalebank") as refused:
        migrate.upgrade(engine)
    assert refused.value.code == "schema_too_new"
