"""Ratings that start at 1 are never scored as if they started at 0."""

import numpy as np
import pytest

from scalebank import files, irt
from scalebank.contract.files import ParameterOptions
from tests.programme import Refused, parameters, pool, responses

RATINGS = pool(12, model="grm")
ONES = {"I00": 1, "I01": 1}
UNCLEAR = r"422 first_code_needed.*'I00'"


def adopt(bank, **options):
    bank.form("/calibrations/import", parameters(RATINGS[:10]), key="published", exact="true", **options)
    bank.post("/metrics", key="math", base="published")


def theta(bank, pattern):
    return bank.score(pattern)["scores"][0]["theta"]


def exported(bank, path):
    content = bank.api.get(bank.url(path)).raise_for_status().content
    return files.examine_parameters(content, "exported", ParameterOptions(), scale="s", covariance=None)


def test_an_assumed_zero_must_be_borne_out_by_the_answers_or_by_a_person(bank):
    adopt(bank)
    with pytest.raises(Refused, match=UNCLEAR):
        bank.score(ONES)
    with pytest.raises(Refused, match=UNCLEAR):
        bank.form("/scores/file", b"person,I00,I01\np,1,9\nq,2,1\n", metric="math", omitted="9")
    for path in ("/metrics/math/releases/1", "/calibrations/published"):
        assert "I00" in exported(bank, path).uncoded
        assert "I00" in exported(bank, f"{path}/export").uncoded
    beside_a_zero = bank.score(ONES, {"I02": 0})["scores"][0]["theta"]

    bank.post("/items", items=[{"item": name, "first_code": 0} for name in ONES])
    assert theta(bank, ONES) == pytest.approx(beside_a_zero)
    assert "I00" not in exported(bank, "/metrics/math/releases/1/export").uncoded


def test_declaring_a_one_does_not_change_what_a_release_means(bank):
    adopt(bank)
    bank.post("/items", items=[{"item": name, "first_code": 1} for name in ONES])
    for patterns in ([ONES], [ONES, {"I00": 0}]):
        with pytest.raises(Refused, match=r"422 coding_differs.*'I00'"):
            bank.score(*patterns)


def test_values_are_not_held_fixed_on_ratings_that_may_start_at_one(bank):
    adopt(bank)
    data = irt.simulate(RATINGS, np.random.default_rng(1).normal(size=300), rng=1)
    data.cells.codes[:] = np.minimum(data.cells.codes + 1, 3)
    bank.form("/datasets", files.write_responses(data), key="wave")
    job = bank.ended(bank.post("/calibrations", key="wave", datasets=["wave"], model="grm", fixed="math"))
    assert job["error"]["code"] == "first_code_needed"


@pytest.mark.parametrize("first_code", [0, 1])
def test_a_stated_first_code_is_used(bank, first_code):
    adopt(bank, first_code=first_code)
    known = irt.Parameters.of(RATINGS, scale="s")
    expected = irt.score([[1 - first_code] * 2], known, items=list(ONES)).theta[0]
    assert theta(bank, ONES) == pytest.approx(expected)


def test_linked_responses_bear_out_their_anchors(bank):
    adopt(bank)
    bank.add_wave("wave", responses(RATINGS, 2, persons=1000), "grm")
    assert theta(bank, ONES) < theta(bank, dict.fromkeys(ONES, 2))


def test_datasets_from_zero_and_from_one_are_not_calibrated_together(bank):
    for first_code in (0, 1):
        data = irt.simulate(RATINGS[:5], np.random.default_rng(first_code).normal(size=300), rng=first_code)
        data.cells.codes[:] += first_code
        bank.form("/datasets", files.write_responses(data), key=f"from-{first_code}")
    job = bank.ended(bank.post("/calibrations", key="both", datasets=["from-0", "from-1"], model="grm"))
    assert job["error"]["code"] == "first_code_needed"


@pytest.mark.parametrize(("first_code", "expected_error"), [(0, None), (1, "coding_differs")])
def test_results_without_responses_require_a_confirmed_first_code(bank, first_code, expected_error):
    adopt(bank)
    bank.post("/forms", key="short", items=list(ONES))
    equating = {"metric": "math", "from_form": "short", "to_form": "short"}
    requests = [
        ("GET", "/forms/short/score-table", {"params": {"metric": "math"}}),
        ("GET", "/equating", {"params": equating}),
        ("POST", "/curves", {"json": {"scale": "math", "items": list(ONES)}}),
        ("POST", "/simulations", {"json": {"scale": "published", "items": list(ONES), "persons": 5}}),
    ]

    def list_error_codes():
        results = [bank.api.request(method, bank.url(path), **options) for method, path, options in requests]
        return [None if result.is_success else result.json()["code"] for result in results]

    assert list_error_codes() == ["first_code_needed"] * len(requests)
    bank.post("/items", items=[{"item": name, "first_code": first_code} for name in ONES])
    assert list_error_codes() == [expected_error] * len(requests)


def test_converted_ratings_state_no_first_code(bank):
    adopt(bank)
    rating = {"item": "R", "model": "grm", "a": 1, "b": [-1, 1]}
    conversion = bank.post("/conversions", source="published", target="math", items=[rating])
    assert conversion["items"][0]["first_code_assumed"]
