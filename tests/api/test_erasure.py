"""Which persons an erasure removes, and where their identifiers must not appear."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.person_files import build_response_file, create_identifiers
from tests.programme import Refused

IDENTIFIERS = create_identifiers(60, seed=1)
SERIAL_NUMBERS = [str(number) for number in range(1, 31)]
REASON = "Requested."


def upload_dataset(bank, key, identifiers, **options):
    return bank.form("/datasets", build_response_file(identifiers, **options), key=key)


def get_erased_counts(bank):
    return {dataset["key"]: dataset["erased_persons"] for dataset in bank.get("/datasets")["results"]}


def get_persons_by_dataset(matches):
    return {match["dataset"]: match["persons"] for match in matches}


@pytest.fixture
def overlapping_bank(bank):
    for key, identifiers in {"a": IDENTIFIERS[:30], "b": IDENTIFIERS[20:50], "c": IDENTIFIERS[50:]}.items():
        upload_dataset(bank, key, identifiers)
    return bank


def test_search_stores_nothing_and_erasure_reports_the_same_datasets(overlapping_bank):
    bank, persons = overlapping_bank, [IDENTIFIERS[0], IDENTIFIERS[25], "unknown"]
    head = bank.get("")["head"]
    matches = bank.post("/persons/search", persons=persons)
    assert bank.get("")["head"] == head
    assert get_persons_by_dataset(matches["datasets"]) == {"a": sorted(persons[:2]), "b": [persons[1]]}
    assert matches["unmatched_persons"] == ["unknown"]

    assert bank.post("/persons/erase", persons=persons, all_datasets=True, reason=REASON) == matches
    assert get_erased_counts(bank) == {"a": 2, "b": 1, "c": 0}
    assert bank.post("/persons/search", persons=IDENTIFIERS)["unmatched_persons"] == persons[:2]
    assert [
        (event["subject"], event["details"]["persons"]) for event in bank.events(kind="dataset.erased")
    ] == [
        ("a", 2),
        ("b", 1),
    ]
    assert bank.get("/datasets/c")["purge_status"] is None
    with pytest.raises(Refused, match="404 person_not_found"):
        bank.post("/persons/erase", persons=persons, all_datasets=True, reason=REASON)


@pytest.mark.parametrize(
    ("selection", "expected_error"),
    [
        ({}, "422 invalid_request"),
        ({"datasets": []}, "422 invalid_request"),
        ({"datasets": ["a"], "all_datasets": True}, "422 invalid_request"),
        ({"datasets": ["a", "misspelled"]}, "404 not_found"),
        ({"datasets": ["c"]}, "404 person_not_found"),
    ],
)
def test_invalid_selection_erases_nothing(overlapping_bank, selection, expected_error):
    with pytest.raises(Refused, match=expected_error):
        overlapping_bank.post("/persons/erase", persons=[IDENTIFIERS[0]], reason=REASON, **selection)
    assert not any(get_erased_counts(overlapping_bank).values())


@pytest.mark.parametrize("identifiers", [SERIAL_NUMBERS, [f"P{number:0>3}" for number in SERIAL_NUMBERS[3:]]])
def test_serial_numbers_are_erased_only_from_named_datasets(bank, identifiers):
    for key in "ab":
        upload_dataset(bank, key, identifiers)
    with pytest.raises(Refused, match="409 ambiguous_persons"):
        bank.post("/persons/erase", persons=[identifiers[4]], all_datasets=True, reason=REASON)
    bank.post("/persons/erase", persons=[identifiers[4]], datasets=["b", "b"], reason=REASON)
    assert get_erased_counts(bank) == {"a": 0, "b": 1}


def test_row_numbers_never_match_even_after_a_partial_erasure(bank):
    upload_dataset(bank, "anonymous", SERIAL_NUMBERS, has_person_column=False)
    upload_dataset(bank, "identified", SERIAL_NUMBERS)
    for erased_count, row_number in enumerate(["1", "30"], 1):
        matches = bank.post("/persons/search", persons=["2"])["datasets"]
        assert get_persons_by_dataset(matches) == {"identified": ["2"]}
        dataset = bank.post("/datasets/anonymous/erase", persons=[row_number], reason=REASON)
        assert (dataset["erased_persons"], dataset["other_datasets"]) == (erased_count, [])
    with pytest.raises(Refused, match="404 person_not_found"):
        bank.post("/persons/erase", persons=["2"], datasets=["anonymous"], reason=REASON)


def test_dataset_erasure_reports_the_other_datasets(overlapping_bank):
    dataset = overlapping_bank.post("/datasets/a/erase", persons=IDENTIFIERS[19:21], reason=REASON)
    assert get_persons_by_dataset(dataset["other_datasets"]) == {"b": [IDENTIFIERS[20]]}
    assert dataset["purge_status"] == "pending"
    (match,) = overlapping_bank.post("/datasets/a/erase", reason=REASON)["other_datasets"]
    assert (match["dataset"], match["person_count"], match["persons"]) == ("b", 9, [])
    assert get_erased_counts(overlapping_bank) == {"a": 30, "b": 0, "c": 0}


def test_concurrent_erasures_restore_no_one(overlapping_bank):
    def erase_person(person):
        return overlapping_bank.post("/persons/erase", persons=[person], all_datasets=True, reason=REASON)

    with ThreadPoolExecutor(6) as executor:
        list(executor.map(erase_person, IDENTIFIERS[20:26]))
    assert get_erased_counts(overlapping_bank) == {"a": 6, "b": 6, "c": 0}
    matches = overlapping_bank.post("/persons/search", persons=IDENTIFIERS)
    assert matches["unmatched_persons"] == IDENTIFIERS[20:26]


def test_identifier_in_the_reason_reaches_neither_audit_trail_nor_log(overlapping_bank, server):
    bank, (first, second) = overlapping_bank, IDENTIFIERS[:2]
    bank.post("/persons/erase", persons=[first], all_datasets=True, reason=f"For {first.upper()}.")
    bank.post("/datasets/a/erase", persons=[second], reason=f"For {second}.")
    assert [event["details"]["reason"] for event in bank.events(kind="dataset.erased")] == [
        "For [person]."
    ] * 2
    stored_text = (json.dumps(bank.events()) + server.log()).lower()
    assert first not in stored_text
    assert second not in stored_text
