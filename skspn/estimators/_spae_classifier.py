"""Multi-label classification through embeddings of the features, of the labels, or of both."""

import math
from collections.abc import Hashable
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, check_consistent_length, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from skspn._utils import (
    Array,
    Seed,
    Weighting,
    as_generator,
    check_integer,
    check_n_jobs,
    check_option,
    check_weights,
    map_threads,
    single_threaded_blas,
)
from skspn._utils.limits import MAX_COLUMNS, require_densifiable, require_learnable, require_room
from skspn.autoencoding import (
    OBJECTIVES,
    BinaryClassifiers,
    FourierRidge,
    LabelModel,
    Linear,
    fit_classifier,
    fit_copy,
    merge_repeats,
)
from skspn.columns import read_table, read_weights
from skspn.estimators._base import Estimator
from skspn.estimators._label_sets import LabelSets, check_order, column_names
from skspn.estimators._preprocessor import Preprocessor
from skspn.estimators._spae import SPAETransformer
from skspn.estimators._spn import SPNDensityEstimator
from skspn.estimators._validation import all_or_nothing, check_nested, check_table, densify

# Codes are taken from the top of each circuit, and the most evenly split of all are predicted.
_CODES_A_CIRCUIT, _MAX_CODES = 40, 128
_LEAST_SLICE, _SLICE_SHARE = 10, 0.03  # in rows; a smaller share would not be near the top


