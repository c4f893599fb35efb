"""Poisson leaves."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from skspn._typing import Array
from skspn.circuit._leaves._base import Family, Leaves
from skspn.circuit._region import Region, ramps

# Past this rate the terms of the log-mass cancel to worse than 1e-9.
MAX_RATE = 1e5


@dataclass(frozen=True, eq=False)
class Poissons(Leaves):
    """Poisson distributions with a positive `rate` of shape (n_leaves,)."""

    column: int
    rate: Array

    @property
    def discrete(self) -> bool:
        return True

    def __len__(self) -> int:
        return len(self.rate)

    def __getitem__(self, leaves: Array) -> Poissons:
        return Poissons(self.column, self.rate[leaves])

    def pack(self) -> tuple[Family, Array]:
        return Family.POISSON, np.column_stack([self.rate, np.log(self.rate)])

    def log_density(self, x: Array) -> Array:
        return np.where(x < 0, -np.inf, _log_mass(np.maximum(x, 0), self.rate[:, None]))

    def mode(self) -> tuple[Array, Array]:
        mode = np.floor(self.rate)
        return mode, _log_mass(mode, self.rate)

    def cut(self, region: Region) -> Region:
        """List the integers of each piece that carry any leaf's mass within that piece."""
        region = region & Region.between(0, np.inf, discrete=True)
        reach = np.ceil(10 * np.sqrt(self.rate.max()) + 30)
        lo = np.maximum(region.lo, np.minimum(region.hi, np.floor(self.rate.min())) - reach)
        hi = np.minimum(region.hi, np.maximum(region.lo, np.ceil(self.rate.max())) + reach)
        lengths = (hi - lo + 1).astype(np.intp)
        return Region.of_values(np.repeat(lo, lengths) + ramps(lengths), discrete=True)

    def _part_log_mass(self, parts: Region) -> Array:
        return self.log_density(parts.lo)

    def _part_moments(self, parts: Region) -> tuple[Array, Array]:
        return parts.lo, np.zeros(len(parts))

    def _part_quantile(self, leaf: Array, parts: Region, q: Array) -> Array:
        return parts.lo


def _log_mass(x: Array, rate: Array) -> Array:
    return x * np.log(rate) - rate - gammaln(x + 1)
