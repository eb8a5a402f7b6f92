"""Scoring on a bank's release."""

from pydantic import Field

from scalebank import irt, limits
from scalebank.contract import scores
from scalebank.contract.base import Answer, Key, Name, Number, Request, example
from scalebank.contract.files import ResponseOptions


class Pins(Request):
    """Name a release and a reporting scale's version to get the same scores at any later time."""

    metric: Name
    """`math` is the active version, and `math@1` the last release on that version."""
    release: Number | None = None
    reporting_scale: Name | None = None
    """`T` is the latest version, and `T@1` that one."""


class Scoring(Pins):
    method: scores.Method = irt.ScoringMethod.EAP
    form: Key | None = None
    """The form that was given. Scoring is refused if the release holds other revisions of its items."""


class ScoreRequest(Scoring):
    model_config = example(metric="math", persons=[{"person": "p1", "responses": {"M001": 1, "M002": 0}}])

    persons: list[scores.Pattern] = Field(min_length=1, max_length=limits.BATCH)


class FileScoring(Scoring, ResponseOptions):
    pass


class SummingOptions(Request):
    omit_compromised: bool = False
    """Confirm that the sums leave out the items that the release marks as compromised."""


class ScoreTableRequest(SummingOptions, Pins):
    pass


class CompromisedItems(Answer):
    unscored_items: list[str]
    """Items that were left out, because the release marks them as compromised."""
    scored_compromised_items: list[str]
    """Items that are compromised now and were scored, because this release does not mark them."""


class Used(Answer):
    metric: str
    release: int
    content_hash: str
    withdrawn: list[str]
    """Links that this release rests on and that were withdrawn later."""
    reporting_scale: str | None
    software: str


class Reported(Answer):
    reported: float | None = None
    reported_se: float | None = None
    level: str | None = None


class ReportedScore(Reported, scores.Score):
    pass


class ReleaseScores(CompromisedItems, Used):
    method: irt.ScoringMethod
    prior: scores.Prior | None
    scores: list[ReportedScore]


class ReportedSummedScore(Reported, scores.SummedScore):
    pass


class ScoreTable(CompromisedItems, Used):
    """EAP scores for persons who answered every one of `items`."""

    form: str
    items: list[str]
    prior: scores.Prior
    table: list[ReportedSummedScore]
    merged_codes: dict[str, dict[int, int]]
    """By item, the codes that must be counted as another code in the sum."""
