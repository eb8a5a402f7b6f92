"""The anchors of a fixed-parameter calibration keep their models in its free run and its refit."""

import pytest

from tests.programme import parameters, pool, responses


@pytest.mark.parametrize("anchor_model", ["grm", "3pl"])
def test_2pl_calibration_fixed_to_other_models_is_linked_and_refitted(bank, anchor_model):
    anchors, new_items = pool(6, model=anchor_model), pool(4, seed=1, prefix="N")
    bank.form("/calibrations/import", parameters(anchors), key="base", exact="true", first_code="0")
    bank.post("/metrics", key="math", base="base")
    bank.calibrate("new", responses(anchors + new_items, seed=2, persons=1000), fixed="math", priors="weak")
    link = bank.link("new")
    assert [anchor["source"]["model"] for anchor in link["anchors"]] == [anchor_model] * 6
    link = bank.decide("new", ["I00"], "update")
    assert [item["model"] for item in link["consequence"]["updated"]] == [anchor_model]
    assert {item["model"] for item in link["consequence"]["added"]} == {"2pl"}
