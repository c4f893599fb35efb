"""Row splits by EM on a mixture of two fully factorised models.

Labels are categorical and numbers Gaussian. Both are exponential families, so the log-odds of
the two clusters is linear in a row's features, and all restarts share two matrix products a step.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skspn._utils import Array, inline, kernel
from skspn.circuit import exp, uniform
from skspn.learn._data import MISSING_BIN, Bins, DataArrays, Dataset, Slice

_MAX_STEPS = 30
_RACE_ROWS = 1000
_TOLERANCE = 1e-3  # nats a row
_PSEUDO_COUNT = 0.5
_MIN_VARIANCE = 1e-3  # of the slice's
_LEAST_SHARE, _LEAST_COLUMNS = 0.25, 6  # of a random subset; fewer would cluster noise


class Features(NamedTuple):
    """Sufficient statistics. The first is the constant one, and column k's begin at start[k].

    A column has ``z`` and ``z ** 2``, or an indicator for each bin but the first; and last, if it
    has missing cells, their indicator. A constant column has none.
    """

    matrix: Array  # (n_features, n_rows)
    start: Array
    is_number: Array
    has_missing: Array


@dataclass(frozen=True)
class EMSplit:
    """Labels each row with its more probable cluster, under the best of a few restarts."""

    n_restarts: int = 4
    on_some_columns: bool = False  # a random share of them, so that the trees of a mixture differ

    def __call__(self, part: Slice, rng: np.random.Generator) -> Array:
        """Return a label for each row."""
        key = rng.integers(2**64, dtype=np.uint64)
        if self.on_some_columns:
            part = part.with_columns(_some(len(part.columns), rng))
        features = features_of(part.data.arrays, part.bins, part.rows, part.columns, part.weights)
        return two_clusters(features, part.weights.astype(np.float32), self.n_restarts, key)


def cluster_rows(data: Dataset, n_clusters: int, rng: np.random.Generator) -> Array:
    """Label the rows by splitting the heaviest cluster again and again."""
    labels, splittable = np.zeros(len(data), np.int64), np.ones(n_clusters, bool)
    for new in range(1, n_clusters):
        heaviest = np.argmax(np.bincount(labels, data.weights, n_clusters) * splittable)
        rows = np.flatnonzero(labels == heaviest)
        if len(rows):
            part = Slice(data, rows, np.arange(len(data.columns)), data.weights[rows])
            moved = rows[EMSplit(n_restarts=1)(part, rng) == 1]
            splittable[heaviest] = 0 < len(moved) < len(rows)
            labels[moved] = new if splittable[heaviest] else heaviest
    return labels


def _some(n_columns: int, rng: np.random.Generator) -> Array:
    n_chosen = max(int(rng.uniform(_LEAST_SHARE, 1) * n_columns), _LEAST_COLUMNS)
    return rng.permutation(n_columns)[:n_chosen]


@kernel
def features_of(
    data: DataArrays, bins: Bins, rows: Array, columns: Array, weights: Array
) -> Features:
    """Return the features of a slice."""
    start, is_number = np.empty(len(columns) + 1, np.int64), np.empty(len(columns), np.bool_)
    start[0], values, n_rows = 1, data.values, len(rows)
    for k, j in enumerate(columns):
        is_number[k] = data.is_number[j]
        size = (2 if is_number[k] else bins.n_bins[k] - 1) + bins.has_missing[k]
        start[k + 1] = start[k] + size * (bins.n_bins[k] > 1)
    matrix = np.empty((start[len(columns)], n_rows), np.float32)
    features = Features(matrix, start, is_number, bins.has_missing)
    for r in range(n_rows):
        matrix[0, r] = 1
    for k, j in enumerate(columns):
        first, stop = features.start[k], features.start[k + 1]
        for f in range(first, stop):
            code = MISSING_BIN if features.has_missing[k] and f == stop - 1 else f - first + 1
            for r in range(n_rows):
                matrix[f, r] = bins.codes[k, r] == code
        if features.is_number[k] and stop > first:
            total, mean, squares = 0.0, 0.0, 0.0
            for r in range(n_rows):
                x = values[j, rows[r]]
                if not math.isnan(x):
                    total += weights[r]
                    step = x - mean
                    mean += step * weights[r] / total
                    squares += weights[r] * step * (x - mean)
            std = math.sqrt(squares / total)
            for r in range(n_rows):
                z = (values[j, rows[r]] - mean) / std
                z = 0.0 if math.isnan(z) else z
                matrix[first, r], matrix[first + 1, r] = z, z * z
    return features


@kernel
def two_clusters(features: Features, weights: Array, n_restarts: int, key: np.uint64) -> Array:
    """Run EM from starts that `key` decides, and return each row's cluster."""
    n_features, n_rows = features.matrix.shape
    slopes, stride = np.empty((n_restarts, n_features), np.float32), n_rows // _RACE_ROWS
    for i in range(n_restarts):
        for f in range(n_features):
            slopes[i, f] = 4 * uniform(key, i * n_features + f) - 2
    # On many rows, the restarts race on a few of them, and only the winner sees all.
    is_start = True
    for step in (max(stride, 1), 1):
        matrix, own = features.matrix, weights
        if step > 1:
            matrix = np.empty((n_features, n_rows // step), np.float32)
            own = np.empty(n_rows // step, np.float32)
            for f in range(n_features):
                for r in range(len(own)):
                    matrix[f, r], own[r] = features.matrix[f, r * step], weights[r * step]
        best, log_odds = _climb(features, matrix, own, slopes, is_start)
        slopes, is_start = slopes[best : best + 1], False
        if step == 1:
            break
    labels = np.empty(n_rows, np.int64)
    for r in range(n_rows):
        labels[r] = log_odds[best, r] > 0
    return labels


@inline
def _climb(
    features: Features, matrix: Array, weights: Array, slopes: Array, is_start: bool
) -> tuple[int, Array]:
    """Improve the log-odds' `slopes` in place; return the best restart, and all log-odds."""
    (n_features, n_rows), n_restarts = matrix.shape, len(slopes)
    totals, fit = np.zeros(n_features), np.full(n_restarts, -np.inf)
    for f in range(n_features):
        for r in range(n_rows):
            totals[f] += weights[r] * matrix[f, r]
    for i in range(n_restarts if is_start else 0):  # random starts go through the mean
        slopes[i, 0] = 0
        for f in range(1, n_features):
            slopes[i, 0] -= slopes[i, f] * totals[f] / totals[0]
    log_odds = np.empty((n_restarts, n_rows), np.float32)
    share, sums = np.empty_like(log_odds), np.empty_like(slopes)
    np.dot(slopes, matrix, log_odds)
    sides, natural, best = np.empty((2, n_features)), np.empty((2, n_features)), 0
    for _ in range(_MAX_STEPS):
        for i in range(n_restarts):
            for r in range(n_rows):
                share[i, r] = weights[r] / (1 + exp(min(max(-log_odds[i, r], -40.0), 40.0)))
        np.dot(share, matrix.T, sums)
        change = 0.0
        for i in range(n_restarts):
            for f in range(n_features):
                sides[0, f], sides[1, f] = totals[f] - sums[i, f], sums[i, f]
            before, fit[i] = fit[i], 0.0
            for side in range(2):
                fit[i] += _maximise(features, sides, side, totals[0], natural)
            for f in range(n_features):
                slopes[i, f] = natural[1, f] - natural[0, f]
            change = max(change, abs(fit[i] - before))
        np.dot(slopes, matrix, log_odds)
        if change < _TOLERANCE * totals[0]:
            break
    for i in range(n_restarts):
        best = i if fit[i] > fit[best] + _TOLERANCE * totals[0] else best
    return best, log_odds


@inline
def _maximise(features: Features, sums: Array, side: int, total: float, natural: Array) -> float:
    """Set one cluster's log-density as a linear function; return its expected log-likelihood."""
    size = max(sums[side, 0], 0.0)
    natural[side, 0] = math.log((size + _PSEUDO_COUNT) / (total + 2 * _PSEUDO_COUNT))
    for k in range(len(features.is_number)):
        first, stop = features.start[k], features.start[k + 1]
        if stop == first:
            continue
        last = stop - features.has_missing[k]
        observed = max(size - sums[side, last], 0.0) if last < stop else size
        if features.is_number[k]:
            mean = sums[side, first] / (observed + _PSEUDO_COUNT)
            square = (sums[side, first + 1] + _PSEUDO_COUNT) / (observed + _PSEUDO_COUNT)
            variance = max(square - mean**2, _MIN_VARIANCE)
            natural[side, first], natural[side, first + 1] = mean / variance, -0.5 / variance
            constant = -0.5 * (mean**2 / variance + math.log(variance))
        else:
            in_first_bin = observed
            for f in range(first, last):
                in_first_bin -= sums[side, f]
            in_first_bin = max(in_first_bin, 0.0) + _PSEUDO_COUNT
            for f in range(first, last):
                count = max(sums[side, f], 0.0) + _PSEUDO_COUNT
                natural[side, f] = math.log(count / in_first_bin)
            constant = math.log(in_first_bin / (observed + (last - first + 1) * _PSEUDO_COUNT))
        natural[side, 0] += constant
        if last < stop:
            natural[side, last] = -constant
    fit = 0.0
    for f in range(sums.shape[1]):
        fit += natural[side, f] * sums[side, f]
    return fit
