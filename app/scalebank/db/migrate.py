"""Bringing a database to this version's schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, Engine, func, inspect, select

from scalebank.errors import Refusal

OLDEST_POSTGRES = 15
MIGRATION_LOCK = (0x5CA1E, 1)


def configuration(connection: Connection | None = None, **options: object) -> Config:
    """`options` go to Alembic's `context.configure`."""
    package = Path(__file__).resolve().parents[1]
    # A wheel carries the migrations inside the package; a checkout has them at its top.
    folder = (
        package / "migrations" if (package / "migrations").is_dir() else package.parents[1] / "migrations"
    )
    config = Config(attributes={"connection": connection, "options": options})
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def upgrade(engine: Engine, revision: str = "head") -> str | None:
    """Migrate in one transaction, and return the revision reached. Simultaneous starts take turns."""
    with engine.begin() as connection:
        _check_server(connection)
        connection.execute(select(func.pg_advisory_xact_lock(*MIGRATION_LOCK)))
        check_known(connection)
        command.upgrade(configuration(connection), revision)
        return MigrationContext.configure(connection).get_current_revision()


def require_data(engine: Engine) -> None:
    """For a command that would otherwise work on a new database, made by a mistyped setting."""
    if not inspect(engine).has_table("alembic_version"):
        raise Refusal(
            "no_data",
            "This database holds no Scalebank data. Check SCALEBANK_DATABASE_URL and SCALEBANK_DATA_DIR.",
        )


def check_known(connection: Connection) -> None:
    found = MigrationContext.configure(connection).get_current_revision()
    known = [script.revision for script in ScriptDirectory.from_config(configuration()).walk_revisions()]
    if found is not None and found not in known:
        raise Refusal(
            "schema_too_new",
            f"The database is at schema revision '{found}', and this Scalebank knows only up to "
            f"'{known[0]}'. Upgrade Scalebank, or restore a backup that this version made.",
        )


def read_server_version(connection: Connection) -> int:
    """Return the server's major version."""
    return int(connection.scalars(select(func.current_setting("server_version_num"))).one()) // 10_000


def _check_server(connection: Connection) -> None:
    major = read_server_version(connection)
    encoding = connection.scalar(select(func.current_setting("server_encoding")))
    if major < OLDEST_POSTGRES or encoding != "UTF8":
        raise Refusal(
            "database_version",
            f"Scalebank needs PostgreSQL {OLDEST_POSTGRES} or later and a database in UTF8. "
            f"This is PostgreSQL {major}, in {encoding}.",
        )
