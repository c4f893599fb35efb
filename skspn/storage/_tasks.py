"""Forms of the imputer, the classifier and the regressor."""

from typing import Any

import numpy as np

from skspn._utils.codec import Form, attributes
from skspn._utils.loaded import indices, instance, optional, reals, require
from skspn.circuit import Forest
from skspn.estimators import SPNClassifier, SPNImputer, SPNRegressor
from skspn.model import UNCALIBRATED, SupervisedForest
from skspn.storage._circuits import same_cells
from skspn.storage._estimators import WRAPPER, estimator_form, finish_wrapper

_IMPUTER = WRAPPER | {"indicated_": "_indicated_"}
_PREDICTOR = WRAPPER | {
    "target_": "target_",
    "features_": "_features_",
    "supervised_": "_supervised_",
    "indicators_": "_indicators_",
}
_CLASSIFIER = _PREDICTOR | {"classes_": "classes_"}
_REGRESSOR = _PREDICTOR | {"shares_": "_shares_"}


def _read_supervised(forest: Any, weight: Any) -> SupervisedForest:
    require(0 <= weight <= 1, "weight must be in range")
    return SupervisedForest(instance("forest", forest, Forest), float(weight))


def _finish_imputer(model: Any) -> None:
    finish_wrapper(model)
    vars(model).setdefault("_indicated_", np.empty(0, np.intp))  # format 1 had no indicators
    indices("indicated_", model._indicated_, model.n_features_in_)


def _finish_predictor(model: Any) -> None:
    finish_wrapper(model)
    features = np.array(list(instance("indicators_", model._indicators_, dict).values()), np.intp)
    indices("indicators_", features, model.n_features_in_)
    if supervised := optional("supervised_", model._supervised_, SupervisedForest):
        columns, marginals = model._model_.schema.columns, supervised.forest.marginals
        is_shared = [same_cells(a.grid, b.grid) for a, b in zip(columns, marginals)]
        is_whole = len(columns) == len(marginals) and np.all(is_shared)
        require(is_whole, "supervised_ must be about the model's columns")


def _finish_regressor(model: Any) -> None:
    _finish_predictor(model)
    if np.ndim(model._shares_) == 1:  # before format 3, one calibration served any holes
        model._shares_ = np.tile(model._shares_, (len(UNCALIBRATED), 1))
    reals("shares_", model._shares_, *UNCALIBRATED.shape)


ESTIMATOR_FORMS = [
    estimator_form("SPNImputer", SPNImputer, _IMPUTER, _finish_imputer),
    estimator_form("SPNClassifier", SPNClassifier, _CLASSIFIER, _finish_predictor),
    estimator_form("SPNRegressor", SPNRegressor, _REGRESSOR, _finish_regressor),
]
FORMS = [
    Form("supervised", SupervisedForest, attributes("forest", "weight"), _read_supervised),
    *ESTIMATOR_FORMS,
]
