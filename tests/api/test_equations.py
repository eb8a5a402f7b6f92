"""A printed equation reproduces the numbers that are printed beside it."""

import re

import numpy as np
import pytest

from scalebank import irt
from scalebank.db.formats.base import Format
from scalebank.db.formats.parameters import StoredTransformation
from scalebank.irt import multidimensional
from tests.programme import parameters


def evaluate_equation(equation, value):
    slope, sign, intercept = re.fullmatch(r"\S+ = ([\d.]+) \* \S+ ([+-]) ([\d.]+)", equation).groups()
    return float(slope) * value + float(sign + intercept)


def test_equation_reproduces_values_of_any_magnitude():
    rng = np.random.default_rng(0)
    for source_sd, target_sd in 10 ** rng.uniform(-2, 4, size=(200, 2)):
        source_mean, target_mean = rng.uniform(-10, 10, size=2) * (source_sd, target_sd)
        A = target_sd / source_sd
        transformation = irt.Transformation(source="a", target="b", A=A, B=target_mean - A * source_mean)
        value = source_mean + 3 * source_sd
        expected = pytest.approx(transformation.theta(value), abs=1e-7 * target_sd)
        assert evaluate_equation(transformation.equation, value) == expected


def test_multidimensional_equation_keeps_small_constants():
    transformation = multidimensional.Transformation(source="a", target="b", A=[[0.00923456]], B=[-1e-17])
    assert transformation.equation == "theta[b] = [[0.00923456]] theta[a] + [0]"


def test_stored_equation_with_four_decimals_is_rebuilt():
    document = {"source": "a", "target": "b", "A": 0.00923456, "B": -4.5, "error": {}}
    document["equation"] = "theta[b] = 0.0092 * theta[a] - 4.5000"
    stored = Format("transformation", StoredTransformation).decode(document, 1)
    assert stored.equation == "theta[b] = 0.00923456 * theta[a] - 4.5"


def test_conversion_equation_names_reported_scores_and_reproduces_the_table(bank, items):
    bank.form("/calibrations/import", parameters(items[:5]), key="base", exact="true")
    bank.post("/metrics", key="math", base="base")
    bank.post("/reporting-scales", key="points", metric="math", intercept=520.7, slope=108.3)
    conversion = bank.post("/conversions", source="points", target="base", values=[620])
    transformation = conversion["transformation"]
    expected = pytest.approx(conversion["values"][0]["target"], abs=1e-7)
    assert evaluate_equation(transformation["equation"], 620) == expected
    equations = [entry["equation"] for entry in (transformation, *transformation["route"])]
    assert [re.findall(r"\w+\[.*?\]", equation) for equation in equations] == [
        ["theta[base]", "score[points@1]"],
        ["theta[math@1]", "score[points@1]"],
        ["theta[base]", "theta[math@1]"],
    ]
