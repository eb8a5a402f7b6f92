"""Item parameters and covariance factors, as archives.

There is a matrix for each of `sources` and then each of `dependencies`. The dense ones stand side by side in
the array `loadings`, and the sparse ones in compressed sparse row form, in `sparse_values`, `sparse_columns`
and `sparse_starts`.
"""

import re
from typing import Any, Literal

import numpy as np
from scipy import sparse

from scalebank import irt
from scalebank.db.formats.archive import Arrays, pack_archive, unpack_archive
from scalebank.db.formats.base import Format, StorageModel
from scalebank.db.formats.parameters import StoredDroppedItem
from scalebank.irt.factors import Factor, Matrix, to_matrix
from scalebank.irt.uncertainty import Source


class StoredMatrix(StorageModel):
    width: int
    layout: Literal["dense", "sparse"]


class StoredSource(StoredMatrix):
    key: str
    kind: Literal["sampling", "anchors"]
    samples: list[str]
    unknown: str | None


class StoredDependency(StoredMatrix):
    """The Jacobian by the vector of an earlier blob."""

    blob_id: int


class StoredUncertainty(StorageModel):
    sources: list[StoredSource]
    dependencies: list[StoredDependency]


class StoredEstimate(StorageModel):
    item: str
    model: str
    a: float
    b: tuple[float, ...]
    c: float
    first_code: int
    categories: tuple[int | None, ...]


class StoredPopulation(StorageModel):
    group: str
    mean: float
    sd: float
    persons: float


class StoredParameters(StoredUncertainty):
    scale: str
    items: list[StoredEstimate]
    groups: list[StoredPopulation]
    reference: StoredPopulation | None
    set_aside: list[StoredDroppedItem]


# In version 1, the key of a source of unknown size is the sentence that describes it.
_V1_UNKNOWN_KEYS = {
    r"'(.*)' has no covariance matrix and was not declared exact\.": r"no_covariance:\1",
    r"'(.*)' (?:was calibrated without a|has no valid) covariance\.": r"no_covariance:\1",
    r"Link '(.*)' was imported without its error\.": r"no_link_error:\1",
    r"The anchors of '(.*)' and '(.*)' are one testlet\.": r"one_testlet:\1:\2",
}


def _upgrade_v1_key(key: str) -> str:
    for pattern, template in _V1_UNKNOWN_KEYS.items():
        if match := re.fullmatch(pattern, key):
            return match.expand(template)
    return key


def _upgrade_v1_sources(data: dict[str, Any]) -> dict[str, Any]:
    """A source of version 1 is dense, unless migration 0004 gave it a sparse `layout`."""
    sources = [
        {
            "layout": "dense",
            **source,
            "key": _upgrade_v1_key(source["key"]) if source["unknown"] else source["key"],
        }
        for source in data["sources"]
    ]
    return data | {"sources": sources, "dependencies": []}


def _upgrade_v1_parameters(data: dict[str, Any]) -> dict[str, Any]:
    """Version 1 holds each record as a list of values."""
    item_keys = "item", "model", "a", "b", "c", "first_code", "categories"
    group_keys = "group", "mean", "sd", "persons"
    return _upgrade_v1_sources(data) | {
        "items": [dict(zip(item_keys, item, strict=True)) for item in data["items"]],
        "groups": [dict(zip(group_keys, group, strict=True)) for group in data["groups"]],
        "reference": data["reference"] and dict(zip(group_keys, data["reference"], strict=True)),
        "set_aside": [
            dict(zip(("item", "code", "reason"), entry, strict=True)) for entry in data["set_aside"]
        ],
    }


UNCERTAINTY = Format("uncertainty", StoredUncertainty, [_upgrade_v1_sources])
PARAMETERS = Format("parameters", StoredParameters, [_upgrade_v1_parameters])


def pack_uncertainty(uncertainty: irt.Uncertainty) -> bytes:
    return pack_archive(UNCERTAINTY, *_encode_uncertainty(uncertainty))


def unpack_uncertainty(blob: bytes) -> irt.Uncertainty:
    """Return the error that an archive of either format holds."""
    formats: list[Format[Any]] = [UNCERTAINTY, PARAMETERS]
    return _decode_uncertainty(*unpack_archive(blob, *formats))


