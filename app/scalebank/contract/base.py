"""What every request and answer has in common."""

from enum import StrEnum
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, JsonValue, StringConstraints

from scalebank import limits
from scalebank.contract.validation import FailFastModel

Key = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=100)]
"""A name that the caller chooses for a record, safe in a path."""

Name = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=limits.IDENTIFIER_LENGTH, pattern=r"^[^\x00-\x1f]*$"
    ),
]
"""The user's own identifier for an item, a group, a person or a scale: any text on one line."""

Reason = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000, pattern=r"^[^\x00]*$")
]


Number = Annotated[int, Field(ge=1, le=10**9)]
"""The number of a release, a version or a revision."""


FirstCode = Annotated[int, Field(ge=-1000, le=1000)]
"""The response code of an item's lowest category."""


class Role(StrEnum):
    """Each role may do all that the ones before it may."""

    READER = "reader"
    ANALYST = "analyst"
    ADMIN = "admin"


class Request(FailFastModel):
    """A misspelt field is refused rather than ignored, since ignoring it would change a result."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True, use_attribute_docstrings=True)


def example(**fields: JsonValue) -> ConfigDict:
    """The `model_config` that gives a request its example in the API docs."""
    return ConfigDict(json_schema_extra={"examples": [fields]})


class Answer(BaseModel):
    """Built from any object with the same attributes: `Answer.model_validate(row_or_result)`."""

    model_config = ConfigDict(from_attributes=True, frozen=True, use_attribute_docstrings=True)


class Paging(Request):
    cursor: Annotated[str, StringConstraints(pattern=r"^[0-9]{1,18}$")] | None = None
    """The `next` of the page before."""
    limit: int = Field(default=100, ge=1, le=limits.PAGE_SIZE)


class Page[T](Answer):
    results: list[T]
    next: str | None = None
