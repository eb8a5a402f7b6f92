"""The commands against a server that the tutorial does not use, and the ways in which they end."""

import csv
import io
import re
import secrets
import shlex
import socket
from pathlib import Path

import pytest
import typer

from scalebank.cli.main import COMMANDS, app
from scalebank.client import connection
from tests import manual, programme
from tests.cli.running import answer, run

ITEMS = programme.pool(12)
ESCAPE = "\x1b[2J[bold]x[/bold]"


@pytest.fixture
def bank(server, monkeypatch, tmp_path):
    """A bank with a published metric, which SCALEBANK_BANK names."""
    key = f"cli-{secrets.token_hex(4)}"
    monkeypatch.chdir(tmp_path)
    for name, value in {"URL": server.url, "TOKEN": server.token, "BANK": key}.items():
        monkeypatch.setenv(f"SCALEBANK_{name}", value)
    Path("bank.csv").write_bytes(programme.parameters(ITEMS[:8]))
    Path("autumn.csv").write_bytes(programme.responses(ITEMS, seed=1, persons=1000))
    says(f"bank create {key}")
    says("bank import-parameters published bank.csv --exact")
    says("bank create-metric math --base published")
    return key


def says(command, code=0):
    done = run(*shlex.split(command))
    assert done.code == code, done.err
    return done.out + done.err


def test_every_command_has_examples_that_parse_and_a_place_in_the_docs(monkeypatch):
    monkeypatch.setenv("SCALEBANK_BANK", "maths")
    root, page = typer.main.get_command(app), (manual.DOCS / "commands-on-a-server.md").read_text()
    for name in COMMANDS["Commands against a server"]:
        top = root.get_command(None, name)
        for word, command in getattr(top, "commands", {"": top}).items():
            path = f"scalebank {name} {word}".strip()
            examples = re.findall(
                rf"{path}\b(?!-)(.*)", command.help.partition("Example")[2].replace("\\\n", "")
            )
            assert examples, path
            assert re.search(rf"`{word}`|{path}", page), path
            for example in examples:
                command.make_context(path, shlex.split(example.removesuffix(')"') if not word else example))


def test_adopting_a_past_link_needs_its_revision_and_an_explicit_override(bank):
    assert says("bank create-scale past") == says("bank calibrations past")
    assert "Over a limit" in says("bank import-link past --source past --target math@1 --A 2 --B -0.5")
    assert "--revision" in says("bank approve past", 2)
    assert "[stale_revision]" in says("bank approve past --revision 2", 1)
    assert "with --override and a --reason" in says("bank approve past --revision 1 --reason Fine", 1)
    assert "needs --reason" in says("bank approve past --revision 1 --override", 2)
    assert "error_budget_exceeded" in says("bank approve past --revision 1 --override --reason Needed")
    [value] = answer("bank", "convert", "--source", "past", "--target", "math", "--value", "-1")["values"]
    assert (value["target"], value["link_error"]) == (-2.5, None)
    assert "theta[math@1] = 2 * theta[past] - 0.5" in says("bank convert --source past --target math")


def test_a_link_from_proposal_to_withdrawal(bank):
    says("bank upload autumn autumn.csv --group-name 'Grade 8'")
    job = answer("bank", "calibrate", "autumn", "--no-wait")["id"]
    assert "succeeded" in says(f"jobs wait {job}")
    assert "[job_ended]" in says(f"jobs cancel {job}", 1)
    assert says(f"jobs show {job}") == says("jobs list")
    assert "7 of 8 anchors" in says(
        "bank link autumn --source autumn --target math --exclude I00 --reason Old"
    )
    assert "name --revision 1." in says("bank refresh autumn")
    assert "release 2" in says("bank approve autumn --revision 1")
    assert "20 resamples" in says("bank bootstrap autumn --replicates 20")
    assert "theta[published]" in says(
        "bank link-forms n --calibrations autumn --calibrations published --target published"
    )
    assert re.search(r"autumn +approved .* exclude +Old", says("bank anchor I00"))
    assert "I0" in says("bank suggest-anchors --metric math --count 3")
    assert "Items removed: 4" in says("bank dependants autumn")
    assert "release 3" in says("bank withdraw autumn --revision 1")
    assert "4 removed" in says("bank diff math --since 2")
    for command in ["score autumn.csv --metric math --release 2 --out s.csv", "export math --release 2"]:
        assert "later withdrawn: 'autumn'" in says(f"bank {command}")
    with Path("s.csv").open() as file:
        assert {(row["metric"], row["release"]) for row in csv.DictReader(file)} == {("math@1", "2")}
    says("bank link again --source autumn --target published")
    assert "rejected" in says("bank reject again --revision 1")
    assert [link["status"] for link in answer("bank", "links")["results"]] == ["rejected", "withdrawn"]
    assert "either" in says("bank erase autumn --reason Expired", 2)
    assert answer("bank", "erase", "autumn", "--person", "1", "--reason", "Asked")["erased_persons"] == 1
    assert "autumn" in says("bank find-persons --person 2")
    assert "ambiguous_persons" in says("bank erase-persons --person 2 --all-datasets --reason Asked", 1)
    assert "--all-datasets" in says("bank erase-persons --person 2 --reason Asked", 2)
    assert "'unknown'" in says(
        "bank erase-persons --person 2 --person unknown --dataset autumn --reason Asked"
    )
    assert "pending" in says("bank erase autumn --person 3 --reason Asked")
    assert answer("bank", "datasets", "autumn")["erased_persons"] == 3
    assert "Grade 8" in says("bank datasets")


