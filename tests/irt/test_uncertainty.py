import numpy as np
import pytest

from scalebank.irt import Uncertainty


def test_an_unknown_error_spoils_only_what_uses_it():
    both = Uncertainty.stack(
        [Uncertainty.from_covariance(np.eye(1)), Uncertainty.unknown(2, "lost:test", "Lost.")]
    )
    assert both.take(np.array([0])).standard_errors == pytest.approx([1])
    assert both.through(np.array([[1.0, 1.0, -1.0]])).why_unknown == "Lost."
    assert (both + both.scaled(-np.ones(3))).take(np.array([1])).why_unknown == "Lost."


def test_shared_persons_matter_only_where_both_calibrations_are_used():
    both = Uncertainty.stack([Uncertainty.of(np.array([[size]]), samples=["wave"]) for size in (1.0, 2.0)])
    assert (both.covariance, both.known.shape) == (None, (2, 0))
    assert both.take(np.array([1])).standard_errors == pytest.approx([2])


def test_anchor_error_is_computed_once_and_only_when_needed():
    calls = []

    def compute():
        calls.append(1)
        return Uncertainty.of(np.array([[4.0]]), "anchors")

    error = Uncertainty.of(np.array([[3.0]])).with_anchor_error(compute)
    assert (error.only("sampling").standard_errors[0], calls) == (3, [])
    assert (error.standard_errors[0], error.only("anchors").standard_errors[0], calls) == (5, 4, [1])
