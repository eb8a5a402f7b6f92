"""What a user can choose about a calibration, and what it answers, on the command line and over REST."""

import re
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from scalebank import irt, limits
from scalebank.contract.base import Answer, FirstCode, Name, Request
from scalebank.contract.curves import TestCurves
from scalebank.contract.parameters import Group, Item
from scalebank.contract.statistics import DifComparison, ItemStatistics, Reliability
from scalebank.errors import Refusal
from scalebank.irt.calibration import MAX_CYCLES, TOLERANCE, Weighting
from scalebank.irt.coding import designs_by_item

Model = Annotated[irt.Model, BeforeValidator(lambda value: irt.Model(value))]
PriorText = Annotated[str, StringConstraints(max_length=100)]

_FAMILIES = {
    "normal": irt.Normal,
    "lognormal": irt.LogNormal,
    "beta": irt.Beta,
    "logitnormal": irt.LogitNormal,
}
_ALLOWED = {"slope": ("normal", "lognormal"), "intercept": ("normal",), "guessing": ("beta", "logitnormal")}
_NUMBER = r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)"


class Design(Request):
    """What is declared about one item. The responses decide what is left out."""

    item: Name
    model: Model | None = None
    ncat: int | None = Field(default=None, ge=2, le=limits.CATEGORIES)
    first_code: FirstCode | None = None
    """The response code of the lowest category."""
    categories: tuple[int, ...] | None = Field(default=None, max_length=limits.CATEGORIES)
    """A merge: the category of each code from the first, such as [0, 1, 1, 2]."""

    def to_irt(self) -> irt.Design:
        return irt.Design(self.item, self.model, self.ncat, self.first_code, self.categories)


class CalibrationOptions(Request):
    model: Model = irt.Model.TWO_PL
    """The model of the items that declare none."""
    designs: list[Design] = Field(default_factory=list, max_length=limits.ITEMS)
    """The model and coding of single items."""
    leave_out: list[Name] = Field(default_factory=list, max_length=limits.ITEMS)
    """Items that are not calibrated, such as one whose estimates ran away."""
    priors: Literal["default", "weak", "none"] = "default"
    """Default: beta(5,17) on the 3PL's c. Weak adds priors on slopes and intercepts, for small samples."""
    slope_prior: PriorText | None = None
    """normal(MEAN,SD), lognormal(MEAN,SD) or none."""
    intercept_prior: PriorText | None = None
    """normal(MEAN,SD) or none."""
    guessing_prior: PriorText | None = None
    """beta(ALPHA,BETA), logitnormal(MEAN,SD) or none."""
    reference_group: Name | None = None
    """The group that defines the scale, and that others are compared with. By default the first by name."""
    weighting: Weighting = "sampling"
    """Whether weights correct for a sampling design, or count persons."""
    grid_points: int | None = Field(default=None, ge=5, le=limits.GRID_POINTS)
    """Equally spaced values of theta. By default they are chosen to suit the test."""
    grid_low: float | None = None
    """The lowest of the grid's points, with `grid_high` the highest. By default 6 SDs either side."""
    grid_high: float | None = None
    """The highest of the grid's points."""
    tolerance: float = Field(default=TOLERANCE, gt=0, lt=1)
    """Stop when no parameter would move by this much."""
    max_cycles: int = Field(default=MAX_CYCLES, ge=1, le=limits.CYCLES)
    """Give up after this many cycles."""
    covariance: bool = True
    """Compute the covariance, without which there are no standard errors here or in a link."""
    dif: bool = True
    """Test each item for differences between groups."""

    @model_validator(mode="after")
    def _usable(self) -> Self:
        self.irt_priors(), self.irt_grid(), self.irt_designs()
        return self

    def irt_priors(self) -> irt.Priors:
        base = {"default": irt.Priors(), "weak": irt.Priors.weak(), "none": irt.Priors(guessing=None)}
        given = {kind: getattr(self, f"{kind}_prior") for kind in _ALLOWED}
        return replace(base[self.priors], **{k: _prior(k, t) for k, t in given.items() if t is not None})

    def irt_grid(self) -> irt.Grid | int | None:
        if self.grid_low is None and self.grid_high is None:
            return self.grid_points
        if self.grid_points is None or self.grid_low is None or self.grid_high is None:
            raise Refusal("invalid_grid", "Give the grid's points, low and high, or its points alone.")
        return irt.Grid(self.grid_points, self.grid_low, self.grid_high)

    def irt_designs(self, registered: Iterable[irt.Design] = ()) -> list[irt.Design]:
        """The `registered` designs, with whatever these options declare in place of what they say."""
        designs = {design.item: design for design in registered}
        for name, own in designs_by_item(design.to_irt() for design in self.designs).items():
            declared = {field: value for field, value in asdict(own).items() if value is not None}
            designs[name] = replace(designs.get(name, own), **declared)
        return list(designs.values())


