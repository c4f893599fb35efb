"""The Monte Carlo estimates against quadrature over two hidden units."""

import numpy as np
import pytest
from scipy import special, stats

from skspn.belief import Network
from skspn.belief._network import propagate
from skspn.belief._predict import infer
from skspn.belief._state import Cells

N_VISIBLE = 6


def make_network(visible_precision):
    """Unit 7 drives unit 6, and both drive every visible unit."""
    rng, weights = np.random.default_rng(0), np.zeros((8, 8))
    weights[:6, 6:], weights[6, 7] = rng.normal(size=(6, 2)), 1.5
    precisions = np.r_[np.full(6, visible_precision), 1.0, 0.5]
    return Network((6, 1, 1), weights != 0, weights, rng.normal(0, 0.3, 8), precisions)


def integrate(network, lower, upper):
    """Return one row's log-density and mean activations, by a sum over a grid."""
    grid, step = np.linspace(-7, 7, 201, retstep=True)
    x = np.reshape(np.meshgrid(grid, grid), (2, -1))
    mean = network.biases[:, None] + network.weights[:, 6:] @ np.tanh(x / 2)
    scale = network.precisions[:, None] ** -0.5
    log_joint = stats.norm.logpdf(x, mean[6:], scale[6:]).sum(axis=0)
    for a, b, m, s in zip(lower, upper, mean, scale):
        mass = special.ndtr((b - m) / s) - special.ndtr((a - m) / s)
        log_joint += stats.norm.logpdf(a, m, s) if a == b else np.log(mass + 1e-300)
    return special.logsumexp(log_joint) + 2 * np.log(step), np.tanh(x / 2) @ special.softmax(
        log_joint
    )


# With the higher precision the pool is too sparse, and rows take the tempered path.
@pytest.mark.parametrize(("precision", "tolerance"), [(4.0, 0.02), (1000.0, 0.25)])
@pytest.mark.parametrize("vague", [False, True])
def test_densities_and_activations_match_quadrature(precision, tolerance, vague):
    network = make_network(precision)
    lower = propagate(network, np.random.default_rng(1).normal(size=(8, 12)))[:N_VISIBLE]
    upper = lower.copy()
    if vague:
        lower[0], upper[1], lower[2], upper[2] = -np.inf, np.inf, -np.inf, np.inf
        lower[3], upper[3] = lower[3] - 0.1, upper[3] + 0.05
    log_density, activations = zip(*(integrate(network, *row) for row in zip(lower.T, upper.T)))

    runs = [infer(network, Cells(lower, upper), seed, n_particles=32) for seed in range(20)]
    errors = np.array([run.log_density for run in runs]) - log_density
    assert np.sqrt(np.mean(errors**2)) < 2 * tolerance
    # A default model averages twenty networks.
    assert np.abs(np.log(np.exp(errors).mean(axis=0))).max() < tolerance
    np.testing.assert_allclose(
        np.mean([run.activations for run in runs], 0), activations, atol=0.02
    )
