"""Items, populations and transformations, as every answer shows them."""

from collections.abc import Collection
from typing import Self

from pydantic import Field, model_validator

from scalebank import irt
from scalebank.contract.base import Answer


class Item(Answer):
    """Parameters on the logistic metric (D = 1). A standard error is null where it is not known."""

    item: str
    model: irt.Model
    a: float
    b: list[float]
    c: float = 0.0
    se_a: float | None = None
    se_b: list[float] | None = None
    se_c: float | None = None
    first_code: int = 0
    """The response code of the lowest category."""
    first_code_assumed: bool = Field(default=False, exclude_if=lambda assumed: not assumed)
    """Present, and true, for imported ratings whose file did not say where their codes start."""
    categories: list[int | None] = Field(default_factory=list)
    """The model's category for each code from `first_code` up; null where nobody chose the code."""

    @classmethod
    def all_of(cls, parameters: irt.Parameters) -> list[Self]:
        errors = parameters.uncertainty.standard_errors
        listed = []
        for item in parameters.items:
            fields = {name: getattr(item, name) for name in ("item", "model", "a", "b", "c", "first_code")}
            if errors is not None:
                se, last = errors[parameters.spans[item.item]].tolist(), len(item.b) + 1
                fields |= {"se_a": se[0], "se_b": se[1:last], "se_c": se[last] if len(se) > last else None}
            listed.append(cls(**fields, categories=list(item.categories)))
        return listed

    def assuming(self, uncoded: Collection[str]) -> Self:
        """Marked, if it is a rating among the items whose first code was not stated."""
        assumed = self.item in uncoded and len(self.categories) > 2
        return self.model_copy(update={"first_code_assumed": True}) if assumed else self

    def to_irt(self) -> irt.Item:
        return irt.Item(
            self.item, self.model, self.a, tuple(self.b), self.c, self.first_code, tuple(self.categories)
        )


class Group(Answer):
    group: str
    mean: float
    sd: float
    persons: float = 1.0
    se_mean: float | None = None
    se_sd: float | None = None

    @classmethod
    def all_of(cls, parameters: irt.Parameters) -> list[Self]:
        errors = parameters.uncertainty.take(parameters.group_rows).standard_errors
        pairs = [(None, None)] * len(parameters.groups) if errors is None else errors.reshape(-1, 2).tolist()
        return [
            cls(group=g.group, mean=g.mean, sd=g.sd, persons=g.persons, se_mean=se_mean, se_sd=se_sd)
            for g, (se_mean, se_sd) in zip(parameters.groups, pairs, strict=True)
        ]

    def to_irt(self) -> irt.Group:
        return irt.Group(self.group, self.mean, self.sd, self.persons)


class StandardErrors(Answer):
    A: float
    B: float


class Error(Answer):
    sampling: StandardErrors | None
    """From the sampling of persons."""
    anchors: StandardErrors | None
    """From the choice of anchor items."""
    total: StandardErrors | None
    reason: str | None = None
    """Why a part is null."""

    @model_validator(mode="after")
    def _clear_unstated_anchor_error(self) -> Self:
        """Release 0.1.0 stored an anchor error of 0 for a stated link without errors, with this reason."""
        if "was imported without its error" in (self.reason or ""):
            object.__setattr__(self, "anchors", None)  # the model is frozen
        return self


class Transformation(Answer):
    """theta_target = A * theta_source + B."""

    source: str
    target: str
    equation: str
    A: float
    B: float
    error: Error
