import itertools

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import brentq

from scalebank import irt
from scalebank.irt.scoring.persons import check_known
from tests import reference
from tests.irt.refusals import refusal

METHODS = ["eap", "map", "ml", "wle"]
NAN = np.nan


def cases_with(record):
    return [name for name in reference.cases("cal_") if record in reference.expected(name)]


def fitted(name):
    expected = reference.expected(name)
    groups = [irt.Group(g["group"], g["mean"], g["variance"] ** 0.5) for g in expected["groups"]]
    return irt.Parameters.of(map(reference.item, expected["items"]), scale=name, groups=groups)


def bank(size, seed=1, models=("2pl", "3pl", "grm", "gpcm")):
    rng, items = np.random.default_rng(seed), []
    for n, model in zip(range(size), itertools.cycle(models)):
        b = rng.normal() + (np.array([-0.7, 0.1, 0.9]) if model in ("grm", "gpcm") else np.zeros(1))
        items.append(irt.Item(f"i{n}", model, rng.uniform(0.6, 2.4), tuple(b), 0.2 * (model == "3pl")))
    return parameters(items)


def parameters(items):
    return irt.Parameters.of(items, scale="bank", groups=[irt.Group()])


def one(items, pattern, method, **options):
    return irt.score([pattern], parameters(items), items=[i.item for i in items], method=method, **options)


def log_likelihood(items, pattern, theta):
    return np.log(irt.probabilities(items, theta)[np.arange(len(items)), pattern]).sum(axis=0)


@pytest.mark.parametrize("name", cases_with("scores"))
@pytest.mark.parametrize("method", METHODS)
def test_scores_equal_mirts(name, method):
    expected = reference.expected(name)
    keys = ("numpy_wle_warm", "numpy_se_wle_information") if method == "wle" else (method, f"se_{method}")
    scores = irt.score(reference.responses(name).take(np.arange(20)), fitted(name), method=method)
    for found, key in zip((scores.theta, scores.se), keys, strict=True):
        wanted = np.array([record[key] for record in expected["scores"]], dtype=float)
        np.testing.assert_allclose(found, wanted, rtol=0, atol=expected["tolerance"]["scores_abs"])


@pytest.mark.parametrize("name", cases_with("summed_score_eap"))
def test_summed_score_tables_equal_mirts(name):
    expected, table = reference.expected(name), irt.score_table(fitted(name))
    wanted = [[r["score"], r["eap"], r["sd"], r["expected_count"]] for r in expected["summed_score_eap"]]
    found = np.column_stack([table.scores, table.theta, table.se, table.share * expected["n_persons"]])
    np.testing.assert_allclose(found, wanted, rtol=0, atol=expected["tolerance"]["summed_score_eap_abs"])


@pytest.mark.parametrize("method", METHODS)
def test_a_score_depends_neither_on_the_batch_nor_on_the_rest_of_the_bank(method):
    rng = np.random.default_rng(2)
    odd = [irt.Item("steep", "2pl", 12.0, (0.3,)), irt.Item("far", "3pl", 1.0, (14.0,), 0.1)]
    full = parameters([*bank(40).items, *odd])
    given = rng.random((60, 42)) < rng.uniform(0.05, 1, (60, 1))
    responses = irt.simulate(full.items, rng.normal(0, 2, 60), rng=rng, given=given)
    together = irt.score(responses, full, method=method)
    for row in range(60):
        items = [full.items[i] for i in np.flatnonzero(given[row])[::-1]]
        alone = one(items, responses.cells.codes[row, given[row]][::-1], method)
        np.testing.assert_allclose(alone.theta, together.theta[row], rtol=1e-10, atol=1e-10)
        # An SE of several SDs is the inverse root of a curvature that is nearly 0, and has fewer digits.
        np.testing.assert_allclose(alone.se, together.se[row], rtol=1e-6 if alone.se > 3 else 1e-9)
        assert alone.reasons[0] == together.reasons[row]


@pytest.mark.parametrize("method", METHODS)
def test_scores_follow_a_rescaling(method):
    old, change = bank(24), irt.Transformation(source="bank", target="points", A=100, B=500)
    responses = irt.simulate(old.items, np.linspace(-4, 4, 50), rng=3)
    before, after = (irt.score(responses, p, method=method) for p in (old, change.parameters(old)))
    assert after.scale == "points"
    np.testing.assert_allclose(after.theta, change.theta(before.theta), rtol=0, atol=1e-8)
    np.testing.assert_allclose(after.se, 100 * before.se, rtol=1e-8)


