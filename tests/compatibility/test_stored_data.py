"""What the release 5068d1c stored opens whole. The tests use only REST, commands and a plain SQL load."""

import hashlib
import json
import lzma
import shutil
import subprocess
from contextlib import contextmanager

import psycopg
import pytest
from standardwebhooks import Webhook

from tests.compatibility import comparison, exchanges
from tests.compatibility.webhook_receiver import receive_webhooks
from tests.servers import SCALEBANK, environment, eventually, serving

RECORDING = exchanges.load_recording()
SECTIONS = RECORDING["sections"]
CREDENTIALS = RECORDING["credentials"]
READ_SECTIONS = {"audit": comparison.HASHED, "stored": comparison.STORED, "recomputed": comparison.RECOMPUTED}
CONTINUATION_SECTIONS = [name for name in SECTIONS if name not in {*READ_SECTIONS, "retries", "conflicts"}]
AUDIT_EXPORT_PATH = exchanges.DATA_DIRECTORY / "audit.jsonl"
# This link has two correct responses, so a test of its own replaces the comparison with the recorded one.
SAVED_PAIR_PATH = "/v1/banks/maths/links/saved-pair"
CLOSED_LINK_KEYS = ("rejected", "withdrawn")


def run_command(*arguments, cwd=None, **settings):
    result = subprocess.run(
        [SCALEBANK, *arguments], env=environment(**settings), cwd=cwd, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def replay_section(client, name):
    return [
        exchanges.send_request(client, entry["request"], RECORDING["input_files"]) for entry in SECTIONS[name]
    ]


def get_expected_response(entry):
    """Return the recorded response, except for a deliberate break that CHANGELOG.md lists."""
    request = entry["request"]
    if request["path"].endswith("/links") and (request.get("json") or {}).get("key") in CLOSED_LINK_KEYS:
        return {"status": 409, "body": {"code": "key_in_use"}}
    return entry["response"]


def assert_responses_match(responses, name, rules):
    assert responses
    differences = [
        f"{entry['request']['path']} {entry['request'].get('params') or ''} {difference}"
        for entry, response in zip(SECTIONS[name], responses, strict=True)
        if entry["request"]["path"] != SAVED_PAIR_PATH
        for difference in rules.find_differences(response, get_expected_response(entry))
    ]
    assert not differences, f"{len(differences)} differences:\n" + "\n".join(differences[:40])


def find_body(responses, name, path_suffix):
    """Return the body of the last response in section `name` whose request path ends with `path_suffix`."""
    pairs = zip(SECTIONS[name], responses, strict=True)
    return [response["body"] for entry, response in pairs if entry["request"]["path"].endswith(path_suffix)][
        -1
    ]


@contextmanager
def load_release_database(new_database):
    """Yield the URL of a database as the release left it: unmigrated, and not loaded by `restore`."""
    with new_database("template0") as url:
        with psycopg.connect(url) as connection:
            connection.execute(lzma.decompress(exchanges.SQL_DUMP_PATH.read_bytes()))
        yield url


@contextmanager
def serve_without_workers(directory, url):
    """Without workers, queued jobs stay queued and no webhook is delivered."""
    with (
        serving(directory, "--workers", "0", database_url=url, allow_private_webhooks="true") as server,
        server.client() as client,
    ):
        yield client


@pytest.fixture(scope="module")
def migrated(new_database, tmp_path_factory):
    """The client and URL of the migrated database. Tests must leave its banks unchanged."""
    with (
        load_release_database(new_database) as url,
        serve_without_workers(tmp_path_factory.mktemp("migrated"), url) as client,
    ):
        yield client, url


@pytest.fixture(scope="module", params=["migrated", "restored_old_backup", "restored_new_backup"])
def unchanged_client(request, new_database, tmp_path_factory):
    if request.param == "migrated":
        yield request.getfixturevalue("migrated")[0]
        return
    directory, backup_path = tmp_path_factory.mktemp(request.param), exchanges.BACKUP_PATH
    if request.param == "restored_new_backup":
        backup_path = directory / "new.dump"
        run_command("backup", backup_path, database_url=request.getfixturevalue("migrated")[1])
    with new_database("template0") as url:
        run_command("restore", backup_path, database_url=url)
        with serve_without_workers(directory, url) as client:
            yield client


@pytest.fixture(scope="module")
def continuation(new_database, tmp_path_factory):
    """Run workers on a copy of the database, replay the further work, and return the results by section."""
    directory = tmp_path_factory.mktemp("continuation")
    with (
        load_release_database(new_database) as url,
        receive_webhooks() as deliveries,
        serving(directory, database_url=url, allow_private_webhooks="true") as server,
        server.client() as client,
    ):
        results = {name: replay_section(client, name) for name in CONTINUATION_SECTIONS}
        eventually(lambda: deliveries)
        invitation = {"secret": CREDENTIALS["invitation"], "password": CREDENTIALS["password"]}
        results["invitation"] = client.post("/v1/sign-in/link", json=invitation).json()
        return results | {
            "deliveries": deliveries,
            "audit_export": client.get("/v1/banks/maths/audit/export").text,
        }


@pytest.mark.parametrize("section", READ_SECTIONS)
def test_database_serves_the_responses_of_the_release(unchanged_client, section):
    assert_responses_match(replay_section(unchanged_client, section), section, READ_SECTIONS[section])


def test_old_stated_link_without_errors_has_a_null_anchor_error(unchanged_client):
    for path in ("links/stated-unstated", "transformation?source=unstated&target=mood@1"):
        error = unchanged_client.get(f"/v1/banks/ratings/{path}").json()["error"]
        assert (error["sampling"], error["anchors"], error["total"]) == (None, None, None)


def test_stored_password_signs_in(unchanged_client):
    credentials = {"name": "analyst@example.org", "password": CREDENTIALS["password"]}
    token = unchanged_client.post("/v1/sign-in", json=credentials).json()["token"]
    identity = unchanged_client.get("/v1/me", headers={"Authorization": f"Bearer {token}"}).json()
    assert identity["roles"] == {"maths": "analyst"}


def get_write_state(client):
    """Return each bank's audit trail and job list, one of which grows with any accepted request."""
    banks = [bank["key"] for bank in client.get("/v1/banks").json()["results"]]
    paths = [f"/v1/banks/{bank}/{path}" for bank in banks for path in ("audit/export", "jobs?limit=1000")]
    return [client.get(path).raise_for_status().text for path in paths]


@pytest.mark.parametrize("section", ["retries", "conflicts"])
def test_stored_request_is_a_retry_and_other_content_is_a_conflict(migrated, section):
    client, _ = migrated
    state_before = get_write_state(client)
    assert_responses_match(replay_section(client, section), section, comparison.STORED)
    assert get_write_state(client) == state_before


@pytest.mark.parametrize("section", CONTINUATION_SECTIONS)
def test_further_work_gives_the_results_of_the_release(continuation, section):
    rules = comparison.CANCELLED_ERROR if section == "repeated_import" else comparison.NEWLY_CREATED
    assert_responses_match(continuation[section], section, rules)


def test_approval_of_the_proposed_link_publishes_a_release_with_a_valid_hash(continuation):
    assert find_body(continuation["approval"], "approval", "/approve")["status"] == "approved"
    release = find_body(continuation["approval"], "approval", "/releases/latest")
    content = {key: release[key] for key in ("items", "metric", "release")}
    content |= {key: release["population"][key] for key in ("mean", "sd")}
    canonical_json = json.dumps(content, sort_keys=True, separators=(",", ":"))
    assert release["content_hash"] == hashlib.sha256(canonical_json.encode()).hexdigest()


@pytest.mark.parametrize("target", ["base", "exported"])
def test_new_calibration_of_old_responses_shares_persons(continuation, target):
    link = find_body(continuation["shared_persons"], "shared_persons", f"/links/base-refitted-{target}")
    assert link["error"]["sampling"] is None


def test_two_imports_of_a_saved_covariance_are_not_independent(continuation):
    """The sampling error cancels if the covariance factorises to the same bits, and is unknown otherwise."""
    sampling = find_body(continuation["repeated_import"], "repeated_import", SAVED_PAIR_PATH)["error"][
        "sampling"
    ]
    assert sampling is None or max(sampling.values()) < comparison.CANCELLED_ERROR.tolerance


def test_closed_findings_stay_closed_after_a_new_audit(continuation):
    findings = find_body(continuation["new_audit"], "new_audit", "/findings")["results"]
    closed = {(entry["kind"], entry["subject"]) for entry in findings if entry["status"] == "closed"}
    still_open = {(entry["kind"], entry["subject"]) for entry in findings if entry["status"] == "open"}
    assert "open_loop" in dict(closed)
    assert closed.isdisjoint(still_open)


def test_stored_sign_in_link_starts_a_session(continuation):
    assert continuation["invitation"]["person"] == "invited@example.org"


def test_queued_webhook_is_signed_with_the_stored_secret(continuation):
    ((headers, body),) = continuation["deliveries"]
    change = Webhook(CREDENTIALS["webhook_secret"]).verify(body, headers)["data"]
    assert (change["kind"], change["subject"].split("@")[0]) == ("reporting_scale.created", "stanine")


def test_old_audit_export_verifies_and_the_new_export_extends_it(continuation, tmp_path):
    *old_events, closing_line = AUDIT_EXPORT_PATH.read_text().splitlines()
    *new_events, _ = continuation["audit_export"].splitlines()
    assert new_events[: len(old_events)] == old_events
    assert len(new_events) > len(old_events)
    (tmp_path / "new.jsonl").write_text(continuation["audit_export"])
    for path in (AUDIT_EXPORT_PATH, tmp_path / "new.jsonl"):
        run_command("audit", "verify", path, "--head", json.loads(closing_line)["head"])


def test_commands_read_saved_files_as_the_release_did(tmp_path):
    shutil.copytree(exchanges.SAVED_FILES_DIRECTORY, tmp_path, dirs_exist_ok=True)
    outputs = {
        command: json.loads(run_command(*command.split(), "--json", cwd=tmp_path))
        for command in RECORDING["commands"]
    }
    assert list(comparison.CANCELLED_ERROR.find_differences(outputs, RECORDING["commands"])) == []
    assert outputs["link --source refitted.json --target base.json"]["error"]["sampling"] is None
