from dataclasses import replace

import numpy as np
import pytest

from scalebank import irt
from scalebank.contract.equating import Equating, EquatingOptions
from tests import reference

METHODS = ["true_score", "observed_score"]
RECORDS = [
    pytest.param(
        name, record, id=f"{name}-{record['package'].split()[0]}-{record['kind']}-{record['from_form']}"
    )
    for name in reference.cases("link_")
    for record in reference.expected(name).get("score_equating", ())
]
MIXED = [
    irt.Item("guessed", "3pl", 1.7, (-0.2,), 0.7),
    irt.Item("again", "3pl", 1.1, (0.5,), 0.6),
    irt.Item("graded", "grm", 1.4, (-1.0, 0.1, 0.8), first_code=1),
    irt.Item("steps", "gpcm", 0.8, (0.5, -0.5)),
    irt.Item("binary", "2pl", 1.3, (0.4,)),
]


@pytest.mark.parametrize(("name", "record"), RECORDS)
def test_tables_equal_plinks_and_equateirts(name, record):
    forms = {record[end]: reference.form(name, record[end], record["D"]) for end in ("source", "target")}
    transformation = irt.Transformation(**{key: record[key] for key in ("source", "target", "A", "B")})
    if "se_relative" in record["tolerance"] and "se" in record["table"][0]:
        options = {"method": "stocking_lord", "grid_scale": "target", "nodes": "gauss_hermite", "points": 30}
        link = irt.link(source=forms[record["source"]], target=forms[record["target"]], **options)
        transformation = replace(transformation, uncertainty=link.transformation.uncertainty.only("sampling"))
    result = irt.equate(
        from_form=forms[record["from_form"]],
        to_form=forms[record["to_form"]],
        transformation=transformation,
        method=record["kind"],
        points=30,
    )
    errors, tolerance = result.uncertainty.standard_errors, record["tolerance"]
    for row in record["table"]:
        score, wanted = row["score"], row.get("numpy_equated", row["equated"])
        assert result.equated[score] == pytest.approx(wanted, abs=tolerance["equated_abs"])
        if row.get("theta") is not None and 0 < score < result.scores[-1]:
            assert result.theta[score] == pytest.approx(row["theta"], abs=1e-3)
        if "se" in row:
            assert errors[score] == pytest.approx(row["se"], rel=tolerance["se_relative"], abs=1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_a_form_equated_to_itself_keeps_its_scores_without_error(method):
    form = reference.form("link_3pl", "REF")
    change = irt.Transformation(source="REF", target="points", A=100, B=500)
    result = irt.equate(from_form=form, to_form=change.parameters(form), transformation=change, method=method)
    np.testing.assert_allclose(result.equated, result.scores, atol=1e-8)
    np.testing.assert_allclose(result.uncertainty.standard_errors, 0, atol=1e-8)


def test_the_rarest_scores_of_a_long_form_keep_their_digits():
    items = [irt.Item(f"i{n}", "2pl", 0.3, (1.0,)) for n in range(150)]
    form = irt.Parameters.of(items, scale="long", exact=True)
    result = irt.equate(from_form=form, to_form=form, method="observed_score")
    np.testing.assert_allclose(result.equated, result.scores, atol=1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_errors_of_mixed_forms_follow_the_derivative(method):
    groups = [irt.Group("x", 0.0, 1.0, 300), irt.Group("y", 0.5, 0.8, 100)]
    start = irt.Parameters.of(MIXED, scale="bank", groups=groups).values
    direction = np.random.default_rng(1).normal(size=len(start))

    def equated(step):
        values = iter(start + step * direction)
        items = [
            replace(i, a=next(values), b=[next(values) for _ in i.b], c=i.c and next(values)) for i in MIXED
        ]
        moved = tuple(replace(group, mean=next(values), sd=next(values)) for group in groups)
        uncertainty = irt.Uncertainty.of(direction[:, None])
        bank = irt.Parameters(scale="bank", items=tuple(items), groups=moved, uncertainty=uncertainty)
        first, second = bank.select(["guessed", "again", "graded"]), bank.select(["again", "steps", "binary"])
        return irt.equate(from_form=first, to_form=second, method=method, points=41, from_weight=0.3)

    assert equated(0).scores == range(1, 7)
    slope = (equated(1e-6).equated - equated(-1e-6).equated) / 2e-6
    np.testing.assert_allclose(equated(0).uncertainty.standard_errors, np.abs(slope), atol=1e-6)


def test_the_default_lattice_agrees_with_many_gauss_hermite_nodes():
    forms = {"from_form": reference.form("link_grm", "NEW"), "to_form": reference.form("link_grm", "REF")}
    change = irt.Transformation(source="NEW", target="REF", A=1.1, B=-0.5)
    ours, fine = (
        irt.equate(**forms, transformation=change, method=METHODS[1], points=n) for n in (None, 200)
    )
    np.testing.assert_allclose(ours.equated, fine.equated, atol=1e-5)


def test_forms_on_scales_that_nothing_joins_are_refused():
    with pytest.raises(irt.Refusal, match="'NEW' and 'REF'"):
        irt.equate(from_form=reference.form("link_grm", "NEW"), to_form=reference.form("link_grm", "REF"))


@pytest.mark.parametrize("points", [0, 1])
def test_too_few_nodes_are_refused(points):
    form = irt.Parameters.of(MIXED, scale="bank")
    with pytest.raises(irt.Refusal, match="5 or more"):
        irt.equate(from_form=form, to_form=form, method="observed_score", points=points)


def test_true_scores_with_a_falling_item_are_refused():
    form = irt.Parameters.of([*MIXED, irt.Item("miskeyed", "2pl", -1.0, (0.0,))], scale="bank")
    with pytest.raises(irt.Refusal, match="'miskeyed' is negative"):
        irt.equate(from_form=form, to_form=form)


@pytest.mark.parametrize(("name", "known"), [("link_2pl_drift", True), ("link_grm", False)])
def test_the_answer_has_both_errors_or_the_reason_for_none(name, known):
    new, old = (reference.form(name, scale) for scale in ("NEW", "REF"))
    link = irt.link(source=new, target=old)
    answer = Equating.of(EquatingOptions(), from_form=new, to_form=old, transformation=link.transformation)
    row = answer.table[5]
    assert (answer.from_form, answer.to_form, answer.table[0].theta) == ("NEW", "REF", None)
    assert row.se > row.se_sampling > 0 if known else row.se is None and "no covariance" in answer.reason
