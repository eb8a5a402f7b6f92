"""Calibrating from files, with the situations that have tripped other programs."""

import json

import numpy as np
import pytest

from scalebank import irt
from tests import reference
from tests.cli.cases import binary, by_name, graded, simulated
from tests.cli.running import answer, run


@pytest.mark.parametrize("name", ["cal_mixed", "cal_multigroup", "cal_fixed_anchors"])
def test_calibrate_gives_the_reference_values(name):
    folder, expected = reference.case(name), reference.expected(name)
    more = {
        "cal_multigroup": ["--group", "group"],
        "cal_fixed_anchors": ["--fixed", folder / "fixed_items.csv"],
    }
    arguments = ["calibrate", folder / "responses.csv", "--items", folder / "model.csv", *more.get(name, [])]
    arguments += ["--guessing-prior", "logitnormal(-1.4,0.5)"]
    found = answer(*arguments)
    assert found["log_likelihood"] == pytest.approx(expected["loglik"], abs=0.01)
    for item in expected["items"]:
        assert by_name(found)[item["item"]]["b"] == pytest.approx(item["b"], abs=2e-3)
    assert f"{found['items'][-1]['a']:.3f}" in run(*arguments).out
    assert (found["dif"] is not None) == (name == "cal_multigroup")


def test_an_untrusted_result_is_shown_but_goes_no_further(save, tmp_path):
    path = save("r.csv", binary(8), simulated(binary(8)))
    for name in ("p.json", "p.csv"):
        done = run("calibrate", path, "--max-cycles", 1, "--out", tmp_path / name)
        assert (done.code, "NOT converged" in done.out) == (3, True)
    assert not (tmp_path / "p.csv").exists()
    assert "[not_converged]" in run("score", path, "--parameters", tmp_path / "p.json").err


def test_several_files_are_groups_and_the_first_defines_the_scale(save):
    items = binary(10)
    paths = [save(name, items, simulated(items, seed=seed)) for seed, name in enumerate(["z.csv", "a.csv"])]
    groups = {group["group"]: group for group in answer("calibrate", *paths)["groups"]}
    assert (groups["z"]["mean"], groups["a"]["persons"]) == (0, 600)


def test_a_fixed_run_shows_drift_and_can_free_the_item(save):
    items = binary(12)
    drifted = [irt.Item("I0", "2pl", 1.0, (0.2,)), *items[1:]]
    arguments = (
        "calibrate",
        save("r.csv", items, simulated(drifted, 2000)),
        "--fixed",
        save("bank.csv", items[:8]),
    )
    held, freed = answer(*arguments, "--fixed-exact"), answer(*arguments, "--fixed-exact", "--free", "I0")
    assert (held["link"]["flagged"], by_name(held)["I0"]["b"]) == (["I0"], [-1])
    assert by_name(freed)["I0"]["b"] == pytest.approx([0.2], abs=0.15)
    assert "drift" in run(*arguments).out


def test_a_freed_anchor_keeps_its_model(save):
    items = [irt.Item(item.item, "3pl", item.a, item.b, 0.2) for item in binary(8)]
    path, bank = save("r.csv", items, simulated(items, 1500)), save("bank.csv", items)
    found = answer("calibrate", path, "--fixed", bank, "--free", "I0")
    assert (by_name(found)["I0"]["model"], "I0" in found["fixed"]) == ("3pl", False)


def test_items_without_information_are_set_aside_and_the_rest_go_on(save, tmp_path):
    items = binary(8)
    codes = simulated(items)
    codes[:, 0], codes[:, 1] = 1, np.nan
    path, out = save("r.csv", items, codes), tmp_path / "p.json"
    found = answer("calibrate", path, "--out", out)
    assert ([each["item"] for each in found["set_aside"]], len(found["items"])) == (["I0", "I1"], 6)
    assert len(answer("link", "--source", out, "--target", save("bank.csv", items))["anchors"]) == 6
    assert answer("score", path, "--parameters", out)["scores"][0]["answered"] == 6


def test_a_negative_slope_is_estimated_and_called_a_keying_error(save):
    codes = simulated(binary(8))
    codes[:, 0] = 1 - codes[:, 0]
    path = save("r.csv", binary(8), codes)
    assert answer("calibrate", path)["items"][0]["a"] < -0.5
    assert "keying error" in run("calibrate", path).out


def test_scales_that_nothing_connects_are_refused(save):
    items, codes = binary(8), simulated(binary(8))
    assert (
        "[no_fixed_items]"
        in run("calibrate", save("r.csv", items, codes), "--fixed", save("p.csv", binary(4, "X"))).err
    )
    codes[:300, :4] = codes[300:, 4:] = np.nan
    done = run("calibrate", save("g.csv", items, codes, groups=["a"] * 300 + ["b"] * 300))
    assert (done.code, done.out) == (1, "")
    assert "connect" in done.err


def test_fixed_3pl_anchors_beside_new_items_of_another_model(save):
    anchors = [irt.Item(item.item, "3pl", item.a, item.b, 0.2) for item in binary(6)]
    items = anchors + graded(3)
    found = answer(
        "calibrate",
        save("r.csv", items, simulated(items, 1500)),
        "--model",
        "grm",
        "--fixed",
        save("p.csv", anchors),
    )
    assert [(item["model"], item["c"]) for item in found["items"]] == [("3pl", 0.2)] * 6 + [("grm", 0)] * 3
    assert len(found["link"]["anchors"]) == 6


def test_an_information_matrix_that_is_not_positive_definite_is_reported(save):
    # No one answers two items, so nothing tells slopes from intercepts, although the fit converges.
    codes = simulated(binary(10), 1000)
    codes[~np.eye(10, dtype=bool)[np.arange(1000) % 10]] = np.nan
    done = run("calibrate", save("r.csv", binary(10), codes), "--json")
    found = json.loads(done.out)
    assert (done.code, found["covariance_valid"], found["items"][0]["se_a"]) == (3, False, None)
    assert "not positive definite" in done.err
