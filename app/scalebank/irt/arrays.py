"""The arrays and the progress reports that the numerics pass around."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

Progress = Callable[[float], None]
"""Called with the fraction of the work that is done. It cancels the work by raising."""


def stage(progress: Progress | None, start: float, end: float) -> Progress | None:
    """Progress through a stage that makes up `start` to `end` of the work."""
    return progress and (lambda fraction: progress(start + (end - start) * fraction))
