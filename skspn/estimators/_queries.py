"""What both density estimators do with whole rows: score, sample and impute."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from skspn._random import Seed, as_generator
from skspn._threads import count_threads, map_threads
from skspn._typing import Array
from skspn.circuit import _inference
from skspn.circuit._circuit import Circuit
from skspn.circuit._inference import ImpossibleEvidenceError, Regions, log_evidence
from skspn.circuit._marginal import Marginal, posteriors
from skspn.circuit._passes import BLOCK_ROWS
from skspn.cluster import partitions
from skspn.columns._labels import LabelColumn
from skspn.columns._parts import Part
from skspn.columns._schema import Schema
from skspn.columns._table import Table, is_dask, read_table
from skspn.estimators._limits import require_drawable
from skspn.estimators._notebook import Estimator
from skspn.estimators._validation import check_integer, check_option, check_table, check_weights

if TYPE_CHECKING:
    from skspn.cluster._partitions import Partitions

STRATEGIES = ("auto", "mpe", "median", "sample")
_CHUNK_CELLS, _SAMPLE_ROWS = 2**18, 8192
# Rows times nodes: about half a millisecond, below which a thread costs more than it saves.
_THREAD_WORK = 2**19


class RowQueries(DensityMixin, Estimator):
    """Methods of a fitted density estimator that take or return tables."""

    circuit_: Circuit
    n_jobs: int | None
    random_state: Seed
    _schema_: Schema

    def score_samples(self, X: Any) -> Array:
        """Compute the log-probability of each row's observed cells.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Missing cells are summed out.

        Returns
        -------
        log_density : ndarray of shape (n_samples,)
            In nats. Continuous columns contribute a density, so it can be positive. For a Dask
            frame or array, a lazy Series or array.
        """
        if is_dask(X):
            return self._partitions(X).scores(copy(self).score_samples)
        table = self._check_table(X)
        scores = np.empty(len(table))

        def score(part: slice) -> None:
            scores[part] = self._log_density(*self._schema_.encode(table[part]))

        self._for_chunks(score, len(table))
        return scores

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Compute the mean of :meth:`score_samples`.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        log_likelihood : float
        """
        if is_dask(X):
            total, weight = self._partitions(X, sample_weight).fold(
                self._weigh_scores, operator.add
            )
            return float(total / weight)
        scores = self.score_samples(X)
        weights = check_weights(sample_weight, len(scores))
        return float(np.average(scores[weights > 0], weights=weights[weights > 0]))

    def conditional_score_samples(self, X: Any, given_columns: Any) -> Array:
        """Compute the log-probability of each row's other observed cells, given some of them.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        given_columns : column or list of columns
            Names or positions.

        Returns
        -------
        log_density : ndarray of shape (n_samples,)
        """
        check_is_fitted(self)
        schema = self._schema_
        keys = list(given_columns) if is_list_like(given_columns) else [given_columns]
        is_given = np.isin(range(len(schema.names)), [schema.position(key) for key in keys])
        if is_dask(X):
            lazy = partial(copy(self).conditional_score_samples, given_columns=keys)
            return self._partitions(X).scores(lazy)
        table = self._check_table(X)
        scores = np.empty(len(table))

        def score(part: slice) -> None:
            rows, adjustment = schema.encode(table[part])
            given = log_evidence(self.circuit_, np.where(is_given, rows, np.nan))
            _inference.require_possible(given)
            adjustment = None if adjustment is None else adjustment[:, ~is_given]
            scores[part] = self._log_density(rows, adjustment) - given

        self._for_chunks(score, len(table))
        return scores

    def sample(
        self,
        n_samples: int = 1,
        random_state: Seed = None,
        *,
        given: Any = None,
        realistic: bool = True,
    ) -> Any:
        """Draw rows, exactly and without rejection, however rare the condition.

        Parameters
        ----------
        n_samples : int, default=1
        random_state : int, RandomState, Generator or None, default=None
            None uses the estimator's own ``random_state``.
        given : dict or table, default=None
            A dict maps columns to a value, a list of values or a :class:`pandas.Interval`.
            A table, which may lack cells and whole named columns, gets one draw for each of its
            rows, under its own index; or `n_samples` draws if it has one row.
        realistic : bool, default=True
            Keep to the training range, precision and labels, except where `given` asks for
            something outside them. False draws exactly the distribution that is scored; a label
            that was never seen then comes as a missing cell.

        Returns
        -------
        X : table of shape (n_samples, n_features)
            Of the kind that ``fit`` saw, with its dtypes.
        """
        check_is_fitted(self)
        check_integer("n_samples", n_samples, 1)
        check_option("realistic", realistic, (True, False))
        schema, rng = self._schema_, self._generator(random_state)
        require_drawable(n_samples, len(schema.names))
        table, positions, regions = self._read_given(given)
        if table is None:
            rows = np.full((1, len(schema.names)), np.nan)
            return schema.decode(self._draw(rows, n_samples, rng, regions, realistic))
        if len(table) == 1:
            table = table[np.zeros(n_samples, np.intp)]
        elif n_samples not in (1, len(table)):
            raise ValueError(
                f"n_samples is {n_samples} but given has {len(table)} rows. A table gets one draw "
                "a row; repeat its rows for more."
            )
        rows, _ = schema.encode(table, positions)
        return schema.complete(table, positions, self._draw(rows, len(rows), rng, {}, realistic))

    def impute(self, X: Any, strategy: str = "auto", random_state: Seed = None) -> Any:
        """Fill the missing cells, given the rest of their rows.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        strategy : {"auto", "median", "mpe", "sample"}, default="auto"
            "auto" gives each number its mean, rounded for integer dtypes, and each label its
            mode. "median" gives numbers and ordinal labels their median. "mpe" fills a row's
            cells jointly by max-product, which finds the mode if the circuit is selective and
            approximates it otherwise. "sample" draws them jointly.
        random_state : int, RandomState, Generator or None, default=None
            For "sample". None uses the estimator's own ``random_state``.

        Returns
        -------
        X : table of shape (n_samples, n_features)
            A copy with the same kind, index and observed cells; lazy for a Dask collection.
        """
        check_option("strategy", strategy, STRATEGIES)
        if is_dask(X):
            model, seed = copy(self), int(self._generator(random_state).integers(2**63))
            return self._partitions(X).rewritten(
                lambda block, i: model.impute(block, strategy, np.random.default_rng([seed, i]))
            )
        table, schema = self._check_table(X), self._schema_
        rows, _ = schema.encode(table)
        missing = np.isnan(rows)
        holed = np.flatnonzero(missing.any(axis=1))
        with naming_rows(holed):
            if strategy == "sample":
                rng = self._generator(random_state)
                rows[holed] = self._draw(rows[holed], len(holed), rng, {}, realistic=True)
            else:
                rows[holed] = self._estimate(rows[holed], strategy)
        return table.filled(schema.fills(rows, missing))

    def _weigh_scores(self, part: Part) -> Array:
        return np.array([part.weights @ self.score_samples(part.table.native), part.weights.sum()])

    def _log_density(self, rows: Array, adjustment: Array | None) -> Array:
        scores = log_evidence(self.circuit_, rows)
        return scores if adjustment is None else scores + adjustment.sum(axis=1)

    def _draw(
        self, rows: Array, n: int, rng: np.random.Generator, regions: Regions, realistic: bool
    ) -> Array:
        """Complete each of `n` rows, or one row `n` times."""
        schema, drawn = self._schema_, np.empty((n, rows.shape[1]))
        seed, preferred = rng.integers(2**63), schema.seen if realistic else {}

        def draw(part: slice) -> None:
            given = rows if len(rows) == 1 else rows[part]
            own_rng = np.random.default_rng([seed, part.start])
            size = part.stop - part.start
            drawn[part] = _inference.sample(self.circuit_, given, size, own_rng, regions, preferred)

        self._for_chunks(draw, n, _SAMPLE_ROWS)  # a fixed size, as each chunk has its own seed
        for j, column in enumerate(schema.columns):
            drawn[:, j] = column.rounded(drawn[:, j], regions.get(j), realistic)
        return np.where(np.isnan(rows), drawn, rows)

    def _estimate(self, rows: Array, strategy: str) -> Array:
        circuit, filled = self.circuit_, rows.copy()
        holed = np.flatnonzero(np.isnan(rows).any(axis=0)).tolist()
        marginals = [Marginal(circuit, j, {}) for j in holed]

        def summary(marginal: Marginal, weights: Array) -> Array:
            column = self._schema_.columns[marginal.column]
            if strategy == "median" and column.type != "categorical":
                return marginal.quantile(weights, 0.5)
            is_label = isinstance(column, LabelColumn)
            return marginal.mode(weights) if is_label else marginal.mean(weights)

        def fill(part: slice) -> None:
            if strategy == "mpe":
                filled[part] = _inference.most_probable(circuit, rows[part])
                return
            for block, flows in posteriors(circuit, rows[part], {}):
                for marginal in marginals:
                    cells = filled[part][block, marginal.column]
                    if (holes := np.isnan(cells)).any():
                        cells[holes] = summary(marginal, marginal.weights(flows)[holes])

        self._for_chunks(fill, len(rows))
        return filled

    def _for_chunks(self, work: Callable[[slice], None], n_rows: int, size: int = 0) -> None:
        """Call `work` on slices of the rows; by default whole blocks, shared among the threads."""
        size = size or self._chunk_size(n_rows)

        def run(first: int) -> None:
            with naming_rows(range(first, n_rows)):
                work(slice(first, min(first + size, n_rows)))

        for _ in map_threads(run, range(0, n_rows, size), self.n_jobs):
            pass

    def _chunk_size(self, n_rows: int) -> int:
        if n_rows <= BLOCK_ROWS:
            return BLOCK_ROWS
        n_threads = min(
            count_threads(self.n_jobs), 1 + n_rows * self.circuit_.n_nodes // _THREAD_WORK
        )
        n_chunks = n_threads * math.ceil(
            n_rows * self.circuit_.n_columns / _CHUNK_CELLS / n_threads
        )
        return BLOCK_ROWS * math.ceil(n_rows / n_chunks / BLOCK_ROWS)

    def _check_table(self, X: Any) -> Table:
        table = check_table(self, X, reset=False)
        schema = self._schema_
        # scikit-learn compares names only when they are strings.
        names = table.names if table.has_names and schema.has_names else schema.names
        unnamed = names == list(range(len(names))) and set(names) != set(schema.names)
        if names != schema.names and not isinstance(names[0], str) and not unnamed:
            raise ValueError(f"X must have the columns of fit, in their order: {schema.names}.")
        return table

    def _partitions(self, X: Any, sample_weight: Any = None) -> Partitions:
        parts = partitions(X, sample_weight)
        self._check_table(parts.header)
        return parts

    def _read_given(self, given: Any) -> tuple[Table | None, Sequence[int] | None, Regions]:
        """Return a table and which columns it has, or else the regions of a dict."""
        schema = self._schema_
        if given is None:
            return None, None, {}
        if isinstance(given, Mapping | pd.Series):
            regions = schema.regions(dict(given), as_evidence=True)
            self._require_possible(regions)
            return None, None, regions
        if not hasattr(given, "columns") and np.ndim(given) < 2:
            raise ValueError(f"given must be a dict or a table with two dimensions; got {given!r}.")
        table = read_table(given)
        if table.has_names and (schema.has_names or set(table.names) <= set(schema.names)):
            return table, [schema.position(name) for name in table.names], {}
        return self._check_table(given), None, {}

    def _log_probability(self, regions: Regions) -> float:
        nothing = np.full((1, self.circuit_.n_columns), np.nan)
        return float(log_evidence(self.circuit_, nothing, regions)[0])

    def _require_possible(self, regions: Regions) -> None:
        if self._log_probability(regions) == -np.inf:
            alone = [j for j in regions if self._log_probability({j: regions[j]}) == -np.inf]
            names = ", ".join(repr(self._schema_.names[j]) for j in alone or regions)
            raise ValueError(f"given has zero density: no row can meet the condition on {names}.")

    def _generator(self, random_state: Seed) -> np.random.Generator:
        return as_generator(self.random_state if random_state is None else random_state)


@contextmanager
def naming_rows(positions: Sequence[int] | Array) -> Iterator[None]:
    """Report an impossible row by its position in a larger table."""
    try:
        yield
    except ImpossibleEvidenceError as error:
        raise ImpossibleEvidenceError(int(positions[error.row])) from None
