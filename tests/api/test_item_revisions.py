"""Clearing an item's attributes, and stating or withdrawing that revisions are comparable."""

import pytest

from tests.programme import Refused


def change_item(bank, **fields):
    return bank.post("/items", items=[{"item": "Q1", **fields}])


def list_revision_values(bank, name):
    return [revision[name] for revision in bank.get("/items/Q1")["revisions"]]


@pytest.mark.parametrize(
    ("name", "value", "empty_value"),
    [("text", "2 + 2", None), ("text", "2 + 2", ""), ("key", "B", None), ("first_code", 0, None)],
)
def test_clearing_a_known_attribute_makes_a_revision(bank, name, value, empty_value):
    change_item(bank, **{name: value})
    assert change_item(bank, **{name: empty_value})["revised"] == ["Q1"]
    assert change_item(bank, **{name: empty_value})["unchanged"] == 1
    assert list_revision_values(bank, name) == [value, None]


def test_comparable_is_set_and_withdrawn_on_any_later_revision(bank):
    change_item(bank, text="First")
    change_item(bank, text="Second", comparable="Font.")
    change_item(bank, text="Third", comparable="Layout.")
    assert change_item(bank, content="algebra")["updated"] == ["Q1"]
    assert change_item(bank, revision=2, comparable=None)["updated"] == ["Q1"]
    assert list_revision_values(bank, "comparable") == [None, None, "Layout."]
    assert bank.events(kind="items.changed")[-1]["details"]["items"] == [
        {"item": "Q1", "revision": 2, "comparable": None}
    ]
    assert change_item(bank, comparable=None)["updated"] == ["Q1"]
    assert list_revision_values(bank, "comparable") == [None] * 3
    with pytest.raises(Refused, match="409 revision_conflict"):
        change_item(bank, revision=2, comparable="Font.", key="B")


def test_comparable_on_the_first_revision_is_rejected(bank):
    with pytest.raises(Refused, match="422 no_earlier_revision"):
        change_item(bank, text="First", comparable="Font.")
