"""Common persons, equivalent groups, and runs that are on the target's scale by construction."""

from dataclasses import replace

import numpy as np
import pytest

from scalebank import irt
from scalebank.contract.link import Link
from tests.irt.linking.cases import constants, items, seen
from tests.irt.refusals import refusal

OURS, THEIRS = items(["2pl"] * 8 + ["grm"], prefix="S"), items(["2pl"] * 16, seed=1, prefix="T")


def answers(form, theta, seed, first=0):
    return irt.simulate(form, theta, rng=seed, persons=[f"p{first + n}" for n in range(len(theta))])


def linked(design, ours, theirs, target=None):
    target = target or seen(THEIRS, "old")
    return design(
        source=seen(OURS, "new", 1.3, -0.5), target=target, source_responses=ours, target_responses=theirs
    )


@pytest.mark.parametrize("design", [irt.link_persons, irt.link_groups], ids=["persons", "groups"])
def test_latent_moments_recover_the_link_within_its_error(design):
    standardised = []
    for seed in range(60):
        one, other = np.random.default_rng(seed).normal(0.3, 1.1, (2, 500))
        second = answers(THEIRS, one if design is irt.link_persons else other, [seed, 1])
        link = linked(design, answers(OURS, one, [seed, 2]), second)
        standardised.append(
            np.subtract(constants(link.transformation), (1.3, -0.5)) / constants(link.error.total)
        )
    assert np.mean(standardised, axis=0) == pytest.approx([0, 0], abs=0.35)
    assert np.std(standardised, axis=0) == pytest.approx([1, 1], abs=0.25)
    assert [advice.code for advice in Link.of(link).advice] == ["no_anchor_check"]


def test_persons_are_matched_by_identifier():
    theta = np.random.default_rng(0).normal(size=600)
    ours, theirs = answers(OURS, theta[:500], 1), answers(THEIRS, theta[200:], 2, first=200)
    link = linked(irt.link_persons, ours, theirs)
    assert (
        linked(irt.link_persons, ours.take(np.arange(499, 199, -1)), theirs).transformation
        == link.transformation
    )
    strangers = answers(THEIRS, theta[::-1], 2)
    assert refusal(linked, design=irt.link_persons, ours=ours, theirs=strangers).code == "persons_unrelated"
    few = ours.take(np.arange(210))
    assert refusal(linked, design=irt.link_persons, ours=few, theirs=theirs).code == "too_few_persons"


@pytest.mark.parametrize("design", [irt.link_persons, irt.link_groups], ids=["persons", "groups"])
def test_person_with_weight_zero_is_left_out_even_with_a_code_that_has_no_category(design):
    theta = np.random.default_rng(0).normal(size=300)
    source, target = answers(OURS, theta, 1), answers(THEIRS, theta, 2)
    codes, weights = source.cells.codes.copy(), np.ones(300)
    codes[0, 0], weights[0] = 8, 0
    weighted_source = irt.Responses.from_array(codes, source.items, persons=source.persons, weights=weights)
    expected = linked(design, source.take(np.arange(1, 300)), target)
    actual = linked(design, weighted_source, target)
    assert constants(actual.transformation) == pytest.approx(constants(expected.transformation))
    assert constants(actual.error.total) == pytest.approx(constants(expected.error.total))


def test_the_error_of_the_target_s_own_link_is_carried():
    theta = np.random.default_rng(0).normal(size=2000)
    error = irt.Uncertainty.from_covariance(np.diag([0, 0.3**2]), "anchors")
    bank = irt.Transformation(source="old", target="bank", A=1, B=0, uncertainty=error).parameters(
        seen(THEIRS, "old")
    )
    link = linked(irt.link_groups, answers(OURS, theta, 1), answers(THEIRS, theta, 2), bank)
    assert link.error.anchors.B == pytest.approx(0.3, rel=1e-3)


def test_two_standardised_calibrations_still_have_the_error_of_their_moments():
    theta = np.random.default_rng(0).normal(size=1000)
    responses = {
        "source_responses": answers(OURS[:8], theta, 1),
        "target_responses": answers(THEIRS, theta, 2),
    }
    source, target = (irt.calibrate(each, samples=["wave"]) for each in responses.values())
    groups, persons = (
        design(source=source, target=target, **responses) for design in (irt.link_groups, irt.link_persons)
    )
    assert constants(groups.transformation) == constants(persons.transformation) == (1, 0)
    assert persons.error.total.B < np.sqrt(2 / 1000) < groups.error.total.B < 0.06


def as_patterns(responses):
    _, rows, counts = np.unique(responses.cells.codes, axis=0, return_index=True, return_counts=True)
    return replace(responses.take(rows), weights=counts.astype(float))


def with_blank_rows(responses):
    return irt.Responses.from_array(
        np.vstack([responses.cells.codes, np.full((99, 6), np.nan)]), responses.items
    )


@pytest.mark.parametrize(
    ("rewritten", "weighting"),
    [
        (lambda responses: replace(responses, weights=np.full(1000, 50.0)), "sampling"),
        (as_patterns, "frequency"),
        (with_blank_rows, "sampling"),
    ],
    ids=["weights", "frequencies", "blanks"],
)
def test_the_error_does_not_depend_on_how_the_same_groups_are_written(rewritten, weighting):
    def error(ours, theirs):
        source, target = (irt.calibrate(each, weighting=weighting) for each in (ours, theirs))
        link = irt.link_groups(source=source, target=target, source_responses=ours, target_responses=theirs)
        return constants(link.error.total)

    one, other = np.random.default_rng(0).normal(size=(2, 1000))
    plain = answers(OURS[:6], one, 1), answers(THEIRS[:6], other, 2)
    assert error(*map(rewritten, plain)) == pytest.approx(error(*plain), rel=1e-3)


@pytest.fixture(scope="module")
def wave():
    form = [replace(item, b=(item.b[0] + 0.8 * (item.item == "T02"),)) for item in THEIRS]
    responses = answers(form, np.random.default_rng(3).normal(0.5, 1.2, 2000), 4)
    return responses, irt.calibrate(responses, scale="free"), seen(THEIRS[:10], "bank", sd=0.04)


def test_a_fixed_run_is_an_identity_with_the_free_run_s_flags_and_an_honest_error(wave):
    responses, free, bank = wave
    run = irt.calibrate(responses, fixed=bank, scale="new")
    link, separate = irt.link_joint(source=run, free=free, target=bank), irt.link(source=free, target=bank)
    assert link.transformation == irt.Transformation(source="new", target="bank", A=1, B=0)
    assert link.flagged == separate.flagged == ("T02",)
    assert link.error.total.B == pytest.approx(separate.error.total.B, rel=0.2)
    assert constants(link.methods["haebara"]) == pytest.approx((1, 0), abs=0.04)
    assert link.parameters.items == run.items
    assert link.parameters.uncertainty.only("sampling").covariance == pytest.approx(run.covariance)
    assert Link.of(link).design == "joint_calibration"


def test_a_concurrent_run_takes_its_error_from_the_new_group(wave):
    responses, free, _ = wave
    base = answers(THEIRS, np.random.default_rng(5).normal(size=2000), 6)
    both = np.vstack([base.cells.codes, responses.cells.codes])
    run = irt.calibrate(
        both, items=base.items, groups=["base"] * 2000 + ["later"] * 2000, scale="both", samples=["a", "b"]
    )
    link = irt.link_joint(source=run, free=free, target=irt.calibrate(base, scale="base", samples="a"))
    assert link.flagged == ("T02",)
    assert link.error.sampling.B == pytest.approx(run.uncertainty.standard_errors[-2], rel=0.15)
