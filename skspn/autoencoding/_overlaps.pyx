"""Draws of a row's label set, and how well each prediction overlaps with them."""

import numpy as np

from libc.stdint cimport uint8_t

from skspn._utils._vector cimport total


def draw_sets(
    const uint8_t[:, :] sets,
    const double[:] weights,
    const double[:] p_outside,
    const double[:] p_inside,
    const double[:, ::1] luck,
):
    """Draw a label set for each column of `luck`, which holds a uniform number for each label."""
    result = np.empty((luck.shape[0], luck.shape[1]), bool)
    cdef uint8_t[:, ::1] drawn = result
    n_draws, k, upto = luck.shape[1], 0, weights[0]
    with nogil:
        for s in range(n_draws):
            while upto < (s + 0.5) / n_draws and k < len(weights) - 1:
                k += 1
                upto += weights[k]
            for label in range(len(luck)):
                p = p_inside[label] if sets[k, label] else p_outside[label]
                drawn[label, s] = luck[label, s] < p
    return result


def mean_overlaps(const uint8_t[:, ::1] drawn, bint is_jaccard):
    """Return the mean score over the drawn sets of predicting the first 0, 1, 2, ... labels."""
    cdef double[::1] sizes, shared, scores, means = np.zeros(len(drawn) + 1)
    n_draws = drawn.shape[1]
    sizes, shared, scores = np.zeros((3, n_draws))
    with nogil:
        for label in range(len(drawn)):
            for s in range(n_draws):
                sizes[s] += drawn[label, s]
        for s in range(n_draws):
            scores[s] = sizes[s] == 0
        means[0] = total(n_draws, &scores[0]) / n_draws
        for label in range(len(drawn)):
            for s in range(n_draws):
                shared[s] += drawn[label, s]
                both = label + 1 + sizes[s]
                scores[s] = shared[s] / (both - shared[s] if is_jaccard else both / 2)
            means[label + 1] = total(n_draws, &scores[0]) / n_draws
    return np.asarray(means)
