"""How the commands on files check their inputs and guard their outputs."""

from unittest.mock import Mock

import numpy as np

from scalebank.cli import output
from tests import reference
from tests.cli.cases import binary, simulated
from tests.cli.running import answer, run


def test_no_input_is_overwritten(save, tmp_path):
    path = save("r.csv", binary(5), simulated(binary(5)))
    before = path.read_bytes()
    (tmp_path / "alias.csv").symlink_to(path)
    for out in (path, tmp_path / "alias.csv"):
        assert "[input_overwritten]" in run("calibrate", path, "--out", out).err
    assert path.read_bytes() == before


def test_check_lists_problems(tmp_path):
    (tmp_path / "r.csv").write_text("person,a,b\n1,1,0\n2,99,1\n2,0,0\n")
    done = run("check", tmp_path / "r.csv")
    assert done.code == 1
    assert "Row 3, column 'a'" in done.out
    assert "Row 4, column 'person'" in done.out
    assert answer("check", reference.case("cal_2pl") / "responses.csv")["persons"] == 1000


def test_raw_answers_are_calibrated_and_scored_by_key(save, tmp_path):
    items, raw, keys = binary(6), tmp_path / "raw.csv", tmp_path / "keys.csv"
    codes = simulated(items)
    raw.write_text("\n".join(map(",".join, [[i.item for i in items], *np.where(codes, "B", "C")])))
    keys.write_text("item,key\n" + "".join(f"{item.item},b\n" for item in items))
    scored, bank = save("r.csv", items, codes), save("bank.csv", items)
    assert answer("calibrate", raw, "--items", keys)["items"] == answer("calibrate", scored)["items"]
    assert answer("score", raw, "--items", keys, "--parameters", bank) == answer(
        "score", scored, "--parameters", bank
    )


def test_an_anchor_spelt_another_way_is_never_lost_in_silence(save):
    old, new = save("old.csv", binary(6, "Item")), save("new.csv", binary(6, "Item"))
    new.write_text(new.read_text().replace("Item1,", "item1 ,").replace("Item2,", " Item2 ,"))
    found = answer("link", "--source", new, "--target", old)
    assert (len(found["anchors"]), found["near_matches"]) == (5, [{"source": "item1", "target": "Item1"}])
    assert "item1" in run("link", "--source", new, "--target", old).out
    assert "item1" in run("equate", "--from", new, "--to", old).err


def test_what_would_be_passed_over_or_misnamed_is_refused(save, tmp_path):
    path, bank = save("r.csv", binary(5), simulated(binary(5))), save("bank.csv", binary(5))
    other = save("other.csv", binary(5, "X"))
    for arguments, cause in [
        (["calibrate", path, "--items", other], "[unknown_item]"),
        (["link", "--source", bank, "--target", bank, "--items", other], "[unknown_item]"),
        (["score", path, "--parameters", bank, "--first-code", 1], "[conflicting_options]"),
        (["score", path, "--parameters", bank, "--prior-mean", 1e300], "--prior-mean"),
        (["score", path, "--parameters", bank, "--out", tmp_path / "s.xlsx"], "End it in .csv"),
        (["reformat", bank, "--to", "catr", "--out", tmp_path / "p.csv"], "End it in .zip"),
        (["equate", "--from", bank, "--to", bank, "--same-scale", "--exclude", "I0"], "--same-scale"),
    ]:
        done = run(*arguments)
        assert (done.code > 0, cause in done.err) == (True, True), done.err


def test_the_result_is_saved_although_nobody_reads_the_output(save, tmp_path, monkeypatch):
    monkeypatch.setattr(output, "line", Mock(side_effect=OSError("closed")))
    assert (
        run("calibrate", save("r.csv", binary(5), simulated(binary(5))), "--out", tmp_path / "p.json").code
        == 1
    )
    assert (tmp_path / "p.json").exists()
