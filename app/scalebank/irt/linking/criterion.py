"""The loss that the curve methods minimise, between *fixed* and *moving* values of the same items.

With gaps r = moving curve - fixed curve at nodes q with weights w:

    Haebara (1980)              sum_i sum_k sum_q w_q r_ikq^2
    information-weighted        the same, each term times I_i,fixed(q) + I_i,moving(q)
    robust                      the same, with (r^2 + 0.001)^(p / 2) for r^2
    Stocking and Lord (1983)    sum_q w_q (sum_i sum_k k r_ikq)^2

Items belong to *forms*, each with the grid on its own scale; the loss is the sum over forms.
"""

from dataclasses import dataclass

import numpy as np

from scalebank.irt.arrays import Floats
from scalebank.irt.linking.layout import Layout, Shape
from scalebank.irt.linking.options import LinkOptions, Method
from scalebank.irt.linking.traces import Traces, traces

_SMOOTHING = 0.001


class Criterion:
    """`forms` (F, items) holds each item's weight in each form: 0 where it is no anchor of that form."""

    def __init__(self, layout: Layout, fixed: Floats, forms: Floats, options: LinkOptions) -> None:
        self.layout, self.forms, self.method, self.power = layout, forms, options.method, options.power
        self.nodes, self.weights = options.grid
        self.fixed = [traces(shape, fixed, self.nodes) for shape in layout.shapes]
        counts = forms.sum(axis=0)
        self.cell_weights = [counts[shape.items, None, None] * self.weights for shape in layout.shapes]

    def at(self, values: Floats, information_factors: Floats | None = None) -> Gaps:
        """`information_factors` multiply each moving item's information."""
        moving = [traces(shape, values, self.nodes) for shape in self.layout.shapes]
        sides = zip(self.layout.shapes, self.fixed, moving, self.cell_weights, strict=True)
        if self.method is not Method.STOCKING_LORD:
            return Gaps(self, [self._item_terms(*side, information_factors) for side in sides])
        gaps = self.form_totals([m.curves - f.curves for m, f in zip(moving, self.fixed, strict=True)])
        by_total = 2 * self.weights * gaps
        by_item = self.forms.T @ by_total
        terms = [
            _Terms(shape, fixed, moved, by_item[shape.items, None] * moved.scores[:, None], weights, 0.0)
            for shape, fixed, moved, weights in sides
        ]
        terms[0].loss = float(np.vdot(by_total, gaps)) / 2
        return Gaps(self, terms)

    def form_totals(self, curves: list[Floats]) -> Floats:
        """Each form's sum of score times curve: (F, Q)."""
        totals = np.zeros((len(self.forms), len(self.nodes)))
        for shape, fixed, each in zip(self.layout.shapes, self.fixed, curves, strict=True):
            totals += self.forms[:, shape.items] @ (fixed.scores @ each)
        return totals

    def _item_terms(
        self, shape: Shape, fixed: Traces, moving: Traces, weights: Floats, factors: Floats | None
    ) -> _Terms:
        gaps = moving.curves - fixed.curves
        if self.method is Method.ROBUST_HAEBARA:
            squares = gaps**2 + _SMOOTHING
            losses = weights * squares ** (self.power / 2)
            weights = self.power / 2 * losses / squares
            return _Terms(shape, fixed, moving, 2 * weights * gaps, weights, float(losses.sum()))
        by_information = None
        if self.method is Method.INFORMATION_WEIGHTED_HAEBARA:
            factor = 1.0 if factors is None else factors[shape.items, None, None]
            by_fixed = weights * (gaps**2).sum(axis=1, keepdims=True)
            by_information = by_fixed, factor * by_fixed
            weights = weights * (fixed.information + factor * moving.information)
        half = weights * gaps
        return _Terms(shape, fixed, moving, half + half, weights, float(np.vdot(half, gaps)), by_information)


@dataclass(slots=True)
class _Terms:
    """One shape's part of the loss, with its derivatives by the gaps and by each side's information."""

    shape: Shape
    fixed: Traces
    moving: Traces
    by_gap: Floats
    weights: Floats
    loss: float
    by_information: tuple[Floats, Floats] | None = None


class Gaps:
    """The criterion at some moving values."""

    def __init__(self, criterion: Criterion, terms: list[_Terms]) -> None:
        self._criterion, self._terms = criterion, terms
        self.loss = sum(term.loss for term in terms)
        self.by_moving = np.empty(len(criterion.layout))
        for term in terms:
            gradient = term.moving.gradient(term.by_gap)
            if term.by_information:
                gradient += term.moving.information_gradient(term.by_information[1])
            self.by_moving[term.shape.rows] = gradient

    @property
    def by_fixed(self) -> Floats:
        by_fixed = np.empty(len(self._criterion.layout))
        for term in self._terms:
            gradient = -term.fixed.gradient(term.by_gap)
            if term.by_information:
                gradient += term.fixed.information_gradient(term.by_information[0])
            by_fixed[term.shape.rows] = gradient
        return by_fixed

    @property
    def by_log_factors(self) -> Floats:
        """The derivative by the log of each item's information factor."""
        result = np.zeros(self._criterion.layout.count)
        for term in self._terms:
            if term.by_information:
                result[term.shape.items] = (term.by_information[1] * term.moving.information).sum(axis=(1, 2))
        return result

    @property
    def curvature(self) -> Floats:
        """(F, Q): the Gauss-Newton second derivative by a shift of a form's moving curves at one node."""
        criterion = self._criterion
        if criterion.method is Method.STOCKING_LORD:
            return 2 * criterion.weights * criterion.form_totals([t.moving.slopes for t in self._terms]) ** 2
        curvature = np.zeros((len(criterion.forms), len(criterion.nodes)))
        for term in self._terms:
            members = criterion.forms[:, term.shape.items] > 0
            curvature += members @ (term.weights * term.moving.slopes**2).sum(axis=1)
        return 2 * curvature
