"""LearnSPN (Gens and Domingos 2013) with binary row splits (Vergari et al. 2015)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np

from skspn._utils import Array, checkpoint, map_threads, spare_threads, spawn
from skspn.circuit import Assembler, GraphCircuit, Leaves
from skspn.learn._data import Dataset, Slice
from skspn.learn.leaves import LeafModel

# Returns a label for each row, or for each column, of a slice.
Splitter: TypeAlias = Callable[[Slice, np.random.Generator], Array]

# Slices above this share of the table are split one by one; each of the rest is a task in itself.
_LARGE = 1 / 16


@dataclass(eq=False, slots=True)
class _Node:
    """A node while the tree grows. A product has leaves for `columns`, fitted to `rows`."""

    weight: float = 0.0
    is_sum: bool = False
    rows: Array | None = None
    columns: list[int] = field(default_factory=list)
    children: list[_Node] = field(default_factory=list)


class _Work(NamedTuple):
    """A slice that is still to become `node`."""

    node: _Node
    rows: Array
    columns: Array
    is_connected: bool  # whether its columns are known to hang together, as under a product


@dataclass(frozen=True)
class LearnSPN:
    """Alternately split a slice's columns into independent groups, and its rows into clusters."""

    split_columns: Splitter
    split_rows: Splitter
    min_samples_split: float

    def __call__(
        self, data: Dataset, leaf_models: list[LeafModel], rng: np.random.Generator
    ) -> GraphCircuit:
        """Return the circuit. Each task has its own generator, so threads change nothing."""

        def run(queue: list[_Work], step: Callable[..., list[_Work]]) -> list[_Work]:
            tasks = [(data, work, spawn(rng)) for work in queue]
            found = map_threads(lambda task: step(*task), tasks, spare_threads())
            return list(chain.from_iterable(found))

        root, whole = _Node(), data.whole()
        queue, small = [_Work(root, whole.rows, whole.columns, False)], list[_Work]()
        while queue:
            found, queue = run(queue, self._split), []
            for work in found:
                is_large = len(work.rows) * len(work.columns) > _LARGE * data.cells.size
                (queue if is_large else small).append(work)
        run(small, self._grow)
        return _assemble(_merged(root), data, leaf_models)

    def _grow(self, data: Dataset, work: _Work, rng: np.random.Generator) -> list[_Work]:
        """Settle all nodes from `work` down, so that no work is left."""
        queue = [work]
        while queue:
            queue += self._split(data, queue.pop(), rng)
        return queue

    def _split(self, data: Dataset, work: _Work, rng: np.random.Generator) -> list[_Work]:
        """Settle one node, and return the work on its children."""
        checkpoint()
        node, rows, columns, is_connected = work
        part, below = Slice(data, rows, columns, data.weights[rows]), []
        node.rows, node.weight = rows, part.weights.sum()
        if min(len(rows), len(columns)) < 2 or node.weight < self.min_samples_split:
            node.columns = columns.tolist()
        elif not is_connected and ((labels := self.split_columns(part, rng)) != labels[0]).any():
            is_alone = np.bincount(labels)[labels] == 1
            node.columns = columns[is_alone].tolist()
            groups = _grouped(columns[~is_alone], labels[~is_alone])
            below = [_Work(_Node(), rows, group, True) for group in groups]
        elif len(clusters := _grouped(rows, self.split_rows(part, rng))) > 1:
            node.is_sum = True
            below = [_Work(_Node(), cluster, columns, False) for cluster in clusters]
        else:
            node.columns = columns.tolist()
        node.children = [child.node for child in below]
        return below


def _grouped(items: Array, labels: Array) -> list[Array]:
    return [items[labels == label] for label in np.bincount(labels).nonzero()[0].tolist()]


def _merged(root: _Node) -> list[_Node]:
    """Make nested nodes of one kind into one, and return all depth first, parents first."""
    nodes, stack = [], [root]
    while stack:
        node = stack.pop()
        pending, node.children = node.children[::-1], []
        while pending:
            child = pending.pop()
            if child.is_sum == node.is_sum:
                node.columns += child.columns
                pending += child.children[::-1]
            else:
                node.children.append(child)
        nodes.append(node)
        stack += node.children
    return nodes


def _assemble(nodes: list[_Node], data: Dataset, leaf_models: list[LeafModel]) -> GraphCircuit:
    """Fit all of a column's leaves at once, which partition the rows, and flatten the tree."""
    leaf_of_row = np.empty(data.cells.shape, np.int32)
    n_leaves, ranks = np.zeros(len(data.columns), np.int64), {}
    for node in (node for node in nodes if not node.is_sum):
        columns = np.array(node.columns, np.int64)
        ranks[node] = columns, n_leaves[columns]
        assert node.rows is not None
        leaf_of_row[columns[:, None], node.rows] = n_leaves[columns, None]
        n_leaves[columns] += 1

    groups: list[Leaves] = []
    first_leaf, numbers = np.cumsum(n_leaves) - n_leaves, np.empty(n_leaves.sum(), np.int64)

    def fit(model: LeafModel) -> tuple[list[Leaves], Array]:
        checkpoint()
        return model.fit_partition(data, leaf_of_row[model.j], n_leaves[model.j])

    n_threads = spare_threads() if data.is_number.any() else 1  # labels are only counted
    for j, (fitted, order) in enumerate(map_threads(fit, leaf_models, n_threads)):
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
    return GraphCircuit(assembler.graph(), groups)
