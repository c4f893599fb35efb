"""What each node of a circuit is, for choosing and describing an embedding's components."""

from functools import cached_property

import numpy as np

from skspn._utils import Array
from skspn.circuit import GraphCircuit, Pass, unit_scopes


class Nodes:
    """Arrays with an entry for each inner node, and then for each leaf.

    A leaf that stands alone also has a place among the inner nodes, and goes by that one.
    """

    def __init__(self, circuit: GraphCircuit) -> None:
        self.circuit, self.graph = circuit, circuit.graph
        self.n_inner = len(self.graph.unit)
        self.root = self.n_inner - 1
        is_lone = circuit.is_lone_leaf[self.graph.unit]
        self.is_sum = self._padded(self.graph.is_sum[self.graph.unit], False)
        self.is_leaf = self._padded(is_lone, True)
        self.is_real = self._padded(np.ones(self.n_inner, bool), ~is_lone[self.graph.owner])
        self.n_children = self._padded(np.diff(self.graph.child_start)[self.graph.unit], 0)

    def child(self, nodes: Array, position: Array) -> Array:
        """Return the child at each position of each sum."""
        return self.graph.children[self.graph.child_start[self.graph.unit[nodes]] + position]

    def columns(self, node: int) -> tuple[int, ...]:
        """Return a node's scope."""
        return self._scopes[1][self.scope[node]]

    @property
    def kind(self) -> Array:
        """Whether each is a "sum", a "product" or a "leaf"."""
        return np.select([self.is_sum, self.is_leaf], ["sum", "leaf"], "product")

    @property
    def is_under_sum(self) -> Array:
        """Whether each is the child of a sum."""
        children = self.graph.children[self.graph.is_sum[self._parent_unit]]
        return np.bincount(children, minlength=len(self.is_sum)) > 0

    @property
    def scope(self) -> Array:
        """A number for each scope, which nodes over the same columns share."""
        return self._scopes[0]

    @property
    def scope_size(self) -> Array:
        """How many columns each covers."""
        return np.array([len(columns) for columns in self._scopes[1]])[self.scope]

    @cached_property
    def depth(self) -> Array:
        """The edges on the longest path from the root."""
        graph = self.graph
        depth = np.zeros(self.n_inner, np.int64)
        for u in reversed(range(len(graph.is_sum))):
            children = graph.children[graph.child_start[u] : graph.child_start[u + 1]]
            deepest = depth[graph.node_start[u] : graph.node_start[u + 1]].max()
            depth[children] = np.maximum(depth[children], deepest + 1)
        return self._padded(depth, depth[graph.owner] + 1)

    @cached_property
    def reach(self) -> Array:
        """The share of the model's rows that each takes part in."""
        sweep = Pass(self.circuit)
        next(sweep.up(np.full((1, self.circuit.n_columns), np.nan)))
        flows = sweep.flows()[:, 0]
        return self._padded(flows, flows[self.graph.owner])

    @property
    def parent_reach(self) -> Array:
        """The reach of each one's parents: how often it decides something. Siblings share it."""
        of_unit = np.bincount(self.graph.unit, self.reach[: self.n_inner])
        reach = np.zeros(self.n_inner)
        np.maximum.at(reach, self.graph.children, of_unit[self._parent_unit])
        reach[self.root] = 1
        return self._padded(reach, self.reach[self.n_inner :])

    def ranked(self, nodes: Array, importance: Array) -> Array:
        """Return the order of `nodes` from the most important, and among equals from the top."""
        return np.lexsort([self.depth[nodes], -importance[nodes].round(12)])

    @property
    def _parent_unit(self) -> Array:
        return np.repeat(np.arange(len(self.graph.is_sum)), np.diff(self.graph.child_start))

    @cached_property
    def _scopes(self) -> tuple[Array, list[tuple[int, ...]]]:
        """Each node's scope by number, and the distinct scopes; the first are single columns."""
        n_columns = self.circuit.n_columns
        number = {1 << j: j for j in range(n_columns)}
        of_unit = np.array([number.setdefault(s, len(number)) for s in unit_scopes(self.circuit)])
        digits = (np.frombuffer(f"{bits:b}"[::-1].encode(), "S1") for bits in number)
        columns = [tuple(np.flatnonzero(scope == b"1").tolist()) for scope in digits]
        return self._padded(of_unit[self.graph.unit], self.circuit.leaf_arrays.column), columns

    def _padded(self, inner: Array, leaves: Array | int) -> Array:
        return np.append(inner, np.broadcast_to(leaves, len(self.graph.leaves)))
