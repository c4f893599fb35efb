"""A Gaussian of low rank over an embedding's features, which infers some from the others."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import randomized_svd

from skspn._utils import Array, Versioned

_LEAST_NOISE = 1e-2  # the variance of a feature that the factors leave unexplained


@dataclass(frozen=True, eq=False)
class FactorModel(Versioned):
    """Features are ``mean + factors @ loadings`` plus `noise`, with standard normal factors."""

    mean: Array
    loadings: Array  # (n_factors, n_features)
    noise: Array  # variances

    @classmethod
    def fit(cls, features: Array, shares: Array, n_factors: int) -> FactorModel:
        """Take the principal components of rows that have these shares of the weight."""
        scaled = centred(features, shares)
        _, spreads, axes = randomized_svd(scaled, n_factors, n_iter=2, random_state=0)
        loadings = spreads[:, None] * axes
        noise = (scaled**2).sum(axis=0) - (loadings**2).sum(axis=0)
        return cls(shares @ features, loadings, np.maximum(noise, _LEAST_NOISE))

    def complete(self, features: Array) -> Array:
        """Put in place of each NaN its mean, given the rest of the row."""
        result = features.copy()
        is_lost = np.isnan(features)
        patterns, pattern_of = np.unique(is_lost, axis=0, return_inverse=True)
        for k, lost in enumerate(patterns):
            rows = np.flatnonzero(pattern_of.ravel() == k)
            weighted = self.loadings[:, ~lost] / self.noise[~lost]
            precision = np.eye(len(weighted)) + weighted @ self.loadings[:, ~lost].T
            evidence = weighted @ (features[rows] - self.mean)[:, ~lost].T
            factors = linalg.cho_solve(linalg.cho_factor(precision), evidence).T
            result[np.ix_(rows, lost)] = self.mean[lost] + factors @ self.loadings[:, lost]
        return result


def centred(features: Array, shares: Array) -> Array:
    """Return the matrix whose product with itself is the weighted covariance."""
    return np.sqrt(shares)[:, None] * (features - shares @ features)
