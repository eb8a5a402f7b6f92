"""A dataset's reading options, its responses and their checksum."""

import hashlib
import json
import zipfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scalebank import irt
from scalebank.db.formats.archive import pack_archive, unpack_archive, unpack_metadata
from scalebank.db.formats.base import Format, StorageModel
from scalebank.irt.responses import Long, Wide


class StoredDatasetOptions(StorageModel):
    encoding: str | None = None
    sheet: str | None = None
    layout: str | None = None
    person_column: str | None = None
    group_column: str | None = None
    weight_column: str | None = None
    item_column: str | None = None
    response_column: str | None = None
    ignore: tuple[str, ...] = ()
    items_named: tuple[str, ...] = ()
    only_group: str | None = None
    answers: str | None = None
    missing: tuple[str, ...] = ()
    omitted: tuple[str, ...] = ()
    not_reached: tuple[str, ...] = ()
    not_presented: tuple[str, ...] = ()
    omitted_as: str = "wrong"
    not_reached_as: str = "missing"


class StoredResponses(StorageModel):
    """The arrays beside it are `codes`, with `starts` and `columns` if it is long, and any `weights`."""

    items: list[str]
    persons: list[str] | None
    groups: list[str] | None


DATASET_OPTIONS = Format("dataset_options", StoredDatasetOptions)
RESPONSES = Format("responses", StoredResponses)


def pack_responses(responses: irt.Responses) -> bytes:
    metadata = StoredResponses(
        items=list(responses.items),
        persons=None if responses.persons is None else list(responses.persons),
        groups=None if responses.groups is None else list(responses.groups),
    )
    return pack_archive(RESPONSES, metadata, _get_arrays(responses), zipfile.ZIP_DEFLATED)


def unpack_responses(blob: bytes) -> irt.Responses:
    metadata, arrays = unpack_archive(blob, RESPONSES)
    codes = arrays["codes"]
    return irt.Responses(
        items=tuple(metadata.items),
        cells=Long(arrays["starts"], arrays["columns"], codes) if "starts" in arrays else Wide(codes),
        persons=metadata.persons,
        groups=metadata.groups,
        weights=arrays.get("weights"),
    )


def unpack_persons(blob: bytes) -> list[str] | None:
    return unpack_metadata(blob, RESPONSES).persons


def compute_checksum(responses: irt.Responses) -> str:
    """Return the SHA-256 that identifies a dataset, and its persons as a source of error."""
    labels = [list(column or ()) for column in (responses.items, responses.persons, responses.groups)]
    checksum = hashlib.sha256(json.dumps(labels).encode())
    arrays = _get_arrays(responses)
    for key in ("starts", "columns", "codes", "weights"):
        if key in arrays:
            checksum.update(np.ascontiguousarray(arrays[key]).ravel().data)
    return checksum.hexdigest()


def _get_arrays(responses: irt.Responses) -> dict[str, NDArray[Any]]:
    cells = responses.cells
    arrays: dict[str, NDArray[Any]] = {"codes": cells.codes}
    if isinstance(cells, Long):
        arrays |= {"starts": cells.starts, "columns": cells.columns}
    if responses.weights is not None:
        arrays["weights"] = responses.weights
    return arrays
