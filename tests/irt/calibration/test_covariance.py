"""The covariance, against numerical derivatives and repeated samples."""

from dataclasses import replace

import numpy as np
import pytest

from scalebank import irt
from scalebank.irt.calibration import louis
from scalebank.irt.calibration.covariance import observed_information
from scalebank.irt.frames import as_responses
from tests.irt.calibration.simulated import codes, make_test
from tests.irt.linking.cases import nudged

EVERY_MODEL = ["rasch", "1pl", "1pl", "2pl", "3pl", "grm", "gpcm", "pcm"]
TIGHT = {"tolerance": 1e-9, "grid": irt.Grid(61, -7, 7)}


@pytest.mark.parametrize("missing", [0, 0.3, 0.8])
@pytest.mark.parametrize(
    "priors",
    [irt.Priors.weak(), irt.Priors(slope=irt.LogNormal(0, 0.5), guessing=irt.LogitNormal(-1.4, 0.5))],
)
def test_gradient_and_information_are_the_objectives_derivatives(missing, priors, monkeypatch):
    monkeypatch.setattr(louis, "_CHUNK", 1)
    _, array, options = make_test(EVERY_MODEL, 400)
    rng = np.random.default_rng(1)
    array[rng.random(array.shape) < missing] = np.nan
    responses = as_responses(array, options["items"], np.arange(400) % 2, rng.uniform(0.5, 2, 400))
    calibrator = irt.Calibrator(responses, designs=options["designs"], priors=priors)
    layout, likelihood, grid = calibrator.layout, calibrator.likelihood(), irt.Grid(15, -3, 4)
    x = layout.vector(calibrator.fit(covariance=False, max_cycles=2).values)
    point = likelihood.at(x, grid)
    pairs = [(likelihood.at(x + h, grid), likelihood.at(x - h, grid)) for h in 1e-5 * np.eye(len(x))]
    assert point.gradient == pytest.approx([(up.value - down.value) / 2e-5 for up, down in pairs], abs=1e-5)
    hessian = np.array([(up.gradient - down.gradient) / 2e-5 for up, down in pairs])
    assert observed_information(likelihood, point, np.arange(len(x)))[0] == pytest.approx(-hessian, abs=1e-3)


def test_the_error_of_fixed_values_is_carried_by_the_estimates_derivative():
    items, array, options = make_test([*EVERY_MODEL, *EVERY_MODEL], 800, mean=0.4)
    rescale = irt.Transformation(source="old", target="bank", A=10, B=50)
    anchors = [items[i] for i in (0, 1, 3, 4, 5, 6)]
    exact = rescale.parameters(irt.Parameters.of(anchors, scale="old", exact=True))
    direction = np.append(np.random.default_rng(2).normal(0, 0.02, len(exact.values) - 2), [0, 0])

    def fit_at(step, uncertainty=exact.uncertainty):
        fixed = replace(exact, items=nudged(exact, step * direction), uncertainty=uncertainty)
        return irt.calibrate(array, **options, fixed=fixed, tolerance=1e-9, grid=irt.Grid(61, -20, 120))

    error = irt.Uncertainty.of(direction[:, None])
    fit, (source,) = fit_at(0, error), error.loadings
    derivative = (fit_at(1e-3).values - fit_at(-1e-3).values) / 2e-3
    assert fit.uncertainty.loadings[source][:, 0] == pytest.approx(derivative, abs=1e-4)
    assert fit.own_uncertainty.covariance == pytest.approx(fit_at(0).covariance)
    assert not fit.own_uncertainty.standard_errors[fit.rows(fit.fixed)].any()


def test_fixed_values_of_unknown_error_leave_only_the_samples_own_part_known():
    items, array, options = make_test(["2pl"] * 10, 500)
    fit = irt.calibrate(array, **options, fixed=irt.Parameters.of(items[:4], scale="bank"))
    assert fit.covariance is None
    assert "'bank' has no covariance" in fit.uncertainty.why_unknown
    assert fit.covariance_valid
    assert fit.own_uncertainty.standard_errors[8:].all()


def test_frequency_weights_equal_repeated_rows():
    _, array, options = make_test(EVERY_MODEL, 400)
    times = np.arange(400) % 4
    weighted = irt.calibrate(array, **options, weights=times, weighting="frequency", **TIGHT)
    repeated = irt.calibrate(array.repeat(times, axis=0), **options, **TIGHT)
    assert weighted.values == pytest.approx(repeated.values, abs=1e-6)
    assert weighted.covariance == pytest.approx(repeated.covariance, abs=1e-6)
    assert weighted.bic == pytest.approx(repeated.bic)


def test_the_size_of_sampling_weights_changes_nothing():
    _, array, options = make_test(EVERY_MODEL, 400)
    for weights, same in ((np.full(400, 250), None), (250 * (w := np.linspace(0.2, 3, 400)), w)):
        fit, other = (irt.calibrate(array, **options, weights=each, **TIGHT) for each in (weights, same))
        assert fit.covariance == pytest.approx(other.covariance, abs=1e-6)
        assert fit.bic == pytest.approx(other.bic)


def test_errors_under_unequal_sampling_weights_match_repeated_samples():
    items, _, _ = make_test(["2pl"] * 10, 1)
    rng, weights = np.random.default_rng(3), np.tile([1.0, 1, 1, 9], 500)
    fits = [
        irt.calibrate(irt.simulate(items, rng.normal(size=2000), rng=rng), weights=weights) for _ in range(60)
    ]
    spread = np.std([fit.values[:-2] for fit in fits], axis=0, ddof=1)
    reported = np.mean([fit.uncertainty.standard_errors[:-2] for fit in fits], axis=0)
    assert np.mean(reported / spread) == pytest.approx(1, abs=0.08)  # without the sandwich it is 0.65


@pytest.mark.parametrize("times", [1, 500])
def test_a_converged_fit_with_singular_information_says_so_and_names_the_items(times):
    _, array, options = make_test(["2pl"] * 10, 2000)
    array[:1000, 2:], array[1000:, :2] = np.nan, np.nan  # two items alone cannot tell their slopes apart
    fit = irt.calibrate(array, **options, weights=np.full(2000, times), weighting="frequency")
    assert (fit.converged, fit.covariance_valid, fit.covariance) == (True, False, None)
    assert codes(fit)["invalid_covariance"].items == ("q0", "q1")
    assert codes(fit)["invalid_covariance"].blocking


def test_a_tiny_reference_group_is_not_taken_for_a_singular_matrix():
    _, array, _ = make_test(["2pl"] * 10, 600)
    weights, groups = np.repeat([1, 1000], [100, 500]), np.repeat(["a", "b"], [100, 500])
    assert irt.calibrate(array, groups=groups, weights=weights, weighting="frequency").covariance_valid


def test_a_skipped_covariance_is_unknown_and_not_zero():
    _, array, options = make_test(["2pl"] * 6, 300)
    fit = irt.calibrate(array, **options, covariance=False)
    assert (fit.covariance_valid, fit.covariance, fit.problems) == (None, None, ())


def test_calibrations_of_the_same_persons_are_not_independent():
    _, array, _ = make_test(["2pl"] * 12, 300)
    halves = [irt.calibrate(half, samples=["wave"]) for half in np.hsplit(array, 2)]
    assert "share persons" in (halves[0].uncertainty + halves[1].uncertainty).why_unknown
    assert halves[0].scale != halves[1].scale
