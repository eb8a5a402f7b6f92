"""Hard but ordinary designs, refits, and progress."""

import numpy as np
import pytest

from scalebank import irt
from scalebank.irt import indicator
from scalebank.irt.responses import Long
from tests.irt.calibration.simulated import codes, make_items, make_test
from tests.irt.refusals import refusal


def refined(fit, *arguments, **options):
    margin = (fit.grid.high - fit.grid.low) / 8
    grid = irt.Grid(3 * fit.grid.points, fit.grid.low - margin, fit.grid.high + margin)
    return irt.calibrate(*arguments, **options, grid=grid, tolerance=1e-6, start=fit, covariance=False)


@pytest.mark.parametrize(
    ("models", "persons", "settings"),
    [
        (["2pl"] * 1200, 250, {}),
        (["grm"] * 20, 600, {"slope": 4.5}),
        (["gpcm"] * 5, 1500, {"slope": 2.5}),
        (["3pl"] * 30, 1500, {}),
        (["rasch"] * 30, 300, {"sd": 4}),
        (["pcm"] * 10, 1000, {"sd": 0.25}),
        (["grm"] * 10, 100, {}),
    ],
    ids=["long", "steep", "short and steep", "guessing", "wide", "narrow", "small"],
)
def test_refining_the_default_grid_moves_no_parameter_by_a_thousandth(models, persons, settings):
    _, array, options = make_test(models, persons, **settings)
    fit = irt.calibrate(array, **options, covariance=False)
    finer = refined(fit, array, **options)
    assert fit.converged
    assert fit.cycles < 30
    assert fit.values == pytest.approx(finer.values, abs=1e-3)
    assert fit.log_likelihood == pytest.approx(finer.log_likelihood, abs=0.01)


def test_a_given_grid_that_does_not_suit_the_test_is_reported():
    _, array, options = make_test(["grm"] * 20, 300, slope=3)
    for grid, reported in ((21, True), (irt.Grid(101, -3, 3), True), (121, False)):
        fit = irt.calibrate(array, **options, grid=grid, covariance=False)
        assert ("coarse_grid" in codes(fit)) == reported


def test_groups_far_apart_on_overlapping_forms_are_recovered():
    rng = np.random.default_rng(4)
    items = [irt.Item(f"q{i}", "2pl", 1.5, (b,)) for i, b in enumerate(np.linspace(-2, 8, 50))]
    forms = {
        f"grade{g}": irt.simulate(items[10 * g : 10 * g + 20], rng.normal(2 * g, 1, 1000), rng=rng)
        for g in range(4)
    }
    responses = irt.Responses.concat(forms)
    fit = irt.calibrate(responses)
    assert (fit.converged, fit.problems) == (True, ())
    truth = irt.Parameters.of(items, scale="truth", groups=[irt.Group(mean=2 * g) for g in range(4)])
    assert (np.abs(fit.values - truth.values) <= 4 * fit.uncertainty.standard_errors).all()
    assert fit.values == pytest.approx(refined(fit, responses).values, abs=1e-3)

    last = irt.calibrate(responses, reference_group="grade3", scale="last")
    back = irt.Transformation(source="last", target="first", A=fit.groups[3].sd, B=fit.groups[3].mean)
    assert back.parameters(last).values == pytest.approx(fit.values, abs=2e-3)


def test_an_adaptive_tests_sparse_answers_give_what_a_dense_matrix_would(monkeypatch):
    rng = np.random.default_rng(5)
    items = sorted(make_items(["2pl", "grm"] * 30, rng), key=lambda item: np.mean(item.b))
    first = rng.integers(0, 49, 3000)
    theta = (first - 24) / 30 + rng.normal(0, 0.9, 3000)
    responses = irt.simulate(items, theta, rng=rng, given=first[:, None] + np.arange(12))
    options = {
        "model": "grm",
        "priors": irt.Priors.weak(),
        "tolerance": 1e-7,
        "weights": rng.uniform(1, 3, 3000),
    }
    fit = irt.calibrate(responses, **options)
    rows, columns, values = responses.cells.triples()
    array = np.full((3000, 60), np.nan)
    array[rows, columns] = values
    monkeypatch.setattr(indicator, "is_sparse", lambda *_: False)
    dense = irt.calibrate(array, **options)
    assert isinstance(responses.cells, Long)
    assert fit.values == pytest.approx(dense.values, abs=1e-5)
    assert fit.covariance == pytest.approx(dense.covariance, abs=1e-5)


