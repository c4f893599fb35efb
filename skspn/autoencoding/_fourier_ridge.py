"""The default predictor: one ridge regression for all labels and codes, on Fourier features.

Columns are scaled by what they tell of the labels, and rows are cut to unit length. The ridge sees
those directions, and random waves over their principal components.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn import config_context
from sklearn.utils import gen_batches
from sklearn.utils.extmath import randomized_svd, row_norms

from skspn._utils import Array, checkpoint
from skspn._utils.constants import CHUNK_ROWS, ROUNDING
from skspn.autoencoding._factor_model import centred
from skspn.autoencoding._rows import at_most

# The solve costs rows times features squared, or if there are few rows, the other way around.
_BUDGET, _FEW_ROWS, _LEAST_WIDTH, _MAX_WIDTH = 2.5e10, 2000, 600, 6000
_TUNING_ROWS = 1000  # for the axes and the penalty
_COLUMNS_SHARE, _WAVES_A_ROW = 0.75, 12  # both at most
_N_AXES = 64  # over more, the waves are too few for their noise to cancel
_SHARPNESS_RANGE = 1.5, 4.0  # of the waves' Gaussian kernels, by the mean squared distance
_LINEAR_VARIANCE = 0.5  # of the directions, beside waves that have at most 1
_PENALTIES = np.logspace(-3, 2, 11)
# A column earns weight by chi-squared statistics beyond what chance gives one time in seventy.
# The floor keeps those that matter only together with others.
_CHANCE, _RELEVANCE_FLOOR, _RELEVANCE_POWER = 6.0, 0.5, 0.3
_LIFT = 0.5  # of a typical row's length; as one more coordinate, it lets a direction tell a length


@dataclass(frozen=True, eq=False)
class FourierFeatures:
    """A row's direction times `gain`, and ``cos(direction @ axes @ frequencies + phases)``."""

    columns: Array
    scale: Array
    gain: float
    axes: Array
    frequencies: Array
    phases: Array

    @classmethod
    def fit(
        cls, X: Any, shares: Array, columns: Array, scale: Array, n_waves: int, seed: int
    ) -> FourierFeatures:
        """Learn the lengths and the axes from some rows."""
        from sklearn.kernel_approximation import RBFSampler

        length = np.sqrt(shares @ row_norms(_dense(X[:, columns]) * scale, squared=True))
        scale = scale / (_LIFT * length or 1)
        directions = centred(_directions(X, columns, scale), shares)
        gain = np.sqrt(_LINEAR_VARIANCE / max((directions**2).sum(), ROUNDING))
        _, spreads, axes = randomized_svd(directions, _N_AXES, n_iter=2, random_state=seed)
        gamma = 1 / max(2 * spreads @ spreads, ROUNDING)
        waves = RBFSampler(gamma=gamma, n_components=n_waves, random_state=seed).fit(spreads[None])
        frequencies = waves.random_weights_ * np.geomspace(*_SHARPNESS_RANGE, n_waves) ** 0.5
        singles = (part.astype(np.float32) for part in (axes.T, frequencies, waves.random_offset_))
        return cls(columns, scale, float(gain), *singles)

    def __call__(self, X: Any) -> Array:
        """Return the features of dense or sparse rows."""
        directions = _directions(X, self.columns, self.scale)
        waves = np.cos(directions @ self.axes @ self.frequencies + self.phases)
        return np.hstack([self.gain * directions, np.sqrt(2 / len(self.phases)) * waves])


@dataclass(frozen=True, eq=False)
class FourierRidge:
    """Estimates the probability of each target. An estimate can lie a little outside 0 to 1."""

    features: FourierFeatures
    slopes: Array  # (n_features, n_targets), in single precision
    intercepts: Array

    @classmethod
    def fit(
        cls,
        X: Any,
        weights: Array,
        units: Array,
        labels: Array,
        codes: Array,
        rng: np.random.Generator,
    ) -> tuple[FourierRidge, Array]:
        """Return the regression, and what it would estimate for each row had it not seen that row.

        The labels alone choose the scales and the penalty. An unknown label counts as its mean.
        `units` is the weight of one repeat of each row, which is what is left out.
        """
        targets = np.ma.masked_invalid(np.hstack([labels, codes]))
        means = np.ma.filled(np.ma.average(targets, 0, weights), 0)
        targets = (targets - means).filled(0)
        judged = targets[:, : labels.shape[1]]
        n_rows = len(weights)
        width = _MAX_WIDTH
        if n_rows > _FEW_ROWS:
            width = max(int(np.sqrt(_BUDGET / n_rows)), _LEAST_WIDTH)
        columns, scale = _relevant(X, weights, judged, int(_COLUMNS_SHARE * width))
        n_waves = min(width - len(columns), _WAVES_A_ROW * n_rows)
        rows, counts = at_most(_TUNING_ROWS, weights, rng)
        shares = counts / counts.sum()
        seed = int(rng.integers(2**31))
        features = FourierFeatures.fit(X[rows], shares, columns, scale, n_waves, seed)
        penalty = _ridge(features(X[rows]), judged[rows], counts, units[rows], _PENALTIES).alpha_
        solve = _solve_long if n_rows > _FEW_ROWS else _solve_short
        slopes, held_out = solve(features, X, targets, weights, units, penalty)
        return cls(features, slopes.astype(np.float32), means), held_out + means

    def __call__(self, X: Any) -> Array:
        """Return the estimate of each target."""
        return self.features(X) @ self.slopes + self.intercepts


