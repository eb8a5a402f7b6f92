"""A change of origin and unit between two named scales."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from operator import attrgetter

import numpy as np
from numpy.typing import ArrayLike

from scalebank.errors import Refusal
from scalebank.irt.arrays import Floats
from scalebank.irt.items import Item
from scalebank.irt.parameters import Group, Parameters
from scalebank.irt.uncertainty import Uncertainty


@dataclass(frozen=True, slots=True)
class StandardErrors:
    A: float
    B: float


@dataclass(frozen=True, eq=False, repr=False)
class Error:
    """Standard errors of a transformation's constants, each computed when it is read."""

    uncertainty: Uncertainty

    @property
    def sampling(self) -> StandardErrors | None:
        return _standard_errors(self.uncertainty.only("sampling"))

    @property
    def anchors(self) -> StandardErrors | None:
        return _standard_errors(self.uncertainty.only("anchors"))

    @property
    def total(self) -> StandardErrors | None:
        return _standard_errors(self.uncertainty)

    @property
    def reason(self) -> str | None:
        """Why any part is unknown."""
        return self.uncertainty.why_unknown

    def __eq__(self, other: object) -> bool:
        parts = attrgetter("sampling", "anchors", "total", "reason")
        return isinstance(other, Error) and parts(self) == parts(other)

    def __repr__(self) -> str:
        return f"Error(sampling={self.sampling}, anchors={self.anchors}, total={self.total})"


def _standard_errors(uncertainty: Uncertainty) -> StandardErrors | None:
    errors = uncertainty.standard_errors
    return None if errors is None else StandardErrors(*errors.tolist())


def format_constant(value: float) -> str:
    """Return `value` with 10 significant digits, and without an exponent or trailing zeros.

    A slope multiplies scores of any magnitude, so no fixed number of decimal places reproduces them.
    Rounding first prints floating-point residue, such as 1e-16, as 0.
    """
    return np.format_float_positional(round(float(value), 14) + 0.0, 10, fractional=False, trim="-")


def format_equation(
    source: str, target: str, A: float, B: float, reporting_scales: Collection[str] = ()
) -> str:
    """Return the equation from `source` to `target`. A value on one of `reporting_scales` is a `score`."""
    source_term, target_term = (
        f"{'score' if scale in reporting_scales else 'theta'}[{scale}]" for scale in (source, target)
    )
    intercept = format_constant(B)
    sign = "-" if intercept.startswith("-") else "+"
    return f"{target_term} = {format_constant(A)} * {source_term} {sign} {intercept.removeprefix('-')}"


@dataclass(frozen=True, kw_only=True)
class Transformation:
    """theta_target = A * theta_source + B. `uncertainty` is that of (A, B); by default they are exact."""

    source: str
    target: str
    A: float
    B: float
    uncertainty: Uncertainty = field(default=Uncertainty(2), compare=False, repr=False)

    def __post_init__(self) -> None:
        if not (0 < self.A < math.inf and math.isfinite(self.B)):
            raise Refusal(
                "invalid_transformation",
                f"From '{self.source}' to '{self.target}', A = {self.A} and B = {self.B}. "
                "Both must be finite, and A positive.",
            )

    @property
    def equation(self) -> str:
        return format_equation(self.source, self.target, self.A, self.B)

    def __str__(self) -> str:
        return self.equation

    @property
    def error(self) -> Error:
        return Error(self.uncertainty)

    @property
    def sampled(self) -> Transformation:
        """With its sampling error alone."""
        return replace(self, uncertainty=self.uncertainty.only("sampling"))

    def inverse(self) -> Transformation:
        A, B = self.A, self.B
        uncertainty = self.uncertainty.through(np.array([[-1 / A**2, 0], [B / A**2, -1 / A]]))
        return Transformation(
            source=self.target, target=self.source, A=1 / A, B=-B / A, uncertainty=uncertainty
        )

    def then(self, following: Transformation) -> Transformation:
        """This transformation, and `following` after it."""
        following._check_source(self.target)
        carried = self.uncertainty.scaled(np.full(2, following.A))
        added = following.uncertainty.through(np.array([[self.A, 0], [self.B, 1]]))
        return Transformation(
            source=self.source,
            target=following.target,
            A=following.A * self.A,
            B=following.A * self.B + following.B,
            uncertainty=carried + added,
        )

    def theta(self, theta: ArrayLike) -> Floats:
        return np.asarray(self.A * np.asarray(theta, dtype=float) + self.B, dtype=float)

    def item(self, item: Item) -> Item:
        return replace(item, a=item.a / self.A, b=tuple(self.A * b + self.B for b in item.b))

    def group(self, group: Group) -> Group:
        return replace(group, mean=self.A * group.mean + self.B, sd=self.A * group.sd)

    def parameters(self, parameters: Parameters) -> Parameters:
        """The parameters on the target scale. Their error now includes this transformation's."""
        self._check_source(parameters.scale)
        A = self.A
        derivatives: list[tuple[float, float, float]] = []  # by the value itself, by A and by B
        for item in parameters.items:
            rows = [(1 / A, -item.a / A**2, 0.0), *((A, b, 1.0) for b in item.b), (1.0, 0.0, 0.0)]
            derivatives += rows[: len(item.values)]
        for group in parameters.groups:
            derivatives += [(A, group.mean, 1.0), (A, group.sd, 0.0)]
        jacobian = np.array(derivatives)
        return Parameters(
            scale=self.target,
            items=tuple(map(self.item, parameters.items)),
            groups=tuple(map(self.group, parameters.groups)),
            uncertainty=parameters.uncertainty.scaled(jacobian[:, 0])
            + self.uncertainty.through(jacobian[:, 1:]),
            reference=parameters.reference and self.group(parameters.reference),
            set_aside=parameters.set_aside,
        )

    def _check_source(self, scale: str) -> None:
        if scale != self.source:
            raise Refusal(
                "scales_do_not_meet",
                f"The transformation from '{self.source}' to '{self.target}' cannot be applied to '{scale}'. "
                "Check its direction; `inverse()` reverses it.",
            )
