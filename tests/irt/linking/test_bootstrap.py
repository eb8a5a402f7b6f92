from dataclasses import replace

import numpy as np
import pytest

from scalebank import irt
from scalebank.contract.bootstrap import Bootstrap
from scalebank.irt.linking.refitting import Refitter
from scalebank.irt.linking.resampling import Resampler
from tests.irt.linking.cases import constants, items
from tests.irt.refusals import refusal

FORM = items(["2pl"] * 10)


def wave(scale, theta, seed, form=FORM, **options):
    responses = irt.simulate(
        form, theta, rng=seed, persons=[f"{options.get('samples', scale)}{n}" for n in range(len(theta))]
    )
    return responses, irt.calibrate(responses, scale=scale, model=form[0].model, **options)


@pytest.fixture(scope="module")
def waves():
    rng = np.random.default_rng(1)
    return *wave("new", rng.normal(0.4, 1.2, 900), 2), *wave("old", rng.normal(0, 1, 700), 3)


def test_it_agrees_with_the_delta_method(waves):
    ours, new, theirs, old = waves
    link = irt.link(source=new, target=old, exclude=["I00"])
    result = irt.bootstrap(link, source=ours, target=theirs, replicates=150)
    assert constants(result.sampling) == pytest.approx(constants(link.error.sampling), rel=0.15)
    assert result.interval_B.low < link.transformation.B < result.interval_B.high
    assert (Bootstrap.of(result).source, Bootstrap.of(result).failed) == ("new", 0)


def test_a_side_without_responses_is_drawn_from_its_error(waves):
    ours, new, _, old = waves
    link = irt.link(
        source=new, target=irt.Transformation(source="old", target="bank", A=10, B=50).parameters(old)
    )
    result = irt.bootstrap(link, source=ours, replicates=150)
    assert constants(result.sampling) == pytest.approx(constants(link.error.sampling), rel=0.15)


def test_chunks_do_not_matter(waves):
    ours, new, theirs, old = waves
    link, given = irt.link(source=new, target=old), {"source": ours, "target": theirs, "seed": 5}
    chunks = [irt.bootstrap_replicates(link, start=i, stop=j, **given) for i, j in [(7, 20), (0, 7)]]
    assert irt.merge_bootstrap(link.transformation, chunks) == irt.bootstrap(link, replicates=20, **given)


def test_shared_persons_are_resampled_together():
    theta = np.random.default_rng(4).normal(0, 2, 800)
    (ours, new), (theirs, old) = wave("new", theta, 5, samples="p"), wave("old", theta, 6, samples="p")
    link = irt.link(source=new, target=old)
    assert link.error.sampling is None
    together = irt.bootstrap(link, source=ours, target=theirs.take(np.arange(800)[::-1]), replicates=60)
    alone = irt.link(source=irt.calibrate(ours), target=irt.calibrate(theirs)).error.sampling
    assert together.sampling.B < 0.65 * alone.B
    assert refusal(irt.bootstrap, link=link, source=ours).code == "bootstrap_unavailable"


def test_rows_without_identifiers_are_paired_only_if_the_calibrations_share_persons():
    theta = np.sort(np.random.default_rng(4).normal(0, 2, 600))
    ours, theirs = (irt.simulate(FORM, theta, rng=seed) for seed in (5, 6))
    apart, shared = (
        irt.link(source=irt.calibrate(ours, samples="a"), target=irt.calibrate(theirs, samples=sample))
        for sample in "ba"
    )
    independent, paired = (
        irt.bootstrap(link, source=ours, target=theirs, replicates=60).sampling.B for link in (apart, shared)
    )
    assert independent == pytest.approx(apart.error.sampling.B, rel=0.25)
    assert paired < 0.65 * independent


def test_rows_that_count_persons_are_resampled_as_persons(waves):
    ours, new, _, _ = waves
    counted = replace(ours, weights=np.full(len(ours), 9.0))
    new = irt.calibrate(counted, weighting="frequency")
    link = irt.link(source=new, target=irt.Parameters.of(FORM, scale="bank", exact=True))
    result = irt.bootstrap(link, source=counted, replicates=80)
    assert result.sampling.B == pytest.approx(link.error.sampling.B, rel=0.25)