@pytest.mark.parametrize("true", [0.4, 5.0])
def test_over_a_thousand_answers_give_an_accurate_score_and_se(true):
    items = bank(1500).items
    pattern = irt.simulate(items, [true], rng=4).cells.codes[0]
    eap, mode = one(items, pattern, "eap"), one(items, pattern, "ml")
    theta = mode.theta[0] + mode.se[0] * np.linspace(-9, 9, 73)
    curve = log_likelihood(items, pattern, theta)
    density = np.exp(curve - curve.max() - theta**2 / 2)
    mean = np.average(theta, weights=density)
    assert eap.theta[0] == pytest.approx(mean, abs=1e-6)
    assert eap.se[0] == pytest.approx(np.average((theta - mean) ** 2, weights=density) ** 0.5, rel=1e-5)
    left, middle, right = log_likelihood(items, pattern, mode.theta[0] + np.array([-1e-3, 0, 1e-3]))
    assert abs(right - left) < 1e-6
    assert mode.se[0] == pytest.approx(1e-3 / np.sqrt(2 * middle - left - right), rel=1e-4)
    assert abs(one(items, pattern, "wle").theta[0] - true) < 4 * mode.se[0]


def test_a_large_batch_keeps_its_order():
    known = bank(12)
    responses = irt.simulate(known.items, np.random.default_rng(1).normal(size=10_000), rng=2)
    whole, part = irt.score(responses, known), irt.score(responses.take(np.arange(0, 10_000, 50)), known)
    np.testing.assert_allclose(whole.theta[::50], part.theta, rtol=0, atol=1e-11)


def test_eap_is_accurate_for_one_steep_item():
    items = [irt.Item("steep", "2pl", 12.0, (0.37,))]

    def moment(power):
        return quad(lambda t: t**power * np.exp(log_likelihood(items, [1], t)[0] - t * t / 2), -3, 9)[0]

    assert one(items, [1], "eap").theta[0] == pytest.approx(moment(1) / moment(0), abs=1e-7)


@pytest.mark.parametrize("method", METHODS)
def test_a_person_far_from_the_prior_is_not_cut_off(method):
    items = [irt.Item(f"i{n}", "3pl", 2.0, (11.0,), 0.2) for n in range(1000)]
    scores = one(items, [1] * 600 + [0] * 400, method)
    assert scores.theta[0] == pytest.approx(11, abs=0.03)


@pytest.mark.parametrize("method", ["map", "ml"])
def test_the_highest_of_several_modes_is_found(method):
    items = [irt.Item(f"i{n}", "3pl", 2.5, (-1.5 if n < 6 else 1.5,), 0.2) for n in range(30)]
    patterns = np.array(
        [np.r_[easy, hard] for easy in np.tri(7, 6, -1, int) for hard in np.tri(25, 24, -1, int)]
    )
    theta = np.linspace(-9, 6, 3001)
    table = np.log(irt.probabilities(items, theta))
    scores = irt.score(patterns, parameters(items), items=[i.item for i in items], method=method)
    several = 0
    for pattern, found in zip(patterns, scores.theta, strict=True):
        curve = table[np.arange(30), pattern].sum(axis=0) - (method == "map") * theta**2 / 2
        modes = 1 + np.flatnonzero((np.diff(curve)[:-1] > 0) & (np.diff(curve)[1:] <= 0))
        modes = modes[(curve[modes] > curve.max() - 1.92) & (np.abs(theta[modes]) < 5)]
        several += len(modes) > 1
        best = theta[modes[curve[modes].argmax()]] if modes.size else NAN
        np.testing.assert_allclose(found, best, atol=0.005)
    assert several >= 2


def test_wle_of_equal_rasch_items_adds_half_a_point_each_way():
    items = [irt.Item(f"i{n}", "rasch", 1.0, (0.5,)) for n in range(10)]
    scores = irt.score(np.tri(11, 10, -1), parameters(items), items=[i.item for i in items], method="wle")
    right = np.arange(11) + 0.5
    np.testing.assert_allclose(scores.theta, 0.5 + np.log(right / (11 - right)), atol=1e-8)
    np.testing.assert_allclose(scores.se, (10 * right / 11 * (1 - right / 11)) ** -0.5, rtol=1e-8)


def test_ml_reaches_an_estimate_far_out_on_a_flat_item():
    items = [irt.Item("flat", "2pl", 0.05, (40.0,)), irt.Item("other", "2pl", 0.04, (30.0,))]
    root = brentq(lambda t: np.diff(log_likelihood(items, [1, 0], [t - 0.01, t + 0.01]))[0], 0, 200)
    assert one(items, [1, 0], "ml").theta[0] == pytest.approx(root, abs=1e-5)


def test_a_score_that_does_not_exist_has_its_reason_and_keeps_its_person():
    items = [
        irt.Item("easy", "3pl", 2.0, (-1.0,), 0.25),
        irt.Item("hard", "3pl", 2.0, (1.0,), 0.25),
        irt.Item("reversed", "2pl", -1.0, (0.0,)),
    ]
    rows = [[NAN, NAN, NAN], [0, 0, 1], [1, 1, 0], [0, 1, NAN], [1, 1, 1]]
    responses = irt.Responses.from_array(rows, [i.item for i in items], persons=list("abcde"))
    ml = irt.score(responses, parameters(items), method="ML")
    assert list(ml.persons) == list("abcde")
    assert ml.reasons == ["no_answers", "lowest_pattern", "highest_pattern", "no_finite_maximum", None]
    assert np.isnan([ml.theta[:4], ml.se[:4]]).all()
    assert ml.answered.tolist() == [0, 3, 3, 2, 3]
    for method in ("eap", "map", "wle"):
        assert irt.score(responses, parameters(items), method=method).unscored == {0: "no_answers"}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(0, 2), (3, 2), (1, 0)])
