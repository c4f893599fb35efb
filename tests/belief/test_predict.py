"""The particles against quadrature over two hidden units, and against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from skspn.belief import Mixture, Network
from skspn.belief._filter import infer_rows
from skspn.belief._network import propagate
from skspn.belief._predict import Sources
from skspn.belief._proposal import make_proposal
from skspn.belief._row_proposal import RowProposal
from skspn.belief._state import Cells

N_VISIBLE = 6


def make_network(visible_precision, hidden_precision=1.0):
    """Unit 7 drives unit 6, and both drive every visible unit."""
    rng, weights = np.random.default_rng(0), np.zeros((8, 8))
    weights[:6, 6:], weights[6, 7] = rng.normal(size=(6, 2)), 1.5
    precisions = np.r_[np.full(6, visible_precision), hidden_precision, 0.5]
    return Network((6, 1, 1), weights != 0, weights, rng.normal(0, 0.3, 8), precisions)


def make_cells(network, vague):
    lower = propagate(network, np.random.default_rng(1).normal(size=(8, 12)))[:N_VISIBLE]
    upper = lower.copy()
    if vague:
        lower[0], upper[1], lower[2], upper[2] = -np.inf, np.inf, -np.inf, np.inf
        lower[3], upper[3] = lower[3] - 0.1, upper[3] + 0.05
    return Cells(lower, upper)


def integrate(network, lower, upper):
    """Return one row's log-density and mean activations, by a sum over a grid."""
    reach = 2 + 5 / np.sqrt(network.precisions[6:, None])
    grids = reach * np.linspace(-1, 1, 301)
    x = np.reshape(np.meshgrid(*grids), (2, -1))
    mean = network.biases[:, None] + network.weights[:, 6:] @ np.tanh(x / 2)
    scale = network.precisions[:, None] ** -0.5
    log_joint = stats.norm.logpdf(x, mean[6:], scale[6:]).sum(axis=0)
    for a, b, m, s in zip(lower, upper, mean, scale):
        mass = special.ndtr((b - m) / s) - special.ndtr((a - m) / s)
        log_joint += stats.norm.logpdf(a, m, s) if a == b else np.log(mass + 1e-300)
    log_density = special.logsumexp(log_joint) + np.log(reach / 150).sum()
    return log_density, np.tanh(x / 2) @ special.softmax(log_joint)


# With low precisions the pool serves both units. Otherwise one is steered, and it may be binary.
@pytest.mark.parametrize(
    ("visible", "hidden", "tolerance"), [(1.0, 1.0, 0.01), (1000.0, 1.0, 0.1), (50.0, 0.03, 0.2)]
)
@pytest.mark.parametrize("vague", [False, True])
def test_densities_and_activations_match_quadrature(visible, hidden, tolerance, vague):
    network = make_network(visible, hidden)
    cells = make_cells(network, vague)
    rows = zip(cells.lower.T, cells.upper.T)
    log_density, activations = zip(*(integrate(network, *row) for row in rows))

    # A default model averages twenty networks.
    runs = Mixture([network] * 20, 0, 32, 1).infer(cells, n_draws=32)
    errors = np.array([run.log_density for run in runs]) - log_density
    assert np.sqrt(np.mean(errors**2)) < 2 * tolerance
    assert np.abs(np.log(np.exp(errors).mean(axis=0))).max() < tolerance
    assert_allclose(np.mean([run.activations for run in runs], 0), activations, atol=0.03)
    assert_allclose(np.mean([run.draws for run in runs], (0, 2)), activations, atol=0.04)


def test_the_density_is_unbiased_under_a_proposal_that_is_wrong():
    network = make_network(30.0)
    cells = make_cells(network, vague=False)
    expected = [integrate(network, row, row)[0] for row in cells.lower.T]
    proposal = make_proposal(network, 0, 256)
    root = 0.6 * proposal.root
    root[1:, 0] += 0.5
    proposal = proposal._replace(root=root, gram=root.T @ root, own_variance=np.full(3, 100.0))
    keys = np.arange(400, dtype=np.uint64)[:, None] << 40
    bounds = [np.ascontiguousarray(bound.T) for bound in cells]
    found = [infer_rows(proposal, *bounds, key.repeat(len(bounds[0])), 16, 0)[0] for key in keys]
    ratio = np.mean([np.exp(run - expected) for run in found], axis=0)
    assert_allclose(ratio, 1, atol=0.05)


