"""A preview of a change agrees with the scores that the server gives before and after it."""

import numpy as np
import pytest

from tests.programme import Refused, drifted, parameters, responses

CUTS = [{"level": "basic", "score": 400}, {"level": "proficient", "score": 510}]
RULE = {"key": "points", "metric": "math", "intercept": 500, "slope": 100, "cuts": CUTS}


@pytest.fixture
def published(bank, items):
    """A bank whose metric `math` has 12 exact items, a form of them and the reporting scale `points`."""
    bank.form("/calibrations/import", parameters(items[:12]), key="base", exact="true")
    bank.post("/metrics", key="math", base="base")
    bank.post("/forms", key="booklet", items=[item.item for item in items[:12]])
    bank.post("/reporting-scales", **RULE)
    return bank


def get_changes(impact, form="booklet"):
    (form_impact,) = (entry for entry in impact["forms"] if entry["form"] == form)
    return {change["kind"]: change for change in form_impact["changes"]}


def score_sample(bank, items):
    """Return the reported scores and levels of a fixed sample from the reference population."""
    content = responses(items[:12], seed=9, persons=2000)
    rows = bank.form("/scores/file", content, metric="math", reporting_scale="points")["scores"]
    return np.array([row["reported"] for row in rows]), np.array([row["level"] for row in rows])


def assert_matches_served_scores(change, before, after):
    differences = after[0] - before[0]
    assert change["mean_change"] == pytest.approx(differences.mean(), abs=1)
    assert change["changed_proportion"] == pytest.approx((differences != 0).mean(), abs=0.05)
    assert change["level_changed_proportion"] == pytest.approx((after[1] != before[1]).mean(), abs=0.03)


def test_reporting_scale_preview_shows_old_constants_on_new_metric_version(published, items):
    published.post("/metrics/math/versions", source="math@1", target="math@2", A=1, B=-0.22, reason="Norms.")
    published.post("/metrics/math/versions/2/activate")
    before, head = score_sample(published, items), published.get("")["head"]
    impact = published.post("/reporting-scales/preview", **RULE, version=2)
    assert published.get("")["head"] == head
    change = get_changes(impact)["reported"]
    assert (impact["moves_scores"], change["scale_before"], change["scale_after"]) == (
        True,
        "points@1",
        "points@2",
    )
    assert change["mean_change"] == change["median"]["after"] - change["median"]["before"] == -22
    equivalent_rule = RULE | {"intercept": 522, "version": 2}
    assert not published.post("/reporting-scales/preview", **equivalent_rule)["moves_scores"]
    published.post("/reporting-scales", **RULE, version=2)
    assert_matches_served_scores(change, before, score_sample(published, items))


def test_reporting_scale_preview_counts_a_moved_cut_and_validates_like_create(published, items):
    moved_cuts = [CUTS[0], {"level": "proficient", "score": 550}]
    impact = published.post("/reporting-scales/preview", **RULE | {"cuts": moved_cuts, "version": 2})
    change = get_changes(impact)["reported"]
    assert impact["moves_scores"]
    assert change["changed_proportion"] == 0 < change["level_changed_proportion"]
    assert not published.post("/reporting-scales/preview", **RULE | {"key": "other"})["moves_scores"]
    with pytest.raises(Refused, match="409 key_in_use"):
        published.post("/reporting-scales/preview", **RULE)
    published.form("/calibrations/import", parameters(items[20:25]), key="other-base", exact="true")
    published.post("/metrics", key="reading", base="other-base")
    impact = published.post("/reporting-scales/preview", **RULE | {"metric": "reading", "version": 2})
    assert (impact["moves_scores"], impact["forms"], bool(impact["unavailable_reason"])) == (True, [], True)


@pytest.mark.parametrize("adopt_population", [False, True])
def test_activation_preview_matches_served_scores(published, items, adopt_population):
    published.post("/scales", key="norms")
    published.post("/links/import", key="norms", source="norms", target="math@1", A=1.1, B=0.5, exact=True)
    published.approve("norms")
    draft = {"source": "math@1", "target": "math@2", "standard": "norms", "reason": "Norms."}
    published.post("/metrics/math/versions", **draft, adopt_population=adopt_population)
    before = score_sample(published, items)
    changes = get_changes(published.get("/metrics/math/versions/2/preview"))
    assert changes["theta"]["changed_proportion"] == 1
    for kind in ("reported", "converted_theta"):
        assert (changes[kind]["changed_proportion"] > 0.5) == adopt_population
        assert (changes[kind]["changed_proportion"] == 0) != adopt_population
    published.post("/metrics/math/versions/2/activate")
    assert_matches_served_scores(changes["reported"], before, score_sample(published, items))
    difference = published.get("/metrics/math/releases/latest/difference", since=2)
    assert (difference["changed"], get_changes(difference["score_impact"])) == ([], changes)
    with pytest.raises(Refused, match="409 wrong_version"):
        published.get("/metrics/math/versions/2/preview")


