"""Links of every design and strategy go through the same review."""

import numpy as np
import pytest

from scalebank import files, irt
from tests.programme import Refused, drifted, parameters, pool, responses


def test_a_fixed_parameter_run_is_reviewed_as_a_link(founded, items):
    held = founded.values()
    fit = founded.calibrate("wave", responses(drifted(items[6:30], I10=1.2), 2, mean=0.5), fixed="math")
    assert (fit["strategy"], fit["items"][0]["b"]) == ("fixed_parameter", held["I06"]["b"])
    link = founded.link("wave")
    assert (link["design"], link["A"], link["B"], link["flagged"]) == ("joint_calibration", 1, 0, ["I10"])

    freed = founded.decide("wave", ["I10"], "update")
    assert (freed["revision"], freed["B"]) == (2, 0)
    assert freed["populations"]["source"]["mean"] > link["populations"]["source"]["mean"] + 0.03
    founded.approve("wave")
    released, shown = founded.values(), founded.get("/calibrations/wave")
    assert (shown["refitted_by"], shown["items"][4]["b"]) == ("wave", released["I10"]["b"])
    assert released["I10"]["b"][0] == pytest.approx(items[10].b[0] + 1.2, abs=0.2)

    # Its error is that of a separate calibration and link, not that with the link's counted twice.
    founded.post("/links/wave/withdraw", revision=2)
    founded.finish(founded.post("/calibrations", key="apart", datasets=["wave"]))
    founded.link("apart", decisions=[{"item": "I10", "decision": "update", "reason": "Known."}])
    founded.approve("apart")
    assert released["I25"]["se_b"] == pytest.approx(founded.values()["I25"]["se_b"], rel=0.15)


def test_a_fixed_run_stays_on_its_version_through_a_renorming(founded, items):
    founded.calibrate("wave", responses(items[6:30], 2), fixed="math")
    founded.post("/metrics/math/versions", source="math@1", target="math@2", A=2, B=1, reason="A wider unit.")
    founded.post("/metrics/math/versions/2/activate")
    assert founded.link("wave")["target"] == "math@1"
    founded.approve("wave")
    assert (founded.transformation("wave", "math")["A"], founded.values()["I25"]["a"]) == pytest.approx(
        (2, items[25].a / 2), rel=0.15
    )
    with pytest.raises(Refused, match="422 wrong_design"):
        founded.link("wave", key="again", design="common_items")


def test_a_concurrent_run_is_reviewed_as_a_link_and_its_dif_is_kept(founded, items):
    founded.form("/datasets", responses(drifted(items[6:30], I10=1.0), 2, mean=0.5), key="a-wave")
    founded.finish(founded.post("/calibrations", key="both", datasets=["base", "a-wave"]))
    groups = {group["group"]: group["mean"] for group in founded.get("/calibrations/both")["groups"]}
    assert groups == {"base": 0, "a-wave": pytest.approx(0.45, abs=0.1)}
    assert [each["result"]["flagged"] for each in founded.get("/anchors/I10")["dif"]] == [True]

    assert founded.link("both", "base", design="joint_calibration")["flagged"] == ["I10"]
    founded.decide("both", ["I10"], "exclude")
    founded.approve("both")
    assert founded.values()["I25"]["b"] == pytest.approx(items[25].b, abs=0.15)
    founded.finish(founded.post("/audits", key="now"))
    assert [each["subject"] for each in founded.get("/findings", kind="dif")["results"]] == ["I10"]


def test_a_concurrent_run_is_no_identity_to_a_scale_that_was_fixed_another_way(founded, items):
    founded.calibrate("high", responses(items[6:30], 2, mean=0.8), fixed="math")
    founded.form("/datasets", responses(items[16:40], 3), key="later")
    founded.finish(
        founded.post("/calibrations", key="by-base", datasets=["high", "base"], reference_group="base")
    )
    founded.finish(founded.post("/calibrations", key="all", datasets=["high", "base", "later"]))
    for target in ("high", "by-base", "base", "math"):
        with pytest.raises(Refused, match="422 wrong_design"):
            founded.link("all", target, design="joint_calibration")


def test_a_refit_does_not_move_a_scale_under_another_link(founded, items):
    founded.calibrate("fixed", responses(items[6:30], 2), fixed="math")
    founded.calibrate("later", responses(items[20:40], 3))
    founded.link("later", "fixed")
    founded.approve("later")
    founded.link("fixed")
    with pytest.raises(Refused, match=r"409 refit_too_late.*'later'"):
        founded.approve("fixed", reason="No reason overrides this.", override=True)


