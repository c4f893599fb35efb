"""A Gaussian stand-in for a network, which tells the particles of `_filter` where a row leads.

The visible ``x`` are linear in the hidden activations. If those were Gaussian too, a row's
posterior would have a closed form. The proposal is that Gaussian, fitted once for each network to a
pool of quasi-random draws from it.

Here the hidden units are in the order in which a particle draws them, after a constant unit, so
that ``u[0] = 1``. A Gaussian over them is a lower-triangular ``root``: ``root[j] @ u`` is standard
normal given the units before ``j``. Its row 0 is not used.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtri, roots_hermitenorm
from scipy.stats import qmc

from skspn._utils import Array
from skspn.belief._network import Network, hidden_part, propagate

# Added to each activation's variance, since a unit may be saturated in the whole pool.
_LEAST_VARIANCE = 1e-7
_N_NODES = 4  # of the quadrature over a unit's own noise
# Draws in the pool for each particle. With many columns, more would cost much and explain no row.
_POOL_RATIO, _WIDE_POOL_RATIO, _WIDE_COLUMNS = 64, 8, 16
_POOL_BOUNDS = 1024, 16384


class Proposal(NamedTuple):
    """A network with its hidden units in drawing order, and what is known before any row."""

    order: Array  # (n_hidden,), the number of each among the network's hidden units
    weight: Array  # (1 + n_hidden, 1 + n_hidden), among them; column 0 has the biases
    precision: Array  # (1 + n_hidden,)
    visible_weight: Array  # (n_visible, 1 + n_hidden)
    visible_precision: Array  # (n_visible,)
    pool: Array  # (1 + n_hidden, pool size), activations
    own_variance: Array  # (1 + n_hidden,), of an activation given its parents, on average
    root: Array  # of the prior
    gram: Array  # root.T @ root


def make_proposal(network: Network, seed: int, n_particles: int) -> Proposal:
    """Draw a pool that suits so many particles from the network, and fit the Gaussian to it."""
    rng = np.random.default_rng(seed)
    n_visible = network.layer_sizes[0]
    hidden = hidden_part(network)
    ratio = _WIDE_POOL_RATIO if n_visible > _WIDE_COLUMNS else _POOL_RATIO
    pool_size = int(np.clip(2 ** np.ceil(np.log2(ratio * n_particles)), *_POOL_BOUNDS))
    noise = np.empty((0, pool_size))
    if hidden.n_units:
        # The first coordinates are the most even, and go to the top layers.
        noise = ndtri(qmc.Sobol(hidden.n_units, seed=rng).random(pool_size) + 2.0**-31).T[::-1]
    u = np.tanh(propagate(hidden, noise) / 2)
    expected, own_variance = _given_parents(hidden, u)
    own_share = own_variance / (own_variance + expected.var(axis=1))
    order = _drawing_order(hidden.adjacency, own_share * (1 - np.mean(u**2, axis=1)))
    # In the order of the first unit, resampling spreads the particles evenly along it.
    draws = np.argsort(u[order[:1]].sum(axis=0), kind="stable")
    root = _prior_root(u[order], expected[order], own_variance[order])

    inputs = np.c_[network.biases, network.weights[:, n_visible + order]]
    return Proposal(
        order=order,
        weight=np.pad(np.ascontiguousarray(inputs[n_visible + order]), [(1, 0), (0, 0)]),
        precision=np.r_[1, hidden.precisions[order]],
        visible_weight=np.ascontiguousarray(inputs[:n_visible]),
        visible_precision=np.array(network.precisions[:n_visible]),
        pool=np.ascontiguousarray(np.vstack([np.ones(pool_size), u[order][:, draws]])),
        own_variance=np.r_[0, own_variance[order]],
        root=root,
        gram=root.T @ root,
    )


def _given_parents(hidden: Network, u: Array) -> tuple[Array, Array]:
    """Return each activation's mean given its parents in each draw, and its mean variance."""
    nodes, shares = roots_hermitenorm(_N_NODES)
    mean = hidden.biases[:, None] + hidden.weights @ u
    values = np.tanh((mean + np.outer(nodes, hidden.precisions**-0.5)[..., None]) / 2)
    expected = np.tensordot(shares / shares.sum(), values, 1)
    variance = shares / shares.sum() @ np.mean((values - expected) ** 2, axis=2)
    return expected, variance + _LEAST_VARIANCE


def _drawing_order(adjacency: Array, freedom: Array) -> Array:
    """Put each unit after its parents, and last those that are free to make up for the others."""
    order: dict[int, None] = {}

    def place(j: int) -> None:
        if j not in order:
            for parent in np.flatnonzero(adjacency[j]).tolist():
                place(parent)
            order[j] = None

    for j in np.argsort(freedom, kind="stable").tolist():
        place(j)
    return np.array(list(order), np.int64)


def _prior_root(u: Array, expected: Array, own_variance: Array) -> Array:
    """Regress each unit on those before it.

    Its mean given its parents stands in for its draws, so that chance ties no units together.
    """
    n_hidden, size = u.shape
    root = np.zeros((1 + n_hidden, 1 + n_hidden))
    if n_hidden:
        centre = u.mean(axis=1)
        level = expected.mean(axis=1)
        u = u - centre[:, None]
        expected = expected - level[:, None]
        identity = np.eye(n_hidden)
        factor = np.linalg.cholesky(u @ u.T / size + _LEAST_VARIANCE * identity)
        whitener = solve_triangular(factor, identity, lower=True)
        explained = np.tril(expected @ u.T / size @ whitener.T, -1)
        slopes = explained @ whitener
        left_over = np.maximum(expected.var(axis=1) - (explained**2).sum(axis=1), 0)
        root[1:] = np.c_[slopes @ centre - level, identity - slopes]
        root[1:] /= np.sqrt(left_over + own_variance)[:, None]
    return root
