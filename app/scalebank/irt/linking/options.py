"""Everything that a user can choose about a link."""

import math
import re
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import lru_cache
from typing import Literal, get_args

import numpy as np
from scipy.special import roots_hermitenorm

from scalebank import limits
from scalebank.errors import Refusal
from scalebank.irt.arrays import Floats
from scalebank.irt.identity import EncodedText, encode_record

GridScale = Literal["both", "source", "target"]
Nodes = Literal["equally_spaced", "gauss_hermite"]
Weights = Literal["normal", "uniform"]
Information = Literal["common", "own"]
FlagRule = Literal["wald", "robust_z"]


class Method(StrEnum):
    HAEBARA = "haebara"
    STOCKING_LORD = "stocking_lord"
    INFORMATION_WEIGHTED_HAEBARA = "information_weighted_haebara"
    ROBUST_HAEBARA = "robust_haebara"
    MEAN_MEAN = "mean_mean"
    MEAN_SIGMA = "mean_sigma"
    MEAN_GEOMETRIC_MEAN = "mean_geometric_mean"


MOMENT_METHODS = frozenset({Method.MEAN_MEAN, Method.MEAN_SIGMA, Method.MEAN_GEOMETRIC_MEAN})
_VARIANT = re.compile(r"(?P<information>i?)ha(?P<sd>\d+(\.\d+)?)?")


@dataclass(frozen=True, slots=True, kw_only=True)
class LinkOptions:
    """The grid (`span`, `weight_sd`) is in SDs of the population of the scale that holds it.

    `method` may also be a name from Robitzsch's "Information-Weighted and Normal Density-Weighted Haebara
    Linking" (HA, HA2, HA1, HA0.5, IHA, IHA2, ...), which sets the method and the grid together.
    """

    method: str = Method.HAEBARA
    grid_scale: GridScale = "both"
    nodes: Nodes = "equally_spaced"
    points: int = 21
    span: float = 4.0
    weights: Weights = "normal"
    weight_sd: float = 1.0
    information: Information = "common"
    power: float = 1.0
    flag_rule: FlagRule = "wald"
    flag_alpha: float = 0.01
    flag_size: float = 0.05
    flag_z: float = 2.5

    def __post_init__(self) -> None:
        name = self.method.strip().lower().replace("-", "_")
        if variant := _VARIANT.fullmatch(name):
            self._become(variant)
        elif name in _METHODS:
            object.__setattr__(self, "method", _METHODS[name])
        else:
            raise Refusal(
                "unknown_method",
                f"There is no linking method '{self.method}'. Use one of {', '.join(Method)}, "
                "or HA, HA2, HA1, HA0.5, IHA, IHA2, IHA1 or IHA0.5.",
            )
        limits.check(self.points, limits.GRID_POINTS, "grid points")
        if fault := self._fault():
            raise Refusal("invalid_option", f"{fault}.")

    def _become(self, variant: re.Match[str]) -> None:
        grid = {"grid_scale": "source", "nodes": "equally_spaced", "points": 101, "span": 6.0}
        grid |= {"weights": "normal" if variant["sd"] else "uniform", "weight_sd": float(variant["sd"] or 1)}
        for name, value in grid.items():
            if getattr(self, name) not in (value, getattr(DEFAULT, name)):
                raise Refusal("invalid_option", f"The method '{self.method}' sets {name}. Leave one out.")
            object.__setattr__(self, name, value)
        method = Method.INFORMATION_WEIGHTED_HAEBARA if variant["information"] else Method.HAEBARA
        object.__setattr__(self, "method", method)

    def _fault(self) -> str | None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                return f"{name} must be one of {', '.join(choices)}, not '{getattr(self, name)}'"
        for name, (low, high) in _RANGES.items():
            if not low <= getattr(self, name) <= high:
                return f"{name} must be from {low:g} to {high:g}, not {getattr(self, name)}"
        if self.weights == "uniform" and (self.nodes == "gauss_hermite" or self.weight_sd != 1):
            return "Gauss-Hermite nodes and weight_sd need normal weights"
        return None

    def using(self, method: Method) -> LinkOptions:
        return replace(self, method=method)

    @property
    def grid(self) -> tuple[Floats, Floats]:
        """The nodes, and their weights, which sum to 1."""
        sd = self.weight_sd if self.weights == "normal" else math.inf
        return _grid(self.nodes, self.points, self.span, sd)


def encode_options(options: LinkOptions) -> EncodedText:
    """Return the text that is hashed for `options`. It is a stored format: see `irt.identity`."""
    return encode_record(
        "LinkOptions",
        [
            ("method", EncodedText(f"<Method.{options.method.upper()}: '{options.method}'>")),
            ("grid_scale", options.grid_scale),
            ("nodes", options.nodes),
            ("points", options.points),
            ("span", options.span),
            ("weights", options.weights),
            ("weight_sd", options.weight_sd),
            ("information", options.information),
            ("power", options.power),
            ("flag_rule", options.flag_rule),
            ("flag_alpha", options.flag_alpha),
            ("flag_size", options.flag_size),
            ("flag_z", options.flag_z),
        ],
    )


@lru_cache(maxsize=32)
def _grid(kind: Nodes, points: int, span: float, sd: float) -> tuple[Floats, Floats]:
    if kind == "gauss_hermite":
        nodes, weights = roots_hermitenorm(points)
        nodes = sd * nodes
    else:
        nodes = np.linspace(-span, span, points)
        weights = np.exp(-0.5 * (nodes / sd) ** 2)
    return nodes, weights / weights.sum()


_METHODS = {method.value: method for method in Method}
_CHOICES = {
    "grid_scale": get_args(GridScale),
    "nodes": get_args(Nodes),
    "weights": get_args(Weights),
    "information": get_args(Information),
    "flag_rule": get_args(FlagRule),
}
_RANGES = {
    "points": (5, limits.GRID_POINTS),
    "span": (0.5, 20),
    "weight_sd": (0.2, 20),
    "power": (0.01, 2),
    "flag_alpha": (1e-9, 0.5),
    "flag_size": (0.001, 1),
    "flag_z": (0.5, 100),
}
DEFAULT = LinkOptions()
