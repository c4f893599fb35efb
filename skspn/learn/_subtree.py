"""LearnSPN's loop as one kernel, for G-tests and EM.

Low in a tree, a split takes less time than the Python around it, and threads would mostly wait for
the interpreter. A test holds this equal to the loop in `_learnspn`.
"""

from typing import NamedTuple

import numpy as np

from skspn._compile import kernel
from skspn._typing import Array
from skspn.learn._data import DataArrays, cut_into_bins, testable_quantiles
from skspn.learn._em_split import features_of, some_columns, two_clusters
from skspn.learn._g_test import components


class Rules(NamedTuple):
    """The settings of the learner and its splitters."""

    min_samples_split: float
    threshold: float
    on_some_columns: bool


@kernel
def grow_subtree(
    data: DataArrays,
    all_weights: Array,
    root: tuple[Array, Array, bool],
    rules: Rules,
    keys: Array,
) -> list[tuple[int, float, bool, Array, Array]]:
    """Split a slice to the end: its rows, its columns, and whether those are known to be connected.

    Return each node's parent, weight, whether it is a sum, rows and leaves' columns, parents first.
    Row splits take their random `keys` in turn.
    """
    nodes: list[tuple[int, float, bool, Array, Array]] = []
    queue, n_draws = [(-1, *root)], 0
    while queue:
        parent, rows, columns, is_connected = queue.pop()
        weights, single, total = np.empty(len(rows)), np.empty(len(rows), np.float32), 0.0
        for r, row in enumerate(rows):
            weights[r] = single[r] = all_weights[row]
            total += weights[r]
        node, n_quantiles, n_waiting = len(nodes), testable_quantiles(total), len(queue)
        is_sum, leaves = False, columns
        if min(len(rows), len(columns)) > 1 and total >= rules.min_samples_split:
            bins = cut_into_bins(data, rows, columns, weights, n_quantiles)
            if not is_connected:
                labels = components(bins, weights, rules.threshold)
                for label in range(len(columns)):  # a component is labelled by its first column
                    group = _having(columns, labels, label) if labels[label] == label else rows[:0]
                    is_connected = is_connected or len(group) == len(columns)
                    if 1 < len(group) < len(columns):
                        queue.append((node, rows, group, True))
                    elif len(group) == 1:
                        labels[label] = -1  # a leaf
                leaves = columns if is_connected else _having(columns, labels, -1)
            if is_connected:
                key, seen = keys[n_draws % len(keys)], columns
                n_draws += 1
                if rules.on_some_columns:
                    seen = some_columns(columns, key)
                    bins = cut_into_bins(data, rows, seen, weights, n_quantiles)
                labels = two_clusters(features_of(data, bins, rows, seen, weights), single, key)
                for label in range(2):
                    cluster = _having(rows, labels, label)
                    if 0 < len(cluster) < len(rows):
                        queue.append((node, cluster, columns, False))
                is_sum = len(queue) > n_waiting
        nodes.append((parent, total, is_sum, rows, leaves))
    return nodes


@kernel
def _having(items: Array, labels: Array, label: int) -> Array:
    """Return ``items[labels == label]``, in a form that compiles much sooner."""
    kept, size = np.empty(len(items), np.int64), 0
    for i in range(len(items)):
        kept[size] = items[i]
        size += labels[i] == label
    return kept[:size]