def pack_parameters(parameters: irt.Parameters, uncertainty: irt.Uncertainty) -> bytes:
    """Return an archive of `parameters`, with `uncertainty` as their error."""
    error, arrays = _encode_uncertainty(uncertainty)
    metadata = StoredParameters(
        scale=parameters.scale,
        items=[_encode_item(item) for item in parameters.items],
        groups=[_encode_group(group) for group in parameters.groups],
        reference=parameters.reference and _encode_group(parameters.reference),
        set_aside=[
            StoredDroppedItem(item=e.item, code=e.code, reason=e.reason) for e in parameters.set_aside
        ],
        sources=error.sources,
        dependencies=error.dependencies,
    )
    return pack_archive(PARAMETERS, metadata, arrays)


def unpack_parameters(blob: bytes) -> irt.Parameters:
    metadata, arrays = unpack_archive(blob, PARAMETERS)
    return irt.Parameters(
        scale=metadata.scale,
        items=tuple(map(_decode_item, metadata.items)),
        groups=tuple(map(_decode_group, metadata.groups)),
        uncertainty=_decode_uncertainty(metadata, arrays),
        reference=_decode_group(metadata.reference) if metadata.reference else None,
        set_aside=tuple(irt.SetAside(item=e.item, code=e.code, reason=e.reason) for e in metadata.set_aside),
    )


def _encode_item(item: irt.Item) -> StoredEstimate:
    return StoredEstimate(
        item=item.item,
        model=item.model.value,
        a=item.a,
        b=item.b,
        c=item.c,
        first_code=item.first_code,
        categories=item.categories,
    )


def _decode_item(stored: StoredEstimate) -> irt.Item:
    return irt.Item(
        item=stored.item,
        model=irt.Model(stored.model),
        a=stored.a,
        b=stored.b,
        c=stored.c,
        first_code=stored.first_code,
        categories=stored.categories,
    )


def _encode_group(group: irt.Group) -> StoredPopulation:
    return StoredPopulation(group=group.group, mean=group.mean, sd=group.sd, persons=group.persons)


def _decode_group(stored: StoredPopulation) -> irt.Group:
    return irt.Group(group=stored.group, mean=stored.mean, sd=stored.sd, persons=stored.persons)


def _encode_uncertainty(uncertainty: irt.Uncertainty) -> tuple[StoredUncertainty, Arrays]:
    sources = [
        StoredSource(
            key=source.key,
            kind=source.kind,
            samples=sorted(source.samples),
            unknown=source.unknown,
            width=factor.shape[1],
            layout=_get_layout(factor),
        )
        for source, factor in uncertainty.loadings.items()
    ]
    dependencies = [
        StoredDependency(blob_id=blob_id, width=jacobian.shape[1], layout=_get_layout(jacobian))
        for blob_id, jacobian in uncertainty.jacobians.items()
    ]
    matrices = [to_matrix(g) for g in (*uncertainty.loadings.values(), *uncertainty.jacobians.values())]
    dense_matrices = [matrix for matrix in matrices if _get_layout(matrix) == "dense"]
    arrays = {"loadings": np.hstack([np.empty((uncertainty.size, 0)), *dense_matrices])}
    if sparse_matrices := [matrix for matrix in matrices if _get_layout(matrix) == "sparse"]:
        csr = sparse.hstack(sparse_matrices, format="csr")
        arrays |= {"sparse_values": csr.data, "sparse_columns": csr.indices, "sparse_starts": csr.indptr}
    return StoredUncertainty(sources=sources, dependencies=dependencies), arrays


def _decode_uncertainty(metadata: StoredUncertainty, arrays: Arrays) -> irt.Uncertainty:
    size = len(arrays["loadings"])
    by_layout: dict[str, Matrix] = {"dense": arrays["loadings"]}
    entries = [*metadata.sources, *metadata.dependencies]
    if sparse_width := sum(entry.width for entry in entries if entry.layout == "sparse"):
        parts = arrays["sparse_values"], arrays["sparse_columns"], arrays["sparse_starts"]
        by_layout["sparse"] = sparse.csr_array(parts, shape=(size, sparse_width))
    offsets = {"dense": 0, "sparse": 0}

    def read_matrix(entry: StoredMatrix) -> Factor:
        start = offsets[entry.layout]
        offsets[entry.layout] += entry.width
        return by_layout[entry.layout][:, start : start + entry.width]

    factors = {
        Source(key=s.key, kind=s.kind, samples=frozenset(s.samples), unknown=s.unknown): read_matrix(s)
        for s in metadata.sources
    }
    return irt.Uncertainty(size, factors, {d.blob_id: read_matrix(d) for d in metadata.dependencies})


def _get_layout(matrix: Factor) -> Literal["dense", "sparse"]:
    return "dense" if isinstance(matrix, np.ndarray) else "sparse"
