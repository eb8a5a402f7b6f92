import csv
import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scalebank import files, irt
from scalebank.contract.files import ExportFormat, ParameterOptions
from scalebank.irt.responses import Long
from tests import reference

THETA = np.linspace(-4, 4, 17)
ITEMS = [
    irt.Item("=SUM(A1)", "2pl", 1.234567890123, (0.3,)),
    irt.Item("007", "3pl", 0.8, (-1.1,), 0.2),
    irt.Item("NA", "grm", 1.7, (-1.0, 0.2, 1.5), first_code=1),
    irt.Item('-a, "b"', "gpcm", 0.9, (0.5, -0.4), first_code=1, categories=(0, 1, 1, 2)),
    irt.Item("@é", "grm", -1.1, (0.7, -0.2), categories=(0, 1, None, 2)),
    irt.Item("'+x", "pcm", 1.0, (-0.3, 0.9)),
    irt.Item("r", "rasch", 1.25, (0.1,)),
    irt.Item("long", "grm", 2.0, tuple(np.linspace(-2, 2, 11).tolist())),
]


def bank(items=ITEMS):
    return irt.Parameters.of(items, scale="math@2", groups=[irt.Group("all", 0.3, 1.2)])


def back(download, **options):
    return files.read_parameters(download.data, download.filename, ParameterOptions(**options), scale="back")


def table(data):
    return list(csv.DictReader(io.StringIO(data.decode())))


def assert_same_items(found, expected):
    assert [(i.item, i.model, i.first_code, i.categories) for i in found] == [
        (i.item, i.model, i.first_code, i.categories) for i in expected
    ]
    np.testing.assert_allclose(irt.probabilities(found, THETA), irt.probabilities(expected, THETA), atol=1e-8)


@pytest.mark.parametrize("format", [format for format in ExportFormat if format != "catr"])
def test_an_export_read_back_has_the_same_items_and_curves(format):
    download = files.export_parameters(bank(), format, metric="math@2", release=7)
    assert download.filename.startswith("math-v2-release-7")
    assert_same_items(back(download).items, ITEMS)


@pytest.mark.parametrize("chosen", [(0, 1, 6), (0, 2, 4, 7), (3, 5, 6)])
def test_catr_takes_a_bank_of_one_model(chosen):
    items = [ITEMS[i] for i in chosen]
    assert_same_items(back(files.export_parameters(bank(items), "catr")).items, items)


def test_catr_refuses_a_mixed_bank():
    with pytest.raises(irt.Refusal, match="one model"):
        files.export_parameters(bank(), "catr")


@pytest.mark.parametrize("format", ["mirt", "mirtcat", "testdesign"])
def test_the_other_programs_table_alone_has_the_curves(format):
    archive = zipfile.ZipFile(io.BytesIO(files.export_parameters(bank(), format).data))
    found = files.read_parameters(
        archive.read("parameters.csv"), "parameters.csv", ParameterOptions(first_code=0), scale="s"
    )
    np.testing.assert_allclose(irt.probabilities(found.items, THETA), irt.probabilities(ITEMS, THETA))


@pytest.mark.parametrize("format", ["csv", "json"])
def test_our_formats_keep_every_bit_and_the_population(format):
    found = back(files.export_parameters(bank(), format))
    assert list(found.items) == ITEMS
    assert (found.population.mean, found.population.sd) == pytest.approx((0.3, 1.2))


def test_json_keeps_the_covariance_and_exactness():
    form = reference.form("link_3pl", "NEW")
    np.testing.assert_allclose(
        back(files.export_parameters(form, "json")).covariance, form.covariance, atol=1e-12
    )
    assert back(files.export_parameters(form, "csv")).covariance is None
    exact = irt.Parameters.of(ITEMS, scale="s", exact=True)
    assert not back(files.export_parameters(exact, "json")).covariance.any()
    assert back(files.export_parameters(bank(), "json")).covariance is None


