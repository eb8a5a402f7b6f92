"""From responses to a `Calibration`."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from scalebank.errors import Refusal
from scalebank.irt.arrays import Floats, Progress, stage
from scalebank.irt.calibration import problems
from scalebank.irt.calibration.ascent import MAX_CYCLES, TOLERANCE, Summit, ascend
from scalebank.irt.calibration.covariance import Covariance, Singular, estimate_covariance
from scalebank.irt.calibration.grid import Grid
from scalebank.irt.calibration.layout import Layout
from scalebank.irt.calibration.likelihood import Likelihood, Point
from scalebank.irt.calibration.plan import Weighting, make_plan
from scalebank.irt.calibration.priors import Priors, check_priors
from scalebank.irt.calibration.result import Calibration, Problem
from scalebank.irt.calibration.starts import cold_start, warm_start
from scalebank.irt.calibration.surface import AdaptiveSurface
from scalebank.irt.frames import as_responses
from scalebank.irt.identity import compute_key
from scalebank.irt.items import Design, Item, Model
from scalebank.irt.parameters import Group, Parameters
from scalebank.irt.responses import Responses
from scalebank.irt.uncertainty import Uncertainty

_DEFAULT_PRIORS = Priors()


def calibrate(
    responses: object,
    *,
    items: Sequence[str] | None = None,
    model: Model | str = Model.TWO_PL,
    designs: Iterable[Design] = (),
    fixed: Parameters | None = None,
    priors: Priors = _DEFAULT_PRIORS,
    covariance: bool = True,
    scale: str | None = None,
    groups: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    weighting: Weighting = "sampling",
    reference_group: str | None = None,
    grid: Grid | int | None = None,
    tolerance: float = TOLERANCE,
    max_cycles: int = MAX_CYCLES,
    start: Parameters | None = None,
    samples: Iterable[str] = (),
    progress: Progress | None = None,
) -> Calibration:
    """Estimate item parameters by marginal maximum likelihood.

    `responses` is `Responses`, an array with NaN for missing, or a pandas or polars frame. `model` is for
    the items whose design names none. With groups the calibration is concurrent, and `reference_group`
    (by default the first by name) is N(0, 1). With `fixed`, its items keep their values and set the metric.

    Sampling weights are scaled to a mean of 1 and give a sandwich covariance; frequency weights count
    persons. Without `grid`, one is chosen to suit the test. `samples` names the sets of persons, so that two
    calibrations that share one are never taken for independent. By default the responses name their own.
    """
    designs = list(designs)
    known = {*(design.item for design in designs), *(fixed.by_name if fixed else ())}
    calibrator = Calibrator(
        as_responses(responses, items, groups, weights, known=known),
        model=model,
        designs=designs,
        fixed=fixed,
        priors=priors,
        weighting=weighting,
        reference_group=reference_group,
    )
    return calibrator.fit(
        covariance=covariance,
        scale=scale,
        grid=grid,
        tolerance=tolerance,
        max_cycles=max_cycles,
        start=start,
        samples=samples,
        progress=progress,
    )


class Calibrator:
    """Responses prepared once for any number of fits. The options are those of `calibrate`."""

    def __init__(
        self,
        responses: Responses,
        *,
        model: Model | str = Model.TWO_PL,
        designs: Iterable[Design] = (),
        fixed: Parameters | None = None,
        priors: Priors = _DEFAULT_PRIORS,
        weighting: Weighting = "sampling",
        reference_group: str | None = None,
    ) -> None:
        check_priors(priors)
        self.plan = make_plan(responses, Model(model), designs, fixed, reference_group, weighting)
        self.layout = layout = Layout(self.plan, priors, fixed)
        self.priors = Priors(
            slope=priors.slope if layout.estimated[layout.slopes].any() else None,
            intercept=priors.intercept if layout.estimated[layout.intercepts].any() else None,
            guessing=priors.guessing if layout.estimated[layout.guesses].any() else None,
        )
        self._fixed_error = fixed.uncertainty.take(fixed.rows(self.plan.fixed)) if fixed else Uncertainty(0)
        self._reference = fixed.prior if fixed else None
        self._responses, self._weighting, self._reference_group = responses, weighting, reference_group
        self._names = {item.item for item in self.plan.items}
        self._cold, self._cold_is_informed = cold_start(layout, self.plan)

    def fit(
        self,
        *,
        covariance: bool = True,
        scale: str | None = None,
        grid: Grid | int | None = None,
        tolerance: float = TOLERANCE,
        max_cycles: int = MAX_CYCLES,
        start: Parameters | None = None,
        samples: Iterable[str] = (),
        progress: Progress | None = None,
        resample: Floats | None = None,
    ) -> Calibration:
        """`resample` multiplies each person's weight, for a bootstrap. It changes no item's categories."""
        likelihood = self.likelihood(resample)
        x = self._cold if start is None else warm_start(self.layout, self.plan, self._cold, start)
        surface = AdaptiveSurface(likelihood, self.plan, x, self._working_grid(grid), tolerance)
        if not self._cold_is_informed and not (start and start.by_name.keys() >= self._names):
            x = _order_items(surface, x, stage(progress, 0, 0))
        share = 0.5 if covariance else 1.0
        summit = ascend(surface, x, tolerance, max_cycles, stage(progress, 0, share))
        error = None
        if covariance:
            report = stage(progress, share, 1)
            error = estimate_covariance(
                likelihood, summit.point, self._fixed_error, self.plan.sandwich, report
            )
        if progress:
            progress(1.0)
        found = list(problems.fit_problems(self.layout, self.plan, summit))
        found += problems.coarse_grid(surface.grid, surface.suitable)
        if resample is not None:
            found += problems.emptied_categories(self.plan, likelihood.weights)
        return self._result(likelihood, summit, error, found, scale, samples)

    def likelihood(self, resample: Floats | None = None) -> Likelihood:
        weights, rows = self.plan.weights, len(self._responses)
        if resample is not None:
            times = np.asarray(resample, float)
            if times.shape != (rows,) or not (times.min() >= 0 and 0 < times.sum() < np.inf):
                raise Refusal("invalid_weight", f"Resample each of the {rows} rows 0 or more times.")
            weights = times if weights is None else times * weights
        by_group = [None if weights is None else weights[sample.rows] for sample in self.plan.samples]
        return Likelihood(self.layout, self.priors, [s.patterns for s in self.plan.samples], by_group)

    def _working_grid(self, grid: Grid | int | None) -> Grid | None:
        if not isinstance(grid, Grid):
            return None if grid is None else Grid(grid)
        origin, unit = self.layout.origin, self.layout.unit
        return Grid(grid.points, (grid.low - origin) / unit, (grid.high - origin) / unit)

    def _result(
        self,
        likelihood: Likelihood,
        summit: Summit[Point],
        error: Covariance | Singular | None,
        found: list[Problem],
        scale: str | None,
        samples: Iterable[str],
    ) -> Calibration:
        layout, plan, point = self.layout, self.plan, summit.point
        values = layout.values(point.x)
        items, groups = self._estimates(values.tolist(), likelihood)
        scale = scale or default_scale(items, values)
        if isinstance(error, Covariance):
            named = sample_names(samples, self._responses, self._weighting)
            own = Uncertainty.of(error.loadings, samples=named)
            uncertainty = own + error.carried
        else:
            reason = "was calibrated without a covariance" if error is None else "has no valid covariance"
            own = uncertainty = Uncertainty.unknown(
                layout.size, f"no_covariance:{scale}", f"'{scale}' {reason}."
            )
        if isinstance(error, Singular):
            found.append(problems.invalid_covariance(layout, plan, error.rows))
        found += problems.item_problems(layout, items, point.x, own.standard_errors)
        origin, unit = layout.origin, layout.unit
        return Calibration(
            scale=scale,
            items=items,
            groups=groups,
            uncertainty=uncertainty,
            reference=self._reference,
            own_uncertainty=own,
            converged=summit.converged and not layout.at_bound(point.x),
            covariance_valid=None if error is None else isinstance(error, Covariance),
            log_likelihood=point.log_likelihood,
            log_prior=point.log_prior,
            n_persons=max(1, round(math.fsum(group.persons for group in groups))),
            n_parameters=int(layout.estimated.sum()),
            cycles=summit.cycles,
            grid=Grid(point.grid.points, origin + unit * point.grid.low, origin + unit * point.grid.high),
            priors=self.priors,
            weighting=None if plan.weights is None else self._weighting,
            reference_group=None if self._reference_group is None else str(self._reference_group),
            fixed=plan.fixed,
            set_aside=plan.set_aside,
            problems=tuple(found),
        )

    def _estimates(
        self, values: list[float], likelihood: Likelihood
    ) -> tuple[tuple[Item, ...], tuple[Group, ...]]:
        items = []
        for row, item in zip(self.layout.slopes.tolist(), self.plan.items, strict=True):
            end = row + 1 + len(item.b)
            b, c = tuple(values[row + 1 : end]), values[end] if item.model is Model.THREE_PL else 0.0
            items.append(Item(item.item, item.model, values[row], b, c, item.first_code, item.categories))
        groups = []
        for row, sample, weights in zip(
            self.layout.means, self.plan.samples, likelihood.weights, strict=True
        ):
            persons = len(sample.rows) if weights is None else weights.sum()
            groups.append(Group(sample.group, values[row], values[row + 1], float(persons)))
        return tuple(items), tuple(groups)


def _order_items(surface: AdaptiveSurface, x: Floats, progress: Progress | None) -> Floats:
    """A rough fit with the slopes held.

    In an adaptive test every item is answered about half right. Free slopes would then turn negative before
    the items' difficulties had spread out, and end at a false maximum.
    """
    surface.slopes_move = False
    ordered = ascend(surface, x, 0.05, 25, progress).point.x
    surface.slopes_move = True
    return ordered


def sample_names(given: Iterable[str], responses: Responses, weighting: Weighting) -> list[str]:
    names = [given] if isinstance(given, str) else list(given)
    return names or [responses.sample_name(weighting == "frequency")]


def default_scale(items: Sequence[Item], values: Floats) -> str:
    """A name that differs between calibrations, so that one's transformation is refused for another."""
    key = compute_key([item.item for item in items], suffix=values.tobytes())
    return f"calibration-{key[:10]}"
