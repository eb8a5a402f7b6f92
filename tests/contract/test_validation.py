"""Validation of a request reports a bounded number of errors."""

import pytest
from pydantic import ValidationError

import scalebank.server.application  # noqa: F401 - defines every request model
from scalebank.contract.base import Request
from scalebank.contract.scoring import ScoreRequest
from scalebank.files.saved import Saved

ELEMENT_COUNT = 40


def list_subclasses(model):
    return {model}.union(*map(list_subclasses, model.__subclasses__()))


def list_errors(model, data):
    with pytest.raises(ValidationError) as raised:
        model.model_validate(data)
    return raised.value.errors()


def test_invalid_batch_reports_only_its_first_invalid_code():
    invalid_person = {"person": "p", "responses": {f"I{index}": "A" for index in range(30)}}
    persons = [{"person": "p", "responses": {"I0": 1}}, *[invalid_person] * 1000]
    errors = list_errors(ScoreRequest, {"metric": "math", "release": 0, "persons": persons})
    assert [error["loc"] for error in errors] == [("release",), ("persons", 1, "responses", "I0")]


@pytest.mark.parametrize(
    "invalid_value",
    [[object()] * ELEMENT_COUNT, {f"k{index}": object() for index in range(ELEMENT_COUNT)}],
    ids=["list", "dict"],
)
def test_every_collection_field_stops_at_its_first_invalid_element(invalid_value):
    error_counts = {
        (model.__name__, name): sum(
            error["loc"][:1] == (name,) for error in list_errors(model, {name: invalid_value, "unknown": 1})
        )
        for model in list_subclasses(Request)
        for name, field in model.model_fields.items()
        if any(kind in str(field.annotation) for kind in ("list[", "dict[", "tuple[", "set["))
    }
    assert ("ScoreRequest", "persons") in error_counts
    assert {field: count for field, count in error_counts.items() if count > 1} == {}


def test_unknown_fields_are_rejected_with_a_bounded_error_count():
    unknown_fields = {f"field{index}": 1 for index in range(1000)}
    person = {**unknown_fields, "person": "p", "responses": {}}
    errors = list_errors(ScoreRequest, {"metric": "math", "persons": [person]})
    assert [error["type"] for error in errors] == ["extra_forbidden"] * 10


def test_invalid_saved_file_reports_one_error_for_each_collection():
    invalid_row = ["x"] * ELEMENT_COUNT
    item = {"item": "I0", "model": "grm", "a": 1, "b": invalid_row}
    covariance = {"labels": [], "matrix": [invalid_row] * ELEMENT_COUNT}
    errors = list_errors(Saved, {"items": [item] * ELEMENT_COUNT, "covariance": covariance})
    assert [error["loc"] for error in errors] == [("covariance", "matrix", 0, 0), ("items", 0, "b", 0)]