def test_records_are_listed_and_shown(bank):
    Path("items.csv").write_text("item,content\nI00,algebra\nNEW,geometry\n")
    assert "Created: 1 ('NEW')" in says("bank import-items items.csv")
    assert "NEW" not in says("bank items --content algebra")
    says("bank create-form short I00 I01 I02")
    assert "2 items" in says("bank create-form short I00 I01 --replace")
    says("bank create-reporting-scale T --metric math --intercept 50 --slope 10 --cut a=b=45")
    says("bank policy --max-exposure 10")
    assert answer("bank", "policy", "--unset", "audit-every-days")["audit_every_days"] is None
    says("bank simulate --scale math --persons 30")
    says("bank upload more simulated.csv")
    [finding, *_] = answer("audit", "run")["results"]
    assert "closed" in says(f"audit close {finding['id']} --reason Known")
    says("bank renorm --source math@1 --target math@2 --A 2 --B 0 --reason Norms")
    assert "retired" in says("bank retire math@2 --reason Mistaken")
    shown = {
        "bank list": bank,
        "bank show": "max_exposure                   10",
        "bank forms": "short",
        "bank calibrations": "imported",
        "bank calibrations published": "8 items",
        "bank metrics": "math@1",
        "bank releases math 1": "I07",
        "bank reporting-scales": "a=b=45",
        "bank score simulated.csv --metric math --reporting-scale T": "reported on 'T@1'",
        "bank export published --out p.json": "Wrote",
        "audit findings --status open": "exposure",
    }
    for command, text in shown.items():
        assert text in says(command)


def test_people_and_tokens(bank, monkeypatch, api):
    name = f"{bank}@example.org"
    says(f"people add {name}")
    says(f"bank grant {name} analyst")
    assert name in says("bank members")
    secret = says(f"people invite {name}").strip().partition("link=")[2]
    api.post("/v1/sign-in/link", json={"secret": secret, "password": "a long passphrase"}).raise_for_status()
    assert "password_already_set" in says(f"people invite {name}", 1)
    assert "person_exists" in says(f"people add {name.upper()}", 1)
    assert answer("people", "reset-password", name)["purpose"] == "password_reset"
    monkeypatch.setattr(typer, "prompt", lambda *_, **__: "a long passphrase")
    session, token = says(f"sign-in {name}"), says(f"tokens create {bank} --role {bank}=reader --days 1")
    with monkeypatch.context() as patch:
        patch.setenv("SCALEBANK_TOKEN", session)
        assert answer("whoami")["roles"] == {bank: "analyst"}
        patch.setenv("SCALEBANK_TOKEN", token)
        assert f"{bank}=reader" in says("whoami")
        assert "analyst" in says("bank upload autumn autumn.csv", 1)
        assert "Wrote" in says("bank export math")
    assert bank in says("tokens list")
    assert "Revoked" in says(f"tokens revoke {bank}")
    says(f"bank remove {name}")
    assert answer("people", "change", name, "--disabled") in answer("people", "list")["results"]


def test_a_dry_run_lists_problems_and_stores_nothing(bank):
    Path("coded.csv").write_text("person,I00,I01\n1,9,0\n2,1,0\n3,0,1\n")
    assert "Row 2, column 'I00'" in says("bank upload k coded.csv --dry-run", 1)
    assert "--group names 'sex'" in says("bank upload k coded.csv --group sex", 1)
    assert "Items in a release: 2" in says("bank upload k coded.csv --missing 9 --dry-run")
    assert answer("bank", "datasets") == {"results": []}


def test_a_calibration_that_cannot_be_trusted_has_its_own_exit_code(bank):
    says("bank upload autumn autumn.csv")
    assert "Not to be trusted" in says("bank calibrate autumn --max-cycles 1", 3)


def test_users_text_cannot_steer_the_terminal(bank):
    assert run("bank", "set-item", "--item", "I00", "--text", ESCAPE).code == 0
    assert run("bank", "bar", "I00", "--reason", ESCAPE).code == 0
    for arguments in (["items", "I00"], ["anchor", "I00"], ["items", ESCAPE], ["anchor", ESCAPE]):
        done = run("bank", *arguments)
        assert "\x1b" not in done.out + done.err
        assert r"\x1b[2J[bold]x[/bold]" in done.out + done.err


