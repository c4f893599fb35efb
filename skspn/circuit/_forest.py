"""A forest of selective trees: the part of a circuit that is too large to pass through whole."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from skspn._utils import Array
from skspn._utils.constants import CHUNK_ROWS, CHUNK_VALUES, MAX_STEPS
from skspn.circuit._block import Block
from skspn.circuit._component import Binning, Component, LeafFlows, LeafUpdate
from skspn.circuit._graph import GraphCircuit
from skspn.circuit._grid import Grid
from skspn.circuit._interval_set import Conditions, IntervalSet, ramps
from skspn.circuit._layout import Assembler, frozen, pack_grids, starts
from skspn.circuit._leaves import Histograms, Leaves
from skspn.circuit._passes import BLOCK_ROWS
from skspn.circuit._router import count_flows, draw_cells, route, spread_flows, sum_uniforms
from skspn.circuit._routing import ForestArrays, Query
from skspn.circuit._views import ForestView, GridsView

# Rows that know so small a share of the columns reach so many products that matrix products over
# all of them are quicker than routing. Their few factors cannot underflow.
_FEW_KNOWN, _MAX_KNOWN, _MATRIX_ROWS = 1 / 3, 8, 64
_MAX_WRITTEN_CELLS = 100_000_000  # masses that are written out: 1.6 GB with their slopes
_NEGLIGIBLE = -200  # the logarithm of a term beside the largest; `exp` is slow near underflow
# An update may teach a value that was all but impossible, and must leave none impossible.
_MAX_UPDATE, _LEAST_CELL = 1e4, 1e-9


@dataclass(frozen=True, eq=False)
class Forest(Component):
    """Sums, products and leaves like any others, stored so that a row costs only its path.

    Attributes
    ----------
    marginals : sequence of Histograms
        One leaf for each column, positive in every cell. It shapes the uniforms of `trees`.
    member_marginals : sequence of such sequences
        Those of the forests that were joined, so that none learns from the others' rows.
    """

    trees: ForestArrays
    marginals: Sequence[Histograms]
    member_marginals: Sequence[Sequence[Histograms]] = ()

    block_rows = BLOCK_ROWS

    def leaves_of(self, j: int) -> list[Leaves]:
        """Return a leaf for each cell: the marginal within that cell."""
        marginal = self.marginals[j]
        n_cells = len(self.marginals[j].grid)
        return [replace(marginal[np.zeros(n_cells, np.intp)], mass=np.eye(n_cells))]

    def log_evidence(self, rows: Array, conditions: Conditions) -> Array:
        return self.posteriors(rows, conditions, columns=())[0]

    def _quick_cell_terms(self, rows: Array) -> Array:
        terms = np.full((3, *rows.shape), np.nan)
        columns = range(self.n_columns)
        terms[0] = self.log_evidence(rows, {})[:, None]
        _, flows = self.posteriors(np.full((1, self.n_columns), np.nan), {}, columns)
        for j, marginal in enumerate(self.marginals):
            terms[2, :, j] = replace(marginal, mass=flows(j)).log_density(rows[:, j])[0]
        return terms

    def posteriors(
        self, rows: Array, conditions: Conditions, columns: Sequence[int]
    ) -> tuple[Array, LeafFlows]:
        cells, log_marginals = self._read(rows, conditions)
        query = self._query(conditions)
        steps = np.zeros((len(rows), self.offset[-1] if len(columns) else 0))
        known = np.flatnonzero((cells >= 0).any(axis=0) | query.is_confined).tolist()
        is_broad = len(known) <= min(_FEW_KNOWN * self.n_columns, _MAX_KNOWN) and len(rows) > 1
        if is_broad and not query.is_confined[list(columns)].any():
            log_ratios = self._through_all_products(query, cells, known, columns, steps)
        else:
            log_ratios, _ = route(self._view, query, cells, np.array(columns, np.int64), steps)
        return log_marginals + log_ratios, partial(self._cell_flows, cells, conditions, steps)

    def votes(self, rows: Array, j: int) -> Array:
        """Return the mean over the trees of each one's probability of column j's cells.

        The rows lack that column. Unlike in `posteriors`, a tree counts the same however probable
        it finds the rest of the row.
        """
        cells = self._read(rows, {})[0]
        query = self._query({})
        trees = frozen(self.trees)
        steps = np.zeros((len(rows), self.offset[j + 1]))
        wanted = np.array([j], np.int64)
        for t in range(self.n_trees):
            tree = ForestView(trees._replace(roots=trees.roots[t : t + 1]))
            route(tree, query, cells, wanted, steps)
        heights = np.maximum(np.cumsum(steps[:, self.offset[j] : -1], axis=1), 0)
        return heights * self.marginals[j].mass / self.n_trees

    def tree_means(self, rows: Array, j: int, values: Array) -> tuple[Array, Array]:
        """Return each tree's log-term of each row, and its mean of the `values` of j's cells.

        This beats routing where the rows have many holes and few distinct cells.
        """
        cells, log_marginals = self._read(rows, {})
        marks = []
        ratios = []
        for k, cell in enumerate(cells.T):
            distinct = np.unique(cell[cell >= 0])
            is_past = np.arange(len(self.marginals[k].grid) + 1)[:, None] > distinct
            marks.append(cell == distinct[:, None])
            ratios.append(self._sum_uniforms(k, 1.0 * is_past))
        has_factor = np.vstack([np.ones(len(rows)), *marks])
        log_factors = np.log(np.column_stack([self.trees.weights, *ratios]) + np.finfo(float).tiny)
        masses = self.marginals[j].mass.T * np.c_[np.ones(len(values)), values]
        of_products = self._sum_uniforms(j, np.cumsum(np.pad(masses, [(1, 0), (0, 0)]), axis=0))
        peaks, sums = [], []
        for is_in_tree in self._tree_of == np.arange(self.n_trees)[:, None]:
            terms = log_factors[is_in_tree] @ has_factor
            peaks.append(terms.max(axis=0))
            terms -= peaks[-1]
            np.exp(terms.clip(_NEGLIGIBLE, 0, out=terms), out=terms)
            sums.append(terms.T @ of_products[is_in_tree])
        totals, moments = np.split(np.array(sums), [1], axis=2)
        return log_marginals + peaks + np.log(totals[..., 0]), moments / totals

    def draw(
        self, rows: Array, keys: Array, conditions: Conditions, preferred: Conditions
    ) -> Array:
        both = {
            j: conditions[j] & values if j in conditions else values
            for j, values in preferred.items()
        }
        within = self._query({**conditions, **both}).allowed
        return draw_cells(
            self._view, self._query(conditions), within, self._read(rows, {})[0], keys
        )

    def most_probable(self, rows: Array) -> tuple[Array, Array]:
        cells, log_marginals = self._read(rows, {})
        modes, log_peaks = self._modes
        query = self._query({})._replace(log_peaks=log_peaks)
        log_ratios, best = route(self._view, query, cells, np.empty(0, np.int64), np.empty((0, 0)))
        return log_marginals + log_ratios, modes[best]

    def condition_factor(self, j: int, allowed: IntervalSet) -> tuple[float, Array]:
        below = np.append(0, np.cumsum(self._cell_shares(j, allowed)))
        ratios = self._sum_uniforms(j, below[:, None]).ravel()
        peak = ratios.max(initial=1)
        return float(self.marginals[j].log_mass(allowed)[0]) + math.log(peak), ratios / peak

    def bin_factors(self, j: int, grid: Grid, bin_of: Array) -> Array:
        in_bins = self.marginals[j].mass.T * (bin_of[:, None] == np.arange(bin_of.max() + 1))
        return self._sum_uniforms(j, np.cumsum(np.pad(in_bins, [(1, 0), (0, 0)]), axis=0)).T

    def evaluate(self, factors: Array) -> Array:
        return factors @ self.trees.weights

    def pair_probabilities(self, binning: Binning) -> Array:
        shares = np.vstack([self.bin_factors(j, *binned) for j, binned in binning.items()])
        return pairs_of_products(shares.T, self.trees.weights)

    def statistics(self, rows: Array, weights: Array, start: Forest) -> list[Array]:
        """Return the expected rows of each product and uniform, and the rows in each cell."""
        chunks = np.split(rows, range(CHUNK_ROWS, len(rows), CHUNK_ROWS))
        cells = np.vstack([self._read(chunk, {})[0] for chunk in chunks])
        weights = np.asarray(weights, float)
        flows = count_flows(self._view, self._query({}), cells, weights, self._tree_of)
        sizes = np.diff(self.offset)
        counts = [np.bincount(x + 1, weights, size + 1)[1:] for x, size in zip(cells.T, sizes)]
        return [*flows, np.concatenate(counts)]

    def expected_statistics(self, n_rows: float, observed: Array) -> list[Array]:
        shares = self.trees.weights / np.bincount(self._tree_of, self.trees.weights)[self._tree_of]
        return self._imagined(n_rows * shares, observed)

    def refit(self, statistics: list[Array], alpha: float, update: LeafUpdate) -> Forest:
        prior = self._imagined(np.full(len(self.trees.weights), alpha), np.ones(self.n_columns))
        products, uniforms, cells = map(np.add, statistics, prior)
        before, now = (np.bincount(self._tree_of, mass) for mass in (self.trees.weights, products))
        weights = products * (before / now)[self._tree_of]
        n_uniforms = np.diff(self.trees.start[:: len(self.marginals)])
        share = np.maximum(uniforms / np.repeat(products, n_uniforms), np.finfo(np.float32).tiny)
        trees = self.trees._replace(weights=weights, share=share.astype(np.float32))
        targets = []
        for counts, marginal in zip(np.split(cells, self.offset[1:-1]), self.marginals):
            floor = np.minimum(marginal.mass[0], _LEAST_CELL) * counts.sum()
            counts = np.maximum(counts[:-1], floor)
            targets.append(counts / counts.sum())
        return replace(self, trees=trees).calibrated(targets, _MAX_UPDATE)

    def calibrated(self, targets: Sequence[Array], most: float) -> Forest:
        """Reshape the uniforms, so that each column's observed cells have the `targets` masses.

        Spreading values over ranges piles mass in the middle of a column. This undoes it by
        iterative proportional fitting, which takes no cell further than `most` times its target.
        """
        n_uniforms = np.diff(self.trees.start[:: len(self.marginals)])
        observed = np.repeat(self.trees.weights, n_uniforms) * self.trees.share
        shapes = []
        for j, (marginal, target) in enumerate(zip(self.marginals, targets)):
            shape = target
            first, last, mass = self._ranges(j, observed)
            for _ in range(MAX_STEPS):
                heights = _heights(shape, first, last, mass / mass.sum())
                shape = target / np.clip(heights, 1 / most, most)
                shape /= shape.sum()
            shapes.append(replace(marginal, mass=shape[None]))
        return replace(self, marginals=shapes)

    @classmethod
    def join(cls, members: Sequence[Forest], weights: Array) -> Forest:
        """Lay the trees end to end, over the mean of the members' marginals."""
        of_members = [member.marginals for member in members]
        marginals = [
            replace(alike[0], mass=np.mean([m.mass for m in alike], axis=0))
            for alike in zip(*of_members)
        ]
        return cls(join_trees([member.trees for member in members], weights), marginals, of_members)

    def split(self, n_parts: int) -> list[tuple[Forest, float]]:
        parts = np.array_split(np.arange(self.n_trees), n_parts)
        weights = self.trees.weights
        return [
            (Forest(self._subset(part), marginals), weights[np.isin(self._tree_of, part)].sum())
            for part, marginals in zip(parts, self.member_marginals, strict=True)
        ]

    def _subset(self, chosen: Array) -> ForestArrays:
        """Return the trees with these numbers."""
        trees = self.trees
        has_product = np.isin(self._tree_of, chosen)
        has_node = np.isin(trees.tree_of_nodes(), chosen)
        n_uniforms = np.diff(trees.start)
        has_leaf = np.repeat(has_product, self.n_columns)
        has_uniform = np.repeat(has_leaf, n_uniforms)
        child = trees.child[has_node]
        is_end = trees.column[has_node] < 0
        node_number = np.cumsum(has_node) - 1
        child[is_end] = (np.cumsum(has_product) - 1)[child[is_end]]
        child[~is_end] = node_number[child[~is_end]]
        return ForestArrays._make(
            [
                node_number[trees.roots[np.sort(chosen)]],
                *(of_nodes[has_node] for of_nodes in (trees.column, trees.low, trees.high)),
                child,
                trees.weights[has_product] / trees.weights[has_product].sum(),
                starts(n_uniforms[has_leaf]).astype(np.int32),
                *(
                    of_uniforms[has_uniform]
                    for of_uniforms in (trees.first, trees.last, trees.share)
                ),
            ]
        )

    def count_terms(self) -> float:
        return len(self.trees.weights) * self.offset[-1]

    def find_fault(self, rule: str) -> str | None:
        # A tree keeps every rule by construction, and is positive everywhere.
        is_mixed = rule == "selective" and self.n_trees > 1
        return "The root is not selective: its children overlap." if is_mixed else None

    def _dense_leaves(self, j: int, products: slice = slice(None)) -> Histograms:
        trees = self.trees
        marginal = self.marginals[j]
        uniform, row = self._uniforms(j, products)
        n_leaves = row[-1] + 1
        first = trees.first[uniform].astype(np.int64)
        last = trees.last[uniform].astype(np.int64)
        below = np.append(0, np.cumsum(marginal.mass))
        widths = last - first + 1
        heights = np.repeat(self._shares[uniform] / (below[last + 1] - below[first]), widths)
        at = np.repeat(row * len(marginal.grid) + first, widths) + ramps(widths)
        ratio = np.bincount(at, heights, n_leaves * len(marginal.grid)).reshape(n_leaves, -1)
        return replace(marginal[np.zeros(n_leaves, np.intp)], mass=ratio * marginal.mass)

    def written_out(self) -> GraphCircuit:
        trees = self.trees
        columns = np.arange(len(self.marginals))
        if (size := self.count_terms()) > _MAX_WRITTEN_CELLS:
            raise ValueError(
                f"This forest's leaves have {size:,} masses, and at most {_MAX_WRITTEN_CELLS:,} "
                "are written out node by node. Lower n_estimators, or raise min_samples_leaf."
            )
        units = Assembler()
        number = np.empty(len(trees.column), int)
        weight = np.empty(len(trees.column))
        for node in reversed(range(len(number))):
            first = trees.child[node]
            if trees.column[node] < 0:
                number[node] = units.product((), columns * len(trees.weights) + first)
                weight[node] = trees.weights[first]
            else:
                children = slice(first, first + 2)
                number[node] = units.sums(number[children], weight[None, children])[0]
                weight[node] = weight[children].sum()
        if self.n_trees > 1:
            units.sums(number[trees.roots], weight[None, trees.roots])
        return GraphCircuit(units.graph(), [self._dense_leaves(j) for j in columns.tolist()])

    @property
    def n_trees(self) -> int:
        """The number of trees."""
        return len(self.trees.roots)

    @property
    def n_columns(self) -> int:  # type: ignore[override]
        return len(self.marginals)

    @property
    def n_nodes(self) -> int:  # type: ignore[override]
        return len(self.trees.column) + len(self.trees.start) - 1 + (self.n_trees > 1)

    @property
    def n_factors(self) -> int:  # type: ignore[override]
        return len(self.trees.weights)

    @property
    def n_edges(self) -> int:  # type: ignore[override]
        return self.n_nodes - 1

    @cached_property
    def depth(self) -> int:  # type: ignore[override]
        nodes = self.trees.roots
        depth = 1 + (self.n_trees > 1)
        while len(sums := nodes[self.trees.column[nodes] >= 0]):
            nodes = np.append(self.trees.child[sums], self.trees.child[sums] + 1)
            depth = depth + 1
        return depth

    @cached_property
    def offset(self) -> Array:
        """Where each column's cells begin among all. Each column has one spare at its end."""
        return starts([len(marginal.grid) + 1 for marginal in self.marginals])

    def _through_all_products(
        self, query: Query, cells: Array, known: list[int], wanted: Sequence[int], steps: Array
    ) -> Array:
        """Do what `route` does, by multiplying the factors of the `known` columns."""
        ratios = np.empty(len(cells))
        for first in range(0, len(cells), _MATRIX_ROWS):
            part = slice(first, first + _MATRIX_ROWS)
            terms = np.repeat(self.trees.weights[:, None], len(cells[part]), axis=1)
            for j in known:
                allowed = query.allowed[self._span(j), None]
                cell = cells[part, j]
                is_past = np.arange(len(allowed))[:, None] > cell
                terms *= self._sum_uniforms(j, np.where(cell < 0, allowed, is_past))
            ratios[part] = terms.sum(axis=0)
            terms /= np.where(ratios[part] > 0, ratios[part], 1)
            for j in wanted:
                found = spread_flows(
                    self._view, j, self.n_columns, terms, self._below[self._span(j)]
                )
                steps[part, self._span(j)] = found.T
        with np.errstate(divide="ignore"):
            return np.log(ratios)

    def _cell_flows(self, cells: Array, conditions: Conditions, steps: Array, j: int) -> Array:
        heights = np.maximum(np.cumsum(steps[:, self._span(j)], axis=1)[:, :-1], 0)
        is_seen = cells[:, j, None] == np.arange(heights.shape[1])
        return np.where(
            cells[:, j, None] < 0, heights * self._cell_shares(j, conditions.get(j)), is_seen
        )

    def _sum_uniforms(self, j: int, below: Array) -> Array:
        below = np.ascontiguousarray(below)
        return sum_uniforms(self._view, j, self.n_columns, below, self._below[self._span(j)])

    def _span(self, j: int) -> slice:
        return slice(self.offset[j], self.offset[j + 1])

    def _imagined(self, products: Array, observed: Array) -> list[Array]:
        """Return the statistics of so many of its own rows in each product."""
        uniforms = self._shares * np.repeat(np.outer(products, observed), np.diff(self.trees.start))
        cells = [
            np.append(marginal.mass[0] * _heights(marginal.mass[0], *self._ranges(j, uniforms)), 0)
            for j, marginal in enumerate(self.marginals)
        ]
        return [products, uniforms, np.concatenate(cells) / self.n_trees]

    def _uniforms(self, j: int, products: slice) -> tuple[Array, Array]:
        """Return the uniforms of some products' leaves for one column, and the product of each."""
        leaf = np.arange(len(self.trees.weights))[products] * len(self.marginals) + j
        start = self.trees.start[leaf].astype(np.int64)
        sizes = self.trees.start[leaf + 1] - start
        return np.repeat(start, sizes) + ramps(sizes), np.repeat(np.arange(len(leaf)), sizes)

    def _read(self, rows: Array, conditions: Conditions) -> tuple[Array, Array]:
        """Return the cells, -1 where missing, and the log-density under independent marginals."""
        block = Block(self._grids_view, len(rows))
        observed = ~np.isnan(rows)
        block.load(np.asarray(rows, np.float64))
        log_density = (np.log(block.marginal) + block.log_shape).sum(axis=0)
        # A value off the grid has no density already, so any cell will do for it.
        nearest = np.minimum(np.transpose(block.cell), np.diff(self.offset) - 2)
        cells = np.ascontiguousarray(np.where(observed, nearest, -1))
        for j, allowed in conditions.items():
            log_density[~observed[:, j]] += self.marginals[j].log_mass(allowed)[0]
        return cells, log_density

    def _query(self, conditions: Conditions) -> Query:
        allowed = self._below.copy()
        is_confined = np.zeros(len(self.marginals), bool)
        for j, condition in conditions.items():
            allowed[self.offset[j] + 1 : self.offset[j + 1]] = np.cumsum(
                self._cell_shares(j, condition)
            )
            is_confined[j] = True
        return Query(self.offset, self._below, allowed, is_confined, np.empty((0, 0)))

    def _cell_shares(self, j: int, allowed: IntervalSet | None) -> Array:
        marginal = self.marginals[j]
        if allowed is None:
            return marginal.mass[0]
        parts, shares = marginal.shares(allowed)
        return np.bincount(marginal.grid.cells.locate(parts.lo), shares[0], len(marginal.grid))

    def _ranges(self, j: int, masses: Array) -> tuple[Array, Array, Array]:
        """Return the distinct ranges of a column's uniforms, and the total of `masses` in each."""
        trees = self.trees
        n_cells = len(self.marginals[j].grid)
        uniform, _ = self._uniforms(j, slice(None))
        keys = trees.first[uniform].astype(np.int64) * n_cells + trees.last[uniform]
        totals = np.bincount(keys, masses[uniform])
        return *np.divmod(np.flatnonzero(totals), n_cells), totals[totals > 0]

    @cached_property
    def _shares(self) -> Array:
        """Each uniform's mass within its leaf."""
        share = self.trees.share.astype(float)
        start = self.trees.start
        return share / np.repeat(np.add.reduceat(share, start[:-1]), np.diff(start))

    @cached_property
    def _view(self) -> ForestView:
        return ForestView(frozen(self.trees))

    @cached_property
    def _grids_view(self) -> GridsView:
        return GridsView(
            pack_grids(dict(enumerate(self.marginals)), np.zeros(self.n_columns, bool))
        )

    @cached_property
    def _below(self) -> Array:
        return np.concatenate(
            [np.append(0, np.cumsum(marginal.mass)) for marginal in self.marginals]
        )

    @cached_property
    def _tree_of(self) -> Array:
        """Each product's tree."""
        is_end = self.trees.column < 0
        tree_of = np.empty(len(self.trees.weights), int)
        tree_of[self.trees.child[is_end]] = self.trees.tree_of_nodes()[is_end]
        return tree_of

    @cached_property
    def _modes(self) -> Array:
        """Each leaf's most likely value, and the log-density there: (2, n_products, n_columns)."""
        modes = np.empty((2, len(self.trees.weights), len(self.marginals)))
        for j, marginal in enumerate(self.marginals):
            size = CHUNK_VALUES // len(marginal.grid)
            for first in range(0, modes.shape[1], size):
                products = slice(first, first + size)
                modes[:, products, j] = self._dense_leaves(j, products).mode()
        return modes


