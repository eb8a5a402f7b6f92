"""Arrays and data frames get the guards that files do."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from scalebank import irt
from scalebank.irt.frames import as_responses
from tests.irt.refusals import refusal

ITEMS = [irt.Item(f"q{n}", "2pl", 1.5, (n / 4 - 1,)) for n in range(8)]
NAMES = [item.item for item in ITEMS]


def frame(seed=0, mean=0.0):
    theta = np.random.default_rng(99).normal(mean, 1, 300)
    return pd.DataFrame(irt.simulate(ITEMS, theta, rng=seed).cells.codes, columns=NAMES)


def code_of(function, *arguments, **options):
    return refusal(function, *arguments, **options).code


@pytest.mark.parametrize("name", ["gender", "Grade", "school_id", "total", "Schulform"])
def test_a_covariate_is_not_calibrated_unless_it_is_named_as_an_item(name):
    data = frame().assign(**{name: np.arange(300) % 2})
    assert code_of(irt.calibrate, data) == "doubtful_column"
    assert as_responses(data, [*NAMES, name]).items[-1] == as_responses(data, known=[name]).items[-1] == name
    assert irt.score(data, irt.calibrate(data, items=NAMES), ignore=[name]).answered[0] == 8


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_columns_have_the_roles_of_a_file(make):
    found = as_responses(make({"Student ID": [7, 8], "wt": [1, 2], "booklet": [1, 2], "q": [0, 1]}))
    assert (found.items, found.persons, found.weights.tolist()) == (("q",), ["7", "8"], [1, 2])
    assert code_of(as_responses, make({"id": [1, 1], "item": ["p", "q"], "resp": [0, 1]})) == "long_frame"


@pytest.mark.parametrize(
    ("index", "persons"),
    [
        (pd.Index([0, 1], name="student_id"), ["0", "1"]),
        (["s", "t"], ["s", "t"]),
        ([5, 3], ["5", "3"]),
        ([0, 1], None),
        ([0, 0], None),
    ],
)
def test_an_index_that_tells_persons_apart_names_them(index, persons):
    assert as_responses(pd.DataFrame({"q": [0, 1]}, index=index)).persons == persons


@pytest.mark.parametrize("make", [np.asarray, pd.DataFrame, lambda codes: pl.from_numpy(codes, orient="row")])
def test_columns_without_names_are_never_matched_by_position(make):
    first, second = make(frame().to_numpy()[:, :6]), make(frame(1).to_numpy()[:, 2:])
    old, new = irt.calibrate(first), irt.calibrate(second)
    assert code_of(irt.link, source=new, target=old) == "unnamed_items"
    assert code_of(irt.link_simultaneously, [new, old], target=old.scale) == "unnamed_items"
    assert code_of(irt.calibrate, second, fixed=old) == "unnamed_items"
    assert list(irt.calibrate(second, items=NAMES[2:]).by_name) == NAMES[2:]


def test_whatever_takes_responses_takes_a_frame():
    frames = [frame(seed).assign(age=30) for seed in (0, 1)]
    plain = [as_responses(each, NAMES) for each in frames]
    old, new = (irt.calibrate(each) for each in plain)
    for design in (irt.link_persons, irt.link_groups):
        ours, theirs = (
            design(source=new, target=old, source_responses=second, target_responses=first).transformation
            for first, second in (frames, plain)
        )
        assert ours == theirs
    link = irt.link(source=new, target=old)
    ours, theirs = (
        irt.bootstrap_replicates(link, source=each[1], stop=2, seed=0) for each in (frames, plain)
    )
    assert ours == pytest.approx(theirs)
    assert irt.item_statistics(frames[0], old) == irt.item_statistics(plain[0], old)
    assert code_of(irt.item_statistics, frames[0].to_numpy(), old) == "unknown_item"
    grouped = frame().assign(group=np.arange(300) % 2)
    fit = irt.calibrate(grouped)
    assert len(irt.dif(grouped, fit)[0].items) == 8
    assert code_of(irt.dif, frame(), fit) == "unknown_group"


def test_two_fits_of_the_same_responses_are_not_independent():
    old = irt.calibrate(frame())
    assert irt.link(source=irt.calibrate(frame(), model="1pl"), target=old).error.sampling is None
    assert irt.link(source=irt.calibrate(frame(1)), target=old).error.sampling.B > 0
    counts = np.random.default_rng(0).integers(1, 4, (2, 300))
    first, second = (irt.calibrate(frame(), weights=each, weighting="frequency") for each in counts)
    assert irt.link(source=first, target=second).error.sampling.B > 0


def test_the_prior_of_scores_is_the_metrics_and_follows_it():
    bank, wave = irt.Parameters.of(ITEMS, scale="bank", exact=True), frame(mean=1)
    to_t = irt.Transformation(source="bank", target="T", A=10, B=50)
    free, fixed = irt.calibrate(wave), irt.calibrate(wave, fixed=bank.select(NAMES[:4]), scale="run")
    joint = irt.link_joint(source=fixed, free=free, target=bank).parameters
    for placed in (irt.link(source=free, target=bank).parameters, joint):
        assert (fixed.prior, placed.prior) == (irt.Group(), irt.Group())
        assert placed.population.mean > 0.7
        assert irt.score_table(to_t.parameters(placed).select(NAMES[:3])).prior == irt.Group("all", 50, 10)
