"""How a fitted density estimator's parameters are learned further, by EM."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skspn._random import as_generator
from skspn._threads import single_threaded_blas
from skspn._typing import Array
from skspn.autoencoding._activations import Activations
from skspn.autoencoding._embedding import Embedding
from skspn.circuit._circuit import Circuit
from skspn.circuit._leaves import Leaves, Tables
from skspn.cluster._tallies import take_census
from skspn.columns._labels import LabelColumn
from skspn.columns._numbers import NumberColumn
from skspn.columns._parts import Slices
from skspn.columns._schema import Schema
from skspn.columns._table import Table, is_dask, read_table
from skspn.estimators._queries import RowQueries
from skspn.estimators._validation import check_integer, check_real, check_weights
from skspn.learn._em import EM
from skspn.learn._leaf_fitting import HistogramModel
from skspn.learn._rows import PartRows, Rows, RowSource, add


class Updates(RowQueries, ABC):
    """Methods that change a circuit's parameters and keep its structure."""

    alpha: float
    max_iter: int
    _n_rows_: float

    @abstractmethod
    def _leaf_kind(self) -> str:
        """Return the kind of leaves, checking the parameters that only this class has."""

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Update the parameters with more rows, which count as much as those seen before.

        The first call is :meth:`fit`, and fixes the structure, the column types and the labels.
        A later call that brings a new label is refused, and changes nothing: give the column a
        ``category`` dtype with all its labels from the start.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self : object
        """
        if not hasattr(self, "circuit_"):
            return self.fit(X, sample_weight=sample_weight)
        rows, schema = self._more_row_source(X, sample_weight)
        before = self._n_rows_ if np.isfinite(self._n_rows_) else 0.0  # none if made by hand
        missing = np.nan_to_num([column.missing_share for column in schema.columns])
        with single_threaded_blas():
            em = self._em({})
            old, new = em.remember(before, missing), em.expect(self.circuit_, rows)
            circuit = em.maximise(add(old, new))
        sizes = before, rows.total
        missing = np.average([missing, rows.missing_shares()], axis=0, weights=sizes)
        self._update(circuit, schema, sum(sizes), missing)
        return self

    def refine(
        self,
        X: Any,
        sample_weight: Any = None,
        *,
        batch_size: int | None = None,
        validation_fraction: float = 0.1,
    ) -> Self:
        """Refit all parameters to these rows by EM, for up to ``max_iter`` epochs.

        This works on any circuit, one made by hand included, and skips missing cells.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        sample_weight : array-like of shape (n_samples,), default=None
        batch_size : int, default=None
            Distinct rows in a step of mini-batch EM. None is full-batch EM, which is the only
            kind for a Dask collection.
        validation_fraction : float, default=0.1
            The share held out, to stop early and keep the best epoch, which may be the start.
            With zero, or rows that the circuit was fitted to, nothing guards against overfitting.

        Returns
        -------
        self : object
        """
        check_is_fitted(self)
        check_integer("batch_size", batch_size, 1, also=(None,))
        check_integer("max_iter", self.max_iter, 1)
        check_real("validation_fraction", validation_fraction, 0, 0.9)
        if is_dask(X) and batch_size is not None:
            raise ValueError("batch_size must be None for a Dask collection: a step sums it all.")
        rng = as_generator(self.random_state)
        rows, schema = self._more_row_source(X, sample_weight)
        train, held_out = rows.hold_out(validation_fraction, rng)
        with single_threaded_blas():
            em = self._em(self._smoothers(train))
            circuit, self.n_iter_ = em.run(train, held_out, self.max_iter, batch_size, rng)
        self._update(circuit, schema, rows.total, rows.missing_shares())
        return self

    def _em(self, smoothers: dict[int, Callable[[Array], Leaves]]) -> EM:
        grids = {j: column.grid for j, column in enumerate(self._schema_.columns) if column.grid}
        return EM(self.circuit_, self.alpha, smoothers, grids)

    def _update(self, circuit: Circuit, schema: Schema, n_rows: float, missing: Array) -> None:
        columns = [replace(c, missing_share=share) for c, share in zip(schema.columns, missing)]
        self._adopt(circuit, replace(schema, columns=columns), n_rows)

    def _adopt(self, circuit: Circuit, schema: Schema, n_rows: float | Array) -> None:
        self._schema_, self._n_rows_ = schema, float(n_rows)
        self._embedding_: Embedding = Activations(circuit)
        self.column_types_ = {column.name: column.type for column in schema.columns}
        self.circuit_ = circuit

    def _weighted(self, table: Table, sample_weight: Any) -> Slices:
        """Return the rows that have a positive weight; the others must leave no trace."""
        weights = check_weights(sample_weight, len(table))
        if not weights.all():
            table, weights = table[np.flatnonzero(weights)], weights[weights > 0]
        return Slices(table, weights, self.n_jobs)

    def _more_row_source(self, X: Any, sample_weight: Any) -> tuple[RowSource, Schema]:
        if not is_dask(X):
            return self._more_rows(X, sample_weight)
        check_real("alpha", self.alpha, 0, strict=True)
        parts, columns = self._partitions(X, sample_weight), self._schema_.columns
        labels = {
            name
            for name, column in zip(read_table(parts.header).names, columns)
            if isinstance(column, LabelColumn)
        }
        tallies = take_census(parts, labels).tallies.values()
        schema = self._schema_.widened(tally.values for tally in tallies)
        rows = PartRows(parts, schema)
        self._warn_of_drift(rows)
        return rows, schema

    def _more_rows(self, X: Any, sample_weight: Any) -> tuple[Rows, Schema]:
        """Return the distinct rows in a fixed order, and the schema that has seen them too."""
        check_real("alpha", self.alpha, 0, strict=True)
        given = self._weighted(self._check_table(X), sample_weight)
        schema = self._schema_.widened(map(given.table.column, range(len(given.table.names))))
        values = np.nan_to_num(schema.encode(given.table)[0], nan=np.inf)  # NaN equals nothing
        values, group = np.unique(values, axis=0, return_inverse=True)
        values[np.isinf(values)] = np.nan
        rows = Rows(values, np.bincount(group.ravel(), given.weights), self.n_jobs)
        self._warn_of_drift(rows)
        return rows, schema

    def _warn_of_drift(self, rows: RowSource) -> None:
        """Warn where many values lie in a histogram's tails, whose shape EM cannot change."""
        grids = {g.column: g.grid for g in self.circuit_._groups if isinstance(g, Tables)}
        for j, counts in rows.count_cells(grids).items():
            if counts @ grids[j].is_tail > max(5, 0.2 * rows.total):
                warnings.warn(
                    f"Column {self._schema_.names[j]!r} has many values beyond the range of the "
                    "first fit, where their shape cannot be learned. Fit again on all the rows.",
                    stacklevel=5,
                )

    def _smoothers(self, rows: RowSource) -> dict[int, Callable[[Array], Leaves]]:
        """Return how the histograms were smoothed in the fit; a circuit made by hand has none."""
        columns, kind = self._schema_.columns, self._leaf_kind()
        grids = {j: c.grid for j, c in enumerate(columns) if isinstance(c, NumberColumn) and c.grid}
        return {
            j: HistogramModel(columns[j], j, self.alpha, counts, kind).fit_counts
            for j, counts in rows.count_cells(grids).items()
        }
