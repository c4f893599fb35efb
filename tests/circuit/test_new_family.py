"""A family without a compiled formula must answer as the same one with a formula does."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skspn import Circuit, CircuitBuilder, SPNDensityEstimator
from skspn.circuit import Gaussians, GraphCircuit, Leaves


class Uncompiled(Gaussians):
    pack, quadrature = Leaves.pack, Leaves.quadrature

    def statistics(self, x):
        return np.column_stack([np.ones(len(x)), x, x**2])

    def expected_statistics(self):
        return np.column_stack([np.ones(len(self)), self.mean, self.mean**2 + self.std**2])

    def in_units_of(self, start, statistics):
        return statistics

    def refit(self, statistics, min_std):
        _, mean, square = (statistics / statistics[:, :1]).T
        return Uncompiled(self.column, mean, np.sqrt(square - mean**2))


@pytest.fixture
def pair():
    b = CircuitBuilder()
    products = [
        b.product([b.gaussian(0, k, 1 + k), b.gaussian(1, -2 * k, 1), b.poisson(2, 1 + k)])
        for k in range(3)
    ]
    built = b.build(b.sum(products, [0.2, 0.3, 0.5]))
    groups = [Uncompiled(**vars(g)) if type(g) is Gaussians else g for g in built.as_graph.groups]
    return [
        SPNDensityEstimator.from_circuit(c)
        for c in (built, Circuit([GraphCircuit(built.as_graph.graph, groups)]))
    ]


@pytest.mark.parametrize(
    ("ask", "tolerance"),
    [
        (lambda model, X: model.score_samples(X), 1e-9),
        (
            lambda model, X: model.probability({0: pd.Interval(0, 1)}, {1: pd.Interval(-9, -2)}),
            1e-9,
        ),
        (lambda model, X: model.impute(X, "mpe"), 1e-9),
        (lambda model, X: model.transform(X), 1e-9),
        (lambda model, X: model.mutual_information(), 1e-6),
        (lambda model, X: model.partial_fit(X).score_samples(X), 1e-9),
    ],
)
def test_the_answers_agree(pair, ask, tolerance):
    X = pair[0].sample(300, random_state=0)
    X[np.random.default_rng(0).random(X.shape) < 0.2] = np.nan
    assert_allclose(*(ask(model, X) for model in pair), atol=tolerance)
