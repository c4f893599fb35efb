"""Regression from a joint model."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin

from skspn._utils import Array, Seed, check_option, check_real, check_weights
from skspn.columns import find_spikes, tally
from skspn.estimators._predicting import (
    check_target,
    explain_target,
    fit_joint,
    predict_target,
    supervise_target,
    use_frozen,
)
from skspn.estimators._task import TaskEstimator
from skspn.estimators._validation import all_or_nothing
from skspn.model import UNCALIBRATED, SupervisedForest, calibrated_levels

_MIN_CALIBRATED_ROWS = 100  # fewer would move the quantiles mostly by chance


class SPNRegressor(RegressorMixin, TaskEstimator):
    """Predict a number, its quantiles and intervals, with whichever features each row has.

    Parameters
    ----------
    estimator : density estimator, default=None
        By default an :class:`MSPNDensityEstimator`. If its ``structure`` is "auto" or "forest", it
        shares the prediction with a forest whose splits tell about the target. A fitted one inside
        :class:`~sklearn.frozen.FrozenEstimator` is used as it is, and must have the target among
        its columns. Named columns of it that `X` lacks are summed out.
    target : name or position, default=None
        The target's column in a frozen model.
    calibrate : bool, default=True
        Adjust quantiles and intervals so that they hold on held-out rows. An `estimator` with too
        few circuits to be cross-fitted takes one more fit for this. A frozen model, or one of fewer
        than 100 rows, is not calibrated.
    weight_type : {"auto", "counts", "sampling"}, default="auto"
        Whether ``sample_weight`` counts equal rows, or gives the importance of single cases, as a
        survey's weights do. "auto" takes whole numbers for counts. See :doc:`/weights`.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the fit.

    Attributes
    ----------
    estimator_ : density estimator
        The joint model of features and target. It has a column ``missingindicator_<name>`` for
        each feature whose holes tell about the target.
    target_ : name
        The target's column in it.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Defined if the columns' names are all strings.

    Examples
    --------
    >>> from skspn import SPNRegressor
    >>> from skspn.datasets import make_mixed_table
    >>> X = make_mixed_table(300, random_state=0)
    >>> age = X.pop("age")
    >>> SPNRegressor(random_state=0).fit(X, age).predict_interval(X, coverage=0.9).shape
    (300, 2)
    """

    target_: Hashable
    _supervised_: SupervisedForest | None
    _indicators_: dict[Hashable, int]  # the feature whose holes each of these columns marks

    def __init__(
        self,
        estimator: Any = None,
        *,
        target: Hashable | None = None,
        calibrate: bool = True,
        weight_type: str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.target = target
        self.calibrate = calibrate
        self.weight_type = weight_type
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, privileged: Any = None
    ) -> Self:
        """Learn the joint model of `X` and `y`, unless it is frozen.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Of any types, with missing cells.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
        privileged : table of shape (n_samples, n_extra), default=None
            Columns known only in training. They shape the model, and are summed out to predict.

        Returns
        -------
        self : object
        """
        with all_or_nothing(self):
            check_option("calibrate", self.calibrate, (True, False))
            table = self._check_training(X)
            self._shares_ = UNCALIBRATED
            if self._is_frozen:
                use_frozen(self, table, privileged)
                self.estimator_.variance(self.target_)  # refuses a column of text
            else:
                y = check_target(self, y, table, numeric=True)
                weights = check_weights(sample_weight, len(y))
                weighting = self._weighting(table, weights, y)
                cases = 1.0 * (weights > 0) if weighting.is_sampling else weights
                # Quantiles between whole numbers calibrate better, but a spike must stay exact.
                spiked = find_spikes(*tally(y[cases > 0], cases[cases > 0])).any()
                type = None if spiked else "continuous"
                joint = fit_joint(self, table, y, type, privileged, weights)
                calibrate = (
                    self.calibrate and weighting.scaled(weights).sum() >= _MIN_CALIBRATED_ROWS
                )
                self._shares_ = supervise_target(self, joint, weights, calibrate)
        return self

    def predict(self, X: Any) -> Array:
        """Predict the mean, given each row's observed cells.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        y : ndarray of shape (n_samples,)
        """
        return predict_target(self, X).mean()

    def predict_quantiles(self, X: Any, quantiles: Any = (0.05, 0.5, 0.95)) -> Array:
        """Predict quantiles, which never cross.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        quantiles : float or array-like of shape (n_quantiles,), default=(0.05, 0.5, 0.95)
            Strictly between 0 and 1.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_quantiles)
        """
        target = predict_target(self, X)
        self._model_.weighting.require_unambiguous("A quantile's calibration")
        if np.ndim(quantiles) > 1 or not np.size(quantiles):
            raise ValueError(f"quantiles must be a number or a list of them; got {quantiles!r}.")
        for level in np.ravel(quantiles).tolist():
            check_real("quantiles", level, 0, 1 - 1e-12, strict=True)
        features = self._model_.schema.positions(self._features_)
        missing_shares = np.isnan(target.evidence.rows[:, features]).mean(axis=1)
        levels = calibrated_levels(self._shares_, np.ravel(quantiles), missing_shares)
        found = target.quantiles(levels)
        return found if np.ndim(quantiles) else found[:, 0]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Predict the central interval that holds the target with probability `coverage`.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        coverage : float, default=0.9

        Returns
        -------
        bounds : ndarray of shape (n_samples, 2)
        """
        check_real("coverage", coverage, 0, 1 - 1e-9, strict=True)
        return self.predict_quantiles(X, [(1 - coverage) / 2, (1 + coverage) / 2])

    def explain(self, X: Any) -> pd.DataFrame:
        """Share each row's prediction among its cells; see :doc:`/explanations`.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        contributions : DataFrame of shape (n_samples, n_features)
            Conditional Shapley values, exact for rows of up to eight cells, and zero for a hole.
            They add up to :meth:`predict`, less its value for a row with no cells.
        """
        return explain_target(self, X)