@pytest.mark.parametrize("design", ["common_persons", "equivalent_groups"])
def test_forms_without_common_items(bank, items, design):
    rng = np.random.default_rng(4)
    theta = rng.normal(size=3000)
    bank.calibrate("old", files.write_responses(irt.simulate(items[:20], theta, rng=rng)))
    bank.calibrate("new", files.write_responses(irt.simulate(items[20:40], theta, rng=rng)))
    bank.post("/metrics", key="math", base="old")
    with pytest.raises(Refused, match="422 no_common_items"):
        bank.link("new")
    link = bank.link("new", "old", design=design)
    assert (link["A"], link["B"]) == pytest.approx((1, 0), abs=0.05)
    bank.decide("new", ["I39"], "exclude")
    bank.approve("new")
    assert len(bank.values()) == 39


def test_an_unchosen_category_needs_a_recorded_merge(bank):
    items = pool(14, model="grm")
    bank.found(items[:10], model="grm")
    data = irt.simulate(items[2:], np.random.default_rng(2).normal(size=2000), rng=2)
    last = data.cells.codes[:, -1]
    last[last == 2] = 1
    bank.calibrate("wave", files.write_responses(data), "grm")
    bank.link("wave")
    with pytest.raises(Refused, match=r"409 unobserved_category.*'I13'"):
        bank.approve("wave", reason="No reason overrides this.", override=True)
    bank.decide("wave", ["I13"], "merge")
    bank.approve("wave")
    assert bank.values()["I13"]["categories"] == [0, 1, 1, 2]
    one, two = bank.score({"I13": 1}, {"I13": 2})["scores"]
    assert one["theta"] == two["theta"]


def test_a_fit_that_did_not_converge_is_not_published(founded, items):
    assert founded.calibrate("wave", responses(items[6:30], 2), max_cycles=1)["converged"] is False
    founded.link("wave")
    with pytest.raises(Refused, match="409 not_converged"):
        founded.approve("wave", reason="No reason overrides this.", override=True)
    with pytest.raises(Refused, match="409 not_converged"):
        founded.post("/metrics", key="second", base="wave")


def test_too_few_anchors_is_a_limit_of_policy(founded, items):
    founded.policy(min_anchors=15)
    founded.calibrate("wave", responses(items[6:30], 2))
    founded.link("wave")
    with pytest.raises(Refused, match=r"409 too_few_anchors.*14 anchors"):
        founded.approve("wave")


def test_two_codings_of_one_anchor_are_not_released_unnoticed(bank):
    items = pool(14, model="grm")
    data = irt.simulate(items[2:], np.random.default_rng(2).normal(size=2000), rng=2)
    data.cells.codes[:] += 1
    bank.calibrate("wave", files.write_responses(data), "grm")
    bank.form("/calibrations/import", parameters(items[:10]), key="published", exact="true")
    bank.post("/metrics", key="math", base="published")
    bank.link("wave")
    with pytest.raises(Refused, match=r"409 coding_differs.*first_code"):
        bank.approve("wave", reason="No reason overrides this.", override=True)
    bank.form("/calibrations/import", parameters(items[:10]), key="from-1", exact="true", first_code=1)
    bank.post("/metrics", key="ratings", base="from-1", share_items=True, reason="The codes start at 1.")
    bank.link("wave", "ratings", key="again")
    bank.approve("again")
    assert {item["first_code"] for item in bank.get("/metrics/ratings/releases/2")["items"]} == {1}


def test_the_consequence_shows_how_pass_rates_move(founded, items):
    cuts = [{"level": "pass", "score": 55}]
    founded.post("/reporting-scales", key="T", metric="math", intercept=50, slope=10, cuts=cuts)
    founded.calibrate("wave", responses(drifted(items[6:30], I10=1.0, I11=1.0), 2, mean=0.45))
    consequence = founded.link("wave")["consequence"]
    assert (consequence["release"], len(consequence["added"]), consequence["chain_length"]) == (2, 10, 1)
    (cut,) = consequence["cuts"]
    rates = {outcome["alternative"]: outcome["pass_rate"] for outcome in cut["outcomes"]}
    assert cut["theta"] == pytest.approx(0.45), "54.5 is reported as 55"
    assert rates["without_flagged"] == pytest.approx(0.5, abs=0.03)
    assert rates["proposed"] == rates["haebara"] < rates["without_flagged"] - 0.02

    trial = founded.post("/links/wave/trial", exclude=["I10", "I11"])
    assert (trial["B"], founded.get("/links/wave")["revision"]) == (
        founded.get("/links/wave")["without_flagged"]["B"],
        1,
    )

    seen = founded.decide("wave", ["I10", "I11"], "exclude")["consequence"]
    assert founded.approve("wave")["as_approved"] == seen | {"added": []}
    assert "Consequence for cut scores" in founded.api.get(founded.url("/links/wave/report")).text
