"""Write the database, recording and saved files in tests/data/compatibility with the release 5068d1c.

Install that commit in a Python 3.11 virtual environment, and pass its executable:

    python -m tests.compatibility.generate_database RELEASE/.venv/bin/scalebank

Run this only to add cases. Never run it with a later version to make a failing test pass.
"""

import argparse
import json
import lzma
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import psycopg
from psycopg import sql

from tests import servers
from tests.compatibility import exchanges, fixture_banks, fixture_requests
from tests.compatibility.recorder import Recorder, format_rows, format_wide, list_items, simulate_columns
from tests.compatibility.webhook_receiver import receive_webhooks

_PRINT_DATABASE_LOCATION = """
import pathlib, sys
from scalebank.db import embedded, engine
assert sys.version_info[:2] == (3, 11), sys.version
print(engine.conninfo(embedded.Postgres(pathlib.Path(sys.argv[1])).url), embedded.programs(), sep="\\n")
"""
_SAVING_COMMANDS = [
    "calibrate base.csv --out base.json",
    "calibrate later.csv --out later.json",
    "link --source later.json --target base.json --out linked.json",
    "calibrate two-dimensions.csv --items dimensions.csv --out multidimensional.json",
]
_READING_COMMANDS = [
    "calibrate base.csv --priors weak --out refitted.json",
    "link --source refitted.json --target base.json",
    "link --source linked.json --target base.json",
    "score sample.csv --parameters linked.json",
    "score sample.csv --parameters multidimensional.json",
    "link --source multidimensional.json --target multidimensional-copy.json",
]


