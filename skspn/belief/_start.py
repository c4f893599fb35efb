"""Where a chain starts: a curve through the rows, and factors for what the curve leaves over."""

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from skspn._utils import Array, checkpoint
from skspn.belief._curve import TOP_SCALE, find_curve
from skspn.belief._network import Network
from skspn.belief._state import Cells, State, make_state

# Standard deviations of a unit that is nearly a function of its parent, and of a nearly linear one.
_SIGMOID_SCALE, _FACTOR_SCALE = 0.02, 0.5
_START_SHARE = 2 / 3  # of the hidden units; the rest stays free for births
_LEAST_SCALE = 1e-3  # of the noise of a column that the start explains in full
_MAX_DONORS = 1000  # rows from which missing cells are copied
_RIDGE = 1e-2  # neighbouring sigmoids are nearly the same
_LEAST_VARIANCE = 1e-6  # a column may be a sum of others
# An edge stays if its weight's squared z-score is above this. A chain drops edges only slowly.
_EDGE_PRICE = 4.0
# Each factor analysis has this many times the factors of the last, and at least one more.
_FACTOR_GROWTH = 1.25
_N_FACTOR_ROUNDS, _FACTOR_TOLERANCE = 20, 0.005
_N_ROTATIONS = 30


def start_state(rng: Generator, cells: Cells, max_hidden_units: int, extended: bool) -> State:
    """Build a network that roughly fits the rows, with activations to match."""
    visible = fill_cells(rng, cells)
    n_visible, n_rows = visible.shape

    room = int(_START_SHARE * max_hidden_units)
    # On a wide table a curve alone would fill it, and factors explain more for each unit.
    curve = find_curve(rng, visible.T, room - 1 - min(n_visible, room) // 2)
    sigmoids, top = np.empty((0, n_rows)), np.empty((0, n_rows))
    if curve is not None:
        top = curve.position[None]
        sigmoids = curve.biases[:, None] + curve.slopes[:, None] * np.tanh(top / 2)
        sigmoids += _SIGMOID_SCALE * rng.standard_normal(sigmoids.shape)
    left_over = _regress(visible, sigmoids)[1]
    factors = _FACTOR_SCALE * _find_factors(rng, left_over, room - len(sigmoids) - len(top))
    first = np.vstack([sigmoids, factors])
    coefficients, noise = _thin(visible, first)
    # Every hidden unit needs a child.
    for j in np.flatnonzero(~coefficients[:, 1:].any(axis=0)):
        coefficients[rng.integers(n_visible), 1 + j] = _LEAST_VARIANCE

    x = np.vstack([visible, sigmoids, factors, top])
    n_first = len(sigmoids) + len(factors)
    weights, biases = np.zeros((len(x), len(x))), np.zeros(len(x))
    biases[:n_visible] = coefficients[:, 0]
    weights[:n_visible, n_visible : n_visible + n_first] = coefficients[:, 1:]
    if curve is not None:
        on_curve = slice(n_visible, n_visible + len(sigmoids))
        weights[on_curve, -1], biases[on_curve] = curve.slopes, curve.biases
    hidden_scales = np.repeat(
        [_SIGMOID_SCALE, _FACTOR_SCALE, TOP_SCALE], [len(sigmoids), len(factors), len(top)]
    )
    scales = np.r_[noise.std(axis=1) + _LEAST_SCALE, hidden_scales]
    sizes = tuple(size for size in (n_visible, n_first, len(top)) if size)
    network = Network(sizes, weights != 0, weights, biases, scales**-2)
    return make_state(network, x, max_hidden_units, extended)


def fill_cells(rng: Generator, cells: Cells) -> Array:
    """Give each cell a value: from a standard normal within its bounds, or from a similar row."""
    share = np.clip(rng.uniform(ndtr(cells.lower), ndtr(cells.upper)), 1e-9, 1 - 1e-9)
    x = np.clip(ndtri(share), cells.lower, cells.upper)
    x[np.isinf(cells.lower) & np.isinf(cells.upper)] = np.nan
    return fill_missing(rng, x.T).T


def fill_missing(rng: Generator, rows: Array) -> Array:
    """Copy each missing cell from the nearest row that has it, which keeps curves and clusters."""
    from sklearn.impute import KNNImputer

    missing = np.isnan(rows)
    if not missing.any():
        return rows
    # Every column that has a value gets a donor.
    donors = np.union1d(rng.permutation(len(rows))[:_MAX_DONORS], missing.argmin(axis=0))
    imputer = KNNImputer(n_neighbors=1, keep_empty_features=True).set_output(transform="default")
    return imputer.fit(rows[donors]).transform(rows)


def _activations(hidden: Array) -> Array:
    return np.vstack([np.ones(hidden.shape[1]), np.tanh(hidden / 2)])


def _regress(visible: Array, hidden: Array) -> tuple[Array, Array]:
    """Return the ridge coefficients, bias first, on the hidden activations, and the residuals."""
    u = _activations(hidden)
    coefficients = np.linalg.solve(u @ u.T + _RIDGE * np.eye(len(u)), u @ visible.T).T
    return coefficients, visible - coefficients @ u


def _thin(visible: Array, hidden: Array) -> tuple[Array, Array]:
    """Regress as `_regress` does, but drop each column's weakest parents while they do not pay."""
    coefficients, noise = _regress(visible, hidden)
    u = _activations(hidden)
    inverse = np.linalg.inv(u @ u.T + _RIDGE * np.eye(len(u)))
    for weights, variance in zip(coefficients, noise.var(axis=1)):
        checkpoint()
        left, kept = inverse.copy(), np.arange(1, len(u))
        while len(kept):
            loss = weights[kept] ** 2 / np.diag(left)[kept]
            if loss.min() > _EDGE_PRICE * variance:
                break
            j, kept = kept[loss.argmin()], np.delete(kept, loss.argmin())
            weights -= weights[j] * left[j] / left[j, j]
            left -= np.outer(left[j], left[j] / left[j, j])
        weights[np.setdiff1d(np.arange(1, len(u)), kept)] = 0
    return coefficients, visible - coefficients @ u


def _find_factors(rng: Generator, noise: Array, max_factors: int) -> Array:
    """Fit factor analyses of growing size while their BIC improves, and draw the rows' factors."""
    n_visible, n_rows = noise.shape
    covariance = noise @ noise.T / n_rows + _LEAST_VARIANCE * np.eye(n_visible)
    variance = np.diag(covariance)
    loadings, unique = np.empty((n_visible, 0)), variance
    best = -n_rows * (np.log(variance).sum() + n_visible) / 2
    n_factors, most = 0, min(max_factors, n_visible - 1, n_rows - 2)
    while n_factors < most:
        n_factors = min(max(n_factors + 1, int(_FACTOR_GROWTH * n_factors)), most)
        trial, trial_unique = _analyse(covariance, n_factors, unique)
        model = trial @ trial.T + np.diag(trial_unique)
        misfit = np.linalg.slogdet(model)[1] + np.trace(np.linalg.solve(model, covariance))
        n_weights = n_factors * n_visible - n_factors * (n_factors - 1) / 2
        score = -(n_rows * misfit + n_weights * np.log(n_rows)) / 2
        if score <= best:
            break
        best, loadings, unique = score, trial, trial_unique

    loadings = loadings @ _varimax(loadings / np.sqrt(variance)[:, None])
    gain = loadings.T / unique
    posterior = np.linalg.inv(np.eye(len(gain)) + gain @ loadings)
    spread = np.linalg.cholesky(posterior) @ rng.standard_normal((len(gain), n_rows))
    return posterior @ gain @ noise + spread


def _analyse(covariance: Array, n_factors: int, unique: Array) -> tuple[Array, Array]:
    """Return the loadings and the unique variances of a factor analysis, from a guess of those."""
    variance = np.diag(covariance)
    for _ in range(_N_FACTOR_ROUNDS):
        checkpoint()
        root, before = np.sqrt(unique), unique
        values, vectors = np.linalg.eigh(covariance / np.outer(root, root))
        excess = np.sqrt(np.maximum(values[-n_factors:] - 1, 0))
        loadings = root[:, None] * vectors[:, -n_factors:] * excess
        unique = np.maximum(variance - (loadings**2).sum(axis=1), _LEAST_VARIANCE * variance)
        if np.abs(np.log(unique / before)).mean() < _FACTOR_TOLERANCE:
            break
    return loadings, unique


def _varimax(loadings: Array) -> Array:
    """Return the rotation that makes the loadings sparse. The chain would find it only slowly."""
    rotation = np.eye(loadings.shape[1])
    for _ in range(_N_ROTATIONS):
        rotated = loadings @ rotation
        left, _, right = np.linalg.svd(loadings.T @ (rotated * (rotated**2 - (rotated**2).mean(0))))
        rotation = left @ right
    return rotation
