"""A bootstrap's summary, and the replicates of one chunk."""

from scalebank.db.formats.archive import pack_archive, unpack_archive
from scalebank.db.formats.base import Format, StorageModel
from scalebank.db.formats.parameters import StoredEquation, StoredStandardErrors
from scalebank.irt.arrays import Floats


class StoredInterval(StorageModel):
    low: float
    high: float


class StoredBootstrapSummary(StoredEquation):
    replicates: int
    failed: int
    sampling: StoredStandardErrors
    correlation: float | None
    interval_A: StoredInterval
    interval_B: StoredInterval


class StoredReplicates(StorageModel):
    """The array `constants` beside it has A and B of each replicate."""


BOOTSTRAP_SUMMARY = Format("bootstrap_summary", StoredBootstrapSummary)
BOOTSTRAP_REPLICATES = Format("bootstrap_replicates", StoredReplicates)


def pack_replicates(constants: Floats) -> bytes:
    return pack_archive(BOOTSTRAP_REPLICATES, StoredReplicates(), {"constants": constants})


def unpack_replicates(blob: bytes) -> Floats:
    return unpack_archive(blob, BOOTSTRAP_REPLICATES)[1]["constants"]