def test_update_and_withdrawal_previews_match_served_scores(published, items):
    published.form("/calibrations/import", parameters(drifted(items[4:16], I05=1.0)), key="new", exact="true")
    assert not published.link("new")["score_impact"]["moves_scores"]
    impact = published.decide("new", ["I05"], "update")["score_impact"]
    original_scores = score_sample(published, items)
    published.approve("new")
    updated_scores = score_sample(published, items)
    assert get_changes(impact)["reported"]["mean_change"] > 3
    assert_matches_served_scores(get_changes(impact)["reported"], original_scores, updated_scores)

    published.post("/forms", key="mixed", items=["I00", "I14"])
    published.post("/forms", key="new-only", items=["I14", "I15"])
    published.post("/forms", key="unaffected", items=["I00", "I01"])
    impact = published.get("/links/new/dependants")["score_impact"]
    assert {form["form"]: form["removed_items"] for form in impact["forms"]} == {
        "new-only": ["I14", "I15"],
        "mixed": ["I14"],
        "booklet": [],
    }
    assert get_changes(impact, "new-only") == {}
    assert_matches_served_scores(get_changes(impact)["reported"], updated_scores, original_scores)


def test_preview_without_a_form_uses_a_sample_of_the_release(bank, items):
    bank.form("/calibrations/import", parameters(items), key="base", exact="true")
    bank.post("/metrics", key="math", base="base")
    bank.post("/metrics/math/versions", source="math@1", target="math@2", A=1, B=0.5, reason="Norms.")
    impact = bank.get("/metrics/math/versions/2/preview")
    assert impact["forms"][0]["item_count"] == 40
    assert get_changes(impact, None)["theta"]["mean_change"] == pytest.approx(0.5)


def test_reanchoring_preview_matches_served_scores(bank, items):
    """Items 0 to 11 come through a stated link that is off by 0.3, until `far` is linked to the base."""
    bank.import_items("base", items[12:24])
    bank.post("/metrics", key="math", base="base")
    bank.post("/reporting-scales", **RULE)
    bank.post("/scales", key="near")
    bank.import_items("far", items[:24])
    for source, target, intercept in (("near", "math@1", 0.3), ("far", "near", 0)):
        bank.post("/links/import", key=source, source=source, target=target, A=1, B=intercept, exact=True)
        bank.approve(source)
    bank.post("/forms", key="booklet", items=[item.item for item in items[:12]])
    bank.post("/items", items=[{"item": "I00", "status": "compromised"}])
    before = score_sample(bank, items)
    change = get_changes(bank.link("far", key="direct", reanchor=True)["score_impact"])["reported"]
    bank.approve("direct")
    assert change["mean_change"] < -15
    assert_matches_served_scores(change, before, score_sample(bank, items))
    assert bank.values()["I00"]["status"] == "compromised"


def test_retired_item_on_newer_forms_does_not_hide_a_compromised_item(published):
    for number in range(5):
        published.post("/forms", key=f"newer-{number}", items=["I01", "I02"])
    published.set_status("retired", "I01")
    published.set_status("compromised", "I00")
    impact = published.get("/metrics/math/amendment")["score_impact"]
    assert (impact["moves_scores"], [form["form"] for form in impact["forms"]]) == (True, ["booklet"])


def test_median_person_is_the_same_on_every_scale(published):
    published.post("/reporting-scales", key="T", metric="math", intercept=50, slope=10)
    published.set_status("compromised", "I00")
    (form_impact,) = published.get("/metrics/math/amendment")["score_impact"]["forms"]
    medians = {change["scale_before"]: change["median"]["after"] for change in form_impact["changes"]}
    assert medians["T@1"] == round(50 + 10 * medians["math@1"])
    assert medians["points@1"] == round(500 + 100 * medians["math@1"])
