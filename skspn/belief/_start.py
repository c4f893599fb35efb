"""Where a chain starts: independent factors, or a curve and factors for what that leaves over.

A curve can wind through the corners of independent causes too, and no local move would untie them.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from skspn._utils import Array, checkpoint
from skspn._utils.constants import SMALL_SAMPLE
from skspn.belief._curve import TOP_SCALE, find_curve
from skspn.belief._factors import find_factors
from skspn.belief._network import Network
from skspn.belief._state import Cells, State, make_state

_SIGMOID_SCALE = 0.02  # of the noise of a unit that is nearly a function of its parent
_START_SHARE = 2 / 3  # of the hidden units; the rest stays free for births
_LEAST_SCALE = 1e-3  # of the noise of a column that the start explains in full
_RIDGE = 1e-2  # neighbouring sigmoids are nearly the same
# An edge stays if its weight's squared z-score is above this. A chain drops edges only slowly.
_EDGE_PRICE = 4.0


def start_state(rng: Generator, cells: Cells, max_hidden_units: int, extended: bool) -> State:
    """Build a network that roughly fits the rows, with activations to match."""
    visible = fill_cells(rng, cells)
    n_visible, n_rows = visible.shape

    room = int(_START_SHARE * max_hidden_units)
    # On a wide table a curve alone would fill it, and factors explain more for each unit.
    curve = find_curve(rng, visible.T, room - 1 - min(n_visible, room) // 2)
    factors = find_factors(rng, visible, room)
    sigmoids = np.empty((0, n_rows))
    top = np.empty((0, n_rows))
    # One factor is a special case of a curve, which has nothing to tie together then.
    if curve is not None and (len(factors.x) < 2 or curve.gain > factors.gain):
        top = curve.position[None]
        sigmoids = curve.biases[:, None] + curve.slopes[:, None] * np.tanh(top / 2)
        sigmoids += _SIGMOID_SCALE * rng.standard_normal(sigmoids.shape)
        _, left_over = _regress(visible, sigmoids, edge_price=0)
        factors = find_factors(rng, left_over, room - len(sigmoids) - 1)
    first = np.vstack([sigmoids, factors.x])
    coefficients, noise = _regress(visible, first, _EDGE_PRICE)
    # Every hidden unit needs a child.
    for j in np.flatnonzero(~coefficients[:, 1:].any(axis=0)):
        coefficients[rng.integers(n_visible), 1 + j] = _LEAST_SCALE

    x = np.vstack([visible, first, top])
    n_first = len(first)
    weights = np.zeros((len(x), len(x)))
    biases = np.zeros(len(x))
    scales = np.full(len(x), TOP_SCALE)
    biases[:n_visible] = coefficients[:, 0]
    scales[:n_visible] = noise.std(axis=1) + _LEAST_SCALE
    weights[:n_visible, n_visible : n_visible + n_first] = coefficients[:, 1:]
    on_curve = slice(n_visible, n_visible + len(sigmoids))
    if curve is not None and len(top):
        weights[on_curve, -1], biases[on_curve] = curve.slopes, curve.biases
        scales[on_curve] = _SIGMOID_SCALE
    free = slice(on_curve.stop, n_visible + n_first)
    biases[free], scales[free] = factors.biases, factors.scales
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
    donors = np.union1d(rng.permutation(len(rows))[:SMALL_SAMPLE], missing.argmin(axis=0))
    imputer = KNNImputer(n_neighbors=1, keep_empty_features=True).set_output(transform="default")
    return imputer.fit(rows[donors]).transform(rows)


def _regress(visible: Array, hidden: Array, edge_price: float) -> tuple[Array, Array]:
    """Return the ridge coefficients, bias first, on the hidden activations, and the residuals.

    Each column drops its weakest parents while they do not pay the price.
    """
    u = np.vstack([np.ones(hidden.shape[1]), np.tanh(hidden / 2)])
    inverse = np.linalg.inv(u @ u.T + _RIDGE * np.eye(len(u)))
    coefficients = visible @ u.T @ inverse
    for weights, variance in zip(coefficients, np.var(visible - coefficients @ u, axis=1)):
        checkpoint()
        left = inverse.copy()
        kept = np.arange(1, len(u))
        while len(kept):
            loss = weights[kept] ** 2 / np.diag(left)[kept]
            if loss.min() > edge_price * variance:
                break
            j = kept[loss.argmin()]
            kept = np.delete(kept, loss.argmin())
            weights -= weights[j] * left[j] / left[j, j]
            left -= np.outer(left[j], left[j] / left[j, j])
        weights[np.setdiff1d(np.arange(1, len(u)), kept)] = 0
    return coefficients, visible - coefficients @ u
