"""How ordinary each row is, on one scale whatever cells it lacks."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from skspn._utils import (
    Array,
    Versioned,
    map_threads,
    single_threaded_blas,
    spawn,
    systematic_sample,
)
from skspn._utils.constants import CHUNK_CELLS, LARGE_SAMPLE, SMALL_SAMPLE
from skspn.circuit import Circuit, cell_log_densities, log_evidence, naming_rows, sample_rows
from skspn.columns import Table
from skspn.learn import Dataset, split_rows
from skspn.model._patterns import PatternQuantiles
from skspn.model._student import StudentMixture, fit_mixtures
from skspn.model._table_model import TableModel

# Training rows are scored with holes at least so often in all, and more on a narrow table.
_MIN_TRIALS = 6000
_TRIALS_A_ROW = 40  # more would teach nothing new about a small table
_EXPLAINED_ROWS = 500  # enough for the mean and the variance of each cell's log-density
# Where columns move together, circuits give ordinary rows a long tail that would drown the
# mixtures' evidence. So they are weighed down until their deepest rows reach only a little further
# than the mixtures' odd ones: far enough to flag a remote cluster that a mixture has learned.
_CIRCUIT_TAIL, _MIXTURE_TAIL, _REACH = 0.005, 0.02, 1.5
_MIN_CIRCUIT_WEIGHT, _MAX_CIRCUIT_WEIGHT = 1e-3, 0.5


@dataclass(frozen=True, eq=False)
class RowScorer(Versioned):
    """Scores rows by their log-density under `model`.

    Attributes
    ----------
    is_fair : bool
        Whether a row is scored only by the circuits that lack its fold.
    mixtures : tuple of tuples of StudentMixture
        For each fold, a second model of the other folds' numbers, if there is one.
    circuit_weight : float
        The numbers' log-density is then a weighted mean of the two models'. That of the labels,
        given the numbers, is the circuit's alone.
    quantiles : PatternQuantiles or None
        What moves the scores of rows with holes.
    """

    model: TableModel
    is_fair: bool = False
    mixtures: tuple[tuple[StudentMixture, ...], ...] = ()
    circuit_weight: float = 1.0
    quantiles: PatternQuantiles | None = None

    def with_mixtures(
        self, data: Dataset, rng: np.random.Generator, n_jobs: int | None
    ) -> RowScorer:
        """Add the second model, if the rows fill the folds."""
        splits = split_rows(data, self.model.folds, rng)
        if len(splits) == 1:
            return self
        tasks = [(split.train, spawn(rng)) for split in splits]
        with single_threaded_blas():
            mixtures = tuple(map_threads(lambda task: fit_mixtures(*task), tasks, n_jobs))
        if not all(mixtures):  # rows of a tiny fold would not compare with the others
            return self
        scorer = replace(self, mixtures=mixtures)
        rows = _draw(data.values.T, data.weights, SMALL_SAMPLE, rng)
        return replace(scorer, circuit_weight=scorer._balanced_weight(rows, rng))

    def calibrated(
        self, table: Table, weights: Array, rng: np.random.Generator, n_jobs: int | None
    ) -> RowScorer:
        """Learn what ordinary rows score when they lack cells, from few to nearly all."""
        n_trials = max(CHUNK_CELLS // len(table.names), _MIN_TRIALS)
        n_trials = min(n_trials, LARGE_SAMPLE, _TRIALS_A_ROW * math.ceil(weights.sum().round(3)))
        rows = _draw(self.model.schema.encode(table)[0], weights, n_trials, rng)
        folds = self._folds(rows)  # hiding a cell does not make a row unknown to other folds

        def score(rows: Array) -> Array:
            parts = self.model.for_chunks(
                lambda part: self._log_densities(rows[part], folds[part]), len(rows), n_jobs
            )
            return np.concatenate(parts)

        possible = np.flatnonzero(np.isfinite(score(rows[:_EXPLAINED_ROWS])))
        if not len(possible):
            return self
        # The model's draws stand in for a column that these rows lack, since later ones may not.
        if (is_absent := np.isnan(rows[possible]).all(axis=0)).any():
            known = np.where(np.isfinite(score(rows))[:, None], rows, np.nan)
            rows[:, is_absent] = sample_rows(self.model.circuit, known, n_trials, rng)[:, is_absent]
        cells = self._cell_log_densities(rows[possible], folds[possible])
        rows[rng.random(rows.shape) < rng.beta(0.5, 0.5, (n_trials, 1))] = np.nan
        scores = score(rows)
        is_seen = ~np.isnan(rows)
        is_useful = np.isfinite(scores) & is_seen.any(axis=1)
        if not is_useful.any():
            return self
        with single_threaded_blas():
            quantiles = PatternQuantiles.fit(cells, is_seen[is_useful], scores[is_useful], rng)
        return replace(self, quantiles=quantiles)

    def scores(self, table: Table, n_jobs: int | None) -> Array:
        """Return a whole row's log-density, and for another that of a whole one as ordinary."""
        scores = np.empty(len(table))
        self.model.schema.warn_of_new_labels(table)

        def score(part: slice) -> None:
            rows, adjustment = self.model.schema.encode(table[part])
            scores[part] = self._log_densities(rows, self._folds(rows))
            if adjustment is not None:
                scores[part] += adjustment.sum(axis=1)
            if self.quantiles:
                scores[part] = self.quantiles.as_if_whole(scores[part], ~np.isnan(rows))

        self.model.for_chunks(score, len(table), n_jobs)
        return scores

    def explain(self, table: Table, n_jobs: int | None) -> Array:
        """Return what each cell adds to the log-density of the rest of its row; NaN if missing."""
        result = np.empty((len(table), self.model.circuit.n_columns))

        def explain(part: slice) -> None:
            rows, adjustment = self.model.schema.encode(table[part])
            result[part] = self._cell_log_densities(rows, self._folds(rows))
            if adjustment is not None:
                result[part] += adjustment

        self.model.for_chunks(explain, len(table), n_jobs)
        return result

    def _balanced_weight(self, rows: Array, rng: np.random.Generator) -> float:
        first, second = np.zeros((2, len(rows)))
        for chosen, circuit, mixtures in self._judges(self._folds(rows)):
            numbers = _numbers(rows[chosen], mixtures)
            for mixture in mixtures:  # holes would spread the scores by their columns' units
                numbers[:, mixture.columns] = mixture.completed(numbers, rng)
                second[chosen] += mixture.log_density(numbers)
            first[chosen] = log_evidence(circuit, numbers)
        depth = _depth(first, _CIRCUIT_TAIL)
        reach = _REACH * _depth(second, _MIXTURE_TAIL)
        if depth <= reach:
            return _MAX_CIRCUIT_WEIGHT
        return max(reach / (reach + depth), _MIN_CIRCUIT_WEIGHT)

    def _log_densities(self, rows: Array, folds: Array) -> Array:
        result = np.empty(len(rows))
        for chosen, circuit, mixtures in self._judges(folds):
            result[chosen] = first = log_evidence(circuit, rows[chosen])
            if mixtures:
                numbers = _numbers(rows[chosen], mixtures)
                if not np.array_equal(numbers, rows[chosen], equal_nan=True):
                    first = log_evidence(circuit, numbers)
                second = sum(mixture.log_density(numbers) for mixture in mixtures)
                result[chosen] += (1 - self.circuit_weight) * (second - first)
        return result

    def _cell_log_densities(self, rows: Array, folds: Array) -> Array:
        result = np.empty(rows.shape)
        for chosen, circuit, mixtures in self._judges(folds):
            with naming_rows(chosen):
                result[chosen] = cell_log_densities(circuit, rows[chosen])[0]
            if mixtures:
                numbers = _numbers(rows[chosen], mixtures)
                first = cell_log_densities(circuit, numbers)[0]
                for mixture in mixtures:
                    change = mixture.cell_log_densities(numbers) - first[:, mixture.columns]
                    result[np.ix_(chosen, mixture.columns)] += (1 - self.circuit_weight) * change
        return result

    def _folds(self, rows: Array) -> Array:
        if self.model.folds and (self.is_fair or self.mixtures):
            return self.model.folds.of_rows(rows)
        return np.zeros(len(rows), int)

    def _judges(self, folds: Array) -> Iterator[tuple[Array, Circuit, tuple[StudentMixture, ...]]]:
        """Yield the positions of each fold's rows, and the models that score them."""
        for fold in np.unique(folds).tolist():
            model = self.model.by_fold[fold] if self.is_fair else self.model
            mixtures = self.mixtures[fold] if self.mixtures else ()
            yield np.flatnonzero(folds == fold), model.circuit, mixtures


def _numbers(rows: Array, mixtures: tuple[StudentMixture, ...]) -> Array:
    """Return the rows without the cells that no mixture is about."""
    columns = np.concatenate([mixture.columns for mixture in mixtures])
    return np.where(np.isin(np.arange(rows.shape[1]), columns), rows, np.nan)


def _draw(rows: Array, weights: Array, size: int, rng: np.random.Generator) -> Array:
    """Draw rows systematically, and the same whatever their order and however they repeat."""
    order = np.lexsort(rows.T)
    shuffled = rng.permutation(size)
    return rows[order[systematic_sample(weights[order], size, rng.random())[shuffled]]]


def _depth(scores: Array, share: float) -> float:
    """Return how far that share of the scores lies below their median."""
    return float(np.median(scores) - np.quantile(scores, share))
