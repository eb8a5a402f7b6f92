"""Metrics, their versions, their released items and their reporting scales."""

from scalebank.db.formats.base import Format, StorageModel
from scalebank.db.formats.parameters import StoredItem


class StoredMetricRequest(StorageModel):
    key: str
    base: str
    exclude: list[str]
    merge: list[str]
    share_items: bool = False
    override: bool
    reason: str | None


class StoredVersionRequest(StorageModel):
    """That of a metric's first version has only a reason."""

    reason: str | None
    source: str | None = None
    target: str | None = None
    A: float | None = None
    B: float | None = None
    standard: str | None = None
    adopt_population: bool = False


class StoredReleasedItem(StoredItem):
    """It is hashed, so it has no envelope: its row holds the version."""

    revision: int
    calibration: str
    link: str | None
    status: str | None = None


class StoredCut(StorageModel):
    level: str
    score: float


class StoredReportingRule(StorageModel):
    metric: str
    intercept: float
    slope: float
    decimals: int
    floor: float | None
    ceiling: float | None
    cuts: list[StoredCut]
    reason: str | None


METRIC_REQUEST = Format("metric_request", StoredMetricRequest)
VERSION_REQUEST = Format("version_request", StoredVersionRequest)
RELEASED_ITEM = Format("released_item", StoredReleasedItem)
REPORTING_RULE = Format("reporting_rule", StoredReportingRule)