def make_linear_network(n_visible=40, n_hidden=25):
    """Hidden units so quiet that they are linear, which makes the network a factor analysis."""
    rng, n = np.random.default_rng(0), n_visible + n_hidden
    loadings, weights = rng.normal(size=(n_visible, n_hidden)), np.zeros((n, n))
    weights[:n_visible, n_visible:] = 2 * loadings / 0.02
    precisions = np.r_[np.full(n_visible, 4.0), np.full(n_hidden, 0.02**-2)]
    network = Network((n_visible, n_hidden), weights != 0, weights, np.zeros(n), precisions)
    return network, loadings @ loadings.T + np.eye(n_visible) / 4


def test_many_units_match_factor_analysis_whatever_cells_are_missing():
    network, covariance = make_linear_network()
    rng = np.random.default_rng(1)
    x = rng.multivariate_normal(np.zeros(40), covariance, 6).T
    known = rng.random(x.shape) < np.linspace(0.3, 1, 6)
    cells = Cells(np.where(known, x, -np.inf), np.where(known, x, np.inf))
    mixture = Mixture([network] * 8, 0, 32, 1)
    scores = special.logsumexp([run.log_density for run in mixture.infer(cells)], 0, b=1 / 8)
    spread = mixture.spread(cells, 100, noisy=np.ones(len(cells.lower), bool))
    for row, seen, score, draws in zip(x.T, known.T, scores, spread):
        within = covariance[seen][:, seen]
        assert score == pytest.approx(
            stats.multivariate_normal(cov=within).logpdf(row[seen]), abs=0.1
        )
        gain = np.linalg.solve(within, covariance[seen][:, ~seen]).T
        scale = np.sqrt(np.diag(covariance[~seen][:, ~seen] - gain @ covariance[seen][:, ~seen]))
        standard = (draws[:, ~seen] - gain @ row[seen]) / scale
        assert_allclose(standard.mean(axis=0), 0, atol=0.25)
        assert_allclose(standard.std(axis=0), 1, atol=0.2)


def test_the_proposal_finds_the_posterior_mean_under_cells_that_are_known_by_their_sign():
    network, _ = make_linear_network(8, 3)
    x = propagate(network, np.random.default_rng(0).normal(size=(11, 400_000)))
    side = x[:8, 0] > 0
    expected = np.tanh(x[8:, ((x[:8] > 0) == side[:, None]).all(axis=0)] / 2)

    proposal = make_proposal(network, 0, 32)
    of_row = RowProposal(proposal)
    of_row.fit(np.where([side], 0, -np.inf), np.where([side], np.inf, 0), 0)
    root = np.asarray(of_row.root)
    mean = np.linalg.solve(root[1:, 1:], -root[1:, 0])[np.argsort(proposal.order)]
    assert_allclose((mean - expected.mean(axis=1)) / expected.std(axis=1), 0, atol=0.3)


@pytest.mark.parametrize(
    ("lower", "upper"), [(-np.inf, np.inf), (-1, 0.5), (30, np.inf), (-np.inf, -30)]
)
@pytest.mark.parametrize(("flat", "family"), [(False, stats.norm), (True, stats.logistic)])
def test_a_visible_unit_is_drawn_between_its_bounds(lower, upper, flat, family):
    ones = np.ones((1, 3000))
    sources = Sources(0 * ones, ones, np.full(3000, flat))
    (x,) = sources.draw(np.random.default_rng(0), Cells(lower * ones, upper * ones))
    tail = family.sf if lower > 0 else family.cdf
    shares = (tail(x) - tail(lower)) / (tail(upper) - tail(lower))
    assert stats.kstest(shares, "uniform").pvalue > 0.001


def test_the_background_is_drawn_only_when_asked_for_and_where_it_explains_the_row():
    network, rng = make_network(1000.0), np.random.default_rng(0)
    x = np.c_[make_cells(network, False).lower[:, 0], np.full(N_VISIBLE, 8.0)]
    mixture = Mixture([network], 0, 32, 1)
    for background, expected in [(True, [False, True]), (False, [False, False])]:
        sources = mixture.posterior_sources(rng, Cells(x, x), 1, background)
        assert sources.is_background.tolist() == expected
