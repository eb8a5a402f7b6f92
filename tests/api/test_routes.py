"""One route of record: chains, cross-checks, re-anchoring, withdrawal and links made elsewhere."""

import pytest

from tests.programme import Refused, drifted, parameters, responses


@pytest.fixture
def chain(founded, items):
    """w1 rests on the base, and w2 on w1 alone."""
    founded.add_wave("w1", responses(items[8:32], 2, mean=0.2))
    founded.add_wave("w2", responses(items[20:44], 3, mean=0.4))
    return founded


def nodes(bank):
    return {node["scale"]: node for node in bank.get("/graph")["nodes"]}


def withdraw(bank, key, **options):
    return bank.post(f"/links/{key}/withdraw", revision=bank.get(f"/links/{key}")["revision"], **options)


def test_linking_to_the_bank_does_not_hide_a_chain(chain):
    drawn = nodes(chain)
    assert [(drawn[w]["chain_length"], drawn[w]["rests_on"]) for w in ("w1", "w2")] == [
        (1, ["base"]),
        (2, ["w1"]),
    ]
    assert drawn["w2"]["error"] == chain.transformation("w2", "math")["error"]
    # What w2 and w1 share cancels between them, as it would not if their variances were added.
    direct, by_the_bank = chain.link("w2", "w1", key="direct"), chain.transformation("w2", "w1")
    assert by_the_bank["error"]["sampling"] == pytest.approx(direct["error"]["sampling"], rel=1e-3)
    assert [step["link"] for step in by_the_bank["route"]] == ["w2", "w1"]


def test_many_forms_are_linked_at_once_as_a_cross_check(chain):
    chain.post("/eligibility", items=["I21"], eligible=False, reason="Disclosed.")
    chain.finish(chain.post("/networks", key="review", calibrations=["base", "w1", "w2"], target="base"))
    network, of_record = chain.get("/networks/review"), chain.transformation("w2", "base")
    (last,) = (form for form in network["forms"] if form["source"] == "w2")
    assert (last["routes"][0]["path"], list(network["ineligible"])) == (["w2", "w1", "base"], ["I21"])
    assert [way["B"] for way in last["simultaneous"]] == pytest.approx([of_record["B"]] * 4, abs=0.03)


def test_a_second_link_is_a_cross_check_and_moves_nothing(founded, items):
    founded.add_wave("w1", responses(items[8:32], 2))
    founded.policy(error_budget=1)
    founded.post("/eligibility", items=[item.item for item in items[:8]], eligible=False, reason="Held back.")
    founded.add_wave(
        "w2", responses(drifted(items[:8], **{item.item: 0.5 for item in items}) + items[20:36], 3)
    )
    founded.post("/eligibility", items=[item.item for item in items[:8]], eligible=True, reason="Free again.")
    before = founded.transformation("w2", "math")
    assert founded.link("w2", "base", key="check")["consequence"]["purpose"] == "cross_check"
    assert founded.approve("check")["release"] is None
    assert founded.transformation("w2", "math") == before
    (loop,) = founded.get("/graph")["loops"]
    assert (loop["link"], loop["closes"]) == ("check", False)
    founded.finish(founded.post("/audits", key="now"))
    assert [each["subject"] for each in founded.get("/findings", kind="open_loop")["results"]] == ["check"]


def test_reanchoring_replaces_a_route_by_a_shorter_one(founded, items):
    founded.add_wave("w1", responses(items[8:32], 2))
    founded.add_wave("w2", responses(items[:8] + items[20:44], 3, mean=0.3))
    founded.calibrate("w3", responses(items[32:56], 4))
    founded.link("w3", "w2")
    founded.approve("w3")
    old, values = founded.transformation("w3", "math"), founded.values()

    link = founded.link("w2", key="shorter", reanchor=True)
    assert [anchor["item"] for anchor in link["anchors"]] == [item.item for item in items[:8]]
    founded.approve("shorter")
    assert [nodes(founded)[w]["chain_length"] for w in ("w2", "w3")] == [1, 2]
    moved = founded.get("/metrics/math/releases/latest/difference", since=4)
    assert [each["item"] for each in moved["changed"]] == [item.item for item in items[32:56]]
    assert founded.values()["I50"]["b"] != values["I50"]["b"]
    assert founded.transformation("w3", "math", release=4) == old

    founded.link("w2", "w3", key="circle", reanchor=True)
    with pytest.raises(Refused, match="409 not_shorter"):
        founded.approve("circle", override=True, reason="Anyway.")


def test_withdrawal_shows_its_dependants_first(chain, items):
    preview = chain.get("/links/w1/dependants")
    assert (preview["dependants"], preview["removed"]) == (["w2"], [item.item for item in items[20:44]])
    with pytest.raises(Refused, match=r"409 has_dependants.*'w2'"):
        withdraw(chain, "w1")
    before = chain.score({"I40": 1})
    assert (
        withdraw(chain, "w1", dependants=["w2"])["status"] == withdraw(chain, "w1")["status"] == "withdrawn"
    )

    assert (chain.release()["release"], chain.values()) == (4, chain.values(1))
    assert chain.get("/links/w2")["status"] == "proposed"
    assert chain.get("/graph")["isolated"] == ["w1", "w2"]
    with pytest.raises(Refused, match="404 no_route"):
        chain.transformation("w2", "math")
    with pytest.raises(Refused, match="409 stale_link"):
        chain.approve("w2")
    assert chain.transformation("w2", "math", release=3)["withdrawn"] == ["w1"]
    assert chain.score({"I40": 1}, release=3) == before | {"withdrawn": ["w1"]}


