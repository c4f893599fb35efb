"""LearnSPN (Gens and Domingos 2013) with binary row splits (Vergari et al. 2015)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np

from skspn._compile import kernel
from skspn._random import spawn
from skspn._threads import checkpoint, map_threads, spare_threads
from skspn._typing import Array
from skspn.circuit._circuit import Circuit
from skspn.circuit._layout import Assembler
from skspn.circuit._leaves import Leaves
from skspn.learn._data import Dataset, Slice
from skspn.learn._em_split import EMSplit
from skspn.learn._g_test import GTest
from skspn.learn._leaf_fitting import LeafModel
from skspn.learn._subtree import Rules, grow_subtree

# Returns a label for each row, or for each column, of a slice.
Splitter: TypeAlias = Callable[[Slice, np.random.Generator], Array]

# Slices above this share of the table are split one by one; each of the rest is a task in itself.
_LARGE = 1 / 16
_COMPILE = 20_000  # cells; a smaller table is not worth compiling one more kernel for


@dataclass(eq=False, slots=True)
class _Node:
    """A node while the tree grows. A product has leaves for `columns`, fitted to `rows`."""

    weight: float
    is_sum: bool = False
    rows: Array | None = None
    columns: list[int] = field(default_factory=list)
    children: list[_Node] = field(default_factory=list)


class _Work(NamedTuple):
    """A slice that is still to become `node`."""

    node: _Node
    part: Slice
    is_connected: bool  # as under a product, where the columns are known to hang together


@dataclass(frozen=True)
class LearnSPN:
    """Alternately split a slice's columns into independent groups, and its rows into clusters."""

    split_columns: Splitter
    split_rows: Splitter
    min_samples_split: float

    def __call__(
        self, data: Dataset, leaf_models: list[LeafModel], rng: np.random.Generator
    ) -> Circuit:
        """Return the circuit. Each task has its own generator, so threads change nothing."""

        def run(step: Callable[..., list[_Work]], queue: list[_Work]) -> list[_Work]:
            tasks = [(work, spawn(rng)) for work in queue]
            found = map_threads(lambda task: step(*task), tasks, spare_threads())
            return list(chain.from_iterable(found))

        root, small = _Node(data.weights.sum()), []
        queue, limit = [_Work(root, data.whole(), False)], _LARGE * data.cells.size
        while queue:
            found = run(self._split, queue)
            small += [work for work in found if work.part.size <= limit]
            queue = [work for work in found if work.part.size > limit]
        compiled = isinstance(self.split_columns, GTest) and isinstance(self.split_rows, EMSplit)
        run(self._grow_compiled if compiled and data.cells.size > _COMPILE else self._grow, small)
        return _assemble(_merged(root), data, leaf_models)

    def _grow(self, work: _Work, rng: np.random.Generator) -> list[_Work]:
        queue = [work]
        while queue:
            queue += self._split(queue.pop(), rng)
        return queue

    def _grow_compiled(self, work: _Work, rng: np.random.Generator) -> list[_Work]:
        checkpoint()
        assert isinstance(self.split_columns, GTest)
        assert isinstance(self.split_rows, EMSplit)
        threshold, part = float(self.split_columns.threshold), work.part
        rules = Rules(float(self.min_samples_split), threshold, self.split_rows.on_some_columns)
        keys, nodes = rng.integers(2**64, size=512, dtype=np.uint64), list[_Node]()
        root = part.rows, part.columns, work.is_connected
        found = grow_subtree(part.data.arrays, part.data.weights, root, rules, keys)
        for parent, weight, is_sum, rows, columns in found:
            nodes.append(node := _Node(weight) if nodes else work.node)
            node.is_sum = is_sum
            if not is_sum:
                node.rows, node.columns = rows, columns.tolist()
            if parent >= 0:
                nodes[parent].children.insert(0, node)
        return []

    def _split(self, work: _Work, rng: np.random.Generator) -> list[_Work]:
        """Settle one node, and return the work that its children are."""
        checkpoint()
        node, part, is_connected = work
        n_rows, n_columns = len(part.rows), len(part.columns)
        splittable = min(n_rows, n_columns) > 1 and node.weight >= self.min_samples_split
        if splittable and not is_connected:
            labels = self.split_columns(part, rng)
            sizes = np.bincount(labels)
            if np.count_nonzero(sizes) > 1:
                node.rows, node.columns = part.rows, part.columns[sizes[labels] == 1].tolist()
                groups = (part.columns[labels == label] for label in np.nonzero(sizes > 1)[0])
                parts = [Slice(part.data, part.rows, own, part.weights) for own in groups]
                node.children = [_Node(node.weight) for _ in parts]
                return [_Work(child, own, True) for child, own in zip(node.children, parts)]
        if splittable:
            labels = self.split_rows(part, rng)
            clusters = [labels == label for label in np.bincount(labels).nonzero()[0]]
            if len(clusters) > 1:
                parts = [
                    Slice(part.data, part.rows[c], part.columns, part.weights[c]) for c in clusters
                ]
                node.is_sum, node.children = True, [_Node(own.weights.sum()) for own in parts]
                return [_Work(child, own, False) for child, own in zip(node.children, parts)]
        node.rows, node.columns = part.rows, part.columns.tolist()
        return []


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


def _assemble(nodes: list[_Node], data: Dataset, leaf_models: list[LeafModel]) -> Circuit:
    """Fit all of a column's leaves at once, which partition the rows, and flatten the tree."""
    leaf_of_row = np.empty(data.cells.shape, np.int32)
    n_leaves, ranks = np.zeros(len(data.columns), np.int64), {}
    for node in (node for node in nodes if not node.is_sum):
        columns = np.array(node.columns, np.int64)
        ranks[node] = columns, n_leaves[columns]
        assert node.rows is not None
        _add_leaves(columns, node.rows, n_leaves, leaf_of_row)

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
    return Circuit(assembler.graph(), groups)


@kernel
def _add_leaves(columns: Array, rows: Array, n_leaves: Array, leaf_of_row: Array) -> None:
    for j in columns:
        for row in rows:
            leaf_of_row[j, row] = n_leaves[j]
        n_leaves[j] += 1
