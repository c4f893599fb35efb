"""The base of the estimators that put the model of a density estimator to one task."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skspn._utils import WEIGHT_TYPES, Array, Seed, Weighting, as_generator, check_option
from skspn._utils.limits import require_learnable
from skspn.columns import Table, read_weights
from skspn.estimators._base import Estimator
from skspn.estimators._density import DensityEstimator, cross_fit
from skspn.estimators._mspn import MSPNDensityEstimator
from skspn.estimators._validation import check_nested, check_table
from skspn.model import TableModel


class TaskEstimator(Estimator):
    """An estimator with the parameter `estimator`: a density estimator, frozen or not, or None."""

    estimator: Any
    weight_type: str
    random_state: Seed
    estimator_: DensityEstimator

    def set_params(self, **params: Any) -> Self:
        """Set the parameters of this estimator, and of `estimator` as ``estimator__name``.

        Parameters
        ----------
        **params : dict

        Returns
        -------
        self : object
        """
        check_nested(self, params, "estimator", "MSPNDensityEstimator()")
        return super().set_params(**params)

    def _default_estimator(self) -> DensityEstimator:
        return MSPNDensityEstimator(rules=None)  # rules change no score

    @property
    def _is_frozen(self) -> bool:
        return isinstance(self.estimator, FrozenEstimator)

    @property
    def _model_(self) -> TableModel:
        return self.estimator_._model_

    def _table(self, X: Any) -> Table:
        table = check_table(self, X, reset=False)
        return self._model_.schema.check_columns(table)

    def _partitions(self, X: Any) -> Any:
        from skspn.columns.partitions import Partitions  # Dask is imported only when it is used

        parts = Partitions(X)
        self._table(parts.header.native)
        return parts

    def _fit_density(self, table: Table, sample_weight: Any) -> None:
        """Set `estimator_`: learn it from the table, or check that the frozen one reads it."""
        self.estimator_ = self._density()
        if self._is_frozen:
            self.estimator_._table(table.native)
        else:
            self.estimator_.fit(table.native, sample_weight=sample_weight)

    def _check_training(self, X: Any) -> Table:
        """Wrap the table of a fit, and refuse it unread if no circuit could be learned from it."""
        table = check_table(self, X, reset=True)
        if not self._is_frozen:
            require_learnable(len(table), len(table.names))
        return table

    def _density(self) -> DensityEstimator:
        """Return the frozen model itself, or else an unfitted copy with our settings."""
        check_option("weight_type", self.weight_type, WEIGHT_TYPES)
        model = self.estimator.estimator if self._is_frozen else self.estimator
        model = self._default_estimator() if model is None else model
        if not isinstance(model, DensityEstimator):
            raise ValueError(
                "estimator must be an SPNDensityEstimator or MSPNDensityEstimator, frozen or not; "
                f"got {self.estimator!r}."
            )
        if self._is_frozen:
            check_is_fitted(model)
            return model
        model = clone(model)
        if self.weight_type != "auto":
            model.set_params(weight_type=self.weight_type)
        if self.random_state is not None:
            model.set_params(random_state=self.random_state)
        return model

    def _generator(self) -> np.random.Generator:
        """Draw by our seed, or else the model's: a frozen model does not take ours."""
        return as_generator(self.estimator_._seed(self.random_state))

    def _weighting(self, table: Table, weights: Array, y: Any = None) -> Weighting:
        weight_type = self.weight_type if self._is_frozen else self._density().weight_type
        return read_weights(table, weights, weight_type, y)

    def _cross_fitted(self, table: Table, weights: Array) -> TableModel:
        """Return the model if it has members for every fold, and else a copy with enough."""
        if self._model_.folds:
            return self._model_
        return cross_fit(self.estimator_, table, weights)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
