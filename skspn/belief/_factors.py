"""Independent factors of the rows, which give a chain a start with one unit for each cause."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri
from scipy.stats import norm, rankdata, zscore

from skspn._utils import Array, checkpoint
from skspn._utils.constants import SMALL_SAMPLE

# Each factor analysis has this many times the factors of the last, and at least one more.
_GROWTH = 1.25
_TOLERANCE = 1e-4  # in nats a cell; the chain refines the factors
_JITTER = 1e-3  # a column may be a sum of others
# The bias and the noise of a unit. The first is nearly linear, and the others saturate.
_SHAPES = np.array([(0, 0.5), *((b * s, s) for s in (1, 2, 3, 6) for b in np.linspace(-1, 1, 7))])
# Scores and activations are compared at so many points, which less noise would tell apart.
_N_POINTS, _LEAST_NOISE = 100, 0.1
_FARTHEST = 30  # deviations; a density any further out would underflow


class Factors(NamedTuple):
    """Units without parents."""

    biases: Array
    scales: Array  # of their noise
    x: Array  # (n_factors, n_rows)
    gain: float  # over Gaussian factors: the penalised log-likelihood of a row


def find_factors(rng: Generator, visible: Array, max_factors: int) -> Factors:
    """Draw each row's Gaussian factors, and give each factor the shape that suits its scores."""
    rows = zscore(visible.T + _JITTER * rng.standard_normal(visible.T.shape))
    loadings, unique = _analyse(rng, rng.permutation(rows)[:SMALL_SAMPLE], max_factors)
    posterior = np.linalg.inv(np.eye(len(loadings)) + loadings / unique @ loadings.T)
    scores = posterior @ (loadings / unique) @ rows.T
    drawn = scores + np.linalg.cholesky(posterior) @ rng.standard_normal(scores.shape)

    gains = np.reshape(list(map(_gains, scores, np.diag(posterior))), (-1, len(_SHAPES)))
    biases, scales = _SHAPES[gains.argmax(axis=1)].T
    noise = ndtri((rankdata(drawn, axis=1) - 0.5) / len(rows))
    x = biases[:, None] + scales[:, None] * noise
    return Factors(biases, scales, x, gains.max(axis=1).sum())


def _analyse(rng: Generator, rows: Array, max_factors: int) -> tuple[Array, Array]:
    """Add factors while BIC improves, and return the loadings and the unique variances.

    Varimax makes the loadings sparse, which the chain would do only slowly.
    """
    from sklearn.decomposition import FactorAnalysis

    n_rows, n_visible = rows.shape
    root = np.asarray(np.linalg.qr(rows, mode="r"))
    summary = np.r_[root, -root] * np.sqrt(len(root) / n_rows)  # few rows of the same covariance
    analysis = FactorAnalysis(0, tol=_TOLERANCE * summary.size, random_state=rng.integers(2**31))
    n_factors = 0
    unique = np.ones(n_visible)
    best = norm.logpdf(rows).sum()
    while n_factors < (most := min(max_factors, n_visible - 1, n_rows - 2)):
        checkpoint()
        more = min(max(n_factors + 1, int(_GROWTH * n_factors)), most)
        analysis.set_params(n_components=more, noise_variance_init=unique).fit(summary)
        n_weights = more * n_visible - more * (more - 1) / 2
        score = analysis.loglike_[-1] * n_rows / len(summary) - n_weights * np.log(n_rows) / 2
        if score <= best:
            break
        n_factors, unique, best = more, analysis.noise_variance_, score
    if n_factors == 0:
        return np.empty((0, n_visible)), unique
    analysis.set_params(n_components=n_factors, noise_variance_init=unique, rotation="varimax")
    return analysis.fit(summary).components_, analysis.noise_variance_


def _gains(scores: Array, uncertainty: float) -> Array:
    """Return by how much each shape beats the first as a model of one factor's scores."""
    shares = (np.arange(_N_POINTS) + 0.5) / _N_POINTS
    activations = zscore(np.tanh((_SHAPES[:, :1] + _SHAPES[:, 1:] * ndtri(shares)) / 2), axis=1)
    noise = np.clip(np.sqrt(uncertainty), _LEAST_NOISE, 1)
    points = np.quantile(scores - scores.mean(), shares) / (scores.std() or 1)
    errors = (points[:, None, None] - np.sqrt(1 - noise**2) * activations) / noise
    fits = np.log(np.exp(np.minimum(errors**2, _FARTHEST**2) / -2).sum(axis=2)).mean(axis=0)
    price = np.log(len(scores)) / len(scores)  # BIC's, for two parameters
    return np.r_[0, fits[1:] - fits[0] - price]
