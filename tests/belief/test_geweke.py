"""Joint-distribution tests (Geweke 2004) of every move.

A draw of hyperparameters, network and rows from the model is also a draw from the posterior given
those rows. A correct move therefore changes no statistic of it on average.
"""

from functools import cache

import numpy as np
import pytest
from scipy import stats

from skspn.belief import Network
from skspn.belief._births import add_or_remove_units, shift_noise
from skspn.belief._edges import rewire_units
from skspn.belief._moves import Sampler
from skspn.belief._parameters import update_parameters
from skspn.belief._priors import serve_customers, serve_visitors
from skspn.belief._sampler import NETWORK_MOVES, summarise, sweep, update_rows
from skspn.belief._state import Cells, make_state
from tests.belief.test_normal import INTERVALS

N_VISIBLE, MAX_HIDDEN, N_ROWS = 2, 6, 3
Z_LIMIT = 4.0


def draw_structure(rng, extended):
    """Draw the hyperparameters and the graph, given that it keeps to the safety limit."""
    while True:
        buffet = rng.exponential(size=(MAX_HIDDEN + 2, 3))
        buffet[1:, 0] = rng.gamma(3, 1 / 3, MAX_HIDDEN + 1) / np.arange(1, MAX_HIDDEN + 2)
        sizes, edge = [N_VISIBLE], np.zeros((N_VISIBLE + MAX_HIDDEN,) * 2, bool)
        for alpha, beta, beta_jump in buffet[1:]:
            choices, n = serve_customers(rng, sizes[-1], alpha, beta), sum(sizes)
            dishes = slice(n, n + choices.shape[1])
            if not choices.size:
                return buffet, tuple(sizes), edge[:n, :n]
            if dishes.stop > len(edge):
                break
            edge[n - sizes[-1] : n, dishes] = choices
            popularity = choices.sum(axis=0) / (beta + sizes[-1])
            for size, end in zip(sizes[:-1] if extended else [], np.cumsum(sizes)):
                edge[end - size : end, dishes] = serve_visitors(rng, size, popularity, beta_jump)
            sizes.append(choices.shape[1])


def draw_joint(rng, extended, n_rows=N_ROWS):
    buffet, sizes, edge = draw_structure(rng, extended)
    n = len(edge)
    noise_rate, shrinkage = rng.gamma(10, 1 / 200, 2), rng.chisquare(1, n)
    precision = rng.gamma(0.5, 1 / np.repeat(noise_rate, [N_VISIBLE, n - N_VISIBLE]))
    weights = edge * rng.normal(size=(n, n)) / np.sqrt(shrinkage)[:, None]
    biases = rng.normal(size=n) / np.sqrt(shrinkage)
    x = biases[:, None] + rng.normal(size=(n, n_rows)) / np.sqrt(precision)[:, None]
    for k in reversed(range(n)):
        x[k] += weights[k] @ np.tanh(x / 2)
    state = make_state(Network(sizes, edge, weights, biases, precision), x, MAX_HIDDEN, extended)
    state.buffet[:], state.noise_rate[:], state.shrinkage[1 : n + 1] = buffet, noise_rate, shrinkage
    return state


def stack(states, field):
    return np.array([getattr(state, field) for state in states])


def statistics(states):
    """Return light-tailed statistics, by name, with one value for each state."""
    layer, edge, weight = (stack(states, field) for field in ("layer", "edge", "weight"))
    x, precision, shrinkage = (stack(states, field) for field in ("x", "precision", "shrinkage"))
    used = np.arange(layer.shape[1]) < stack(states, "size")
    layer = np.where(used, layer, -1)
    u = np.tanh(x / 2)
    u[:, 0] = 1
    noise = (x - weight @ u) * np.sqrt(precision)[..., None]
    gap = (layer[:, None] - layer[..., None]) * edge * (layer[:, None] > 0)
    buffet, noise_rate = np.log(stack(states, "buffet")), np.log(stack(states, "noise_rate"))

    per_unit = {
        "parents": (gap > 0).sum(2),
        "log precision": np.log(precision),
        "log shrinkage": np.log(shrinkage),
        "bias": np.log1p(weight[..., 0] ** 2),
        "weights": np.log1p(weight[..., 1:] ** 2).sum(2),
        "standard weights": np.tanh(weight**2 * shrinkage[..., None] / 2).sum(2),
        "noise": np.tanh(noise**2 / 4).sum(2),
        "activations": (u**2).sum(2),
    }
    return {
        "units": used.sum(1),
        "depth": layer.max(1),
        "first layer": (layer == 1).sum(1),
        "jumps": (gap > 1).sum((1, 2)),
        **{f"noise rate {group}": noise_rate[:, group] for group in (0, 1)},
        **{f"buffet {m} {i}": buffet[:, m, i] for m in (1, 2) for i in range(3)},
        **{f"visible {name}": (value * (layer == 0)).sum(1) for name, value in per_unit.items()},
        **{f"hidden {name}": (value * (layer > 0)).sum(1) for name, value in per_unit.items()},
    }


