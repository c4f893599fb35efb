"""ACT embeddings: the log-values of nodes of the max-product circuit."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skspn._utils import Array
from skspn.autoencoding._choices import standardise
from skspn.autoencoding._embedding import Embedding
from skspn.circuit import Circuit, Histograms, Leaves, Pass, ramps, sample_rows, starts

# Stands for the logarithm of zero, which no predictor takes. It is that of the least double.
_IMPOSSIBLE = -744.44
_N_REFERENCE_ROWS = 512
# The components' total variance, at most. More makes an unscaled linear model slow to converge.
_TOTAL_VARIANCE = 20.0


class Members(NamedTuple):
    """The nodes of each component: component ``k`` has ``nodes[start[k]:start[k + 1]]``."""

    nodes: Array
    start: Array


class Activations(Embedding):
    """``(activation - offset) / scale`` for some nodes, or for the mean of each scope's nodes.

    Everything is worked out on first use, so that a fit that never transforms pays nothing. The
    offsets and scales come from the circuit's own samples, and so do not depend on any rows.
    """

    # A later release might choose differently, and a model trained on them would then be wrong.
    _stored_caches = ("scaling", "_members")

    def __init__(
        self,
        circuit: Circuit,
        which: str | Sequence[int] = "inner",
        max_features: int | None = None,
        read_leaves: bool = False,
    ) -> None:
        super().__init__(circuit)
        self.which, self.max_features, self.read_leaves = which, max_features, read_leaves

    @property
    def owners(self) -> Array:
        return self._members.nodes[self._members.start[:-1]]

    @property
    def names(self) -> list[str]:
        return [f"{kind}{name}" for kind, name in zip(self.kinds, self.circuit.names[self.owners])]

    @property
    def kinds(self) -> Array:
        """The kind of each component's node."""
        is_pooled = self.which == "scope"
        return np.full(self.width, "scope") if is_pooled else self.nodes.kind[self.owners]

    @property
    def details(self) -> dict[str, Array]:
        return {"kind": self.kinds, "offset": self.scaling[0], "scale": self.scaling[1]}

    @property
    def spread(self) -> float:
        """A component's standard deviation, at most."""
        return min(_TOTAL_VARIANCE / self.width, 1) ** 0.5

    @cached_property
    def scaling(self) -> Array:
        """The offset and the scale of each component."""
        nothing = np.full((1, self.circuit.n_columns), np.nan)
        rng = np.random.default_rng(0)
        rows = sample_rows(Circuit([self.circuit]), nothing, _N_REFERENCE_ROWS, rng)
        plain = np.empty((self.width, len(rows)))
        self._write(rows, np.repeat([[0.0], [1.0]], self.width, axis=1), plain, 0)
        # A difference of less than a nat is not blown up.
        spread = np.sqrt(1 + plain.var(axis=1)) / self.spread
        return np.array([plain.mean(axis=1), spread])

    def subset(self, chosen: Array, scaling: Array) -> "Activations":
        """Return some of the components, with these offsets and scales."""
        nodes, start = self._members
        sizes = np.diff(start)[chosen]
        members = Members(nodes[np.repeat(start[chosen], sizes) + ramps(sizes)], starts(sizes))
        part = Activations(self.source, self.which)
        vars(part).update(nodes=self.nodes, _members=members, scaling=scaling)
        return part

    def __call__(self, rows: Array) -> Array:
        """Return the components of encoded rows."""
        out = np.empty((self.width, len(rows)))
        if self.width:
            self.encode(rows, out, 0)
        return out.T

    def encode(self, rows: Array, out: Array, first: int) -> None:
        self._write(rows, self.scaling, out, first)

    def _write(self, rows: Array, scaling: Array, out: Array, first: int) -> None:
        for part, values, picked in self._activations(rows):
            standardise(values, picked, scaling, _IMPOSSIBLE, out[:, first + part.start :])

    def _activations(self, rows: Array) -> Iterator[tuple[slice, Array, Array]]:
        """Yield each block of rows, some activations, and where each component is among them."""
        (nodes, start), n_inner = self._members, self.nodes.n_inner
        sweep = Pass(self.circuit, maximise=True)
        leaves = self._leaf_members
        for part in sweep.up(rows):
            if not leaves and self.which != "scope":
                yield part, sweep.values, nodes
                continue
            values = sweep.values[np.minimum(nodes, n_inner - 1)]
            for group, position, peaks in leaves:
                x = rows[part, group.column]
                values[position] = np.where(np.isnan(x), peaks, group.log_density(np.nan_to_num(x)))
            if self.which == "scope":
                values = np.logaddexp.reduceat(values, start[:-1]) - np.log(np.diff(start))[:, None]
            yield part, values, np.arange(self.width)

    def _decode_block(self, embedded: Array) -> Array:
        codes, known, _ = self._choices(embedded)
        chosen = self._induced_leaves(codes)
        if self.read_leaves:
            return self._read_leaves(chosen, known)
        return self.circuit.modes[0][chosen]

    def _expect_block(self, embedded: Array, is_label: Array) -> Array:
        codes, _, is_known = self._choices(embedded)
        return self._means(codes, np.zeros_like(is_known), is_known, is_label)

    def _choices(self, embedded: Array) -> tuple[Array, Array, Array]:
        """Return a code for every sum, the members' activations, and which nodes they tell of."""
        (nodes, start), n_inner = self._members, self.nodes.n_inner
        offset, scale = self.scaling
        known = (embedded * scale + offset).T
        known[np.abs(known - _IMPOSSIBLE) < 1e-7] = -np.inf
        known = np.repeat(known, np.diff(start), axis=0)
        if self.which == "scope":  # says how well the scope's sums fit, but not through which child
            known[~self.nodes.is_sum[nodes]] = np.nan
        given = np.full((n_inner, len(embedded)), np.nan)
        gaps = np.zeros((n_inner, len(embedded)))
        given[nodes[nodes < n_inner]] = known[nodes < n_inner]
        for _, position, peaks in self._leaf_members:
            owners = self.circuit.graph.owner[nodes[position] - n_inner]
            gaps[owners] += np.where(np.isnan(known[position]), 0, known[position] - peaks)
        codes = self._completed(len(embedded), given=given, leaf_gaps=gaps)
        return codes, known, ~np.isnan(given) | (gaps != 0)

    def _read_leaves(self, chosen: Array, known: Array) -> Array:
        """Take the discrete value whose log-mass is nearest to the chosen leaf's activation."""
        rows = self.circuit.modes[0][chosen]
        graph = self.circuit.graph
        n_inner = self.nodes.n_inner
        position = np.full(len(self.nodes.is_sum), -1)
        position[self._members.nodes] = np.arange(len(known))
        position = np.where(self.nodes.is_real[n_inner:], position[n_inner:], position[graph.owner])
        activation = np.vstack([known, np.full(len(rows), np.nan)])[
            position[chosen], np.arange(len(rows))[:, None]
        ]
        for j, groups in enumerate(self.circuit.by_column):
            for group, leaves in groups:
                if isinstance(group, Histograms) and group.discrete:
                    mine = (leaves.start <= chosen[:, j]) & (chosen[:, j] < leaves.stop)
                    mine &= np.isfinite(activation[:, j])
                    x = np.floor(group.grid.origin)
                    log_mass = group.log_density(x)[chosen[mine, j] - leaves.start]
                    rows[mine, j] = x[np.abs(log_mass - activation[mine, j, None]).argmin(axis=1)]
        return rows

    @cached_property
    def _members(self) -> Members:
        nodes = self.nodes
        chosen = np.flatnonzero(self._is_wanted() & nodes.is_real)
        chosen = np.append(chosen[chosen < nodes.n_inner][::-1], chosen[chosen >= nodes.n_inner])
        chosen = chosen if len(chosen) else np.array([nodes.root])
        if self.which != "scope":
            if self.max_features is not None:
                chosen = chosen[nodes.ranked(chosen, nodes.parent_reach)[: self.max_features]]
            return Members(chosen, np.arange(len(chosen) + 1))
        # Scopes go in the order of their most important nodes, each of which leads its scope.
        chosen = chosen[nodes.ranked(chosen, nodes.reach)]
        _, leader, scope = np.unique(nodes.scope[chosen], return_index=True, return_inverse=True)
        start = starts(np.bincount(scope)[np.argsort(leader)][: self.max_features])
        return Members(chosen[np.argsort(leader[scope], kind="stable")][: start[-1]], start)

    def _is_wanted(self) -> Array:
        nodes = self.nodes
        if not isinstance(self.which, str):
            return (self.which[0] <= nodes.scope_size) & (nodes.scope_size <= self.which[1])
        if self.which == "inner":  # a sum cannot be decoded without all its children
            return ~nodes.is_leaf | nodes.is_under_sum
        return nodes.kind == self.which if self.which in ("sum", "product") else nodes.is_real

    @property
    def _leaf_members(self) -> list[tuple[Leaves, Array, Array]]:
        """The members that are folded leaves: as groups, with their positions and peaks."""
        leaf = self._members.nodes - self.nodes.n_inner
        order = np.argsort(leaf)[np.count_nonzero(leaf < 0) :]
        first = self.circuit.group_start
        positions = np.split(order, np.searchsorted(leaf[order], first[1:-1])) if len(order) else []
        return [
            (group[leaf[at] - start], at, self.circuit.modes[1][leaf[at], None])
            for group, start, at in zip(self.circuit.groups, first, positions)
            if len(at)
        ]
