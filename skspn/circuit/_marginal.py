"""Queries about one column. Given any evidence, a column is a mixture of its leaves."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import cast

import numpy as np
from scipy.optimize.elementwise import find_root

from skspn._utils import Array
from skspn.circuit._circuit import Circuit
from skspn.circuit._grid import Grid
from skspn.circuit._interval_set import Conditions, IntervalSet
from skspn.circuit._leaves import Histograms, Leaves
from skspn.circuit._leaves._base import concatenate, normalise_logs
from skspn.circuit._leaves._together import Together

_SEARCHES_AT_ONCE = 512  # each step holds every leaf's mass below each of their guesses


class Marginal:
    """The leaves of one column, confined to the values that the conditions allow.

    The methods take `weights` of shape (n_rows, n_leaves), as `posteriors` gives them.
    """

    def __init__(self, circuit: Circuit, column: int, conditions: Conditions) -> None:
        self.column, self._groups = column, circuit.leaves_of(column)
        self._is_confined = column in conditions
        self.allowed = conditions.get(column, IntervalSet.everything(self._groups[0].discrete))

    @cached_property
    def leaves(self) -> Leaves | Together:
        """The leaves as one group. Any that are discrete where allowed fit in a table."""
        groups = self._groups
        first = self._groups[0]
        if self.allowed.density:
            return _tabulate(groups, self.allowed)
        tables = [group.dense() for group in groups if isinstance(group, Histograms)]
        if any(table.tilt is not None for table in tables):
            tables = [table.sloped() for table in tables]
        if len(tables) == len(groups):
            return concatenate(tables)
        if first.discrete:
            return _tabulate(groups, self.allowed)
        return first if len(groups) == 1 else Together(first, cast(Histograms, concatenate(tables)))

    def mean(self, weights: Array) -> Array:
        """Return each row's mean."""
        return weights @ self._moments[0]

    def variance(self, weights: Array) -> Array:
        """Return each row's variance."""
        means, variances = self._moments
        return (weights * (variances + (means - self.mean(weights)[:, None]) ** 2)).sum(axis=1)

    def mode(self, weights: Array) -> Array:
        """Return each row's most probable value, for a discrete column without a condition."""
        assert isinstance(self.leaves, Histograms)
        return self.leaves.mix(weights).mode()[0]

    def quantiles(self, weights: Array, levels: Array) -> Array:
        """Return each row's smallest value with at least each level of the mass at or below it.

        `levels` has one row, or one for each row of `weights`.
        """
        leaves = self.leaves
        shape = (len(weights), levels.shape[-1])
        rows = np.indices(shape)[0].ravel()
        levels = np.broadcast_to(levels, shape).ravel()
        if isinstance(leaves, Histograms):
            mixed = leaves.mix(weights / self._relative_mass)
            return mixed.quantile(rows, levels, self._support).reshape(shape)

        def excess(x: Array, row: Array, level: Array) -> Array:
            bins = IntervalSet.bins(x, discrete=False)
            below = np.cumsum(_bin_shares(leaves, self.allowed, bins), axis=1)[:, bins.locate(x)]
            return np.einsum("rl,lr->r", weights[row], below) - level

        bracket = self.extent(min(levels.min(), 1 - levels.max()) / 2)
        search = partial(find_root, excess, bracket, tolerances={"fatol": 1e-15})
        blocks = np.array_split(np.arange(len(rows)), 1 + len(rows) // _SEARCHES_AT_ONCE)
        return np.hstack([search(args=(rows[b], levels[b])).x for b in blocks]).reshape(shape)

    def extent(self, tail: float) -> tuple[float, float]:
        """Return bounds beyond which no leaf has more than `tail` of its mass on a side."""
        possible = np.flatnonzero(np.isfinite(self.leaves.log_mass(self._support)))
        lo, hi = (
            self.leaves.quantile(possible, np.full(len(possible), q), self._support)
            for q in (tail, 1 - tail)
        )
        return lo.min(), hi.max()

    def bin_probabilities(self, bins: IntervalSet) -> Callable[[Array], Array]:
        """Return the function from weights to the probability of each bin; they cover the line."""
        leaves = self.leaves
        if isinstance(leaves, Histograms) and len(bins) * len(leaves) > 2**22:
            # Many bins, as for an identifier: mix first, so that there is one leaf a row.
            return lambda w: _bin_shares(leaves.mix(w / self._relative_mass), self._support, bins)
        shares = _bin_shares(leaves, self._support, bins)
        return lambda weights: weights @ shares

    @cached_property
    def quadrature(self) -> tuple[Array, Array, Array]:
        """Nodes, their log-weights, and each leaf's probability of each node."""
        return self._quadrature(self.leaves)

    @cached_property
    def states(self) -> tuple[Array, Array, Array]:
        """The same, for as few nodes as tell the leaves apart: a slope that all share does not."""
        leaves = self.leaves
        tilt = leaves.tilt if isinstance(leaves, Histograms) and not self._is_confined else None
        if tilt is not None and (tilt == tilt[0]).all():
            return self._quadrature(leaves.with_parameters({"tilt": None}))  # type: ignore
        return self.quadrature

    def _quadrature(self, leaves: Leaves | Together) -> tuple[Array, Array, Array]:
        x, log_weight = leaves.quadrature(self._support)
        return x, log_weight, normalise_logs(leaves.log_density(x) + log_weight)

    @cached_property
    def _support(self) -> IntervalSet:
        """The allowed values as `leaves` sees it: tabulated points are atoms, not densities."""
        return IntervalSet(self.allowed.lo, self.allowed.hi, self.allowed.discrete)

    @cached_property
    def _relative_mass(self) -> Array:
        """What undoes the condition's part in the weights, before the mixture is confined to it."""
        mass = normalise_logs(self.leaves.log_mass(self._support)[None])[0]
        return np.where(mass > 0, mass, np.inf)

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        mean, variance = self.leaves.moments(self._support)
        return mean, variance


def _bin_shares(group: Leaves | Together, allowed: IntervalSet, bins: IntervalSet) -> Array:
    parts, shares = group.shares(allowed & bins)
    met, first = np.unique(bins.locate(parts.lo), return_index=True)
    totals = np.zeros((len(group), len(bins)))
    totals[:, met] = np.add.reduceat(shares, first, axis=1)
    return totals


def _tabulate(groups: Sequence[Leaves], allowed: IntervalSet) -> Histograms:
    """Return the groups, given `allowed`, as tables on the cells that all of them resolve."""
    if allowed.density:
        mass = np.vstack([group.shares(allowed)[1] for group in groups])
        points = IntervalSet.of_values(allowed.lo, discrete=False)
        return Histograms(groups[0].column, Grid(points, np.zeros(len(points))), mass)
    cuts = [group.cut(allowed) for group in groups]
    bins = IntervalSet.bins(np.concatenate([[*cut.lo - 1, *cut.hi] for cut in cuts]), discrete=True)
    used = np.any([cut.contains(bins.lo) for cut in cuts], axis=0)
    cells = bins[used]
    decay = np.zeros(used.sum())
    for group in groups:
        if isinstance(group, Histograms):
            decay = group.grid.decay[group.grid.cells.locate(cells.lo)]
    mass = np.vstack([_bin_shares(group, allowed, bins)[:, used] for group in groups])
    return Histograms(groups[0].column, Grid(cells, decay), mass)
