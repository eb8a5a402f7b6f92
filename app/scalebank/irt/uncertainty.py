"""The one mechanism by which error passes from calibrations to everything derived from them.

A quantity's error is written as a sum over independent sources, `sum_s G_s e_s`, where each `e_s` is a
vector of standard normals. A calibration with covariance V is a source with `G G' = V`. A function of
quantities has the *loadings* `J G`, by the delta method, and its covariance is `sum_s G_s G_s'`. Two
links that share a calibration load on the same source, so their correlation is never lost.

A source of unknown size has one column, which is positive in the rows that depend on it.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse

from scalebank.errors import Refusal
from scalebank.irt.arrays import Floats, Indices
from scalebank.irt.factors import (
    Factor,
    add_factors,
    compute_covariance,
    compute_variances,
    is_zero,
    multiply_factor,
    scale_rows,
    stack_factors,
    to_dense,
)

Kind = Literal["sampling", "anchors"]


@dataclass(frozen=True, slots=True)
class Source:
    """An independent source of error: a calibration's sample, or the choice of a link's anchors.

    `samples` names the sets of persons behind it. `unknown` says why its size is not known; it is for
    display, and no part of the source's identity.
    """

    key: str
    kind: Kind = "sampling"
    samples: frozenset[str] = frozenset()
    unknown: str | None = field(default=None, compare=False)


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The error of a vector of `size` values. With no loadings it is exact."""

    size: int
    loadings: Mapping[Source, Factor] = field(default_factory=dict)  # each (size, the source's width)
    jacobians: Mapping[int, Factor] = field(default_factory=dict)
    """The derivative by each stored vector that this one was computed from, under the storage's id of it.

    It lets the storage refer to that vector's error in place of copying it. No result depends on it.
    """

    @classmethod
    def of(cls, loadings: Floats, kind: Kind = "sampling", samples: Iterable[str] = ()) -> Uncertainty:
        """A new source. It is named by its content, so the same result loaded twice is one source."""
        return cls(len(loadings), {Source(_hash_array(loadings), kind, frozenset(samples)): loadings})

    @classmethod
    def from_covariance(
        cls, covariance: Floats, kind: Kind = "sampling", samples: Iterable[str] = ()
    ) -> Uncertainty:
        """A new source with this covariance, which may be singular.

        Eigenvectors differ between builds of LAPACK. The key is therefore from `covariance` itself, and the
        factor from its symmetric root, which is unique.
        """
        fault = Refusal(
            "invalid_covariance",
            "The covariance matrix is not symmetric and positive semi-definite. "
            "Export it in full, with at least six significant digits.",
        )
        if not np.isfinite(covariance).all() or (np.diag(covariance) < 0).any():
            raise fault
        sd = np.sqrt(np.diag(covariance))
        unit = np.where(sd > 0, sd, 1.0)
        correlation = covariance / np.outer(unit, unit)
        values, vectors = np.linalg.eigh(correlation)
        rounding = 1e-4
        if not np.allclose(correlation, correlation.T, rtol=0, atol=rounding) or (values < -rounding).any():
            raise fault
        factor = (sd[:, None] * vectors * np.sqrt(values.clip(0))) @ vectors.T
        return cls(len(factor), {Source(_hash_array(covariance), kind, frozenset(samples)): factor})

    @classmethod
    def from_standard_errors(cls, standard_errors: Sequence[float], size: int, key: str) -> Uncertainty:
        """Return independent errors of the first values of a vector of `size`. The others are exact."""
        shape = size, len(standard_errors)
        return cls(
            size, {Source(key): sparse.diags_array(np.array(standard_errors), shape=shape, format="csr")}
        )

    @classmethod
    def unknown(cls, size: int, key: str, reason: str, kind: Kind = "sampling") -> Uncertainty:
        """Return an error of unknown size. `key` identifies it, as `cause:subject`."""
        return cls(size, {Source(key, kind, unknown=reason): np.ones((size, 1))})

    @classmethod
    def stack(cls, parts: Sequence[Uncertainty]) -> Uncertainty:
        """The error of the parts' vectors, one after the other."""
        sizes = [part.size for part in parts]
        factors = stack_factors([part.loadings for part in parts], sizes)
        return cls(sum(sizes), factors, stack_factors([part.jacobians for part in parts], sizes))

    def through(self, jacobian: Floats) -> Uncertainty:
        """The error of a function of the vector, given its Jacobian (outputs, size)."""
        return self.transform(
            len(jacobian), lambda g, unknown: multiply_factor(abs(jacobian) if unknown else jacobian, g)
        )

    def scaled(self, factors: Floats) -> Uncertainty:
        """`through` for a diagonal Jacobian."""
        return self.transform(
            self.size, lambda g, unknown: scale_rows(abs(factors) if unknown else factors, g)
        )

    def take(self, rows: Indices) -> Uncertainty:
        return self.transform(len(rows), lambda g, _: g[rows])

    def transform(self, size: int, linear_map: Callable[[Factor, bool], Factor]) -> Uncertainty:
        """Return the error under `linear_map`, which is also told whether the source's size is unknown.

        Sources that no longer load are dropped, so that one unknown item spoils only what uses it.
        """
        factors = ((source, linear_map(g, bool(source.unknown))) for source, g in self.loadings.items())
        jacobians = ((key, linear_map(jacobian, False)) for key, jacobian in self.jacobians.items())
        return Uncertainty(
            size,
            {source: g for source, g in factors if not is_zero(g)},
            {key: jacobian for key, jacobian in jacobians if not is_zero(jacobian)},
        )

    def __add__(self, other: Uncertainty) -> Uncertainty:
        """The error of the sum of two vectors."""
        loadings, jacobians = dict(self.loadings), dict(self.jacobians)
        add_factors(loadings, other.loadings.items())
        add_factors(jacobians, other.jacobians.items())
        return Uncertainty(self.size, loadings, jacobians)

    def with_anchor_error(self, compute: Callable[[], Uncertainty]) -> Uncertainty:
        """This plus sources of kind "anchors", which are computed only when something needs them."""
        return Uncertainty(self.size, _Deferred(self, compute), self.jacobians)

    def only(self, kind: Kind) -> Uncertainty:
        if kind == "sampling" and isinstance(self.loadings, _Deferred):
            return self.loadings.ready.only(kind)
        return Uncertainty(self.size, {s: rows for s, rows in self.loadings.items() if s.kind == kind})

    @property
    def shares_persons(self) -> bool:
        samples = [sample for source in self.loadings for sample in source.samples]
        return len(set(samples)) < len(samples)

    @property
    def why_unknown(self) -> str | None:
        if reasons := sorted(source.unknown for source in self.loadings if source.unknown):
            return " ".join(reasons)
        if self.shares_persons:
            return "Two of the calibrations share persons, so their errors are not independent."
        return None

    @property
    def known(self) -> Floats:
        """The loadings side by side, (size, width), of the part of the error that is certainly there."""
        parts = [] if self.shares_persons else [g for s, g in self.loadings.items() if not s.unknown]
        return np.hstack([np.zeros((self.size, 0)), *map(to_dense, parts)])

    @property
    def covariance(self) -> Floats | None:
        if self.why_unknown:
            return None
        return sum(map(compute_covariance, self.loadings.values()), np.zeros((self.size, self.size)))

    @property
    def standard_errors(self) -> Floats | None:
        if self.why_unknown:
            return None
        return np.sqrt(sum(map(compute_variances, self.loadings.values()), np.zeros(self.size)))


def _hash_array(array: Floats) -> str:
    return hashlib.sha256(np.ascontiguousarray(array).ravel().data).hexdigest()[:24]


@dataclass(frozen=True, eq=False)
class _Deferred(Mapping[Source, Factor]):
    ready: Uncertainty
    compute: Callable[[], Uncertainty]

    @cached_property
    def _whole(self) -> Mapping[Source, Factor]:
        return (self.ready + self.compute()).loadings

    def __getitem__(self, source: Source) -> Factor:
        return self._whole[source]

    def __iter__(self) -> Iterator[Source]:
        return iter(self._whole)

    def __len__(self) -> int:
        return len(self._whole)