def test_withdrawing_an_update_brings_back_the_value_before(founded, items):
    before = founded.values()
    founded.calibrate("wave", responses(drifted(items[6:30], I10=0.8), 2))
    founded.link("wave")
    founded.decide("wave", ["I10"], "update")
    founded.approve("wave")
    assert founded.get("/links/wave/dependants")["restored"] == ["I10"]
    withdraw(founded, "wave")
    assert founded.values() == before


def test_withdrawal_brings_back_no_value_whose_own_link_was_withdrawn(founded, items):
    before = founded.values()["I10"]
    for key, seed, new in (("w1", 2, items[20:24]), ("w2", 3, items[24:28])):
        founded.calibrate(key, responses(drifted(items[6:20], I10=0.5 * seed) + new, seed))
        founded.link(key, decisions=[{"item": "I10", "decision": "update", "reason": "Drifted."}])
        founded.approve(key)
    withdraw(founded, "w1")
    founded.link(
        "w1", key="w1-again", decisions=[{"item": "I10", "decision": "exclude", "reason": "Doubtful."}]
    )
    founded.approve("w1-again")
    withdraw(founded, "w2")
    assert founded.values()["I10"] == before


def test_a_returned_link_is_not_approved_by_a_repeat_of_the_old_request(founded, items):
    founded.add_wave("w1", responses(items[8:32], 2))
    founded.add_wave("w2", responses(items[:8] + items[20:44], 3))
    founded.link("w2", key="shorter", reanchor=True)
    founded.approve("shorter")
    withdraw(founded, "shorter", reason="A reason stands for naming the dependants.")
    with pytest.raises(Refused, match="409 stale_link"):
        founded.post("/links/w2/approve", revision=1)
    assert founded.refresh("w2")["revision"] == 2


def test_a_scale_that_follows_later_respects_the_decisions_on_the_way(bank, items):
    bank.calibrate("old", responses(items[:20], 1))
    new = bank.calibrate("new", responses(drifted(items[5:25], I10=1), 2))
    bank.link("new", "old", decisions=[{"item": "I10", "decision": "update", "reason": "Drifted."}])
    bank.approve("new")
    bank.post("/metrics", key="math", base="new", exclude=["I12"], reason="Disclosed.")
    assert (bank.values()["I10"]["b"], "I12" in bank.values()) == (new["items"][5]["b"], False)


def test_a_rejected_link_cannot_be_approved(founded, items):
    founded.calibrate("wave", responses(items[6:30], 2))
    founded.link("wave")
    assert founded.post("/links/wave/reject", revision=1, reason="Wrong file.")["status"] == "rejected"
    with pytest.raises(Refused, match="409 wrong_status"):
        founded.approve("wave")


def test_a_scale_belongs_to_one_metric(founded, items):
    founded.calibrate("other", responses(items[6:30], 2))
    founded.post("/metrics", key="second", base="other", share_items=True, reason="A second scoring.")
    with pytest.raises(Refused, match="409 different_metrics"):
        founded.link("other")
    with pytest.raises(Refused, match="404 no_route"):
        founded.transformation("second", "math")


def test_past_links_are_adopted_with_their_direction_and_error(founded):
    for key, error in (
        ("2019", {"se_A": 0.03, "se_B": 0.04}),
        ("2018", {"se_A": 0.03, "se_B": 0.04}),
        ("2017", {}),
    ):
        founded.post("/scales", key=key)
        founded.post("/links/import", key=key, source=key, target="math", A=1.25, B=-0.5, **error)
    founded.approve("2019")
    founded.approve("2018")
    with pytest.raises(Refused, match=r"409 error_budget_exceeded.*unknown"):
        founded.approve("2017")
    founded.approve("2017", override=True, reason="No error was ever computed.")

    (value,) = founded.post("/conversions", source="2019", target="math", values=[2])["values"]
    assert (value["target"], value["link_error"]) == pytest.approx((2.0, (0.06**2 + 0.04**2) ** 0.5))
    assert founded.transformation("2019", "2018")["error"]["total"]["B"] == pytest.approx(
        0.04 * 2**0.5 / 1.25
    )
    assert founded.transformation("2017", "2019")["error"]["total"] is None


def test_constants_stated_the_wrong_way_round_are_caught(founded, items):
    founded.calibrate("old", responses(items[6:30], 2, mean=0.5))
    founded.post("/links/import", key="old", source="old", target="math", A=1, B=-0.5, exact=True)
    with pytest.raises(Refused, match=r"409 stated_link_disagrees.*other way round"):
        founded.approve("old", reason="A comment is no override of this.")


def test_unknown_error_is_not_zero_and_spreads(bank, items):
    bank.form("/calibrations/import", parameters(items[:20]), key="published")
    bank.post("/metrics", key="math", base="published", override=True, reason="No errors were published.")
    bank.calibrate("wave", responses(items[6:30], 2))
    error = bank.link("wave")["error"]
    assert (error["sampling"], error["total"], "'published' has no covariance" in error["reason"]) == (
        None,
        None,
        True,
    )
    with pytest.raises(Refused, match="409 error_budget_exceeded"):
        bank.approve("wave", reason="Only a comment.", override=False)
    assert bank.approve("wave", override=True, reason="Accepted.")["actions"][-1]["overridden"] == [
        "error_budget_exceeded"
    ]
    assert bank.values()["I25"]["se_b"] is None
    assert nodes(bank)["wave"]["within_budget"] is False
