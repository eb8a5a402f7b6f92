"""A change of origin and axes between two named scales of several dimensions."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from scalebank.errors import Refusal
from scalebank.irt.arrays import Floats
from scalebank.irt.multidimensional.differences import jacobian
from scalebank.irt.multidimensional.parameters import (
    Parameters,
    Population,
    symmetric,
    threshold_rows,
    with_values,
)
from scalebank.irt.transformation import format_constant
from scalebank.irt.uncertainty import Uncertainty


def augmented(constants: Floats) -> Floats:
    """H = [[A, B], [0, 1]], from the rows of [A B] one after the other. It maps (theta, 1) to (theta, 1)."""
    dimensions = int(np.sqrt(len(constants)))
    return np.vstack([constants.reshape(dimensions, -1), np.eye(dimensions + 1)[-1]])


def inverted(constants: Floats) -> Floats:
    return np.linalg.inv(augmented(constants))[:-1].ravel().astype(np.float64)


@dataclass(frozen=True, slots=True)
class StandardErrors:
    A: Floats
    B: Floats


@dataclass(frozen=True, slots=True)
class Error:
    sampling: StandardErrors | None
    anchors: StandardErrors | None
    total: StandardErrors | None
    reason: str | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Transformation:
    """theta_target = A theta_source + B. `uncertainty` is that of `constants`; without it they are exact."""

    source: str
    target: str
    A: Floats
    B: Floats
    uncertainty: Uncertainty = field(default=Uncertainty(0), repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "A", np.array(self.A, dtype=float))
        object.__setattr__(self, "B", np.array(self.B, dtype=float))
        fits = self.B.ndim == 1 and self.A.shape == self.B.shape * 2 and np.isfinite(self.constants).all()
        if not fits or np.linalg.matrix_rank(self.A) < len(self.B):
            raise Refusal(
                "invalid_transformation",
                f"From '{self.source}' to '{self.target}', A must be an invertible matrix, and B as long.",
            )
        if not self.uncertainty.size:
            object.__setattr__(self, "uncertainty", Uncertainty(len(self.constants)))

    @staticmethod
    def of(source: str, target: str, constants: Floats, uncertainty: Uncertainty) -> Transformation:
        both = augmented(constants)[:-1]
        return Transformation(
            source=source, target=target, A=both[:, :-1], B=both[:, -1], uncertainty=uncertainty
        )

    @property
    def constants(self) -> Floats:
        return np.column_stack([self.A, self.B]).ravel()

    @property
    def equation(self) -> str:
        rows = ["[" + ", ".join(map(format_constant, row)) + "]" for row in (*self.A, self.B)]
        return f"theta[{self.target}] = [{', '.join(rows[:-1])}] theta[{self.source}] + {rows[-1]}"

    def __str__(self) -> str:
        return self.equation

    @property
    def error(self) -> Error:
        def errors(part: Uncertainty) -> StandardErrors | None:
            se = part.standard_errors
            return None if se is None else StandardErrors(augmented(se)[:-1, :-1], augmented(se)[:-1, -1])

        whole = self.uncertainty
        return Error(
            errors(whole.only("sampling")), errors(whole.only("anchors")), errors(whole), whole.why_unknown
        )

    def inverse(self) -> Transformation:
        uncertainty = self.uncertainty.through(jacobian(inverted, self.constants))
        return Transformation.of(self.target, self.source, inverted(self.constants), uncertainty)

    def then(self, following: Transformation) -> Transformation:
        """This transformation, and `following` after it."""

        def composed(both: Floats) -> Floats:
            first, second = map(augmented, both.reshape(2, -1))
            constants: Floats = (second @ first)[:-1].ravel()
            return constants

        following._check_source(self.target, len(self.B))
        both = np.append(self.constants, following.constants)
        uncertainty = Uncertainty.stack([self.uncertainty, following.uncertainty]).through(
            jacobian(composed, both)
        )
        return Transformation.of(self.source, following.target, composed(both), uncertainty)

    def theta(self, theta: ArrayLike) -> Floats:
        """For a row of theta for each person."""
        moved: Floats = np.asarray(theta, dtype=float) @ self.A.T + self.B
        return moved

    def parameters(self, parameters: Parameters) -> Parameters:
        """Slopes become a' A^-1 and intercepts d - a' A^-1 B. Their error now includes this one's."""
        self._check_source(parameters.scale, parameters.dimensions)
        dimensions, rows = len(self.B), threshold_rows(parameters.items)
        size, means = parameters.uncertainty.size, int(rows.max()) + 1

        def moved(both: Floats) -> Floats:
            values, change = both[:size].copy(), augmented(both[size:])
            A, spread = change[:-1, :-1], symmetric(values[means + dimensions :], dimensions)
            values[rows] = values[rows] @ np.linalg.inv(change)
            values[means : means + dimensions] = A @ values[means : means + dimensions] + change[:-1, -1]
            values[means + dimensions :] = (A @ spread @ A.T)[np.tril_indices(dimensions)]
            return values

        both = np.append(parameters.values, self.constants)
        values = moved(both)
        return Parameters(
            scale=self.target,
            items=with_values(parameters.items, values),
            population=Population(
                values[means : means + dimensions], symmetric(values[means + dimensions :], dimensions)
            ),
            uncertainty=Uncertainty.stack([parameters.uncertainty, self.uncertainty]).through(
                jacobian(moved, both)
            ),
        )

    def _check_source(self, scale: str, dimensions: int) -> None:
        if (scale, dimensions) != (self.source, len(self.B)):
            raise Refusal(
                "scales_do_not_meet",
                f"The transformation from '{self.source}' to '{self.target}', in {len(self.B)} dimensions, "
                f"cannot be applied to '{scale}'. Check its direction; `inverse()` reverses it.",
            )
