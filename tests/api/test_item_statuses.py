"""An item's status in releases, scores, tables and the change feed, and the amendment that publishes it."""

import pytest

from tests.programme import Bank, Refused, pool

ITEMS = pool(12)
NAMES = [item.item for item in ITEMS]
PATTERN = dict.fromkeys(NAMES[:4], 1)
EQUATING = {"metric": "math", "from_form": "short", "to_form": "other"}


@pytest.fixture
def bank(api):
    """Metric `math` holds the first eight items. The calibration `second` has all twelve."""
    bank = Bank(api)
    bank.import_items("first", ITEMS[:8])
    bank.import_items("second", ITEMS)
    bank.post("/metrics", key="math", base="first")
    bank.post("/forms", key="short", items=NAMES[:4])
    bank.post("/forms", key="other", items=NAMES[4:8])
    return bank


def get_statuses(bank):
    return {name: value["status"] for name, value in bank.values().items() if "status" in value}


def test_marking_an_item_as_compromised_publishes_that_status_alone(bank, server):
    analyst, old_scores = bank.acting_as(server, "analyst"), bank.score(PATTERN)["scores"]
    changes = [{"item": "I00", "status": "compromised"}, {"item": "I01", "status": "draft"}]
    changed = analyst.post("/items", items=changes)
    (release,) = changed["releases"]
    assert (release["release"], release["score_impact"]["moves_scores"]) == (2, True)
    assert (changed["pending_amendments"], get_statuses(bank)) == (["math"], {"I00": "compromised"})
    assert (bank.score(PATTERN)["unscored_items"], bank.score(PATTERN, release=1)["scores"]) == (
        ["I00"],
        old_scores,
    )
    assert analyst.post("/items", items=changes)["releases"] == []
    with pytest.raises(Refused, match="403 forbidden"):
        analyst.approve_amendment()
    assert analyst.form("/items/import", b"item,status\nI02,compromised\n")["releases"][0]["release"] == 3
    analyst.set_status("compromised", "I03")
    bank.set_status("active", "I01")
    assert analyst.approve_amendment()["release"] == 4


def test_compromised_status_stays_pending_where_a_second_person_is_required(bank):
    bank.policy(second_person=True)
    changed = bank.post("/items", items=[{"item": "I00", "status": "compromised"}])
    assert (changed["releases"], changed["pending_amendments"], bank.release()["release"]) == (
        [],
        ["math"],
        1,
    )


def test_compromised_item_is_marked_and_not_scored_once_the_amendment_is_approved(bank):
    old_release, old_scores = bank.release(), bank.score(PATTERN)["scores"]
    expected_scores = bank.score(PATTERN | {"I00": None})["scores"]
    cursor = bank.get("/changes")["cursor"]

    assert bank.set_status("compromised", "I00")["pending_amendments"] == ["math"]
    assert bank.score(PATTERN)["scored_compromised_items"] == ["I00"]
    assert bank.approve_amendment()["cause"] == "amendment"

    assert get_statuses(bank) == {"I00": "compromised"}
    result = bank.score(PATTERN, form="short")
    assert (result["release"], result["unscored_items"], result["scored_compromised_items"]) == (
        2,
        ["I00"],
        [],
    )
    assert result["scores"] == expected_scores != old_scores
    from_file = bank.form("/scores/file", b"person,I00,I01,I02,I03\np0,1,1,1,1\n", metric="math")
    assert (from_file["scores"], from_file["unscored_items"]) == (expected_scores, ["I00"])
    assert bank.score({"I00": 1})["scores"][0]["reason"] == "no_answers"
    assert (bank.release(1), bank.score(PATTERN, release=1)["scores"]) == (old_release, old_scores)
    status_change, publication = bank.get("/changes", cursor=cursor)["results"]
    assert status_change["details"] == {"statuses": {"I00": "compromised"}}
    assert (publication["kind"], publication["details"]["release"]) == ("release.published", 2)

    bank.set_status("active", "I00")
    assert bank.get("/metrics/math/amendment")["score_impact"]["moves_scores"]
    bank.approve_amendment()
    assert (bank.release()["items"], bank.score(PATTERN)["scores"]) == (old_release["items"], old_scores)


def test_amendment_shows_a_score_change_that_real_patterns_have(bank):
    bank.post("/reporting-scales", key="T", metric="math", intercept=50, slope=10)
    bank.set_status("compromised", "I00")
    (form_impact,) = bank.get("/metrics/math/amendment")["score_impact"]["forms"]
    assert (form_impact["form"], form_impact["removed_items"]) == ("short", ["I00"])
    largest = form_impact["changes"][0]["largest"]
    bank.approve_amendment()
    patterns = [{name: bits >> index & 1 for index, name in enumerate(PATTERN)} for bits in range(16)]
    before, after = (
        bank.score(*patterns, release=number, reporting_scale="T")["scores"] for number in (1, 2)
    )
    changes = [abs(new["reported"] - old["reported"]) for old, new in zip(before, after, strict=True)]
    assert abs(largest["after"] - largest["before"]) == max(changes) > 0


