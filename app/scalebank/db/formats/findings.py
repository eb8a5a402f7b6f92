"""The details of each kind of finding of the periodic audit."""

from typing import Any

from scalebank.db.formats.base import Format, StorageModel
from scalebank.db.formats.calibrations import StoredDifResult


class RepeatedFlagsDetails(StorageModel):
    links: list[str]


class DriftTrendDetails(StorageModel):
    slope: float
    se: float
    p: float
    total: float
    links: list[str]


class DifDetails(StorageModel):
    calibration: str
    results: list[StoredDifResult]


class ExposureDetails(StorageModel):
    datasets: int
    reported: int
    total: int


class OpenLoopDetails(StorageModel):
    link: str
    scales: list[str]
    equation: str
    statistic: float | None
    p: float | None
    closes: bool | None
    reason: str | None


class BudgetDetails(StorageModel):
    chain_length: int | None
    budget_used: float | None


FINDING_DETAILS: list[Format[Any]] = [
    Format("repeated_flags_details", RepeatedFlagsDetails),
    Format("drift_trend_details", DriftTrendDetails),
    Format("dif_details", DifDetails),
    Format("exposure_details", ExposureDetails),
    Format("open_loop_details", OpenLoopDetails),
    Format("budget_details", BudgetDetails),
]
