"""How classifiers of the first format predict: a circuit with a predictor at every node.

No fit makes one now. In the kernels each row has its own `weights`, one for each edge, and its own
`p`, each leaf's probability of a 1.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from skspn._utils import Array, kernel
from skspn.autoencoding._decisions import best_overlap
from skspn.circuit import Circuit, Graph, uniform

_CHUNK_CELLS = 2**22
_N_DRAWS, _N_CANDIDATES = 1000, 8


@dataclass(frozen=True, eq=False)
class ConditionalCircuit:
    """The mean of some circuits, in which each sum's choice and each leaf's value is an outcome.

    Outcomes are the edges, then each leaf's 0 and 1. Outcome ``predicted[i]`` has the probability
    ``base[predicted[i]] + share[i] * predict(X)[:, i]``, and the others only their `base`.
    """

    circuit: Circuit
    base: Array
    predicted: Array
    share: Array
    predict: Callable[[Any], Array]

    def marginals(self, X: Any, known: Array | None, n_jobs: int | None) -> Array:
        """Return each label's exact probability."""
        _require_new_fit("given", known is not None)
        return np.array([marginal for _, _, marginal in self._rows(X)])

    def decide(self, X: Any, known: Array | None, objective: str, n_jobs: int | None) -> Array:
        """Return for each row the label set that does best by `objective`, on average."""
        _require_new_fit("given", known is not None)
        _require_new_fit(f"objective={objective!r}", objective in ("f1_micro", "f1_macro"))
        if objective == "hamming":
            return self.marginals(X, known, n_jobs) > 0.5
        graph, label = self.circuit.as_graph.graph, self.circuit.as_graph.leaf_arrays.column
        if objective == "subset_accuracy":
            return np.array([likeliest_set(graph, label, *row) for row in self._rows(X)])
        return np.array(
            [
                best_overlap(draw(graph, label, weights, p, len(marginal)), marginal, objective)
                for weights, p, marginal in self._rows(X)
            ]
        )

    def _rows(self, X: Any) -> Iterator[tuple[Array, Array, Array]]:
        """Yield each row's weights, its leaves' probabilities of a 1, and its marginals."""
        graph, label = self.circuit.as_graph.graph, self.circuit.as_graph.leaf_arrays.column
        size, n_edges = max(_CHUNK_CELLS // max(len(self.share), 1), 256), len(graph.weights)
        outcomes, base = np.array(self.base), self.base[self.predicted]
        for first in range(0, X.shape[0], size):
            chunk = _safe_indexing(X, np.arange(first, min(first + size, X.shape[0])))
            for own in self.predict(chunk) if len(base) else np.empty((chunk.shape[0], 0)):
                outcomes[self.predicted] = base + self.share * own
                weights, p = outcomes[:n_edges], outcomes[n_edges + 1 :: 2]
                marginal = np.zeros(self.circuit.n_columns)
                marginals(graph, label, weights, p, marginal)
                yield weights, p, np.minimum(marginal, 1)


def _require_new_fit(what: str, is_asked: bool) -> None:
    if is_asked:
        raise ValueError(f"{what} needs a new fit: this model is from an earlier release.")


@kernel
def marginals(graph: Graph, label: Array, weights: Array, p: Array, out: Array) -> None:
    """Add each label's exact probability to `out`. `label` says which one each leaf is about."""
    reach = np.zeros(len(graph.unit))
    reach[-1] = 1
    for node in range(len(graph.unit) - 1, -1, -1):
        u = graph.unit[node]
        first, n_children = graph.child_start[u], graph.child_start[u + 1] - graph.child_start[u]
        edge = graph.weight_start[u] + (node - graph.node_start[u]) * n_children
        for c in range(n_children):
            share = weights[edge + c] if graph.is_sum[u] else 1.0
            reach[graph.children[first + c]] += reach[node] * share
    for leaf in range(len(p)):
        out[label[leaf]] += reach[graph.owner[leaf]] * p[leaf]


@kernel
def probabilities(graph: Graph, label: Array, weights: Array, p: Array, sets: Array) -> Array:
    """Return the exact probability of each label set, a column of `sets`."""
    values = np.ones((len(graph.unit), sets.shape[1]))
    for leaf in range(len(p)):
        for s in range(sets.shape[1]):
            values[graph.owner[leaf], s] *= p[leaf] if sets[label[leaf], s] else 1 - p[leaf]
    for node in range(len(graph.unit)):
        u = graph.unit[node]
        first, n_children = graph.child_start[u], graph.child_start[u + 1] - graph.child_start[u]
        edge = graph.weight_start[u] + (node - graph.node_start[u]) * n_children
        for s in range(sets.shape[1]):
            total = 0.0 if graph.is_sum[u] else values[node, s]
            for c in range(n_children):
                value = values[graph.children[first + c], s]
                total = total + weights[edge + c] * value if graph.is_sum[u] else total * value
            values[node, s] = total
    return values[-1]


@kernel
def draw(graph: Graph, label: Array, weights: Array, p: Array, n_labels: int) -> Array:
    """Draw label sets, as columns. All rows use the same random numbers, whatever their batch."""
    sets, stack = np.empty((n_labels, _N_DRAWS), np.bool_), np.empty(n_labels + 1, np.int64)
    for s in range(_N_DRAWS):
        stack[0], size = len(graph.unit) - 1, 1
        while size:
            size -= 1
            node = stack[size]
            u = graph.unit[node]
            first, stop = graph.child_start[u], graph.child_start[u + 1]
            if graph.is_sum[u]:
                edge = graph.weight_start[u] + (node - graph.node_start[u]) * (stop - first)
                left = uniform(np.uint64(s), n_labels + node) - weights[edge]
                while left >= 0 and first < stop - 1:
                    first, edge = first + 1, edge + 1
                    left -= weights[edge]
                stop = first + 1
            for i in range(graph.leaf_start[u], graph.leaf_start[u + 1]):
                leaf = graph.leaves[i]
                sets[label[leaf], s] = uniform(np.uint64(s), label[leaf]) < p[leaf]
            for i in range(first, stop):
                stack[size] = graph.children[i]
                size += 1
    return sets


def likeliest_set(graph: Graph, label: Array, weights: Array, p: Array, marginal: Array) -> Array:
    """Return the most probable of a few candidates: the commonest draws, and the likely labels."""
    sets = draw(graph, label, weights, p, len(marginal))
    words = np.ascontiguousarray(np.packbits(sets, axis=0).T)
    _, first, counts = np.unique(words.view(f"V{words.shape[1]}"), True, return_counts=True)
    commonest = first[np.argsort(-counts, kind="stable")[:_N_CANDIDATES]]
    candidates = np.ascontiguousarray(np.column_stack([marginal > 0.5, sets[:, commonest]]))
    return candidates[:, probabilities(graph, label, weights, p, candidates).argmax()]