def test_items_are_recovered_from_an_adaptive_test_in_which_all_look_equally_hard():
    rng, persons = np.random.default_rng(0), np.arange(3000)
    b, theta, guess = np.linspace(-2, 2, 50), rng.normal(size=3000), np.zeros(3000)
    array = np.full((3000, 50), np.nan)
    for step in range(12):
        gap = np.abs(b - guess[:, None]) + rng.uniform(0, 0.5, array.shape)
        chosen = np.where(np.isnan(array), gap, np.inf).argmin(axis=1)
        array[persons, chosen] = right = rng.logistic(size=3000) < 1.5 * (theta - b[chosen])
        guess += (2 * right - 1) * 1.5 / (step + 2.5)
    fit = irt.calibrate(array, covariance=False)
    assert (fit.converged, fit.problems) == (True, ())
    assert np.corrcoef([item.b[0] for item in fit.items], b)[0, 1] > 0.99
    assert np.median([item.a for item in fit.items]) == pytest.approx(1.5, abs=0.2)


def test_without_a_prior_c_may_rest_at_zero():
    _, array, _ = make_test(["2pl"] * 12, 2000)
    fit = irt.calibrate(array, model="3pl", priors=irt.Priors(guessing=None), covariance=False)
    assert (fit.converged, fit.log_prior) == (True, 0)
    assert min(item.c for item in fit.items) < 1e-5
    assert fit.log_likelihood > irt.calibrate(array).log_likelihood


def test_a_resampled_refit_equals_a_calibration_of_the_resampled_rows():
    _, array, options = make_test(["2pl", "grm"] * 5, 500)
    calibrator = irt.Calibrator(irt.Responses.from_array(array, options["items"]), model="grm")
    full, times = calibrator.fit(), np.random.default_rng(6).multinomial(500, np.full(500, 1 / 500))
    refit = calibrator.fit(start=full, resample=times, covariance=False)
    assert refit.values == pytest.approx(irt.calibrate(array.repeat(times, 0), model="grm").values, abs=1e-3)
    assert calibrator.fit(start=full).cycles <= 2


@pytest.mark.parametrize(("column", "code"), [(0, 0), (1, 1), (1, 3)])
def test_a_resample_that_empties_a_category_settles_and_says_so(column, code):
    _, array, options = make_test(["2pl", "grm"] * 5, 500)
    calibrator = irt.Calibrator(irt.Responses.from_array(array, options["items"]), model="grm")
    refit = calibrator.fit(resample=1.0 * (array[:, column] != code), covariance=False)
    assert refit.converged
    assert codes(refit)["emptied_category"].items == (f"q{column}",)


def test_progress_rises_to_one_and_cancels_by_raising():
    _, array, _ = make_test(["2pl"] * 8, 300)
    seen = []
    irt.calibrate(array, progress=seen.append)
    assert seen == sorted(seen)
    assert (seen[0] < 0.2, seen[-1]) == (True, 1)

    def cancel(fraction):
        if fraction > 0.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        irt.calibrate(array, progress=cancel)


@pytest.mark.parametrize("seed", range(25))
def test_any_small_messy_sample_ends_in_a_fit_or_a_named_problem(seed):
    rng = np.random.default_rng(seed)
    _, array, options = make_test(rng.choice(list(irt.Model), rng.integers(3, 15)), 60, seed, slope=2)
    array[rng.random(array.shape) < rng.choice([0, 0.4])] = np.nan
    fit = irt.calibrate(array, **options, groups=np.arange(60) % rng.integers(1, 3), max_cycles=100)
    assert np.isfinite(fit.log_likelihood)
    assert (fit.converged and fit.covariance_valid) or any(problem.blocking for problem in fit.problems)


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (lambda: irt.Normal(0, 0), "invalid_prior"),
        (lambda: irt.Beta(0.5, 2), "invalid_prior"),
        (lambda: irt.Priors(slope=irt.Beta(2, 2)), "invalid_prior"),
        (lambda: irt.Grid(3), "invalid_grid"),
        (lambda: irt.Grid(10**6), "limit_exceeded"),
        (lambda: irt.calibrate(np.eye(3), tolerance=0), "invalid_setting"),
        (lambda: irt.calibrate(np.eye(3), priors=None), "invalid_prior"),
    ],
)
def test_unusable_settings_are_refused(make, code):
    assert refusal(make).code == code


def test_a_lone_name_in_samples_is_not_taken_letter_by_letter():
    rng = np.random.default_rng(1)
    responses = irt.simulate(make_items(["2pl"] * 8, rng), rng.normal(size=500), rng=rng)
    (source,) = irt.calibrate(responses, samples="spring").uncertainty.loadings
    assert source.samples == {"spring"}
