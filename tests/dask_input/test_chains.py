"""A belief network's chains on joblib's Dask backend."""

import joblib
import pytest
from distributed import get_task_stream
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from skspn import CIBPBeliefNetwork
from skspn.datasets import make_ring


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_chains_on_a_cluster_equal_local_ones(client):
    X = make_ring(100, random_state=0)
    settings = {"n_iter": 10, "n_chains": 3, "n_networks": 2, "warm_start": True, "random_state": 0}
    # The second fit sends chains that are under way there and back.
    local = CIBPBeliefNetwork(**settings).fit(X).fit(X)
    with joblib.parallel_config("dask"), get_task_stream(client) as stream:
        remote = CIBPBeliefNetwork(**settings).fit(X).fit(X)
    assert stream.data
    assert_frame_equal(remote.trace_, local.trace_, rtol=1e-7)
    assert_allclose(remote.score_samples(X[:5]), local.score_samples(X[:5]))
