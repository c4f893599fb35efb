"""Row splits by 2-means, on plain features or under the Gower distance."""

import numpy as np

from skspn._utils import Array
from skspn._utils.constants import MAX_STEPS
from skspn.learn._binning import MISSING_BIN
from skspn.learn._data import Slice

_N_RESTARTS = 3
_N_THRESHOLDS = 16  # of a number under the Gower distance, which is then right to one of them


def two_means(points: Array, weights: Array, rng: np.random.Generator) -> Array:
    """Split weighted points, centred and of shape (n_features, n_rows), by Lloyd's algorithm."""
    weights = (weights / weights.sum()).astype(points.dtype)
    sides = rng.standard_normal((_N_RESTARTS, len(points)), points.dtype) @ points > 0
    for _ in range(MAX_STEPS):
        shares = sides * weights
        size = np.clip(shares.sum(axis=1, keepdims=True), 1e-6, 1 - 1e-6)
        # The points sum to zero, so the two centres are sums / size and -sums / (1 - size).
        sums = shares @ points.T
        length = (sums**2).sum(axis=1, keepdims=True)
        before = sides
        sides = sums @ points > length * (1 / size - 1 / (1 - size)) / 2
        if np.array_equal(before, sides):
            break
    explained = (length / (size * (1 - size))).ravel()
    return sides[np.argmax(explained >= explained.max() * (1 - 1e-4))].astype(np.int64)


def split_by_kmeans(part: Slice, rng: np.random.Generator) -> Array:
    """Cluster indicators of labels and standardised numbers; a missing cell is the mean."""
    is_number = part.data.is_number[part.columns]
    numbers = _centred(_numbers(part, is_number), part.weights)
    std = np.sqrt(numbers**2 @ part.weights / part.weights.sum())
    numbers /= np.where(std > 0, std, 1)[:, None]
    points = np.vstack([numbers, _centred(_indicators(part, ~is_number), part.weights)])
    return two_means(points.astype(np.float32), part.weights, rng)


def split_by_gower(part: Slice, rng: np.random.Generator) -> Array:
    """Cluster by total Gower distance: differences over the range, and mismatches of labels.

    A number becomes the indicators of passing even thresholds. Squared Euclidean
    distance between those is the absolute difference.
    """
    is_ordered = part.data.is_ordered[part.columns]
    x = _numbers(part, is_ordered)[:, None, :]
    lo = np.fmin.reduce(x, axis=2, keepdims=True)
    hi = np.fmax.reduce(x, axis=2, keepdims=True)
    thresholds = lo + (hi - lo) * (np.arange(_N_THRESHOLDS)[:, None] + 0.4999) / _N_THRESHOLDS
    steps = np.where(np.isnan(x), np.float32(np.nan), x > thresholds).reshape(-1, len(part.rows))
    points = np.vstack(
        [steps / _N_THRESHOLDS**0.5, _indicators(part, ~is_ordered) / np.float32(np.sqrt(2))]
    )
    return two_means(_centred(points, part.weights).astype(np.float32), part.weights, rng)


def _numbers(part: Slice, chosen: Array) -> Array:
    return part.data.values[np.ix_(part.columns[chosen], part.rows)]


def _indicators(part: Slice, chosen: Array) -> Array:
    n_bins = part.bins.n_bins * chosen
    column, code = np.nonzero(np.arange(n_bins.max()) < n_bins[:, None])
    codes = part.bins.codes[column]
    return np.where(codes == MISSING_BIN, np.float32(np.nan), codes == code[:, None])


def _centred(features: Array, weights: Array) -> Array:
    missing = np.isnan(features)
    observed = ~missing @ weights
    mean = np.where(missing, 0, features) @ weights / np.where(observed > 0, observed, 1)
    return np.where(missing, 0, features - mean[:, None].astype(features.dtype))
