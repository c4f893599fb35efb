"""The density of a row under one network, and its hidden activations, by sequential Monte Carlo.

Particles draw the hidden units one after another, from the network. The `Guide` looks ahead: it
says how well the units that are still to come can explain the row, and each draw is steered that
way. The weights take the steering out again, so the density is unbiased however poor the guide.

Steering gains nothing for a unit that is nearly a function of its parents. The first units are
therefore taken from the guide's pool, which is far larger than the particles and serves every row.
"""

import math
from typing import NamedTuple

import numpy as np

from skspn._utils import Array
from skspn.belief._filter import infer_rows
from skspn.belief._guide import Guide, make_guide
from skspn.belief._network import Network
from skspn.belief._state import Cells

# Draws in the pool for each particle. With many columns, more would cost much and explain no row.
_POOL_RATIO, _WIDE_POOL_RATIO, _WIDE_COLUMNS = 64, 8, 16
_POOL_BOUNDS = 1024, 16384


class Posterior(NamedTuple):
    """What one network makes of some rows."""

    log_density: Array  # (n_rows,)
    activations: Array  # (n_rows, n_hidden), the posterior mean of u
    draws: Array  # (n_rows, n_draws, n_hidden), of u


def prepare(network: Network, seed: int, n_particles: int) -> Guide:
    """Return the guide for `infer`, with a pool that suits that many particles."""
    ratio = _WIDE_POOL_RATIO if network.layer_sizes[0] > _WIDE_COLUMNS else _POOL_RATIO
    size = np.clip(2 ** math.ceil(math.log2(ratio * n_particles)), *_POOL_BOUNDS)
    return make_guide(np.random.default_rng(seed), network, int(size))


def infer(guide: Guide, cells: Cells, keys: Array, n_particles: int, n_draws: int = 0) -> Posterior:
    """Estimate each row's log-density and hidden units.

    A row's random numbers follow from its key. With one key for all, no row depends on its batch.
    """
    lower, upper = (np.ascontiguousarray(bound.T) for bound in cells)
    keys = np.broadcast_to(keys, len(lower)).astype(np.uint64)
    log_density, activations, draws = infer_rows(guide, lower, upper, keys, n_particles, n_draws)
    return Posterior(log_density, activations.clip(-1, 1), draws)
