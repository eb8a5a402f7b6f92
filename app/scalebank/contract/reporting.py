"""Reporting scales: versioned rules from a metric version to reported scores."""

from datetime import datetime
from itertools import pairwise
from typing import Self

from pydantic import Field, model_validator

from scalebank.contract.base import Answer, Key, Name, Number, Reason, Request, example


class Cut(Request):
    level: Name
    score: float = Field(ge=-1e9, le=1e9)
    """The lowest reported score in the level."""


class Rule(Request):
    """score = intercept + slope * theta, rounded half up to `decimals`, held within floor and ceiling."""

    metric: Name
    """The metric version that theta is on. Scores from other versions are converted to it first."""
    intercept: float = Field(ge=-1e9, le=1e9)
    slope: float = Field(ge=1e-6, le=1e6)
    decimals: int = Field(default=0, ge=-3, le=6)
    floor: float | None = None
    ceiling: float | None = None
    cuts: list[Cut] = Field(default_factory=list, max_length=100)
    reason: Reason | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.floor is not None and self.ceiling is not None and self.floor >= self.ceiling:
            raise ValueError("The floor must be below the ceiling.")
        if any(low.score >= high.score for low, high in pairwise(self.cuts)):
            raise ValueError("List the cuts in rising order.")
        for cut in self.cuts:
            below = self.floor is not None and cut.score <= self.floor
            if below or (self.ceiling is not None and cut.score > self.ceiling):
                raise ValueError(f"The cut of '{cut.level}' must be above the floor and within the ceiling.")
        return self


class NewReportingScale(Rule):
    model_config = example(
        key="T",
        metric="math",
        intercept=50,
        slope=10,
        floor=10,
        ceiling=90,
        cuts=[{"level": "pass", "score": 45}],
    )

    key: Key
    version: Number = 1
    """To change a scale, send it whole under its next version."""


class ReportingScale(Answer):
    key: str
    version: int
    scale: str
    rule: Rule
    created_by: str
    created_at: datetime
