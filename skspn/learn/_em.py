"""EM for the parameters of any circuit, from its flows.

Statistics are a list of arrays: the flow along each sum's edges, then one for each leaf group. They
add across rows, so full-batch, mini-batch and incremental EM differ only in how they average them.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from skspn._typing import Array
from skspn.circuit._circuit import Circuit
from skspn.circuit._inference import log_evidence, require_possible
from skspn.circuit._layout import MIN_WEIGHT, starts
from skspn.circuit._leaves import Gaussians, Leaves, Poissons, Tables
from skspn.circuit._leaves._poisson import MAX_RATE
from skspn.circuit._passes import Pass

Statistics: TypeAlias = list[Array]

_FIRST_STEP, _LAST_STEP = 0.5, 0.05
_PATIENCE, _TOLERANCE = 3, 1e-6


class Rows(NamedTuple):
    """Encoded rows and their weights."""

    values: Array
    weights: Array

    def score(self, circuit: Circuit) -> float:
        """Return the mean log-likelihood."""
        return float(np.average(log_evidence(circuit, self.values), weights=self.weights))

    def missing_shares(self) -> Array:
        """Return the share of each column's weight that is missing."""
        return np.average(np.isnan(self.values), axis=0, weights=self.weights)


class EM:
    """Steps from the circuit `start`, which is also the prior: `alpha` rows for every node.

    `smoothers` maps columns to functions that make table leaves from counts, in place of that.
    `min_std` maps columns to a floor for their Gaussians.
    """

    def __init__(
        self,
        start: Circuit,
        alpha: float,
        smoothers: Mapping[int, Callable[[Array], Leaves]] | None = None,
        min_std: Mapping[int, float] | None = None,
    ) -> None:
        self.start, self._smoothers, self._min_std = start, smoothers or {}, min_std or {}
        graph = start._graph
        self._n_edges = (np.diff(graph.child_start) * graph.is_sum)[graph.unit]  # of each node
        self._nodes = np.split(graph.owner, starts([len(group) for group in start._groups])[1:-1])
        self._prior = self._imagined(np.full(len(graph.unit), alpha))

    def expect(self, circuit: Circuit, rows: Rows) -> Statistics:
        """Return the statistics of the rows under `circuit`. Missing cells add nothing."""
        totals, sweep = [np.zeros_like(array) for array in self._prior], Pass(circuit)
        for part in sweep.up(rows.values):
            require_possible(sweep.values[-1], part.start)
            flows = sweep.flows(rows.weights[part], edge_flows=totals[0])
            for group, nodes, total in zip(self.start._groups, self._nodes, totals[1:]):
                x = rows.values[part, group.column]
                total += _leaf_statistics(group, x[~np.isnan(x)], flows[nodes][:, ~np.isnan(x)])
        return totals

    def remember(self, n_rows: float, missing_shares: Array) -> Statistics:
        """Return the expected statistics of so many rows from `start`, with holes."""
        sweep = Pass(self.start)
        next(sweep.up(np.full((1, self.start.n_columns), np.nan)))
        edges, *leaves = self._imagined(sweep.flows(n_rows)[:, 0])
        observed = [1 - missing_shares[group.column] for group in self.start._groups]
        return [edges, *(share * own for share, own in zip(observed, leaves))]

    def maximise(self, statistics: Statistics) -> Circuit:
        """Return the circuit with the parameters that the statistics make most probable."""
        edges, sizes = statistics[0] + self._prior[0], self._n_edges[self._n_edges > 0]
        if len(sizes):
            edges = edges / np.repeat(np.add.reduceat(edges, starts(sizes)[:-1]), sizes)
        groups = [
            self._smoothers[group.column](own)
            if isinstance(group, Tables) and group.column in self._smoothers
            else _fit_leaves(group, own + prior, self._min_std.get(group.column, 0))
            for group, own, prior in zip(self.start._groups, statistics[1:], self._prior[1:])
        ]
        graph = self.start._graph._replace(weights=np.maximum(edges, MIN_WEIGHT))
        return Circuit(graph, groups, self.start._names)

    def run(
        self,
        train: Rows,
        held_out: Rows | None,
        max_iter: int,
        batch_size: int | None,
        rng: np.random.Generator,
    ) -> tuple[Circuit, int]:
        """Return the best circuit, by `held_out` or else by `train`, and the epochs that ran."""
        judge, n_rows, total = held_out or train, len(train.weights), train.weights.sum()
        n_batches = -(-n_rows // (batch_size or n_rows))
        circuit, average = self.start, self.remember(total, train.missing_shares())
        best_score, best, best_epoch = judge.score(circuit), circuit, 0
        for epoch in range(1, max_iter + 1):
            step = _FIRST_STEP * (_LAST_STEP / _FIRST_STEP) ** ((epoch - 1) / max_iter)
            step = max(step, 1 / n_batches)
            for batch in np.array_split(rng.permutation(n_rows), n_batches):
                weights = train.weights[batch] * (total / train.weights[batch].sum())
                new = self.expect(circuit, Rows(train.values[batch], weights))
                average = [(1 - step) * old + step * own for old, own in zip(average, new)]
                circuit = self.maximise(average)
            score = judge.score(circuit)
            if score > best_score + _TOLERANCE:
                best_score, best, best_epoch = score, circuit, epoch
            elif epoch - best_epoch >= _PATIENCE:
                break
        return best, epoch

    def _imagined(self, node_rows: Array) -> Statistics:
        """Return the statistics of each node drawing so many rows from its own distribution."""
        totals = [self.start._graph.weights * np.repeat(node_rows, self._n_edges)]
        for group, nodes in zip(self.start._groups, self._nodes):
            totals.append(node_rows[nodes, None] * _own_statistics(group))
        return totals


def _leaf_statistics(group: Leaves, x: Array, flows: Array) -> Array:
    """Return counts by cell, or the weight and moments, in the start's standard units."""
    if isinstance(group, Tables):
        where = np.arange(len(x)), group.grid.cells.locate(x)
        return flows @ csr_array((np.ones(len(x)), where), (len(x), len(group.grid)))
    if isinstance(group, Gaussians):
        z = (x - group.mean[:, None]) / group.std[:, None]
        return np.column_stack([(flows * z**power).sum(axis=1) for power in range(3)])
    return np.column_stack([flows.sum(axis=1), flows @ x])


def _own_statistics(group: Leaves) -> Array:
    if isinstance(group, Tables):
        return group.mass
    if isinstance(group, Poissons):
        return np.column_stack([np.ones(len(group)), group.rate])
    return np.array([1.0, 0, 1])


def _fit_leaves(group: Leaves, statistics: Array, min_std: float) -> Leaves:
    if isinstance(group, Tables):
        return replace(group, mass=statistics / statistics.sum(axis=1, keepdims=True))
    mean = statistics[:, 1] / statistics[:, 0]
    if isinstance(group, Poissons):
        return replace(group, rate=np.minimum(mean, MAX_RATE))
    assert isinstance(group, Gaussians)
    variance = np.maximum(statistics[:, 2] / statistics[:, 0] - mean**2, 1e-12)
    std = np.maximum(group.std * np.sqrt(variance), min_std)
    return replace(group, mean=group.mean + group.std * mean, std=std)
