"""Row and column splitters, by name or as the user's functions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from skspn._typing import Array
from skspn.estimators._validation import check_option, check_real
from skspn.learn._data import Slice
from skspn.learn._em_split import EMSplit
from skspn.learn._g_test import GTest
from skspn.learn._kmeans import split_by_gower, split_by_kmeans
from skspn.learn._learnspn import Splitter
from skspn.learn._rdc import split_by_rdc, split_by_rdc_kmeans

_ROW_SPLITTERS: dict[str, Splitter] = {
    "em": EMSplit(),
    "kmeans": split_by_kmeans,
    "rdc": split_by_rdc_kmeans,
    "gower": split_by_gower,
}


def resolve_splitters(estimator: Any) -> tuple[Splitter, Splitter]:
    """Return the column splitter and the row splitter that an estimator's parameters name."""
    column_splitters: dict[str, Splitter] = {}
    if hasattr(estimator, "g_threshold"):
        check_real("g_threshold", estimator.g_threshold, 0)
        column_splitters["g_test"] = GTest(estimator.g_threshold)
    if hasattr(estimator, "rdc_threshold"):
        check_real("rdc_threshold", estimator.rdc_threshold, 0, 1)
        column_splitters["rdc"] = partial(split_by_rdc, threshold=estimator.rdc_threshold)
    return (
        _resolve("column_splitter", estimator.column_splitter, column_splitters),
        _resolve("row_splitter", estimator.row_splitter, _ROW_SPLITTERS),
    )


def _resolve(parameter: str, choice: Any, named: dict[str, Splitter]) -> Splitter:
    check_option(parameter, choice, named, callable_ok=True)
    return partial(_call, parameter, choice) if callable(choice) else named[choice]


def _call(
    parameter: str, function: Callable[..., Any], part: Slice, rng: np.random.Generator
) -> Array:
    types = [part.data.columns[j].type for j in part.columns]
    labels = np.asarray(function(part.values(), part.weights.copy(), types, rng))
    size = len(part.rows if parameter == "row_splitter" else part.columns)
    if labels.shape != (size,):
        raise ValueError(f"{parameter} must return {size} labels, and returned {labels.shape}.")
    return np.unique(labels, return_inverse=True)[1]
