"""The fitted model: a mixture of components."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from skspn._utils import Array, Versioned
from skspn.circuit._component import Component
from skspn.circuit._graph import GraphCircuit
from skspn.circuit._interval_set import IntervalSet
from skspn.circuit._leaves import Leaves

_FACTOR_BYTES = 2**26  # the next question often repeats a condition, so the latest are kept


class Circuit(Versioned):
    """An immutable sum-product network: a directed acyclic graph of sums, products and leaves.

    Get one from a fitted estimator's ``circuit_``, or from :class:`CircuitBuilder`. To query a
    circuit made by hand, wrap it with an estimator's ``from_circuit``.

    Examples
    --------
    >>> from skspn import CircuitBuilder
    >>> builder = CircuitBuilder()
    >>> low, high = builder.gaussian(0, mean=0, std=1), builder.gaussian(0, mean=5, std=2)
    >>> circuit = builder.build(builder.sum([low, high], [0.3, 0.7]))
    >>> circuit
    Circuit(n_columns=1, n_nodes=3, n_edges=2, depth=1)
    >>> circuit.is_complete(), circuit.is_decomposable(), circuit.is_selective()
    (True, True, False)
    """

    def __init__(self, components: Sequence[Component], weights: ArrayLike = (1.0,)) -> None:
        self.components = tuple(components)
        self.weights = np.array(weights, float)

    def __repr__(self) -> str:
        return (
            f"Circuit(n_columns={self.n_columns}, n_nodes={self.n_nodes}, "
            f"n_edges={self.n_edges}, depth={self.depth})"
        )

    @property
    def n_columns(self) -> int:
        """The number of columns."""
        return self.components[0].n_columns

    @property
    def n_nodes(self) -> int:
        """The number of sums, products and leaves."""
        return sum(component.n_nodes for component in self.components) + self._has_root_sum

    @property
    def n_edges(self) -> int:
        """The number of links from a node to a child."""
        return sum(component.n_edges + self._has_root_sum for component in self.components)

    @property
    def depth(self) -> int:
        """The number of edges on the longest path from the root to a leaf."""
        return max(component.depth for component in self.components) + self._has_root_sum

    def is_complete(self) -> bool:
        """Say whether the children of each sum all cover the same columns."""
        return self._find_fault("complete") is None

    def is_decomposable(self) -> bool:
        """Say whether the children of each product cover disjoint columns."""
        return self._find_fault("decomposable") is None

    def is_selective(self) -> bool:
        """Say whether no row has a positive probability under two children of one sum.

        Max-product finds the most probable explanation exactly on such circuits. The check is
        exact. It can take exponential time where no single column tells two children apart.
        """
        return self._find_fault("selective") is None

    def check_complete(self) -> None:
        """Raise a ValueError that names the offending node unless :meth:`is_complete`."""
        self._check("complete")

    def check_decomposable(self) -> None:
        """Raise a ValueError that names the offending node unless :meth:`is_decomposable`."""
        self._check("decomposable")

    def check_selective(self) -> None:
        """Raise a ValueError that names the offending node unless :meth:`is_selective`."""
        self._check("selective")

    def leaves_of(self, j: int) -> list[Leaves]:
        """Return the leaves that column j is a mixture of, component by component."""
        return [group for component in self.components for group in component.leaves_of(j)]

    @cached_property
    def as_graph(self) -> GraphCircuit:
        """What is drawn, embedded or trained node by node: the graph, or a lone forest in full."""
        return cast(GraphCircuit, self.components[0].written_out())

    @cached_property
    def log_weights(self) -> Array:
        """The logarithm of each component's weight."""
        with np.errstate(divide="ignore"):
            return np.log(self.weights)

    @cached_property
    def condition_factors(self) -> Callable[..., list[tuple[float, Array]]]:
        """The function from a column and an interval set's fields to each component's factor."""
        n_kept = _FACTOR_BYTES // (8 * sum(component.n_factors for component in self.components))
        return lru_cache(n_kept)(partial(_condition_factors, self.components))

    @property
    def _has_root_sum(self) -> bool:
        return len(self.components) > 1

    def _check(self, rule: str) -> None:
        if fault := self._find_fault(rule):
            raise ValueError(fault)

    def _find_fault(self, rule: str) -> str | None:
        if rule == "selective" and self._has_root_sum:  # a forest is positive everywhere
            return "The root is not selective: its children overlap."
        faults = (component.find_fault(rule) for component in self.components)
        return next(filter(None, faults), None)


def mix(circuits: Sequence[Circuit], weights: ArrayLike) -> Circuit:
    """Return the mixture, with one component of each kind, and the graph first.

    The circuits must share each column's grid.
    """
    alike: dict[type[Component], list[tuple[Component, float]]] = defaultdict(list)
    for circuit, weight in zip(circuits, np.divide(weights, np.sum(weights))):
        for component, share in zip(circuit.components, circuit.weights):
            alike[type(component)].append((component, weight * share))
    components, totals = [], []
    for kind in sorted(alike, key=lambda kind: kind is not GraphCircuit):
        members, shares = zip(*alike[kind])
        totals.append(sum(shares))
        is_alone = len(members) == 1
        components.append(
            members[0] if is_alone else kind.join(members, np.divide(shares, totals[-1]))
        )
    return Circuit(components, totals)


def unmix(circuit: Circuit, n_parts: int) -> tuple[list[Circuit], Array]:
    """Return the circuits and the weights that `mix` was given.

    Each kind of component must have been in several of them, and those the first.
    """
    components: list[list[Component]] = [[] for _ in range(n_parts)]
    weights: list[list[float]] = [[] for _ in range(n_parts)]
    for component, weight in zip(circuit.components, circuit.weights):
        for k, (member, share) in enumerate(component.split(n_parts)):
            components[k].append(member)
            weights[k].append(weight * share)
    totals = np.array([sum(shares) for shares in weights])
    return [Circuit(c, np.divide(w, sum(w))) for c, w in zip(components, weights)], totals


def _condition_factors(
    components: Sequence[Component], j: int, lo: bytes, hi: bytes, discrete: bool, density: bool
) -> list[tuple[float, Array]]:
    allowed = IntervalSet(np.frombuffer(lo), np.frombuffer(hi), discrete, density)
    return [component.condition_factor(j, allowed) for component in components]
