"""After a purge, no file under the data directory has the erased responses."""

import lzma
import os
import shutil
import signal
from contextlib import closing

import psycopg
import pytest

from scalebank.db import embedded
from scalebank.db.engine import open_engine
from scalebank.db.purge import run_purge
from tests.compatibility.exchanges import SQL_DUMP_PATH
from tests.person_files import build_response_file, create_identifiers
from tests.programme import Bank
from tests.servers import eventually, serving

FRAGMENT_BYTES = 24
SELECT_ARCHIVE = """SELECT string_agg(data, '' ORDER BY number) FROM dataset_chunk
    JOIN dataset ON dataset.id = dataset_id JOIN bank ON bank.id = bank_id
    WHERE bank.key = %s AND dataset.key = %s"""


def extract_fragments(archive):
    """Return 8 slices of the deflated identifiers. Pages and TOAST rows split an archive, but few slices."""
    start, end = archive.index(b"meta.json") + 100, archive.index(b"codes.npy") - 30 - FRAGMENT_BYTES
    return [archive[offset : offset + FRAGMENT_BYTES] for offset in range(start, end, (end - start) // 8)]


def find_files(data_directory, fragments):
    """Return the relative path of each file under `data_directory` that contains one of `fragments`."""
    paths = []
    for path in data_directory.rglob("*"):
        try:
            content = path.read_bytes()
        except IsADirectoryError, FileNotFoundError:
            continue
        if any(fragment in content for fragment in fragments):
            paths.append(str(path.relative_to(data_directory)))
    return paths


def assert_in_table_and_wal(data_directory, fragments):
    assert {path.split("/")[1] for path in find_files(data_directory, fragments)} == {"base", "pg_wal"}


class PurgeFixture:
    def __init__(self, server, bank):
        self.server, self.bank, self.data_directory = server, bank, server.folder / "data"
        self.database_url = embedded.Postgres(self.data_directory.resolve()).url

    def connect(self, **options):
        return closing(psycopg.connect(self.database_url, **options))

    def read_archive(self, connection, key):
        return connection.execute(SELECT_ARCHIVE, [self.bank.key, key]).fetchone()[0]

    def upload_dataset(self, key, identifiers, item_count=10):
        """Return fragments of the stored archive, which is then on disk and analyzed."""
        self.bank.form("/datasets", build_response_file(identifiers, item_count), key=key)
        with self.connect(autocommit=True) as connection:
            connection.execute("ANALYZE dataset_chunk")
            connection.execute("CHECKPOINT")
            fragments = extract_fragments(self.read_archive(connection, key))
        assert_in_table_and_wal(self.data_directory, fragments)
        return fragments

    def get_status(self, key):
        response = self.bank.api.get(self.bank.url(f"/datasets/{key}"))
        return response.json()["purge_status"] if response.is_success else None

    def assert_purged(self, key, fragments):
        eventually(lambda: self.get_status(key) == "complete")
        assert find_files(self.data_directory, fragments) == []


@pytest.fixture(scope="module")
def old_fragments_and_server(tmp_path_factory):
    """Yield a server on a data directory of version 0.1.0, with the traces that its erasure left."""
    directory = tmp_path_factory.mktemp("purge")
    with embedded.running(directory / "data") as postgres:
        with psycopg.connect(postgres.url) as connection:
            connection.execute(lzma.decompress(SQL_DUMP_PATH.read_bytes()))
        with psycopg.connect(postgres.url, autocommit=True) as connection:
            fragments = _simulate_old_erasure(connection)
        # Recycling renames a used segment to a future name.
        segment = max(path for path in (postgres.data / "pg_wal").iterdir() if path.is_file())
        recycled_segment = shutil.copy(segment, segment.with_name(f"{int(segment.name, 16) + 4:024X}"))
        os.chown(recycled_segment, segment.stat().st_uid, segment.stat().st_gid)
    assert_in_table_and_wal(directory / "data", fragments)
    with serving(directory, "--workers", "0") as server:
        yield fragments, server


def _simulate_old_erasure(connection):
    dataset_id, archive = connection.execute(
        "SELECT dataset_id, responses FROM dataset_content JOIN dataset ON id = dataset_id WHERE key = 'long'"
    ).fetchone()
    # Two equal values of under 1 KiB become a most common value in pg_statistic.
    small_archive = os.urandom(200)
    connection.execute(
        "INSERT INTO dataset_content (dataset_id, checksum, n_persons, responses) "
        "SELECT id, '', 1, %s FROM dataset WHERE key = 'erased'",
        [small_archive],
    )
    connection.execute(
        "UPDATE dataset_content SET responses = %s WHERE dataset_id = %s", [small_archive, dataset_id]
    )
    for code, detail in {
        "unknown_category": "Person 'old-person-1' has 2 on item 'M01', which has no category for it.",
        "undeclared_code": "Item 'M01' has 9 in row 3 (person 'old-person-2'), which is no code.",
    }.items():
        error = {
            "type": "about:blank",
            "title": "",
            "status": 422,
            "code": code,
            "detail": detail,
            "errors": [],
        }
        connection.execute(
            "UPDATE job SET error = %s WHERE id = (SELECT min(id) FROM job WHERE error IS NULL)",
            [psycopg.types.json.Jsonb(error)],
        )
    connection.execute("ANALYZE dataset_content, job")
    connection.execute("DELETE FROM dataset_content WHERE responses = %s", [small_archive])
    return [*extract_fragments(archive), small_archive[:FRAGMENT_BYTES], b"old-person-"]


@pytest.fixture
def fixture(old_fragments_and_server):
    server = old_fragments_and_server[1]
    with server.client() as client:
        yield PurgeFixture(server, Bank(client, "maths"))


def test_upgrade_purges_earlier_erasures_and_job_errors(fixture, old_fragments_and_server):
    fixture.assert_purged("long", old_fragments_and_server[0])
    assert fixture.get_status("partly-erased") == "complete"
    with fixture.connect() as connection:
        details = connection.execute("SELECT error ->> 'detail' FROM job WHERE error ->> 'title' = ''")
        assert {detail for (detail,) in details} == {
            "A person has 2 on item 'M01', which has no category for it.",
            "Item 'M01' has 9 in row 3, which is no code.",
        }


def test_migrated_and_new_datasets_are_purged_and_others_stay_whole(fixture):
    identifiers = create_identifiers(3000, seed=1)
    fragments = fixture.upload_dataset("toasted", identifiers)
    # Two archives of under 1 KiB are enough for a histogram in pg_statistic.
    fixture.upload_dataset("small", create_identifiers(20, seed=6), item_count=3)
    fragments += fixture.upload_dataset("inline", create_identifiers(20, seed=2), item_count=3)
    with fixture.connect(autocommit=True) as connection:
        fragments += extract_fragments(fixture.read_archive(connection, "regions"))
        unrelated_archive = fixture.read_archive(connection, "partly-erased")
        fixture.bank.post("/persons/erase", persons=identifiers[::2], all_datasets=True, reason="Requested.")
        for key in ("regions", "inline"):
            fixture.bank.post(f"/datasets/{key}/erase", reason="Expired.")
        fixture.assert_purged("inline", fragments)
        assert fixture.read_archive(connection, "partly-erased") == unrelated_archive
    assert fixture.bank.post("/persons/search", persons=identifiers)["unmatched_persons"] == identifiers[::2]


def test_purge_waits_for_an_old_snapshot_and_then_for_a_table_lock(fixture):
    fragments = fixture.upload_dataset("snapshot", create_identifiers(500, seed=3))
    engine = open_engine(fixture.database_url)
    with fixture.connect() as old_backup, fixture.connect() as new_backup:
        old_backup.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        old_backup.execute("SELECT 1")
        fixture.bank.post("/datasets/snapshot/erase", reason="Expired.")
        run_purge(engine, fixture.data_directory / "postgres")
        assert fixture.get_status("snapshot") == "pending"
        assert fragments[0] in fixture.read_archive(old_backup, "snapshot")

        new_backup.execute("LOCK TABLE dataset_chunk IN ACCESS SHARE MODE")
        old_backup.rollback()
        run_purge(engine, fixture.data_directory / "postgres")
        assert fixture.get_status("snapshot") == "pending"
    engine.dispose()
    fixture.assert_purged("snapshot", fragments)


def test_scoring_and_dataset_records_need_no_table_that_a_purge_locks(fixture):
    metric = fixture.bank.get("/metrics")["results"][0]["key"]
    item = fixture.bank.get(f"/metrics/{metric}/releases/latest")["items"][0]["item"]
    with fixture.connect() as connection:
        connection.execute("LOCK TABLE dataset_chunk, job IN ACCESS EXCLUSIVE MODE")
        assert len(fixture.bank.score({item: 1}, metric=metric)["scores"]) == 1
        assert fixture.get_status("erased")


def test_purge_resumes_after_a_crash_and_empties_orphaned_files(fixture):
    fragments = fixture.upload_dataset("crash", create_identifiers(500, seed=4))
    with fixture.connect() as rewrite, fixture.connect(autocommit=True) as connection:
        # Like an interrupted VACUUM FULL, this leaves files of no table. It also delays the purge.
        rewrite.execute("CREATE TABLE interrupted_copy AS SELECT * FROM dataset_chunk")
        connection.execute("CHECKPOINT")
        fixture.bank.post("/datasets/crash/erase", reason="Expired.")
        os.kill(rewrite.info.backend_pid, signal.SIGKILL)  # PostgreSQL then restarts, with crash recovery
    fixture.assert_purged("crash", fragments)


def test_purge_on_an_outside_server_ends_at_tables_purged(api):
    bank = Bank(api)
    bank.form("/datasets", build_response_file(create_identifiers(30, seed=5)), key="outside")
    bank.post("/datasets/outside/erase", reason="Expired.")
    eventually(lambda: bank.get("/datasets/outside")["purge_status"] == "tables_purged")
