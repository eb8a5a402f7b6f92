"""Finding persons in a bank's datasets, and erasing their responses.

Identifiers exist only in the request and the response. `scalebank.db.purge` removes the deleted rows from
the database's files afterwards.
"""

import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from scalebank import irt
from scalebank.contract import datasets as contract
from scalebank.contract.base import Role
from scalebank.db.blobs import lock_dataset_blobs, read_dataset_blob, write_dataset_blob
from scalebank.db.formats.datasets import compute_checksum, pack_responses, unpack_persons
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.datasets import Dataset, Purge
from scalebank.errors import Conflict, NotFound, listing
from scalebank.services import audit, datasets, keys
from scalebank.services.context import Call, open_bank

_REDACTED_IDENTIFIER = "[person]"


def find_persons(call: Call, bank_key: str, request: contract.PersonSearch) -> contract.PersonMatches:
    """Return the datasets that hold any of `request.persons`. It stores nothing."""
    bank = open_bank(call, bank_key, Role.ADMIN)
    matches = _find_matches(call.session, _list_datasets(call.session, bank), set(request.persons))
    return _build_matches_response(matches, request.persons)


def erase_persons(call: Call, bank_key: str, request: contract.PersonErasure) -> contract.PersonMatches:
    """Erase `request.persons` from the selected datasets, and return the datasets that held them.

    Raises:
        NotFound: A key in `request.datasets` is unknown, or no selected dataset holds any of the persons.
        Conflict: `request.all_datasets` is set, and a matching dataset has serial numbers as identifiers.
    """
    session, bank, persons = call.session, open_bank(call, bank_key, Role.ADMIN), set(request.persons)
    if request.datasets is None:
        candidates = _list_datasets(session, bank)
    else:
        candidates = [keys.get(session, Dataset, bank, key) for key in dict.fromkeys(request.datasets)]
    # The scan comes before the bank's lock. Under the lock, only its matches and new uploads are read.
    unmatched_keys = {dataset.key for dataset in candidates}
    unmatched_keys -= {match.dataset for match in _find_matches(session, candidates, persons)}
    bank = _lock_bank(call, bank_key)
    if request.datasets is None:
        candidates = _list_datasets(session, bank)
    datasets_by_key = {dataset.key: dataset for dataset in candidates if dataset.key not in unmatched_keys}
    matches = _find_matches(session, datasets_by_key.values(), persons)
    _validate_matches(matches, request)
    reason = _redact_identifiers(request.reason, persons)
    for match in matches:
        _erase_rows(call, bank, datasets_by_key[match.dataset], match.persons, reason)
    return _build_matches_response(matches, request.persons)


def erase_dataset(call: Call, bank_key: str, key: str, request: contract.Erasure) -> contract.ErasedDataset:
    """Erase `request.persons`, or by default all persons, from one dataset.

    Raises:
        NotFound: The dataset does not hold one of `request.persons`.
    """
    session, bank = call.session, open_bank(call, bank_key, Role.ADMIN)
    dataset = keys.get(session, Dataset, bank, key)
    other_matches = _find_other_matches(session, bank, dataset, request.persons)
    bank = _lock_bank(call, bank_key)
    if dataset.content is not None:
        reason = _redact_identifiers(request.reason, request.persons or ())
        _erase_rows(call, bank, dataset, request.persons, reason)
    return contract.ErasedDataset(**dict(datasets.shown(dataset)), other_datasets=other_matches)


def _lock_bank(call: Call, bank_key: str) -> Bank:
    """Lock the bank for writing, and discard the state that was loaded before."""
    lock_dataset_blobs(call.session)
    call.session.expire_all()
    return open_bank(call, bank_key, Role.ADMIN, write=True)


def _list_datasets(session: Session, bank: Bank) -> Sequence[Dataset]:
    return session.scalars(select(Dataset).where(Dataset.bank_id == bank.id).order_by(Dataset.id)).all()


def _read_identifiers(session: Session, dataset: Dataset) -> list[str]:
    """Return the identifiers that `dataset` still holds. Row numbers are not identifiers."""
    if dataset.content is None or dataset.content.persons_are_row_numbers:
        return []
    blob = read_dataset_blob(session, dataset.id)  # empty after a concurrent erasure
    return (unpack_persons(blob) or []) if blob else []


def _find_matches(
    session: Session, candidates: Iterable[Dataset], persons: set[str], *, include_identifiers: bool = True
) -> list[contract.DatasetMatch]:
    matches = []
    for dataset in candidates:
        identifiers = _read_identifiers(session, dataset)
        if matched_persons := persons.intersection(identifiers):
            matches.append(
                contract.DatasetMatch(
                    dataset=dataset.key,
                    occasion=dataset.occasion,
                    group=dataset.group,
                    cohort=dataset.cohort,
                    person_count=len(matched_persons),
                    persons=sorted(matched_persons) if include_identifiers else [],
                    has_serial_numbers=_has_serial_numbers(identifiers, dataset.n_persons),
                )
            )
    return matches


