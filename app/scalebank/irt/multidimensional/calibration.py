"""Marginal maximum likelihood for a confirmatory model. Means are 0, variances 1, and correlations free."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from scalebank import limits
from scalebank.errors import Refusal, listing
from scalebank.irt.arrays import Flags, Floats, Progress, stage
from scalebank.irt.calibration import MAX_CYCLES, TOLERANCE, LogNormal, Priors, Problem, SetAside, Weighting
from scalebank.irt.calibration.ascent import Summit, ascend
from scalebank.irt.calibration.calibrator import default_scale, sample_names
from scalebank.irt.calibration.covariance import MOST_INFLATION
from scalebank.irt.calibration.plan import Plan, make_plan
from scalebank.irt.calibration.priors import check_priors
from scalebank.irt.calibration.problems import RUNAWAY_SLOPE
from scalebank.irt.frames import as_responses
from scalebank.irt.items import Design, Model
from scalebank.irt.multidimensional.likelihood import LEAST_EIGENVALUE, Layout, Point, Surface
from scalebank.irt.multidimensional.parameters import DIMENSIONS, Item, Parameters, Population, with_values
from scalebank.irt.uncertainty import Uncertainty

_NO_PRIORS = Priors(guessing=None)


@dataclass(frozen=True, eq=False, kw_only=True)
class Calibration(Parameters):
    converged: bool
    covariance_valid: bool | None  # None when it was not computed
    log_likelihood: float
    n_persons: int
    n_parameters: int
    cycles: int
    nodes: int
    priors: Priors
    set_aside: tuple[SetAside, ...]
    problems: tuple[Problem, ...]

    @property
    def aic(self) -> float:
        return 2 * (self.n_parameters - self.log_likelihood)

    @property
    def bic(self) -> float:
        return self.aic + (math.log(self.n_persons) - 2) * self.n_parameters


def calibrate(
    responses: object,
    *,
    loads: Mapping[str, Sequence[bool | int]],
    items: Sequence[str] | None = None,
    model: Model | str = Model.TWO_PL,
    designs: Iterable[Design] = (),
    priors: Priors = _NO_PRIORS,
    covariance: bool = True,
    scale: str | None = None,
    weighting: Weighting = "sampling",
    tolerance: float = TOLERANCE,
    max_cycles: int = MAX_CYCLES,
    samples: Iterable[str] = (),
    progress: Progress | None = None,
) -> Calibration:
    """`loads` gives each item a 1 for each dimension that it measures and a 0 for each other.

    Items are `2pl` or `grm`. The other options are those of a calibration in one dimension.
    """
    data = as_responses(responses, items, known=loads)
    samples = sample_names(samples, data, weighting)
    limits.check(len(data.items), limits.MULTIDIMENSIONAL_ITEMS, "items in several dimensions")
    plan = make_plan(data, Model(model), designs, None, None, weighting)
    _check_supported(plan, priors)
    pattern, (sample,) = _pattern(plan, loads), plan.samples
    first = _first_guess(plan, pattern)
    weights = None if plan.weights is None else plan.weights[sample.rows]
    layout = Layout(first, pattern)
    start = np.concatenate([item.values for item in first])[layout.free]
    start = np.append(start, np.full(math.comb(layout.dimensions, 2), 0.3))
    surface, share = Surface(layout, sample.patterns, weights, priors, start), 0.7 if covariance else 1.0
    summit = ascend(surface, start, tolerance, max_cycles, stage(progress, 0, share))
    x, report = summit.point.x, stage(progress, share, 1)
    loadings = _loadings(surface, summit.point, plan.sandwich, report) if covariance else None
    scale = scale or default_scale(plan.items, x)
    estimates = with_values(first, layout.values(x))
    population = Population(np.zeros(layout.dimensions), layout.correlations(x))
    unknown = Uncertainty.unknown(
        len(layout.free) + len(population.values), f"no_covariance:{scale}", f"'{scale}' has no covariance."
    )
    return Calibration(
        scale=scale,
        items=estimates,
        population=population,
        uncertainty=unknown if loadings is None else Uncertainty.of(loadings, samples=samples),
        converged=summit.converged,
        covariance_valid=loadings is not None if covariance else None,
        log_likelihood=summit.point.log_likelihood,
        n_persons=len(sample.rows) if weights is None else max(1, round(weights.sum())),
        n_parameters=len(x),
        cycles=summit.cycles,
        nodes=len(surface.nodes.log_weights),
        priors=Priors(slope=priors.slope, intercept=priors.intercept, guessing=None),
        set_aside=plan.set_aside,
        problems=(
            *_fit_problems(surface, summit, covariance and loadings is None),
            *_item_problems(estimates),
        ),
    )


def _check_supported(plan: Plan, priors: Priors) -> None:
    check_priors(priors)
    if other := [item.item for item in plan.items if item.model not in (Model.TWO_PL, Model.GRM)]:
        raise Refusal(
            "model_mismatch", f"In several dimensions items are 2pl or grm. Change {listing(other)}."
        )
    if len(plan.samples) > 1:
        raise Refusal(
            "one_group_only",
            "A calibration in several dimensions takes one group. Calibrate each group alone, and link them.",
        )
    if isinstance(priors.slope, LogNormal):
        raise Refusal("invalid_prior", "In several dimensions the prior on slopes must be normal.")


def _pattern(plan: Plan, loads: Mapping[str, Sequence[bool | int]]) -> Flags:
    """The free slopes (items, D), once it is sure that they fix the axes (Joreskog, 1969)."""
    names = [item.item for item in plan.items]
    if absent := [name for name in names if not any(loads.get(name, ()))]:
        raise Refusal("invalid_design", f"Say which dimensions {listing(absent)} measures, or leave it out.")
    sizes = {len(loads[name]) for name in names}
    if len(sizes) > 1 or not sizes <= set(DIMENSIONS) or any({*loads[name]} - {0, 1} for name in names):
        raise Refusal("invalid_design", "Give every item a 0 or a 1 for each of two or three dimensions.")
    pattern = np.array([loads[name] for name in names], bool)
    generic = pattern * np.random.default_rng(0).uniform(1, 2, pattern.shape)
    for k, measures in enumerate(pattern.T):
        if (
            measures.sum() < 2
            or measures.all()
            or np.linalg.matrix_rank(generic[~measures]) < len(pattern.T) - 1
        ):
            raise Refusal(
                "not_identified",
                f"The loadings do not fix dimension {k + 1}. It needs two items or more, and the items that "
                "do not load on it must tell the others apart. Give each dimension items of its own.",
            )
    return pattern


def _first_guess(plan: Plan, pattern: Flags) -> list[Item]:
    """Usual slopes, and the intercepts at which they give about the proportions seen."""
    (sample,), items = plan.samples, []
    tallies = np.split(sample.counts + 0.25, sample.patterns.offsets[1:-1])
    for item, measures, counts in zip(plan.items, pattern, tallies, strict=True):
        above = 1 - counts.cumsum()[:-1] / counts.sum()
        slopes, intercepts = 1.3 * measures / measures.sum() ** 0.7, 1.25 * np.log(above / (1 - above))
        items.append(Item(item.item, tuple(slopes), tuple(intercepts), item.first_code, item.categories))
    return items


def _loadings(surface: Surface, point: Point, sandwich: bool, progress: Progress | None) -> Floats | None:
    """G, with G G' the covariance of `Parameters.values`, if the information is positive definite."""
    layout, (information, outer) = surface.layout, surface.observed_information(point, sandwich, progress)
    curvatures, axes = np.linalg.eigh(information)
    if curvatures[0] <= 0:
        return None
    root = axes / np.sqrt(curvatures)
    with_theta_known = np.linalg.pinv(surface.complete_information(point)).diagonal()
    if ((root**2).sum(axis=1) > MOST_INFLATION * with_theta_known).any():
        return None
    if outer is not None:
        spread, axes = np.linalg.eigh(root.T @ outer @ root)
        root = root @ axes * np.sqrt(spread.clip(0))
    rows, columns = np.tril_indices(layout.dimensions)
    estimated = np.concatenate([layout.free, np.zeros(layout.dimensions, bool), rows != columns])
    loadings = np.zeros((len(estimated), len(root)))
    loadings[estimated] = root
    return loadings


