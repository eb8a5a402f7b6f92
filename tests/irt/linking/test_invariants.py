from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scalebank import irt
from scalebank.irt.linking.options import Method
from tests.irt.linking.cases import constants, items, nudged, seen

quick = settings(max_examples=12, deadline=None, derandomize=True)
models = st.one_of(
    st.lists(st.sampled_from(["2pl", "3pl", "grm", "gpcm"]), min_size=5, max_size=7),
    st.lists(st.sampled_from(["rasch", "pcm"]), min_size=5, max_size=7),
)
seeds, methods = st.integers(0, 1000), st.sampled_from(list(Method))


def noisy_pair(kinds, seed):
    truth = items(kinds, seed)
    A = 1.0 if truth[0].model.fixed_slope else 1.2
    return seen(truth, "new", A, 0.4, sd=0.06, seed=seed, drift={"I01": 0.7}), seen(
        truth, "old", sd=0.06, seed=seed
    )


@quick
@given(models, seeds, methods)
def test_item_order_is_irrelevant(kinds, seed, method):
    source, target = noisy_pair(kinds, seed)
    rng = np.random.default_rng(seed)
    shuffled = [side.select(rng.permutation(list(side.by_name)).tolist()) for side in (source, target)]
    one = irt.link(source=source, target=target, method=method)
    other = irt.link(source=shuffled[0], target=shuffled[1], method=method)
    assert constants(other.transformation) == pytest.approx(constants(one.transformation), abs=1e-10)
    assert constants(other.error.total) == pytest.approx(constants(one.error.total), abs=1e-7)
    assert set(other.flagged) == set(one.flagged)
    assert set(other.transformation.uncertainty.loadings) == set(one.transformation.uncertainty.loadings)


@quick
@given(models, seeds, methods)
def test_the_reversed_link_is_the_inverse(kinds, seed, method):
    source, target = noisy_pair(kinds, seed)
    inverse = irt.link(source=source, target=target, method=method).transformation.inverse()
    reverse = irt.link(source=target, target=source, method=method).transformation
    assert constants(reverse) == pytest.approx(constants(inverse), abs=1e-8)
    assert constants(reverse.error.sampling) == pytest.approx(constants(inverse.error.sampling), rel=1e-3)


@quick
@given(models, seeds, methods, st.floats(0.01, 100), st.floats(-500, 500))
def test_rescaling_a_side_changes_the_link_by_just_that(kinds, seed, method, A, B):
    source, target = noisy_pair(kinds, seed)
    before = irt.Transformation(source="new", target="renamed", A=A, B=B)
    after = irt.Transformation(source="old", target="points", A=1 / A, B=B)
    plain = irt.link(source=source, target=target, method=method)
    moved = irt.link(source=before.parameters(source), target=after.parameters(target), method=method)
    undone = before.then(moved.transformation).then(after.inverse())
    assert constants(undone) == pytest.approx(constants(plain.transformation), abs=1e-8)
    assert constants(undone.error.total) == pytest.approx(constants(plain.error.total), abs=1e-6)
    assert moved.flagged == plain.flagged


@quick
@given(models, seeds, st.floats(0.4, 2.5), st.floats(-3.5, 3.5))
def test_exact_parameters_give_exact_constants_even_across_a_large_shift(kinds, seed, A, B):
    truth = [replace(item, b=tuple(b + B / 2 for b in item.b)) for item in items(kinds, seed)]
    link = irt.link(source=seen(truth, "new", A, B), target=seen(truth, "old"))
    assert set(link.methods) == set(Method)
    for transformation in link.methods.values():
        assert constants(transformation) == pytest.approx((A, B), abs=1e-9)
    assert link.flagged == ()
    assert constants(link.error.total) == pytest.approx((0, 0), abs=1e-8)


@pytest.mark.parametrize(
    "chosen",
    [{"method": method} for method in Method]
    + [{"method": "IHA1"}, {"method": "information_weighted_haebara", "information": "own"}]
    + [{"method": "robust_haebara", "power": 0.5, "grid_scale": "target"}],
    ids=lambda chosen: "-".join(map(str, chosen.values())),
)
@pytest.mark.parametrize(
    "kinds", [["2pl", "3pl", "3pl", "grm", "gpcm", "2pl"], ["rasch", "pcm"] * 2], ids=len
)
def test_the_loadings_are_the_derivatives(kinds, chosen):
    source, target = noisy_pair(kinds, 3)
    loadings = (
        irt.link(source=source, target=target, **chosen).transformation.uncertainty.only("sampling").loadings
    )

    def moved(side, size):
        (rows,) = side.uncertainty.loadings.values()
        return irt.Parameters.of(nudged(side, size * rows[:, 0]), scale=side.scale)

    ends = [irt.link(source=moved(source, h), target=moved(target, h), **chosen) for h in (0.01, -0.01)]
    slope = np.subtract(*(constants(end.transformation) for end in ends)) / 0.02
    assert sum(rows[:, 0] for rows in loadings.values()) == pytest.approx(slope, abs=3e-6)