def test_each_export_names_its_metric_and_release():
    exported = {
        f: files.export_parameters(bank(ITEMS[:2]), f, metric="math@2", release=7).data for f in ExportFormat
    }
    assert json.loads(exported.pop("json")).items() >= {("metric", "math@2"), ("release", 7)}
    assert b"math@2" in zipfile.ZipFile(io.BytesIO(exported.pop("xlsx"))).read("xl/sharedStrings.xml")
    for format, data in exported.items():
        rows = table(data if format == "csv" else zipfile.ZipFile(io.BytesIO(data)).read("items.csv"))
        assert {(row["metric"], row["release"]) for row in rows} == {("math@2", "7")}


def test_the_check_patterns_have_the_scores_of_a_plain_integral():
    rows = table(files.export_parameters(bank(), "csv").data)
    nodes = np.linspace(-10, 10, 2001)
    curves = irt.probabilities(ITEMS, nodes)
    for check in (f"check{n}" for n in range(1, 6)):
        weights = np.exp(-0.5 * ((nodes - 0.3) / 1.2) ** 2)
        for item, row, curve in zip(ITEMS, rows, curves, strict=True):
            weights *= curve[item.categories[int(row[check]) - item.first_code]]
        assert float(rows[0][f"{check}_theta"]) == pytest.approx(np.average(nodes, weights=weights), abs=1e-5)


def test_no_cell_is_a_formula():
    rows = table(files.export_parameters(bank(), "csv", metric="=cmd").data)
    assert [row["item"] for row in rows][:6] == ["'=SUM(A1)", "007", "NA", '\'-a, "b"', "'@é", "''+x"]
    assert (rows[0]["metric"], rows[1]["b1"]) == ("'=cmd", "-1.1")
    book = zipfile.ZipFile(io.BytesIO(files.export_parameters(bank(), "xlsx").data))
    assert not any(b"<f>" in book.read(name) for name in book.namelist())


NAMES = st.text("=+-@'\",;# a1.é\\", min_size=1, max_size=5).filter(lambda name: name == name.strip())


@settings(max_examples=40, deadline=None, derandomize=True)
@given(NAMES, st.sampled_from(["csv", "xlsx", "json", "mirt"]))
def test_any_identifier_survives(name, format):
    items = [replace(ITEMS[0], item=name), ITEMS[1]]
    assert back(files.export_parameters(bank(items), format)).items[0].item == name


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_responses_survive_a_round_trip(layout):
    values = np.array([[1, 0, np.nan], [np.nan] * 3, [0, 1, 2]])
    about = {
        "persons": ["=1+1", "007", "NA"],
        "groups": ["-x", "y", "y"],
        "weights": np.array([1.5, 2, 0.25]),
    }
    responses = irt.Responses.from_array(values, ["@a", "b", "+c"], **about)
    sparse = replace(responses, cells=Long(np.array([0, 2, 2, 5]), *responses.cells.triples()[1:]))
    data = files.write_responses(sparse if layout == "long" else responses)
    assert not any(
        cell.startswith(tuple("=+-@")) for row in csv.reader(io.StringIO(data.decode())) for cell in row
    )
    found = files.read_responses(data, "r.csv")
    assert (found.items, found.persons, found.groups) == (responses.items, about["persons"], about["groups"])
    np.testing.assert_array_equal(found.cells.codes, responses.cells.codes)
    np.testing.assert_array_equal(found.weights, responses.weights)


def test_scores_that_do_not_exist_are_empty_with_the_reason():
    responses = irt.Responses.from_array([[1, 1], [1, 0]], ["007", "r"], persons=["=a", "b"])
    rows = table(files.write_scores(irt.score(responses, bank(), method="ml")))
    assert [(row["person"], row["reason"]) for row in rows] == [("'=a", "highest_pattern"), ("b", "")]
    assert rows[0]["theta"] == ""
