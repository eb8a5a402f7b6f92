"""Derivatives of the small algebraic maps between one form of the parameters and another."""

from collections.abc import Callable

import numpy as np

from scalebank.irt.arrays import Floats


def jacobian(function: Callable[[Floats], Floats], x: Floats) -> Floats:
    """By central differences, which are exact for a map that is linear in each input: (outputs, inputs)."""
    steps = 1e-5 * np.maximum(np.abs(x), 1)
    columns = [function(x + step) - function(x - step) for step in np.diag(steps)]
    derivatives: Floats = np.column_stack(columns) / (2 * steps)
    return derivatives
