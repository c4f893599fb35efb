"""Gaussian leaves."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtri_exp, roots_legendre

from skspn._utils import Array
from skspn._utils.loaded import positives, reals
from skspn.circuit._interval_set import IntervalSet
from skspn.circuit._leaves._base import Family, Leaves, gauss_legendre

# Where the log-density is this far below its peak, no mass is left in double precision.
_NEGLIGIBLE = 40.0


@dataclass(frozen=True, eq=False)
class Gaussians(Leaves):
    """Normal distributions with `mean` and `std` of shape (n_leaves,)."""

    column: int
    mean: Array
    std: Array

    @property
    def discrete(self) -> bool:
        return False

    def pack(self) -> tuple[Family, Array]:
        return Family.GAUSSIAN, np.column_stack([self.mean, 1 / self.std, self.mode()[1]])

    def log_density(self, x: Array) -> Array:
        return self.mode()[1][:, None] - self._standardise(x) ** 2 / 2

    def mode(self) -> tuple[Array, Array]:
        return self.mean, -np.log(self.std * np.sqrt(2 * np.pi))

    def cut(self, allowed: IntervalSet) -> IntervalSet:
        return allowed

    def quadrature(self, allowed: IntervalSet) -> tuple[Array, Array]:
        """Use panels that are at most two deviations wide."""
        lo, hi = self._windows(allowed)
        std = self.std[:, None]
        start = self.mean[:, None] + std * lo
        length = std * (hi - lo)
        start = start[length > 0][:, None]
        length = length[length > 0][:, None]
        # Edges on multiples of a power of two are shared by leaves of like width.
        spacing = 2 ** np.floor(np.log2(length / 9))
        edges = np.unique((np.floor(start / spacing) + np.arange(20)) * spacing)
        return gauss_legendre(allowed, edges)

    def expected_statistics(self) -> Array:
        return np.array([1.0, 0, 1])  # the weight, z and z squared, in each leaf's standard units

    def in_units_of(self, start: Gaussians, statistics: Array) -> Array:
        n, first, second = statistics.T
        shift = (self.mean - start.mean) / start.std
        scale = self.std / start.std
        squares = shift**2 * n + 2 * shift * scale * first + scale**2 * second
        return np.column_stack([n, shift * n + scale * first, squares])

    def refit(self, statistics: Array, min_std: float) -> Gaussians:
        mean = statistics[:, 1] / statistics[:, 0]
        variance = np.maximum(statistics[:, 2] / statistics[:, 0] - mean**2, 1e-12)
        std = np.maximum(self.std * np.sqrt(variance), min_std)
        return Gaussians(self.column, self.mean + self.std * mean, std)

    def expressions(self, x: Any) -> list[Any]:
        from sympy import exp, pi, sqrt

        pairs = zip(self.mean.tolist(), self.std.tolist())
        return [exp(-(((x - mean) / std) ** 2) / 2) / (std * sqrt(2 * pi)) for mean, std in pairs]

    def check(self) -> None:
        positives("std", self.std, len(reals("mean", self.mean, None)))

    def _part_log_mass(self, parts: IntervalSet) -> Array:
        lo = self._standardise(parts.lo)
        hi = self._standardise(parts.hi)
        lo, hi, _ = _mirrored(lo, hi)
        upper = log_ndtr(hi)
        log_mass = upper + np.log(-np.expm1(np.minimum(log_ndtr(lo) - upper, 0)))
        # That difference cancels on a narrow part, where the midpoint's series does not.
        width = np.minimum(parts.width / self.std[:, None], 1)
        middle = hi - width / 2
        narrow = width * np.maximum(-middle, 1) < 1e-3
        width = width[narrow]
        middle = middle[narrow]
        curvature = np.log1p((middle**2 - 1) * width**2 / 24)
        log_mass[narrow] = np.log(width / np.sqrt(2 * np.pi)) - middle**2 / 2 + curvature
        return log_mass

    def _part_moments(self, parts: IntervalSet) -> tuple[Array, Array]:
        # The closed forms cancel on narrow and on far parts; this rule is exact to rounding.
        nodes, weights = roots_legendre(64)
        lo, hi = (end[..., None] for end in self._windows(parts))
        z = (lo + hi) / 2 + (hi - lo) / 2 * nodes
        weights = weights * np.exp(((z**2).min(axis=2, keepdims=True) - z**2) / 2)
        mean = np.average(z, axis=2, weights=weights)
        variance = np.average((z - mean[..., None]) ** 2, axis=2, weights=weights)
        std = self.std[:, None]
        return self.mean[:, None] + std * mean, std**2 * variance

    def _part_quantile(self, leaf: Array, parts: IntervalSet, q: Array) -> Array:
        mean = self.mean[leaf]
        std = self.std[leaf]
        lo, hi, sign = _mirrored(_standard(parts.lo, mean, std), _standard(parts.hi, mean, std))
        q = np.clip(np.where(sign < 0, 1 - q, q), np.finfo(float).tiny, 1 - 1e-16)
        log_cdf = np.logaddexp(np.log1p(-q) + log_ndtr(lo), np.log(q) + log_ndtr(hi))
        return mean + std * sign * ndtri_exp(log_cdf)

    def _standardise(self, x: Array) -> Array:
        return _standard(x, self.mean[:, None], self.std[:, None])

    def _windows(self, parts: IntervalSet) -> tuple[Array, Array]:
        """Return the stretch of each part, in standard units, that holds all of its mass."""
        lo = self._standardise(parts.lo)
        hi = self._standardise(parts.hi)
        reach = np.hypot(np.clip(0, lo, hi), np.sqrt(2 * _NEGLIGIBLE))
        return np.maximum(lo, -reach), np.minimum(hi, reach)


def _standard(x: Array, mean: Array, std: Array) -> Array:
    """Return standard units, cut off where their squares would overflow."""
    return np.clip(x - mean, -1e150 * std, 1e150 * std) / std


def _mirrored(lo: Array, hi: Array) -> tuple[Array, Array, Array]:
    """Reflect intervals to the left of zero, where the distribution function is precise."""
    flip = lo > -hi
    return np.where(flip, -hi, lo), np.where(flip, -lo, hi), np.where(flip, -1, 1)
