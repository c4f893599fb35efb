"""Predictors of labels and codes other than the default: linear ones, and the user's own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from skspn._utils import Array, checkpoint, map_threads

_N_FOLDS = 3


@dataclass(frozen=True, eq=False)
class Linear:
    """A default predictor of components, as plain arrays that can be stored.

    With `classes`, it has a column for each and predicts the one whose column is largest.
    """

    slopes: Array
    intercepts: Array
    classes: Array | None = None

    @classmethod
    def regressor(cls, X: Any, Y: Array, weights: Array | None) -> Linear:
        """Fit a ridge regression to each column of `Y`, with one cross-validated penalty."""
        from sklearn.linear_model import RidgeCV

        ridge = RidgeCV(np.logspace(-2, 4, 7)).fit(X, Y, weights)
        return cls(np.atleast_2d(ridge.coef_).T, np.atleast_1d(ridge.intercept_))

    @classmethod
    def classifier(cls, X: Any, y: Array, weights: Array | None) -> Linear:
        """Fit a logistic regression, unless `y` is constant."""
        from sklearn.linear_model import LogisticRegression

        classes = np.unique(y)
        # With one class or two, the first keeps its column of zeros.
        both = np.zeros((X.shape[1] + 1, len(classes)))
        if len(classes) > 1:
            model = LogisticRegression(max_iter=1000).fit(X, y, weights)
            both[:, -len(model.coef_) :] = np.vstack([model.coef_.T, model.intercept_])
        return cls(both[:-1], both[-1], classes)

    def predict(self, X: Any) -> Array:
        """Return each row's values, or its class."""
        values = X @ self.slopes + self.intercepts
        return values if self.classes is None else self.classes[values.argmax(axis=1)]


@dataclass(frozen=True, eq=False)
class Classifiers:
    """A copy of the user's classifier for each problem, or the classes' shares in its place."""

    members: Sequence[Any]

    def __call__(self, X: Any) -> Array:
        """Return the probability of each class of each problem."""
        columns = [_class_probabilities(member, X) for member in self.members]
        return np.hstack([np.empty((X.shape[0], 0)), *columns])


@dataclass(frozen=True, eq=False)
class BinaryClassifiers(Classifiers):
    """The user's classifier for each label and each code, all of which have two classes."""

    @classmethod
    def fit(
        cls,
        predictor: Any,
        X: Any,
        weights: Array | None,
        labels: Array,
        codes: Array,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> tuple[BinaryClassifiers, Array]:
        """Return the classifiers, and their cross-validated probabilities for the rows of `X`.

        Each learns from the rows where its target is known, as 0 or 1.
        """
        targets = np.hstack([labels, codes]).T
        shuffled = rng.permutation(len(labels))
        easiest = np.minimum((targets == 0).sum(axis=1), (targets == 1).sum(axis=1)).argmax()

        def member_of(y: Array, rows: Array, instead: Any) -> Any:
            checkpoint()
            if len(np.unique(y[rows])) < 2:
                return _shares(y[rows])
            try:
                of_rows = None if weights is None else weights[rows]
                member = fit_copy(predictor, _safe_indexing(X, rows), y[rows].astype(int), of_rows)
                _class_probabilities(member, _safe_indexing(X, rows[:1]))
            except ValueError:
                # Nearest neighbours, or a predictor that cross-validates, need enough rows.
                if instead is None:
                    raise
                return instead
            return member

        def fit_one(k: int) -> tuple[Any, Array]:
            y = targets[k]
            order = shuffled[np.argsort(targets[k][shuffled], kind="stable")]
            known = (y == 0) | (y == 1)
            fold = np.argsort(order) % _N_FOLDS
            held_out = np.empty(len(y))
            whole = member_of(y, np.flatnonzero(known), None if k == easiest else _shares(y[known]))
            for number in np.unique(fold):
                member = member_of(y, np.flatnonzero(known & (fold != number)), whole)
                rows = np.flatnonzero(fold == number)
                held_out[rows] = _class_probabilities(member, _safe_indexing(X, rows))[:, 1]
            return whole, held_out

        members, held_out = zip(*map_threads(fit_one, range(len(targets)), n_jobs))
        return cls(members), np.column_stack(held_out)

    def __call__(self, X: Any) -> Array:
        """Return the probability that each target is 1."""
        return super().__call__(X)[:, 1::2]


@dataclass(frozen=True, eq=False)
class OneAgainstRest(Classifiers):
    """Predicts one of several classes with a classifier that knows only two."""

    classes: Array

    def predict(self, X: Any) -> Array:
        """Return the class whose own classifier is surest."""
        return self.classes[self(X)[:, 1::2].argmax(axis=1)]


def fit_classifier(predictor: Any, X: Any, y: Array, weights: Array | None) -> Any:
    """Fit a copy of the user's classifier to any number of classes."""
    from sklearn.dummy import DummyClassifier

    classes = np.unique(y)
    try:
        return fit_copy(predictor if len(classes) > 1 else DummyClassifier(), X, y, weights)
    except ValueError:  # its tags do not always say that it takes only two
        if len(classes) <= 2:
            raise
    members = [fit_copy(predictor, X, (y == label).astype(int), weights) for label in classes]
    return OneAgainstRest(members, classes)


def fit_copy(predictor: Any, X: Any, y: Array, weights: Array | None) -> Any:
    """Fit a copy, which need not take `sample_weight` unless there are weights."""
    return clone(predictor).fit(X, y, **({} if weights is None else {"sample_weight": weights}))


def _shares(y: Array) -> Array:
    share = y.sum() / max(len(y), 1)
    return np.array([1 - share, share])


def _class_probabilities(member: Any, X: Any) -> Array:
    if isinstance(member, np.ndarray):
        return np.tile(member, (X.shape[0], 1))
    if hasattr(member, "predict_proba"):
        return member.predict_proba(X)
    if hasattr(member, "decision_function"):
        margins = member.decision_function(X)
        return softmax(np.column_stack([-margins, margins]) if margins.ndim == 1 else margins, 1)
    return (member.predict(X)[:, None] == member.classes_).astype(float)
