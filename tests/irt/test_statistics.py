from dataclasses import replace

import numpy as np
import pytest

from scalebank import irt
from scalebank.irt.responses import MISSING
from tests import reference


def form(model, size=12):
    steps = np.array([-0.8, 0.0, 0.9]) if model in ("grm", "gpcm") else np.zeros(1)
    return [
        irt.Item(f"i{n}", model, 1 + n % 3 / 3, tuple(b + steps))
        for n, b in enumerate(np.linspace(-1, 1, size))
    ]


def sample(items, persons=1000, seed=1, **design):
    rng = np.random.default_rng(seed)
    return irt.simulate(items, rng.normal(size=persons), rng=rng, **design)


def statistics(responses, weighting="sampling", **options):
    fit = irt.calibrate(responses, covariance=False, weighting=weighting, **options)
    return irt.item_statistics(responses, fit)


def test_s_x2_equals_mirts():
    expected, responses = reference.expected("cal_2pl"), reference.responses("cal_2pl")
    fit = irt.calibrate(responses, tolerance=1e-7, grid=irt.Grid(201, -8, 8))
    plain, pooled = (irt.item_statistics(responses, fit, least_expected=least).items for least in (0, 1))
    for record, ours, merged in zip(expected["s_x2"], plain, pooled, strict=True):
        tolerance = expected["tolerance"]["s_x2_uncollapsed_abs"]
        assert ours.s_x2.statistic == pytest.approx(record["statistic_uncollapsed"], abs=tolerance)
        assert ours.s_x2.df == record["df_uncollapsed"]
        if record["df"] == record["df_uncollapsed"]:
            assert merged.s_x2.p == pytest.approx(record["p"], abs=1e-3)
        assert abs(merged.s_x2.df - record["df"]) <= 1


@pytest.mark.parametrize("model", ["2pl", "grm", "gpcm"])
def test_s_x2_rejects_few_items_that_fit(model):
    results = [statistics(sample(form(model), seed=seed), model=model) for seed in range(20)]
    p = np.array([item.s_x2.p for result in results for item in result.items])
    assert 0.01 < (p < 0.05).mean() < 0.1
    assert not any(result.misfit for result in results)


def test_an_item_that_peaks_in_the_middle_misfits():
    rng = np.random.default_rng(2)
    theta = rng.normal(size=2000)
    codes = irt.simulate(form("2pl", 20), theta, rng=rng).cells.codes
    codes[:, 0] = np.abs(theta - 0.3 + rng.normal(0, 0.3, 2000)) < 0.9
    result = statistics(irt.Responses.from_array(codes, [f"i{n}" for n in range(20)]))
    assert result.misfit == ("i0",)
    assert result.items[0].s_x2.p < 1e-9


@pytest.mark.parametrize("share", [1.0, 0.5, 0.2])
def test_counts_means_and_correlations_are_those_of_the_codes(share):
    items = [replace(item, first_code=1) for item in form("grm", 10)]
    items += [replace(item, item=f"b{item.item}", first_code=1) for item in form("2pl", 10)]
    given = np.random.default_rng(3).random((1000, 20)) < share
    responses = sample(items, given=given)
    result = statistics(responses, designs=[irt.Design(i.item, i.model, i.ncat, 1) for i in items])
    codes = np.full(given.shape, MISSING)
    rows, columns, values = responses.cells.triples()
    codes[rows, columns] = values
    points, most = np.where(given, codes - 1, 0), given * [item.ncat - 1 for item in items]
    for i, found in enumerate(result.items):
        assert found.counts == tuple(np.bincount(points[given[:, i], i]))
        assert found.mean == pytest.approx(codes[given[:, i], i].mean())
        rest, possible = (each.sum(axis=1) - each[:, i] for each in (points, most))
        both = given[:, i] & (possible > 0)
        wanted = np.corrcoef(points[both, i], rest[both] / possible[both])[0, 1]
        assert found.item_rest_correlation == pytest.approx(wanted)
        assert 0 < found.rmsd < 0.08
        assert (found.s_x2 is None) == (share < 1)


def test_reliability_is_the_squared_correlation_of_scores_with_theta():
    rng, items = np.random.default_rng(4), form("2pl", 20)
    theta = rng.normal(size=20_000)
    responses = irt.simulate(items, theta, rng=rng)
    scores = irt.score(responses, irt.Parameters.of(items, scale="true"))
    reliability, wanted = statistics(responses).reliability, np.corrcoef(scores.theta, theta)[0, 1] ** 2
    assert reliability.empirical == pytest.approx(wanted, abs=0.006)
    assert reliability.marginal == pytest.approx(wanted, abs=0.015)


def test_frequency_weights_count_as_persons_and_sampling_weights_have_no_s_x2():
    responses = sample(form("2pl"), 400)
    weights = np.arange(400) % 3
    weighted = replace(responses, weights=weights.astype(float))
    repeated = statistics(responses.take(np.repeat(np.arange(400), weights)), tolerance=1e-7, grid=61)
    counted = statistics(weighted, "frequency", tolerance=1e-7, grid=61)
    for ours, theirs in zip(counted.items, repeated.items, strict=True):
        assert ours.s_x2.statistic == pytest.approx(theirs.s_x2.statistic, rel=1e-4)
        assert (ours.mean, ours.rmsd) == pytest.approx((theirs.mean, theirs.rmsd), rel=1e-4)
    assert statistics(weighted).items[0].s_x2 is None


def test_other_responses_than_those_calibrated_are_refused():
    responses = sample(form("2pl"))
    weighted = irt.calibrate(responses, weights=1 + 9 * responses.cells.codes[:, 0])
    with pytest.raises(irt.Refusal, match="calibrated with weights"):
        irt.item_statistics(responses, weighted)
    with pytest.raises(irt.Refusal, match="no item 'i0'"):
        irt.item_statistics(responses.select(responses.items[1:]), weighted)