def _prior(kind: str, text: str) -> Any:
    plain = re.sub(r"[\s_]", "", text.lower())
    if plain == "none":
        return None
    parts = re.fullmatch(rf"([a-z]+)\({_NUMBER},{_NUMBER}\)", plain)
    if not parts or parts[1] not in _ALLOWED[kind]:
        forms = ", ".join(f"{family}(X,Y)" for family in _ALLOWED[kind])
        raise Refusal("invalid_prior", f"'{text}' is no {kind} prior. Write {forms} or none.")
    return _FAMILIES[parts[1]](float(parts[2]), float(parts[3]))


def _format_prior(prior: irt.Normal | irt.LogNormal | irt.Beta | irt.LogitNormal) -> str:
    """Return the inverse of `_prior`."""
    family = next(name for name, prior_type in _FAMILIES.items() if type(prior) is prior_type)
    first, second = (prior.alpha, prior.beta) if isinstance(prior, irt.Beta) else (prior.mean, prior.sd)
    return f"{family}({first:.12g},{second:.12g})"


class Priors(Answer):
    """The priors that applied to some parameter, written as the options take them."""

    slope: str | None = None
    intercept: str | None = None
    guessing: str | None = None

    @classmethod
    def of(cls, priors: irt.Priors) -> Self:
        used = {kind: prior for kind in _ALLOWED if (prior := getattr(priors, kind))}
        return cls(**{kind: _format_prior(prior) for kind, prior in used.items()})


class Grid(Answer):
    points: int
    low: float
    high: float


class SetAside(Answer):
    """An item that the responses say nothing about. It has no parameters."""

    item: str
    code: str
    reason: str


class Problem(Answer):
    code: str
    items: list[str]
    message: str
    blocking: bool
    """Whether `items` must not be published or, where there are none, nothing may be."""


def doubts_among(problems: Iterable[Problem]) -> list[str]:
    """Why no file may pass a result on. An unchosen category is no reason, since the parameters show it."""
    return [each.message for each in problems if each.blocking and each.code != "unobserved_category"]


class Calibration(Answer):
    """The facts of the fit are null for imported parameters."""

    scale: str
    converged: bool | None = None
    covariance_valid: bool | None = None
    """Null where no covariance was computed."""
    log_likelihood: float | None = None
    log_prior: float | None = None
    aic: float | None = None
    bic: float | None = None
    n_persons: int | None = None
    n_parameters: int | None = None
    cycles: int | None = None
    priors: Priors | None = None
    grid: Grid | None = None
    groups: list[Group]
    items: list[Item]
    error_note: str | None = None
    """Why standard errors are null, or what they leave out."""
    fixed: list[str] = Field(default_factory=list)
    set_aside: list[SetAside] = Field(default_factory=list)
    problems: list[Problem] = Field(default_factory=list)
    statistics: list[ItemStatistics] | None = None
    reliability: Reliability | None = None
    test: TestCurves | None = None
    dif: list[DifComparison] | None = None
    """Null with one group, or if it was not asked for."""

    @classmethod
    def of(cls, parameters: irt.Parameters, **fields: Any) -> Self:
        """From imported or estimated parameters. `fields` are any others, such as those a subclass adds."""
        shown, note = _with_errors(parameters)
        own: dict[str, object] = {
            "scale": parameters.scale,
            "groups": Group.all_of(shown),
            "items": Item.all_of(shown),
            "error_note": note,
            "test": TestCurves.of(parameters),
        }
        if isinstance(parameters, irt.Calibration):
            own |= {name: getattr(parameters, name) for name in _FACTS}
            own["priors"] = Priors.of(parameters.priors)
            if shown is not parameters:
                unknown, fixed = dict.fromkeys(("se_a", "se_b", "se_c")), set(parameters.fixed)
                own["items"] = [
                    item.model_copy(update=unknown) if item.item in fixed else item
                    for item in Item.all_of(shown)
                ]
        return cls.model_validate(own | fields)

    @property
    def misfit(self) -> list[str]:
        """The items to give to a link as misfitting."""
        return [each.item for each in self.statistics or () if each.misfit]


_FACTS = (
    *("converged", "covariance_valid", "log_likelihood", "log_prior", "aic", "bic", "n_persons"),
    *("n_parameters", "cycles", "grid", "fixed", "set_aside", "problems"),
)


def _with_errors(parameters: irt.Parameters) -> tuple[irt.Parameters, str | None]:
    """Against fixed values of unknown error, the sample's own errors are the most that can be said."""
    why = parameters.uncertainty.why_unknown
    if why and isinstance(parameters, irt.Calibration) and not parameters.own_uncertainty.why_unknown:
        note = f"The standard errors take the fixed values as exact. {why}"
        return replace(parameters, uncertainty=parameters.own_uncertainty), note
    return parameters, why
