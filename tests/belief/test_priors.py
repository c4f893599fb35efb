from collections import Counter
from math import factorial

import numpy as np
import pytest
from scipy import stats

from skspn.belief import Network, sample_cibp, sample_ecibp, sample_ibp
from skspn.belief._buffet import log_structure
from skspn.belief._moves import Sampler
from skspn.belief._state import make_state


def assert_mean(draws, expected):
    assert abs(np.mean(draws) - expected) < 4 * stats.sem(draws)


@pytest.mark.parametrize(("alpha", "beta"), [(2.0, 1.0), (1.5, 4.0), (3.0, 0.3)])
def test_the_ibp_has_the_expected_dishes_and_edges(alpha, beta):
    rng = np.random.default_rng(0)
    draws = [sample_ibp(5, alpha=alpha, beta=beta, random_state=rng) for _ in range(600)]
    assert_mean([z.shape[1] for z in draws], alpha * np.sum(beta / (beta + np.arange(5))))
    assert_mean([z.sum() for z in draws], alpha * 5)
    assert_mean([z[-1].sum() for z in draws], alpha)
    assert_mean([np.sum(z[1] & z[4]) for z in draws], alpha / (1 + beta))


def test_in_the_cibp_each_unit_expects_alpha_parents_all_in_the_next_layer():
    rng = np.random.default_rng(0)
    draws = [sample_cibp(3, alpha=0.8, beta=2, random_state=rng) for _ in range(600)]
    assert_mean([s.n_edges - 0.8 * s.n_units for s in draws], 0)
    assert_mean([np.sum(s.layers == 1) for s in draws], 0.8 * (1 + 2 / 3 + 2 / 4))
    edges = max(draws, key=lambda s: s.n_edges).edges
    assert set(edges.parent_layer - edges.child_layer) == {1}


def test_visitors_follow_the_choice_rule_of_the_ecibp():
    rng, beta, beta_jump = np.random.default_rng(0), 0.7, 1.5
    first, second = [], []
    for _ in range(1000):
        s = sample_ecibp(2, beta=beta, beta_jump=beta_jump, random_state=rng)
        for dish in s.adjacency[:, s.layers == 2].T:
            popularity = dish[s.layers == 1].sum() / (beta + s.layer_sizes[1])
            first.append(dish[0] - popularity)
            chance = (beta_jump * popularity + dish[0]) / (beta_jump + 1)
            second.append((dish[1] - chance) * (dish[0] - 0.5))
    assert_mean(first, 0)
    assert_mean(second, 0)


@pytest.mark.parametrize("extended", [False, True])
def test_the_log_probability_matches_how_often_a_structure_is_drawn(extended):
    rng, n_draws = np.random.default_rng(0), 3000
    sample, jump = (sample_ecibp, {"beta_jump": 1.5}) if extended else (sample_cibp, {})
    counts, chances = Counter(), {}
    for _ in range(n_draws):
        s = sample(2, alpha=0.6, beta=0.7, random_state=rng, **jump)
        # Shuffling each hidden layer makes every order of its units equally likely.
        order = np.lexsort([np.r_[0, 1, rng.random(s.n_units - 2)], s.layers])
        edge = s.adjacency[np.ix_(order, order)]
        counts[key := (s.layer_sizes, edge.tobytes())] += 1
        n_orders = np.prod([factorial(size) for size in s.layer_sizes[1:]])
        network = Network(s.layer_sizes, edge, 1.0 * edge, *np.ones((2, s.n_units)))
        state = make_state(network, np.empty((s.n_units, 0)), s.n_units, extended)
        state.buffet[:] = 0.6, 0.7, 1.5
        chances[key] = np.exp(log_structure(Sampler(rng, state))) / n_orders
    common = [key for key in counts if chances[key] * n_draws > 15]
    observed = np.array([counts[key] for key in common])
    expected = np.array([chances[key] * n_draws for key in common])
    assert len(common) > 10
    rest = n_draws - observed.sum(), n_draws - expected.sum()
    assert stats.chisquare([*observed, rest[0]], [*expected, rest[1]]).pvalue > 0.001


@pytest.mark.parametrize("sample", [sample_cibp, sample_ecibp])
def test_a_runaway_cascade_is_cut_with_a_warning(sample):
    with pytest.warns(UserWarning, match="max_hidden_units=50"):
        structure = sample(3, alpha=5, max_hidden_units=50, random_state=0)
    assert 3 < structure.n_units <= 53


@pytest.mark.parametrize(
    ("sample", "arguments", "name"),
    [
        (sample_ibp, {"n_customers": 0}, "n_customers"),
        (sample_ibp, {"n_customers": 2, "alpha": 0}, "alpha"),
        (sample_cibp, {"n_visible": 2, "beta": np.nan}, "beta"),
        (sample_ecibp, {"n_visible": 2, "beta_jump": -1}, "beta_jump"),
    ],
)
def test_a_bad_argument_is_named(sample, arguments, name):
    with pytest.raises(ValueError, match=name):
        sample(**arguments)
