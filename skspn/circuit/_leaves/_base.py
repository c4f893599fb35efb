"""What every family of leaves can do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import logsumexp, ndtr, roots_legendre

from skspn._utils import Array
from skspn.circuit._grid import Grid
from skspn.circuit._interval_set import IntervalSet
from skspn.circuit._views import Family

_PANEL_EDGES = np.arange(-7.0, 8)  # as normal scores; beyond them lies 1e-12 of a leaf
PANEL_NODES = 6


class Leaves(ABC):
    """Distributions of one family over one column. Results have a row for each leaf.

    A family cuts an interval set into parts on which it has closed forms for mass, moments and the
    inverse distribution function. The operations on whole sets follow from those. A family
    is a dataclass: its fields are `column`, and arrays with a row for each leaf.
    """

    column: int

    @property
    @abstractmethod
    def discrete(self) -> bool:
        """Whether the support is a set of integers."""

    @abstractmethod
    def log_density(self, x: Array) -> Array:
        """Return each leaf's log-density, or log-mass, at each of `x`."""

    @abstractmethod
    def mode(self) -> tuple[Array, Array]:
        """Return each leaf's most likely value and the log-density there."""

    @abstractmethod
    def cut(self, allowed: IntervalSet) -> IntervalSet:
        """Return the parts of `allowed` that have closed forms, dropping any without mass."""

    @abstractmethod
    def _part_log_mass(self, parts: IntervalSet) -> Array:
        """Return the log-mass, of shape (n_leaves, n_parts)."""

    @abstractmethod
    def _part_moments(self, parts: IntervalSet) -> tuple[Array, Array]:
        """Return the mean and variance within each part, broadcastable to (n_leaves, n_parts)."""

    @abstractmethod
    def _part_quantile(self, leaf: Array, parts: IntervalSet, q: Array) -> Array:
        """Return quantile ``q[i]`` of ``leaf[i]`` within ``parts[i]``."""

    @abstractmethod
    def expected_statistics(self) -> Array:
        """Return each leaf's mean sufficient statistics under its own distribution."""

    @abstractmethod
    def refit(self, statistics: Array, min_std: float) -> Self:
        """Return the leaves that these totals of the statistics make most likely."""

    @abstractmethod
    def expressions(self, x: Any) -> list[Any]:
        """Return each leaf's density as a sympy expression of `x`."""

    @abstractmethod
    def check(self) -> None:
        """Refuse parameters from a file that are not those of a distribution."""

    def __len__(self) -> int:
        return len(next(iter(self.parameters.values())))

    def __getitem__(self, leaves: Array) -> Self:
        return self.with_parameters(
            {name: array[leaves] for name, array in self.parameters.items()}
        )

    @property
    def parameters(self) -> dict[str, Array]:
        """The fields that have a row for each leaf."""
        return {name: field for name, field in vars(self).items() if isinstance(field, np.ndarray)}

    def with_parameters(self, parameters: dict[str, Array]) -> Self:
        """Return other leaves of this family and column."""
        return type(self)(**vars(self) | parameters)

    def pack(self) -> tuple[Family, Array]:
        """Return the formula and each leaf's parameters, as the compiled passes read them."""
        return Family.UNCOMPILED, np.empty((len(self), 0))

    def statistics(self, x: Array) -> Array:
        """Return the sufficient statistics of each of `x`. A compiled family has a kernel."""
        raise NotImplementedError

    def in_units_of(self, start: Self, statistics: Array) -> Array:
        """Return statistics that these leaves gathered as `start` would have, for averaging."""
        return statistics

    def quadrature(self, allowed: IntervalSet) -> tuple[Array, Array]:
        """Return nodes and log-weights that integrate smooth functions of continuous leaves."""
        return gauss_legendre(allowed, self.panel_edges(allowed))

    def panel_edges(self, allowed: IntervalSet) -> Array:
        """Return values between which no leaf changes much."""
        leaf, z = np.meshgrid(np.flatnonzero(np.isfinite(self.log_mass(allowed))), _PANEL_EDGES)
        return np.unique(self.quantile(leaf.ravel(), ndtr(z.ravel()), allowed) if leaf.size else [])

    def log_mass(self, allowed: IntervalSet) -> Array:
        """Return the log-probability of `allowed`."""
        _, log_mass = self._weigh(allowed)
        return logsumexp(log_mass, axis=1) if log_mass.size else np.full(len(self), -np.inf)

    def bin_masses(self, grid: Grid, bin_of: Array) -> Array:
        """Return the probability of each bin of the grid's cells."""
        bins = (grid.cells[bin_of == b] for b in range(bin_of.max() + 1))
        return np.exp(np.column_stack([self.log_mass(cells) for cells in bins]))

    def shares(self, allowed: IntervalSet) -> tuple[IntervalSet, Array]:
        """Return the parts of `allowed` and their probabilities given it; zeros if impossible."""
        parts, log_mass = self._weigh(allowed)
        return parts, normalise_logs(log_mass)

    def moments(self, allowed: IntervalSet) -> tuple[Array, Array]:
        """Return the mean and variance given `allowed`."""
        parts, share = self.shares(allowed)
        means, variances = (parts.lo, 0) if allowed.density else self._part_moments(parts)
        mean = (share * means).sum(axis=1)
        return mean, (share * (variances + (means - mean[:, None]) ** 2)).sum(axis=1)

    def quantile(self, leaf: Array, q: Array, allowed: IntervalSet) -> Array:
        """Return quantile ``q[i]`` of ``leaf[i]`` given `allowed`. Uniform `q` gives samples."""
        used, leaf = np.unique(leaf, return_inverse=True)
        group = self[used]
        parts, share = group.shares(allowed)
        upto = np.cumsum(share, axis=1)
        target = np.maximum(q, np.finfo(float).tiny) * upto[leaf, -1]
        # Complex numbers sort by real part first, so one search serves all leaves.
        keys = (np.arange(len(used))[:, None] + 1j * upto).ravel()
        part = np.searchsorted(keys, leaf + 1j * target) - leaf * len(parts)
        if allowed.density:
            return parts.lo[part]
        within = np.clip(1 - (upto[leaf, part] - target) / share[leaf, part], 0, 1)
        chosen = parts[part]
        return np.clip(group._part_quantile(leaf, chosen, within), chosen.lo, chosen.hi)

    def _weigh(self, allowed: IntervalSet) -> tuple[IntervalSet, Array]:
        if allowed.density:
            return allowed, self.log_density(allowed.lo)
        parts = self.cut(allowed)
        with np.errstate(divide="ignore"):
            return parts, self._part_log_mass(parts)


def concatenate(groups: Sequence[Leaves]) -> Leaves:
    """Return groups of one family, column and grid as one."""
    if len(groups) == 1:
        return groups[0]
    parameters = [group.parameters for group in groups]
    return groups[0].with_parameters(
        {k: np.concatenate([fields[k] for fields in parameters]) for k in parameters[0]}
    )


def gauss_legendre(allowed: IntervalSet, edges: Array) -> tuple[Array, Array]:
    """Return the nodes and log-weights of Gauss's rule on the panels between `edges`."""
    panels = allowed.split(edges) & IntervalSet.between(edges[0], edges[-1], discrete=False)
    panels = panels[panels.width > np.finfo(float).tiny]
    nodes, weights = roots_legendre(PANEL_NODES)
    half = panels.width[:, None] / 2
    return (panels.lo[:, None] + half * (1 + nodes)).ravel(), np.log(half * weights).ravel()


def normalise_logs(log_weights: Array) -> Array:
    """Turn each row of log-weights into probabilities; a row without weight stays zero."""
    peak = log_weights.max(axis=1, keepdims=True, initial=-np.finfo(float).max)
    weights = np.exp(log_weights - peak)
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)
