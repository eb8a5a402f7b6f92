from dataclasses import replace

import numpy as np
import pytest

from scalebank import irt
from tests import reference

ITEMS = [irt.Item(f"i{n}", "2pl", 1 + n % 4 / 4, (float(np.sin(2 * n)),)) for n in range(20)]


def two_groups(rng, shifted=0, items=ITEMS, persons=(1000, 1000)):
    focal = [replace(i, b=tuple(b + 0.6 for b in i.b)) if n < shifted else i for n, i in enumerate(items)]
    first = irt.simulate(items, rng.normal(0, 1, persons[0]), rng=rng)
    second = irt.simulate(focal, rng.normal(-0.5, 1.2, persons[1]), rng=rng)
    return irt.Responses.concat({"a": first, "b": second})


def compare(responses, model="2pl", **options):
    return irt.dif(responses, irt.calibrate(responses, model=model, covariance=False), **options)


@pytest.mark.parametrize("shifted", [0, 6])
def test_sound_items_keep_their_false_positive_rate_beside_items_with_dif(shifted):
    rng = np.random.default_rng(shifted)
    runs = [compare(two_groups(rng, shifted))[0].items for _ in range(25)]
    sound, biased = (
        [item for run in runs for item in run[part]] for part in (slice(shifted, None), slice(shifted))
    )
    assert 0.02 < np.mean([item.p < 0.05 for item in sound]) < 0.09
    assert np.mean([item.flagged for item in sound]) < 0.025
    if shifted:
        assert np.mean([item.flagged for item in biased]) > 0.95
        assert np.mean([item.difficulty_difference for item in biased]) == pytest.approx(0.6, abs=0.05)
        assert all(item.score_difference < 0 < item.effect_size for item in biased)


def test_the_reference_group_sets_the_direction():
    (comparison,) = compare(two_groups(np.random.default_rng(1), 1), reference_group="b")
    assert (comparison.group, comparison.reference) == ("a", "b")
    assert comparison.items[0].difficulty_difference == pytest.approx(-0.6, abs=0.25)


def test_every_item_that_two_groups_share_is_tested():
    responses = reference.responses("cal_multigroup")
    rows, columns, _ = responses.cells.triples()
    holders = {
        (responses.items[column], responses.groups[row]) for row, column in zip(rows, columns, strict=True)
    }
    assert sum(len(each.items) for each in compare(responses)) == len(holders) - len(responses.items)


def test_a_category_that_one_group_never_chose_does_not_stop_the_test():
    items = [irt.Item(f"i{n}", "grm", 1.6, (n / 8 - 1.5, n / 8 - 0.5, n / 8 + 0.5)) for n in range(8)]
    responses = two_groups(np.random.default_rng(2), 0, items)
    codes = responses.cells.codes
    codes[1000:, 0], codes[1000:, 1] = codes[1000:, 0].clip(0, 2), 1
    (comparison,) = compare(responses, "grm")
    assert comparison.untested == ("i1",)
    assert (comparison.items[0].df, comparison.items[0].flagged) == (3, False)


def test_groups_with_one_common_item_are_not_compared():
    rng = np.random.default_rng(3)
    forms = {"a": ITEMS[:10], "b": ITEMS[9:]}
    responses = irt.Responses.concat(
        {g: irt.simulate(f, rng.normal(size=500), rng=rng) for g, f in forms.items()}
    )
    (comparison,) = compare(responses)
    assert (comparison.items, comparison.untested) == ((), ("i9",))
    assert "cannot be linked" in comparison.reason


def test_the_reference_and_the_weighting_are_the_calibrations():
    responses = two_groups(np.random.default_rng(1), persons=(300, 300))
    counted = replace(responses, weights=np.full(600, 3.0))
    repeated = responses.take(np.arange(600).repeat(3))
    (ours,) = irt.dif(counted, irt.calibrate(counted, weighting="frequency", reference_group="b"))
    (expected,) = compare(repeated, reference_group="b")
    assert ours.reference == "b"
    assert ours.items[0].statistic == pytest.approx(expected.items[0].statistic, rel=0.01)
