"""A sparse diagonal error gives the results of the same error as a dense matrix."""

from dataclasses import replace

import numpy as np
import pytest

from scalebank import irt
from scalebank.irt.factors import to_dense
from tests.programme import pool


def build_sparse_and_dense(model, seed):
    exact = irt.Parameters.of(pool(30, seed, model), scale="bank", exact=True)
    size = exact.uncertainty.size
    errors = np.random.default_rng(seed).uniform(0.02, 0.1, size - 2).tolist()
    diagonal = irt.Uncertainty.from_standard_errors(errors, size, "declared")
    dense = irt.Uncertainty(size, {source: to_dense(factor) for source, factor in diagonal.loadings.items()})
    return replace(exact, uncertainty=diagonal), replace(exact, uncertainty=dense)


def simulate_responses(items, seed):
    rng = np.random.default_rng(seed)
    return irt.simulate(items, rng.normal(0.3, 1, 800), rng=rng)


@pytest.mark.parametrize(("model", "seed"), [("2pl", 1), ("grm", 2)])
def test_link_is_the_same_and_stays_sparse(model, seed):
    banks = build_sparse_and_dense(model, seed)
    wave = irt.calibrate(simulate_responses(banks[0].items[5:15], seed), model=model, scale="wave")
    actual, expected = (irt.link(source=bank, target=wave) for bank in banks)
    assert actual.parameters.covariance == pytest.approx(expected.parameters.covariance, abs=1e-12)
    assert [a.test.p for a in actual.anchors] == pytest.approx([a.test.p for a in expected.anchors])
    (source,) = banks[0].uncertainty.loadings
    assert not isinstance(actual.parameters.uncertainty.loadings[source], np.ndarray)


def test_fixed_parameter_calibration_is_the_same():
    banks = build_sparse_and_dense("2pl", 3)
    responses = simulate_responses([*banks[0].items[5:15], *pool(5, 4, prefix="N")], 3)
    actual, expected = (irt.calibrate(responses, fixed=bank) for bank in banks)
    assert actual.covariance == pytest.approx(expected.covariance, abs=1e-12)


def test_linked_factor_does_not_grow_with_items_times_anchors():
    items = pool(600)
    errors = irt.Uncertainty.from_standard_errors([0.05] * 1200, 1202, "declared")
    source = replace(irt.Parameters.of(items, scale="bank", exact=True), uncertainty=errors)
    linked = irt.link(source=source, target=irt.Parameters.of(items[:40], scale="base", exact=True))
    (key,) = errors.loadings
    assert linked.parameters.uncertainty.loadings[key].size < 4 * errors.size


@pytest.mark.parametrize("seed", range(10))
def test_random_operations_give_the_dense_result(seed):
    rng = np.random.default_rng(seed)

    def apply_operation(name, first, second, matrix):
        match name:
            case "widen":
                return first + second.through(matrix[:2]).through(matrix[:, 2:4])
            case "scale":
                return first.scaled(matrix[0])
            case "stack":
                return irt.Uncertainty.stack([first, second]).take(np.argsort(matrix[:2].ravel())[:8])
            case "add":
                return first + second

    diagonal = irt.Uncertainty.from_standard_errors(rng.uniform(0.1, 1, 6), 8, "declared")
    (source,) = diagonal.loadings
    pairs = [(diagonal, irt.Uncertainty(8, {source: to_dense(diagonal.loadings[source])}))]
    for name in ["widen", *rng.choice(["widen", "scale", "stack", "add"], 10)]:
        first, second, matrix = pairs[-1], pairs[rng.integers(len(pairs))], rng.normal(size=(8, 8))
        actual, expected = (apply_operation(name, *both, matrix) for both in zip(first, second, strict=True))
        assert actual.standard_errors == pytest.approx(expected.standard_errors)
        assert actual.covariance == pytest.approx(expected.covariance)
        assert actual.loadings[source] @ matrix[0, :6] == pytest.approx(
            expected.loadings[source] @ matrix[0, :6]
        )
        pairs.append((actual, expected))
