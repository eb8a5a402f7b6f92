"""Write a migration from the tables in scalebank.db.tables.

.venv/bin/python scripts/revise.py "Add a column"
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from alembic import command
from alembic.operations import ops
from alembic.script import ScriptDirectory

from scalebank.db import embedded, migrate
from scalebank.db.engine import open_engine
from scalebank.db.tables.base import Base

MIGRATIONS = Path(__file__).resolve().parents[1] / "migrations"


def is_ours(name, kind, parents):
    return not (kind == "table" and name.startswith("procrastinate_"))


def protect_history(context, revision, scripts):
    steps = scripts[0].upgrade_ops.ops
    for table in [step.table_name for step in steps if isinstance(step, ops.CreateTableOp)]:
        if Base.metadata.tables[table].info.get("append_only"):
            steps.append(ops.ExecuteSQLOp(f"SELECT make_append_only('{table}')"))


def revise(message, scratch):
    # Working on a copy leaves the checkout as it was if anything fails.
    folder = shutil.copytree(MIGRATIONS, scratch / "migrations")
    with embedded.running(scratch / "data") as postgres, open_engine(postgres.url).begin() as connection:
        config = migrate.configuration(connection, target_metadata=Base.metadata, include_name=is_ours)
        config.set_main_option("script_location", str(folder))
        command.upgrade(config, "head")
        number = int(ScriptDirectory.from_config(config).get_current_head()) + 1
        script = command.revision(
            config,
            message,
            autogenerate=True,
            rev_id=f"{number:04}",
            process_revision_directives=protect_history,
        )
    path = Path(script.path)
    path.write_text("".join(line for line in path.read_text().splitlines(True) if "# ###" not in line))
    for task in (["format"], ["check", "--fix"]):
        settings = ["--quiet", "--config", MIGRATIONS.parent / "pyproject.toml"]
        subprocess.run([sys.executable, "-m", "ruff", *task, *settings, path], check=False)
    return shutil.copy(path, MIGRATIONS / "versions")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        print(revise(sys.argv[1], Path(scratch)))
