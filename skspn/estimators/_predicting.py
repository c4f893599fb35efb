"""Prediction from a joint model, in which the target is one more column."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_array, column_or_1d

from skspn._utils import Array, check_weights
from skspn.columns import Table, are_large_and_close, as_floats, declared_types, read_table
from skspn.estimators._validation import check_table
from skspn.model import Evidence, Prediction, contributions, supervise, telling_holes


def check_target(predictor: Any, y: Any, table: Table, numeric: bool) -> Array:
    """Return `y` as a vector with a value for each row."""
    if y is None:
        raise ValueError(
            f"{type(predictor).__name__} requires y to be passed, but the target y is None."
        )
    y = column_or_1d(y, warn=True)
    if pd.isna(y).any():
        raise ValueError("Input y contains NaN or another missing value; drop those rows.")
    if numeric and y.dtype.kind in "iu" and are_large_and_close(pd.Series(y)):
        raise ValueError("y holds integers with more digits than a prediction. Subtract an offset.")
    y = as_floats("y", pd.Series(y)) if numeric else y
    y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
    check_consistent_length(table.native, y)
    return y


def fit_joint(
    predictor: Any, table: Table, target: Any, type: str | None, privileged: Any, sample_weight: Any
) -> Table:
    """Fit to the features, privileged columns, indicators of holes and target; return them so."""
    model = predictor._density()
    joint = table.to_pandas().reset_index(drop=True)
    added: dict[Hashable, Any] = {}
    if predictor.target is not None and predictor.target in table.names and table.has_names:
        raise ValueError(f"X holds the target column {predictor.target!r}; pass it as y alone.")
    named = isinstance(table.names[0], str)
    if privileged is not None:
        flat = not hasattr(privileged, "columns") and np.ndim(privileged) == 1
        extra = read_table(pd.DataFrame(privileged) if flat else privileged)
        if len(extra) != len(table):
            raise ValueError(f"privileged has {len(extra)} rows, but X has {len(table)}.")
        for j, name in enumerate(extra.names):
            name = name if isinstance(name, str) else f"privileged{j}"
            added[_free_name(name, {*joint, *added}, named)] = extra.column(j).array
    holes = joint.isna().to_numpy()
    weights = check_weights(sample_weight, len(table))
    predictor._indicators_ = {}
    weighting = predictor._weighting(table, weights, target)
    for j in telling_holes(holes, pd.Series(target), weights, weighting):
        name = _free_name(f"missingindicator_{table.names[j]}", {*joint, *added}, named)
        added[name] = holes[:, j]
        predictor._indicators_[name] = j
    predictor.target_ = _free_name(str(predictor.target or "target"), {*joint, *added}, named)
    joint = pd.concat([joint, pd.DataFrame(added | {predictor.target_: target})], axis=1)
    declared = declared_types(model.column_types, list(joint))
    types = {joint.columns[j]: kind for j, kind in declared.items()}
    types |= dict.fromkeys(predictor._indicators_, "categorical")
    if type == "categorical" or (type and predictor.target_ not in types):
        types[predictor.target_] = type
    model.set_params(column_types=types)
    predictor.estimator_ = model.fit(joint, sample_weight=sample_weight)
    predictor._features_ = table.names
    return read_table(joint)


def supervise_target(predictor: Any, joint: Table, sample_weight: Any, calibrate: bool) -> Array:
    """Give the predictor its supervised forest; return how often held-out quantiles hold."""
    density = predictor.estimator_
    weights = check_weights(sample_weight, len(joint))
    model = predictor._cross_fitted(joint, weights) if calibrate else predictor._model_
    data = model.dataset(joint, weights)
    n_features = len(predictor._features_)
    privileged = list(range(n_features, len(joint.names) - len(predictor._indicators_) - 1))
    settings = density._settings()
    rng = predictor._generator()
    predictor._supervised_, shares = supervise(
        model, data, n_features, privileged, settings, rng, density.n_jobs, calibrate
    )
    return shares


def use_frozen(predictor: Any, table: Table, privileged: Any) -> None:
    """Find the target and the features among the frozen model's columns."""
    if privileged is not None:
        raise ValueError("privileged cannot be learned by a frozen model; fit it with them.")
    model = predictor._density()
    schema = model._model_.schema
    if predictor.target is None:
        raise ValueError("target must name the frozen model's column that is to be predicted.")
    predictor.target_ = schema.names[schema.position(predictor.target)]
    others = [name for name in schema.names if name != predictor.target_]
    if table.has_names and schema.has_names:
        others = [schema.names[schema.position(name)] for name in table.names]
    if predictor.target_ in others or len(others) != len(table.names):
        raise ValueError(f"X must hold the frozen model's columns without {predictor.target_!r}.")
    predictor.estimator_, predictor._features_, predictor._supervised_ = model, others, None
    predictor._indicators_ = {}


def predict_target(predictor: Any, X: Any) -> Prediction:
    """Return the target given `X`. The joint model's other columns are summed out."""
    table = check_table(predictor, X, reset=False)
    reordered = table.has_names and set(table.names) == set(predictor._features_)
    given = table.to_pandas().set_axis(table.names if reordered else predictor._features_, axis=1)
    for name, j in predictor._indicators_.items():
        given[name] = given[predictor._features_[j]].isna()
    evidence = Evidence.read(predictor._model_, given, predictor.estimator_.n_jobs)
    return Prediction(
        evidence, predictor._model_.schema.position(predictor.target_), predictor._supervised_
    )


def explain_target(predictor: Any, X: Any, chosen: Any = None) -> pd.DataFrame:
    """Return each cell's contribution to its row's mean, or to its `chosen` one of `classes_`."""
    target = predict_target(predictor, X)
    table = read_table(X)
    classes = None
    payoffs = None
    schema = predictor._model_.schema
    positions = list(target.evidence.positions or ())
    if chosen is not None:
        classes = schema.columns[target.j].encode(pd.Series(predictor.classes_))
        payoffs = np.broadcast_to(chosen, len(table))[:, None] == np.arange(len(classes))
    indicated = [positions.index(j) for j in predictor._indicators_.values()]
    found = contributions(target, indicated, classes, payoffs)
    return pd.DataFrame(found, table.index, table.names)


def _free_name(wanted: str, taken: set[Hashable], named: bool) -> Hashable:
    """Return an unused name. scikit-learn refuses a frame whose names are only partly strings."""
    if not named:
        return next(j for j in range(len(taken), 2 * len(taken) + 1) if j not in taken)
    while wanted in taken:
        wanted += "_"
    return wanted
