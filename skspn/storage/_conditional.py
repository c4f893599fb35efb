"""How classifiers of the first format predict: a circuit with a predictor at every node.

No fit makes one now. Each row has its own `weights`, one for each edge, and its own `p`, each
leaf's probability of a 1.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from skspn._utils import Array, Versioned, mix_bits
from skspn._utils.codec import Form, attributes
from skspn._utils.constants import CHUNK_VALUES
from skspn._utils.loaded import indices, instance, range_starts, reals
from skspn.autoencoding import best_overlap, follow, share_out
from skspn.circuit import Circuit, GraphView, evaluate_events, starts

_N_DRAWS, _N_CANDIDATES = 1000, 8


@dataclass(frozen=True, eq=False)
class Logistic:
    """Logistic regressions as one matrix, with a column for each class of each problem."""

    slopes: Array
    intercepts: Array
    start: Array
    C: float

    def __call__(self, X: Any) -> Array:
        """Return the probability of each class of each problem."""
        first = self.start[:-1]
        sizes = np.diff(self.start)
        logits = X @ self.slopes
        logits += self.intercepts
        odds = np.exp(logits - np.repeat(np.maximum.reduceat(logits, first, 1), sizes, 1))
        return odds / np.repeat(np.add.reduceat(odds, first, 1), sizes, 1)


@dataclass(frozen=True, eq=False)
class ConditionalCircuit(Versioned):
    """The mean of some circuits, in which each sum's choice and each leaf's value is an outcome.

    Outcomes are the edges, then each leaf's 0 and 1. Outcome ``predicted[i]`` has the probability
    ``base[predicted[i]] + share[i] * predict(X)[:, i]``, and the others only their `base`.
    """

    circuit: Circuit
    base: Array
    predicted: Array
    share: Array
    predict: Callable[[Any], Array]

    def marginals(self, X: Any, known: Array, n_jobs: int | None) -> Array:
        """Return each label's exact probability."""
        _require_new_fit("given", not np.isnan(known).all())
        return np.array([marginal for _, _, marginal in self._rows(X)])

    def decide(self, X: Any, known: Array, objective: str, n_jobs: int | None) -> Array:
        """Return for each row the label set that does best by `objective`, on average."""
        _require_new_fit("given", not np.isnan(known).all())
        _require_new_fit(f"objective={objective!r}", objective in ("f1_micro", "f1_macro"))
        if objective == "hamming":
            return self.marginals(X, known, n_jobs) > 0.5
        if objective == "subset_accuracy":
            return np.array([self._likeliest_set(*row) for row in self._rows(X)])
        drawn = ((self._draw(weights, p), marginal) for weights, p, marginal in self._rows(X))
        return np.array([best_overlap(sets, marginal, objective) for sets, marginal in drawn])

    def _rows(self, X: Any) -> Iterator[tuple[Array, Array, Array]]:
        """Yield each row's weights, its leaves' probabilities of a 1, and its marginals."""
        graph = self.circuit.as_graph.graph
        size = max(CHUNK_VALUES // max(len(self.share), 1), 256)
        n_edges = len(graph.weights)
        outcomes = np.array(self.base)
        base = self.base[self.predicted]
        for first in range(0, X.shape[0], size):
            chunk = _safe_indexing(X, np.arange(first, min(first + size, X.shape[0])))
            for estimate in self.predict(chunk) if len(base) else np.empty((chunk.shape[0], 0)):
                outcomes[self.predicted] = base + self.share * estimate
                weights = outcomes[:n_edges]
                p = outcomes[n_edges + 1 :: 2]
                yield weights, p, self._marginals(weights, p)

    def _marginals(self, weights: Array, p: Array) -> Array:
        owner = self.circuit.as_graph.graph.owner
        unknown = np.zeros((len(self._luck[0]), 1), bool)
        reach = share_out(self._view(weights), unknown.astype(np.int32), unknown, unknown)[:, 0]
        return np.minimum(np.bincount(self._label, reach[owner] * p), 1)

    def _probabilities(self, weights: Array, p: Array, sets: Array) -> Array:
        """Return the exact probability of each label set, a column of `sets`."""
        graph = self.circuit.as_graph.graph
        factors = np.ones((sets.shape[1], len(graph.unit)))
        np.multiply.at(factors.T, graph.owner, np.where(sets[self._label].T, p, 1 - p).T)
        evaluate_events(self._view(weights), factors)
        return factors[:, -1]

    def _draw(self, weights: Array, p: Array) -> Array:
        """Draw label sets, as columns."""
        graph, (of_nodes, of_labels) = self.circuit.as_graph.graph, self._luck
        n_edges = (np.diff(graph.child_start) * graph.is_sum)[graph.unit]
        first_edge = starts(n_edges)
        codes = np.zeros(of_nodes.shape, np.int32)
        sums = np.arange(len(codes))
        upto = np.zeros(len(codes))
        for c in range(n_edges.max() - 1):
            sums = sums[n_edges[sums] > c + 1]
            upto[sums] += weights[first_edge[sums] + c]
            codes[sums] += of_nodes[sums] >= upto[sums, None]
        chosen = np.empty(of_labels.T.shape, np.int64)
        roots = np.full(_N_DRAWS, len(codes) - 1)
        follow(self.circuit.as_graph.view, self._label, codes, roots, chosen)
        return of_labels < p[chosen.T]

    def _likeliest_set(self, weights: Array, p: Array, marginal: Array) -> Array:
        """Return the most probable of a few candidates: the commonest draws, and likely labels."""
        sets = self._draw(weights, p)
        words = np.ascontiguousarray(np.packbits(sets, axis=0).T)
        _, first, counts = np.unique(words.view(f"V{words.shape[1]}"), True, return_counts=True)
        commonest = first[np.argsort(-counts, kind="stable")[:_N_CANDIDATES]]
        candidates = np.column_stack([marginal > 0.5, sets[:, commonest]])
        return candidates[:, self._probabilities(weights, p, candidates).argmax()]

    def _view(self, weights: Array) -> GraphView:
        return GraphView(self.circuit.as_graph.graph._replace(weights=weights))

    @property
    def _label(self) -> Array:
        return self.circuit.as_graph.leaf_arrays.column

    @cached_property
    def _luck(self) -> tuple[Array, Array]:
        """The draws' numbers for each node and each label. All rows use the same."""
        n_labels = self.circuit.n_columns
        n_nodes = len(self.circuit.as_graph.graph.unit)
        streams = np.arange(1, n_labels + n_nodes + 1, dtype=np.uint64)[:, None]
        states = np.arange(_N_DRAWS, dtype=np.uint64) + streams * np.uint64(0x9E3779B97F4A7C15)
        luck = (mix_bits(states) >> np.uint64(11)) * 2.0**-53
        return luck[n_labels:], luck[:n_labels]


def _require_new_fit(what: str, is_asked: bool) -> None:
    if is_asked:
        raise ValueError(f"{what} needs a new fit: this model is from an earlier release.")


def _read_conditional(
    circuit: Any, base: Any, predicted: Any, share: Any, predict: Any
) -> ConditionalCircuit:
    graph = instance("circuit", circuit, Circuit).as_graph.graph
    reals("base", base, len(graph.weights) + 2 * len(graph.leaves), least=0)
    n_predicted = len(instance("predict", predict, Logistic).intercepts)
    indices("predicted", predicted, len(base), n_predicted)
    reals("share", share, n_predicted, least=0)
    return ConditionalCircuit(circuit, base, predicted, share, predict)


def _read_logistic(slopes: Any, intercepts: Any, start: Any, C: Any) -> Logistic:
    n_classes = len(reals("intercepts", intercepts, None))
    reals("slopes", slopes, None, n_classes)
    return Logistic(slopes, intercepts, range_starts("start", start, n_classes), C)


FORMS = [
    Form(
        "conditional_circuit",
        ConditionalCircuit,
        attributes("circuit", "base", "predicted", "share", "predict"),
        _read_conditional,
    ),
    Form("logistic", Logistic, attributes("slopes", "intercepts", "start", "C"), _read_logistic),
]