def test_summed_scores_omit_a_compromised_item_only_on_request(bank):
    bank.post("/forms", key="reduced", items=NAMES[1:4])
    bank.set_status("compromised", "I00")
    bank.approve_amendment()
    for path, query, reduced_path, reduced_query in (
        ("/forms/short/score-table", {"metric": "math"}, "/forms/reduced/score-table", {"metric": "math"}),
        ("/equating", EQUATING, "/equating", EQUATING | {"from_form": "reduced"}),
    ):
        with pytest.raises(Refused, match="409 compromised_items"):
            bank.get(path, **query)
        result = bank.get(path, **query, omit_compromised=True)
        assert result["unscored_items"] == ["I00"]
        assert result["table"] == bank.get(reduced_path, **reduced_query)["table"]
        old_result = bank.get(path, **query, release=1)
        assert (len(old_result["table"]), old_result["scored_compromised_items"]) == (5, ["I00"])
    assert [curve["item"] for curve in bank.post("/curves", scale="math")["items"]] == NAMES[1:8]


def test_retired_item_is_marked_and_scores_as_before(bank):
    old_scores = bank.score(PATTERN)["scores"]
    bank.set_status("retired", "I00")
    assert not bank.get("/metrics/math/amendment")["score_impact"]["moves_scores"]
    bank.approve_amendment()
    assert (get_statuses(bank), bank.score(PATTERN)["scores"]) == ({"I00": "retired"}, old_scores)
    assert bank.get("/forms/short")["items"][0]["status"] == "retired"


def test_approval_requires_the_reviewed_changes_and_can_select_some(bank):
    bank.set_status("compromised", "I00")
    approval = {"fingerprint": bank.get("/metrics/math/amendment")["fingerprint"], "reason": "Leaked."}
    bank.set_status("compromised", "I01")
    with pytest.raises(Refused, match="409 stale_amendment"):
        bank.post("/metrics/math/amendment/approve", **approval)
    bank.post("/metrics/math/amendment/approve", **approval, items=["I00"])
    assert get_statuses(bank) == {"I00": "compromised"}
    assert bank.set_status("active", "I01")["pending_amendments"] == []
    with pytest.raises(Refused, match="409 no_pending_change"):
        bank.approve_amendment()


def test_status_survives_links_renorming_and_withdrawal(bank):
    bank.link("second", decisions=[{"item": "I00", "decision": "update", "reason": "Re-estimated."}])
    bank.set_status("compromised", "I00")
    bank.approve_amendment()
    bank.set_status("active", "I00")
    bank.set_status("compromised", "I01", "I08")
    bank.refresh("second")
    link = bank.approve("second")
    assert get_statuses(bank) == {"I00": "compromised", "I08": "compromised"}

    bank.post("/metrics/math/versions", source="math@1", target="math@2", A=2, B=1, reason="New norms.")
    bank.send("POST", "/metrics/math/versions/2/activate")
    assert bank.score(PATTERN)["unscored_items"] == ["I00"]
    bank.post("/links/second/withdraw", revision=link["revision"])
    assert (get_statuses(bank), bank.values()["I00"]["calibration"]) == ({"I00": "compromised"}, "first")

    bank.approve_amendment()
    difference = bank.get("/metrics/math/releases/latest/difference", since=2)
    assert [change["item"] for change in difference["changed"]] == ["I00", "I01"]


def test_draft_is_withheld_from_a_link_and_a_change_of_status_makes_the_link_stale(bank):
    bank.link("second")
    bank.set_status("draft", "I08")
    with pytest.raises(Refused, match="409 stale_link"):
        bank.approve("second")
    assert bank.refresh("second")["consequence"]["withheld_drafts"] == ["I08"]
    with pytest.raises(Refused, match="422 item_is_draft"):
        bank.decide("second", ["I08"], "keep")
    bank.approve("second")
    assert set(NAMES) - set(bank.values()) == {"I08"}


def test_draft_is_withheld_from_a_new_metric(api):
    bank = Bank(api)
    bank.import_items("first", ITEMS[:4])
    bank.set_status("draft", "I00")
    bank.post("/metrics", key="math", base="first")
    assert list(bank.values()) == NAMES[1:4]


def test_released_item_that_becomes_a_draft_is_removed_and_can_be_put_back(bank):
    old_values = bank.values()
    bank.set_status("draft", "I00")
    bank.approve_amendment()
    assert "I00" not in bank.values()
    with pytest.raises(Refused, match="409 item_is_draft"):
        bank.post("/metrics/math/inclusions", items=["I00"], reason="Final.")
    bank.set_status("active", "I00")
    bank.post("/metrics/math/inclusions", items=["I00"], reason="Final.")
    bank.approve_amendment()
    assert bank.values() == old_values
