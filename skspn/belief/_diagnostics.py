"""Rank-normalised split R-hat and effective sample size (Vehtari et al. 2021).

Draws have the shape (n_chains, n_draws). With fewer than four draws the results are NaN.
"""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from skspn._utils import Array
from skspn._utils.constants import ROUNDING


def r_hat(draws: Array) -> float:
    """Return how much wider all half-chains are together than each alone: one if they agree.

    It is the larger of that of the draws and that of their distances from the median, which sees
    chains that have one centre and different spreads.
    """
    if draws.shape[1] < 4:
        return np.nan
    halves = _halves(draws)
    return max(_widening(halves), _widening(np.abs(halves - np.median(halves))))


def effective_size(draws: Array) -> float:
    """Return the number of independent draws that would estimate the centre equally well."""
    if draws.shape[1] < 4:
        return np.nan
    halves = _normalised(_halves(draws))
    within, pooled = _variances(halves)
    if pooled < ROUNDING:
        return float(halves.size)
    n = halves.shape[1]
    centred = halves - halves.mean(axis=1, keepdims=True)
    power = np.abs(np.fft.rfft(centred, 2 * n)) ** 2
    covariance = np.fft.irfft(power.mean(axis=0))[:n] / (n - 1)
    correlation = 1 - (within - covariance) / pooled

    # Geyer's rule: sums of neighbouring lags are positive and decreasing, and the rest is noise.
    pairs = correlation[: n // 2 * 2].reshape(-1, 2).sum(axis=1)
    time = 2 * np.minimum.accumulate(np.maximum(pairs, 0)).sum() - 1
    return float(halves.size / max(time, 1))


def _widening(halves: Array) -> float:
    within, pooled = _variances(_normalised(halves))
    if pooled < ROUNDING:
        return 1.0
    return float(np.sqrt(pooled / within)) if within > ROUNDING else np.inf


def _halves(draws: Array) -> Array:
    n = draws.shape[1] // 2
    return np.vstack([draws[:, :n], draws[:, -n:]])


def _normalised(halves: Array) -> Array:
    """Replace each draw by the normal score of its rank, with Blom's offsets."""
    return ndtri((rankdata(halves).reshape(halves.shape) - 3 / 8) / (halves.size + 1 / 4))


def _variances(halves: Array) -> tuple[float, float]:
    n = halves.shape[1]
    within = halves.var(axis=1, ddof=1).mean()
    return within, within * (n - 1) / n + halves.mean(axis=1).var(ddof=1)
