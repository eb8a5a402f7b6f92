import numpy as np
import pandas as pd
import pytest

from scalebank.irt import Refusal, Responses
from scalebank.irt.responses import MISSING, Long


def test_datasets_are_joined_by_identifier_and_each_is_a_group():
    spring = Responses.from_array([[0, 1], [1, np.nan]], ["a", "b"], persons=["p", "q"])
    autumn = Responses.from_array([[2, 0], [3, 1]], ["c", "a"], groups=["x", "y"])
    joined = Responses.concat({"spring": spring, "autumn": autumn})
    assert joined.items == ("a", "b", "c")
    assert joined.cells.codes.tolist() == [
        [0, 1, MISSING],
        [1, MISSING, MISSING],
        [0, MISSING, 2],
        [1, MISSING, 3],
    ]
    assert joined.groups == ["spring", "spring", "autumn/x", "autumn/y"]
    assert joined.persons == ["p", "q", "autumn/1", "autumn/2"]
    assert joined.tallies() == [{0: 2, 1: 2}, {1: 1}, {2: 1, 3: 1}]


def test_datasets_that_share_few_items_are_joined_sparsely():
    forms = {f"f{i}": Responses.from_array([[1, 0]], [f"q{i}", "anchor"]) for i in range(10)}
    joined = Responses.concat(forms)
    assert isinstance(joined.cells, Long)
    assert joined.cells.take(np.array([3])).triples()[1].tolist() == [1, 4]
    assert joined.tallies()[:2] == [{1: 1}, {0: 10}]


def test_weights_on_only_some_datasets_are_refused():
    weighted = Responses.from_array([[1]], ["a"], weights=np.ones(1))
    with pytest.raises(Refusal, match="'w'"):
        Responses.concat({"w": weighted, "u": Responses.from_array([[1]], ["a"])})


@pytest.mark.parametrize("value", [0.5, np.inf, 1e6])
def test_a_value_that_is_no_code_is_refused(value):
    with pytest.raises(Refusal, match=r"'b' has .* in row 2"):
        Responses.from_array([[0, 1], [np.nan, value]], ["a", "b"])


def test_an_answer_given_twice_is_refused():
    with pytest.raises(Refusal, match="'p' answers 'a' twice"):
        Responses.from_triples([0, 0], [0, 0], [1, 0], ["a"], persons=["p"])


@pytest.mark.parametrize(
    ("rows", "columns", "codes"),
    [([1, 2], [0, 1], [1, 1]), ([0, 0], [0, -1], [1, 1]), ([0, 1], [0, 2], [1, 1]), ([0, 1], [0, 1], [1])],
)
def test_a_position_outside_the_persons_or_items_is_refused(rows, columns, codes):
    with pytest.raises(Refusal, match="counted from 0"):
        Responses.from_triples(rows, columns, codes, ["a", "b"], persons=["p", "q"])


def test_no_triples_are_no_answers():
    assert Responses.from_triples([], [], [], [], persons=["p"]).tallies() == []


def test_masked_cells_are_missing():
    masked = np.ma.masked_array([[1, 0]], [[True, False]])
    assert Responses.from_array(masked, ["a", "b"]).tallies() == [{}, {0: 1}]


def test_the_columns_of_a_sorted_frame_are_read_by_row():
    frame = pd.DataFrame({"id": ["p", "q"], "group": [1, 2], "weight": [3, 4]})[::-1]
    both = Responses.from_array([[0], [1]], ["a"], persons=frame.id, groups=frame.group, weights=frame.weight)
    first = both.take(np.array([0]))
    assert (first.persons, first.groups, first.weights.tolist()) == (["q"], ["2"], [4])
