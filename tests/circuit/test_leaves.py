"""Every leaf operation of every family, against sums and integrals of its density."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skspn.circuit import Circuit, GraphCircuit
from skspn.circuit._grid import Grid
from skspn.circuit._inference import log_evidence
from skspn.circuit._interval_set import IntervalSet
from skspn.circuit._layout import Assembler
from skspn.circuit._leaves import Gaussians, Histograms, Poissons

EDGES = np.array([-2.0, 0, 1, 3, 7])


def tables(discrete, sloped, atom=False):
    edges = np.r_[EDGES, np.nextafter(1, 0)] if atom else EDGES
    cells = IntervalSet.bins(edges, discrete)
    grid = Grid(cells, np.r_[-0.8, np.zeros(len(cells) - 2), 0.5])
    rng = np.random.default_rng(0)
    tilt = rng.uniform(-0.9, 0.9, (2, len(grid))) * (grid.stretch > 0) * (cells.hi > cells.lo)
    return Histograms(0, grid, rng.dirichlet(np.ones(len(grid)), 2), tilt if sloped else None)


GROUPS = {
    "gaussian": Gaussians(0, np.array([0.5, 4]), np.array([1, 2.5])),
    "poisson": Poissons(0, np.array([0.7, 6.2])),
    "bernoulli": Histograms(0, Grid.of_labels(2), np.array([[0.2, 0.8], [0.9, 0.1]])),
    "categorical": Histograms(
        0, Grid.of_labels(4), np.array([[0.1, 0.2, 0, 0.7], [0.4, 0.3, 0.2, 0.1]])
    ),
    "histogram": tables(False, False),
    "linear": tables(False, True),
    "spiked": tables(False, True, atom=True),
    "count histogram": tables(True, False),
    "count linear": tables(True, True),
}
PIECES = {
    "all": [(-np.inf, np.inf)],
    "inside": [(0.25, 5)],
    "two": [(-4, -1), (1, 9.5)],
    "tail": [(0.75, np.inf)],
}


@pytest.fixture(params=GROUPS)
def group(request):
    return GROUPS[request.param]


@pytest.fixture(params=PIECES)
def allowed(request, group):
    return IntervalSet.union(
        [IntervalSet.between(*ends, group.discrete) for ends in PIECES[request.param]]
    )


def brute_force(group, allowed):
    """Return points of the region, and each leaf's probability of each."""
    if group.discrete:
        x, weights = np.arange(-80.0, 80), 1
    else:
        nodes, weights = np.polynomial.legendre.leggauss(8)
        x = (np.arange(-80, 80, 0.25)[:, None] + (1 + nodes) / 8).ravel()
        atoms = group.grid.cells.lo[group.grid.is_atom] if isinstance(group, Histograms) else []
        x, weights = np.r_[x, atoms], np.r_[np.tile(weights / 8, 640), np.ones(len(atoms))]
    return x, np.exp(group.log_density(x)) * weights * allowed.contains(x)


def test_density_has_total_mass_one(group):
    assert_allclose(brute_force(group, IntervalSet.everything(group.discrete))[1].sum(axis=1), 1)


def test_kernel_agrees_with_the_density(group):
    assembler = Assembler()
    assembler.product([], [0])
    x = np.arange(-12, 12, 1 if group.discrete else 0.125)
    x = np.arange(2) if group is GROUPS["bernoulli"] else x
    scores = log_evidence(Circuit([GraphCircuit(assembler.graph(), [group[[1]]])]), x[:, None])
    assert_allclose(scores, group.log_density(x)[1], atol=1e-12)


def test_mass_and_moments(group, allowed):
    x, p = brute_force(group, allowed)
    assert_allclose(np.exp(group.log_mass(allowed)), p.sum(axis=1), rtol=1e-10)
    p /= p.sum(axis=1, keepdims=True)
    mean, variance = group.moments(allowed)
    assert_allclose(mean, p @ x, rtol=1e-9)
    assert_allclose(variance, p @ x**2 - (p @ x) ** 2, rtol=1e-9, atol=1e-12)


def test_quantile_inverts_the_distribution_function(group, allowed):
    levels = np.linspace(0.0013, 0.9987, 23)
    for leaf in range(2):
        x = group.quantile(np.full(23, leaf), levels, allowed)
        assert allowed.contains(x).all()
        for level, value in zip(levels, x):
            before = value - 1 if group.discrete else np.nextafter(value, -np.inf)
            below, upto = (
                group.log_mass(allowed & IntervalSet.between(-np.inf, end, group.discrete))[leaf]
                for end in (before, value)
            )
            below, upto = np.exp([below, upto] - group.log_mass(allowed)[leaf])
            assert below - 1e-10 <= level <= upto + 1e-10


def test_no_point_is_above_the_mode(group):
    x, _ = brute_force(group, IntervalSet.everything(group.discrete))
    mode, log_peak = group.mode()
    assert_allclose(np.diag(group.log_density(mode)), log_peak)
    assert (group.log_density(x).max(axis=1) <= log_peak + 1e-12).all()


@pytest.mark.parametrize("lo", [40.0, -1000.0])
def test_gaussian_far_tail(lo):
    group, allowed = Gaussians(0, np.zeros(1), np.ones(1)), IntervalSet.between(lo, lo + 1, False)
    near = min(abs(lo), abs(lo + 1))
    assert group.log_mass(allowed)[0] == pytest.approx(stats.norm.logsf(near), rel=1e-12)
    mean, variance = group.moments(allowed)
    assert abs(mean[0]) - near == pytest.approx(1 / near, rel=2e-3)
    assert variance[0] == pytest.approx(near**-2, rel=5e-3)
    x = group.quantile(np.zeros(1, int), np.array([0.5]), allowed)
    assert abs(x[0]) - near == pytest.approx(np.log(2) / near, rel=2e-3)


@pytest.mark.parametrize("name", ["gaussian", "linear"])
@pytest.mark.parametrize("lo", [0.5, 30.0])
def test_a_narrow_interval_has_the_density_times_its_width(name, lo):
    group, allowed = GROUPS[name], IntervalSet.between(lo, lo + 2.0**-40, False)
    expected = group.log_density(np.array([lo]))[:, 0] - 40 * np.log(2)
    assert_allclose(group.log_mass(allowed), expected, atol=1e-9)
    assert_allclose(group.moments(allowed)[0], lo)


def test_poisson_far_tail():
    group, allowed = GROUPS["poisson"], IntervalSet.between(900, np.inf, True)
    expected = stats.poisson.logpmf(900, 0.7) - np.log1p(-0.7 / 901)
    assert group.log_mass(allowed)[0] == pytest.approx(expected, abs=1e-8)
    assert group.quantile(np.array([0]), np.array([0.5]), allowed)[0] == 900
