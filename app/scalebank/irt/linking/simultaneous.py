"""Every form's link to one target at once, from all the items that any two forms share.

haberman         least squares on log a_jf = log A_f + log a_j, then on A_f b_jf + B_f = b_j (Haberman, 2009)
mean_mean        the same for B, with A_f = sum_j a_jf / sum_j a_j and a_j = sum_f a_jf / sum_f A_f
haebara,         each form's curves against those of the items' mean linked parameters, on a grid on
stocking_lord    the form's own scale (these three: Battauz, 2017)

Constants are (A, B) of each form but the target, in standard units.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, get_args

import numpy as np

from scalebank import limits
from scalebank.errors import Refusal, listing, repeated
from scalebank.irt.arrays import Flags, Floats
from scalebank.irt.identity import encode_item
from scalebank.irt.linking.criterion import Criterion
from scalebank.irt.linking.entries import Entries
from scalebank.irt.linking.estimator import anchor_source
from scalebank.irt.linking.jackknife import corrected_jackknife, floored, units_of
from scalebank.irt.linking.methods import Fit
from scalebank.irt.linking.noise import Noise
from scalebank.irt.linking.options import DEFAULT, LinkOptions, Method, encode_options
from scalebank.irt.linking.pairs import carry, standard_to_scales, transformation_between
from scalebank.irt.linking.solver import Minimum, Point, inverse_if_definite, minimise
from scalebank.irt.parameters import Parameters
from scalebank.irt.transformation import Transformation
from scalebank.irt.uncertainty import Uncertainty

SimultaneousMethod = Literal["haberman", "mean_mean", "haebara", "stocking_lord"]
SIMULTANEOUS_METHODS: tuple[SimultaneousMethod, ...] = get_args(SimultaneousMethod)


def link_simultaneously(
    forms: Sequence[Parameters],
    *,
    target: str,
    method: SimultaneousMethod = "haebara",
    exclude: Collection[str] = (),
    testlets: Mapping[str, str] | None = None,
    options: LinkOptions = DEFAULT,
) -> dict[str, Transformation]:
    """The transformation to `target` from each other form's scale. `options` give the grid."""
    if method not in SIMULTANEOUS_METHODS:
        raise Refusal(
            "unknown_method", f"Link many forms by {listing(SIMULTANEOUS_METHODS)}, not '{method}'."
        )
    entries = Entries.of(target_first(forms, target, exclude), exclude)
    estimate = _Estimate(entries, method, options, dict(testlets or {}))
    return {side.parameters.scale: estimate.transformation(n) for n, side in enumerate(entries.sides) if n}


def target_first(forms: Sequence[Parameters], target: str, exclude: Collection[str]) -> list[Parameters]:
    """The forms, checked, with the target first and the rest by name."""
    limits.check(len(forms), limits.NETWORK_FORMS, "forms")
    scales = [form.scale for form in forms]
    if twice := repeated(scales):
        raise Refusal("duplicate_scale", f"Two forms are called {listing(twice)}. Give each its own name.")
    if target not in scales:
        raise Refusal("unknown_scale", f"The target '{target}' is not among the forms: {listing(scales)}.")
    if len(forms) < 2:
        raise Refusal("too_few_forms", f"Give at least one form to link to '{target}'.")
    holders = Counter(name for form in forms for name in form.by_name)
    limits.check(sum(count > 1 for count in holders.values()), limits.ANCHORS, "anchors")
    if strangers := sorted(name for name in exclude if holders[name] < 2):
        raise Refusal("unknown_anchor", f"Cannot exclude {listing(strangers)}: no two forms share that.")
    return sorted(forms, key=lambda form: (form.scale != target, form.scale))


@dataclass(frozen=True, eq=False)
class _Estimate:
    entries: Entries
    method: SimultaneousMethod
    options: LinkOptions
    testlets: Mapping[str, str]

    @cached_property
    def whole(self) -> Fit:
        return self._fit(np.ones(self.entries.layout.count, bool), None)

    def _fit(self, used: Flags, near: Minimum | None) -> Fit:
        counted = used[self.entries.layout.owner]
        by_sums = self.method == "mean_mean" and not self.entries.slopes
        log_A, by_values = (_slope_sums if by_sums else _log_slopes)(self.entries, counted, self.method)
        start = _origins(self.entries, used, log_A, by_values)
        if self.method in ("haberman", "mean_mean"):
            return start
        return _curves(self.entries, start, self.options.using(Method(self.method)), near)

    @cached_property
    def anchor_error(self) -> Uncertainty:
        """One source for all the forms: an item is left out of every form at once."""
        entries, units = self.entries, units_of(self.entries.names, self.testlets)
        noise = Noise([side.uncertainty for side in entries.sides])
        refits = (self._fit(units != unit, self.whole.minimum) for unit in np.unique(units))
        try:
            loadings = floored(corrected_jackknife(self.whole, refits, noise.through))
        except Refusal:
            reason = "A form rests on one anchor or testlet, so the anchors' error cannot be estimated."
            return Uncertainty.unknown(
                len(self.whole.constants), "jackknife_failed:simultaneous", reason, "anchors"
            )
        inputs = [
            (side.parameters.scale, sorted(encode_item(item).text for item in side.items))
            for side in entries.sides
        ]
        source = anchor_source([self.method, encode_options(self.options), *inputs])
        return Uncertainty(len(loadings), {source: loadings})

    def _own_anchor_error(self, rows: Floats) -> Uncertainty:
        return self.anchor_error.through(rows)

    def transformation(self, form: int) -> Transformation:
        source, target, slopes = self.entries.sides[form], self.entries.sides[0], self.entries.slopes
        own = np.eye(len(self.whole.constants))[2 * form - 2 : 2 * form]
        rows = standard_to_scales(source, target) @ own
        carried = carry(self.entries.sides, rows @ self.whole.jacobian)
        error = carried.with_anchor_error(partial(self._own_anchor_error, rows))
        ratio = slopes[form] / slopes[0] if slopes else None
        return transformation_between(source, target, own @ self.whole.constants, error, ratio)


