"""Completeness, decomposability and selectivity. Each search describes the first fault."""

from collections.abc import Iterator
from functools import reduce
from itertools import combinations, pairwise
from operator import or_

import numpy as np

from skspn._utils import Array
from skspn.circuit._flat import FlatGraph
from skspn.circuit._leaves import Histograms
from skspn.circuit._passes import Pass


def find_incomplete(circuit: FlatGraph) -> str | None:
    """Find a sum whose children cover different columns."""
    for u, scopes in _gather(circuit, _leaf_scopes(circuit)):
        if circuit.graph.is_sum[u] and len(set(scopes)) > 1:
            column = _lowest(reduce(or_, (scope ^ scopes[0] for scope in scopes)))
            return (
                f"Sum node {_name(circuit, u)} is not complete: "
                f"only some of its children cover column {column}."
            )
    return None


def find_overlap(circuit: FlatGraph) -> str | None:
    """Find a product with two children that share a column."""
    for u, scopes in _gather(circuit, _leaf_scopes(circuit)):
        covered = 0
        for scope in () if circuit.graph.is_sum[u] else scopes:
            if covered & scope:
                return (
                    f"Product node {_name(circuit, u)} is not decomposable: "
                    f"two of its children cover column {_lowest(covered & scope)}."
                )
            covered |= scope
    return None


def find_unselective(circuit: FlatGraph) -> str | None:
    """Find a sum with two children that are both positive on some row."""
    graph = circuit.graph
    states, leaf_supports = _states(circuit)
    first_bit = np.cumsum([0, *map(len, states)]).tolist()
    masks = [(1 << stop) - (1 << start) for start, stop in pairwise(first_bit)]
    for u, supports in _gather(circuit, leaf_supports):
        if not graph.is_sum[u]:
            continue
        for (a, ours), (b, theirs) in combinations(zip(graph.children_of(u), supports), 2):
            scope = [j for j, mask in enumerate(masks) if ours & mask and theirs & mask]
            if all(ours & theirs & masks[j] for j in scope) and _meet(
                circuit, [a, b], {j: states[j] for j in scope if len(states[j]) > 1}
            ):
                return (
                    f"Sum node {_name(circuit, u)} is not selective: its children "
                    f"{circuit.names[a]} and {circuit.names[b]} are both positive on some row."
                )
    return None


SEARCHES = {
    "complete": find_incomplete,
    "decomposable": find_overlap,
    "selective": find_unselective,
}


def unit_scopes(circuit: FlatGraph) -> list[int]:
    """Return the columns of each unit, as a bit set."""
    return [reduce(or_, scopes) for _, scopes in _gather(circuit, _leaf_scopes(circuit))]


def _gather(circuit: FlatGraph, leaf_sets: list[int]) -> Iterator[tuple[int, list[int]]]:
    """Yield each unit with a bit set for each child: the union of those of the child's leaves."""
    graph = circuit.graph
    unions = list[int]()
    for u in range(len(graph.is_sum)):
        sets = [unions[unit] for unit in graph.unit[graph.children_of(u)]]
        sets += [leaf_sets[i] for i in graph.leaves_of(u)]
        unions.append(reduce(or_, sets))
        yield u, sets


def _leaf_scopes(circuit: FlatGraph) -> list[int]:
    return [scope for group in circuit.groups for scope in [1 << group.column] * len(group)]


def _states(circuit: FlatGraph) -> tuple[list[Array], list[int]]:
    """Return values that stand for all of each column, and each leaf's support among them."""
    states = []
    supports = [0] * len(circuit.graph.leaves)
    shift = 0
    for groups in circuit.by_column:
        tables = [group for group, _ in groups if isinstance(group, Histograms)]
        # Where no leaf has a zero, the column cannot tell children apart.
        values = np.array([np.nan])
        if tables and not all(group.mass.all() for group in tables):
            values = np.unique(np.concatenate([group.grid.origin for group in tables]))
        for group, leaves in groups:
            positive = np.isnan(values) | np.isfinite(group.log_density(np.nan_to_num(values)))
            bits = np.packbits(positive, axis=1, bitorder="little")
            supports[leaves] = [int.from_bytes(row.tobytes(), "little") << shift for row in bits]
        states.append(values)
        shift += len(values)
    return states, supports


def _meet(circuit: FlatGraph, nodes: list[int], states: dict[int, Array]) -> bool:
    """Search depth first for a row under which both nodes are positive."""
    columns = list(states)
    sweep = Pass(circuit)
    pending = [(0, np.full(circuit.n_columns, np.nan))]
    while pending:
        n_fixed, row = pending.pop()
        if n_fixed == len(columns):
            return True
        column = columns[n_fixed]
        rows = np.tile(row, (len(states[column]), 1))
        rows[:, column] = states[column]
        for part in sweep.up(rows):
            possible = np.isfinite(sweep.values[nodes]).all(axis=0)
            pending += [(n_fixed + 1, candidate) for candidate in rows[part][possible]]
    return False


def _name(circuit: FlatGraph, unit: int) -> int:
    return int(circuit.names[circuit.graph.node_start[unit]])


def _lowest(bits: int) -> int:
    return (bits & -bits).bit_length() - 1
