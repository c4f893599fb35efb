"""LearnSPN (Gens and Domingos 2013) with binary row splits (Vergari et al. 2015)."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from skspn._utils import Array, checkpoint, map_threads, spare_threads, spawn
from skspn.circuit import MIN_WEIGHT, GraphCircuit, Leaves, make_graph, starts
from skspn.learn._binning import SliceView
from skspn.learn._data import Dataset, Slice
from skspn.learn.learnspn import _recursion
from skspn.learn.leaves import LeafModel

# Returns a label for each row, or for each column, of a slice: from zero, and below their number.
Splitter: TypeAlias = Callable[[Slice, np.random.Generator], Array]
# A slice that is still to be grown: the node that it goes under, its rows and its columns.
_Work: TypeAlias = tuple[int, Array, Array]

# Slices above this share of the table are split one by one; each of the rest is a task in itself.
_LARGE = 1 / 16


class CompiledSplitter(ABC):
    """A splitter that LearnSPN's loop can call without returning to Python."""

    @abstractmethod
    def kernel(self, part: SliceView, rng: np.random.Generator) -> _recursion.Splitter:
        """Return what splits this slice, and any part of it."""

    def __call__(self, part: Slice, rng: np.random.Generator) -> Array:
        """Return the labels of one slice."""
        return self.kernel(part.view(), rng)()


class Subtree(NamedTuple):
    """Nodes, each after its parent. The first is the sum or the product that they go under."""

    parent: Array
    is_sum: Array
    weight: Array
    leaves: Array  # (n_leaves, 3): the product, the column and the first row of each
    work: list[_Work]

    def extended(self, subtrees: list[tuple[int, Subtree]]) -> Subtree:
        """Return the tree with each subtree under one of its nodes, and with their work."""
        parts = [self[:4]]
        work = []
        n_nodes = len(self.parent)
        for node, below in subtrees:
            number = np.append(node, n_nodes + np.arange(len(below.parent) - 1))
            leaves = np.column_stack([number[below.leaves[:, 0]], below.leaves[:, 1:]])
            parts.append((number[below.parent[1:]], below.is_sum[1:], below.weight[1:], leaves))
            work += [(number[parent], rows, columns) for parent, rows, columns in below.work]
            n_nodes += len(number) - 1
        return Subtree._make([*map(np.concatenate, zip(*parts)), work])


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
        whole = data.whole()
        first_row = np.empty(data.cells.shape, np.int32)
        work = [(0, whole.rows, whole.columns)]
        tree = Subtree(np.zeros(1, int), np.ones(1, bool), np.ones(1), np.empty((0, 3), int), work)

        def grow(task: tuple[_Work, np.random.Generator]) -> tuple[int, Subtree]:
            (parent, rows, columns), rng = task
            part = Slice(data, rows, columns, data.weights[rows]).view()
            of_columns = _kernel(self.split_columns, data, part, rng)
            of_rows = _kernel(self.split_rows, data, part, rng)
            is_large = len(rows) * len(columns) > _LARGE * data.cells.size
            options = self.min_samples_split, tree.is_sum[parent], is_large
            return parent, Subtree(
                *_recursion.grow(of_columns, of_rows, data.weights, *options, first_row)
            )

        while tree.work:
            tasks = [(work, spawn(rng)) for work in tree.work]
            tree = tree.extended(list(map_threads(grow, tasks, spare_threads())))
        return _assemble(tree, first_row, data, leaf_models)


def _kernel(
    splitter: Splitter, data: Dataset, part: SliceView, rng: np.random.Generator
) -> _recursion.Splitter:
    if isinstance(splitter, CompiledSplitter):
        return splitter.kernel(part, rng)

    def label(rows: Array, columns: Array, weights: Array) -> Array:
        checkpoint()
        return splitter(Slice(data, rows, columns, weights), rng)

    return _recursion.PythonSplitter(part, label)


def _assemble(
    tree: Subtree, first_row: Array, data: Dataset, leaf_models: list[LeafModel]
) -> GraphCircuit:
    """Fit all of a column's leaves at once, which partition the rows, and flatten the tree."""
    owner, column, leaf_row = tree.leaves[np.argsort(tree.leaves[:, 1], kind="stable")].T
    first_leaf = starts(np.bincount(column))

    def fit(model: LeafModel) -> tuple[list[Leaves], Array]:
        checkpoint()
        leaves = slice(*first_leaf[model.j : model.j + 2])
        rank = np.empty(len(data), np.int64)
        rank[leaf_row[leaves]] = np.arange(leaves.stop - leaves.start)
        leaf = rank[first_row[model.j]]
        effective = replace(data, weights=data.effective_weights(leaf))
        groups, order = model.fit_partition(effective, leaf, len(owner[leaves]))
        return groups, owner[leaves][order]

    n_threads = spare_threads() if data.is_number.any() else 1  # labels are only counted
    groups, owners = zip(*map_threads(fit, leaf_models, n_threads))

    # A graph has children first. The sum above the whole tree goes if it has only one child.
    n_nodes = len(tree.parent) - (np.count_nonzero(tree.parent[1:] == 0) == 1)
    last = len(tree.parent) - 1
    parents = last - tree.parent[::-1][: n_nodes - 1]
    owners = last - np.concatenate(owners)
    children = np.argsort(parents, kind="stable")
    is_sum = tree.is_sum[::-1][:n_nodes]
    weights = tree.weight[::-1][: n_nodes - 1]
    weights = np.maximum(weights / np.bincount(parents, weights)[parents], MIN_WEIGHT)
    n_children, n_leaves = (np.bincount(nodes, minlength=n_nodes) for nodes in (parents, owners))
    graph = make_graph(
        np.array([np.ones(n_nodes, int), n_children, n_children * is_sum, n_leaves]),
        children,
        weights[children][is_sum[parents[children]]],
        np.argsort(owners, kind="stable"),
    )
    return GraphCircuit(graph, [group for of_column in groups for group in of_column])