def _projection(entries: Entries, rows: Floats) -> Floats:
    """(forms - 1, values): least squares for y = form's effect + item's effect, over the marked values."""
    centred = np.array([entries.averaged(member) for member in entries.membership])
    centred = (entries.membership - centred) * rows
    if (inverse := inverse_if_definite(centred @ centred.T)) is None:
        raise Refusal(
            "no_route",
            f"Some forms have no chain of common items to '{entries.sides[0].parameters.scale}'. "
            "Leave them out.",
        )
    projection: Floats = inverse @ centred
    return projection


def _positive_slopes(entries: Entries, rows: Floats, method: str) -> Floats:
    """The marked values, and 1 for the rest."""
    slopes = np.where(rows, entries.values, 1.0)
    if faulty := sorted({entries.names[entry] for entry in entries.layout.owner[slopes <= 0]}):
        raise Refusal(
            "slope_not_positive",
            f"Simultaneous {method} needs positive slopes, which {listing(faulty)} lack. Exclude them.",
        )
    return slopes


def _log_slopes(entries: Entries, counted: Flags, method: str) -> tuple[Floats, Floats]:
    """log A of each form but the target, and its Jacobian."""
    rows = entries.layout.slope * counted
    slopes, projection = _positive_slopes(entries, rows, method), _projection(entries, rows)
    return projection @ np.log(slopes), projection / slopes


def _slope_sums(entries: Entries, counted: Flags, method: str) -> tuple[Floats, Floats]:
    """The mean-mean equations minimise sum_jf a_jf log(mean_g A_g / A_f), over the forms g with item j."""
    rows = entries.layout.slope * counted
    slopes = rows * entries.values

    def at(log_A: Floats) -> Point:
        A = np.exp(entries.spread(log_A))
        shares = A / entries.averaged(A)
        gradient = entries.summed(shares * entries.averaged(slopes) - slopes)
        return Point(log_A, float(-slopes @ np.log(shares)), gradient, lambda: -rows * np.log(shares))

    minimum = _minimum(at, _log_slopes(entries, counted, method)[0], None, method)
    return minimum.x, minimum.jacobian


def _origins(entries: Entries, used: Flags, log_A: Floats, log_A_by_values: Floats) -> Fit:
    """The constants, given the units: least squares for B."""
    rows = entries.layout.location * used[entries.layout.owner]
    weights = -_projection(entries, rows) * np.exp(entries.spread(log_A))
    by_values = weights + (weights * entries.values) @ entries.membership.T @ log_A_by_values
    A = np.exp(log_A)
    jacobian = _interleaved(A[:, None] * log_A_by_values, by_values)
    return Fit(used, _interleaved(A, weights @ entries.values), jacobian)


def _curves(entries: Entries, start: Fit, options: LinkOptions, near: Minimum | None) -> Fit:
    layout, values = entries.layout, entries.values
    forms = np.zeros((len(entries.sides), layout.count))
    forms[entries.form, layout.owner] = 1
    criterion = Criterion(layout, values, forms * start.used, options)
    first = _interleaved(np.log(start.constants[::2]), start.constants[1::2])
    free = slice(1, None, 2) if entries.slopes else slice(None)

    def completed(x: Floats) -> Floats:
        whole = first.copy()
        whole[free] = x
        return whole

    def at(x: Floats) -> Point:
        log_A, B = map(entries.spread, completed(x).reshape(-1, 2).T)
        factors, shifts = np.exp(layout.power * log_A), B * layout.location
        moving = (entries.pooled(values * factors + shifts) - shifts) / factors
        gaps = criterion.at(moving)
        by_mean = gaps.by_moving / factors
        by_linked = entries.pooled(by_mean)
        by_log_A = layout.power * (by_linked * values * factors - gaps.by_moving * moving)
        by_B = layout.location * (by_linked - by_mean)
        gradient = _interleaved(entries.summed(by_log_A), entries.summed(by_B))
        return Point(x, gaps.loss, gradient[free], lambda: gaps.by_fixed + by_linked * factors)

    minimum = _minimum(at, near.x if near else first[free], near, options.method)
    constants, jacobian = completed(minimum.x), start.jacobian.copy()
    constants[::2] = np.exp(constants[::2])
    jacobian[free] = minimum.jacobian
    if not entries.slopes:
        jacobian[::2] *= constants[::2, None]
    return Fit(start.used, constants, jacobian, minimum)


def _minimum(at: Callable[[Floats], Point], start: Floats, near: Minimum | None, method: str) -> Minimum:
    if minimum := minimise(at, at(start), near.inverse_hessian if near else None):
        return minimum
    raise Refusal(
        "link_not_converged",
        f"The simultaneous {method} criterion has no clear minimum. Link forms in pairs to find why.",
    )


def _interleaved(A: Floats, B: Floats) -> Floats:
    return np.stack([A, B], axis=1).reshape(-1, *A.shape[1:])
