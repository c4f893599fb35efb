import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skspn import CircuitBuilder, MSPNDensityEstimator, SPNDensityEstimator
from skspn.datasets import make_mixed_table
from skspn.layered import LayeredCircuit

ALL_ROWS = {"validation_fraction": 0, "random_state": 0}


def independent():
    b = CircuitBuilder()
    leaves = [b.bernoulli(0, 0.5), b.poisson(1, 2), b.gaussian(2, mean=1e6, std=1e3)]
    return b.build(b.product(leaves))


def naive_bayes(n_features):
    b = CircuitBuilder()
    classes = [
        b.product([b.bernoulli(0, y), *(b.bernoulli(1 + j, 0.5) for j in range(n_features))])
        for y in (0, 1)
    ]
    return b.build(b.sum(classes, [0.5, 0.5]))


def test_generative_training_finds_the_weighted_maximum_likelihood():
    rng, n = np.random.default_rng(0), 500
    X = np.column_stack([rng.random(n) < 0.2, rng.poisson(4, n), rng.normal(1.001e6, 500, n)])
    X[rng.random(X.shape) < 0.2], weights = np.nan, rng.integers(1, 9, n)
    options = {"max_iter": 60, "batch_size": 125, "learning_rate": 0.05, **ALL_ROWS}
    model = LayeredCircuit(independent()).fit(X, sample_weight=weights, **options).to_estimator()
    repeated = np.repeat(X, weights, axis=0)
    means = [model.expectation(j) for j in range(3)]
    assert_allclose(
        (means - np.nanmean(repeated, axis=0)) / np.nanstd(repeated, axis=0), 0, atol=0.03
    )
    assert model.variance(2) == pytest.approx(np.nanvar(repeated[:, 2]), rel=0.05)


def test_discriminative_training_corrects_naive_bayes():
    """Three copies of one feature make naive Bayes count it thrice; the truth is 0.8."""
    X, weights = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], [1, 3], axis=1), [400, 100, 100, 400]
    answers = []
    for target in (None, 0):
        network = LayeredCircuit(naive_bayes(3))
        network.fit(X, target=target, sample_weight=weights, max_iter=60, **ALL_ROWS)
        answers.append(network.to_estimator().probability({0: 1}, given={1: 1, 2: 1, 3: 1}))
    assert_allclose(answers, [0.8**3 / (0.8**3 + 0.2**3), 0.8], atol=0.02)


def test_training_adapts_a_mixed_model_to_other_rows():
    table = make_mixed_table(1200, random_state=0)
    model = MSPNDensityEstimator(structure="learnspn", random_state=0).fit(table[:200])
    old = table[200:].query("age > 50")
    train, test = old[::2], old[1::2]
    trained = LayeredCircuit(model).fit(train, max_iter=10, random_state=0).to_estimator()
    assert trained.score(test) > model.score(test) + 0.3
    assert trained.impute(test).notna().all(axis=None)


def test_the_seed_repeats_and_weights_count_rows():
    X = np.column_stack([np.arange(40) % 2, np.arange(40) % 5, 1e6 + np.arange(40)])
    weights, options = np.arange(40) % 3, {"max_iter": 3, "batch_size": 8, "random_state": 0}
    one = LayeredCircuit(independent()).fit(X, sample_weight=weights, **options)
    other = LayeredCircuit(independent()).fit(np.repeat(X, weights, axis=0)[::-1], **options)
    assert one.validation_score_[-1] > one.validation_score_[0]
    assert_array_equal(one.to_estimator().score_samples(X), other.to_estimator().score_samples(X))


def test_a_ruinous_step_size_keeps_the_start():
    model = SPNDensityEstimator.from_circuit(independent())
    X = model.sample(100, random_state=0)
    network = LayeredCircuit(model).fit(X, learning_rate=1e4, random_state=0)
    assert len(network.validation_score_) == 4
    assert_allclose(network.to_estimator().score_samples(X), model.score_samples(X))


def test_frozen_parameters_stay():
    network = LayeredCircuit(naive_bayes(1))
    network.leaves.requires_grad_(False)
    model = network.fit([[1, 1]] * 9 + [[0, 1]], **ALL_ROWS).to_estimator()
    assert model.probability({0: 1}) > 0.6
    assert model.probability({1: 1}) == pytest.approx(0.5)


def test_a_gaussian_keeps_the_rounding_error():
    table = pd.DataFrame({"x": np.arange(60) / 10})
    model = SPNDensityEstimator(structure="learnspn", alpha=1e-9).fit(table)
    options = {"max_iter": 60, "learning_rate": 1.0, **ALL_ROWS}
    trained = LayeredCircuit(model).fit(table.assign(x=2.95), **options).to_estimator()
    assert 0.1**2 / 12 <= trained.variance("x") < model.variance("x") / 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_iter": 0}, "max_iter"),
        ({"batch_size": None}, "batch_size"),
        ({"learning_rate": 0}, "learning_rate"),
        ({"validation_fraction": 1}, "validation_fraction"),
        ({"sample_weight": [1]}, "sample_weight"),
        ({"target": []}, "target must name"),
        ({"target": 7}, "no column 7"),
        ({"target": 0}, "missing in every row"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        LayeredCircuit(naive_bayes(1)).fit([[np.nan, 0], [np.nan, 1]], **options)


def test_an_impossible_row_is_refused():
    b = CircuitBuilder()
    with pytest.raises(ValueError, match="zero density"):
        LayeredCircuit(b.build(b.bernoulli(0, 1))).fit([[0], [1]])
