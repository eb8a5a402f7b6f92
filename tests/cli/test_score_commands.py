"""Scoring from files, with the situations that have tripped other programs."""

import csv

import numpy as np
import pytest

from scalebank import files, irt
from tests.cli.cases import binary, graded, simulated
from tests.cli.running import answer, run


def test_simulate_reformat_and_score_table(save, tmp_path):
    bank, out = save("bank.csv", graded(12)), tmp_path / "sim.csv"
    assert (
        run(
            "simulate", bank, "--persons", 400, "--mean", 1, "--out", out, "--thetas", tmp_path / "t.csv"
        ).code
        == 0
    )
    assert run("reformat", bank, "--to", "mirtCAT", "--out", tmp_path / "b.zip").code == 0
    assert (
        run(
            "score", out, "--parameters", tmp_path / "b.zip", "--method", "WLE", "--out", tmp_path / "s.csv"
        ).code
        == 0
    )
    true, found = (
        [float(row["theta"]) for row in csv.DictReader((tmp_path / name).read_text().splitlines())]
        for name in ("t.csv", "s.csv")
    )
    assert np.corrcoef(true, found)[0, 1] > 0.9
    assert np.mean(found) == pytest.approx(1, abs=0.15)
    assert run("simulate", bank, "--length", 2, "--out", out).code == 0
    assert answer("check", out)["responses"] == 2000
    assert [row["score"] for row in answer("score-table", bank)["table"]] == list(range(12, 61))
    assert "Theta" in run("score-table", bank).out


def test_over_a_thousand_answers_from_one_person(save):
    items = binary(1500)
    codes = simulated(items, 1)
    (found,) = answer("score", save("r.csv", items, codes), "--parameters", save("p.csv", items))["scores"]
    nodes = np.linspace(-4, 4, 1601)
    log_weights = (
        np.log(irt.probabilities(items, nodes)[np.arange(1500), codes[0].astype(int)]).sum(0) - nodes**2 / 2
    )
    weights = np.exp(log_weights - log_weights.max())
    assert found["theta"] == pytest.approx(np.average(nodes, weights=weights), abs=1e-4)
    assert found["se"] == pytest.approx(np.sqrt(np.cov(nodes, aweights=weights, ddof=0)), abs=1e-4)


def test_columns_in_another_order_and_a_subset_of_items(save):
    items, codes = binary(6), simulated(binary(6), 9)
    turned = answer(
        "score", save("a.csv", items[3::-1], codes[:, 3::-1]), "--parameters", save("p.csv", items)
    )
    plain = answer("score", save("b.csv", items[:4], codes[:, :4]), "--parameters", save("q.csv", items[:4]))
    assert [s["theta"] for s in turned["scores"]] == pytest.approx([s["theta"] for s in plain["scores"]])


@pytest.fixture
def able_wave(save, tmp_path):
    """A bank, and the calibration of an abler wave in which everyone got I0 right."""
    rng, items = np.random.default_rng(1), binary(8)
    codes = irt.simulate(items, rng.normal(1, 1, 400), rng=rng).cells.codes.astype(float)
    codes[:, 0] = 1
    responses, wave = save("wave.csv", items, codes), tmp_path / "wave.json"
    assert run("calibrate", responses, "--out", wave).code == 0
    return save("bank.csv", items), responses, wave


@pytest.mark.parametrize("form", ["json", "csv", "xlsx", "mirt", "mirtcat", "catr", "testdesign"])
def test_a_linked_file_keeps_the_metrics_prior_its_own_population_and_what_was_set_aside(
    able_wave, tmp_path, form
):
    (bank, responses, wave), linked, copy = able_wave, tmp_path / "linked.json", tmp_path / f"copy.{form}"
    assert run("link", "--source", wave, "--target", bank, "--out", linked).code == 0
    assert run("reformat", linked, "--to", form, "--out", copy).code == 0
    read = files.read_parameters(copy.read_bytes(), copy.name, scale="copy")
    assert (read.prior.mean, read.prior.sd, [each.item for each in read.set_aside]) == (0, 1, ["I0"])
    assert read.population.mean == pytest.approx(1, abs=0.25)
    assert answer("score", responses, "--parameters", copy)["prior"]["mean"] == 0


@pytest.mark.parametrize("form", ["json", "csv"])
def test_a_fixed_run_scores_as_its_bank_does(able_wave, tmp_path, form):
    (bank, responses, _), out = able_wave, tmp_path / f"fixed.{form}"
    assert run("calibrate", responses, "--fixed", bank, "--out", out).code == 0
    ours, theirs = (answer("score", responses, "--parameters", each)["scores"] for each in (out, bank))
    assert [each["theta"] for each in ours] == pytest.approx([each["theta"] for each in theirs])


def test_sums_leave_out_a_set_aside_item_only_when_the_form_is_listed(able_wave, tmp_path):
    (bank, _, wave), form = able_wave, tmp_path / "form.csv"
    form.write_text("item\n" + "".join(f"I{n}\n" for n in range(1, 8)))
    for command, flag in [
        (["score-table", wave], "--items"),
        (["equate", "--from", wave, "--to", bank], "--from-items"),
        (["equate", "--from", bank, "--to", wave], "--to-items"),
    ]:
        refused = run(*command)
        assert (refused.code, "'I0'" in refused.err, flag in refused.err) == (1, True, True)
        assert len(answer(*command, flag, form)["table"]) == (9 if flag == "--to-items" else 8)


def test_empty_and_extreme_patterns_keep_their_persons(save):
    codes, persons = [[np.nan, np.nan], [1, 1], [0, 0], [1, 0]], ["none", "right", "wrong", "007"]
    arguments = (
        "score",
        save("r.csv", binary(2), codes, persons=persons),
        "--parameters",
        save("p.csv", binary(2)),
    )
    found = answer(*arguments, "--method", "ml")["scores"]
    assert [(s["person"], s["theta"] is None, s["reason"]) for s in found] == [
        ("none", True, "no_answers"),
        ("right", True, "highest_pattern"),
        ("wrong", True, "lowest_pattern"),
        ("007", False, None),
    ]
