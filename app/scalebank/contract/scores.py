"""Persons' answers in, and their scores out."""

from collections.abc import Sequence
from itertools import chain
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field

from scalebank import irt, limits
from scalebank.contract.base import Answer, Name, Request
from scalebank.irt.responses import MISSING

Method = Annotated[irt.ScoringMethod, BeforeValidator(lambda value: irt.ScoringMethod(value))]
Code = Annotated[int, Field(gt=MISSING, lt=-MISSING)]


class Prior(Answer):
    """A normal distribution of theta."""

    mean: float
    sd: float


class Pattern(Request):
    person: Name
    responses: dict[Name, Code | None] = Field(max_length=limits.ITEMS)
    """The code of each item that was given. Null is no answer."""


def responses_of(patterns: Sequence[Pattern]) -> irt.Responses:
    """The patterns' answered cells, with a column only for the items that they name."""
    column_of: dict[str, int] = {}
    cells = (
        (row, column_of.setdefault(item, len(column_of)), code)
        for row, pattern in enumerate(patterns)
        for item, code in pattern.responses.items()
        if code is not None
    )
    rows, columns, codes = np.fromiter(chain.from_iterable(cells), np.int32).reshape(-1, 3).T
    persons = [pattern.person for pattern in patterns]
    return irt.Responses.from_triples(rows, columns, codes, list(column_of), persons=persons)


class Score(Answer):
    person: str
    theta: float | None
    se: float | None
    answered: int
    reason: irt.NoScore | None = None
    """Why theta and se are null."""


def score_rows(scores: irt.Scores) -> list[dict[str, object]]:
    """The fields of each `Score`."""
    columns = scores.persons, scores.theta.tolist(), scores.se.tolist(), scores.answered.tolist()
    rows: list[dict[str, object]] = [
        {"person": person, "theta": theta, "se": se, "answered": answered}
        for person, theta, se, answered in zip(*columns, strict=True)
    ]
    for row, reason in scores.unscored.items():
        rows[row] |= {"theta": None, "se": None, "reason": reason}
    return rows


class Scores(Answer):
    scores: list[Score]
    method: irt.ScoringMethod
    scale: str
    prior: Prior | None = None
    """That of EAP and MAP."""

    @classmethod
    def of(cls, scores: irt.Scores, **fields: Any) -> Self:
        """`fields` are those that a subclass adds."""
        own = {
            "scores": score_rows(scores),
            "method": scores.method,
            "scale": scores.scale,
            "prior": scores.prior,
        }
        return cls.model_validate(own | fields)


class SummedScore(Answer):
    score: int
    """The sum of the response codes."""
    theta: float
    se: float
    share: float
    """The part of the prior's population that is expected to get this score."""


def summed_rows(table: irt.ScoreTable) -> list[dict[str, object]]:
    """The fields of each `SummedScore`."""
    columns = (column.tolist() for column in (table.scores, table.theta, table.se, table.share))
    return [dict(zip(SummedScore.model_fields, row, strict=True)) for row in zip(*columns, strict=True)]


class ScoreTable(Answer):
    """EAP scores for persons who answered every one of `items`."""

    scale: str
    items: list[str]
    prior: Prior
    table: list[SummedScore]
    merged_codes: dict[str, dict[int, int]]
    """By item, the codes that must be counted as another code in the sum."""

    @classmethod
    def of(cls, table: irt.ScoreTable, **fields: Any) -> Self:
        return cls.model_validate({**vars(table), "table": summed_rows(table), **fields})