def drifts(move, states, n_steps=3):
    """Return the z-score of the mean change of each statistic that the move changes."""
    rng = np.random.default_rng(1)
    moved = [type(s)(*(v.copy() if isinstance(v, np.ndarray) else v for v in s)) for s in states]
    for state in moved:
        sampler = Sampler(rng, state)
        for _ in range(n_steps):
            sampler.reseed()
            move(sampler)
    before, after = statistics(states), statistics(moved)
    changes = {name: after[name] - before[name] for name in before}
    return {
        name: change.mean() / change.std() * np.sqrt(len(change))
        for name, change in changes.items()
        if change.std() > 1e-6
    }


@cache
def joint_draws(extended, n_draws=1500):
    rng = np.random.default_rng(0)
    return [draw_joint(rng, extended) for _ in range(n_draws)]


def update_exact_rows(sampler):
    x = sampler.state.x[1 : 1 + N_VISIBLE].copy()
    update_rows(sampler, Cells(x, x))


def update_vague_rows(sampler):
    """Know the first column to the whole number, and the second only by its sign, or not at all."""
    lower = np.floor(sampler.state.x[1 : 1 + N_VISIBLE])
    upper = lower + 1
    lower[1], upper[1] = np.where(lower[1] < 0, [[-np.inf], [0]], [[0], [np.inf]])
    lower[1, 1:], upper[1, 1:] = -np.inf, np.inf
    update_rows(sampler, Cells(lower, upper))


# The moves that read the prior over structures are tested under both.
CASES = [(move, True) for move in (*NETWORK_MOVES, update_exact_rows, update_vague_rows)]
CASES += [(move, False) for move in NETWORK_MOVES if move is not update_parameters]


@pytest.mark.parametrize(("move", "extended"), CASES, ids=lambda v: getattr(v, "__name__", None))
def test_a_move_keeps_the_joint_distribution(move, extended):
    scores = drifts(move, joint_draws(extended))
    assert scores, "the move changed nothing"
    assert {name: z for name, z in scores.items() if abs(z) > Z_LIMIT} == {}


@pytest.mark.parametrize("move", [add_or_remove_units, rewire_units])
def test_trying_costly_units_less_often_keeps_the_joint_distribution(move):
    def thrifty(sampler):
        sampler.allowance = 2  # networks this small are otherwise always worth a try
        move(sampler)

    scores = drifts(thrifty, joint_draws(True))
    assert {name: z for name, z in scores.items() if abs(z) > Z_LIMIT} == {}


def test_shifting_noise_keeps_the_joint_distribution_of_longer_tables():
    """With three rows, the prior alone would decide nearly every shift."""
    rng = np.random.default_rng(2)
    scores = drifts(shift_noise, [draw_joint(rng, True, n_rows=40) for _ in range(600)])
    assert "visible log precision" in scores
    assert {name: z for name, z in scores.items() if abs(z) > Z_LIMIT} == {}


@pytest.mark.parametrize("ends", INTERVALS)
def test_cells_reach_their_truncated_normal_from_any_start(ends):
    none = np.zeros((1, 1))
    network = Network((1,), none != 0, none, np.array([3.0]), np.array([4.0]))
    cells = Cells(*(np.full((1, 5000), 3 + end / 2) for end in ends))
    state = make_state(network, np.clip(-10.0, *cells), MAX_HIDDEN, extended=True)
    sampler = Sampler(np.random.default_rng(0), state)
    for _ in range(40):
        update_rows(sampler, cells)
    assert stats.kstest(2 * (state.x[1] - 3), stats.truncnorm(*ends).cdf).pvalue > 0.001


def test_a_wrong_acceptance_ratio_is_caught():
    def eager(sampler):
        sampler.state.buffet[:, 0] *= 2  # alpha, which is a factor of each birth's odds
        add_or_remove_units(sampler)
        sampler.state.buffet[:, 0] /= 2

    assert drifts(eager, joint_draws(True)[:500], n_steps=1)["units"] > Z_LIMIT


@pytest.mark.parametrize("extended", [False, True])
def test_with_the_likelihood_off_a_chain_recovers_the_prior(extended):
    rng, no_rows = np.random.default_rng(0), np.empty((N_VISIBLE, 0))
    zeros = np.zeros((N_VISIBLE, N_VISIBLE))
    empty = Network((N_VISIBLE,), zeros != 0, zeros, zeros[0], np.ones(N_VISIBLE))
    sampler, trace = Sampler(rng, make_state(empty, no_rows, MAX_HIDDEN, extended)), []
    for _ in range(10_000):
        sweep(sampler, Cells(no_rows, no_rows))
        trace.append(summarise(sampler)[1:])
    chain = np.array(trace)
    prior = np.array([summarise(Sampler(rng, draw))[1:] for draw in joint_draws(extended)])

    # The chance of each small number of units, edges and layers, and their means.
    for statistic in (lambda a: a, *(lambda a, n=n: a <= n for n in range(1, 5))):
        batches = statistic(chain).reshape(20, -1, 3).mean(axis=1)
        error = np.hypot(stats.sem(batches), stats.sem(statistic(prior)))
        assert (
            np.abs(batches.mean(axis=0) - statistic(prior).mean(axis=0)) <= Z_LIMIT * error
        ).all()
