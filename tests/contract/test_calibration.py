import json
from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from scalebank import irt
from scalebank.contract.calibrating import calibrate
from scalebank.contract.calibration import Calibration, CalibrationOptions
from scalebank.contract.curves import Curves
from tests import reference


def test_the_answer_survives_json_and_has_statistics_and_dif():
    fractions = []
    responses = reference.responses("cal_multigroup")
    fit, answer = calibrate(
        responses, CalibrationOptions(model="2PL"), scale="wave", progress=fractions.append
    )
    assert Calibration.model_validate(json.loads(answer.model_dump_json())) == answer
    assert (answer.scale, answer.converged, answer.covariance_valid) == ("wave", True, True)
    assert (answer.log_likelihood, answer.aic) == (fit.log_likelihood, fit.aic)
    assert [each.item for each in answer.statistics] == [item.item for item in answer.items]
    assert {each.group for each in answer.dif} == {"G2", "G3"}
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1


def test_priors_and_grid_are_used_and_reported():
    options = CalibrationOptions(
        model="3pl", guessing_prior="Logit_Normal(-1.4, .5)", grid_points=201, grid_low=-8, grid_high=8
    )
    _, answer = calibrate(reference.responses("cal_3pl_logit_normal"), options)
    assert answer.log_likelihood == pytest.approx(
        reference.expected("cal_3pl_logit_normal")["loglik"], abs=0.01
    )
    assert answer.priors.model_dump() == {
        "slope": None,
        "intercept": None,
        "guessing": "logitnormal(-1.4,0.5)",
    }
    assert answer.grid.points == 201
    assert answer.dif is None


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"model": "4pl"}, "no model '4pl'"),
        ({"slope_prior": "beta(5,17)"}, "no slope prior"),
        ({"intercept_prior": "normal(0,0)"}, "SD above 0"),
        ({"grid_low": -4}, "points, low and high"),
        ({"designs": [{"item": "q", "categories": [0, 2]}]}, "must rise"),
    ],
)
def test_options_that_cannot_be_used_are_refused_at_once(fields, cause):
    with pytest.raises(ValidationError, match=cause):
        CalibrationOptions(**fields)


def test_a_design_in_the_options_adds_to_the_registered_one():
    options = CalibrationOptions(designs=[{"item": "q", "model": "GPCM"}])
    assert options.irt_designs([irt.Design("q", "grm", 5, 1)]) == [irt.Design("q", "gpcm", 5, 1)]
    with pytest.raises(irt.Refusal, match="no item 'q'"):
        calibrate(reference.responses("cal_2pl"), options)


def test_an_item_that_is_left_out_is_reported_and_skipped_in_scoring():
    responses = reference.responses("cal_2pl")
    fit, answer = calibrate(responses, CalibrationOptions(leave_out=["I03"]))
    assert [(each.item, each.code) for each in answer.set_aside] == [("I03", "left_out")]
    assert set(irt.score(responses, fit).answered) == {14}


def test_against_fixed_values_of_unknown_error_the_answer_says_what_its_errors_leave_out():
    name = "cal_fixed_anchors"
    fixed = irt.Parameters.of(map(reference.item, reference.rows(name, "fixed_items.csv")), scale="bank")
    designs = [irt.Design(row["item"], row["model"]) for row in reference.rows(name, "model.csv")]
    _, answer = calibrate(reference.responses(name), CalibrationOptions(), designs=designs, fixed=fixed)
    assert [item.item for item in answer.items if item.se_a is None] == answer.fixed
    assert "take the fixed values as exact" in answer.error_note


def test_imported_parameters_have_curves_but_no_fit():
    item = irt.Item("q", "grm", 1.5, (-1.0, 1.0), first_code=1)
    imported = irt.Parameters.of([item, replace(item, item="r")], scale="bank")
    answer, curves = Calibration.of(imported), Curves.of(imported, ["r"], points=5)
    assert (answer.converged, answer.log_likelihood, answer.statistics) == (None, None, None)
    assert answer.test.expected_score[16] == pytest.approx(4)
    assert (curves.theta, curves.items[0].codes) == ([-4, -2, 0, 2, 4], [1, 2, 3])
    np.testing.assert_allclose(np.sum(curves.items[0].probabilities, axis=0), 1)
    assert curves.test.information == curves.items[0].information
