"""Founding a metric on a base whose error is unknown."""

import pytest

from tests.programme import Refused, parameters, responses


@pytest.mark.parametrize("origin", ["import", "calibration"])
def test_base_of_unknown_error_needs_an_override(bank, items, origin):
    if origin == "import":
        bank.form("/calibrations/import", parameters(items[:8]), key="base")
    else:
        bank.calibrate("base", responses(items[:8], seed=1, persons=300), covariance=False)
    for fields in ({}, {"reason": "A pilot."}):
        with pytest.raises(Refused, match="409 unknown_base_error"):
            bank.post("/metrics", key="math", base="base", **fields)
    assert bank.get("/metrics")["results"] == []
    bank.post("/metrics", key="math", base="base", override=True, reason="A pilot.")
    (event,) = bank.events(kind="metric.created")
    assert event["details"]["overridden"] == ["unknown_base_error"]
