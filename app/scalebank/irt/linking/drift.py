"""How far each anchor is from a link made without it, and whether sampling can explain that.

An anchor's *discrepancy* d is its transformed source slope and intercepts less the target's. Its Wald
statistic is d' Cov(d)^-1 d, where the covariance includes the link's error and its correlation with
the anchor. To first order that statistic is the same whether or not the link used the anchor.

Everything is in standard units (see `pairs.Side`). Shapes: n anchors, or I of one shape with T tested values.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from scalebank.irt.arrays import Floats, Indices
from scalebank.irt.linking.layout import Shape
from scalebank.irt.linking.methods import Fit
from scalebank.irt.linking.noise import Noise
from scalebank.irt.linking.options import DEFAULT
from scalebank.irt.linking.pairs import Pairs
from scalebank.irt.linking.traces import traces

_NO_VARIANCE = 1e-10


@dataclass(frozen=True, eq=False)
class Drift:
    """One entry for each anchor. `df` is 0 where nothing is known of its error."""

    statistic: Floats
    df: Floats
    wald_form: Floats  # (n, 3, 3): the statistic as a quadratic in (change of A, change of B, 1)
    others: Floats  # (n, 2): the link without the anchor
    variance: Floats  # of the drift in difficulty under `others`
    shift: Floats  # the generalised least squares estimate of a drift that leaves the slope as it was
    precision: Floats  # 1 / the variance of `shift`: the noncentrality of the test for a drift of 1

    @property
    def p(self) -> Floats:
        p: Floats = np.where(self.df > 0, chdtrc(self.df.clip(1), self.statistic), 0.0)
        return p


@dataclass(frozen=True, eq=False)
class Tester:
    """`pairs` are those of the link, except that the 3PL anchors' c agree."""

    pairs: Pairs
    noise: Noise
    fixed: Floats  # (2 N, asymptotes): loadings of the part of `noise` that equal asymptotes take away
    own: list[Floats]  # for each shape, the covariance of an anchor's tested values: (I, 2 T, 2 T)

    @staticmethod
    def of(pairs: Pairs) -> Tester:
        (values, fixed), own = _given_equal_asymptotes(pairs), []
        for shape in pairs.layout.shapes:
            rows = _tested_rows(shape, len(pairs.layout))
            parts = (
                (pairs.noise.take(part), fixed[part]) for part in np.split(rows, range(50, len(rows), 50))
            )
            own.append(np.concatenate([whole @ whole.mT - gone @ gone.mT for whole, gone in parts]))
        return Tester(replace(pairs, values=values), pairs.noise, fixed, own)

    def test(self, link: Fit) -> Drift:
        with_link = self.noise.covariance_with(self.noise.through(link.jacobian))
        with_link -= self.fixed @ (link.jacobian @ self.fixed).T
        of_link = link.jacobian @ with_link
        parts = []
        for shape, own in zip(self.pairs.layout.shapes, self.own, strict=True):
            rows = _tested_rows(shape, len(self.pairs.layout))
            joint = np.empty((len(rows), rows.shape[1] + 2, rows.shape[1] + 2))
            joint[:, :-2, :-2], joint[:, -2:, -2:] = own, of_link
            joint[:, :-2, -2:], joint[:, -2:, :-2] = with_link[rows], with_link[rows].mT
            by_target = link.jacobian.T[rows[:, rows.shape[1] // 2 :]].mT
            parts.append(_test(self.pairs.values[rows], joint, link.constants, by_target))
        places = np.argsort(self.pairs.layout.order)
        return Drift(*(np.concatenate(column)[places] for column in zip(*parts, strict=True)))


def _tested_rows(shape: Shape, size: int) -> Indices:
    rows = shape.rows[:, : 1 + shape.thresholds]
    return np.hstack([rows, rows + size])


def _given_equal_asymptotes(pairs: Pairs) -> tuple[Floats, Floats]:
    """The values if each c is the same on both sides, and the loadings of the error that this removes.

    A prior pulls c, and with it a and b, away from a bank's value. That is no drift, and testing c, or
    a and b without regard to c, would flag it. The conditioning is linear in slopes and intercepts.
    """
    layout, noise = pairs.layout, pairs.noise
    asymptotes = np.flatnonzero(layout.slope + layout.location == 0)
    if not asymptotes.size or not noise.width:
        return pairs.values, np.zeros((noise.size, 0))
    differences = noise.take(asymptotes) - noise.take(asymptotes + len(layout))
    variances, axes = np.linalg.eigh(differences @ differences.T)
    random = variances > 1e-14 * variances[-1]
    whitening = (axes[:, random] / np.sqrt(variances[random])).T
    fixed, both = noise.covariance_with(whitening @ differences), layout.doubled
    change = fixed @ (whitening @ (pairs.values[asymptotes + len(layout)] - pairs.values[asymptotes]))
    slopes, slope_changes = (both.slopes(vector)[both.owner] for vector in (pairs.values, change))
    stretch = 1 + (slope_changes / slopes).clip(-0.5, None)
    values = np.where(both.slope, pairs.values * stretch, pairs.values + change / stretch**both.location)
    held = (both.slope + both.location) == 0
    values[held] = values[held].clip(0, 0.99)
    return values, fixed


def _test(values: Floats, joint: Floats, constants: Floats, by_target: Floats) -> tuple[Floats, ...]:
    """The fields of `Drift`, from the covariance `joint` of (source values, target values, A, B)."""
    size = values.shape[1] // 2
    d, derivative = _discrepancy(values[:, :size], values[:, size:], *constants)
    by_link = derivative[:, :, -2:]
    covariance = derivative @ joint @ derivative.mT
    variances, axes = np.linalg.eigh(covariance)
    random = variances > _NO_VARIANCE
    weight = (axes / variances.clip(_NO_VARIANCE)[:, None]) @ axes.mT
    linear = np.concatenate([by_link, d[:, :, None]], axis=2)
    wald_form = linear.mT @ weight @ linear

    # Leaving an anchor out is, to first order, moving its target values until it fits the link.
    pull = -by_target @ np.linalg.inv(derivative[:, :, size:-2])
    change = np.linalg.pinv(np.eye(2) - pull @ by_link) @ pull
    outward = np.eye(size) + by_link @ change
    reach = constants[0] * np.array([0.5, 2.0])
    others = constants + (change @ d[:, :, None])[:, :, 0].clip(-reach, reach)

    slope = (np.abs(values[:, 0]) / constants[0] + np.abs(values[:, size]))[:, None] / 2
    slope *= np.sign(values[:, size, None])
    centre = (constants[0] * values[:, 1:size] + constants[1] + values[:, size + 1 :]).mean(axis=1) / 2
    to_drift = np.column_stack([centre, np.full((len(d), size - 1), 1 / (size - 1))]) / slope
    gradient = to_drift[:, None] @ outward
    variance = (gradient @ covariance @ gradient.mT)[:, 0, 0].clip(0)
    unit_drift = -(np.eye(size) - by_link @ pull)[:, :, 1:].sum(axis=2, keepdims=True) * slope[:, None]
    precision = (unit_drift.mT @ weight @ unit_drift)[:, 0, 0].clip(1e-12)
    shift = (unit_drift.mT @ weight @ d[:, :, None])[:, 0, 0] / precision
    return wald_form[:, 2, 2], random.sum(axis=1).astype(float), wald_form, others, variance, shift, precision


def _discrepancy(source: Floats, target: Floats, A: float, B: float) -> tuple[Floats, Floats]:
    """d (I, T), and its derivative by (source values, target values, A, B): (I, T, 2 T + 2)."""
    size = source.shape[1]
    a_s, b_s, a_t, b_t = source[:, :1], source[:, 1:], target[:, :1], target[:, 1:]
    d = np.hstack([a_s / A - a_t, a_t * b_t - a_s * (b_s + B / A)])
    derivative, j = np.zeros((len(d), size, 2 * size + 2)), np.arange(1, size)
    derivative[:, 0, 0], derivative[:, 0, size], derivative[:, :1, -2] = 1 / A, -1, -a_s / A**2
    derivative[:, 1:, 0], derivative[:, j, j] = -b_s - B / A, -a_s
    derivative[:, 1:, size], derivative[:, j, size + j] = b_t, a_t
    derivative[:, 1:, -2], derivative[:, 1:, -1] = a_s * B / A**2, -a_s / A
    return d, derivative


def size_forms(pairs: Pairs, constants: Floats) -> Floats:
    """Each anchor's squared effect size as a quadratic in (change of A, change of B, 1): (n, 3, 3).

    The effect size is the root mean square gap between the expected scores on the two sides, over the
    source's population, as a share of the score range. `constants` is one link, or one for each anchor.
    """
    layout, (nodes, weights) = pairs.layout, DEFAULT.grid
    A, B = np.broadcast_to(constants, (layout.count, 2)).T
    source, target = pairs.values.reshape(2, -1)
    moved = layout.moved(target, (1 / A)[layout.owner], (-B / A)[layout.owner])
    columns = np.empty((layout.count, 3, len(nodes)))
    for shape in layout.shapes:
        ours, theirs = traces(shape, source, nodes), traces(shape, moved, nodes)
        shares = ours.scores / shape.thresholds
        columns[shape.items, 1] = shares @ theirs.slopes / A[shape.items, None]
        columns[shape.items, 2] = shares @ (theirs.curves - ours.curves)
    columns[:, 0] = columns[:, 1] * nodes
    products: Floats = (columns * weights) @ columns.mT
    return products
