import re

import pytest
from pydantic import Field, ValidationError
from sqlalchemy import JSON, LargeBinary

from scalebank import irt
from scalebank.contract.base import Answer
from scalebank.contract.runs import NewCalibration
from scalebank.db.formats.base import Format, StorageModel, decode_document
from scalebank.db.formats.calibrations import CALIBRATION_REQUEST, StoredCalibrationRequest
from scalebank.db.formats.estimates import UNCERTAINTY
from scalebank.db.tables.base import Base
from scalebank.errors import Conflict
from tests.db.format_snapshot import describe_format, find_formats, read_snapshot


@pytest.mark.parametrize("stored_format", find_formats(), ids=lambda stored_format: stored_format.name)
def test_keys_do_not_change_within_a_version(stored_format):
    prefix = f"{stored_format.name}@{stored_format.version}"
    expected = {line for line in read_snapshot() if re.split(r"[ .\[]", line)[0] == prefix}
    actual = describe_format(stored_format)
    assert not expected - actual, "stored documents have these keys: see docs/storage.md"
    expected_paths = {line.split()[0] for line in expected}
    new_required_paths = {line.split()[0] for line in actual if line.endswith(" required")} - expected_paths
    stored_parents = {path.rpartition(".")[0] for path in expected_paths}
    assert not [path for path in new_required_paths if path.rpartition(".")[0] in stored_parents], (
        "stored documents lack these keys, so each needs a default"
    )
    assert not actual - expected, "run python -m tests.db.format_snapshot"


def test_every_json_column_has_a_format_and_large_values_are_chunked():
    columns = [column for table in Base.metadata.tables.values() for column in table.columns]
    assert [str(column) for column in columns if isinstance(column.type, JSON)] == []
    assert {str(column) for column in columns if isinstance(column.type, LargeBinary)} == {
        "blob_chunk.data",
        "dataset_chunk.data",
        "bootstrap_chunk.constants",
    }


class StoredCoding(StorageModel):
    first_code: int


class RenamedCoding(Answer):
    lowest_code: int = 0


def test_unmapped_rename_fails_in_both_directions():
    with pytest.raises(ValidationError):
        StoredCoding(first_code=1).to_contract(RenamedCoding)
    with pytest.raises(ValidationError):
        StoredCoding.from_contract(RenamedCoding(lowest_code=1))


def test_alias_keeps_the_stored_key_through_a_rename():
    class MappedCoding(StorageModel):
        lowest_code: int = Field(alias="first_code")

    stored_format = Format("coding", MappedCoding)
    document = Format("coding", StoredCoding).encode(StoredCoding(first_code=1))
    coding = decode_document([stored_format], document).to_contract(RenamedCoding)
    assert coding.lowest_code == 1
    assert stored_format.encode(MappedCoding.from_contract(coding)) == document


@pytest.mark.parametrize("envelope", [{"format": "coding", "version": 2}, {"format": "other", "version": 1}])
def test_document_of_a_later_release_is_rejected(envelope):
    with pytest.raises(Conflict) as error:
        decode_document([Format("coding", StoredCoding)], envelope | {"data": {"first_code": 1}})
    assert error.value.code == "format_too_new"


class RequestWithNewOption(NewCalibration):
    new_option: str = "new behaviour"


class StoredRequestWithNewOption(StoredCalibrationRequest):
    new_option: str = "old behaviour"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"model": "grm"}, True),
        ({"model": "grm", "new_option": "old behaviour"}, True),
        ({"model": "grm", "new_option": "new behaviour"}, False),
        ({}, False),
    ],
)
def test_retry_is_recognised_after_an_option_was_added(options, expected):
    original = NewCalibration(key="spring", datasets=["spring"], model="grm")
    document = CALIBRATION_REQUEST.encode(StoredCalibrationRequest.from_contract(original))
    stored = decode_document([Format(CALIBRATION_REQUEST.name, StoredRequestWithNewOption)], document)
    retry = RequestWithNewOption(key="spring", datasets=["spring"], **options)
    assert (
        stored.matches_retry(StoredRequestWithNewOption.from_contract(retry), retry.model_fields_set)
        is expected
    )
    assert stored.to_contract(RequestWithNewOption).new_option == "old behaviour"


def test_unknown_source_of_version_1_gets_the_current_key():
    sentence = "'spring' has no covariance matrix and was not declared exact."
    source = {"key": sentence, "kind": "sampling", "samples": [], "unknown": sentence, "width": 1}
    (upgraded,) = decode_document([UNCERTAINTY], {"sources": [source]}).sources
    (expected,) = irt.Parameters.of((), scale="spring").uncertainty.loadings
    assert upgraded.key == expected.key
