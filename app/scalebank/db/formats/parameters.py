"""Items, populations and transformations, as several documents hold them."""

from typing import Any

from pydantic import model_validator

from scalebank.db.formats.base import Format, StorageModel
from scalebank.irt.transformation import format_equation


class StoredItem(StorageModel):
    item: str
    model: str
    a: float
    b: list[float]
    c: float
    se_a: float | None
    se_b: list[float] | None
    se_c: float | None
    first_code: int
    first_code_assumed: bool = False
    categories: list[int | None]


class StoredGroup(StorageModel):
    group: str
    mean: float
    sd: float
    persons: float
    se_mean: float | None
    se_sd: float | None


class StoredDroppedItem(StorageModel):
    item: str
    code: str
    reason: str


class StoredStandardErrors(StorageModel):
    A: float
    B: float


class StoredError(StorageModel):
    """It has no keys in a route that disconnects its scale."""

    sampling: StoredStandardErrors | None = None
    anchors: StoredStandardErrors | None = None
    total: StoredStandardErrors | None = None
    reason: str | None = None


class StoredEquation(StorageModel):
    source: str
    target: str
    equation: str
    """It is rebuilt from the other fields on every read, since the first release stored four decimals."""
    A: float
    B: float

    @model_validator(mode="before")
    @classmethod
    def _rebuild_equation(cls, data: dict[str, Any]) -> dict[str, Any]:
        return data | {"equation": format_equation(data["source"], data["target"], data["A"], data["B"])}


class StoredTransformation(StoredEquation):
    error: StoredError


TRANSFORMATION_ERROR = Format("transformation_error", StoredError)
