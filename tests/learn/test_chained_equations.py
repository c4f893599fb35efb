"""The completion from which a structure is learned."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skspn.learn.forest._chained_equations import complete
from tests.learn.test_splitters import dataset


def test_holes_get_observed_values_that_keep_the_correlations():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 1)) + rng.normal(size=(3000, 4))
    data = dataset(pd.DataFrame(np.where(rng.random(X.shape) < 0.35, np.nan, X)))
    filled, holes = complete(data, rng)
    assert_array_equal(filled.weights.sum(), data.weights.sum())
    for j, values in enumerate(filled.values):
        assert np.isin(values[holes[j]], values[~holes[j]]).all()
    pairs = np.corrcoef(filled.values)[np.triu_indices(4, 1)]
    assert pairs.mean() == pytest.approx(0.5, abs=0.04)
