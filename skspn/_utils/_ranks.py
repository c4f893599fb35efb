"""Ranks and samples of weighted things."""

import numpy as np

from skspn._utils._typing import Array


def mid_ranks(weights: Array) -> Array:
    """Return the share of the weight before each item along the last axis, and half of its own."""
    totals = weights.sum(axis=-1, keepdims=True)
    return (np.cumsum(weights, axis=-1) - weights / 2) / np.where(totals > 0, totals, 1)


def systematic_sample(weights: Array, size: int, start: float) -> Array:
    """Return `size` sorted positions at even steps of weight, from a `start` within one step."""
    upto = np.cumsum(weights)
    return np.searchsorted(upto[:-1], (np.arange(size) + start) * upto[-1] / size)
