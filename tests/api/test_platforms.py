"""What a platform reads: releases, scores, conversions, tables and analyses."""

import numpy as np
import pytest

from scalebank import files, irt
from scalebank.contract.reporting import Cut, Rule
from scalebank.services import reporting
from tests.programme import Bank, Refused, parameters, pool, responses

ITEMS = pool(30)
PATTERN = {"I01": 1, "I02": 0, "I05": 1, "I09": None}


@pytest.fixture(scope="module")
def bank(api):
    """Release 2 adds a wave, and release 3 is on a second version with theta = 2 theta + 1."""
    bank = Bank(api)
    bank.found(ITEMS[:20], persons=1000)
    bank.add_wave("wave", responses(ITEMS[6:], 2, mean=0.3, persons=1000))
    cuts = [{"level": "pass", "score": 52}]
    bank.post(
        "/reporting-scales", key="T", metric="math", intercept=50, slope=10, floor=20, ceiling=80, cuts=cuts
    )
    bank.post("/metrics/math/versions", source="math@1", target="math@2", A=2, B=1, reason="A wider unit.")
    assert [version["status"] for version in bank.get("/metrics/math")["versions"]] == ["active", "draft"]
    bank.post("/metrics/math/versions/2/activate")
    return bank


@pytest.mark.parametrize("method", ["eap", "MAP", "ml", "wle"])
def test_scores_follow_a_renorming_and_reported_scores_do_not_move(bank, method):
    old, new = (
        bank.score(PATTERN, metric=metric, method=method, reporting_scale="T")
        for metric in ("math@1", "math")
    )
    assert [(each["metric"], each["release"], each["reporting_scale"]) for each in (old, new)] == [
        ("math@1", 2, "T@1"),
        ("math@2", 3, "T@1"),
    ]
    (before,), (after,) = old["scores"], new["scores"]
    assert (after["theta"], after["se"]) == pytest.approx((2 * before["theta"] + 1, 2 * before["se"]))
    assert after["reported"] == before["reported"] == round(50 + 10 * before["theta"])
    assert after["level"] == ("pass" if after["reported"] >= 52 else None)


def test_scores_are_the_librarys_on_the_released_parameters(bank):
    exported = bank.api.get(bank.url("/metrics/math/releases/3/export"), params={"format": "csv"})
    content = responses(ITEMS, 9, persons=20)
    expected = irt.score(
        files.read_responses(content, "r.csv"), files.read_parameters(exported.content, "p.csv", scale="s")
    )
    assert [
        each["theta"] for each in bank.form("/scores/file", content, metric="math")["scores"]
    ] == pytest.approx(expected.theta)


def test_a_score_does_not_depend_on_what_was_scored_before(api):
    bank = Bank(api)
    bank.form("/calibrations/import", parameters(ITEMS), key="base", exact="true")
    bank.post("/metrics", key="math", base="base")
    known, rng = irt.Parameters.of(ITEMS, scale="s"), np.random.default_rng(5)
    with_a_typo = {"I01": 1, "i02": 0}
    for number in range(6):
        if number == 3:
            with pytest.raises(Refused, match="Did you mean 'I02'"):
                bank.score(with_a_typo)
        names, codes = rng.choice(list(known.by_name), 8, replace=False).tolist(), rng.integers(2, size=8)
        (scored,) = bank.score(dict(zip(names, codes.tolist(), strict=True)))["scores"]
        assert scored["theta"] == pytest.approx(irt.score(codes[None], known, items=names).theta[0])


def test_what_cannot_be_scored(bank):
    (empty,) = bank.score({}, reporting_scale="T")["scores"]
    assert (empty["theta"], empty["reported"], empty["reason"]) == (None, None, "no_answers")
    for pattern, options, message in (
        ({"i01": 1}, {}, r"422 unknown_item.*'I01'"),
        ({"I01": 9}, {}, r"422.*'I01'"),
        ({"I25": 1}, {"release": 1}, "422 unknown_item"),
        ({"I01": 1}, {"metric": "math@2", "release": 1}, "409 wrong_version"),
        ({"I01": 1}, {"release": 9}, "404 release_not_found"),
        ({"I01": 1}, {"metric": "math@7"}, "404 scale_not_found"),
    ):
        with pytest.raises(Refused, match=message):
            bank.score(pattern, **options)


