"""Row splits by EM on a mixture of two fully factorised models.

Labels are categorical and numbers Gaussian. Both are exponential families, so the log-odds of
the two clusters is linear in a row's features, and all restarts share two matrix products a step.
"""

import math
from typing import NamedTuple

import numpy as np

from skspn._compile import inline, kernel
from skspn._typing import Array
from skspn.circuit._vector_math import exp
from skspn.learn._data import MISSING_BIN, Bins, Dataset, Slice

_N_RESTARTS, _MAX_STEPS = 4, 30
_TOLERANCE = 1e-3  # nats a row
_PSEUDO_COUNT = 0.5
_MIN_VARIANCE = 1e-3  # of the slice's


class Features(NamedTuple):
    """Sufficient statistics. The first is the constant one, and column k's begin at start[k].

    A column has ``z`` and ``z ** 2``, or an indicator for each bin but the first; and last, if it
    has missing cells, their indicator. A constant column has none.
    """

    matrix: Array  # (n_features, n_rows)
    start: Array
    is_number: Array
    has_missing: Array


def split_by_em(part: Slice, rng: np.random.Generator) -> Array:
    """Return each row's more probable cluster, under the best of a few restarts."""
    features = build_features(part)
    directions = rng.standard_normal((_N_RESTARTS, len(features.matrix)), np.float32)
    return _cluster(features, part.weights.astype(np.float32), directions)


def cluster_rows(data: Dataset, n_clusters: int, rng: np.random.Generator) -> Array:
    """Label the rows by splitting the heaviest cluster again and again."""
    labels, splittable = np.zeros(len(data), np.int64), np.ones(n_clusters, bool)
    for new in range(1, n_clusters):
        heaviest = np.argmax(np.bincount(labels, data.weights, n_clusters) * splittable)
        rows = np.flatnonzero(labels == heaviest)
        if len(rows):
            part = Slice(data, rows, np.arange(len(data.columns)), data.weights[rows])
            moved = rows[split_by_em(part, rng) == 1]
            splittable[heaviest] = 0 < len(moved) < len(rows)
            labels[moved] = new if splittable[heaviest] else heaviest
    return labels


def build_features(part: Slice) -> Features:
    """Return the features of a slice."""
    bins, is_number = part.bins, part.data.is_number[part.columns]
    sizes = (np.where(is_number, 2, bins.n_bins - 1) + bins.has_missing) * (bins.n_bins > 1)
    start = np.concatenate([[1], 1 + np.cumsum(sizes)])
    matrix = np.empty((start[-1], len(part.rows)), np.float32)
    features = Features(matrix, start, is_number, bins.has_missing)
    _fill(features, bins, part.data.values, part.rows, part.columns, part.weights)
    return features


@kernel
def _fill(
    features: Features, bins: Bins, values: Array, rows: Array, columns: Array, weights: Array
) -> None:
    matrix, n_rows = features.matrix, len(rows)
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


@kernel
def _cluster(features: Features, weights: Array, directions: Array) -> Array:
    matrix = features.matrix
    (n_features, n_rows), n_restarts = matrix.shape, len(directions)
    totals = np.zeros(n_features)
    for f in range(n_features):
        for r in range(n_rows):
            totals[f] += weights[r] * matrix[f, r]
    # Start from random hyperplanes through the mean.
    slopes, fit = directions, np.full(n_restarts, -np.inf)
    for i in range(n_restarts):
        slopes[i, 0] = 0
        for f in range(1, n_features):
            slopes[i, 0] -= slopes[i, f] * totals[f] / totals[0]
    log_odds, share = np.dot(slopes, matrix), np.empty((n_restarts, n_rows), np.float32)
    sides, natural, best = np.empty((2, n_features)), np.empty((2, n_features)), 0
    for _ in range(_MAX_STEPS):
        for i in range(n_restarts):
            for r in range(n_rows):
                share[i, r] = weights[r] / (1 + exp(min(max(-log_odds[i, r], -40.0), 40.0)))
        sums, change = np.dot(share, matrix.T), 0.0
        for i in range(n_restarts):
            for f in range(n_features):
                sides[0, f], sides[1, f] = totals[f] - sums[i, f], sums[i, f]
            before, fit[i] = fit[i], 0.0
            for side in range(2):
                fit[i] += _maximise(features, sides, side, totals[0], natural)
            for f in range(n_features):
                slopes[i, f] = natural[1, f] - natural[0, f]
            change = max(change, abs(fit[i] - before))
        log_odds = np.dot(slopes, matrix)
        if change < _TOLERANCE * totals[0]:
            break
    for i in range(n_restarts):
        best = i if fit[i] > fit[best] + _TOLERANCE * totals[0] else best
    labels = np.empty(n_rows, np.int64)
    for r in range(n_rows):
        labels[r] = log_odds[best, r] > 0
    return labels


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
