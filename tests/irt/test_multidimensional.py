from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from scalebank import irt
from scalebank.irt import multidimensional as multi
from scalebank.irt.multidimensional.likelihood import Layout, Surface
from scalebank.irt.multidimensional.parameters import with_values
from scalebank.irt.patterns import Patterns
from scalebank.irt.uncertainty import Source
from tests import reference
from tests.irt.refusals import refusal

METHODS = ["haebara", "stocking_lord", "least_squares"]
LINKS = [
    pytest.param(name, record, id=f"{name}-{record['method']}")
    for name in reference.cases("link_")
    for record in reference.expected(name).get("multidimensional_links", ())
]
CHANGE = multi.Transformation(source="new", target="old", A=[[1.1, 0.25], [-0.15, 0.9]], B=[0.4, -0.3])


def form(name, scale):
    rows = [row for row in reference.rows(name, "items.csv") if row["form"] == scale]
    items = [multi.Item(row["item"], (row["a1"], row["a2"]), (row["d1"],)) for row in rows]
    return multi.Parameters.of(items, scale=scale)


def mixed(dimensions, size):
    """Each dimension has items of its own; every fifth item loads on all, and every other is graded."""
    items = []
    for n in range(size):
        a = (
            np.full(dimensions, 0.7)
            if n % 5 == 4
            else (1.1 + n % 3 / 4) * np.eye(dimensions)[n // 2 % dimensions]
        )
        items.append(
            multi.Item(f"i{n}", a, np.sin(n) + np.array([1.0, -1.0] if n % 2 else [0.0]), first_code=1)
        )
    return items


def calibrated(items, correlations, persons, rng, **options):
    theta = rng.multivariate_normal(np.zeros(len(correlations)), correlations, persons)
    responses = multi.simulate(items, theta, rng=rng)
    loads = {item.item: [a != 0 for a in item.a] for item in items}
    return multi.calibrate(responses, loads=loads, model="grm", **options), responses, theta


def test_a_calibration_equals_mirts():
    expected, rows = reference.expected("cal_m2pl"), reference.rows("cal_m2pl", "model.csv")
    loads = {row["item"]: (int(row["loads_1"]), int(row["loads_2"])) for row in rows}
    fit, tolerance = multi.calibrate(reference.responses("cal_m2pl"), loads=loads), expected["tolerance"]
    assert (fit.converged, fit.covariance_valid, fit.problems) == (True, True, ())
    assert fit.n_parameters == expected["n_free_parameters"]
    assert fit.log_likelihood == pytest.approx(expected["loglik"], abs=tolerance["loglik_abs"])
    (group,) = expected["groups"]
    values = [v for item in expected["items"] for v in item["a"] + item["d"]] + [
        0,
        0,
        1,
        group["correlation"],
        1,
    ]
    errors = [v or 0 for item in expected["items"] for v in item["se_a"] + item["se_d"]]
    np.testing.assert_allclose(
        fit.values, values, rtol=0, atol=tolerance["slope_intercept_and_group_parameters_abs"]
    )
    wanted = [*errors, 0, 0, 0, group["se_correlation"], 0]
    np.testing.assert_allclose(fit.uncertainty.standard_errors, wanted, rtol=tolerance["se_relative"])


def test_three_dimensions_are_recovered_and_scores_have_honest_errors():
    items, correlations = mixed(3, 15), np.array([[1, 0.6, -0.2], [0.6, 1, 0.3], [-0.2, 0.3, 1]])
    fit, responses, theta = calibrated(items, correlations, 800, np.random.default_rng(1))
    true = multi.Parameters.of(items, scale="true", population=multi.Population(np.zeros(3), correlations))
    errors = fit.uncertainty.standard_errors
    z = (fit.values - true.values)[errors > 0] / errors[errors > 0]
    assert fit.converged
    assert np.abs(z).max() < 3.5
    assert 0.6 < z.std() < 1.3
    scores = multi.score(responses, fit)
    np.testing.assert_allclose(((scores.theta - theta) / scores.se).std(axis=0), 1, atol=0.08)


def test_the_observed_information_is_the_derivative_of_the_gradient():
    items, rng = mixed(3, 6), np.random.default_rng(6)
    patterns = Patterns.of(
        multi.simulate(items, rng.normal(size=(40, 3)), rng=rng), [i.coding for i in items]
    )
    layout = Layout(items, np.array([item.a for item in items]) > 0)
    x = np.append(np.concatenate([item.values for item in items])[layout.free], [0.5, -0.2, 0.3])
    surface = Surface(layout, patterns, None, irt.Priors.weak(), x)
    information, _ = surface.observed_information(surface.at(x, rough=False), False, None)
    step = 1e-3 * rng.normal(size=len(x))
    fall = surface.at(x - step, rough=False).gradient - surface.at(x + step, rough=False).gradient
    np.testing.assert_allclose(information @ step, fall / 2, atol=1e-6)


def test_scores_follow_a_transformation_and_a_person_without_answers_has_none():
    new = multi.Parameters.of(
        mixed(2, 8), scale="new", population=multi.Population([0.2, 0], [[1, 0.5], [0.5, 2]])
    )
    answers = multi.simulate(new.items, np.eye(3, 2), rng=1).cells.codes.astype(float)
    answers[2] = np.nan
    before, after = (multi.score(answers, p, items=list(new.by_name)) for p in (new, CHANGE.parameters(new)))
    np.testing.assert_allclose(after.theta, CHANGE.theta(before.theta), atol=1e-4)
    assert np.isnan(before.theta).tolist() == [[False] * 2, [False] * 2, [True] * 2]


def test_weights_of_two_count_twice_or_leave_the_errors_alone():
    items = mixed(2, 8)
    plain, responses, _ = calibrated(items, np.eye(2), 1500, np.random.default_rng(2))
    doubled, loads = (
        replace(responses, weights=np.full(1500, 2.0)),
        {i.item: np.array(i.a) > 0 for i in items},
    )
    counted, sampled = (
        multi.calibrate(doubled, loads=loads, model="grm", weighting=w) for w in ("frequency", "sampling")
    )
    errors = plain.uncertainty.standard_errors
    np.testing.assert_allclose(counted.uncertainty.standard_errors, errors / 2**0.5, rtol=1e-3)
    np.testing.assert_allclose(sampled.uncertainty.standard_errors, errors, rtol=1e-9)


def test_dimensions_that_are_one_are_reported():
    rng, items = np.random.default_rng(4), mixed(2, 8)
    responses = multi.simulate(items, rng.normal(size=(600, 1)).repeat(2, axis=1), rng=rng)
    fit = multi.calibrate(
        responses, loads={f"i{n}": (n < 4, n >= 4) for n in range(8)}, model="grm", covariance=False
    )
    assert fit.population.covariance[0, 1] > 0.998
    assert [problem.code for problem in fit.problems] == ["dimensions_not_distinct"]


@pytest.mark.parametrize(
    ("loads", "options", "cause"),
    [
        (lambda n: (1, 1), {}, "do not fix dimension 1"),
        (lambda n: (n > 0, n == 0), {}, "do not fix dimension 2"),
        (lambda n: (n % 2, 0), {}, "which dimensions 'I01'"),
        (lambda n: (1, 0, 0, 1), {}, "two or three"),
        (lambda n: (n < 6, n >= 6), {"model": "3pl"}, "2pl or grm"),
    ],
)
def test_a_model_that_cannot_be_fitted_is_refused(loads, options, cause):
    responses = reference.responses("cal_m2pl")
    with pytest.raises(irt.Refusal, match=cause):
        multi.calibrate(
            responses, loads={name: loads(n) for n, name in enumerate(responses.items)}, **options
        )


@pytest.mark.parametrize(("name", "record"), LINKS)
def test_links_equal_the_references(name, record):
    source, target = form(name, record["source"]), form(name, record["target"])
    found = multi.link(
        source=source, target=target, method=record["method"], grid_scale="target"
    ).transformation
    np.testing.assert_allclose(found.A, record["A"], rtol=0, atol=record["tolerance"]["abs"])
    np.testing.assert_allclose(found.B, record["B"], rtol=0, atol=record["tolerance"]["abs"])
    assert (found.error.sampling, found.error.total) == (None, None)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dimensions", [2, 3])
def test_exact_parameters_give_exact_constants(method, dimensions):
    A = np.eye(dimensions) + np.random.default_rng(1).normal(0, 0.2, (dimensions, dimensions))
    change = replace(CHANGE, A=A, B=np.linspace(-0.5, 0.5, dimensions), uncertainty=irt.Uncertainty(0))
    new = multi.Parameters.of(mixed(dimensions, 14), scale="new", exact=True)
    old = change.parameters(new)
    link = multi.link(source=new, target=old, method=method)
    np.testing.assert_allclose(link.transformation.constants, change.constants, atol=1e-7)
    assert max(anchor.gap for anchor in link.anchors) < 1e-7
    theta = np.linspace(-1, 1, dimensions)
    for ours, theirs in zip(new.items, old.items, strict=True):
        assert expit(ours.a @ theta + ours.d) == pytest.approx(
            expit(theirs.a @ change.theta(theta) + theirs.d)
        )


def test_the_default_link_reversed_is_its_inverse():
    new, old = form("link_m2pl", "NEW"), form("link_m2pl", "REF")
    there, back = (multi.link(source=s, target=t).transformation for s, t in ((new, old), (old, new)))
    np.testing.assert_allclose(there.inverse().constants, back.constants, atol=1e-7)
    np.testing.assert_allclose(there.then(back).constants, np.eye(2, 3).ravel(), atol=1e-7)
    assert there.equation.startswith("theta[REF] = [[1.1")
    with pytest.raises(irt.Refusal, match="direction"):
        there.then(there)


def test_errors_cover_noise_in_the_parameters_and_drift_among_the_anchors():
    rng, new = np.random.default_rng(4), multi.Parameters.of(mixed(2, 16), scale="new")

    def noisy(parameters, sd, known):
        items = with_values(parameters.items, parameters.values + rng.normal(0, sd, len(parameters.values)))
        labels = parameters.labels[:-5]
        return replace(parameters, items=items).with_covariance(labels, known**2 * np.eye(len(labels)))

    def z_scores(sd, known, part, times):
        for _ in range(times):
            sides = {"source": noisy(new, sd, known), "target": noisy(CHANGE.parameters(new), sd, known)}
            found = multi.link(**sides).transformation
            yield (found.constants - CHANGE.constants) / part(found.uncertainty).standard_errors

    assert np.std(list(z_scores(0.02, 0.02, lambda u: u.only("sampling"), 25))) == pytest.approx(1, abs=0.2)
    assert np.std(list(z_scores(0.02, 0.005, lambda u: u, 3))) == pytest.approx(1, abs=0.5)


@pytest.mark.parametrize("method", METHODS)
def test_the_error_follows_the_derivative_of_the_constants(method):
    new = multi.Parameters.of(mixed(2, 9), scale="new", exact=True)
    old, directions = CHANGE.parameters(new), np.random.default_rng(5).normal(size=(2, len(new.values)))
    source = Source("both")

    def linked(step):
        sides = [
            replace(
                side,
                items=with_values(side.items, side.values + step * direction),
                uncertainty=irt.Uncertainty(len(direction), {source: direction[:, None]}),
            )
            for side, direction in zip((new, old), directions, strict=True)
        ]
        return multi.link(source=sides[0], target=sides[1], method=method).transformation

    slope = (linked(1e-4).constants - linked(-1e-4).constants) / 2e-4
    np.testing.assert_allclose(linked(0).uncertainty.loadings[source][:, 0], slope, atol=1e-3)


def test_anchors_that_miss_a_dimension_are_refused():
    new = multi.Parameters.of(mixed(2, 14), scale="new")
    with pytest.raises(irt.Refusal, match="measure every dimension"):
        multi.link(source=new, target=CHANGE.parameters(new), exclude=[i.item for i in new.items if i.a[1]])


@pytest.mark.parametrize(("dimensions", "b"), [(2, 6.0), (3, 3.0)])
def test_uncorrelated_dimensions_score_as_each_does_alone_however_extreme(dimensions, b):
    items = [multi.Item(f"i{n}", 2 * np.eye(dimensions)[n // 6], (-2 * b,)) for n in range(6 * dimensions)]
    names, answers = [item.item for item in items], np.repeat([[1], [0], [1]], len(items), axis=1)
    scores = multi.score(answers, multi.Parameters.of(items, scale="s"), items=names)
    plain = irt.Parameters.of([irt.Item(n, "2pl", 2, (b,)) for n in names], scale="s", groups=[irt.Group()])
    alone = irt.score(answers[:, :6], plain, items=names[:6])
    assert np.allclose(scores.theta, alone.theta[:, None], atol=1e-3)
    assert np.allclose(scores.se, alone.se[:, None], atol=1e-3)


def test_unnamed_calibrations_are_on_different_scales():
    old, new = (calibrated(mixed(2, 12), np.eye(2), 400, np.random.default_rng(n))[0] for n in (1, 2))
    with pytest.raises(irt.Refusal, match="cannot be applied"):
        multi.link(source=new, target=old).transformation.parameters(old)


@pytest.mark.parametrize(
    ("setting", "code"),
    [
        ({"weighting": "survey"}, "invalid_setting"),
        ({"tolerance": 0}, "invalid_setting"),
        ({"priors": None}, "invalid_prior"),
    ],
)
def test_settings_are_checked_as_in_one_dimension(setting, code):
    assert refusal(calibrated, mixed(2, 12), np.eye(2), 100, np.random.default_rng(1), **setting).code == code
