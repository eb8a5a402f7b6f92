"""Linking two scales of several dimensions through their common items."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np
from scipy.special import expit

from scalebank.errors import Refusal, listing
from scalebank.irt.arrays import Flags, Floats
from scalebank.irt.linking.jackknife import corrected_jackknife, floored
from scalebank.irt.linking.methods import Fit
from scalebank.irt.linking.options import GridScale
from scalebank.irt.multidimensional import criteria
from scalebank.irt.multidimensional.criteria import Grid, Method
from scalebank.irt.multidimensional.parameters import Parameters, threshold_rows
from scalebank.irt.multidimensional.transformation import Transformation, augmented
from scalebank.irt.uncertainty import Uncertainty

_POINTS, _SPAN = 15, 4.0  # on each dimension, in the population's SDs
_MOST_REFITS = 30
_LEAST_SPREAD = 1e-3  # of the anchors' slopes in their weakest direction, over their strongest


@dataclass(frozen=True, slots=True)
class Anchor:
    """`gap` is the root mean square gap between its expected scores after linking, over its score range."""

    item: str
    used: bool
    gap: float


def link(
    *,
    source: Parameters,
    target: Parameters,
    method: Method = "haebara",
    grid_scale: GridScale = "both",
    exclude: Iterable[str] = (),
) -> Link:
    """The link through the items that share an identifier, less those in `exclude`.

    The curve methods weigh theta by the population of `grid_scale`. Under both, a reversal is the inverse.
    """
    if method not in get_args(Method) or grid_scale not in get_args(GridScale):
        raise Refusal(
            "unknown_method",
            f"In several dimensions the method is one of {listing(get_args(Method))}, "
            f"and the grid's scale one of {listing(get_args(GridScale))}.",
        )
    if source.dimensions != target.dimensions:
        message = (
            f"'{source.scale}' has {source.dimensions} dimensions and '{target.scale}' {target.dimensions}."
        )
        raise Refusal("scales_do_not_meet", f"{message} Calibrate both with the same number.")
    return Link(source, target, method, grid_scale, frozenset(exclude))


class Link:
    def __init__(
        self,
        source: Parameters,
        target: Parameters,
        method: Method,
        grid_scale: GridScale,
        exclude: frozenset[str],
    ) -> None:
        self.source, self.target, self.method = source, target, method
        self._names = _common_items(source, target, exclude)
        self.used = tuple(name for name in self._names if name not in exclude)
        anchors = [source.by_name[name] for name in self._names]
        self._owners = np.repeat(np.arange(len(anchors)), [len(item.d) for item in anchors])
        self._used = np.array([name not in exclude for name in self._names])[self._owners]
        rows = np.append(source.rows(self._names), source.uncertainty.size + target.rows(self._names))
        self._places = threshold_rows(anchors) + np.array([0, len(rows) // 2])[:, None, None]
        self._rows = np.append(source.values, target.values)[rows][self._places]
        self._error = Uncertainty.stack([source.uncertainty, target.uncertainty]).take(rows)
        self._grids = [_grid(0, source), _grid(1, target)]
        self._chosen = {"source": slice(1), "target": slice(1, 2), "both": slice(2)}[grid_scale]
        self.transformation = self._transformation(method)

    def __repr__(self) -> str:
        return f"<Link {self.transformation}>"

    @cached_property
    def parameters(self) -> Parameters:
        """The source's items and population on the target scale, with the link's error in theirs."""
        return self.transformation.parameters(self.source)

    @cached_property
    def methods(self) -> dict[str, Transformation]:
        """Each method's link on the same anchors. A method that they do not allow is left out."""
        links: dict[str, Transformation] = {self.method: self.transformation}
        for method in get_args(Method):
            with suppress(Refusal):
                links[method] = links.get(method) or self._transformation(method)
        return links

    @cached_property
    def anchors(self) -> tuple[Anchor, ...]:
        grid, (source, target) = self._grids[0], self._rows
        gaps = expit(source @ grid.nodes) - expit(
            target @ augmented(self.transformation.constants) @ grid.nodes
        )
        return tuple(
            Anchor(
                name,
                name in self.used,
                float(np.sqrt(gaps[self._owners == i].mean(axis=0) ** 2 @ grid.weights)),
            )
            for i, name in enumerate(self._names)
        )

    def _transformation(self, method: Method) -> Transformation:
        fit = self._estimate(method, self._used)
        uncertainty = self._error.through(fit.jacobian).with_anchor_error(
            lambda: self._jackknife(method, fit)
        )
        return Transformation.of(self.source.scale, self.target.scale, fit.constants, uncertainty)

    def _estimate(self, method: Method, used: Flags, near: Floats | None = None) -> Fit:
        """The constants, and their Jacobian by the anchors' values on the source and then on the target."""
        rows, owners = self._rows[:, used], self._owners[used]
        spread = np.linalg.svd(rows[:, :, :-1], compute_uv=False)
        if (
            len(set(owners)) <= self.source.dimensions
            or (spread[:, -1] <= _LEAST_SPREAD * spread[:, 0]).any()
        ):
            raise Refusal(
                "too_few_anchors",
                f"'{self.source.scale}' and '{self.target.scale}' need {self.source.dimensions + 1} anchors "
                "or more, which between them measure every dimension.",
            )
        fit = criteria.least_squares(rows, owners)
        if method != "least_squares":
            start = fit.constants if near is None else near
            fit = criteria.match_curves(rows, owners, method, self._grids[self._chosen], start)
        places = self._places[:, used].ravel()
        jacobian = np.array([np.bincount(places, by.ravel(), self._error.size) for by in fit.by_rows], float)
        return Fit(used, fit.constants, jacobian)

    def _jackknife(self, method: Method, whole: Fit) -> Uncertainty:
        """The spread from leaving anchors out, less what sampling explains. Variances are floored at 0."""
        units, refits, known = np.unique(self._owners[self._used]), [], self._error.known
        for start in range(min(len(units), _MOST_REFITS)):
            rest = self._used & ~np.isin(self._owners, units[start::_MOST_REFITS])
            try:
                refits.append(self._estimate(method, rest, near=whole.constants))
            except Refusal:
                reason = f"Without '{self._names[units[start]]}' there is no link, so there is no jackknife."
                return Uncertainty.unknown(
                    len(whole.constants), "jackknife_failed:multidimensional", reason, "anchors"
                )
        excess = corrected_jackknife(whole, refits, lambda jacobian: jacobian @ known)
        return Uncertainty.of(floored(excess), "anchors")


