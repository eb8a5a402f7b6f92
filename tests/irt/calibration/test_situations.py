"""Data as users bring them."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest

from scalebank import irt, limits
from scalebank.irt.frames import as_responses
from tests.irt import refusals
from tests.irt.calibration.simulated import codes, make_test

refusal = partial(refusals.refusal, irt.calibrate)


def test_the_order_of_rows_and_columns_does_not_matter():
    _, array, options = make_test(["2pl", "grm", "3pl", "gpcm"] * 2, 600)
    groups = np.array(["b", "a"] * 300)
    fit = irt.calibrate(array, **options, groups=groups)
    turned = irt.calibrate(
        array[::-1, ::-1], items=options["items"][::-1], designs=options["designs"], groups=groups[::-1]
    )
    assert turned.select(options["items"]).values == pytest.approx(fit.values, abs=1e-4)


@pytest.mark.parametrize(
    "frame", [pd.DataFrame, pl.DataFrame, lambda data: pd.DataFrame(data).convert_dtypes()]
)
def test_a_frames_person_group_and_weight_columns_are_not_items(frame):
    _, array, options = make_test(["2pl"] * 6, 300)
    array[0, 0], groups, weights = np.nan, ["x", "y"] * 150, np.linspace(1, 2, 300)
    columns = {f"{name} ": column for name, column in zip(options["items"], array.T, strict=True)}
    table = frame({"ID": np.arange(300), **columns, "group": groups, "Weight": weights})
    wanted = irt.calibrate(array, **options, groups=groups, weights=weights)
    assert irt.calibrate(table).values == pytest.approx(wanted.values)
    assert list(irt.calibrate(table, items=["q4", "q1", "q2", "q3"]).by_name) == ["q4", "q1", "q2", "q3"]


def test_a_pandas_index_may_hold_the_persons_and_their_groups():
    frame = pd.DataFrame({"person": ["p", "q"], "group": ["x", "y"], "q1": [0, 1]})
    for indexed in (frame.set_index(["person", "group"]), frame.set_index("person", drop=False)):
        responses = as_responses(indexed)
        assert (responses.items, responses.persons, responses.groups) == (("q1",), ["p", "q"], ["x", "y"])


def test_unusable_frames_and_arrays_are_refused_by_name():
    assert "'sex'" in refusal(pl.DataFrame({"q": [0, 1], "sex": ["f", "m"]})).message
    assert "Row 2 has no group" in refusal(pd.DataFrame({"q": [0, 1], "group": ["f", None]})).message
    assert refusal([0, 1, 1]).code == refusal([[0, 1], [1]]).code == "invalid_responses"
    assert refusal(np.empty((0, 3))).code == "nothing_to_calibrate"
    assert refusal([[0, 1], [1, 0]], weights=[1, -1]).code == "invalid_weight"


def test_ratings_from_one_give_the_same_thresholds_and_keep_their_coding():
    _, array, options = make_test(["grm"] * 6, 500)
    fit, shifted = irt.calibrate(array, **options), irt.calibrate(array + 1, **options)
    assert shifted.items == tuple(replace(item, first_code=1) for item in fit.items)


@pytest.mark.parametrize("model", ["grm", "gpcm"])
def test_twelve_categories_are_recovered(model):
    rng = np.random.default_rng(0)
    items = [irt.Item(f"q{i}", model, 0.9, tuple(np.linspace(-2, 2, 11)), first_code=1) for i in range(6)]
    fit = irt.calibrate(irt.simulate(items, rng.normal(size=2000), rng=rng), model=model)
    gap = fit.values[:-2] - np.ravel([item.values for item in items])
    assert np.abs(gap / fit.uncertainty.standard_errors[:-2]).max() < 4


def test_an_undeclared_missing_code_is_refused():
    _, array, options = make_test(["grm"] * 4, 100)
    array[41, 2] = 9
    assert "'q2' has 9 in row 42" in refusal(array, **options).message


def test_a_binary_model_refuses_ratings_and_a_polytomous_one_takes_binary_items():
    assert refusal(make_test(["2pl", "grm"], 100)[1], model="2pl").code == "model_mismatch"
    _, array, _ = make_test(["2pl"] * 6, 300)
    for binary, polytomous in (("2pl", "grm"), ("2pl", "gpcm"), ("rasch", "pcm")):
        wanted = irt.calibrate(array, model=binary).values
        assert irt.calibrate(array, model=polytomous).values == pytest.approx(wanted)


def test_a_category_that_nobody_chose_blocks_the_item_until_a_merge_is_recorded():
    _, array, options = make_test(["grm"] * 6, 400)
    array[array[:, 0] == 2, 0] = 1
    fit = irt.calibrate(array, **options)
    assert fit.items[0].categories == (0, 1, None, 2)
    assert [(p.code, p.items, p.blocking) for p in fit.problems] == [("unobserved_category", ("q0",), True)]
    merge = irt.Design("q0", categories=(0, 1, 1, 2))
    merged = irt.calibrate(array, items=options["items"], model="grm", designs=[merge])
    assert (merged.items[0].categories, merged.problems) == ((0, 1, 1, 2), ())
    assert merged.values == pytest.approx(fit.values)


def test_a_merge_can_make_a_rating_binary():
    _, array, options = make_test(["grm"] * 6, 400)
    designs = [irt.Design(name, categories=(0, 0, 1, 1)) for name in options["items"]]
    merged = irt.calibrate(array, items=options["items"], designs=designs)
    assert merged.values == pytest.approx(irt.calibrate(array > 1).values)


def test_items_without_variation_are_set_aside_and_empty_rows_change_nothing():
    _, array, _ = make_test(["2pl"] * 6, 300)
    padded = np.full((350, 9), np.nan)
    padded[:300, :6], padded[:, 6], padded[:, 8] = array, 1, 0
    padded[-1], weights = [0, 0, 0, 0, 0, 0, 0, 1, 0], np.append(np.ones(349), 0)
    fit, plain = irt.calibrate(padded, weights=weights), irt.calibrate(array)
    assert [(each.item, each.code) for each in fit.set_aside] == [
        ("unnamed_column_7", "no_variation"),
        ("unnamed_column_8", "no_responses"),
        ("unnamed_column_9", "no_variation"),
    ]
    assert (fit.n_persons, fit.items, fit.bic) == (300, plain.items, plain.bic)


def test_a_negative_slope_is_estimated_and_reported():
    _, array, options = make_test(["2pl"] * 8 + ["grm", "gpcm"], 800)
    right = irt.calibrate(array, **options)
    array[:, 0], array[:, 8:] = 1 - array[:, 0], 3 - array[:, 8:]
    fit = irt.calibrate(array, **options)
    assert [p.items for p in fit.problems if p.code == "negative_slope"] == [("q0",), ("q8",), ("q9",)]
    assert "keying" in fit.problems[0].message
    assert [abs(item.a) for item in fit.items] == pytest.approx([item.a for item in right.items], abs=1e-3)


def test_a_runaway_item_is_named_and_weak_priors_cure_it():
    _, array, options = make_test(["2pl"] * 12, 120)
    array[:, 0] = array[:, 1:].sum(axis=1) > 5
    fit = irt.calibrate(array, **options)
    assert not fit.converged
    assert (codes(fit)["runaway_item"].items, codes(fit)["runaway_item"].blocking) == (("q0",), True)
    cured = irt.calibrate(array, **options, priors=irt.Priors.weak())
    assert (cured.converged, cured.problems) == (True, ())
    assert cured.priors == replace(irt.Priors.weak(), guessing=None)


def test_what_cannot_be_estimated_is_reported_even_without_a_covariance():
    _, array, _ = make_test(["2pl"] * 8, 300)
    assert "too_few_items" in codes(irt.calibrate(array[:, :2], covariance=False))
    assert "runaway_group" in codes(irt.calibrate(array, groups=["a"] * 299 + ["b"], covariance=False))
    perfect = irt.calibrate(
        np.vstack([array, np.ones((5, 8))]), groups=["a"] * 300 + ["b"] * 5, max_cycles=30
    )
    assert "Every answer of group 'b'" in codes(perfect)["runaway_group"].message
    unfinished = irt.calibrate(array, max_cycles=2, covariance=False)
    assert (unfinished.converged, list(codes(unfinished))) == (False, ["not_converged"])


def test_fixed_items_keep_their_model_and_every_bit_of_their_values():
    items, array, options = make_test(["3pl"] * 8 + ["grm"] * 4, 1500, mean=0.6, sd=1.2)
    unused = irt.Item("unused", "2pl", 1, (0,))
    bank = irt.Parameters.of([unused, *items[7::-1]], scale="bank", exact=True)
    fit = irt.calibrate(array, items=options["items"], model="grm", fixed=bank)
    assert fit.items[:8] == tuple(items[:8])
    assert fit.fixed == tuple(options["items"][:8])
    assert [fit.groups[0].mean, fit.groups[0].sd] == pytest.approx([0.6, 1.2], abs=0.12)


@pytest.mark.parametrize("population_known", [True, False])
@pytest.mark.parametrize("model", ["2pl", "rasch", "1pl"])
def test_a_fixed_parameter_run_follows_a_rescaling_of_the_metric(model, population_known):
    items, array, options = make_test([model] * 10, 500, mean=1)
    bank = irt.Parameters.of(items[:5], scale="bank", exact=True)
    rescale = irt.Transformation(source="bank", target="points", A=100, B=500)
    points = rescale.parameters(bank)
    points = points if population_known else replace(points, groups=bank.groups)
    wanted = rescale.parameters(irt.calibrate(array, **options, fixed=bank, scale="bank"))
    fit = irt.calibrate(array, **options, fixed=points)
    assert fit.values == pytest.approx(wanted.values, rel=2e-4)
    assert fit.uncertainty.standard_errors == pytest.approx(wanted.uncertainty.standard_errors, rel=2e-3)
    assert model == "2pl" or len({item.a for item in fit.items}) == 1


def test_scales_that_nothing_connects_are_refused():
    items, array, options = make_test(["2pl"] * 8, 200)
    bank = irt.Parameters.of(items[:2], scale="bank", exact=True)
    assert refusal(array, fixed=bank).code == "unnamed_items"
    assert refusal(array, items=list("abcdefgh"), fixed=bank).code == "no_fixed_items"
    array[:100, 4:], array[100:, :4] = np.nan, np.nan
    assert refusal(array[100:], **options, fixed=bank).code == "no_fixed_items"
    for fixed in (None, bank):
        error = refusal(array, **options, groups=["a"] * 100 + ["b"] * 100, fixed=fixed)
        assert (error.code, "'b'" in error.message) == ("groups_not_connected", True)
    assert refusal(array, reference_group="c").code == "unknown_group"


def test_a_name_in_another_case_never_loses_an_anchor_or_a_design():
    items, array, options = make_test(["2pl"] * 8, 200)
    bank = irt.Parameters.of([replace(items[0], item="Q0"), items[1]], scale="bank", exact=True)
    assert "'q0', and 'bank' has 'Q0'" in refusal(array, **options, fixed=bank).message
    assert refusal(array, items=options["items"], designs=[irt.Design("Q0", "3pl")]).code == "near_match"


def test_too_many_parameters_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "FREE_PARAMETERS", 10)
    assert refusal(make_test(["2pl"] * 6, 100)[1]).code == "limit_exceeded"
