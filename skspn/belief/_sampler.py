"""The sweep, and the running of several chains."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from skspn._utils import Array, Jobs, checkpoint
from skspn._utils.constants import MAX_STEPS, ROUNDING
from skspn.belief._activations import move_rows
from skspn.belief._births import add_or_remove_units, shift_noise, split_or_merge_noise
from skspn.belief._edges import rewire_units
from skspn.belief._moves import Sampler
from skspn.belief._network import Network
from skspn.belief._parameters import update_buffet, update_parameters
from skspn.belief._predict import Mixture
from skspn.belief._regression import squared_noise
from skspn.belief._start import fill_cells, start_state
from skspn.belief._state import Cells, State, make_state, multiply_units, resize, to_network

# Each of these, and update_rows, keeps the posterior on its own.
NETWORK_MOVES = (
    update_parameters,
    update_buffet,
    rewire_units,
    add_or_remove_units,
    split_or_merge_noise,
    shift_noise,
)
TRACED = ("log_likelihood", "n_units", "n_edges", "depth")

# Chains report back this often, for the progress bar and so that a lost worker loses little.
_SWEEPS_PER_TASK = 100
# For the first activations of a chain that resumes.
_N_PARTICLES = 32


class Plan(NamedTuple):
    """What is the same for all chains of a run."""

    cells: Cells
    extended: bool
    max_hidden_units: int
    names: tuple[str, ...] | None = None  # of the visible units


@dataclass(frozen=True)
class Chain:
    """A chain between two sweeps. Advancing it makes a new one, with a generator of its own."""

    rng: Generator
    state: State | None = None  # without spare capacity; None outside a fit, as it holds the rows
    trace: tuple[Array, ...] = ()  # one block of shape (n_sweeps, len(TRACED)) for each task
    networks: tuple[Network, ...] = ()


def sweep(sampler: Sampler, cells: Cells) -> None:
    """Apply every move once."""
    checkpoint()
    sampler.reseed()  # so that it does not matter where a task ends
    for move in NETWORK_MOVES:
        move(sampler)
    update_rows(sampler, cells)


def update_rows(sampler: Sampler, cells: Cells) -> None:
    """Move every unit that is not known exactly."""
    move_rows(sampler, *cells)
    multiply_units(sampler.state)


def run_chains(
    chains: list[Chain],
    plan: Plan,
    n_sweeps: int,
    keep: Array,
    n_jobs: int | None,
    report: Callable[[int], object],
) -> list[Chain]:
    """Advance the chains, and give each the networks that it has at the sweeps in `keep`."""
    chains = [replace(chain, networks=()) for chain in chains]
    for first in range(0, n_sweeps, _SWEEPS_PER_TASK):
        kept = np.isin(np.arange(first, min(first + _SWEEPS_PER_TASK, n_sweeps)), keep)
        chains = Jobs(n_jobs).run([partial(_advance, chain, plan, kept) for chain in chains])
        report(len(kept))
    return chains


def resume(chain: Chain, plan: Plan) -> Chain:
    """Go on from a chain's last network, with activations drawn anew for the plan's rows."""
    rng = deepcopy(chain.rng)
    network = chain.networks[-1]
    cells = plan.cells
    mixture = Mixture([network], int(rng.integers(2**32)), _N_PARTICLES, n_jobs=1)
    u = mixture.infer(cells, 1, rng)[0].draws[:, 0].T
    hidden = slice(len(cells.lower), None)
    # A saturated activation says only on which side its x is; that x is drawn anew, further out.
    x = 2 * np.arctanh(np.clip(u, ROUNDING - 1, 1 - ROUNDING))
    fresh = network.biases[hidden, None] + network.weights[hidden, hidden] @ u
    fresh += rng.standard_normal(u.shape) / np.sqrt(network.precisions[hidden, None])
    x = np.where(np.abs(u) > 1 - ROUNDING, np.copysign(np.maximum(abs(fresh), abs(x)), u), x)
    x = np.vstack([fill_cells(rng, cells), x])
    sampler = Sampler(rng, make_state(network, x, len(u), plan.extended))
    sampler.reseed()
    for _ in range(MAX_STEPS):  # which correct what the particles have missed
        update_rows(sampler, cells)
    return replace(chain, rng=rng, state=sampler.state)


def _advance(chain: Chain, plan: Plan, kept: Array) -> Chain:
    rng = deepcopy(chain.rng)
    cells = Cells(*map(np.ascontiguousarray, plan.cells))
    if chain.state is None:
        state = start_state(rng, cells, plan.max_hidden_units, plan.extended)
    else:
        state = resize(chain.state, plan.max_hidden_units)
    sampler = Sampler(rng, state)
    trace = np.empty((len(kept), len(TRACED)))
    networks = list(chain.networks)
    for i, keep in enumerate(kept):
        sweep(sampler, cells)
        trace[i] = summarise(sampler)
        if keep:
            networks.append(replace(to_network(state), names=plan.names))
    state = resize(state, state.size[0] - state.first_hidden)
    return Chain(rng, state, (*chain.trace, trace), tuple(networks))


def summarise(sampler: Sampler) -> tuple[float, int, int, int]:
    """Return the quantities in `TRACED`."""
    state = sampler.state
    size = state.size[0]
    precision = state.precision[1 : state.first_hidden]
    variance = np.array([squared_noise(sampler, k + 1) for k in range(len(precision))])
    variance /= max(state.x.shape[1], 1)
    log_likelihood = (np.log(precision / (2 * np.pi)) - precision * variance).sum() / 2
    n_edges = np.count_nonzero(state.edge[:size, 1:size])
    return log_likelihood, size - 1, int(n_edges), state.layer[:size].max()