def _alike(name: str, source: Parameters, target: Parameters) -> bool:
    return source.by_name[name].categories == target.by_name[name].categories


def _common_items(source: Parameters, target: Parameters, exclude: frozenset[str]) -> list[str]:
    """Those whose categories are alike, in order of name, so that the order of the items does not matter."""
    names = sorted(source.by_name.keys() & target.by_name.keys())
    scales = f"'{source.scale}' and '{target.scale}'"
    if unknown := sorted(exclude.difference(names)):
        raise Refusal("unknown_anchor", f"{listing(unknown)} is no common item of {scales}. Check the name.")
    if not set(names) - exclude:
        raise Refusal("no_common_items", f"{scales} have no item in common. Check the identifiers.")
    if unlike := [name for name in names if name not in exclude and not _alike(name, source, target)]:
        message = (
            f"The categories of {listing(unlike)} differ between {scales}. Declare them alike, or exclude it."
        )
        raise Refusal("anchor_categories_differ", message)
    return [name for name in names if _alike(name, source, target)]


def _grid(side: int, parameters: Parameters) -> Grid:
    axis, population = np.linspace(-_SPAN, _SPAN, _POINTS), parameters.population
    z = np.array(np.meshgrid(*[axis] * parameters.dimensions)).reshape(parameters.dimensions, -1)
    weights = np.exp(-(z**2).sum(axis=0) / 2)
    wanted = weights > 1e-7
    theta = population.mean[:, None] + population.root @ z[:, wanted]
    return Grid(side, np.vstack([theta, np.ones(wanted.sum())]), weights[wanted] / weights.sum())
