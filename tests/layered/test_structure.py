from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from skspn import MSPNDensityEstimator, SPNDensityEstimator
from skspn.circuit import Circuit, GraphCircuit
from skspn.circuit._grid import Grid
from skspn.circuit._leaves import Histograms
from skspn.datasets import make_mixed_table
from skspn.learn import Bins, Dataset, leaf_models
from skspn.learn._binning import MISSING_BIN
from skspn.learn.gradient._relaxation import Relaxation
from skspn.learn.gradient._structure import GradientStructure, _assemble

GRADIENT = {"structure": "gradient", "max_iter": 2, "random_state": 0}


def relaxation(codes, depth=2):
    n_columns, n_rows = codes.shape
    bins = Bins(codes.astype(np.uint8), np.full(n_columns, 3), np.ones(n_columns, bool))
    return Relaxation(
        bins, np.ones(n_rows), depth, 3, torch.device("cpu"), np.random.default_rng(0)
    )


def rounded(relaxed, regions):
    masses = relaxed._log_leaves().detach().double().exp().numpy().reshape(len(regions), 3, -1, 3)
    groups = [Histograms(j, Grid.of_labels(3), masses[j, :, r].T) for j, r in enumerate(regions)]
    graph = _assemble(relaxed.sum_weights(), np.array(regions)).graph()
    circuit = Circuit([GraphCircuit(graph, groups)])
    return SPNDensityEstimator.from_circuit(circuit)


def test_the_gains_are_the_changes_in_the_rounded_circuit_s_likelihood():
    """Move one column through all regions, empty ones too, and score by the compiled pass."""
    rng = np.random.default_rng(0)
    codes = np.where(rng.random((4, 50)) < 0.2, MISSING_BIN, rng.integers(3, size=(4, 50)))
    relaxed, X = relaxation(codes), np.where(codes == MISSING_BIN, np.nan, codes).T
    gains = relaxed.objective(torch.tensor([0, 0, 1, 3]), np.arange(50), np.array([3]))[1]
    expected = [
        rounded(relaxed, [0, 0, 1, r]).conditional_score_samples(X, [0, 1, 2]).mean()
        for r in range(4)
    ]
    assert np.ptp(expected) > 0.01
    assert_allclose(gains[:, 0], expected, atol=1e-5)


def test_the_constraints_vanish_only_on_valid_scopes():
    assignment = torch.tensor([[1, 0, 0, 0], [0.5, 0.5, 0, 0], [0.5, 0, 0.5, 0]]).T
    assert_allclose(relaxation(np.zeros((3, 1))).violation(assignment), [0, 0.5, 1])


def test_it_finds_planted_groups_and_beats_a_shuffle():
    rng = np.random.default_rng(0)
    group = rng.permutation(16) % 4
    X = ((rng.random((600, 4)) < 0.5)[:, group] ^ (rng.random((600, 16)) < 0.05)).astype(float)
    tree = SPNDensityEstimator(structure="learnspn", n_latent_states=4).fit(X)
    data = Dataset.of_rows(tree._model_.schema.columns, X[:400], np.ones(400))
    learner = GradientStructure.sized(
        data, leaf_models(data, "parametric", 0.1), tree.n_latent_states, tree.max_iter, "cpu"
    )
    circuit, regions = learner.search(data, rng)
    # The search is local, and can leave a column in the region next to its group's.
    assert sum(np.bincount(regions[group == g]).max() for g in range(4)) >= 15
    shuffled = learner.search(data, rng, rng.permutation(regions))[0]
    ours, theirs = (SPNDensityEstimator.from_circuit(c).score(X[400:]) for c in (circuit, shuffled))
    assert ours > theirs + 1


def test_the_circuit_sums_to_one_and_repeats_without_touching_torch():
    rng = np.random.default_rng(0)
    X, weights = rng.random((20, 9)) < 0.4, rng.integers(0, 3, 20)
    states = np.array(list(product([False, True], repeat=9)))
    before = torch.get_rng_state(), torch.get_num_threads()
    model = SPNDensityEstimator(**GRADIENT).fit(X, sample_weight=weights)
    with torch.inference_mode():
        again = SPNDensityEstimator(**GRADIENT).fit(np.repeat(X, weights, axis=0)[::-1])
    assert np.exp(model.score_samples(states)).sum() == pytest.approx(1)
    assert_array_equal(model.score_samples(states), again.score_samples(states))
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1] == torch.get_num_threads()


def test_a_mixed_table_with_holes(Density):
    table = make_mixed_table(500, missing=0.2, random_state=0)
    train, test = table[:250], table[250:]
    model = Density(**GRADIENT).fit(train)
    assert model.circuit_.is_complete()
    assert model.circuit_.is_decomposable()
    independent = Density(structure="learnspn", min_samples_split=1000).fit(train)
    assert model.score(test) > independent.score(test) + 0.5
    assert model.sample(5).dtypes.equals(table.dtypes)
    assert list(model.structures_.index) == ["gradient"]


@pytest.mark.parametrize(
    "columns",
    [{"a": [1.5]}, {"a": [1, 1, 1], "b": [np.nan] * 3, "c": ["x", "y", None]}],
    ids=["one cell", "constant and empty"],
)
@pytest.mark.filterwarnings("ignore:Column .b. has no observed value")
def test_degenerate_tables(columns):
    table = pd.DataFrame(columns)
    independent = MSPNDensityEstimator(structure="learnspn").fit(table)
    score = MSPNDensityEstimator(**GRADIENT).fit(table).score(table)
    assert score == pytest.approx(independent.score(table), abs=0.3)


def test_an_unknown_device_is_named():
    with pytest.raises(ValueError, match="device must be"):
        SPNDensityEstimator(device="abacus", **GRADIENT).fit([[0, 1], [1, 0]])
