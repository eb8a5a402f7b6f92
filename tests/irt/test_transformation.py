import numpy as np
import pytest

from scalebank import irt
from tests import reference


def uncertain(source, target, A, B):
    uncertainty = irt.Uncertainty.from_covariance(np.array([[0.002, 0.001], [0.001, 0.003]]) * A)
    return irt.Transformation(source=source, target=target, A=A, B=B, uncertainty=uncertainty)


def test_worked_example():
    transformation = irt.Transformation(source="new", target="old", A=0.875, B=0.325)
    item = transformation.item(irt.Item("x", "2pl", 1.05, (0.2,)))
    assert item.values == pytest.approx((1.2, 0.5))
    assert transformation.equation == "theta[old] = 0.875 * theta[new] + 0.325"


def test_there_and_back_is_the_identity_with_no_error():
    there = uncertain("new", "old", 1.2, -0.4)
    loop = there.then(there.inverse())
    assert (loop.A, loop.B, loop.error.total.A, loop.error.total.B) == pytest.approx((1, 0, 0, 0), abs=1e-12)


def test_ends_must_meet():
    with pytest.raises(irt.Refusal, match="cannot be applied to 'b'"):
        uncertain("a", "b", 1.2, 0).then(uncertain("c", "b", 1.1, 0))


def test_two_steps_move_parameters_and_their_error_as_their_composition_does():
    parameters = reference.form("link_3pl", "NEW")
    first, second = uncertain("NEW", "b", 1.2, -0.4), uncertain("b", "c", 0.7, 0.9)
    stepwise, at_once = (
        second.parameters(first.parameters(parameters)),
        first.then(second).parameters(parameters),
    )
    np.testing.assert_allclose(stepwise.values, at_once.values)
    np.testing.assert_allclose(stepwise.covariance, at_once.covariance, atol=1e-12)


def test_an_unknown_error_stays_unknown():
    vague = irt.Transformation(
        source="b", target="c", A=1, B=0, uncertainty=irt.Uncertainty.unknown(2, "lost:test", "Lost.")
    )
    error = uncertain("a", "b", 1.2, 0).then(vague).error
    assert (error.sampling, error.total, error.reason) == (None, None, "Lost.")


def test_calibrations_of_the_same_persons_are_not_taken_as_independent():
    one, other = (irt.Uncertainty.of(size * np.eye(2), samples=["spring"]) for size in (1.0, 2.0))
    assert (one + other).covariance is None
    np.testing.assert_allclose((one + one).standard_errors, 2)