def test_a_batch_without_answers_has_no_scores(method, shape):
    scores = irt.score(np.full(shape, NAN), bank(2), items=["i0", "i1"][: shape[1]], method=method)
    assert scores.reasons == ["no_answers"] * shape[0]


def test_ratings_from_one_with_many_categories_are_scored_by_their_coding():
    b = tuple(np.linspace(-2, 2, 10))
    from_zero, from_one = ([irt.Item("q", "grm", 1.5, b, first_code=first)] for first in (0, 1))
    assert one(from_one, [11], "eap").theta == one(from_zero, [10], "eap").theta
    assert irt.score_table(parameters(from_one)).scores.tolist() == list(range(1, 12))


@pytest.mark.parametrize(("code", "cause"), [(0, "from 1 to 4"), (99, "missing"), (3, "Nobody chose")])
def test_a_code_without_a_category_is_refused(code, cause):
    items = [irt.Item("q", "grm", 1.5, (-1.0, 1.0), first_code=1, categories=(0, 1, None, 2))]
    with pytest.raises(irt.Refusal, match=f"{code} on item 'q'.*{cause}"):
        one(items, [code], "eap")


@pytest.mark.parametrize("index", [0, 2500, 4999])
def test_near_match_is_found_anywhere_in_a_large_bank(index):
    known = [f"Item{number:04}" for number in range(5000)]
    with pytest.raises(irt.Refusal, match=f"'{known[index]}'"):
        check_known([f"item{index:04}x"], known, "scale")


def test_an_item_without_parameters_is_refused_with_its_near_match():
    known = parameters([irt.Item("Item1", "2pl", 1.0, (0.0,)), irt.Item("q", "2pl", 1.0, (0.0,))])
    with pytest.raises(irt.Refusal, match=r"no parameters for 'item1'\. Did you mean 'Item1'"):
        irt.score([[1, 1]], known, items=["item1", "q"])
    assert irt.score([[1, 1]], known, items=["item1", "q"], ignore=["item1"]).answered == 1


def test_eap_is_calibrated_in_its_population():
    rng, known = np.random.default_rng(5), bank(400)
    theta, given = rng.normal(1, 1.5, 5000), rng.random((5000, 400)).argsort(axis=1)[:, :12]
    responses, fractions = irt.simulate(known.items, theta, rng=rng, given=given), []
    scores = irt.score(responses, known, prior=irt.Group("all", 1, 1.5), progress=fractions.append)
    z = (scores.theta - theta) / scores.se
    assert abs(z.mean()) < 0.04
    assert z.std() == pytest.approx(1, abs=0.04)
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1


def test_a_rasch_table_gives_the_score_of_any_pattern_with_that_sum():
    items = [irt.Item(f"i{n}", "rasch", 1.0, (b,)) for n, b in enumerate(np.linspace(-2, 2, 8))]
    table = irt.score_table(parameters(items))
    scores = irt.score(np.tri(9, 8, -1), parameters(items), items=table.items)
    np.testing.assert_allclose([table.theta, table.se], [scores.theta, scores.se], atol=1e-7)


def test_a_table_sums_the_codes_that_users_see():
    items = [irt.Item("q", "grm", 1.5, (-1.0, 1.0), first_code=1, categories=(0, 1, 1, None, 2))]
    table = irt.score_table(parameters(items))
    assert table.scores.tolist() == [1, 2, 5]
    assert table.merged_codes == {"q": {3: 2}}


def test_a_prior_too_wide_for_the_nodes_is_refused():
    items = bank(12).items
    with pytest.raises(irt.Refusal, match="too wide"):
        one(items, [0, 1] * 6, "map", prior=irt.Group("all", 0, 1e6))
    with pytest.raises(irt.Refusal, match="too far"):
        one(items, [0, 1] * 6, "eap", prior=irt.Group("all", 1e300, 1))
    with pytest.raises(irt.Refusal, match="too wide"):
        irt.score_table(bank(12), prior=irt.Group("all", 0, 100))


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (lambda: irt.Group(0, 1), "invalid_population"),
        (
            lambda: irt.Parameters.of(bank(3).items, scale="bank", groups=[irt.Group("all", 0, -1)]),
            "invalid_population",
        ),
        (lambda: irt.Item("q", "2pl", 1, (0,), first_code=65536), "invalid_parameters"),
    ],
)
def test_a_population_or_a_coding_that_cannot_be_meant_is_refused(make, code):
    assert refusal(make).code == code
