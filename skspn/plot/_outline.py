"""The part of a circuit that fits in a picture."""

import heapq
from collections.abc import Sequence
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import breadth_first_order

from skspn._utils import Array
from skspn.autoencoding import Nodes
from skspn.circuit import GraphCircuit
from skspn.columns import Column

# In a circuit that is too large to be drawn whole, the most that one node shows singly.
_MAX_CHILDREN, _MAX_LEAVES = 4, 2

# What is drawn as one mark: a node, or several children of one node.
Members = tuple[int, ...]


class Outline:
    """Opens nodes from the root, first those that cover the most of the model's rows and columns.

    Nodes go by their numbers in `Nodes`: the inner ones, and then the leaves.
    """

    def __init__(self, circuit: GraphCircuit, columns: Sequence[Column], max_nodes: int) -> None:
        self.circuit, self.columns, self.nodes = circuit, columns, Nodes(circuit)
        self.is_whole = circuit.n_nodes <= max_nodes
        self.marks: dict[Members, int] = {(self.nodes.root,): 0}
        self.links: list[tuple[int, int, float]] = []

        self._sizes = self.nodes.scope_size
        tie = count()
        queue = [(0.0, next(tie), 1.0, self.nodes.root)]
        while queue:
            *_, share, node = heapq.heappop(queue)
            children = self._children(node)
            if len(self.marks) + sum(mark not in self.marks for mark, _ in children) > max_nodes:
                continue
            for members, weight in children:
                if members not in self.marks:
                    self.marks[members] = len(self.marks)
                    if len(members) == 1:
                        child_share = share if np.isnan(weight) else share * weight
                        priority = -child_share * self._sizes[members[0]]
                        heapq.heappush(queue, (priority, next(tie), child_share, members[0]))
                self.links.append((self.marks[node,], self.marks[members], weight))

    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the marks, the root first, and the links between them."""
        edges = pd.DataFrame(self.links, columns=["parent", "child", "weight"])
        opened = set(edges["parent"])
        rows = [self._describe(members, mark in opened) for members, mark in self.marks.items()]
        nodes = pd.DataFrame(rows, columns=["kind", "scope", "n_nodes", "mode"], dtype=object)
        return nodes.astype({"n_nodes": int}), edges.astype({"parent": int, "child": int})

    def _children(self, node: int) -> list[tuple[Members, float]]:
        """Return what a node opens into, each with its weight; under a product that is NaN."""
        if self.nodes.is_leaf[node]:
            return []
        graph = self.circuit.graph
        u = graph.unit[node]
        children = graph.children[graph.child_start[u] : graph.child_start[u + 1]]
        if graph.is_sum[u]:
            first = graph.weight_start[u] + (node - graph.node_start[u]) * len(children)
            # A child may be named twice.
            children, position = np.unique(children, return_inverse=True)
            weights = np.bincount(position, graph.weights[first : first + len(position)])
            order = np.argsort(-weights, kind="stable")
            groups = self._grouped(order)
            return [(tuple(children[group].tolist()), weights[group].sum()) for group in groups]
        folded = self.nodes.n_inner + graph.leaves[graph.leaf_start[u] : graph.leaf_start[u + 1]]
        children = np.append(children, folded)
        children = children[np.lexsort([self.nodes.scope[children], -self._sizes[children]])]
        inner, leaves = (children[self.nodes.is_leaf[children] == k] for k in (False, True))
        groups = self._grouped(inner)
        groups += list(leaves[:, None]) if self.is_whole or len(leaves) <= _MAX_LEAVES else [leaves]
        return [(tuple(group.tolist()), np.nan) for group in groups]

    def _grouped(self, items: Array) -> list[Array]:
        """Return the first few items singly, and the rest together."""
        if self.is_whole or len(items) <= _MAX_CHILDREN:
            return list(items[:, None])
        return [*items[: _MAX_CHILDREN - 1, None], items[_MAX_CHILDREN - 1 :]]

    def _describe(self, members: Members, is_open: bool) -> tuple[str, tuple[Any, ...], int, Any]:
        nodes, (first, *rest) = self.nodes, members
        covered = sorted({j for member in members for j in nodes.columns(member)})
        scope = tuple(self.columns[j].name for j in covered)
        if is_open:
            return str(nodes.kind[first]), scope, 1, None
        if not nodes.is_leaf[list(members)].all():
            return "collapsed", scope, self._count_below(members), None
        if rest:
            return "leaves", scope, len(members), None
        graph = self.circuit.graph
        leaf = first - nodes.n_inner
        leaf = graph.leaves[graph.leaf_start[graph.unit[first]]] if leaf < 0 else leaf
        mode = self.columns[covered[0]].express(self.circuit.modes[0][[leaf]])
        return "leaf", scope, 1, pd.Series(mode).iloc[0]

    def _count_below(self, members: Members) -> int:
        """Count the members and all their descendants, each once."""
        graph, n_inner = self.circuit.graph, self.nodes.n_inner
        seen = np.zeros(self._descent.shape[0], bool)
        for member in members:
            seen[breadth_first_order(self._descent, member, return_predecessors=False)] = True
        is_folded = self.nodes.is_real[n_inner:]
        return int(seen[:n_inner].sum() + (seen[graph.owner] & is_folded).sum())

    @cached_property
    def _descent(self) -> csr_matrix:
        """Links from each node to its unit and on to the children, far fewer than the edges."""
        graph, n_inner = self.circuit.graph, self.nodes.n_inner
        targets = np.append(n_inner + graph.unit, graph.children)
        start = np.append(np.arange(n_inner), n_inner + graph.child_start)
        return csr_matrix((np.ones(len(targets)), targets, start), (len(start) - 1,) * 2)
