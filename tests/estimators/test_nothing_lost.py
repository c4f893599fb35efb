"""A fit that fails keeps the earlier model, and no call touches the user's warning filters."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest
from sklearn.base import clone

import skspn
from skspn._utils import silenced, warn
from tests.storage.cases import LABELS, NUMBERS, TABLE, tree

MODELS = {
    "density": (tree(), None),
    "imputer": (skspn.SPNImputer(tree()), None),
    "detector": (skspn.SPNOutlierDetector(tree()), None),
    "classifier": (skspn.SPNClassifier(tree()), TABLE["city"]),
    "regressor": (skspn.SPNRegressor(tree()), TABLE["visits"]),
    "transformer": (skspn.SPAETransformer(tree(), embedding="cat"), None),
    "labels": (skspn.SPAEClassifier(n_estimators=1), LABELS),
    "belief": (skspn.CIBPBeliefNetwork(n_iter=2, n_chains=1), None),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", MODELS)
def test_a_refused_fit_changes_nothing(name):
    model, y = clone(MODELS[name][0]), MODELS[name][1]
    bad = NUMBERS.assign(other=np.inf)
    for _ in "unfitted", "fitted":
        before = pickle.dumps(model)
        with pytest.raises(ValueError, match="other"):
            model.fit(bad, y)
        assert pickle.dumps(model) == before
        model.fit(NUMBERS, y)


@pytest.mark.parametrize("method", ["fit", "partial_fit", "refine"])
def test_an_interrupt_at_the_last_step_changes_nothing(method, monkeypatch):
    model = tree().fit(NUMBERS)
    before = vars(model).copy()
    monkeypatch.setattr(
        "skspn.estimators._density.Activations", Mock(side_effect=KeyboardInterrupt)
    )
    with pytest.raises(KeyboardInterrupt):
        getattr(model, method)(NUMBERS[:60])
    assert vars(model).keys() == before.keys()
    assert all(value is before[name] for name, value in vars(model).items())


def test_callbacks_are_torn_down_after_a_failed_fit():
    protocol = pytest.importorskip("sklearn.callback").FitCallback
    ended = []

    class Failing(protocol):
        def on_fit_task_end(self, estimator, context):
            raise KeyboardInterrupt

        def teardown(self, estimator, context):
            ended.append(estimator)

    model = tree().set_callbacks(Failing())
    with pytest.raises(KeyboardInterrupt):
        model.fit(NUMBERS)
    assert ended == [model]


def test_silence_holds_only_our_warnings_in_its_own_thread():
    with warnings.catch_warnings(record=True, action="always") as caught, silenced():
        warn("ours")
        warnings.warn("the user's", stacklevel=1)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(warn, "another thread's").result()
    assert [str(warning.message) for warning in caught] == ["the user's", "another thread's"]
