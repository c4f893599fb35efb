import warnings

import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning

from skspn import CIBPBeliefNetwork, MSPNDensityEstimator
from skspn.datasets import make_mixed_table, make_ring


@pytest.fixture(scope="package")
def customers():
    return make_mixed_table(500, random_state=0)


@pytest.fixture(scope="package")
def model(customers):
    return MSPNDensityEstimator(structure="learnspn", random_state=0).fit(customers)


@pytest.fixture(scope="package")
def belief_network():
    X = pd.DataFrame(make_ring(80, random_state=0), columns=["$x$", "$y$"])
    X.insert(1, "constant", 1.0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return CIBPBeliefNetwork(n_iter=12, n_chains=2, random_state=0).fit(X)
