"""New items that a link should not publish unnoticed, and putting a withheld item back."""

import numpy as np
import pytest

from scalebank import files, irt
from tests.programme import Bank, Refused, drifted, parameters, pool

ITEMS = pool(12)
OTHER_ITEMS = pool(4, seed=1, prefix="A")
OTHER_NAMES = [item.item for item in OTHER_ITEMS]


@pytest.fixture
def bank(api):
    """Metric `math` holds the first eight `ITEMS`, and metric `other` holds `OTHER_ITEMS`."""
    bank = Bank(api)
    for metric, items in (("math", ITEMS[:8]), ("other", OTHER_ITEMS)):
        bank.import_items(f"{metric}-base", items)
        bank.post("/metrics", key=metric, base=f"{metric}-base")
    return bank


def include_items(bank, *names, **options):
    return bank.post("/metrics/math/inclusions", items=names, reason="Checked.", **options)


def list_obstacles(link):
    return [(obstacle["code"], obstacle["items"]) for obstacle in link["obstacles"]]


def test_item_of_another_metric_requires_a_decision(bank):
    bank.import_items("mixed", ITEMS[:9] + OTHER_ITEMS)
    assert list_obstacles(bank.link("mixed")) == [("item_on_other_metric", OTHER_NAMES)]
    with pytest.raises(Refused, match="409 item_on_other_metric"):
        bank.approve("mixed", override=True, reason="In a hurry.")
    bank.decide("mixed", ["A00"], "keep")
    bank.decide("mixed", OTHER_NAMES[1:], "exclude")
    assert bank.approve("mixed")["release"] == 2
    assert set(bank.values()) - set(bank.values(1)) == {"A00", "I08"}
    withheld = bank.get("/metrics/math/withheld-items")["results"]
    assert {entry["item"]: entry["other_metric"] for entry in withheld} == dict.fromkeys(
        OTHER_NAMES[1:], "other"
    )


def test_item_of_another_metric_is_withheld_from_a_scale_that_follows_a_link(bank):
    bank.import_items("near", ITEMS[:11])
    bank.import_items("far", ITEMS[6:] + OTHER_ITEMS)
    bank.link("far", "near")
    bank.approve("far")
    assert bank.link("near")["consequence"]["withheld"] == OTHER_NAMES
    bank.approve("near")
    assert list(bank.values()) == [item.item for item in ITEMS]


def test_new_metric_shares_items_only_on_request(bank):
    bank.import_items("again", OTHER_ITEMS + ITEMS[8:])
    with pytest.raises(Refused, match="409 item_on_other_metric"):
        bank.post("/metrics", key="third", base="again", override=True, reason="In a hurry.")
    bank.post("/metrics", key="third", base="again", share_items=True, reason="A second scoring.")
    assert bank.get("/metrics/third/releases/1")["n_items"] == 8


@pytest.mark.parametrize("name", ["I08", "I00"], ids=["new_item", "new_revision"])
def test_excluded_item_is_put_back_before_approval(bank, name):
    bank.post("/items", items=[{"item": "I00", "revision": 2}])
    bank.post("/forms", key="revised", items=["I00"])
    bank.import_items("second", ITEMS, on_form="revised")
    bank.link("second", decisions=[{"item": name, "decision": "exclude", "reason": "Doubtful."}])
    bank.decide("second", [name], "keep")
    bank.approve("second")
    assert bank.values()[name]["calibration"] == "second"


def test_excluded_item_is_put_back_after_approval_and_depends_on_its_link(bank):
    for key in ("second", "third"):
        bank.import_items(key, ITEMS[:10])
        expected_value = next(v for v in bank.link(key)["consequence"]["added"] if v["item"] == "I08")
        bank.decide(key, ["I08"], "exclude")
        link = bank.approve(key)
    with pytest.raises(Refused, match="422 calibration_needed"):
        include_items(bank, "I08")
    with pytest.raises(Refused, match="422 not_withheld"):
        include_items(bank, "I00")
    include_items(bank, "I08", calibration="second")
    assert include_items(bank, "I08", cancel=True)["changes"] == []

    assert include_items(bank, "I08", calibration="third")["release"] == 4
    bank.approve_amendment()
    assert bank.values()["I08"] == expected_value
    bank.post("/links/third/withdraw", revision=link["revision"])
    assert ("I08" in bank.values(), bank.release(4)["withdrawn"]) == (False, ["third"])
    assert bank.get("/metrics/math/amendment")["changes"] == []


def test_inclusion_of_an_unchosen_category_requires_a_merge(api):
    bank, data = Bank(api), irt.simulate(pool(5, model="grm"), np.linspace(-2, 2, 400), rng=1)
    data.cells.codes[data.cells.codes[:, 0] == 2, 0] = 1
    bank.calibrate("base", files.write_responses(data), "grm")
    bank.post("/metrics", key="math", base="base", exclude=["I00"], reason="A category is empty.")
    with pytest.raises(Refused, match="409 unobserved_category"):
        include_items(bank, "I00")
    include_items(bank, "I00", merge=True)
    bank.approve_amendment()
    assert bank.values()["I00"]["categories"] == [0, 1, 1, 2]


@pytest.mark.parametrize("approval_order", [("near", "far"), ("far", "near")])
def test_keeping_a_flagged_anchor_does_not_publish_an_item_of_another_metric(bank, approval_order):
    errors = {"se_a": 0.02, "se_b": 0.02}
    for key, items in (("near", OTHER_ITEMS[:1]), ("far", drifted(OTHER_ITEMS[:1], A00=1.0))):
        bank.form("/calibrations/import", parameters(ITEMS + items), key=key, **errors)
    for key in approval_order:
        target, decision = ("math", "exclude") if key == "near" else ("near", "keep")
        assert bank.link(key, target)["flagged"] == (["A00"] if key == "far" else [])
        bank.decide(key, ["A00"], decision)
        bank.approve(key)
    assert "A00" not in bank.values()
    include_items(bank, "A00", calibration="far")
    bank.approve_amendment()
    assert bank.values()["A00"]["calibration"] == "far"


def test_withdrawal_restores_a_compromised_revision_as_compromised(bank):
    bank.post("/items", items=[{"item": "I00", "status": "compromised"}])
    bank.post("/items", items=[{"item": "I00", "revision": 2}])
    bank.post("/forms", key="revised", items=["I00"])
    bank.import_items("second", ITEMS, on_form="revised")
    bank.link("second")
    link = bank.approve("second")
    bank.set_status("active", "I00")
    bank.approve_amendment()
    bank.post("/links/second/withdraw", revision=link["revision"])
    value = bank.values()["I00"]
    assert (value["revision"], value.get("status")) == (1, "compromised")
