"""What the two density estimators share: fitting, and views of the whole model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skspn._random import as_generator
from skspn._threads import map_threads, single_threaded_blas
from skspn._typing import Array
from skspn.circuit._circuit import Circuit
from skspn.columns._labels import LabelColumn
from skspn.columns._numbers import NumberColumn
from skspn.columns._schema import Schema
from skspn.estimators._describe import name_family, top_labels
from skspn.estimators._questions import Questions
from skspn.estimators._splitters import resolve_splitters
from skspn.estimators._validation import (
    all_or_nothing,
    check_integer,
    check_n_jobs,
    check_option,
    check_real,
    check_table,
    check_weights,
)
from skspn.learn._data import Dataset
from skspn.learn._leaf_fitting import leaf_models
from skspn.learn._learnspn import LearnSPN
from skspn.learn._mixing import mix

_SUMMARY = ["type", "missing", "mean", "std", "top", "family", "parameters", "distance"]


class DensityEstimator(Questions, ABC):
    """A circuit learned from a table."""

    structure: str
    n_estimators: int | str
    column_types: Any
    min_samples_split: int
    row_splitter: str | Callable[..., Any]
    column_splitter: str | Callable[..., Any]
    alpha: float
    verbose: int

    @abstractmethod
    def _leaf_kind(self) -> str:
        """Return the kind of leaves, checking the parameters that only this class has."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the circuit.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            A pandas or polars frame, an array or a list of rows. Cells may be missing.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            Weights count rows: an integer weight equals repeating the row.

        Returns
        -------
        self : object
        """
        with all_or_nothing(self):
            self._check_parameters()
            kind, rng = self._leaf_kind(), as_generator(self.random_state)
            learn = LearnSPN(*resolve_splitters(self), self.min_samples_split)
            table = check_table(self, X, reset=True)
            weights = check_weights(sample_weight, len(table))
            if not weights.all():
                table, weights = table[np.flatnonzero(weights)], weights[weights > 0]
            schema = Schema.fit(table, weights, self.column_types)
            data = Dataset.of_rows(schema.columns, schema.encode(table)[0], weights)
            n_circuits = 1 if isinstance(self.n_estimators, str) else self.n_estimators
            with single_threaded_blas():
                models = leaf_models(data, kind, self.alpha)
                circuits = map_threads(
                    lambda seed: learn(data, models, np.random.default_rng(seed)),
                    rng.integers(2**63, size=n_circuits),
                    self.n_jobs,
                )
                self._adopt(mix(list(circuits), np.ones(n_circuits)), schema, weights.sum())
        return self

    @classmethod
    def from_circuit(cls, circuit: Circuit, columns: Sequence[Hashable] | None = None) -> Self:
        """Wrap a circuit made by hand as a fitted estimator.

        Parameters
        ----------
        circuit : Circuit
            From :class:`~skspn.CircuitBuilder`; complete, decomposable, and with a leaf for every
            column up to its last.
        columns : sequence of names, default=None
            With names, samples come as DataFrames; without, as float arrays.

        Returns
        -------
        estimator : object
        """
        if not isinstance(circuit, Circuit):
            raise ValueError(f"circuit must come from CircuitBuilder.build; got {circuit!r}.")
        circuit.check_complete()
        circuit.check_decomposable()
        names = None if columns is None else list(columns)
        if names is not None and not len(set(names)) == len(names) == circuit.n_columns:
            raise ValueError(f"columns must be {circuit.n_columns} distinct names; got {names}.")
        estimator = cls()
        check_table(estimator, pd.DataFrame(np.zeros((1, circuit.n_columns)), columns=names), True)
        estimator._adopt(circuit, Schema.of_circuit(circuit, names), np.inf)
        return estimator

    def describe(self) -> pd.DataFrame:
        """Summarise each column as the model sees it.

        Returns
        -------
        summary : DataFrame with a row for each column
            ``type``; the ``missing`` share of the training cells; ``mean`` and ``std``, or the
            ``top`` labels with their probabilities; and for numbers the named ``family`` nearest
            to the marginal, its ``parameters`` as :mod:`scipy.stats` takes them, and its
            Kolmogorov ``distance``. The families are normal, exponential, uniform, logistic,
            laplace, log-normal, gamma, beta, poisson and negative binomial; "none" if none fits.
        """
        check_is_fitted(self)
        rows = []
        for j, column in enumerate(self._schema_.columns):
            row = {"type": column.type, "missing": column.missing_share, "family": "none"}
            if isinstance(column, LabelColumn):
                row["top"] = top_labels(self.distribution(column.name))
            elif isinstance(column, NumberColumn) and column.missing_share != 1:
                row["mean"], std = self.expectation(column.name), self.variance(column.name) ** 0.5
                row["std"] = pd.Timedelta(std, "s") if column.type == "datetime" else std
                if column.type != "datetime":
                    n_rows = self._n_rows_ * (1 - np.nan_to_num(column.missing_share))
                    row |= name_family(self.circuit_, j, column, n_rows)
            rows.append(row)
        return pd.DataFrame(rows, self._schema_.names, _SUMMARY)

    def to_sympy(self) -> Any:
        """Write a small model's density as one expression. Needs the ``sympy`` extra.

        Returns
        -------
        density : sympy.Expr
            With a symbol for each column, named after it, or ``x0``, ``x1``, ... A label stands
            as its position in :meth:`distribution`, and a time as seconds (since 1970, UTC).
            A model of more than 20,000 terms is refused.
        """
        check_is_fitted(self)
        try:
            from skspn.estimators._symbols import density_of
        except ImportError as error:
            raise ImportError('to_sympy needs sympy: install the extra "skspn[sympy]".') from error
        return density_of(self.circuit_, self._schema_)

    def _adopt(self, circuit: Circuit, schema: Schema, n_rows: float | Array) -> None:
        self._schema_, self._n_rows_ = schema, float(n_rows)
        self.column_types_ = {column.name: column.type for column in schema.columns}
        self.circuit_ = circuit

    def _check_parameters(self) -> None:
        check_option("structure", self.structure, ("auto", "learnspn"))
        check_integer("n_estimators", self.n_estimators, 1, also=("auto",))
        check_integer("min_samples_split", self.min_samples_split, 2)
        check_real("alpha", self.alpha, 0, strict=True)
        check_integer("verbose", self.verbose, 0)
        check_n_jobs(self.n_jobs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "density_estimator"
        tags.input_tags.allow_nan = True
        return tags
