"""Editing an item, and publishing its status, through the console's forms."""

import numpy as np
import pytest

from scalebank import files, irt
from tests.console.visitor import Visitor
from tests.programme import Bank, pool


@pytest.fixture(scope="module")
def admin(server, api):
    return Visitor.signed_in(server, api)


@pytest.fixture
def bank(api):
    bank = Bank(api)
    bank.import_items("published", pool(8))
    bank.post("/metrics", key="math", base="published", exclude=["I07"], reason="Under review.")
    return bank


def test_first_wording_of_a_calibrated_item_requires_a_choice_of_revision(admin, bank):
    for name, revision, expected_texts in (("I00", 1, ["2 + 2"]), ("I01", 2, [None, "2 + 2"])):
        url = f"/banks/{bank.key}/item?item={name}"
        assert admin.send(url, "Save the item", text="2 + 2").status == 422
        admin.press(url, "Save the item", text="2 + 2", revision=revision)
        assert [entry["text"] for entry in bank.get(f"/items/{name}")["revisions"]] == expected_texts


def test_comparable_survives_an_edit_until_it_is_withdrawn(admin, bank):
    url = f"/banks/{bank.key}/item?item=I00"
    admin.press(url, "Save the item", key="B", revision=2)
    admin.press(url, "Record it for revision 2", comparable="Only the font changed.")
    admin.press(url, "Save the item", content="algebra")
    assert bank.get("/anchors/I00")["eligible"]
    admin.press(url, "Withdraw it for revision 2")
    assert not bank.get("/anchors/I00")["eligible"]
    admin.press(url, "Save the item", key="")
    assert [entry["key"] for entry in bank.get("/items/I00")["revisions"]] == [None, "B", None]


def test_status_change_leads_to_its_impact_and_a_second_person_publishes_it(server, api, admin, bank):
    bank.post("/forms", key="short", items=["I00", "I01", "I02"])
    bank.policy(second_person=True)
    base_url = f"/banks/{bank.key}"
    review = admin.press(f"{base_url}/item?item=I00", "Save the item", status="compromised")
    assert (review.url.path, review.form("Publish release 2")) == (f"{base_url}/metrics/math/amendment", None)
    assert ("div", {"data-moves-scores": "true"}) in review.tags
    for path in ("", "/item?item=I00", "/metrics/math/releases/1"):
        assert review.url.path in admin.get(base_url + path).links

    second_admin = Visitor.signed_in(server, api, bank, "admin")
    second_admin.press(review.url.path, "Publish release 2", reason="Leaked.")
    assert bank.values()["I00"]["status"] == "compromised"
    assert admin.send(f"{base_url}/forms/short", "Show the table").status == 409
    assert "I00" in admin.press(f"{base_url}/forms/short", "Show the table", omit_compromised="true").text


def test_withheld_item_is_put_back(admin, bank):
    url = f"/banks/{bank.key}/metrics/math/amendment"
    admin.press(url, "Propose to include them", items="I07", reason="Checked.")
    admin.press(url, "Cancel the inclusion", reason="Too early.")
    admin.press(url, "Propose to include them", items="I07", reason="Checked again.")
    admin.press(url, "Publish release 2", reason="Agreed.")
    assert "I07" in bank.values()


def test_review_page_names_a_new_item_that_misfits(admin, bank):
    theta = np.random.default_rng(1).normal(size=3000)
    data = irt.simulate(pool(12), theta, rng=1)
    data.cells.codes[:, 11] = (theta > 1) | ((theta > -0.8) & (theta < 0))
    bank.calibrate("wave", files.write_responses(data))
    assert bank.link("wave")["consequence"]["misfit_items"] == ["I11"]
    review = admin.get(f"/banks/{bank.key}/links/wave")
    assert "#new-items" in review.links
    assert "I11" in review.text.partition("Methods side by side")[0]
