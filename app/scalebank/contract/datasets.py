"""Datasets: responses to a form, from one group on one occasion."""

from datetime import datetime
from enum import StrEnum
from typing import Self

from pydantic import Field, model_validator

from scalebank import limits
from scalebank.contract.base import Answer, Key, Name, Reason, Request, example
from scalebank.contract.files import Preview, ResponseOptions


class DatasetOptions(ResponseOptions):
    form: Key | None = None
    """A new or existing form. By default a new one, named like the dataset."""
    occasion: Name | None = None
    group: Name | None = None
    cohort: Name | None = None
    """The same name on datasets that share persons, so that their errors are not taken as independent."""


class NewDataset(DatasetOptions):
    key: Key


class PurgeStatus(StrEnum):
    """How far erased responses are removed from the database's files."""

    PENDING = "pending"
    TABLES_PURGED = "tables_purged"
    COMPLETE = "complete"


class Dataset(Answer):
    key: str
    form: str
    occasion: str | None
    group: str | None
    cohort: str | None
    checksum: str
    """SHA-256 of the responses as read, whatever the file's format."""
    file_checksum: str
    n_persons: int
    n_items: int
    n_responses: int
    erased_persons: int
    purge_status: PurgeStatus | None
    """Null if no one was erased. On an outside database server, `tables_purged` is the last status."""
    created_by: str
    created_at: datetime


class DatasetPreview(Preview):
    """How a file would be read into this bank."""

    anchors: list[str]
    """Items that have a value in a release."""
    new_items: list[str]
    """Items that the bank has never seen."""


class Erasure(Request):
    model_config = example(reason="The retention period has ended.")

    reason: Reason
    """It goes into the audit trail for good, so it must name no one."""
    persons: list[Name] | None = Field(default=None, min_length=1, max_length=limits.BATCH)
    """By default, everyone."""


class DatasetMatch(Answer):
    """A dataset that has some of the requested identifiers."""

    dataset: str
    occasion: str | None
    group: str | None
    cohort: str | None
    person_count: int
    persons: list[str]
    """The matching identifiers. It is empty if the request named no persons."""
    has_serial_numbers: bool
    """The dataset's identifiers count its rows (1, 2, 3 or P001, P002), so a match may be someone else."""


class ErasedDataset(Dataset):
    other_datasets: list[DatasetMatch]
    """The bank's other datasets that still have the erased identifiers."""


class PersonSearch(Request):
    model_config = example(persons=["S-204817"])

    persons: list[Name] = Field(min_length=1, max_length=limits.BATCH)
    """Their identifiers, exactly as in the uploaded files."""


class PersonErasure(PersonSearch):
    model_config = example(persons=["S-204817"], all_datasets=True, reason="Requested by the person.")

    reason: Reason
    """It goes into the audit trail for good, so it must name no one."""
    datasets: list[Key] | None = Field(default=None, min_length=1, max_length=limits.BATCH)
    """The datasets to erase the persons from."""
    all_datasets: bool = False
    """Erase from every dataset, because each identifier means one person throughout the bank."""

    @model_validator(mode="after")
    def _validate_selection(self) -> Self:
        if self.all_datasets == (self.datasets is not None):
            raise ValueError("Set exactly one of `datasets` and `all_datasets`.")
        return self


class PersonMatches(Answer):
    datasets: list[DatasetMatch]
    unmatched_persons: list[str]
    """The requested identifiers that are in none of `datasets`."""