def test_no_output_replaces_a_file_unasked(bank):
    before = Path("autumn.csv").read_bytes()
    assert "[input_overwritten]" in says("bank score autumn.csv --metric math --out autumn.csv", 1)
    assert "End it in .jsonl" in says("audit export --out autumn.csv", 2)
    assert Path("autumn.csv").read_bytes() == before
    says("bank export math")
    assert "[file_exists]" in says("bank export math", 1)


def test_a_trail_is_verified_without_a_server(bank, monkeypatch):
    head = says("audit export --out trail.jsonl").split("head is ")[1].split()[0]
    monkeypatch.delenv("SCALEBANK_URL")
    assert answer("audit", "verify", "trail.jsonl", "--head", head)["head"] == head
    assert "rewritten" in says(f"audit verify trail.jsonl --head {'0' * 64}", 1)
    assert "rewritten" in says("audit verify trail.jsonl --head ''", 1)
    Path("trail.jsonl").write_text(Path("trail.jsonl").read_text().replace("published", "other", 1))
    assert "[audit_chain_broken]" in says("audit verify trail.jsonl", 1)
    assert "[audit_chain_broken]" in says("audit verify autumn.csv", 1)


def test_failures_end_in_one_line_and_an_exit_code(bank, monkeypatch):
    assert "'absent.csv'" in says("bank upload k absent.csv", 1)
    assert "letter or digit first" in says("bank upload 'a key' autumn.csv", 2)
    assert "[not_found]" in says("bank review absent", 1)
    monkeypatch.setenv("SCALEBANK_TOKEN", "wrong-secret")
    assert re.fullmatch(r"Error: .*SCALEBANK_TOKEN. \[invalid_token\]\n", message := says("bank show", 1))
    assert "wrong-secret" not in message
    monkeypatch.setattr(connection.time, "sleep", lambda _: None)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("SCALEBANK_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert re.fullmatch(r"Error: Cannot reach .*\[server_unreachable\]\n", says("bank show", 4))
    monkeypatch.delenv("SCALEBANK_URL")
    assert "Set SCALEBANK_URL" in says("bank show", 1)
    monkeypatch.delenv("SCALEBANK_BANK")
    assert "--bank" in says("bank show", 2)


def test_item_statuses_and_inclusions_are_published_by_an_amendment(bank):
    def approve_amendment():
        fingerprint = re.search(r"--fingerprint (\w+)", says("bank amendment math"))[1]
        says(f"bank approve-amendment math --fingerprint {fingerprint} --reason Reviewed")

    says("bank create-form short I00 I01 I02")
    assert "scalebank bank amendment math" in says(
        "bank set-item --item I00 --status compromised --defer-publication"
    )
    says("bank set-item --item I07 --status draft --testlet passage")
    assert "short" in says("bank amendment math I00")
    approve_amendment()
    assert "--omit-compromised" in says("bank score-table short --metric math", 1)
    assert "'I00'" in says("bank score-table short --metric math --omit-compromised --out table.csv")
    rows = csv.DictReader(Path("table.csv").read_text().splitlines())
    assert [row["unscored_items"] for row in rows] == ["I00"] * 3

    says("bank set-item --item I07 --status active --unset testlet")
    assert answer("bank", "items", "I07")["testlet"] is None
    assert "I07" in says("bank withheld-items math")
    says("bank include-items math I07 --reason Finished")
    approve_amendment()
    assert answer("bank", "releases", "math", 3)["n_items"] == 8
    assert "Release 4" in says("bank set-item --item I01 --status compromised")


@pytest.mark.parametrize(
    "command",
    [
        "bank activate math@2",
        "bank create-reporting-scale T --version 2 --metric math --intercept 52 --slope 10",
    ],
)
def test_change_that_moves_scores_is_shown_and_confirmed_on_a_terminal(bank, command, monkeypatch):
    says("bank create-reporting-scale T --metric math --intercept 50 --slope 10")
    says("bank renorm --source math@1 --target math@2 --A 1 --B 0.2 --reason Norms")
    head, arguments = answer("bank", "show")["head"], command.split()
    assert answer(*arguments, "--dry-run")["moves_scores"]
    terminal = io.StringIO("n\ny\n")
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", terminal)
    declined = run(*arguments)
    assert (declined.code, "[not_confirmed]" in declined.err, "100.0%" in declined.err) == (1, True, True)
    assert answer("bank", "show")["head"] == head
    assert answer(*arguments) == answer(*arguments)
    assert answer("bank", "show")["head"] != head


def test_proposing_a_rejected_link_again_fails(bank):
    says("bank create-scale past")
    command = "bank import-link past --source past --target math@1 --A 2 --B 0"
    says(command)
    says("bank reject past --revision 1")
    assert "[key_in_use]" in says(command, 1)