def _heights(shape: Array, first: Array, last: Array, mass: Array) -> Array:
    """Return the ratio to `shape` of a mixture of its ranges."""
    below = np.append(0, np.cumsum(shape))
    size = len(shape) + 1
    heights = mass / (below[last + 1] - below[first])
    steps = np.bincount(first, heights, size) - np.bincount(last + 1, heights, size)
    return np.maximum(np.cumsum(steps[:-1]), 0)


def pairs_of_products(shares: Array, weights: Array) -> Array:
    """Return `pair_probabilities`, from each product's probability of each bin."""
    scaled = shares * np.sqrt(weights)[:, None]
    tables = scaled.T @ scaled
    np.fill_diagonal(tables, weights @ shares)
    return tables


def join_trees(all_trees: Sequence[ForestArrays], shares: Array) -> ForestArrays:
    """Lay trees end to end, with these shares of the weight."""
    shifted, n_nodes, n_products, n_uniforms = [], 0, 0, 0
    for trees, share in zip(all_trees, shares):
        child = trees.child + np.where(trees.column < 0, n_products, n_nodes).astype(np.int32)
        weights = trees.weights / trees.weights.sum() * share
        start = trees.start[n_nodes > 0 :] + np.int32(n_uniforms)
        shifted.append(
            trees._replace(roots=trees.roots + n_nodes, child=child, weights=weights, start=start)
        )
        n_nodes = n_nodes + len(child)
        n_products = n_products + len(weights)
        n_uniforms += len(trees.share)
    return ForestArrays(*map(np.concatenate, zip(*shifted)))