class SPAEClassifier(ClassifierMixin, Estimator):
    """Predict sets of labels through a sum-product network over the labels.

    A predictor estimates each label, and the choices that circuits over the labels make. Those
    estimates tilt a circuit of the label sets seen in training, which gives every row a
    distribution of its own over the sets.

    Parameters
    ----------
    predictor : estimator, default=None
        A classifier, which need only know two classes; for "act" labels, a regressor. By default
        a ridge regression that tunes itself, on the columns' values and random Fourier features
        of them. Hard decoding has linear defaults.
    features : None, "rich", "act", "cat" or SPAETransformer, default=None
        The embedding that the predictor sees in place of `X`. "cat" is one-hot.
    labels : None, "act", "cat" or SPAETransformer, default="cat"
        The embedding that is predicted and then decoded. None predicts each label by itself. A
        "rich" transformer gives "act" here, since the labels' own values would be no embedding.
    objective : str, default="subset_accuracy"
        What ``predict`` does best by, on average: "subset_accuracy", "jaccard", "hamming",
        "f1_samples", "f1_micro" or "f1_macro". Changing it needs no new fit.
    decoding : {"probabilistic", "hard"}, default="probabilistic"
        "hard" is the published method, and what "act" labels always use: each component is
        predicted from all rows, and the result decoded. It has no `objective` or `n_estimators`.
    n_estimators : int, default=5
        Circuits over the labels, whose choices are predicted.
    n_jobs : int, default=None
        Threads. Results do not depend on it.
    weight_type : {"auto", "counts", "sampling"}, default="auto"
        Whether ``sample_weight`` counts equal rows, or gives the importance of single cases, as a
        survey's weights do. "auto" takes whole numbers for counts. See :doc:`/weights`.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the circuits and the samples of rows. A `predictor` keeps its own seed.

    Attributes
    ----------
    classes_ : list of ndarray, or ndarray for a 1-D target
        ``[0, 1]`` for each label, or the classes.
    label_names_ : ndarray of shape (n_labels,)
        Defined if `y` was a frame with names.
    feature_transformer_ : SPAETransformer or None
    label_transformers_ : list of SPAETransformer
        Empty if the labels are not embedded.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Defined if the columns' names are all strings.

    References
    ----------
    - :ref:`Vergari et al. (2018) <vergari-2018>`, for prediction through embedded labels.

    Examples
    --------
    >>> from sklearn.datasets import make_multilabel_classification
    >>> from skspn import SPAEClassifier
    >>> X, Y = make_multilabel_classification(200, n_classes=4, random_state=0)
    >>> model = SPAEClassifier(objective="jaccard", n_estimators=3, random_state=0).fit(X, Y)
    >>> model.predict(X[:2]).shape, len(model.predict_proba(X[:2]))
    ((2, 4), 4)
    """

    # The names of the columns of X and of y, where they were frames.
    _names_: tuple[list[Hashable] | None, list[Hashable] | None]

    def __init__(
        self,
        predictor: Any = None,
        *,
        features: str | SPAETransformer | None = None,
        labels: str | SPAETransformer | None = "cat",
        objective: str = "subset_accuracy",
        decoding: str = "probabilistic",
        n_estimators: int = 5,
        n_jobs: int | None = None,
        weight_type: str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.predictor = predictor
        self.features = features
        self.labels = labels
        self.objective = objective
        self.decoding = decoding
        self.n_estimators = n_estimators
        self.n_jobs = n_jobs
        self.weight_type = weight_type
        self.random_state = random_state

    def set_params(self, **params: Any) -> Self:
        """Set the parameters of this estimator, and those of its parts as ``part__name``.

        Parameters
        ----------
        **params : dict

        Returns
        -------
        self : object
        """
        check_nested(self, params, "predictor", "LogisticRegression()")
        check_nested(self, params, "features", "SPAETransformer()")
        check_nested(self, params, "labels", 'SPAETransformer(embedding="cat")')
        return super().set_params(**params)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the embeddings and the predictors.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)
        y : table or sparse matrix of shape (n_samples, n_labels), or array of shape (n_samples,)
            Labels that are 0 or 1, or NaN where unknown; or one class for each row.
        sample_weight : array-like of shape (n_samples,), default=None
            Read as ``weight_type`` says. A `predictor` must take weights too.

        Returns
        -------
        self : object
        """
        with all_or_nothing(self), single_threaded_blas():
            self._check_parameters()
            X = self._check_features(X, reset=True)
            rng = as_generator(self.random_state)
            self._check_limits(X, y)
            self._form_, Y = LabelSets.read(y)
            check_consistent_length(X, Y)
            self._names_ = (
                column_names(X),
                None if self._form_.classes is not None else column_names(y),
            )
            classes = self._form_.classes
            self.classes_ = (
                [np.arange(2) for _ in range(Y.shape[1])] if classes is None else classes
            )

            X, Y, weights = self._counted_rows(X, Y, sample_weight)
            if sparse.issparse(X):
                weighting = Weighting.of(weights, self.weight_type)
            else:
                weighting = read_weights(read_table(X), weights, self.weight_type, Y)
            weights = weighting.scaled(weights)

            self.feature_transformer_ = self._feature_transformer(rng)
            if self.feature_transformer_ is not None:
                X = self.feature_transformer_.fit_transform(X, sample_weight=weights)
            self._preprocessor_ = Preprocessor.fit(X, weights) if self.predictor is None else None
            X = X if self._preprocessor_ is None else self._preprocessor_(X)

            self.label_transformers_ = self._label_transformers(weights.sum(), rng)
            self._circuit_: Any = None
            self._predictors_ = []
            asked = None if sample_weight is None else weights
            if self._is_probabilistic():
                self._circuit_ = self._fit_circuit(X, Y, asked, weighting, rng)
            else:
                self._predictors_ = self._fit_components(X, Y, asked)
        return self

    def predict(self, X: Any, *, given: Any = None) -> Any:
        """Predict each row's labels.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)
        given : dict or table of shape (n_samples, n_labels), default=None
            Labels that are already known. A dict maps a label's name, or its position if it has
            none, to 0 or 1, or to a value for each row; NaN is unknown. They come back as they
            are, and the others are predicted given them.

        Returns
        -------
        y : ndarray of shape (n_samples, n_labels) or (n_samples,)
            Sparse if the targets were.
        """
        X, known = self._inputs(X, given)
        form = self._form_
        if self._circuit_ is None:
            embedded = np.column_stack([predictor.predict(X) for predictor in self._predictors_])
            for transformer in self.label_transformers_:
                embedded = transformer.inverse_transform(embedded)
            return form.write(np.asarray(embedded))
        if form.classes is not None:
            return form.write(self._circuit_.marginals(X, known, self.n_jobs))
        self._check_objective()
        return form.write(self._circuit_.decide(X, known, self.objective, self.n_jobs))

    @available_if(lambda self: self._is_probabilistic())
    def predict_proba(self, X: Any, *, given: Any = None) -> Any:
        """Compute the exact marginal probability of each label.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)
        given : dict or table of shape (n_samples, n_labels), default=None
            As in :meth:`predict`.

        Returns
        -------
        probabilities : list of ndarray of shape (n_samples, 2)
            Or, for a 1-D target, one ndarray of shape (n_samples, n_classes).
        """
        X, known = self._inputs(X, given)
        if self._circuit_ is None:
            raise ValueError("This model was fitted for hard decoding; fit it again.")
        return self._form_.probabilities(self._circuit_.marginals(X, known, self.n_jobs))

    @available_if(lambda self: self._is_probabilistic())
    def top_sets(self, X: Any, n: int = 3, *, given: Any = None) -> tuple[Array, Array]:
        """Search for each row's likeliest sets of labels, and compute their exact probabilities.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)
        n : int, default=3
        given : dict or table of shape (n_samples, n_labels), default=None
            As in :meth:`predict`. If fewer than `n` sets agree with it, the rest get a 0.

        Returns
        -------
        sets : ndarray of shape (n_samples, n, n_labels)
            The likeliest first.
        probabilities : ndarray of shape (n_samples, n)
        """
        X, known = self._inputs(X, given)
        model = self._label_model("top_sets")
        check_integer("n", n, 1)
        if n > (n_sets := 2 ** known.shape[1]):
            raise ValueError(f"n must be at most {n_sets}, the number of label sets; got {n}.")
        require_room(len(known), n * known.shape[1])
        sets, probabilities = model.top_sets(X, known, n, self.n_jobs)
        return sets.astype(self._form_.dtype), probabilities

    @available_if(lambda self: self._is_probabilistic())
    def log_likelihood(self, X: Any, y: Any) -> Array:
        """Compute the exact log-probability of each row's set of labels, given its features.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)
        y : dict, table or sparse matrix of shape (n_samples, n_labels)
            A label that is NaN, or that a dict does not name, is summed out.

        Returns
        -------
        log_likelihood : ndarray of shape (n_samples,)
        """
        X, unknown = self._inputs(X, None)
        model = self._label_model("log_likelihood")
        Y = self._form_.read_known("y", y, unknown.shape, self._names_[1])
        return model.log_likelihood(X, Y, self.n_jobs)

    @property
    def label_names_(self) -> Array:
        """The names of the columns of `y`."""
        check_is_fitted(self)
        names = self._names_[1]
        if names is None or names == list(range(len(names))):
            raise AttributeError("label_names_ needs a fit to a frame of labels with names.")
        return np.fromiter(names, object)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute the share of rows whose labels are all predicted right.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)
        y : table or sparse matrix of shape (n_samples, n_labels), or array of shape (n_samples,)
            A label that is NaN is not judged, and a row without any known label does not count.
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        accuracy : float
        """
        check_is_fitted(self)
        if self._form_.classes is not None:
            return super().score(X, y, sample_weight)
        guess = densify(self.predict(X))
        truth = self._form_.read_known("y", y, guess.shape, self._names_[1])
        unknown = np.isnan(truth)
        weights = check_weights(sample_weight, len(truth)) * ~unknown.all(axis=1)
        if not weights.any():
            raise ValueError("y has no known label to judge.")
        return float(np.average((unknown | (guess == truth)).all(axis=1), weights=weights))

    def _label_model(self, method: str) -> LabelModel:
        self._form_.require_several(method)
        if not isinstance(self._circuit_, LabelModel):
            raise ValueError(f"{method} needs a new fit, for probabilistic decoding.")
        return self._circuit_

    def _check_limits(self, X: Any, y: Any) -> None:
        """Refuse, before anything is copied, what the circuits would refuse later."""
        n_rows, n_features = X.shape
        require_learnable(n_rows, 0 if self.features is None else n_features)
        if self.features is not None and sparse.issparse(X):
            require_densifiable(n_rows * n_features)
        n_labels = math.prod(getattr(y, "shape", ())[1:])
        if self.labels is not None and n_labels > MAX_COLUMNS:
            raise ValueError(
                f"y has {n_labels:,} labels, past the limit of {MAX_COLUMNS:,} that can be "
                "embedded. Keep fewer, or set labels=None."
            )

    def _counted_rows(self, X: Any, Y: Array, sample_weight: Any) -> tuple[Any, Array, Array]:
        """Return the rows that have any weight, and their weights."""
        weights = check_weights(sample_weight, len(Y))
        predictor = self.predictor
        takes_them = predictor is None or has_fit_parameter(predictor, "sample_weight")
        if sample_weight is not None and not takes_them:
            raise ValueError(f"sample_weight was passed, but predictor {predictor!r} takes none.")
        rows = np.flatnonzero(weights)
        if len(rows) < len(Y):
            X = X[rows] if sparse.issparse(X) else read_table(X)[rows].native
        return X, Y[rows], weights[rows]

    def _fit_circuit(
        self, X: Any, Y: Array, asked: Array | None, weighting: Weighting, rng: np.random.Generator
    ) -> LabelModel:
        weights = np.ones(len(Y)) if asked is None else asked
        # Were only a part of a case held out, the rest would give its labels away.
        repeats = weights / weighting.importance(weights)
        learn: Any
        if self.predictor is None:
            rows, weights, repeats = *merge_repeats(weights, X, Y), merge_repeats(repeats, X, Y)[1]
            Y = Y[rows]
            learn = partial(FourierRidge.fit, X[rows], weights, weights / repeats, rng=rng)
        else:
            learn = partial(
                BinaryClassifiers.fit, self.predictor, X, asked, rng=rng, n_jobs=self.n_jobs
            )
        embed = partial(self._fit_codes, weights) if self.label_transformers_ else None
        return LabelModel.fit(Y, weights, weights / repeats, learn, embed, rng)

    def _fit_codes(self, weights: Array, sets: Array) -> Array:
        """Learn the circuits over the labels, and return the choices that are worth predicting."""
        distinct, kind = np.unique(sets, axis=0, return_inverse=True)
        table = self._label_table(distinct)
        counts = np.bincount(kind.ravel(), weights)

        def choices(transformer: SPAETransformer) -> Array:
            transformer.set_params(weight_type="counts")  # each set of labels has many cases
            model = FrozenEstimator(transformer.fit(table, sample_weight=counts).estimator_)
            most = transformer.max_features or _CODES_A_CIRCUIT
            coder = SPAETransformer(model, embedding="cat", encode="onehot", max_features=most)
            return coder.set_output(transform="default").fit_transform(table).toarray() > 0

        codes = np.hstack(list(map_threads(choices, self.label_transformers_, self.n_jobs)))
        codes = np.unique(codes ^ (counts @ codes > counts.sum() / 2), axis=1)
        sizes = counts @ codes
        # The user's predictor is fitted anew for each code, so codes at most double its cost.
        room = _MAX_CODES if self.predictor is None else min(sets.shape[1], _MAX_CODES)
        most_even = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), room)]
        return codes[:, most_even][kind.ravel()]

    def _fit_components(self, X: Any, Y: Array, weights: Array | None) -> list[Any]:
        from sklearn.multioutput import MultiOutputRegressor

        if np.isnan(Y).any():
            raise ValueError(
                "y holds NaN, which hard decoding and 'act' labels cannot learn from. Use "
                "decoding='probabilistic' with labels='cat' or None."
            )
        targets = self._label_table(Y)
        predictor = self.predictor
        for transformer in self.label_transformers_:
            targets = densify(transformer.fit_transform(targets, sample_weight=weights))
        targets = np.asarray(targets)
        if self._regresses():
            if predictor is None:
                return [Linear.regressor(X, targets, weights)]
            if not get_tags(predictor).target_tags.multi_output:
                predictor = MultiOutputRegressor(predictor)
            return [fit_copy(predictor, X, targets, weights)]
        fit = Linear.classifier if predictor is None else partial(fit_classifier, predictor)
        return list(map_threads(lambda y: fit(X, y, weights), targets.T.astype(int), self.n_jobs))

    def _label_table(self, Y: Array) -> Any:
        """Return complete labels as their circuits see them, under their own names."""
        Y = Y.astype(np.uint8)
        names = self._names_[1]
        if names is None or len({isinstance(name, str) for name in names}) > 1:
            return Y  # scikit-learn refuses names that are only partly text
        return pd.DataFrame(Y, columns=names)

    def _feature_transformer(self, rng: np.random.Generator) -> SPAETransformer | None:
        transformer = self.features
        if isinstance(transformer, str):
            transformer = SPAETransformer(embedding=transformer, encode="onehot")
        return None if transformer is None else self._seeded(transformer, rng)

    def _label_transformers(self, n_rows: float, rng: np.random.Generator) -> list[SPAETransformer]:
        transformer = self.labels
        mixed = self._is_probabilistic()
        if transformer is None:
            return []
        if isinstance(transformer, str):
            # Hard decoding could not predict a label that no sum decides, so none is split off.
            tree = SPNDensityEstimator(structure="learnspn", min_samples_split=_LEAST_SLICE)
            tree.set_params(g_threshold=0, rules=None)
            if mixed:  # Labels that look independent may not be so given the features.
                least = max(_LEAST_SLICE, int(n_rows * _SLICE_SHARE))
                tree.set_params(g_threshold=1.0, row_splitter=split_at_random)
                tree.set_params(min_samples_split=least)
            transformer = SPAETransformer(tree, embedding=transformer)
        elif transformer.embedding == "rich":
            transformer = clone(transformer).set_params(embedding="act")
        n_circuits = self.n_estimators if mixed and not transformer._is_frozen else 1
        return [self._seeded(transformer, rng, always=n_circuits > 1) for _ in range(n_circuits)]

    def _seeded(self, transformer: Any, rng: np.random.Generator, always: bool = False) -> Any:
        transformer = clone(transformer).set_output(transform="default")
        if self.weight_type != "auto":
            transformer.set_params(weight_type=self.weight_type)
        if always or self.random_state is not None:
            transformer.set_params(random_state=int(rng.integers(2**31)))
        return transformer

    def _inputs(self, X: Any, given: Any) -> tuple[Any, Array]:
        """Return what the predictor sees, and the labels with NaN for unknown."""
        check_is_fitted(self)
        X = self._check_features(X, reset=False)
        check_order("X", X, self._names_[0])
        shape = X.shape[0], 1 if self._form_.is_binary else len(self.classes_)
        known = np.broadcast_to(np.nan, shape)
        if given is not None:
            if self._circuit_ is None:
                raise ValueError("given needs a model that was fitted for probabilistic decoding.")
            known = self._form_.read_known("given", given, shape, self._names_[1])
        X = X if self.feature_transformer_ is None else self.feature_transformer_.transform(X)
        return X if self._preprocessor_ is None else self._preprocessor_(X), known

    def _check_features(self, X: Any, reset: bool) -> Any:
        if sparse.issparse(X):
            return validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite=False)
        return check_table(self, X, reset).native

    def _regresses(self) -> bool:
        return getattr(self.labels, "embedding", self.labels) not in (None, "cat")

    def _is_probabilistic(self) -> bool:
        return self.decoding == "probabilistic" and not self._regresses()

    def _check_objective(self) -> None:
        check_option("objective", self.objective, OBJECTIVES)

    def _check_parameters(self) -> None:
        self._check_objective()
        check_option("decoding", self.decoding, ("probabilistic", "hard"))
        check_integer("n_estimators", self.n_estimators, 1)
        check_n_jobs(self.n_jobs)
        for name, kinds in ("features", ("rich", "act", "cat")), ("labels", ("act", "cat")):
            value = getattr(self, name)
            if not isinstance(value, SPAETransformer) and str(value) not in ("None", *kinds):
                listed = ", ".join(map(repr, kinds))
                raise ValueError(
                    f"{name} must be None, {listed} or an SPAETransformer; got {value!r}."
                )
        suits = is_regressor if self._regresses() else is_classifier
        is_estimator = isinstance(self.predictor, BaseEstimator)
        if self.predictor is not None and not (is_estimator and suits(self.predictor)):
            kind = "a regressor for 'act' labels" if self._regresses() else "a classifier"
            raise ValueError(f"predictor must be {kind}; got {self.predictor!r}.")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        if self.features is None and isinstance(self.predictor, BaseEstimator):
            accepted = get_tags(self.predictor).input_tags
            tags.input_tags.sparse, tags.input_tags.allow_nan = accepted.sparse, accepted.allow_nan
        return tags


def split_at_random(Y: Array, weights: Array, types: Any, rng: np.random.Generator) -> Array:
    """Take two steps of k-means from two random label sets, so that the circuits differ."""
    centres = Y[rng.choice(len(Y), 2, replace=False, p=np.sqrt(weights) / np.sqrt(weights).sum())]
    side = (Y - centres.mean(axis=0)) @ (centres[1] - centres[0]) > 0
    if side.all() or not side.any():
        return side
    centres = np.array([np.average(Y[side == k], 0, weights[side == k]) for k in range(2)])
    return (Y - centres.mean(axis=0)) @ (centres[1] - centres[0]) > 0
