"""The container of stored arrays: a zip of NumPy `.npy` files and one `meta.json`. Nothing is pickled."""

import io
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from scalebank.db.formats.base import Format, decode_document

type Arrays = Mapping[str, NDArray[Any]]

_METADATA = "meta.json"


def pack_archive[T](
    format: Format[T], metadata: T, arrays: Arrays, compression: int = zipfile.ZIP_STORED
) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression, compresslevel=1) as archive:
        archive.writestr(_METADATA, format.to_bytes(metadata))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    return buffer.getvalue()


def unpack_metadata[T](blob: bytes, format: Format[T]) -> T:
    """Return the metadata of `blob`, without decompressing its arrays."""
    with zipfile.ZipFile(io.BytesIO(blob)) as archive:
        return format.from_bytes(archive.read(_METADATA))


def unpack_archive[T](blob: bytes, *formats: Format[T]) -> tuple[T, Arrays]:
    with np.load(io.BytesIO(blob), allow_pickle=False) as archive:
        metadata = decode_document(formats, from_json(archive[_METADATA]))
        return metadata, {name: archive[name] for name in archive if name != _METADATA}