def _fit_problems(surface: Surface, summit: Summit[Point], singular: bool) -> Iterator[Problem]:
    least = np.linalg.eigvalsh(surface.layout.correlations(summit.point.x))[0]
    found = {}
    if not summit.converged:
        found["not_converged"] = (
            f"The fit had not settled after {summit.cycles} cycles. Refit with weak priors, or allow more."
        )
    if least < LEAST_EIGENVALUE:
        found["dimensions_not_distinct"] = (
            "The correlations ran to their limit: the responses show fewer dimensions. Use fewer."
        )
    if singular:
        found["invalid_covariance"] = (
            "The information matrix is not positive definite, so there are no standard errors. "
            "Give each dimension more items of its own, refit with weak priors, or add responses."
        )
    if surface.nodes.coarse:
        found["grid_too_coarse"] = (
            "The test measures too precisely for the grid that fits in memory. Calibrate its parts apart."
        )
    return (Problem(code, (), message, blocking=True) for code, message in found.items())


def _item_problems(items: Sequence[Item]) -> Iterator[Problem]:
    for item in items:
        name = item.item
        if max(map(abs, item.a)) > RUNAWAY_SLOPE:
            message = f"The responses do not pin down item '{name}'. Refit with weak priors, or leave it out."
            yield Problem("runaway_item", (name,), message, blocking=True)
        if max(item.a) <= 0:
            message = f"Item '{name}' has no positive slope. That is likely a keying error. Check its key."
            yield Problem("negative_slope", (name,), message, blocking=False)
        if unobserved := item.coding.unobserved:
            message = f"Nobody chose {listing(unobserved)} on item '{name}'. Declare a merge, and refit."
            yield Problem("unobserved_category", (name,), message, blocking=True)
