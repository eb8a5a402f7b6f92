"""What the studies share: seeded replications, simulated forms, and figures with their targets."""

import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from scalebank import irt

RESULTS = Path(__file__).with_name("results")


@dataclass(frozen=True)
class Figure:
    """One result. `low` and `high` are its target, and `published` is a paper's value."""

    label: str
    value: float
    published: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def met(self):
        return (self.low is None or self.value >= self.low) and (self.high is None or self.value <= self.high)


def beside(label, value, published, within=None):
    """A figure that should be within `within` of the published one; by default, within 15%."""
    within = 0.15 * abs(published) if within is None else within
    return Figure(label, float(value), published, published - within, published + within)


def replicate(name, once, replications):
    """Stacks the dictionaries that `once(rng)` returns, each seeded by the name and its number."""
    results = [once(np.random.default_rng([zlib.crc32(name.encode()), r])) for r in range(replications)]
    return {key: np.array([result[key] for result in results], dtype=float) for key in results[0]}


def draw_items(rng, prefix, models):
    """Slopes from U(0.8, 2) and difficulties from U(-2, 2). Polytomous items have four categories."""
    items = []
    for number, model in enumerate(map(irt.Model, models)):
        a, b = rng.uniform(0.8, 2), rng.uniform(-2, 2)
        thresholds = (b / 2 - 1, b / 2, b / 2 + 1) if model.polytomous else (b,)
        c = rng.uniform(0.1, 0.3) if model == "3pl" else 0.0
        items.append(irt.Item(f"{prefix}{number}", model, a, thresholds, c))
    return items


def drifted(items, shifts):
    return [replace(item, b=tuple(b + s for b in item.b)) for item, s in zip(items, shifts, strict=True)]


def calibrated(items, theta, rng, scale):
    designs = [irt.Design(item.item, item.model, item.ncat, 0) for item in items]
    return irt.calibrate(irt.simulate(items, theta, rng=rng), designs=designs, scale=scale)


def sample_truth(source_theta, target_theta):
    """(A, B) between the scales on which the two realised samples have mean 0 and SD 1."""
    return np.array([source_theta.std(), source_theta.mean() - target_theta.mean()]) / target_theta.std()


def pair(value):
    """(A, B) of a transformation or of its standard errors; NaN where there is none."""
    return np.full(2, np.nan) if value is None else np.array([value.A, value.B])


def rms(values):
    return np.sqrt(np.mean(np.square(values), axis=0))


def coverage(errors, standard_errors):
    """In percent. A replication without a standard error counts as a miss."""
    return 100 * np.mean(np.abs(errors) <= 1.959964 * standard_errors, axis=0)


def coverages(label, errors, standard_errors, low=93.0, high=97.0):
    found = zip("AB", coverage(errors, standard_errors), strict=True)
    return [Figure(f"{label}: coverage of {name}, %", value, low=low, high=high) for name, value in found]
