"""LearnSPN (Gens and Domingos 2013) with binary row splits (Vergari et al. 2015)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from skspn._typing import Array
from skspn.circuit._circuit import Circuit
from skspn.circuit._layout import Assembler
from skspn.circuit._leaves import Leaves
from skspn.learn._data import Dataset, Slice
from skspn.learn._leaf_fitting import LeafModel

# Returns a label for each row, or for each column, of a slice.
Splitter: TypeAlias = Callable[[Slice, np.random.Generator], Array]


@dataclass(eq=False)
class _Node:
    """A node while the tree grows. A product has leaves for `columns`, fitted to `rows`."""

    is_sum: bool
    rows: Array
    weight: float
    children: list[_Node] = field(default_factory=list)
    columns: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class LearnSPN:
    """Alternately split a slice's columns into independent groups, and its rows into clusters."""

    split_columns: Splitter
    split_rows: Splitter
    min_samples_split: float

    def __call__(
        self, data: Dataset, leaf_models: list[LeafModel], rng: np.random.Generator
    ) -> Circuit:
        """Return the circuit."""
        return _assemble(self._grow(data, rng), data, leaf_models)

    def _grow(self, data: Dataset, rng: np.random.Generator) -> list[_Node]:
        """Return the tree's nodes, parents first."""
        nodes: list[_Node] = []

        def node_for(part: Slice, is_sum: bool, parent: _Node | None) -> _Node:
            if parent is not None and parent.is_sum == is_sum:
                return parent  # nested nodes of one kind are one node
            nodes.append(_Node(is_sum, part.rows, part.weights.sum()))
            if parent is not None:
                parent.children.append(nodes[-1])
            return nodes[-1]

        queue: list[tuple[Slice, _Node | None]] = [(data.whole(), None)]
        while queue:
            part, parent = queue.pop()
            n_rows, n_columns = len(part.rows), len(part.columns)
            splittable = min(n_rows, n_columns) > 1 and part.weights.sum() >= self.min_samples_split
            # Under a product, the columns are known to hang together.
            if splittable and (parent is None or parent.is_sum):
                labels = self.split_columns(part, rng)
                sizes = np.bincount(labels)
                if sizes.max() < n_columns:
                    node = node_for(part, False, parent)
                    node.columns += part.columns[sizes[labels] == 1].tolist()
                    for label in np.flatnonzero(sizes > 1):
                        queue.append((replace(part, columns=part.columns[labels == label]), node))
                    continue
            if splittable:
                labels = self.split_rows(part, rng)
                sizes = np.bincount(labels)
                if sizes.max() < n_rows:
                    node = node_for(part, True, parent)
                    for label in np.flatnonzero(sizes):
                        rows = labels == label
                        cluster = Slice(data, part.rows[rows], part.columns, part.weights[rows])
                        queue.append((cluster, node))
                    continue
            node_for(part, False, parent).columns += part.columns.tolist()
        return nodes


def _assemble(nodes: list[_Node], data: Dataset, leaf_models: list[LeafModel]) -> Circuit:
    """Fit all of a column's leaves at once, which partition the rows, and flatten the tree."""
    leaf_of_row = np.empty(data.cells.shape, np.int32)
    n_leaves, ranks = np.zeros(len(data.columns), np.int64), {}
    for node in nodes:
        columns = np.array(node.columns, np.intp)
        ranks[node] = columns, n_leaves[columns]
        leaf_of_row[columns[:, None], node.rows] = n_leaves[columns, None]
        n_leaves[columns] += 1

    groups: list[Leaves] = []
    first_leaf, numbers = np.cumsum(n_leaves) - n_leaves, np.empty(n_leaves.sum(), np.int64)
    for j, model in enumerate(leaf_models):
        fitted, order = model.fit_partition(data, leaf_of_row[j], n_leaves[j])
        numbers[first_leaf[j] + order] = first_leaf[j] + np.arange(n_leaves[j])
        groups += fitted

    assembler, number_of = Assembler(), dict[_Node, int]()
    for node in reversed(nodes):
        children = [number_of[child] for child in node.children]
        if node.is_sum:
            weights = np.array([[child.weight for child in node.children]])
            number_of[node] = assembler.sums(children, weights)[0]
        else:
            columns, rank = ranks[node]
            number_of[node] = assembler.product(children, numbers[first_leaf[columns] + rank])
    return Circuit(assembler.graph(), groups)