def test_a_rasch_unit_does_not_vary():
    form = items(["rasch"] * 8)
    ours, new = wave("new", np.random.default_rng(7).normal(0.5, 1, 400), 8, form)
    link = irt.link(source=new, target=irt.Parameters.of(form, scale="bank", exact=True))
    result = irt.bootstrap(link, source=ours, replicates=20)
    assert (result.sampling.A, result.correlation) == (0, None)


def test_refusals(waves):
    ours, new, theirs, old = waves
    link = irt.link(source=new, target=old)
    assert refusal(irt.bootstrap, link=link, source=theirs, target=ours).code == "responses_differ"
    unknown = irt.link(source=new, target=irt.Parameters.of(FORM, scale="import"))
    assert "'import' has no covariance" in refusal(irt.bootstrap, link=unknown, source=ours).message
    chunks = [np.ones((50, 2)), np.full((10, 2), np.nan)]
    assert (
        refusal(irt.merge_bootstrap, transformation=link.transformation, chunks=chunks).code
        == "bootstrap_unstable"
    )


@pytest.mark.parametrize("model", ["2pl", "1pl", "rasch", "grm", "3pl"])
def test_a_quick_refit_is_the_resample_s_calibration(model):
    responses, whole = wave("new", np.random.default_rng(1).normal(size=1000), 2, items([model] * 10))
    calibrator, rng = irt.Calibrator(responses, model=model), np.random.default_rng(3)
    refitter, errors = Refitter(calibrator, whole), whole.uncertainty.standard_errors
    gaps = [
        (refitter.values(counts) - calibrator.fit(resample=counts, covariance=False).values) / (errors + 1e-9)
        for counts in rng.multinomial(1000, np.full(1000, 0.001), 5).astype(float)
    ]
    assert np.sqrt(np.mean(np.square(gaps))) < 0.05


def test_an_emptied_category_fails_a_replicate_only_where_its_threshold_counts():
    form = items(["grm"] * 5)
    responses, _ = wave("new", np.random.default_rng(1).normal(size=400), 2, form)
    first = responses.cells.codes[:, 0]
    first[np.flatnonzero(first == 3)[1:]] = 2
    ends = {
        "source": irt.calibrate(responses, model="grm"),
        "target": irt.Parameters.of(form, scale="bank", exact=True),
    }
    curves, moments = (
        np.isnan(
            irt.bootstrap_replicates(irt.link(**ends, method=method), source=responses, stop=12, seed=1)
        ).any()
        for method in ("haebara", "mean_mean")
    )
    assert (curves, moments) == (False, True)


def test_row_numbers_in_files_of_different_lengths_are_no_identifiers():
    def numbered(first, last):
        persons = [str(number) for number in range(first, last + 1)]
        return irt.Responses.from_array(np.zeros((len(persons), 1)), ["q"], persons=persons)

    assert not Resampler.of([numbered(1, 5), numbered(1, 7)], same_persons=False).overlap
    assert Resampler.of([numbered(1, 5), numbered(1, 7)], same_persons=True).overlap
    assert Resampler.of([numbered(1, 5), numbered(3, 9)], same_persons=False).overlap
    assert Resampler.of([numbered(1, 5), numbered(1, 5)], same_persons=False).overlap


@pytest.mark.parametrize("direction", [1, -1])
def test_row_numbers_in_files_that_are_both_sorted_by_score_are_no_identifiers(direction):
    rng = np.random.default_rng(5)
    theta, persons = rng.normal(size=400), [str(number) for number in range(1, 401)]
    first, second = ((rng.logistic(size=(400, 20)) < theta[:, None]).astype(int) for _ in range(2))

    def by_score(codes):
        return np.argsort(direction * codes.sum(axis=1))

    def paired(*arrays):
        names = [f"q{n}" for n in range(20)]
        sides = [irt.Responses.from_array(codes, names, persons=persons) for codes in arrays]
        return Resampler.of(sides, same_persons=False).overlap

    assert not paired(first[by_score(first)], second[by_score(second)])
    assert paired(first[by_score(first)], second[by_score(first)])
    assert paired(first, second)
