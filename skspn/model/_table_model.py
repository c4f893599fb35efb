"""The model of one table, and the scores of its rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skspn._utils import COUNTS, Array, Result, Versioned, Weighting, count_threads, map_threads
from skspn._utils.constants import CHUNK_CELLS
from skspn.circuit import (
    BLOCK_ROWS,
    MIN_WEIGHT,
    Circuit,
    Conditions,
    Forest,
    log_evidence,
    naming_rows,
    pruned,
    require_possible,
    unmix,
)
from skspn.columns import Schema, Table
from skspn.learn import (
    N_FOLDS,
    Dataset,
    Folds,
    Moments,
    OutlyingRows,
    PairwiseMarginals,
    WeightClasses,
)
from skspn.rules import NO_RULES, MissingnessModel, Rules

# Rows times nodes: about half a millisecond, below which a thread costs more than it saves.
_THREAD_WORK = 2**19
# Draws from a forest's own leaves lie near the few rows of each. Once its nodes below so many rows
# are merged, distances to a sample hardly tell who was in the table, whatever its size.
_MERGED_ROWS = 130
_FEW_MERGED = 8  # a forest of so few such nodes is coarser than the graphs, and its odds are halved


@dataclass(frozen=True, eq=False)
class TableModel(Versioned):
    """A table's columns, a circuit over their encoded values, and what was kept of its rows.

    Attributes
    ----------
    n_rows : float
        The effective number of training rows; infinite for a circuit made by hand.
    pairs : PairwiseMarginals or None
        Coarse counts of those rows, against which intervals measure the circuit's own error.
    rules : Rules
        What realistic samples and imputations keep to. They change no score or probability.
    missingness : tuple of MissingnessModel, or None
        Where those rows lacked cells, if that is known.
    folds : Folds or None
        What deals rows to the folds, if each member of the circuit lacks one.
    weighting : Weighting
        How their weights were read.
    weight_classes : WeightClasses or None
        Where the heavy ones lay, if those were sampling weights.
    outlying : OutlyingRows or None
        Counts of the rows with outlying values, which have a component of the circuit.
    moments : Moments or None
        The correlations that realistic samples are to have.
    baseline : tuple of ndarray, or None
        The sums that `drift` holds those of new rows against.
    """

    schema: Schema
    circuit: Circuit
    n_rows: float
    pairs: PairwiseMarginals | None = None
    rules: Rules = NO_RULES
    missingness: tuple[MissingnessModel, ...] | None = None
    folds: Folds | None = None
    weighting: Weighting = COUNTS
    weight_classes: WeightClasses | None = None
    outlying: OutlyingRows | None = None
    moments: Moments | None = None
    baseline: tuple[Array, ...] | None = None

    @classmethod
    def of_circuit(cls, circuit: Circuit, names: Sequence[Hashable] | None) -> TableModel:
        """Return the model of a circuit made by hand, unless it is no distribution."""
        circuit.check_complete()
        circuit.check_decomposable()
        return cls(Schema.of_circuit(circuit, names), circuit, np.inf)

    @cached_property
    def misfit(self) -> float:
        """The variance of the circuit's error beyond sampling, for ``2 arcsin(sqrt(p))``."""
        if not self.pairs:
            return np.nan
        columns = self.schema.columns
        importance = np.ones(1)
        if self._by_weight:
            weights, squares = (
                self.pairs.of_circuit(c, columns).diagonal() for c in self._by_weight
            )
            importance = (squares + MIN_WEIGHT) / (weights + MIN_WEIGHT)
        return self.pairs.misfit(self.circuit, columns, importance)

    def importance(self, rows: Array, conditions: Conditions) -> Array:
        """Return the weight that is worth one row, among the training rows that are like each."""
        if not self._by_weight:
            return np.ones(len(rows))
        log_weights, log_squares = (log_evidence(c, rows, conditions) for c in self._by_weight)
        is_possible = np.isfinite(log_weights)
        return np.exp(np.subtract(log_squares, log_weights, np.zeros(len(rows)), where=is_possible))

    @cached_property
    def _by_weight(self) -> tuple[Circuit, Circuit] | None:
        return self.weight_classes.circuits(self.schema.columns) if self.weight_classes else None

    @cached_property
    def guarded(self) -> TableModel:
        """The model with its forest pruned, so that its draws give nobody away."""
        inlying = self.inlying_circuit
        min_share = _MERGED_ROWS / self.n_rows
        graph = inlying.components[0]
        forest = inlying.components[-1]
        if isinstance(forest, Forest) and forest is not graph and min_share:
            odds = inlying.weights / [1, 1 + _FEW_MERGED * min_share]
            inlying = Circuit([graph, pruned(forest, min_share)], odds / odds.sum())
        return replace(self, folds=None).joined(inlying, self.outlying)

    @cached_property
    def by_fold(self) -> list[TableModel]:
        """For each fold, the model of the members that lack it; without folds, itself alone."""
        if not self.folds:
            return [self]
        return [
            replace(self, folds=None).joined(inlying, self.outlying and self.outlying.without(fold))
            for fold, inlying in enumerate(unmix(self.inlying_circuit, N_FOLDS)[0])
        ]

    @property
    def inlying_circuit(self) -> Circuit:
        """The circuit without its component for outlying rows."""
        return self.outlying.removed_from(self.circuit) if self.outlying else self.circuit

    def joined(self, inlying: Circuit, outlying: OutlyingRows | None) -> TableModel:
        """Return the model with another circuit of the inlying rows, and counts of the others."""
        circuit = outlying.join(inlying, self.schema.columns) if outlying else inlying
        return replace(self, circuit=circuit, outlying=outlying)

    def judges(self, rows: Array, turn: int = 0) -> Iterator[tuple[TableModel, Array]]:
        """Yield each of `by_fold` with the positions of the encoded rows that it cannot know.

        With a `turn`, they are the rows whose repeat of that number it cannot know.
        """
        folds = np.zeros(len(rows), int)
        if self.folds:
            folds = (self.folds.of_rows(rows) + turn) % N_FOLDS
        for fold in np.unique(folds).tolist():
            yield self.by_fold[fold], np.flatnonzero(folds == fold)

    def dataset(self, table: Table, weights: Array) -> Dataset:
        """Return the distinct rows of a table that have a weight, in the user's unit."""
        kept = np.flatnonzero(weights)
        return dataset_of(
            self.schema, self.schema.encode(table[kept])[0], weights[kept], self.weighting
        )

    def log_density(
        self, table: Table, n_jobs: int | None = None, given: Sequence[int] = ()
    ) -> Array:
        """Return the log-probability of each row's observed cells, given those of some columns."""
        scores = np.empty(len(table))
        is_given = np.zeros(self.circuit.n_columns, bool)
        is_given[list(given)] = True
        self.schema.warn_of_new_labels(table)

        def score(part: slice) -> None:
            rows, adjustment = self.schema.encode(table[part])
            scores[part] = log_evidence(self.circuit, rows)
            if adjustment is not None:
                scores[part] += adjustment[:, ~is_given].sum(axis=1)
            if given:
                log_given = log_evidence(self.circuit, np.where(is_given, rows, np.nan))
                require_possible(log_given)
                scores[part] -= log_given

        self.for_chunks(score, len(table), n_jobs)
        return scores

    def for_chunks(
        self, work: Callable[[slice], Result], n_rows: int, n_jobs: int | None, size: int = 0
    ) -> list[Result]:
        """Call `work` on slices of the rows; by default whole blocks, shared among the threads."""
        size = size or self._chunk_size(n_rows, n_jobs)

        def run(first: int) -> Result:
            with naming_rows(range(first, n_rows)):
                return work(slice(first, min(first + size, n_rows)))

        return list(map_threads(run, range(0, n_rows, size), n_jobs))

    def _chunk_size(self, n_rows: int, n_jobs: int | None) -> int:
        if n_rows <= BLOCK_ROWS:
            return BLOCK_ROWS
        n_threads = min(count_threads(n_jobs), 1 + n_rows * self.circuit.n_nodes // _THREAD_WORK)
        n_cells = n_rows * self.circuit.n_columns
        n_chunks = n_threads * math.ceil(n_cells / CHUNK_CELLS / n_threads)
        return BLOCK_ROWS * math.ceil(n_rows / n_chunks / BLOCK_ROWS)


def dataset_of(schema: Schema, rows: Array, weights: Array, weighting: Weighting) -> Dataset:
    """Return the distinct ones of encoded rows, which have the user's positive weights."""
    weights = weighting.scaled(weights)
    return Dataset.of_rows(schema.columns, rows, weights, weighting.importance(weights))
