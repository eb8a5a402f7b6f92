"""The main job at default settings on public data: PROMIS with CES-D (Choi et al., 2014), and PISA 2006."""

import pytest

from tests import reference


def test_cesd_is_put_on_the_promis_metric(bank):
    published = (reference.case("cal_promis_cesd_fixed") / "fixed_items.csv").read_bytes()
    bank.form("/calibrations/import", published, key="promis", exact="true")
    bank.post("/metrics", key="depression", base="promis")
    calibration = bank.calibrate(
        "wave", (reference.case("cal_promis_cesd_free") / "responses.csv").read_bytes(), "grm"
    )
    assert (calibration["n_persons"], len(calibration["items"])) == (747, 48)

    link = bank.link("wave", "depression")
    assert (len(link["anchors"]), link["flagged"]) == (28, [])
    assert (link["A"], link["B"]) == pytest.approx((0.978, -0.067), abs=0.003)
    bank.approve("wave")

    cesd = {
        i["item"]: i
        for i in bank.get("/metrics/depression/releases/latest")["items"]
        if i["calibration"] == "wave"
    }
    assert sorted(cesd) == sorted(f"CESD{number}" for number in range(1, 21))
    for fixed_run in reference.expected("cal_promis_cesd_fixed")["items"][28:]:
        assert cesd[fixed_run["item"]]["b"] == pytest.approx(fixed_run["b"], abs=0.06)
    low, high = bank.score(dict.fromkeys(cesd, 0), dict.fromkeys(cesd, 2), metric="depression")["scores"]
    assert low["theta"] < -1 < 1.5 < high["theta"]


def test_two_pisa_countries_are_linked(bank):
    content = (reference.case("cal_pisa2006_countries") / "responses.csv").read_bytes()
    for country in ("AUT", "JPN"):
        bank.form("/datasets", content, key=country, only_group=country)
        bank.finish(bank.post("/calibrations", key=country, datasets=[country], model="2pl"))
    bank.post("/metrics", key="reading", base="AUT")
    link = bank.link("JPN", "reading")
    assert len(link["flagged"]) >= 7

    decided = bank.decide("JPN", link["flagged"], "keep", "DIF between countries points both ways.")
    assert (decided["revision"], decided["undecided"], decided["B"]) == (2, [], link["B"])
    bank.approve("JPN", override=True, reason="The anchors' error is expected between countries.")
    there, back = bank.transformation("JPN", "AUT"), bank.transformation("AUT", "JPN")
    assert (there["A"], there["B"]) == (link["A"], link["B"])
    assert (back["A"], back["B"]) == (1 / there["A"], -there["B"] / there["A"])
