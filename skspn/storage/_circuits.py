"""Forms of circuits, with the checks that make them safe for the kernels."""

from typing import Any

import numpy as np

from skspn._typing import Array
from skspn.circuit._circuit import Circuit
from skspn.circuit._grid import Grid
from skspn.circuit._layout import Graph, starts
from skspn.circuit._leaves import Gaussians, Leaves, Poissons, Tables
from skspn.circuit._leaves._poisson import MAX_RATE
from skspn.circuit._region import Region
from skspn.circuit._validity import unit_scopes
from skspn.storage._checks import (
    array,
    indices,
    instance,
    instances,
    positives,
    range_starts,
    reals,
    require,
)
from skspn.storage._codec import Fields, Form, attributes

# Wide enough for parameters that were trained in single precision.
_SUM_TOLERANCE = 1e-4


def same_cells(one: Grid, other: Grid) -> bool:
    """Say whether a value falls in the same cell on both grids."""
    ours, theirs = one.cells, other.cells
    return np.array_equal([ours.lo, ours.hi], [theirs.lo, theirs.hi])


def _read_region(lo: Any, hi: Any, discrete: Any) -> Region:
    array("hi", hi, np.float64, len(array("lo", lo, np.float64, None)))
    require((lo <= hi).all() and (hi[:-1] < lo[1:]).all(), "pieces must be sorted and disjoint")
    return Region(lo, hi, bool(discrete))


def _read_grid(cells: Any, decay: Any, step: Any) -> Grid:
    require(len(instance("cells", cells, Region)), "it must have a cell")
    reals("decay", decay, len(cells))
    is_bounded = (np.isfinite(cells.lo) | (decay < 0)) & (np.isfinite(cells.hi) | (decay > 0))
    require(is_bounded, "an endless cell must decay")
    require(0 < step < np.inf, "step must be positive")
    return Grid(cells, decay, step)


def _read_gaussians(column: Any, mean: Any, std: Any) -> Gaussians:
    positives("std", std, len(reals("mean", mean, None)))
    return Gaussians(instance("column", column, int), mean, std)


def _read_poissons(column: Any, rate: Any) -> Poissons:
    require(positives("rate", rate, None) <= 2 * MAX_RATE, "rate must be in range")
    return Poissons(instance("column", column, int), rate)


def _read_tables(column: Any, grid: Any, mass: Any, tilt: Any) -> Tables:
    reals("mass", mass, None, len(instance("grid", grid, Grid)), least=0)
    require(np.abs(mass.sum(axis=1) - 1) < _SUM_TOLERANCE, "each leaf's mass must sum to one")
    if tilt is not None:
        require(np.abs(reals("tilt", tilt, *mass.shape)) <= 1, "tilt must be from -1 to 1")
    return Tables(instance("column", column, int), grid, mass, tilt)


def _write_leaves(*names: str) -> Any:
    return lambda group: {"column": int(group.column)} | attributes(*names)(group)


def _write_circuit(circuit: Circuit) -> Fields:
    graph = attributes(
        "is_sum", "node_start", "child_start", "children", "weights", "leaf_start", "leaves"
    )
    return graph(circuit._graph) | {"groups": list(circuit._groups), "names": circuit._names}


def _read_circuit(groups: Any, names: Any, **graph: Any) -> Circuit:
    n_columns = _check_groups(instances("groups", groups, Leaves))
    n_leaves = sum(map(len, groups))
    # Each node has a name, so this bounds what a wrong node_start could allocate.
    n_nodes = len(array("names", names, np.int64, None)) - n_leaves
    circuit = Circuit(_read_graph(n_nodes, n_leaves, **graph), groups, names)
    # A path's stack has one place for each column, and each column must get a leaf.
    circuit.check_complete()
    circuit.check_decomposable()
    require(unit_scopes(circuit)[-1] == 2**n_columns - 1, "the root must cover every column")
    return circuit


def _check_groups(groups: list[Leaves]) -> int:
    """Return the number of columns."""
    columns = {group.column for group in groups}
    require(groups and all(map(len, groups)), "no group of leaves may be empty")
    require(columns == set(range(len(columns))), "every column must have leaves")
    tables = [group for group in groups if isinstance(group, Tables)]
    grids = {group.column: group.grid for group in tables}
    shared = [same_cells(group.grid, grids[group.column]) for group in tables]
    require(shared, "the leaves of a column must share its grid")
    return len(columns)


def _read_graph(
    n_nodes: int,
    n_leaves: int,
    /,
    is_sum: Array,
    node_start: Array,
    child_start: Array,
    children: Array,
    weights: Array,
    leaf_start: Array,
    leaves: Array,
) -> Graph:
    n_units = len(array("is_sum", is_sum, np.bool_, None))
    sizes = np.diff(range_starts("node_start", node_start, n_nodes, n_units))
    n_children = np.diff(range_starts("child_start", child_start, len(children), n_units))
    n_folded = np.diff(range_starts("leaf_start", leaf_start, n_leaves, n_units))
    is_block = (sizes > 0) & (n_children > 0) & (n_children <= n_nodes) & (n_folded == 0)
    is_product = (sizes == 1) & (n_children + n_folded > 0)
    require(np.where(is_sum, is_block, is_product), "each unit must be sums or one product")
    indices("children", children, np.repeat(node_start[:-1], n_children))
    indices("leaves", leaves, n_leaves, n_leaves)
    require(np.bincount(leaves, minlength=n_leaves) == 1, "each leaf must have one product")

    weight_start = starts(is_sum * sizes * n_children)
    positives("weights", weights, int(weight_start[-1]))
    totals = np.add.reduceat(weights, starts(np.repeat(n_children, is_sum * sizes))[:-1])
    require(np.abs(totals - 1) < _SUM_TOLERANCE, "each sum's weights must sum to one")

    owner = np.empty_like(leaves)
    owner[leaves] = np.repeat(node_start[:-1], n_folded)
    return Graph(
        is_sum=is_sum,
        node_start=node_start,
        child_start=child_start,
        children=children,
        weight_start=weight_start,
        weights=weights,
        leaf_start=leaf_start,
        leaves=leaves,
        unit=np.repeat(np.arange(n_units, dtype=np.int64), sizes),
        owner=owner,
    )


FORMS = [
    Form("region", Region, attributes("lo", "hi", "discrete"), _read_region),
    Form("grid", Grid, attributes("cells", "decay", "step"), _read_grid, shared=True),
    Form("gaussians", Gaussians, _write_leaves("mean", "std"), _read_gaussians),
    Form("poissons", Poissons, _write_leaves("rate"), _read_poissons),
    Form("tables", Tables, _write_leaves("grid", "mass", "tilt"), _read_tables),
    Form("circuit", Circuit, _write_circuit, _read_circuit, shared=True),
]