def _dense(X: Any) -> Array:
    return X.toarray() if sparse.issparse(X) else X


def _directions(X: Any, columns: Array, scale: Array) -> Array:
    lifted = np.column_stack([_dense(X[:, columns]) * scale, np.ones(X.shape[0])])
    return lifted / row_norms(lifted)[:, None]


def _relevant(X: Any, weights: Array, labels: Array, most: int) -> tuple[Array, Array]:
    """Return columns and their factors, from how each or its size correlates with each label."""
    total = weights.sum()
    evidence = []
    variances = []
    noise = weights @ labels**2
    weighted = weights[:, None] * labels
    mean_square = (X.multiply(X) if sparse.issparse(X) else X**2).T @ weights / total
    for cells in X, abs(X):
        variance = mean_square - (cells.T @ weights / total) ** 2
        variances.append(np.where(variance > 1e-9 * mean_square, variance, np.inf))
        explained = (cells.T @ weighted) ** 2 / variances[-1][:, None]
        evidence.append(np.maximum(explained - _CHANCE * noise, 0).sum(axis=1) / (noise.sum() or 1))
    scale = ((np.maximum(*evidence) + _RELEVANCE_FLOOR) / variances[0]) ** _RELEVANCE_POWER
    columns = np.argsort(-(scale**2) * mean_square, kind="stable")[:most]
    columns = np.sort(columns[scale[columns] > 0])
    return columns, scale[columns]


def _ridge(features: Array, targets: Array, weights: Array, units: Array, penalties: Any) -> Any:
    """Fit a `RidgeCV` that leaves out one repeat of each row. One penalty keeps its estimates."""
    from sklearn.linear_model import RidgeCV

    checkpoint()
    repeated = np.flatnonzero(weights > 1.5 * units)  # their other repeats go in as rows apart
    rows = np.append(np.arange(len(weights)), repeated)
    weights = np.append(weights, weights[repeated] - units[repeated])
    weights[repeated] = units[repeated]
    scoring = None if len(penalties) > 1 else "neg_mean_squared_error"
    ridge = RidgeCV(penalties, fit_intercept=False, scoring=scoring, store_cv_results=True)
    with config_context(enable_metadata_routing=False):
        return ridge.fit(features[rows], targets[rows], weights)


def _solve_short(
    features: FourierFeatures, X: Any, targets: Array, weights: Array, units: Array, penalty: float
) -> tuple[Array, Array]:
    """Return the slopes, and the leave-one-out estimates."""
    ridge = _ridge(features(X), targets, weights, units, [penalty])
    held_out = ridge.cv_results_.reshape(-1, targets.shape[1])
    return np.atleast_2d(ridge.coef_).T, held_out[: len(targets)]


def _solve_long(
    features: FourierFeatures, X: Any, targets: Array, weights: Array, units: Array, penalty: float
) -> tuple[Array, Array]:
    """Return the same in parts. `RidgeCV` holds all rows' features, and takes thrice as long."""
    width = len(features.axes) + len(features.phases)
    gram = np.zeros((width, width))
    moments = np.zeros((width, targets.shape[1]))
    for part in gen_batches(len(weights), CHUNK_ROWS):
        checkpoint()
        roots = np.sqrt(weights[part, None])
        basis = roots * features(X[part])
        gram += basis.T @ basis
        moments += basis.T @ (roots * targets[part])
    gram.flat[:: width + 1] += max(penalty, 1e-12 * gram.trace())  # huge weights would drown it
    root = linalg.cholesky(gram, lower=True)
    slopes = linalg.cho_solve((root, True), moments)
    held_out = np.empty(targets.shape)
    for part in gen_batches(len(weights), CHUNK_ROWS):
        checkpoint()
        basis = features(X[part])
        whitened = linalg.solve_triangular(root, basis.T, lower=True)
        leverage = np.minimum(units[part] * row_norms(whitened.T, squared=True), 1 - 1e-9)[:, None]
        held_out[part] = (basis @ slopes - leverage * targets[part]) / (1 - leverage)
    return slopes, held_out
