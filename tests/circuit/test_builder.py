import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skspn import CircuitBuilder, SPNDensityEstimator
from tests.naive import random_model


@given(st.integers(1, 6), st.integers(0, 999))
def test_random_circuits_are_valid_and_counted_right(n_columns, seed):
    model, root = random_model(["categorical"] * n_columns, seed)
    nodes, circuit = {}, model.circuit_
    root.log_value(np.zeros((1, n_columns)), memo=nodes)
    height = {}
    for node in nodes:
        height[node] = max((1 + height[child] for child in node.children), default=0)
    assert circuit.is_complete()
    assert circuit.is_decomposable()
    assert circuit.n_nodes == len(nodes)
    assert circuit.n_edges == sum(len(node.children) for node in nodes)
    assert circuit.depth == height[root]


def test_an_incomplete_sum_is_named():
    b = CircuitBuilder()
    bad = b.sum([b.bernoulli(0, 0.5), b.bernoulli(1, 0.5)], [0.5, 0.5])
    circuit = b.build(b.product([bad, b.poisson(2, 1)]))
    assert (circuit.is_complete(), circuit.is_decomposable()) == (False, True)
    with pytest.raises(ValueError, match=f"Sum node {bad} is not complete"):
        SPNDensityEstimator.from_circuit(circuit)


def test_an_overlapping_product_is_named():
    b = CircuitBuilder()
    pair = b.product([b.bernoulli(0, 0.5), b.gaussian(1, 0, 1)])
    bad = b.product([pair, b.gaussian(1, 0, 1)])
    circuit = b.build(b.sum([bad, pair], [0.5, 0.5]))
    assert (circuit.is_complete(), circuit.is_decomposable()) == (True, False)
    with pytest.raises(ValueError, match=f"Product node {bad} is not decomposable.*column 1"):
        SPNDensityEstimator.from_circuit(circuit)


def test_selectivity_that_no_single_column_shows():
    b = CircuitBuilder()

    def either(*states):
        rows = [b.product([b.bernoulli(j, bit) for j, bit in enumerate(s)]) for s in states]
        return b.sum(rows, np.full(len(rows), 1 / len(rows)))

    even, odd = either((0, 0), (1, 1)), either((0, 1), (1, 0))
    assert b.build(b.sum([even, odd], [0.3, 0.7])).is_selective()
    bad = b.sum([even, either((0, 1), (1, 1))], [0.3, 0.7])
    with pytest.raises(ValueError, match=f"Sum node {bad} is not selective"):
        b.build().check_selective()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda b: b.bernoulli(0, 1.2), "p must"),
        (lambda b: b.bernoulli(-1, 0.5), "column must"),
        (lambda b: b.categorical(0, [0.5, 0.6]), "probabilities must"),
        (lambda b: b.categorical(0, [np.nan, 1]), "probabilities must"),
        (lambda b: b.poisson(0, 0), "rate must"),
        (lambda b: b.gaussian(0, np.inf, 1), "mean must"),
        (lambda b: b.gaussian(0, 0, 0), "std must"),
        (lambda b: b.product([]), "children must"),
        (lambda b: b.product([7]), "children must"),
        (lambda b: b.sum([0], [0.5, 0.5]), "weights must"),
        (lambda b: b.sum([0, 0], [1.5, -0.5]), "weights must"),
        (lambda b: b.build(3), "root must"),
        (lambda b: b.build(b.sum([0, b.poisson(0, 1)], [0.5, 0.5])), "Column 0"),
        (lambda b: SPNDensityEstimator.from_circuit(b.build(b.poisson(2, 1))), "column 0"),
        (lambda b: SPNDensityEstimator.from_circuit(b.build(), ["a", "b"]), "columns must"),
    ],
)
def test_bad_arguments_are_named(call, message):
    builder = CircuitBuilder()
    builder.gaussian(0, 0, 1)
    with pytest.raises(ValueError, match=message):
        call(builder)


def test_a_circuit_from_a_newer_release_is_refused():
    circuit = random_model(["poisson"], 0)[0].circuit_
    state = circuit.__getstate__() | {"_skspn_format": 99}
    with pytest.raises(ValueError, match="newer skspn"):
        pickle.loads(pickle.dumps(circuit)).__setstate__(state)
