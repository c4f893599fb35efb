"""Imputation as a Pipeline step."""

from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skspn._utils import Array, Seed, as_generator, check_integer, check_option, check_weights
from skspn.columns import Table, as_floats, is_dask, read_table
from skspn.estimators._density import DensityEstimator
from skspn.estimators._mspn import MSPNDensityEstimator
from skspn.estimators._task import TaskEstimator
from skspn.estimators._validation import all_or_nothing, output_kind, require_lazy_output
from skspn.model import STRATEGIES, TableModel, bootstrap, impute


def _has_indicators(imputer: Any) -> bool:
    if not imputer.add_indicator:
        raise AttributeError(
            "It needs add_indicator=True: nothing else says which cells were filled."
        )
    return True


class SPNImputer(OneToOneFeatureMixin, TransformerMixin, TaskEstimator):
    """Fill missing cells of any type from one joint model of the table.

    Parameters
    ----------
    estimator : density estimator, default=None
        By default an :class:`MSPNDensityEstimator`. A fitted one inside
        :class:`~sklearn.frozen.FrozenEstimator` is used as it is.
    strategy : {"auto", "median", "mpe", "sample"}, default="auto"
        As in :meth:`MSPNDensityEstimator.impute`.
    add_indicator : bool, default=False
        Append a column ``missingindicator_<name>`` for each column that lacked a cell in ``fit``,
        which says where the output was filled.
    weight_type : {"auto", "counts", "sampling"}, default="auto"
        Whether ``sample_weight`` counts equal rows, or gives the importance of single cases, as a
        survey's weights do. "auto" takes whole numbers for counts. See :doc:`/weights`.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the fit, and the draws of ``strategy="sample"``.

    Attributes
    ----------
    estimator_ : density estimator
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Defined if the columns' names are all strings.

    Examples
    --------
    >>> from skspn import SPNImputer
    >>> from skspn.datasets import make_mixed_table
    >>> table = make_mixed_table(300, missing=0.2, random_state=0)
    >>> int(SPNImputer(random_state=0).fit_transform(table).isna().sum().sum())
    0
    """

    _indicated_: Array

    def __init__(
        self,
        estimator: Any = None,
        *,
        strategy: str = "auto",
        add_indicator: bool = False,
        weight_type: str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.strategy = strategy
        self.add_indicator = add_indicator
        self.weight_type = weight_type
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the model, from all rows, complete or not.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self : object
        """
        with all_or_nothing(self):
            check_option("strategy", self.strategy, STRATEGIES)
            check_option("add_indicator", self.add_indicator, (True, False))
            table = self._check_training(X)
            weights = check_weights(sample_weight, len(table))
            self._fit_density(table, weights)
            columns = np.arange(len(table.names) if self.add_indicator else 0)
            self._indicated_ = columns[self._holes(table, columns)[weights > 0].any(axis=0)]
        return self

    def transform(self, X: Any) -> Any:
        """Fill the missing cells.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        X : table of shape (n_samples, n_features + n_indicators)
            A copy with the same kind, index and observed cells; lazy for a Dask collection.
        """
        if is_dask(X):
            return self._transform_lazily(X)
        table = self._as_in_fit(X)
        filled = self._impute(self._model_, table, self.strategy, self.random_state)
        if output_kind(self) == "pandas" and not isinstance(filled, pd.DataFrame | np.ndarray):
            return read_table(filled).to_pandas()  # scikit-learn would force one dtype on it
        return filled

    @available_if(_has_indicators)
    def inverse_transform(self, X: Any) -> Any:
        """Empty the cells that the indicators mark, and drop the indicators.

        Like that of :class:`~sklearn.impute.SimpleImputer`, it needs ``add_indicator=True``, and
        leaves a column as it is if it lacked no cell in ``fit``.

        Parameters
        ----------
        X : table of shape (n_samples, n_features + n_indicators)
            As :meth:`transform` returns it.

        Returns
        -------
        X : table of shape (n_samples, n_features)
            A copy with the same kind and index.
        """
        check_is_fitted(self)
        table = read_table(X)
        n_features = self.n_features_in_
        if len(table.names) != (width := n_features + len(self._indicated_)):
            raise ValueError(f"X has {len(table.names)} columns, but transform returns {width}.")
        features = table.first_columns(n_features)
        if features.names != [f"x{j}" for j in range(n_features)]:  # as set_output names them
            self._model_.schema.check_columns(features)
        columns = [features.column(j) for j in range(n_features)]
        for k, j in enumerate(self._indicated_.tolist(), n_features):
            # A scaler's inverse leaves the indicators a little off zero and one.
            holes = as_floats(table.names[k], table.column(k)) > 0.5
            columns[j] = columns[j].mask(holes)
        return features.writer()(columns)

    def sample_imputations(
        self, X: Any, n_imputations: int = 5, random_state: Seed = None
    ) -> list[Any]:
        """Draw several completions, for multiple imputation.

        Each is drawn from the model after a parametric bootstrap: one step of EM on a sample of
        its own. So the copies vary by the model's uncertainty too, as Rubin's rules require.
        Cells are assumed to be missing at random.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        n_imputations : int, default=5
        random_state : int, RandomState, Generator or None, default=None
            None uses the imputer's own ``random_state``.

        Returns
        -------
        tables : list of tables of shape (n_samples, n_features + n_indicators)
        """
        table = self._as_in_fit(X)
        check_integer("n_imputations", n_imputations, 1)
        rng = as_generator(self.random_state if random_state is None else random_state)
        models = (bootstrap(self._model_, self.estimator_.alpha, rng) for _ in range(n_imputations))
        return [self._impute(model, table, "sample", rng) for model in models]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the output's columns: those of the input, and then any indicators.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The input's names, which must be those seen in ``fit`` if it saw any.

        Returns
        -------
        names : ndarray of str
        """
        names = super().get_feature_names_out(input_features)
        return np.array(
            [*names, *(f"missingindicator_{names[j]}" for j in self._indicated_)], object
        )

    def _default_estimator(self) -> DensityEstimator:
        return MSPNDensityEstimator()

    def _transform_lazily(self, X: Any) -> Any:
        self._partitions(X)
        require_lazy_output(self)
        if len(self._indicated_):
            raise ValueError("add_indicator needs X in memory: call X.compute().")
        return self.estimator_.impute(X, self.strategy, self.random_state)

    def _impute(self, model: TableModel, table: Table, strategy: str, seed: Seed) -> Any:
        density = self.estimator_
        filled = impute(model, table, strategy, density._seed(seed), density.n_jobs)
        if not len(self._indicated_):
            return filled
        holes = self._holes(table, self._indicated_)
        if isinstance(filled, np.ndarray):
            return np.hstack(
                [filled if filled.dtype.kind in "biuf" else filled.astype(object), holes]
            )
        given = None if hasattr(self, "feature_names_in_") else list(map(str, table.names))
        names = self.get_feature_names_out(given)[len(table.names) :]
        if taken := set(names) & set(table.names):
            raise ValueError(f"add_indicator would add the column {min(taken)!r}, which X has.")
        if isinstance(filled, pd.DataFrame):
            return pd.concat([filled, pd.DataFrame(holes, filled.index, list(names))], axis=1)
        frame = nw.from_native(filled, eager_only=True)
        marks = [
            nw.new_series(*named, backend=frame.implementation) for named in zip(names, holes.T)
        ]
        return frame.with_columns(marks).to_native()

    @staticmethod
    def _holes(table: Table, columns: Array) -> Array:
        """Say where these columns lack a cell."""
        holes = [table.column(j).isna() for j in columns.tolist()]
        return np.array(holes, bool).reshape(len(columns), len(table)).T

    def _as_in_fit(self, X: Any) -> Table:
        """Return `X`, without its names if the fit had none: `set_output` names it x0, x1, ..."""
        table = self._table(X)
        return table if self._model_.schema.has_names else read_table(np.asarray(table.native))
