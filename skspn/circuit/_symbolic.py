"""A circuit's density as a sympy expression."""

from collections.abc import Sequence
from typing import Any

from skspn.circuit._circuit import Circuit
from skspn.circuit._flat import FlatGraph

MAX_TERMS = 20_000


def to_expression(circuit: Circuit, variables: Sequence[Any]) -> Any:
    """Return the density, with an expression from `variables` for each column's encoded value."""
    import sympy

    n_terms = sum(component.count_terms() for component in circuit.components)
    if n_terms > MAX_TERMS:
        raise ValueError(
            f"This model's density has {n_terms:.3g} terms, and to_sympy stops at {MAX_TERMS:,}. "
            'Fit fewer columns, or use structure="learnspn" with a larger min_samples_split.'
        )
    terms = [_density(component.written_out(), variables) for component in circuit.components]
    return sympy.Add(*(w * term for w, term in zip(circuit.weights.tolist(), terms)))


def _density(circuit: FlatGraph, variables: Sequence[Any]) -> Any:
    import sympy

    graph = circuit.graph
    leaves = [
        leaf for group in circuit.groups for leaf in group.expressions(variables[group.column])
    ]
    nodes: list[Any] = []
    for u, is_sum in enumerate(graph.is_sum):
        children = [nodes[c] for c in graph.children_of(u)]
        if is_sum:
            matrix = graph.weights[slice(*graph.weight_start[u : u + 2])]
            for row in matrix.reshape(-1, len(children)).tolist():
                nodes.append(sympy.Add(*(w * child for w, child in zip(row, children))))
        else:
            nodes.append(sympy.Mul(*children, *(leaves[i] for i in graph.leaves_of(u))))
    return nodes[-1]
