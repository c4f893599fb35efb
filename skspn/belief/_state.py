"""The state of one chain as flat arrays.

Unit 0 is a constant of activation one and a parent of every other, so a bias is a weight.
The visible units follow, and then the hidden ones in no particular order.
"""

from typing import NamedTuple

import numpy as np

from skspn._utils import Array
from skspn.belief._moves import NO_LAYER
from skspn.belief._network import Network

# The gamma prior of the rate of the units' precisions.
# Under a vaguer prior the visible noise drifts to zero as surplus hidden units take its place.
NOISE_RATE_SHAPE, NOISE_RATE_RATE = 10.0, 200.0


class State(NamedTuple):
    """Everything that a chain samples. Only the first ``size[0]`` units are in use."""

    extended: bool
    first_hidden: int
    size: Array  # (1,)
    layer: Array  # (capacity,)
    edge: Array  # (capacity, capacity), indexed by child and parent
    weight: Array  # like edge, and zero where there is none
    precision: Array  # (capacity,), of a unit's noise
    shrinkage: Array  # (capacity,), the prior precision of a unit's incoming weights
    noise_rate: Array  # (2,), rate of the prior on visible and on hidden precisions
    buffet: Array  # (max_hidden_units + 2, 3), see _buffet
    x: Array  # (capacity, n_rows), before the sigmoid
    u: Array  # (capacity, n_rows), after it; unused for visible units
    uu: Array  # (capacity, capacity), u[i] @ u[j] among the constant and the hidden units
    xu: Array  # (capacity, capacity), x[i] @ u[j], or NaN until it is needed


class Cells(NamedTuple):
    """What is known of each visible ``x``: a value, where the bounds meet, or an interval."""

    lower: Array  # (n_visible, n_rows)
    upper: Array


def _empty_state(n_visible: int, capacity: int, n_rows: int, extended: bool) -> State:
    return State(
        extended=bool(extended),
        first_hidden=1 + n_visible,
        size=np.array([1]),
        layer=np.full(capacity, NO_LAYER),
        edge=np.zeros((capacity, capacity), bool),
        weight=np.zeros((capacity, capacity)),
        precision=np.ones(capacity),
        shrinkage=np.ones(capacity),
        noise_rate=np.full(2, NOISE_RATE_SHAPE / NOISE_RATE_RATE),
        buffet=np.ones((capacity - n_visible + 1, 3)),
        x=np.zeros((capacity, n_rows)),
        u=np.zeros((capacity, n_rows)),
        uu=np.full((capacity, capacity), np.nan),
        xu=np.full((capacity, capacity), np.nan),
    )


def make_state(network: Network, x: Array, max_hidden_units: int, extended: bool) -> State:
    """Lay out a network and its units' ``x``, with hyperparameters that suit it."""
    n_visible = network.layer_sizes[0]
    state = _empty_state(n_visible, 1 + n_visible + max_hidden_units, x.shape[1], extended)
    state.size[0] += network.n_units
    units = slice(1, state.size[0])
    state.layer[units] = network.layers
    state.edge[units, 0], state.edge[units, units] = True, network.adjacency
    state.weight[units, 0], state.weight[units, units] = network.biases, network.weights
    state.precision[units] = network.precisions
    state.shrinkage[units] = 1 / (1 + (state.weight[units] ** 2).max(axis=1))
    for group, precisions in enumerate(np.split(network.precisions, [n_visible])):
        shape = NOISE_RATE_SHAPE + len(precisions) / 2
        state.noise_rate[group] = shape / (NOISE_RATE_RATE + precisions.sum())
    state.x[units], state.u[0], state.u[units] = x, 1, np.tanh(x / 2)
    multiply_units(state)
    return state


def resize(state: State, max_hidden_units: int) -> State:
    """Copy a state into one with room for that many hidden units."""
    capacity = state.first_hidden + max_hidden_units
    size = state.size[0]
    n_rows = state.x.shape[1]
    new = _empty_state(state.first_hidden - 1, capacity, n_rows, state.extended)
    new.size[0], new.noise_rate[:] = size, state.noise_rate
    for name in ("layer", "precision", "shrinkage", "x", "u"):
        getattr(new, name)[:size] = getattr(state, name)[:size]
    for name in ("edge", "weight"):
        getattr(new, name)[:size, :size] = getattr(state, name)[:size, :size]
    new.buffet[: len(state.buffet)] = state.buffet[: len(new.buffet)]
    multiply_units(new)
    return new


def to_network(state: State) -> Network:
    """Copy the network out of a state, with its units sorted by layer."""
    units = 1 + np.argsort(state.layer[1 : state.size[0]], kind="stable")
    pairs = np.ix_(units, units)
    return Network(
        layer_sizes=tuple(np.bincount(state.layer[units]).tolist()),
        adjacency=state.edge[pairs],
        weights=state.weight[pairs],
        biases=state.weight[units, 0],
        precisions=state.precision[units],
    )


def multiply_units(state: State) -> None:
    """Compute the products that a sweep surely needs, which is far quicker than one at a time."""
    units = np.r_[0, state.first_hidden : state.size[0]]
    u = state.u[units]
    state.uu[units[:, None], units] = u @ u.T
    state.xu[: state.first_hidden, units] = state.x[: state.first_hidden] @ u.T
    state.xu[state.first_hidden : state.size[0]] = np.nan
