"""Simulated items and responses for the commands on files."""

import numpy as np

from scalebank import irt


def binary(count, prefix="I"):
    return [irt.Item(f"{prefix}{n}", "2pl", 1 + n % 3 / 3, (n % 7 / 3 - 1,)) for n in range(count)]


def graded(count, steps=4):
    thresholds = np.linspace(-1.5, 1.5, steps)
    return [
        irt.Item(f"G{n}", "grm", 1.5, tuple((thresholds + n / 20).tolist()), first_code=1)
        for n in range(count)
    ]


def simulated(items, persons=600, seed=0):
    rng = np.random.default_rng(seed)
    return irt.simulate(items, rng.normal(size=persons), rng=rng).cells.codes.astype(float)


def by_name(result):
    return {item["item"]: item for item in result["items"]}
