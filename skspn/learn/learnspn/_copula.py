"""The random features of a slice on which the RDC and its row splits work."""

import numpy as np

from skspn._utils import Array
from skspn.learn._data import Slice
from skspn.learn.learnspn._sines import MAX_INDICATORS, fill_features

_N_SINES = 8
# The sines' highest angular frequencies, over a copula of length one. Clusters need slow ones.
_FREQUENCY, _ROW_FREQUENCY = 18.0, 4.0


def copula_features(part: Slice, rng: np.random.Generator, whiten: bool) -> tuple[Array, Array]:
    """Return centred features, and where each column's begin.

    The features have shape (n_features, n_rows) and are zero in missing cells. Without `whiten`,
    each column has a total variance of one.
    """
    data = part.data
    n_columns = len(part.columns)
    is_ordered = data.is_ordered[part.columns]
    n_cells = data.n_cells[part.columns]
    most = np.minimum(np.where(is_ordered, _N_SINES, MAX_INDICATORS), n_cells)
    features = np.empty((most.sum(), len(part.rows)), np.float32)
    # One frequency from each of equal bands, so that no draw misses a scale.
    bands = (np.arange(_N_SINES) + rng.random((n_columns, _N_SINES))) / _N_SINES
    frequencies = bands * (_FREQUENCY if whiten else _ROW_FREQUENCY)
    phases = rng.uniform(0, 2 * np.pi, (n_columns, _N_SINES))
    cells = data.view, part.rows, part.columns, part.weights
    start = fill_features(*cells, frequencies, phases, whiten, features)
    return features[: start[-1]], start
