"""The randomized dependence coefficient of two of the user's columns."""

from typing import Any

import numpy as np
import pandas as pd

from skspn._utils import Seed, as_generator, check_weights
from skspn.columns import read_table, read_weights
from skspn.learn import rdc_matrix
from skspn.model._table_model import dataset_of
from skspn.model._training import fit_schema


def rdc(
    x: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    weight_type: str = "auto",
    random_state: Seed = None,
) -> float:
    """Measure dependence of any shape between two columns of any type.

    This is the randomized dependence coefficient of Lopez-Paz, Hennig and Schölkopf (2013): the
    largest canonical correlation between random sines of the columns' ranks, or indicators of
    their labels. What chance alone would give is taken off.

    Parameters
    ----------
    x, y : array-like of shape (n_samples,)
        Numbers, labels or times, paired by position. Pairs with a missing value are skipped.
    sample_weight : array-like of shape (n_samples,), default=None
    weight_type : {"auto", "counts", "sampling"}, default="auto"
        As in :class:`MSPNDensityEstimator`.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the sines.

    Returns
    -------
    rdc : float
        Near 0 for independent columns, and near 1 if a function of one is a function of the other.

    Examples
    --------
    >>> import numpy as np
    >>> from skspn import rdc
    >>> angle = np.linspace(0, 2 * np.pi, 500)
    >>> rdc(np.cos(angle), np.sin(angle), random_state=0) > 0.9
    True
    """
    if np.ndim(x) != 1 or np.shape(x) != np.shape(y):
        raise ValueError(f"x and y must be 1-D and equally long; got {np.shape(x)}, {np.shape(y)}.")
    pair = pd.DataFrame({"x": pd.Series(x).array, "y": pd.Series(y).array})
    weights = check_weights(sample_weight, len(pair)) * pair.notna().all(axis=1).to_numpy()
    if not weights.any():
        raise ValueError("x and y have no pair in which both are observed.")
    table = read_table(pair[weights > 0])
    weights = weights[weights > 0]
    weighting = read_weights(table, weights, weight_type)
    schema = fit_schema(table, weights, weighting, None)
    data = dataset_of(schema, schema.encode(table)[0], weights, weighting)
    return float(rdc_matrix(data.whole(), as_generator(random_state))[0, 1])
