"""Classification from a joint model."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from skspn._utils import Array, Seed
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
from skspn.model import SupervisedForest


class SPNClassifier(ClassifierMixin, TaskEstimator):
    """Predict a class from a joint model, with whichever features each row has.

    Parameters
    ----------
    estimator : density estimator, default=None
        By default an :class:`MSPNDensityEstimator`. If its ``structure`` is "auto" or "forest", it
        shares the prediction with a forest whose splits tell about the target. A fitted one inside
        :class:`~sklearn.frozen.FrozenEstimator` is used as it is, and must have the target among
        its columns. Named columns of it that `X` lacks are summed out.
    target : name or position, default=None
        The target's column in a frozen model.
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
    classes_ : ndarray of shape (n_classes,)
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Defined if the columns' names are all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skspn import SPNClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> SPNClassifier(random_state=0).fit(X, y).predict([[float("nan"), 3.4, 1.5, float("nan")]])
    array([0])
    """

    target_: Hashable
    _supervised_: SupervisedForest | None
    _indicators_: dict[Hashable, int]  # the feature whose holes each of these columns marks

    def __init__(
        self,
        estimator: Any = None,
        *,
        target: Hashable | None = None,
        weight_type: str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.target = target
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
            table = self._check_training(X)
            if self._is_frozen:
                use_frozen(self, table, privileged)
                self.classes_ = self._frozen_classes()
                return self
            y = check_target(self, y, table, numeric=False)
            check_classification_targets(y)
            self.classes_, codes = np.unique(y, return_inverse=True)
            labels = pd.Categorical.from_codes(codes, self.classes_.tolist())
            joint = fit_joint(self, table, labels, "categorical", privileged, sample_weight)
            supervise_target(self, joint, sample_weight, calibrate=False)
        return self

    def predict_proba(self, X: Any) -> Array:
        """Compute the probability of each class, given each row's observed cells.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
        """
        target = predict_target(self, X)
        probabilities = target.probabilities()[:, target.labels.get_indexer(self.classes_)]
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> Array:
        """Predict the most probable class.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        y : ndarray of shape (n_samples,)
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def explain(self, X: Any, label: Any = None) -> pd.DataFrame:
        """Share a class's probability among each row's cells; see :doc:`/explanations`.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        label : one of ``classes_``, default=None
            By default each row's predicted class.

        Returns
        -------
        contributions : DataFrame of shape (n_samples, n_features)
            Conditional Shapley values, exact for rows of up to eight cells, and zero for a hole.
            They add up to the class's probability, less that for a row with no cells.
        """
        if label is None:
            return explain_target(self, X, self.predict_proba(X).argmax(axis=1))
        check_is_fitted(self)
        if np.ndim(label) or label not in (classes := self.classes_.tolist()):
            raise ValueError(f"label must be one of {self.classes_.tolist()}; got {label!r}.")
        return explain_target(self, X, classes.index(label))

    def _frozen_classes(self) -> Array:
        schema = self._model_.schema
        column = schema.columns[schema.position(self.target_)]
        values = self.estimator_.distribution(self.target_).index
        if not column.discrete or isinstance(values, pd.IntervalIndex):
            raise column.refuse('is no class; declare it "categorical" in the frozen model.')
        if column.type == "count" and column.seen is not None:
            values = values[column.seen.contains(column.encode(values.to_series()))]
        return np.unique(values.to_numpy())
