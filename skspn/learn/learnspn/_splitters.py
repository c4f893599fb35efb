"""Row and column splitters, by name or as the user's functions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from skspn._utils import Array, check_option
from skspn.learn._data import Slice
from skspn.learn.learnspn._em_split import EMSplit
from skspn.learn.learnspn._kmeans import split_by_gower, split_by_kmeans
from skspn.learn.learnspn._learner import Splitter
from skspn.learn.learnspn._rdc import split_by_rdc_kmeans

ROW_SPLITTERS: dict[str, Splitter] = {
    "em": EMSplit(),
    "kmeans": split_by_kmeans,
    "rdc": split_by_rdc_kmeans,
    "gower": split_by_gower,
}


def choose_splitter(parameter: str, choice: Any, named: dict[str, Splitter]) -> Splitter:
    """Return the splitter that an estimator's parameter names or is."""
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
