"""Transformations between a bank's scales, and conversions by them."""

from typing import Annotated

from pydantic import Field

from scalebank import irt, limits
from scalebank.contract.base import Answer, Name, Number, Request, example
from scalebank.contract.parameters import Item, Transformation

Value = Annotated[float, Field(ge=-1e9, le=1e9)]


class Between(Request):
    source: Name
    """A calibration, a metric or metric version, or a reporting scale."""
    target: Name
    release: Number | None = None
    """Answer as of this release. By default, the latest."""


class Step(Answer):
    source: str
    target: str
    equation: str
    link: str | None
    """Null for a step that holds by definition: a metric's base, a renorming or a reporting scale."""


class RoutedTransformation(Transformation):
    reporting_scales: list[str]
    """Those of `source` and `target` that are reporting scales. The equation calls their values `score`, and
    gives a score before its rounding, floor and ceiling."""
    route: list[Step]
    metric: str
    release: int
    withdrawn: list[str]
    """Links that this release rests on and that were withdrawn later."""


class ItemValues(Request):
    item: Name
    model: irt.Model
    a: Value
    b: list[Value] = Field(max_length=limits.CATEGORIES)
    c: float = 0.0


class ConversionRequest(Between):
    model_config = example(source="spring-2026", target="math", values=[-1.0, 0.0, 1.0])

    values: list[Value] = Field(default_factory=list, max_length=limits.BATCH)
    """Thetas, or reported scores where the source is a reporting scale."""
    items: list[ItemValues] = Field(default_factory=list, max_length=limits.ITEMS)
    """Parameters on the source scale, with D = 1."""


class Converted(Answer):
    source: float
    target: float | None
    link_error: float | None
    """The standard error that the transformation adds, on the target scale."""
    level: str | None = None
    reason: str | None = None


class Conversion(Answer):
    transformation: RoutedTransformation
    values: list[Converted]
    items: list[Item]
