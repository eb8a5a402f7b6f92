import os
import pty
import re
import shlex
import subprocess
import sys

import pytest
import typer

from scalebank.cli.main import COMMANDS, app
from scalebank.contract.calibration import CalibrationOptions
from scalebank.contract.link import LinkOptions
from tests import reference
from tests.cli.running import run

START = "from scalebank.cli.main import main; main()"


@pytest.mark.parametrize(
    ("words", "needless"),
    [
        ([], {"numpy", "pydantic", "rich", "polars"}),
        (["bank"], {"polars", "matplotlib", "sqlalchemy", "fastapi"}),
        (["link"], {"httpx", "matplotlib", "sqlalchemy", "fastapi"}),
    ],
)
def test_a_command_imports_nothing_needless(words, needless):
    probe = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); " + START
    command = [sys.executable, "-c", probe, *words, "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not needless & set(done.stderr.split())
    assert "calibrat" in done.stdout


def test_version():
    assert re.fullmatch(r"scalebank \d+\.\d+\.\d+\n", run("--version").out)


@pytest.mark.parametrize("name", COMMANDS["Commands on files"])
def test_each_command_has_examples_that_it_can_parse(name):
    examples = re.findall(
        rf"^ +scalebank {name} (.+)$", run(name, "--help").out.replace("\\\n", ""), re.MULTILINE
    )
    assert examples
    command = typer.main.get_command(app).get_command(None, name)
    for example in examples:
        command.make_context(name, shlex.split(example))


@pytest.mark.parametrize(("name", "model"), [("calibrate", CalibrationOptions), ("link", LinkOptions)])
def test_every_option_of_the_contract_is_an_option_here(name, model):
    words = run(name, "--help").out.split()
    assert {f"--{field.replace('_', '-')}" for field in model.model_fields.keys() - {"designs"}} <= set(words)


def test_errors_have_exit_codes_and_no_traceback(tmp_path):
    responses = reference.case("cal_2pl") / "responses.csv"
    for arguments, code, words in [
        (["calibrate", tmp_path / "absent.csv"], 1, "absent.csv': No such file"),
        (["calibrate", tmp_path], 1, "directory"),
        (["calibrate", responses, "--model", "4pl"], 1, "[unknown_model]"),
        (["calibrate", responses, "--out", tmp_path / "no" / "x.json"], 1, "[invalid_output]"),
        (["calibrate", responses, "--group", "land"], 1, "--group names 'land'"),
        (["calibrate", responses, "--grid-points", "x"], 2, "--grid-points"),
        (["link", "--source", responses, "--target", responses, "--target-D", "0"], 2, "--target-D"),
        (["calibrat"], 2, "calibrate"),
    ]:
        done = run(*arguments)
        assert (done.code, done.out) == (code, "")
        assert words in done.err


def test_users_text_is_neither_markup_nor_a_terminal_command(tmp_path):
    (tmp_path / "p.csv").write_text("item,model,ncat,a,b1\n[/bold],2pl,2,1,0\n")
    (tmp_path / "r.csv").write_text("person,[/bold]\n[red]x :smile:,1\n")
    assert "[red]x :smile:" in run("score", tmp_path / "r.csv", "--parameters", tmp_path / "p.csv").out
    (tmp_path / "r.csv").write_text("person,[/bold]\na,\x1b[2J\n")
    refused = run("score", tmp_path / "r.csv", "--parameters", tmp_path / "p.csv").err
    assert "'\\x1b[2J' for item '[/bold]'" in refused


def test_a_terminal_gets_a_progress_bar_and_the_result_stays_clean():
    ours, theirs = pty.openpty()
    command = [
        sys.executable,
        "-c",
        START,
        "calibrate",
        reference.case("cal_2pl") / "responses.csv",
        "--json",
    ]
    environment = os.environ | {"TERM": "xterm"}
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=theirs, env=environment, check=True)
    drawn = os.read(ours, 65536)
    os.close(ours), os.close(theirs)
    assert b"Calibrating" in drawn
    assert done.stdout.startswith(b"{")
