import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from torch.func import functional_call

from skspn import CircuitBuilder, MSPNDensityEstimator, SPNDensityEstimator
from skspn.datasets import make_mixed_table
from skspn.layered import LayeredCircuit
from tests.naive import enumerate_states, random_model

FAMILIES = ["bernoulli", "gaussian", "mixed", "categorical", "poisson"]
MODELS = {
    "tree": SPNDensityEstimator(structure="learnspn"),
    "latent_tree": SPNDensityEstimator(structure="latent_tree", n_latent_states=4, max_iter=2),
    "sloped_mixture": MSPNDensityEstimator(structure="learnspn", n_estimators=2, leaves="linear"),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return (
        MODELS[request.param].set_params(random_state=0).fit(make_mixed_table(300, random_state=0))
    )


@pytest.fixture
def awkward():
    """New rows with many holes, values in both tails, a stray count and an unseen label."""
    table = make_mixed_table(40, missing=0.3, random_state=1).astype({"age": float})
    table.loc[0, "income"], table.loc[1, "income"] = -500.0, 1e4
    table.loc[2, "age"], table.loc[3, "age"], table.loc[4, "age"] = 30.5, 400, np.nan
    table.loc[5, "job"], table.loc[6, "joined"] = "astronaut", pd.Timestamp("1900-01-01")
    return table


def scores(network, table, **options):
    return network(network.encode(table), **options).detach().numpy()


def random_rows(seed, n_rows=30):
    rng = np.random.default_rng(seed)
    rows = rng.integers(0, [2, 1, 5, 3, 6], (n_rows, 5)).astype(float)
    rows[:, 1] = rng.normal(0, 2, n_rows)
    return np.where(rng.random(rows.shape) < 0.3, np.nan, rows)


def shake(network, seed=0):
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for values in network.parameters():
            values += 0.3 * torch.randn(values.shape, generator=generator)
    return network


def skipping_circuit():
    """A node read at three depths, a sum under a sum, and a product under a product."""
    b = CircuitBuilder()
    shared = b.sum([b.bernoulli(0, 0.2), b.bernoulli(0, 0.7)], [0.4, 0.6])
    deep = b.product([b.sum([shared, b.bernoulli(0, 0.9)], [0.5, 0.5]), b.bernoulli(1, 0.3)])
    inner = b.sum([deep, b.product([shared, b.bernoulli(1, 0.6)])], [0.1, 0.9])
    nested = b.product([b.product([shared, b.bernoulli(1, 0.5)]), b.bernoulli(2, 0.8)])
    return b.build(b.sum([b.product([inner, b.bernoulli(2, 0.1)]), nested], [0.7, 0.3]))


@pytest.mark.parametrize("seed", range(5))
def test_a_dag_agrees_with_its_naive_twin(seed):
    estimator, twin = random_model(FAMILIES, seed)
    rows = random_rows(seed)
    network = LayeredCircuit(estimator.circuit_)
    assert_allclose(network(torch.tensor(rows)).detach(), twin.log_value(rows), atol=1e-12)


def test_a_fitted_model_agrees_with_the_compiled_pass(model, awkward):
    network = LayeredCircuit(model)
    assert_allclose(scores(network, awkward), model.score_samples(awkward), rtol=1e-12)
    others = list(awkward.columns.drop(["plan", "age"]))
    assert_allclose(
        scores(network, awkward, target=["plan", "age"]),
        model.conditional_score_samples(awkward, others),
        atol=1e-8,
    )


def test_gradients_are_finite_with_holes_and_tails(model, awkward):
    network = LayeredCircuit(model)
    rows = network.encode(awkward).requires_grad_()
    network(rows).sum().backward()
    assert all(values.grad.isfinite().all() for values in [rows, *network.parameters()])
    assert not rows.grad[rows.isnan()].any()


def test_gradients_are_the_compiled_pass_s_finite_differences(model, awkward):
    network = LayeredCircuit(model)
    network(network.encode(awkward[7:])).mean().backward()
    ends = []
    for step in (1e-6, -1e-6):
        moved, rng, slope = LayeredCircuit(model), np.random.default_rng(0), 0.0
        for ours, theirs in zip(network.parameters(), moved.parameters()):
            direction = torch.tensor(rng.normal(size=ours.shape))
            theirs.data += step * direction
            slope += float((ours.grad * direction).sum())
        ends.append(moved.to_estimator().score(awkward[7:]))
    assert slope == pytest.approx((ends[0] - ends[1]) / 2e-6, rel=1e-5)


def test_gradients_reach_the_cells():
    network = LayeredCircuit(random_model(["gaussian"] * 3, 0)[0])
    rows = torch.linspace(-2, 2, 6, dtype=torch.float64).reshape(2, 3)
    assert torch.autograd.gradcheck(network, rows.requires_grad_())


def test_the_cells_gradient_counts_the_forest_and_the_outlying_rows():
    X = np.random.default_rng(0).normal(size=(300, 2)) @ [[1, 0.8], [0, 0.6]]
    X[0, 0] = 1e4
    model = MSPNDensityEstimator(random_state=0).fit(X)
    assert len(model.circuit_.components) == 3
    new = np.array([[0.3, 0.1], [-1.1, -0.7], [1.4, np.nan], [-6, -5], [1.1e4, 0.2]])
    rows = torch.tensor(new, requires_grad=True)
    LayeredCircuit(model)(rows).sum().backward()
    for j, step in enumerate(1e-6 * np.eye(2)):
        slope = (model.score_samples(new + step) - model.score_samples(new - step)) / 2e-6
        np.testing.assert_allclose(rows.grad[:, j], slope, atol=1e-5)


def test_the_way_back_keeps_the_model_and_its_columns(model, awkward):
    network = LayeredCircuit(FrozenEstimator(model))
    before = model.score_samples(awkward)
    assert_allclose(network.to_estimator().score_samples(awkward), before, rtol=1e-12)
    back = shake(network).to_estimator()
    assert type(back) is type(model)
    assert repr(back.circuit_) == repr(model.circuit_)
    assert_allclose(back.score_samples(awkward), scores(network, awkward), rtol=1e-12)
    assert back.sample(5).dtypes.equals(model.sample(5).dtypes)
    assert back.probability({"income": pd.Interval(-np.inf, np.inf)}) == pytest.approx(1)
    assert_array_equal(model.score_samples(awkward), before)


def test_any_parameters_give_a_distribution():
    families = ["bernoulli", "mixed", "gaussian"]
    estimator, twin = random_model(families, 1)
    states, probabilities = enumerate_states(families, twin)
    log_volumes = np.log(probabilities) - twin.log_value(states)
    densities = shake(LayeredCircuit(estimator))(torch.tensor(states)).detach().numpy()
    assert np.exp(densities + log_volumes).sum() == pytest.approx(1, abs=1e-7)


def test_the_matrices_alone_give_the_likelihood():
    """Evaluate the layers by the formulas, at the row of zeros."""
    circuit = skipping_circuit()
    network, values = LayeredCircuit(circuit), np.empty(0)
    log_leaves = np.log(np.concatenate([group.mass[:, 0] for group in circuit.as_graph.groups]))
    owners, first = network.owners.numpy(), 0
    for layer in network.matrices():
        if layer.kind == "sum":
            values = np.log(layer.matrix @ np.exp(values))
        else:
            own = [np.flatnonzero(owners == first + i) for i in range(layer.matrix.shape[0])]
            values = layer.matrix @ np.append(values, log_leaves[np.concatenate(own)])
            first += len(values)
    expected = SPNDensityEstimator.from_circuit(circuit).score_samples([[0, 0, 0]])
    assert_allclose(values, expected)
    assert_allclose(network(torch.zeros(1, 3)).detach(), expected)


def test_the_matrices_meet_the_constraints(model):
    for source in (model, skipping_circuit()):
        layers = LayeredCircuit(source).matrices()
        assert layers[0].kind == "product"
        for below, layer in pairwise(layers):
            assert layer.kind != below.kind
            assert not (layer.input_scopes[: below.scopes.shape[0]] != below.scopes).nnz
        for kind, matrix, input_scopes, scopes in layers:
            assert_allclose((matrix @ input_scopes).toarray(), scopes.toarray())
            assert set(scopes.data) == {1}
            assert_allclose(matrix.sum(axis=1) if kind == "sum" else matrix.data, 1)
        assert_array_equal(layers[-1].scopes.toarray(), np.ones((1, layers[0].scopes.shape[1])))


def test_zeros_stay_zero_and_pass_no_gradient():
    b = CircuitBuilder()
    never = b.sum([b.categorical(0, [0.5, 0.5, 0, 0]), b.categorical(0, [1, 0, 0, 0])], [0.5, 0.5])
    either = [b.product([x, b.poisson(1, 2)]) for x in (never, b.categorical(0, [0, 0.3, 0.7, 0]))]
    network = shake(LayeredCircuit(b.build(b.sum(either, [0.5, 0.5]))))
    result = network(torch.tensor([[2.0, 1], [3, 1]]))
    assert result.isfinite().tolist() == [True, False]
    result[0].backward()
    assert all(values.grad.isfinite().all() for values in network.parameters())
    assert network.to_estimator().probability({0: 3}) == 0


def test_a_lone_leaf_and_no_rows():
    b = CircuitBuilder()
    network = LayeredCircuit(b.build(b.gaussian(0, mean=1, std=2)))
    assert network(torch.ones(1, 1)).item() == pytest.approx(-np.log(2 * np.sqrt(2 * np.pi)))
    assert network(torch.ones(0, 1)).shape == (0,)


def test_single_precision_keeps_cells_and_times_apart(model, awkward):
    result = scores(LayeredCircuit(model).float(), awkward)
    assert result.dtype == np.float32
    assert_allclose(result, model.score_samples(awkward), rtol=1e-5)


def test_nothing_stays_behind_on_another_device(model, awkward):
    network = LayeredCircuit(model, device="meta")
    result = network(network.encode(awkward), target="plan")
    result.sum().backward()
    assert result.shape == (len(awkward),)
    assert all(values.grad.is_meta for values in network.parameters())


def test_it_is_stored_and_called_like_any_module(model, awkward):
    trained, fresh = shake(LayeredCircuit(model)), LayeredCircuit(model)
    rows, expected = fresh.encode(awkward), scores(trained, awkward)
    assert_array_equal(functional_call(fresh, trained.state_dict(), rows), expected)
    fresh.load_state_dict(trained.state_dict())
    assert_array_equal(scores(fresh, awkward), expected)
    assert_array_equal(scores(pickle.loads(pickle.dumps(trained)), awkward), expected)


def test_bad_input_is_named(model, awkward):
    with pytest.raises(NotFittedError):
        LayeredCircuit(SPNDensityEstimator())
    with pytest.raises(ValueError, match="estimator must be"):
        LayeredCircuit("model")
    with pytest.raises(ValueError, match="device must be"):
        LayeredCircuit(model, device="abacus")
    network = LayeredCircuit(model)
    rows = network.encode(awkward)
    for wrong in (awkward, rows[:, :3], rows[0]):
        with pytest.raises(ValueError, match=r"rows must be a tensor of shape \(n_samples, 7\)"):
            network(wrong)
    with pytest.raises(ValueError, match="no column 'plam'"):
        network(rows, target="plam")
    with pytest.raises(ValueError, match="'income'"):
        network.encode(awkward.assign(income=np.inf))
    next(network.parameters()).data.fill_(np.nan)
    with pytest.raises(ValueError, match="not finite"):
        network.to_estimator()


def test_an_invalid_circuit_is_refused():
    b = CircuitBuilder()
    with pytest.raises(ValueError, match="not decomposable"):
        LayeredCircuit(b.build(b.product([b.bernoulli(0, 0.5), b.bernoulli(0, 0.2)])))
