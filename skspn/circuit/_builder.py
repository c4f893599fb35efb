"""Circuits made by hand."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skspn._utils import Array
from skspn.circuit._circuit import Circuit
from skspn.circuit._graph import GraphCircuit
from skspn.circuit._grid import Grid
from skspn.circuit._layout import MIN_WEIGHT, Assembler
from skspn.circuit._leaves import Gaussians, Histograms, Leaves, Poissons
from skspn.circuit._leaves._poisson import MAX_RATE


class _Node(NamedTuple):
    kind: str
    parameters: Any = None
    children: tuple[int, ...] = ()
    column: int | None = None
    block: int | None = None  # the first of the sums that were added together


class CircuitBuilder:
    """Make a circuit by hand, children before parents.

    Each method adds a node and returns its number, by which later nodes and error messages refer
    to it. A node may have several parents. Columns are numbered from zero.

    Examples
    --------
    >>> from skspn import CircuitBuilder, SPNDensityEstimator
    >>> b = CircuitBuilder()
    >>> dry = b.product([b.bernoulli(0, 0.1), b.poisson(1, rate=2.0)])
    >>> wet = b.product([b.bernoulli(0, 0.8), b.poisson(1, rate=9.0)])
    >>> circuit = b.build(b.sum([dry, wet], [0.75, 0.25]))
    >>> model = SPNDensityEstimator.from_circuit(circuit, columns=["umbrella", "delay"])
    >>> round(model.probability({"umbrella": 1}), 3)
    0.275
    """

    def __init__(self) -> None:
        self._nodes: list[_Node] = []

    def categorical(self, column: int, probabilities: ArrayLike) -> int:
        """Add a leaf over the codes 0, 1, ...

        Parameters
        ----------
        column : int
        probabilities : array-like of shape (n_codes,)
            Non-negative and summing to one.

        Returns
        -------
        node : int
        """
        return self._leaf("categorical", column, _simplex("probabilities", probabilities, ndim=1))

    def bernoulli(self, column: int, p: float) -> int:
        """Add a leaf over 0 and 1.

        Parameters
        ----------
        column : int
        p : float
            The probability of 1.

        Returns
        -------
        node : int
        """
        _require(isinstance(p, Real) and 0 <= p <= 1, "p must be between 0 and 1", p)
        return self.categorical(column, [1 - p, p])

    def poisson(self, column: int, rate: float) -> int:
        """Add a Poisson leaf.

        Parameters
        ----------
        column : int
        rate : float
            The mean: positive, and at most 100,000.

        Returns
        -------
        node : int
        """
        valid = isinstance(rate, Real) and 0 < rate <= MAX_RATE
        _require(valid, f"rate must be positive and at most {MAX_RATE:,.0f}", rate)
        return self._leaf("poisson", column, rate)

    def gaussian(self, column: int, mean: float, std: float) -> int:
        """Add a Gaussian leaf.

        Parameters
        ----------
        column : int
        mean : float
        std : float
            The standard deviation; positive.

        Returns
        -------
        node : int
        """
        _require(isinstance(mean, Real) and np.isfinite(mean), "mean must be finite", mean)
        _require(isinstance(std, Real) and 0 < std < np.inf, "std must be positive and finite", std)
        return self._leaf("gaussian", column, (mean, std))

    def product(self, children: Sequence[int]) -> int:
        """Add a product.

        Parameters
        ----------
        children : sequence of int
            Nodes over disjoint columns.

        Returns
        -------
        node : int
        """
        return self._add(_Node("product", children=self._known("children", children)))

    def sum(self, children: Sequence[int], weights: ArrayLike) -> int:
        """Add a mixture.

        Parameters
        ----------
        children : sequence of int
            Nodes over the same columns.
        weights : array-like of shape (n_children,)
            Non-negative and summing to one. A child without weight is left out.

        Returns
        -------
        node : int
        """
        return self.sum_block(children, _simplex("weights", weights, ndim=1)[None])[0]

    def sum_block(self, children: Sequence[int], weights: ArrayLike) -> list[int]:
        """Add several mixtures of the same children, to be evaluated as one matrix product.

        Parameters
        ----------
        children : sequence of int
            Nodes over the same columns.
        weights : array-like of shape (n_sums, n_children)
            Each row is non-negative and sums to one.

        Returns
        -------
        nodes : list of int
        """
        known = self._known("children", children)
        matrix = _simplex("weights", weights, ndim=2)
        n_weights = matrix.shape[1]
        _require(n_weights == len(known), f"weights must number {len(known)} a sum", n_weights)
        first = len(self._nodes)
        nodes = []
        for row in matrix:
            # The same child twice is one child with both weights.
            distinct, position = np.unique(known, return_inverse=True)
            row = np.bincount(position, row)
            used = row >= MIN_WEIGHT
            kept = tuple(distinct[used].tolist())
            nodes.append(self._add(_Node("sum", row[used], kept, block=first)))
        return nodes

    def build(self, root: int | None = None) -> Circuit:
        """Return the circuit under a node. It is not checked for validity: ask it.

        Parameters
        ----------
        root : int, default=None
            By default the node added last.

        Returns
        -------
        circuit : Circuit
        """
        (root,) = self._known("root", [len(self._nodes) - 1 if root is None else root])
        nodes = self._nodes
        n_parents = Counter([root])
        for name in range(root, -1, -1):
            if name in n_parents:
                n_parents.update(nodes[name].children)
        used = sorted(n_parents)
        groups, leaf_of = _group_leaves({n: nodes[n] for n in used if nodes[n].column is not None})
        folded = {
            child
            for name in used
            for child in nodes[name].children
            if nodes[name].kind == "product" and child in leaf_of and n_parents[child] == 1
        }

        def unit_of(name: int) -> tuple[int, tuple[int, ...]]:
            block = nodes[name].block
            return name if block is None else block, nodes[name].children

        assembler = Assembler()
        node_of = dict[int, int]()
        for (_, children), members in groupby((n for n in used if n not in folded), unit_of):
            names = list(members)
            inner = [node_of[child] for child in children if child not in folded]
            if nodes[names[0]].kind == "sum":
                weights = np.array([nodes[name].parameters for name in names])
                node_of.update(zip(names, assembler.sums(inner, weights)))
            else:
                leaves = [leaf_of[c] for c in children if c in folded]
                node_of[names[0]] = assembler.product(
                    inner, leaves if children else [leaf_of[names[0]]]
                )
        return Circuit([GraphCircuit(assembler.graph(), groups, np.array([*node_of, *leaf_of]))])

    def _leaf(self, kind: str, column: int, parameters: Any) -> int:
        valid = isinstance(column, Integral) and column >= 0
        _require(valid, "column must be a non-negative integer", column)
        return self._add(_Node(kind, parameters, column=int(column)))

    def _add(self, node: _Node) -> int:
        self._nodes.append(node)
        return len(self._nodes) - 1

    def _known(self, parameter: str, nodes: Sequence[int]) -> tuple[int, ...]:
        _require(len(nodes) > 0, f"{parameter} must not be empty", nodes)
        for node in nodes:
            valid = isinstance(node, Integral) and 0 <= node < len(self._nodes)
            _require(valid, f"{parameter} must be nodes that this builder returned", node)
        return tuple(map(int, nodes))


def _group_leaves(leaves: dict[int, _Node]) -> tuple[list[Leaves], dict[int, int]]:
    """Return the groups by column and family, and the leaf number of each node."""
    members: dict[tuple[Any, str], list[int]] = defaultdict(list)
    for name, leaf in leaves.items():
        members[leaf.column, leaf.kind].append(name)
    groups: list[Leaves] = []
    for (column, kind), names in members.items():
        if kind != "gaussian" and (column, "gaussian") in members:
            raise ValueError(
                f"Column {column} has both a Gaussian leaf and the {kind} leaf {names[0]}; "
                "a density and a mass cannot be mixed."
            )
        parameters = [leaves[name].parameters for name in names]
        if kind == "gaussian":
            groups.append(Gaussians(column, *np.array(parameters, float).T))
        elif kind == "poisson":
            groups.append(Poissons(column, np.array(parameters, float)))
        else:
            # A Bernoulli leaf is only ever asked about 0 and 1; beside a Poisson one it is a table.
            n_codes = max(*map(len, parameters), 3 * ((column, "poisson") in members))
            mass = np.array([np.pad(row, (0, n_codes - len(row))) for row in parameters])
            groups.append(Histograms(column, Grid.of_labels(n_codes), mass))
    order = [name for names in members.values() for name in names]
    return groups, {name: leaf for leaf, name in enumerate(order)}


def _simplex(parameter: str, values: ArrayLike, ndim: int) -> Array:
    array = np.array(values, float)
    valid = array.ndim == ndim and array.size > 0
    _require(valid, f"{parameter} must be a non-empty {ndim}-D array", values)
    total = array.sum(axis=-1, keepdims=True)
    valid = bool((array >= 0).all() and np.allclose(total, 1, atol=1e-6))
    _require(valid, f"{parameter} must be non-negative and sum to one", values)
    return array / total


def _require(valid: Any, rule: str, value: Any) -> None:
    if not valid:
        raise ValueError(f"{rule}; got {value!r}.")
