"""Pairwise links against plink, equateIRT and sirt."""

import numpy as np
import pytest

from scalebank import irt
from scalebank.irt.linking.candidates import candidates
from scalebank.irt.linking.drift import Tester as WaldTester
from scalebank.irt.linking.methods import fit
from tests import reference
from tests.irt.linking.cases import agrees, form, options, records


@pytest.mark.parametrize(("name", "record"), records("links"))
def test_constants_and_sampling_error(name, record):
    if record.get("nominal_items_included"):
        pytest.skip("Scalebank has no nominal model")
    source, target = (form(name, record[end], record["D"]) for end in ("source", "target"))
    link = irt.link(source=source, target=target, exclude=record.get("excluded", ()), options=options(record))
    assert len(link.used) == record["n_anchors"]
    agrees(link.transformation, record)


@pytest.mark.parametrize(("name", "record"), records("dif_tests"))
def test_wald_statistics(name, record):
    found = candidates(form(name, record["source"]), form(name, record["target"]), record["excluded"], {})
    drift = WaldTester.of(found.pairs).test(fit(found.pairs, found.used, options(record)))
    statistics = dict(zip(found.pairs.names, drift.statistic, strict=True))
    tolerance = record["tolerance"]["statistic_relative_or_abs"]
    for row in record["table"]:
        assert statistics[row["item"]] == pytest.approx(row["statistic"], rel=tolerance, abs=tolerance)
    assert sorted(np.array(found.pairs.names)[drift.p < record["alpha"]]) == sorted(record["flagged"])


@pytest.mark.parametrize("name", ["link_rasch", "link_pisa_rasch"])
def test_rasch_shifts_and_jackknives(name):
    record = reference.expected(name)["rasch"]
    testlets = {row["item"]: row["testlet"] for row in reference.rows(name, "items.csv")}

    def close(key):
        return pytest.approx(record[key], abs=record["tolerance"]["abs"])

    def linked(method, **more):
        ends = {end: form(name, record[end]) for end in ("source", "target")}
        return irt.link(**ends, options=options(record | {"method": method}), **more).transformation

    for method in ("mean_mean", "haebara", "stocking_lord"):
        assert (linked(method).A, linked(method).B) == (1, close(f"B_{method}"))
    assert linked("mean_mean").error.anchors.B == close("linking_error_sd_over_sqrt_n")
    assert linked("stocking_lord").error.anchors.B == close("jackknife_error_items")
    assert linked("stocking_lord", testlets=testlets).error.anchors.B == close("jackknife_error_testlets")
    assert linked("stocking_lord").error.total is None
