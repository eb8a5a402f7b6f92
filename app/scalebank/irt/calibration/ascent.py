"""Accelerated, safeguarded ascent from an EM-like step. It knows nothing of items.

The step is corrected by the last few changes in the gradient (limited-memory BFGS; Nocedal, 1980), with the
step itself standing for the inverse Hessian, much as Jamshidian and Jennrich (1997) accelerate EM. A cycle
that lowers the objective is undone, and the plain step is tried at half the length.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from scalebank import limits
from scalebank.errors import Refusal
from scalebank.irt.arrays import Floats, Progress

TOLERANCE, MAX_CYCLES = 1e-4, 500
_MEMORY = 10
_LOCAL = 0.6  # a longer move, or one that was cut short, says little about the curvature at its end
_ROUGH_CYCLES = 30
_ROUGH_STEP = 1e-3  # after a longer step the fit is not expected to end, so single precision will do
_ROUNDING = {True: 1e-7, False: 1e-13}  # of the objective, relative, by whether it is rough


class Position(Protocol):
    @property
    def x(self) -> Floats: ...
    @property
    def value(self) -> float: ...
    @property
    def gradient(self) -> Floats: ...
    @property
    def rough(self) -> bool: ...


class Surface[P: Position](Protocol):
    def at(self, x: Floats, rough: bool) -> P:
        """The objective and its gradient. If `rough`, they need only single precision."""

    def solver(self, point: P) -> Callable[[Floats], Floats]:
        """A positive semi-definite map from a gradient near `point` to a step. It is 0 in fixed rows."""

    def advance(self, x: Floats, step: Floats) -> Floats:
        """As much of `x + step` as is allowed."""

    def is_final(self, point: P) -> bool:
        """Whether `point` is accurate enough to end on. One from `at(x, rough=False)` just now must be."""


@dataclass(frozen=True)
class Summit[P: Position]:
    point: P
    converged: bool
    cycles: int


def ascend[P: Position](
    surface: Surface[P], start: Floats, tolerance: float, max_cycles: int, progress: Progress | None = None
) -> Summit[P]:
    """Climb until the next step would move no parameter by `tolerance`, or none by `tolerance` of its SE.

    A cycle is one evaluation. The point returned is always final.
    """
    if not (0 < tolerance < 1 and max_cycles >= 1):
        raise Refusal("invalid_setting", "Give a tolerance between 0 and 1, and 1 or more cycles.")
    limits.check(max_cycles, limits.CYCLES, "cycles")
    point, cycles, converged = surface.at(start, rough=True), 1, False
    secants: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
    length, done = 1.0, 0.0
    while True:
        step = _corrected_step(surface.solver(point), point.gradient, secants)
        size, gain = float(np.abs(step).max()), float(step @ point.gradient)
        converged = (size < tolerance and gain < 10 * tolerance) or abs(gain) < tolerance**2
        if progress:
            done = max(done, min(1.0, math.log(max(size, tolerance)) / math.log(min(tolerance, 0.5))))
            progress(done)
        if (converged and surface.is_final(point)) or cycles >= max_cycles or length < 1e-6:
            break
        rough = point.rough and cycles < _ROUGH_CYCLES and (size > _ROUGH_STEP or surface.is_final(point))
        trial = surface.at(_towards(surface, point.x, step, length), rough)
        cycles += 1
        if trial.value >= point.value - _ROUNDING[point.rough] * abs(point.value):
            moved, change = trial.x - point.x, point.gradient - trial.gradient
            unhindered = np.abs(moved - step).max() < size / 10
            if unhindered and size < _LOCAL and (curvature := float(moved @ change)) > 0:
                secants.append((moved, change, curvature))
            point, length = trial, min(1.0, 2 * length)
        else:
            secants.clear()
            length /= 2
            if point.rough or not surface.is_final(point):
                point, cycles = surface.at(point.x, rough=False), cycles + 1
    return Summit(point if surface.is_final(point) else surface.at(point.x, rough=False), converged, cycles)


def _towards[P: Position](surface: Surface[P], x: Floats, step: Floats, length: float) -> Floats:
    full = surface.advance(x, step)
    if length == 1:
        return full
    return surface.advance(x, step * length * min(1.0, np.abs(full - x).max() / np.abs(step).max()))


def _corrected_step(
    solve: Callable[[Floats], Floats], gradient: Floats, secants: deque[tuple[Floats, Floats, float]]
) -> Floats:
    """The two-loop recursion. A secant is a move, the fall in the gradient along it, and their product."""
    shares = []
    for moved, change, curvature in reversed(secants):
        shares.append(share := moved @ gradient / curvature)
        gradient = gradient - share * change
    step = solve(gradient)
    for (moved, change, curvature), share in zip(secants, reversed(shares), strict=True):
        step += (share - change @ step / curvature) * moved
    return step