def run_program(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def save_files(executable, directory):
    """Save files with the release's commands, and return the output of commands that read them."""
    directory.mkdir()
    items = fixture_banks.BASE_ITEMS
    loadings = [(item, "2pl", 2, int(index < 6), int(index >= 6)) for index, item in enumerate(items)]
    second_dimension = simulate_columns("second-dimension", items[6:])
    inputs = {
        "base.csv": format_wide(fixture_banks.simulate_base()),
        "two-dimensions.csv": format_wide(second_dimension | simulate_columns("first-dimension", items[:6])),
        "later.csv": format_wide(simulate_columns("later", list_items("M", (1, 14)), mean=0.4)),
        "sample.csv": format_wide(simulate_columns("sample", items, person_count=5)),
        "dimensions.csv": format_rows([("item", "model", "ncat", "loads_1", "loads_2"), *loadings]),
    }
    for name, text in inputs.items():
        (directory / name).write_text(text)
    for command in _SAVING_COMMANDS:
        run_program(executable, *command.split(), cwd=directory)
    shutil.copy(directory / "multidimensional.json", directory / "multidimensional-copy.json")
    for path in [*directory.glob("*.json"), directory / "base.csv", directory / "sample.csv"]:
        shutil.copy(path, exchanges.SAVED_FILES_DIRECTORY)
    return {
        command: json.loads(run_program(executable, *command.split(), "--json", cwd=directory))
        for command in _READING_COMMANDS
    }


@contextmanager
def run_workers(executable, environment, log_path):
    """Run workers, and end them with SIGKILL, so that a running job stays partly done."""
    with log_path.open("w") as log:
        process = subprocess.Popen(
            [executable, "worker", "--workers", "1"], env=environment, stdout=log, stderr=log
        )
    try:
        yield
    finally:
        entries = [json.loads(line) for line in log_path.read_text().splitlines() if line.startswith("{")]
        process.kill()
        for entry in entries:
            if entry["event"] == "process started":
                os.kill(entry["child"], signal.SIGKILL)
        process.wait()


def check_coverage(connection):
    """Assert that every table has rows, and that each enumerated variant occurs."""
    tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
    for (table,) in tables:
        row_count = connection.execute(
            sql.SQL("SELECT count(*) FROM {}").format(sql.Identifier(table))
        ).fetchone()[0]
        assert row_count, f"Table {table} is empty."
    expected_values = {
        "design FROM link": "common_items joint_calibration common_persons equivalent_groups stated",
        "status FROM link": "proposed approved rejected withdrawn",
        "decision FROM decision": "keep exclude update merge",
        "action FROM link_action": "approved rejected withdrawn returned held",
        "strategy FROM calibration_result": "separate concurrent fixed_parameter imported",
        "status FROM job": "queued running succeeded failed cancelled",
        "kind FROM job WHERE status = 'queued'": "audit bootstrap calibration link network wave webhook",
        "(constants IS NULL)::text FROM bootstrap_chunk": "true false",
        "(refit IS NULL)::text FROM link_revision": "true false",
        "(doubts = '[]')::text FROM link_revision": "true false",
        "delivered::text FROM delivery": "true false",
        "(position('starts' IN responses) > 0)::text FROM dataset_content": "true false",
    }
    for query, expected in expected_values.items():
        actual = {value for (value,) in connection.execute(f"SELECT DISTINCT {query}")}
        assert actual == set(expected.split()), (query, actual)


def dump_sql(programs_directory, database_url):
    """Return plain SQL that a driver can execute on PostgreSQL 15 to 18."""
    options = ("--rows-per-insert=200", "--no-owner", "--no-privileges", "--no-tablespaces")
    script = run_program(Path(programs_directory, "pg_dump"), *options, f"--dbname={database_url}")
    unportable = ("\\restrict ", "\\unrestrict ", "SET transaction_timeout ")
    return "".join(line for line in script.splitlines(keepends=True) if not line.startswith(unportable))


def generate_database(executable, directory):
    exchanges.SAVED_FILES_DIRECTORY.mkdir(parents=True, exist_ok=True)
    commands = save_files(executable, directory / "files")
    saved_calibration = (exchanges.SAVED_FILES_DIRECTORY / "base.json").read_text()
    settings = {"data_dir": directory / "data", "allow_private_webhooks": "true"}
    environment = servers.environment(**settings)
    with (
        receive_webhooks(failure_count=1),
        patch.object(servers, "SCALEBANK", str(executable)),
        servers.serving(directory, "--workers", "0", **settings) as server,
        server.client() as client,
    ):
        location = run_program(
            executable.with_name("python"), "-c", _PRINT_DATABASE_LOCATION, settings["data_dir"]
        )
        database_url, programs_directory = location.splitlines()
        api = Recorder(client)
        with psycopg.connect(database_url, autocommit=True) as connection:
            with run_workers(executable, environment, directory / "first-workers.log"):
                fixture_banks.create_chain(api)
                fixture_banks.create_link_designs(api)
                fixture_banks.create_history(api, saved_calibration)
                fixture_banks.create_imports(api)
                fixture_banks.create_waves(api)
                credentials = fixture_banks.create_credentials(api)
                servers.eventually(lambda: len(api.list_records("webhooks/platform/deliveries")) == 2)
                api.workers_running = False
                api.create_record("links/held/bootstraps", replicates=100, seed=1)
                servers.eventually(
                    lambda: connection.execute("SELECT count(constants) FROM bootstrap_chunk").fetchone()[0]
                )
            fixture_banks.submit_queued_jobs(api)
            # The only write that is not the release's: sessions and sign-in links would expire within days.
            connection.execute("UPDATE pass SET expires_at = '2200-01-01T00:00:00Z'")
            check_coverage(connection)

        exchanges.BACKUP_PATH.unlink(missing_ok=True)
        run_program(executable, "backup", exchanges.BACKUP_PATH, env=environment)
        exchanges.BACKUP_PATH.chmod(0o644)
        exchanges.SQL_DUMP_PATH.write_bytes(
            lzma.compress(dump_sql(programs_directory, database_url).encode())
        )
        (exchanges.DATA_DIRECTORY / "audit.jsonl").write_bytes(
            client.get("/v1/banks/maths/audit/export").content
        )
        fixture_requests.record_reads(api, credentials["tokens"])
        fixture_requests.record_retries(api)
        api.workers_running = True
        with run_workers(executable, environment, directory / "second-workers.log"):
            fixture_requests.record_continuation(api, saved_calibration)

    webhook = next(
        entry for entry in api.sections["retries"] if entry["request"]["path"].endswith("/webhooks")
    )
    credentials |= {
        "password": fixture_banks.PASSWORD,
        "webhook_secret": webhook["response"]["body"]["secret"],
    }
    recording = {
        "sections": api.sections,
        "input_files": api.input_files,
        "commands": commands,
        "credentials": credentials,
    }
    exchanges.RECORDING_PATH.write_bytes(lzma.compress(json.dumps(recording).encode()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("executable", type=Path, help="the release's scalebank executable")
    with tempfile.TemporaryDirectory() as temporary_directory:
        generate_database(parser.parse_args().executable.absolute(), Path(temporary_directory))
