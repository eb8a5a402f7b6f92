import csv
import json

import numpy as np
import pytest

from scalebank.cli.main import main
from scalebank.contract.files import ParameterOptions
from scalebank.files import multidimensional as files
from tests import reference

CASE, FORMS = reference.case("cal_m2pl"), reference.case("link_m2pl") / "items.csv"
CALIBRATE = ["calibrate", CASE / "responses.csv", "--items", CASE / "model.csv"]
LINK = ["link", "--source", FORMS, "--source-form", "NEW", "--target", FORMS, "--target-form", "REF"]


@pytest.fixture
def command(capsys):
    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        shown = capsys.readouterr()
        assert (ending.value.code or 0) == code, shown.err
        return json.loads(shown.out) if "--json" in arguments else shown.out + shown.err

    return run


def test_an_item_file_with_loadings_gives_a_calibration_in_two_dimensions(command):
    answer, expected = command(*CALIBRATE, "--json"), reference.expected("cal_m2pl")
    assert answer["log_likelihood"] == pytest.approx(expected["loglik"], abs=1e-3)
    assert answer["items"][-1]["se_a"] == pytest.approx(expected["items"][-1]["se_a"], rel=0.005)
    assert "1 and 2        0.484  0.036" in command(*CALIBRATE)


def test_every_format_that_is_written_gives_the_same_scores(command, tmp_path):
    scores = []
    for name in ("fit.json", "fit.csv", "fit.xlsx"):
        command(*CALIBRATE, "--out", tmp_path / name, "--no-covariance")
        answer = command("score", CASE / "responses.csv", "--parameters", tmp_path / name, "--json")
        scores.append([each["theta"] + each["se"] for each in answer["scores"]])
    np.testing.assert_allclose(scores[1:], scores[:1] * 2, atol=1e-9)
    command(
        "score", CASE / "responses.csv", "--parameters", tmp_path / "fit.json", "--out", tmp_path / "s.csv"
    )
    first = next(csv.DictReader((tmp_path / "s.csv").read_text().splitlines()))
    assert [float(first[name]) for name in ("theta_1", "theta_2", "se_1", "se_2")] == pytest.approx(
        scores[0][0]
    )


def test_two_calibrations_are_linked_with_errors(command, tmp_path):
    header, *rows = (CASE / "responses.csv").read_text().splitlines()
    for name, half in (("new", rows[::2]), ("old", rows[1::2])):
        (tmp_path / f"{name}.csv").write_text("\n".join([header, *half]))
        command("calibrate", tmp_path / f"{name}.csv", *CALIBRATE[2:], "--out", tmp_path / f"{name}.json")
    sides = ["--source", tmp_path / "new.json", "--target", tmp_path / "old.json"]
    answer = command("link", *sides, "--json", "--out", tmp_path / "linked.json")
    assert (answer["source"], answer["target"]) == ("new", "old")
    assert (np.abs(np.subtract(answer["A"], np.eye(2))) < 3 * np.array(answer["error"]["total"]["A"])).all()
    assert json.loads((tmp_path / "linked.json").read_text())["scale"] == "old"


def test_forms_in_a_table_are_linked_by_each_method(command):
    records = {each["method"]: each for each in reference.expected("link_m2pl")["multidimensional_links"]}
    answer = command(*LINK, "--least-squares", "--grid-scale", "target", "--json")
    assert (answer["method"], answer["error"]["total"]) == ("least_squares", None)
    for found in answer["methods"]:
        np.testing.assert_allclose(found["A"], records.pop(found["method"])["A"], atol=1e-5)
    assert not records
    assert "theta[REF] = [[" in command(*LINK)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([*CALIBRATE, "--grid-points", "21"], "no --grid-points"),
        ([*CALIBRATE, "--fixed", FORMS], "no --fixed"),
        ([*LINK, "--method", "mean_sigma"], "unknown_method"),
        ([*LINK[:6], reference.case("link_grm") / "items.csv", "--target-form", "REF"], "has one dimension"),
        (["score", CALIBRATE[1], "--parameters", FORMS, "--method", "wle"], "no --method wle"),
    ],
)
def test_what_several_dimensions_lack_is_refused(command, arguments, cause):
    assert cause in command(*arguments, code=1)


@pytest.mark.parametrize("name", ["linked.json", "linked.csv"])
def test_a_linked_file_states_no_first_code_that_its_source_did_not(command, tmp_path, name):
    command(*LINK, "--out", tmp_path / name)
    data = (tmp_path / name).read_bytes()
    read = files.read_parameters(data, name, ParameterOptions(), scale="linked")
    assert len(read.uncoded) == len(read.parameters.items)
