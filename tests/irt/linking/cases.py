"""Reference records as options and parameters, and made-up forms whose true link is known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from scalebank import irt
from tests import reference


def records(kind):
    return [
        pytest.param(name, record, id=f"{name}-{number}-{record['method']}")
        for name in reference.cases("link_")
        for number, record in enumerate(reference.expected(name).get(kind, []))
    ]


@cache
def form(name, scale, D=1.0):
    rows = [row for row in reference.rows(name, "items.csv") if row["form"] == scale]
    if all(row["model"] != "NRM" for row in rows):
        return reference.form(name, scale, D)
    return irt.Parameters.of([reference.item(row, D) for row in rows if row["model"] != "NRM"], scale=scale)


def grid_of(record):
    if "grid" not in record:
        return {}
    grid = record["grid"]
    return {
        "nodes": grid["nodes"],
        "points": grid["n"],
        "span": grid.get("to", 4),
        "weights": grid["weights"],
        "weight_sd": grid.get("sd", 1),
    }


def options(record):
    scale = record.get("grid_scale", "both")
    return irt.LinkOptions(method=record["method"], grid_scale=scale, information="own", **grid_of(record))


def agrees(transformation, record):
    tolerance = record["tolerance"]
    assert (transformation.A, transformation.B) == pytest.approx(
        (record["A"], record["B"]), abs=tolerance["abs"]
    )
    if "se_A" in record:
        expected, found = record["numpy"] if "disagrees" in record else record, transformation.error.sampling
        assert (found.A, found.B) == pytest.approx(
            (expected["se_A"], expected["se_B"]), rel=tolerance["se_relative"]
        )


def items(models, seed=0, prefix="I"):
    rng, made = np.random.default_rng(seed), []
    for number, model in enumerate(map(irt.Model, models)):
        offsets = np.array([-0.9, 0, 0.9] if model.polytomous else [0])
        a = 1.0 if model.fixed_slope else rng.uniform(0.8, 2)
        b = tuple((rng.uniform(-1.5, 1.5) + offsets).tolist())
        made.append(irt.Item(f"{prefix}{number:02}", model, a, b, 0.2 * (model == "3pl")))
    return made


def with_values(item, values):
    a, *rest = values.tolist()
    return replace(item, a=a, b=rest[: len(item.b)], c=rest[-1] if item.c else 0.0)


def nudged(parameters, step):
    """The items, after `step` is added to the parameters' values."""
    values = parameters.values + step
    return tuple(with_values(item, values[parameters.spans[item.item]]) for item in parameters.items)


def seen(truth, scale, A=1.0, B=0.0, *, sd=0.0, seed=0, drift=None, **more):
    """The items on a scale with theta_truth = A theta + B, with independent errors of this SD."""
    rng, drift = np.random.default_rng([seed, *scale.encode()]), drift or {}
    back = irt.Transformation(source="truth", target=scale, A=1 / A, B=-B / A)
    noisy, errors = [], []
    for item in truth:
        moved = back.item(replace(item, b=tuple(b + drift.get(item.item, 0) for b in item.b)))
        se = [0 if item.model.fixed_slope else sd, *[sd] * len(item.b), sd / 5][: len(item.values)]
        noisy.append(with_values(moved, rng.normal(moved.values, se)))
        errors += se
    if not sd:
        return irt.Parameters.of(noisy, scale=scale, **({"exact": True, "groups": [irt.Group()]} | more))
    size = len(errors) + 2
    loadings = np.diag([*errors, 0, 0]) @ np.linalg.qr(rng.normal(size=(size, size)))[0]
    uncertainty = irt.Uncertainty.of(loadings, **more)
    return irt.Parameters(scale=scale, items=tuple(noisy), groups=(irt.Group(),), uncertainty=uncertainty)


def constants(transformation):
    return transformation.A, transformation.B
