"""Items as the bank knows them, apart from their parameters; forms; exposure."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from scalebank import irt, limits
from scalebank.contract.base import Answer, FirstCode, Key, Name, Number, Paging, Reason, Request, example
from scalebank.contract.score_impact import ScoreImpact

Status = Literal["draft", "active", "retired", "compromised"]
Wording = Annotated[str, StringConstraints(strip_whitespace=True, max_length=20_000, pattern=r"^[^\x00]*$")]


class ItemChange(Request):
    """A field that is left out stays as it is, and null clears it.

    Changing or clearing a known `text`, `key`, `language`, `ncat` or `first_code` makes a new revision.
    """

    item: Name
    model: irt.Model | None = None
    content: Name | None = None
    testlet: Name | None = None
    status: Status | None = None
    """It reaches a released item's scores when an admin approves the metric's amendment."""
    text: Wording | None = None
    key: Name | None = None
    """The right answer, by which raw answers are scored."""
    language: Name | None = None
    ncat: int | None = Field(default=None, ge=2, le=limits.CATEGORIES)
    first_code: FirstCode | None = None
    revision: Number | None = None
    """The item's current revision, or the next to force a new one. An earlier one takes only `comparable`."""
    comparable: Reason | None = None
    """Why this revision may be an anchor to the one before it. Null withdraws that statement."""


class ItemChanges(Request):
    model_config = example(items=[{"item": "M001", "content": "algebra", "key": "B", "language": "en"}])

    items: list[ItemChange] = Field(min_length=1, max_length=limits.ITEMS)
    defer_publication: bool = False
    """Leave a `compromised` status pending, so that its effect on scores can be reviewed first."""


class PublishedAmendment(Answer):
    metric: str
    release: int
    score_impact: ScoreImpact


class ItemsChanged(Answer):
    created: list[str]
    revised: list[str]
    updated: list[str]
    unchanged: int
    releases: list[PublishedAmendment] = Field(default_factory=list)
    """The releases that this request published, in which compromised items are no longer scored."""
    pending_amendments: list[str] = Field(default_factory=list)
    """Metrics whose latest release lacks a status in the request, until their amendment is approved."""


class ItemRevision(Answer):
    number: int
    text: str | None
    key: str | None
    language: str | None
    ncat: int | None
    first_code: int | None
    comparable: str | None
    created_at: datetime


class BankItem(Answer):
    item: str
    model: irt.Model | None
    content: str | None
    testlet: str | None
    status: Status
    revision: int
    revisions: list[ItemRevision]


class ItemFilter(Paging):
    search: Name | None = None
    """Part of the identifier or the wording, in any letter case."""
    content: Name | None = None
    testlet: Name | None = None
    language: Name | None = None
    status: Status | None = None
    form: Key | None = None


class FormItems(Request):
    model_config = example(items=["M001", "M002", "M003"])

    items: list[Name] = Field(min_length=1, max_length=limits.ITEMS)
    """In order. Each is taken at its present revision."""


class NewForm(FormItems):
    model_config = example(key="booklet-1", items=["M001", "M002", "M003"])

    key: Key


class FormItem(Answer):
    item: str
    revision: int
    status: Status


class FormSummary(Answer):
    key: str
    created_at: datetime


class Form(FormSummary):
    items: list[FormItem]
    frozen: bool
    """True once a dataset uses it."""


class ExposureReport(Request):
    model_config = example(key="platform-2026-05", persons={"M001": 1200, "M002": 950})

    key: Key
    persons: dict[Name, Annotated[int, Field(ge=0, le=10**10)]] = Field(min_length=1, max_length=limits.ITEMS)
    """For each item, how many persons saw it, apart from those in uploaded datasets and earlier reports."""


class ExposureRecorded(Answer):
    key: str
    items: int