def test_conversions(bank):
    way = bank.transformation("wave", "math")
    converted = bank.post(
        "/conversions",
        source="wave",
        target="math",
        values=[1],
        items=[{"item": "x", "model": "2pl", "a": 1, "b": [1]}],
    )
    assert (
        converted["values"][0]["target"]
        == converted["items"][0]["b"][0]
        == pytest.approx(way["A"] + way["B"])
    )
    assert converted["items"][0]["a"] == pytest.approx(1 / way["A"])
    back = bank.post("/conversions", source="T", target="math", values=[60, 80])["values"]
    assert (back[0]["target"], back[1]["target"], "ceiling" in back[1]["reason"]) == (
        pytest.approx(3),
        None,
        True,
    )
    assert bank.transformation("wave", "math", release=2)["target"] == "math@1"


def test_a_release_has_an_etag_and_a_difference(bank):
    url = bank.url("/metrics/math/releases/latest")
    first = bank.api.get(url)
    assert first.headers["ETag"] == f'"{first.json()["content_hash"]}"'
    assert bank.api.get(url, headers={"If-None-Match": first.headers["ETag"]}).status_code == 304
    difference = bank.get("/metrics/math/releases/3/difference", since=1)
    assert (len(difference["added"]), difference["changed"], difference["unchanged"]) == (10, [], 20)
    assert difference["transformation"]["equation"] == "theta[math@2] = 2 * theta[math@1] + 1"


def test_a_raw_to_scale_table(bank):
    table = bank.get("/forms/wave/score-table", metric="math", reporting_scale="T")["table"]
    assert [row["score"] for row in table] == list(range(25))
    assert table[-1]["theta"] == pytest.approx(
        bank.score({item.item: 1 for item in ITEMS[6:]})["scores"][0]["theta"], abs=1e-6
    )
    assert [row["reported"] for row in table] == sorted(row["reported"] for row in table)


def test_equating_curves_and_simulation(bank):
    table = bank.get("/equating", metric="math", from_form="base", to_form="wave")["table"]
    curve = bank.post("/curves", scale="math", items=[item.item for item in ITEMS[6:]], points=401)
    assert table[10]["equated"] == pytest.approx(
        np.interp(table[10]["theta"], curve["theta"], curve["test"]["expected_score"]), abs=0.01
    )
    assert 0 < table[10]["se"] < 0.5
    first, again = (
        bank.api.post(bank.url("/simulations"), json={"scale": "math", "persons": 9, "seed": 1}).text
        for _ in range(2)
    )
    assert (first, len(first.splitlines())) == (again, 10)


def test_the_bootstrap_of_an_approved_link_agrees_with_the_delta_method(bank):
    bank.finish(bank.post("/links/wave/bootstraps", replicates=120, seed=3))
    (run,) = bank.get("/links/wave/bootstraps")["results"]
    link = bank.get("/links/wave")
    assert (run["result"]["B"], run["result"]["replicates"]) == (pytest.approx(link["B"], abs=1e-12), 120)
    assert run["result"]["sampling"] == pytest.approx(link["error"]["sampling"], rel=0.25)


def test_a_retired_version_serves_only_its_named_releases(api):
    founded = Bank(api)
    founded.found(ITEMS[:10])
    founded.post("/metrics/math/versions", source="math@1", target="math@2", A=2, B=1, reason="A wider unit.")
    with pytest.raises(Refused, match="409 wrong_version"):
        founded.post("/metrics/math/versions/1/retire", reason="Too soon.")
    founded.post("/metrics/math/versions/2/activate")
    founded.post("/metrics/math/versions/1/retire", reason="Unused.")
    with pytest.raises(Refused, match="409 version_retired"):
        founded.score({"I01": 1}, metric="math@1")
    assert founded.score({"I01": 1}, release=1)["metric"] == "math@1"


@pytest.mark.parametrize("decimals", [-1, 0, 2])
def test_a_cuts_threshold_is_where_the_reported_score_reaches_it(decimals):
    rule = Rule(metric="m@1", intercept=0, slope=1, decimals=decimals)
    for score in np.random.default_rng(1).uniform(-50, 50, 50).round(2).tolist():
        threshold = reporting.threshold(rule, Cut(level="pass", score=score))
        below, at = reporting.reported(rule, np.array([threshold - 1e-6, threshold]))
        assert below < score <= at