def _find_other_matches(
    session: Session, bank: Bank, dataset: Dataset, persons: list[str] | None
) -> list[contract.DatasetMatch]:
    identifiers = set(_read_identifiers(session, dataset))
    if persons is not None:
        # A retry after the dataset was emptied still reports the other datasets.
        identifiers = set(persons) if dataset.content is None else identifiers.intersection(persons)
    if not identifiers:
        return []
    other_datasets = [other for other in _list_datasets(session, bank) if other.id != dataset.id]
    return _find_matches(session, other_datasets, identifiers, include_identifiers=persons is not None)


def _has_serial_numbers(identifiers: Sequence[str], uploaded_count: int) -> bool:
    """Return True if the identifiers count the dataset's own persons, as 1, 2, 3 or P001, P002, P003 do.

    The numbers may reach twice `uploaded_count`, since rows are often removed before an upload.
    """
    prefix = identifiers[0].rstrip("0123456789")
    pattern = re.compile(re.escape(prefix) + "([0-9]+)")
    return all(
        (match := pattern.fullmatch(identifier)) and int(match[1]) <= 2 * uploaded_count
        for identifier in identifiers
    )


def _validate_matches(matches: Sequence[contract.DatasetMatch], request: contract.PersonErasure) -> None:
    if not matches:
        raise NotFound(
            "person_not_found",
            "No selected dataset holds any identifier in `persons`, so nothing was erased. "
            "Check the spelling: identifiers are case-sensitive, and row numbers are not identifiers.",
        )
    ambiguous_keys = [match.dataset for match in matches if match.has_serial_numbers]
    if request.all_datasets and ambiguous_keys:
        raise Conflict(
            "ambiguous_persons",
            f"The identifiers in {listing(ambiguous_keys)} are serial numbers, which may mean different "
            "persons in each dataset, so nothing was erased. Search for the persons, and name the datasets.",
        )


def _build_matches_response(
    matches: list[contract.DatasetMatch], persons: Sequence[str]
) -> contract.PersonMatches:
    matched_persons = {person for match in matches for person in match.persons}
    unmatched_persons = [person for person in dict.fromkeys(persons) if person not in matched_persons]
    return contract.PersonMatches(datasets=matches, unmatched_persons=unmatched_persons)


def _redact_identifiers(reason: str, persons: Iterable[str]) -> str:
    """Return `reason` without the identifiers that it has as whole words, in any case."""
    folded_reason = reason.casefold()
    identifiers = sorted((p for p in persons if p.casefold() in folded_reason), key=len, reverse=True)
    if not identifiers:
        return reason
    pattern = rf"(?<![^\W_])(?:{'|'.join(map(re.escape, identifiers))})(?![^\W_])"
    return re.sub(pattern, _REDACTED_IDENTIFIER, reason, flags=re.IGNORECASE)


def _erase_rows(
    call: Call, bank: Bank, dataset: Dataset, persons: Collection[str] | None, reason: str
) -> None:
    """Delete the rows of `persons`, or all rows if it is None, and request a purge. `bank` must be locked."""
    session, content = call.session, datasets.content_of(dataset)
    erased_count, checksum, remaining = content.n_persons, None, None
    if persons is not None:
        responses = datasets.responses_of(session, dataset)
        # `take` stores row numbers as identifiers, so that the remaining rows keep their numbers.
        content.persons_are_row_numbers |= responses.persons is None
        remaining = _exclude_persons(responses, set(persons), dataset.key)
        del responses
    if remaining is None:
        session.delete(content)
    else:
        erased_count, checksum = erased_count - len(remaining), compute_checksum(remaining)
        content.checksum, content.n_persons = checksum, len(remaining)
        write_dataset_blob(session, dataset.id, pack_responses(remaining))
    session.add(Purge(dataset_id=dataset.id))
    details = {"persons": erased_count, "checksum": checksum, "reason": reason}
    audit.record(call, bank, "dataset.erased", dataset.key, details)
    session.flush()
    session.expire(dataset)


def _exclude_persons(responses: irt.Responses, persons: set[str], dataset_key: str) -> irt.Responses | None:
    """Return `responses` without `persons`, or None if no row remains."""
    identifiers = [responses.person(row) for row in range(len(responses))]
    if missing_persons := persons.difference(identifiers):
        raise NotFound(
            "person_not_found",
            f"Dataset '{dataset_key}' does not hold {listing(sorted(missing_persons))}, so nothing was "
            "erased. Send only the persons that it still holds.",
        )
    remaining_rows = np.flatnonzero([identifier not in persons for identifier in identifiers])
    return responses.take(remaining_rows) if remaining_rows.size else None
