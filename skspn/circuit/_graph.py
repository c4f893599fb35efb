"""A component in which every node is stored, and every pass visits all of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from skspn._utils import Array, map_threads, spare_threads
from skspn.circuit import _statistics, _validity
from skspn.circuit._component import Binning, Component, LeafFlows, LeafUpdate
from skspn.circuit._flat import FlatGraph
from skspn.circuit._grid import Grid
from skspn.circuit._interval_set import Conditions, IntervalSet
from skspn.circuit._layout import MIN_WEIGHT, Assembler, joined, lay_out_masses, subgraph
from skspn.circuit._leaves import Histograms, Leaves
from skspn.circuit._leaves._base import concatenate
from skspn.circuit._linear import evaluate_events
from skspn.circuit._passes import LinearPass, Pass, rows_a_block
from skspn.circuit._views import LeavesView


class GraphCircuit(FlatGraph, Component):
    """A flat graph that answers a component's queries."""

    @property
    def block_rows(self) -> int:  # type: ignore[override]
        return rows_a_block(len(self.graph.unit), self.n_columns)

    def log_evidence(self, rows: Array, conditions: Conditions) -> Array:
        if conditions or self._masses_view is None:
            return Pass(self, conditions, root_only=True).roots(rows)
        result = LinearPass(self, self._masses_view).roots(rows)
        if (too_small := np.isnan(result)).any():
            result[too_small] = Pass(self, root_only=True).roots(rows[too_small])
        return result

    def _quick_cell_terms(self, rows: Array) -> Array:
        return Pass(self).cell_terms(rows)

    def posteriors(
        self, rows: Array, conditions: Conditions, columns: Sequence[int]
    ) -> tuple[Array, LeafFlows]:
        sweep = Pass(self, conditions)
        return sweep.roots(rows), partial(self.leaf_flows, sweep.flows())

    def most_probable(self, rows: Array) -> tuple[Array, Array]:
        log_best, chosen = Pass(self, maximise=True).paths(rows, np.zeros(len(rows), np.uint64))
        return log_best, self.modes[0][chosen]

    def draw(
        self, rows: Array, keys: Array, conditions: Conditions, preferred: Conditions
    ) -> Array:
        return self._place_in_column[Pass(self, conditions).paths(rows, keys)[1]]

    def condition_factor(self, j: int, allowed: IntervalSet) -> tuple[float, Array]:
        log_masses = np.concatenate([group.log_mass(allowed) for group in self.leaves_of(j)])
        log_scale = float(log_masses.max(initial=-np.finfo(float).max))
        factor = np.ones(len(self.graph.unit))
        factor[self._owners[j]] = np.exp(log_masses - log_scale)
        return log_scale, factor

    def bin_factors(self, j: int, grid: Grid, bin_of: Array) -> Array:
        factors = np.ones((bin_of.max() + 1, len(self.graph.unit)))
        factors[:, self._owners[j]] = self._bin_masses(j, grid, bin_of).T
        return factors

    def evaluate(self, factors: Array) -> Array:
        evaluate_events(self.view, factors)
        return factors[:, -1]

    def pair_probabilities(self, binning: Binning) -> Array:
        """Take one pass up and down for each bin, with that bin as the condition."""
        masses = {j: self._bin_masses(j, *binned) for j, binned in binning.items()}
        nothing = np.full((1, self.n_columns), np.nan)

        def of_column(j: int) -> tuple[Array, Array]:
            sweep = Pass(self)
            margins = np.empty(masses[j].shape[1])
            flows = np.empty((len(self.graph.unit), len(margins)))
            for b, mass in enumerate(masses[j].T):
                with np.errstate(divide="ignore"):
                    sweep.unobserved[self._leaf_numbers[j]] = np.log(mass)
                margins[b] = np.exp(sweep.roots(nothing)[0])
                flows[:, b] = sweep.flows(margins[b])[:, 0]
            return margins, np.hstack([self.leaf_flows(flows, k) @ masses[k] for k in binning])

        of_columns, tables = zip(*map_threads(of_column, binning, spare_threads()))
        margins = np.concatenate(of_columns)
        return np.where(np.eye(len(margins)), margins, np.vstack(tables))

    def statistics(self, rows: Array, weights: Array, start: GraphCircuit) -> list[Array]:
        return _statistics.of_rows(self, rows, weights, start)

    def expected_statistics(self, n_rows: float, observed: Array) -> list[Array]:
        return _statistics.expected(self, n_rows, observed)

    def refit(self, statistics: list[Array], alpha: float, update: LeafUpdate) -> GraphCircuit:
        return GraphCircuit(*_statistics.maximised(self, statistics, alpha, update), self.names)

    @classmethod
    def join(cls, members: Sequence[GraphCircuit], weights: Array) -> GraphCircuit:
        """Put the graphs under one sum, and pool the leaves of each column and family."""
        numbers = [np.empty(len(member.graph.leaves), np.int64) for member in members]
        alike: dict[Any, list[tuple[Leaves, Array]]] = defaultdict(list)
        for member, renumbered in zip(members, numbers):
            for column, found in enumerate(member.by_column):
                for group, leaves in found:
                    alike[column, type(group)].append((group, renumbered[leaves]))
        groups, n_leaves = [], 0
        for pooled in alike.values():
            groups.append(concatenate([group for group, _ in pooled]))
            for group, renumbered in pooled:
                renumbered[:] = n_leaves + np.arange(len(group))
                n_leaves += len(group)
        return cls(joined([member.graph for member in members], numbers, weights), groups)

    def split(self, n_parts: int) -> list[tuple[GraphCircuit, float]]:
        graph, parts = self.graph, []
        edges = zip(
            graph.children[graph.child_start[-2] :], graph.weights[graph.weight_start[-2] :]
        )
        for child, weight in edges:
            below, has_leaf = subgraph(graph, child)
            kept = np.split(has_leaf, self.group_start[1:-1])
            groups = [group[mask] for group, mask in zip(self.groups, kept) if mask.any()]
            parts.append((GraphCircuit(below, groups), weight))
        return parts

    def written_out(self) -> GraphCircuit:
        return self

    def count_terms(self) -> float:
        graph = self.graph
        widths = [len(group.grid) if isinstance(group, Histograms) else 1 for group in self.groups]
        n_cells = np.repeat(widths, np.diff(self.group_start))
        terms = np.zeros(len(graph.is_sum))
        for u in range(len(terms)):
            below = terms[graph.unit[graph.children_of(u)]].sum()
            terms[u] = min(1 + below + n_cells[graph.leaves_of(u)].sum(), 1e100)
        return terms[-1]

    def find_fault(self, rule: str) -> str | None:
        return _validity.SEARCHES[rule](self)

    @cached_property
    def depth(self) -> int:  # type: ignore[override]
        """The number of edges on the longest path from the root to a leaf."""
        height = np.zeros(len(self.graph.is_sum), int)
        for u in np.flatnonzero(~self.is_lone_leaf).tolist():
            height[u] = 1 + height[self.graph.unit[self.graph.children_of(u)]].max(initial=0)
        return int(height[-1])

    @cached_property
    def _masses_view(self) -> LeavesView | None:
        masses = lay_out_masses(self.groups)
        return None if masses is None else LeavesView(masses)

    @cached_property
    def _place_in_column(self) -> Array:
        places = np.empty(len(self.graph.leaves), np.int64)
        for numbers in self._leaf_numbers:
            places[numbers] = np.arange(len(numbers))
        return places

    def _bin_masses(self, j: int, grid: Grid, bin_of: Array) -> Array:
        return np.vstack([group.bin_masses(grid, bin_of) for group in self.leaves_of(j)])


def mixture_of_products(leaves: Sequence[Leaves], weights: Array) -> GraphCircuit:
    """Return the mixture whose k-th product has the k-th of each column's leaves."""
    units = Assembler()
    first_leaves = len(weights) * np.arange(len(leaves))
    products = [units.product((), first_leaves + k) for k in range(len(weights))]
    if len(products) > 1:
        units.sums(products, np.maximum(weights / weights.sum(), 2 * MIN_WEIGHT)[None])
    return GraphCircuit(units.graph(), leaves)
