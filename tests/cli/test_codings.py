"""Response codes keep their meaning through the commands on files."""

import pytest

from scalebank import irt
from tests.cli.cases import by_name, graded, simulated
from tests.cli.running import answer, run


@pytest.mark.parametrize("steps", [4, 11])
def test_ratings_from_1_keep_their_coding_through_files_and_scores(save, tmp_path, steps):
    items = graded(6, steps)
    path = save("r.csv", items, simulated(items, 2000))
    first = answer("calibrate", path, "--model", "grm", "--out", tmp_path / "p.csv")["items"][0]
    assert first["first_code"] == 1
    assert first["b"] == pytest.approx(items[0].b, abs=0.2)
    ours, true = (
        answer("score", path, "--parameters", p)["scores"] for p in (tmp_path / "p.csv", save("t.csv", items))
    )
    assert [s["theta"] for s in ours] == pytest.approx([s["theta"] for s in true], abs=0.15)


def test_ratings_from_1_do_not_pass_for_categories_from_0(save, tmp_path):
    bank = tmp_path / "p.csv"
    bank.write_text("item,model,ncat,a,b1,b2,b3,b4\nG0,grm,5,1,-1,0,1,2\n")
    low = save("low.csv", ["G0"], [[1], [4]])
    assert "--fixed-first-code 1" in run("calibrate", low, "--fixed", bank).err
    for form in ("csv", "json", "xlsx", "mirt"):
        copy = tmp_path / f"copy.{form}"
        assert run("reformat", bank, "--to", form, "--out", copy).code == 0
        refused = run("score", low, "--parameters", copy)
        assert (refused.code, "--first-code 1" in refused.err) == (1, True)
        from_0, from_1 = (answer("score", low, "--parameters", copy, "--first-code", n) for n in (0, 1))
        assert from_1["scores"][0]["theta"] < from_0["scores"][0]["theta"]
    assert run("score", save("zero.csv", ["G0"], [[0], [4]]), "--parameters", bank).code == 0
    stated = save("stated.csv", [irt.Item("G0", "grm", 1, (-1, 0, 1, 2))])
    assert run("score", low, "--parameters", stated).code == 0


def test_no_other_0_vouches_for_ratings_from_1(save, tmp_path):
    bank, listed = tmp_path / "p.csv", tmp_path / "items.csv"
    bank.write_text("item,model,ncat,a,b1,b2,b3\nG0,grm,4,1,-1,0,1\nG1,grm,4,1,-1,0,1\nC,gpcm,3,1,-1,1,\n")
    listed.write_text("item,first_code\nG0,1\nG1,1\n")
    skipped, mixed = (
        save("a.csv", ["G0", "G1"], [[2, 9], [3, 1]]),
        save("b.csv", ["G0", "C"], [[2, 0], [3, 1]]),
    )
    assert "[first_code_needed]" in run("score", skipped, "--parameters", bank, "--omitted", 9).err
    assert "[first_code_needed]" in run("score", mixed, "--parameters", bank).err
    assert answer("score", mixed, "--parameters", bank, "--items", listed) == answer(
        "score", save("c.csv", ["G0", "C"], [[1, 0], [2, 1]]), "--parameters", bank, "--first-code", 0
    )
    assert answer("score-table", bank, "--items", listed)["table"][0]["score"] == 2


def test_files_that_are_groups_must_spell_and_code_their_items_alike(save):
    items, codes = graded(5), simulated(graded(5))
    first, respelt = save("a.csv", items, codes), save("b.csv", ["g0", *items[1:]], codes)
    assert "[similar_identifiers]" in run("calibrate", first, respelt, "--model", "grm").err
    assert (
        "[first_code_needed]"
        in run("calibrate", first, save("c.csv", items, codes - 1), "--model", "grm").err
    )


@pytest.mark.parametrize("code", [9, 99, -99])
def test_an_undeclared_missing_code_is_never_a_category(save, code):
    codes = simulated(graded(5))
    codes[7, 2] = code
    arguments = "calibrate", save("r.csv", graded(5), codes), "--model", "grm"
    assert f"Row 9, column 'G2': Item 'G2' has {code}" in run(*arguments).err
    assert len(by_name(answer(*arguments, f"--missing={code}"))["G2"]["b"]) == 4


def test_a_category_that_nobody_chose_is_not_renumbered(save, tmp_path):
    items = graded(6)
    codes = simulated(items, 1500)
    codes[codes[:, 0] == 3, 0] = 2
    found = answer("calibrate", save("r.csv", items, codes), "--model", "grm", "--out", tmp_path / "p.json")
    assert found["items"][0]["categories"] == [0, 1, None, 2, 3]
    anchor = answer("link", "--source", tmp_path / "p.json", "--target", save("bank.csv", items))["anchors"][
        0
    ]
    assert set(anchor["target"]["b"]) < set(items[0].b)
    assert len(anchor["source"]["b"]) == len(anchor["target"]["b"])
    assert run("score", save("x.csv", ["G0"], [[3]]), "--parameters", tmp_path / "p.json").code == 1


def test_commands_without_responses_require_the_first_code(tmp_path):
    bank = tmp_path / "p.csv"
    bank.write_text("item,model,ncat,a,b1,b2,b3\nG0,grm,4,1,-1,0,1\nG1,grm,4,1,-1,0,1\n")
    for arguments, flags in (
        (["score-table", bank], ["--first-code"]),
        (["simulate", bank, "--out", tmp_path / "simulated.csv"], ["--first-code"]),
        (["equate", "--from", bank, "--to", bank, "--same-scale"], ["--from-first-code", "--to-first-code"]),
    ):
        assert "[first_code_needed]" in run(*arguments).err
        assert run(*arguments, *(f"{flag}=1" for flag in flags)).code == 0
