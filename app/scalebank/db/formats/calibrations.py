"""A calibration's request, its provenance and its summary."""

from typing import Any

from pydantic import Field

from scalebank.db.formats.base import Format, StorageModel
from scalebank.db.formats.parameters import StoredDroppedItem, StoredGroup, StoredItem


class StoredItemSpec(StorageModel):
    item: str
    model: str | None
    ncat: int | None
    first_code: int | None
    categories: tuple[int, ...] | None


class StoredCalibrationRequest(StorageModel):
    key: str
    datasets: list[str]
    fixed: str | None
    release: int | None
    model: str
    designs: list[StoredItemSpec]
    leave_out: list[str]
    priors: str
    slope_prior: str | None
    intercept_prior: str | None
    guessing_prior: str | None
    reference_group: str | None
    weighting: str
    grid_points: int | None
    grid_low: float | None
    grid_high: float | None
    tolerance: float
    max_cycles: int
    covariance: bool
    dif: bool


class StoredImportRequest(StorageModel):
    """`file` and `covariance` are the SHA-256 of the uploaded files."""

    key: str
    on_form: str | None
    encoding: str | None
    sheet: str | None
    model: str | None
    D: float | None
    exact: bool
    se_a: float | None
    se_b: float | None
    first_code: int | None
    population_mean: float | None
    population_sd: float | None
    form: str | None
    file: str
    covariance: str | None


class StoredScaleRequest(StorageModel):
    key: str


CalibrationSettings = StoredCalibrationRequest | StoredImportRequest | StoredScaleRequest


class StoredFixedOrigin(StorageModel):
    scale: str
    release: int | None
    ineligible: dict[str, str]


class StoredCalibrationProvenance(StorageModel):
    settings: CalibrationSettings
    software: str
    # Of an estimated calibration:
    datasets: dict[str, str] = Field(default_factory=dict)
    fixed: StoredFixedOrigin | None = None
    designs: list[StoredItemSpec] = Field(default_factory=list)
    # Of an imported one:
    file: str | None = None
    covariance: str | None = None
    uncoded: list[str] = Field(default_factory=list)


def upgrade_v1_provenance(data: dict[str, Any]) -> dict[str, Any]:
    """Version 1 holds each of `designs` as a list of values."""
    if "designs" not in data:
        return data
    keys = "item", "model", "ncat", "first_code", "categories"
    return data | {"designs": [dict(zip(keys, values, strict=True)) for values in data["designs"]]}


class StoredPriors(StorageModel):
    slope: str | None
    intercept: str | None
    guessing: str | None


class StoredGrid(StorageModel):
    points: int
    low: float
    high: float


class StoredDiagnostic(StorageModel):
    code: str
    items: list[str]
    message: str
    blocking: bool


class StoredChiSquareTest(StorageModel):
    statistic: float
    df: int
    p: float


class StoredItemStatistics(StorageModel):
    item: str
    answered: int
    counts: list[int]
    mean: float | None
    item_rest_correlation: float | None
    rmsd: float | None
    s_x2: StoredChiSquareTest | None
    misfit: bool


class StoredReliability(StorageModel):
    empirical: float
    marginal: float | None


class StoredTestCurves(StorageModel):
    theta: list[float]
    expected_score: list[float]
    information: list[float]
    se: list[float | None]


class StoredItemDif(StoredChiSquareTest):
    item: str
    effect_size: float
    score_difference: float
    difficulty_difference: float
    se_difficulty_difference: float
    flagged: bool


class StoredDifComparison(StorageModel):
    group: str
    reference: str
    items: list[StoredItemDif]
    untested: list[str]
    reason: str | None


class StoredDifResult(StoredItemDif):
    """One item's row of a `StoredDifComparison`."""

    group: str
    reference: str


class StoredCalibrationSummary(StorageModel):
    scale: str
    converged: bool | None
    covariance_valid: bool | None
    log_likelihood: float | None
    log_prior: float | None
    aic: float | None
    bic: float | None
    n_persons: int | None
    n_parameters: int | None
    cycles: int | None
    priors: StoredPriors | None
    grid: StoredGrid | None
    groups: list[StoredGroup]
    items: list[StoredItem]
    error_note: str | None
    fixed: list[str]
    set_aside: list[StoredDroppedItem]
    problems: list[StoredDiagnostic]
    statistics: list[StoredItemStatistics] | None
    reliability: StoredReliability | None
    test: StoredTestCurves | None
    dif: list[StoredDifComparison] | None


CALIBRATION_REQUEST = Format("calibration_request", StoredCalibrationRequest)
IMPORT_REQUEST = Format("import_request", StoredImportRequest)
SCALE_REQUEST = Format("scale_request", StoredScaleRequest)
CALIBRATION_PROVENANCE = Format(
    "calibration_provenance", StoredCalibrationProvenance, [upgrade_v1_provenance]
)
CALIBRATION_SUMMARY = Format("calibration_summary", StoredCalibrationSummary)
DIF_RESULTS = Format("dif_results", list[StoredDifResult])
