"""How to read a user's file, and how it was read. Options are flat, to serve as form fields."""

from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from scalebank import irt, limits
from scalebank.contract.base import Answer, FirstCode, Name, Request


def _listed(value: Any) -> Any:
    """`9,99`, as it is typed, means the same as two values."""
    parts = value if isinstance(value, list | tuple) else [value]
    return [word.strip() for part in parts for word in str(part).split(",") if word.strip()]


Words = Annotated[list[Name], BeforeValidator(_listed), Field(max_length=limits.ITEMS)]
Layout = Literal["wide", "long"]
Role = Literal["person", "group", "weight", "item", "response", "ignored"]


class FileOptions(Request):
    encoding: Name | None = None
    """The encoding of a text file that is not UTF-8, such as cp1252 or utf-16."""
    sheet: Name | None = None
    """The workbook's sheet, if several hold data."""


class ResponseOptions(FileOptions):
    layout: Layout | None = None
    """A row for each person (wide) or for each answer (long). By default the header decides."""
    person_column: Name | None = None
    """The column of persons' identifiers, if it has no usual name such as person or id."""
    group_column: Name | None = None
    """The column of groups, if it is not called group."""
    weight_column: Name | None = None
    """The column of sampling weights, if it is not called weight."""
    item_column: Name | None = None
    """In a long file, the column of items, if it is not called item."""
    response_column: Name | None = None
    """In a long file, the column of answers, if it is not called resp or response."""
    ignore: Words = Field(default_factory=list)
    """Columns to leave out. * stands for any text."""
    items_named: Words = Field(default_factory=list)
    """Columns that are items although their names, such as age or weight, suggest otherwise."""
    only_group: Name | None = None
    """Read only the persons of this group."""
    answers: Literal["raw", "scored"] | None = None
    """Whether items with a key hold the chosen options or scores. By default the values decide."""
    missing: Words = Field(default_factory=list)
    """Codes for no answer, such as 9 or -99. An empty cell, NA and a full stop always are."""
    omitted: Words = Field(default_factory=list)
    """Codes for an item that was seen and skipped."""
    not_reached: Words = Field(default_factory=list)
    """Codes for an item that the person did not get to."""
    not_presented: Words = Field(default_factory=list)
    """Codes for an item that was not given. They count as missing."""
    omitted_as: Literal["wrong", "missing"] = "wrong"
    """How an omitted item counts. Wrong is its lowest category."""
    not_reached_as: Literal["wrong", "missing"] = "missing"
    """How an item that was not reached counts."""


class ParameterOptions(FileOptions):
    model: irt.Model | None = None
    """The model of items for which the file does not say, such as grm or gpcm."""
    D: float | None = Field(default=None, gt=0.1, le=10)
    """The scaling constant of the file's slopes: 1 for the logistic metric, 1.7 or 1.702 for the normal."""
    exact: bool = False
    """Treat the parameters as having no error, as for a published bank that defines the metric."""
    se_a: float | None = Field(default=None, ge=0, le=100)
    """In place of a covariance, a standard error for every slope, on the file's metric. It needs se_b."""
    se_b: float | None = Field(default=None, ge=0, le=1000)
    """In place of a covariance, an independent standard error for every difficulty."""
    first_code: FirstCode | None = None
    """The response code of the lowest category, where the file does not say: 1 for ratings from 1 to 5."""
    population_mean: float | None = Field(default=None, ge=-1e6, le=1e6)
    """The mean of the scale's population, where the file does not say: 50 for T scores. By default 0."""
    population_sd: float | None = Field(default=None, ge=1e-6, le=1e6)
    """Its SD: 10 for T scores. By default 1. Give both or neither."""
    form: Name | None = None
    """The form or group to read, if the file holds several."""


class Problem(Answer):
    code: str
    message: str
    row: int | None = None
    """The file's own row, counted from 1 with titles and header."""
    column: str | None = None


class Column(Answer):
    column: str
    role: Role


class GroupSize(Answer):
    group: str
    persons: int


class Preview(Answer):
    """How a file of responses is read. It can be used if it has no problems."""

    filename: str
    format: str | None = None
    layout: Layout | None = None
    columns: list[Column] = Field(default_factory=list)
    persons: int = 0
    responses: int = 0
    items: list[str] = Field(default_factory=list)
    groups: list[GroupSize] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
    """What was taken for granted or left out."""
    problems: list[Problem] = Field(default_factory=list)
    problem_count: int = 0
    """All problems, of which only the first thousand are listed."""


class ItemRow(Answer):
    """A row of an item file. Null means that the file does not say."""

    item: str
    model: irt.Model | None = None
    ncat: int | None = None
    first_code: int | None = None
    categories: list[int | None] = Field(default_factory=list)
    """The category of each code from `first_code` up, where codes are merged."""
    key: str | None = None
    content: str | None = None
    testlet: str | None = None
    language: str | None = None
    status: str | None = None
    revision: int | None = None

    @property
    def design(self) -> irt.Design:
        merge = tuple(category for category in self.categories if category is not None)
        is_merge = merge and len(merge) == len(self.categories)
        return irt.Design(self.item, self.model, self.ncat, self.first_code, merge if is_merge else None)


class ExportFormat(StrEnum):
    CSV = "csv"
    JSON = "json"
    XLSX = "xlsx"
    MIRT = "mirt"
    MIRTCAT = "mirtcat"
    CATR = "catr"
    TESTDESIGN = "testdesign"
