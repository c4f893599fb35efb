"""What every family of leaves can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from enum import IntEnum
from typing import Self

import numpy as np
from scipy.special import logsumexp

from skspn._typing import Array
from skspn.circuit._region import Region


class Family(IntEnum):
    """The formula by which the upward pass evaluates a leaf."""

    BERNOULLI = 0
    FLAT_TABLE = 1
    SLOPED_TABLE = 2
    GAUSSIAN = 3
    POISSON = 4


class Leaves(ABC):
    """Distributions of one family over one column. Results have a row for each leaf.

    A family cuts a region into parts on which it has closed forms for mass, moments and the
    inverse distribution function. The operations on whole regions follow from those.
    """

    column: int

    @property
    @abstractmethod
    def discrete(self) -> bool:
        """Whether the support is a set of integers."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, leaves: Array) -> Self: ...

    @abstractmethod
    def pack(self) -> tuple[Family, Array]:
        """Return the family and each leaf's parameters, as the upward pass reads them."""

    @abstractmethod
    def log_density(self, x: Array) -> Array:
        """Return each leaf's log-density, or log-mass, at each of `x`."""

    @abstractmethod
    def mode(self) -> tuple[Array, Array]:
        """Return each leaf's most likely value and the log-density there."""

    @abstractmethod
    def cut(self, region: Region) -> Region:
        """Return the parts of `region` that have closed forms, dropping any without mass."""

    @abstractmethod
    def _part_log_mass(self, parts: Region) -> Array:
        """Return the log-mass, of shape (n_leaves, n_parts)."""

    @abstractmethod
    def _part_moments(self, parts: Region) -> tuple[Array, Array]:
        """Return the mean and variance within each part, broadcastable to (n_leaves, n_parts)."""

    @abstractmethod
    def _part_quantile(self, leaf: Array, parts: Region, q: Array) -> Array:
        """Return quantile ``q[i]`` of ``leaf[i]`` within ``parts[i]``."""

    def log_mass(self, region: Region) -> Array:
        """Return the log-probability of `region`."""
        _, log_mass = self._weigh(region)
        return logsumexp(log_mass, axis=1) if log_mass.size else np.full(len(self), -np.inf)

    def shares(self, region: Region) -> tuple[Region, Array]:
        """Return the parts of `region` and their probabilities given it; zeros if impossible."""
        parts, log_mass = self._weigh(region)
        return parts, normalise_logs(log_mass)

    def moments(self, region: Region) -> tuple[Array, Array]:
        """Return the mean and variance given `region`."""
        parts, share = self.shares(region)
        means, variances = (parts.lo, 0) if region.density else self._part_moments(parts)
        mean = (share * means).sum(axis=1)
        return mean, (share * (variances + (means - mean[:, None]) ** 2)).sum(axis=1)

    def quantile(self, leaf: Array, q: Array, region: Region) -> Array:
        """Return quantile ``q[i]`` of ``leaf[i]`` given `region`. Uniform `q` gives samples."""
        used, leaf = np.unique(leaf, return_inverse=True)
        group = self[used]
        parts, share = group.shares(region)
        upto = np.cumsum(share, axis=1)
        target = np.maximum(q, np.finfo(float).tiny) * upto[leaf, -1]
        # Complex numbers sort by real part first, so one search serves all leaves.
        keys = (np.arange(len(used))[:, None] + 1j * upto).ravel()
        part = np.searchsorted(keys, leaf + 1j * target) - leaf * len(parts)
        if region.density:
            return parts.lo[part]
        within = np.clip(1 - (upto[leaf, part] - target) / share[leaf, part], 0, 1)
        chosen = parts[part]
        return np.clip(group._part_quantile(leaf, chosen, within), chosen.lo, chosen.hi)

    def _weigh(self, region: Region) -> tuple[Region, Array]:
        if region.density:
            return region, self.log_density(region.lo)
        parts = self.cut(region)
        with np.errstate(divide="ignore"):
            return parts, self._part_log_mass(parts)


def normalise_logs(log_weights: Array) -> Array:
    """Turn each row of log-weights into probabilities; a row without weight stays zero."""
    peak = log_weights.max(axis=1, keepdims=True, initial=-np.finfo(float).max)
    weights = np.exp(log_weights - peak)
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)
