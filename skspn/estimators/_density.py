"""What the two density estimators share: fitting, and views of the whole model."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skspn._random import as_generator
from skspn._threads import single_threaded_blas
from skspn._typing import Array
from skspn.circuit._circuit import Circuit
from skspn.cluster import partitions
from skspn.columns._labels import LabelColumn
from skspn.columns._numbers import NumberColumn
from skspn.columns._schema import Schema
from skspn.columns._table import is_dask
from skspn.estimators._describe import name_family, top_labels
from skspn.estimators._embeds import Embeds
from skspn.estimators._limits import require_learnable
from skspn.estimators._progress import CallbackSupportMixin, Progress, with_callbacks
from skspn.estimators._questions import Questions
from skspn.estimators._splitters import resolve_splitters
from skspn.estimators._training import Training, from_parts, from_table
from skspn.estimators._updating import Updates
from skspn.estimators._validation import (
    all_or_nothing,
    check_integer,
    check_n_jobs,
    check_option,
    check_real,
    check_table,
)
from skspn.learn._data import Dataset
from skspn.learn._em import EM
from skspn.learn._leaf_fitting import leaf_models
from skspn.learn._learnspn import LearnSPN
from skspn.learn._recipes import Recipe, Settings, default_n_circuits, recipes
from skspn.learn._stacking import learn_mixture

_SUMMARY = ["type", "missing", "mean", "std", "top", "family", "parameters", "distance"]


class DensityEstimator(CallbackSupportMixin, Embeds, Updates, Questions):
    """A circuit learned from a table."""

    structure: str
    n_estimators: int | str
    column_types: Any
    min_samples_split: int | float
    row_splitter: str | Callable[..., Any]
    column_splitter: str | Callable[..., Any]
    n_latent_states: int | str
    max_iter: int
    alpha: float
    device: str
    verbose: int

    @with_callbacks
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the circuit.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            A pandas or polars frame, an array, a list of rows, or a Dask frame or array. Cells may
            be missing.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            Weights count rows: an integer weight equals repeating the row.

        Returns
        -------
        self : object
        """
        with all_or_nothing(self):
            settings, rng = self._settings(), as_generator(self.random_state)
            schema, data, whole, total = self._training(X, sample_weight, rng)
            n_circuits, progress = self._n_circuits(data), Progress(self, X)
            with single_threaded_blas():
                candidates = self._recipes(data, settings, n_circuits)
                circuit, choices = learn_mixture(data, candidates, n_circuits, rng, progress.run)
                if whole:
                    models = leaf_models(data, settings.leaves, settings.alpha)
                    em = EM.with_leaf_models(circuit, settings.alpha, models)
                    circuit = em.maximise(em.expect(circuit, whole))
            self._adopt(circuit, schema, total)
            self.structures_ = pd.DataFrame(choices.values(), list(choices))
            self.n_estimators_ = sum(choice.n_circuits for choice in choices.values())
            self.n_iter_ = max(choice.n_epochs for choice in choices.values())
            progress.finish()
        return self

    def transform(self, X: Any) -> Array:
        """Embed the rows by the circuit's activations, as :class:`SPAETransformer` does by default.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        embedded : ndarray of shape (n_samples, n_components)
            A default mixture can have tens of thousands. :class:`SPAETransformer` can bound them.
            A lazy Dask array if `X` is a Dask collection.
        """
        return self._embed(self, X)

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
                if column.type == "datetime":
                    row["std"] = pd.Timedelta(np.timedelta64(round(std * 1e6), "us"))
                else:
                    row["std"] = std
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

    def _training(self, X: Any, sample_weight: Any, rng: np.random.Generator) -> Training:
        if is_dask(X):
            parts = partitions(X, sample_weight)
            header = check_table(self, parts.header, reset=True)
            require_learnable(0, len(header.names))
            return from_parts(parts, header, self.column_types, rng)
        table = check_table(self, X, reset=True)
        require_learnable(len(table), len(table.names))
        slices = self._weighted(table, sample_weight)
        return from_table(slices, self.column_types, self.structure == "auto", rng)

    def _settings(self) -> Settings:
        check_option("structure", self.structure, ("auto", "learnspn", "latent_tree", "gradient"))
        check_integer("n_estimators", self.n_estimators, 1, also=("auto",))
        if isinstance(self.min_samples_split, float):
            check_real("min_samples_split", self.min_samples_split, 0, 1, strict=True)
        else:
            check_integer("min_samples_split", self.min_samples_split, 2)
        check_integer("n_latent_states", self.n_latent_states, 1, also=("auto",), most=1024)
        check_integer("max_iter", self.max_iter, 1)
        check_real("alpha", self.alpha, 0, strict=True)
        check_integer("verbose", self.verbose, 0)
        check_n_jobs(self.n_jobs)
        return Settings(
            LearnSPN(*resolve_splitters(self), self.min_samples_split),
            self._leaf_kind(),
            self.alpha,
            None if isinstance(self.n_latent_states, str) else self.n_latent_states,
            self.max_iter,
            self.device,
        )

    def _recipes(self, data: Dataset, settings: Settings, n_circuits: int) -> dict[str, Recipe]:
        if self.structure == "gradient":
            from skspn.layered._structure import gradient_recipe  # imports torch

            return {"gradient": gradient_recipe(data, settings)}
        return recipes(self.structure, data, settings, mixed=n_circuits > 1)

    def _n_circuits(self, data: Dataset) -> int:
        if not isinstance(self.n_estimators, str):
            return self.n_estimators
        if self.structure != "auto" or len(data.columns) == 1:
            return 1
        return default_n_circuits(data)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "density_estimator"
        tags.input_tags.allow_nan = True
        return tags
