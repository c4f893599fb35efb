"""A question that is answered from kept factors must equal a pass through the whole circuit."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import skspn
from skspn.circuit import _circuit, log_evidence

TABLE = skspn.datasets.make_mixed_table(300, missing=0.1, random_state=0)
OPTIONS = {
    "age": [pd.Interval(25, 50), 40, [20, 21, 90], pd.Interval(300, 400)],
    "income": [pd.Interval(10.33, 45), 31.07, [pd.Interval(0, 9), pd.Interval(60, np.inf)]],
    "job": ["clerk", ["clerk", "student"]],
    "claims": [0, pd.Interval(0, np.inf)],
    "owner": [True],
}


@pytest.mark.parametrize("structure", ["auto", "learnspn", "latent_tree", "forest"])
def test_kept_factors_give_what_a_whole_pass_gives(Density, structure):
    model = Density(structure=structure, n_estimators=3, random_state=0).fit(TABLE)._model_
    rng, blank = np.random.default_rng(0), np.full((2, TABLE.shape[1]), np.nan)
    for _ in range(40):
        names = rng.permutation(list(OPTIONS))[: rng.integers(1, 5)].tolist()
        given = {name: OPTIONS[name][rng.integers(len(OPTIONS[name]))] for name in names}
        conditions = model.schema.encode_conditions(given, as_evidence=True)
        one, two = (log_evidence(model.circuit, blank[:n], conditions)[0] for n in (1, 2))
        assert one == pytest.approx(two, abs=1e-9)
    assert model.circuit.condition_factors.cache_info().hits > 40


def test_an_event_that_underflows_goes_through_logarithms():
    b = skspn.CircuitBuilder()
    parts = [b.product([b.gaussian(0, m, 1), b.gaussian(1, -m, 1)]) for m in (-40, 40)]
    model = skspn.SPNDensityEstimator.from_circuit(b.build(b.sum(parts, [0.5, 0.5])))._model_
    conditions = model.schema.encode_conditions({0: 40.0, 1: 40.0}, as_evidence=True)
    found = log_evidence(model.circuit, np.full((1, 2), np.nan), conditions)
    assert found == pytest.approx(stats.norm.logpdf([0, 80]).sum())


def test_what_is_kept_is_bounded_and_not_stored(monkeypatch):
    monkeypatch.setattr(_circuit, "_FACTOR_BYTES", 100_000)
    model = skspn.MSPNDensityEstimator(n_estimators=3, random_state=0).fit(TABLE)
    size = len(pickle.dumps(model))
    for age in range(20, 80):
        model.probability({"age": age})
    assert 0 < model.circuit_.condition_factors.cache_info().currsize < 60
    assert len(pickle.dumps(model)) < 1.01 * size
