"""An item's model, its parameters and the coding of its responses."""

import math
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise

from scalebank import limits
from scalebank.errors import Refusal

_LARGEST_FIRST_CODE = 32_767 - limits.CATEGORIES  # codes are held in 16 bits


class Model(StrEnum):
    RASCH = "rasch"
    ONE_PL = "1pl"
    TWO_PL = "2pl"
    THREE_PL = "3pl"
    GRM = "grm"
    GPCM = "gpcm"
    PCM = "pcm"

    @classmethod
    def _missing_(cls, value: object) -> Model:
        for model in cls:
            if model.value == str(value).strip().lower():
                return model
        raise Refusal("unknown_model", f"There is no model '{value}'. Use one of {', '.join(cls)}.")

    @property
    def polytomous(self) -> bool:
        return self in (Model.GRM, Model.GPCM, Model.PCM)

    @property
    def fixed_slope(self) -> bool:
        """Whether the slope is the scale's unit rather than an estimate."""
        return self in (Model.RASCH, Model.PCM)


@dataclass(frozen=True, slots=True)
class Design:
    """What a user declares about an item before it is calibrated. `None` is left to the data.

    `categories` records a merge. It gives the model's category for each level, as in `Item`: `(0, 1, 1, 2)`
    calibrates the two middle codes of four as one.
    """

    item: str
    model: Model | None = None
    ncat: int | None = None
    first_code: int | None = None
    categories: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        if self.model is not None:
            object.__setattr__(self, "model", Model(self.model))
        if self.categories is not None:
            object.__setattr__(self, "categories", tuple(self.categories))
        if fault := self._fault():
            raise Refusal("invalid_design", f"Item '{self.item}' {fault}.")

    def _fault(self) -> str | None:
        if self.levels is not None and not 2 <= self.levels <= limits.CATEGORIES:
            return f"has {self.levels} categories; give a number from 2 to {limits.CATEGORIES}"
        if self.categories is None:
            return None
        if self.ncat not in (None, len(self.categories)):
            return f"has ncat = {self.ncat}, so its merge needs a category for each of {self.ncat} codes"
        rises = {high - low for low, high in pairwise(self.categories)}
        if self.categories[0] != 0 or rises not in ({1}, {0, 1}):
            return f"has categories {list(self.categories)}, which must rise from 0 in steps of 0 or 1"
        return None

    @property
    def levels(self) -> int | None:
        """How many response codes the item has, if that was declared."""
        return self.ncat if self.categories is None else len(self.categories)


@dataclass(frozen=True, slots=True)
class Item:
    """One item's parameters on the logistic metric (D = 1).

    `b` holds the difficulty, the thresholds (graded) or the steps (partial credit).

    A response code minus `first_code` is a *level*, from 0 to `ncat - 1`. `categories` gives the
    model's category for each level. It is `(0, 1, 2, ...)` unless nobody chose a level, which is then
    `None` and cannot be scored, or levels were merged: `(0, 1, None, 2)` and `(0, 1, 1, 2)`.
    """

    item: str
    model: Model
    a: float
    b: tuple[float, ...]
    c: float = 0.0
    first_code: int = 0
    categories: tuple[int | None, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "model", Model(self.model))
        object.__setattr__(self, "b", tuple(self.b))
        object.__setattr__(self, "categories", tuple(self.categories or range(len(self.b) + 1)))
        if fault := self._fault():
            raise Refusal("invalid_parameters", f"Item '{self.item}' {fault}.")

    def __hash__(self) -> int:
        """Of two fields only, since scoring looks whole forms up by their items."""
        return hash((self.item, self.a))

    def _fault(self) -> str | None:
        if not all(map(math.isfinite, (self.a, self.c, *self.b))) or self.a == 0:
            return "needs finite parameters and a slope other than 0"
        if not 1 <= len(self.b) < (limits.CATEGORIES if self.model.polytomous else 2):
            return f"has {len(self.b)} values of b, which does not suit the {self.model} model"
        if not 0 <= self.c < 1:
            return f"has c = {self.c}; c is a probability below 1, not a logit"
        if self.c and self.model is not Model.THREE_PL:
            return f"has c = {self.c}, but the {self.model} model has no lower asymptote; use 3pl"
        if self.model is Model.GRM and any(self.a * (high - low) <= 0 for low, high in pairwise(self.b)):
            return "has graded thresholds out of order; if they are intercepts, convert them by b = -d / a"
        if abs(self.first_code) > _LARGEST_FIRST_CODE:
            return f"has first_code = {self.first_code}; response codes are small whole numbers"
        used = [category for category in self.categories if category is not None]
        if used != sorted(used) or set(used) != set(range(len(self.b) + 1)):
            return f"has categories {list(self.categories)}, which must rise from 0 to {len(self.b)}"
        return None

    @property
    def ncat(self) -> int:
        return len(self.categories)

    @property
    def unobserved(self) -> tuple[int, ...]:
        """The response codes that have no category."""
        return tuple(self.first_code + k for k, category in enumerate(self.categories) if category is None)

    @property
    def values(self) -> tuple[float, ...]:
        """The item's part of a parameter vector: a, each b, then c for the 3PL."""
        return (self.a, *self.b, self.c) if self.model is Model.THREE_PL else (self.a, *self.b)

    @property
    def labels(self) -> tuple[str, ...]:
        """A name for each of `values`, as in a covariance file."""
        names = ["a", *(f"b{k + 1}" for k in range(len(self.b))), "c"]
        return tuple(f"{self.item}:{name}" for name in names[: len(self.values)])
