"""Threads, forks, interrupts and scikit-learn's settings."""

import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_equal
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

import skspn
from tests.storage.cases import LABELS, NUMBERS, TABLE, answers, as_lists, fit_models, tree

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and timer signals")

STORED = sorted((Path(__file__).parent / "storage" / "version_1").glob("*.skspn"))


def ask(model):
    results = answers(model)
    if hasattr(model, "sample"):
        results["sample"] = model.sample(5, random_state=0)
        results["score"] = model.score_samples(results["sample"])
    return as_lists(results)


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_two_threads_query_one_model(path):
    # Just loaded, so that both threads also meet whatever is worked out on first use.
    model, start = skspn.load(path), threading.Barrier(2)

    def work(_):
        start.wait()
        return [ask(model) for _ in range(2)]

    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(work, range(2)))
    assert_equal(found, [[ask(skspn.load(path))] * 2] * 2)


def fit_in_threads():
    models = [
        tree(n_estimators=2, n_jobs=2).fit(TABLE),
        skspn.SPAEClassifier(n_estimators=2, n_jobs=2, random_state=0).fit(NUMBERS, LABELS),
        skspn.CIBPBeliefNetwork(n_iter=2, n_chains=2, n_jobs=2, random_state=0).fit(NUMBERS),
    ]
    return [ask(model) for model in models]


@posix
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_fits_and_queries_after_its_parent_used_threads():
    expected = fit_in_threads()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_equal(pool.apply_async(fit_in_threads).get(timeout=120), expected)


def endless(structure, n_jobs, **params):
    return skspn.MSPNDensityEstimator(
        structure=structure, n_estimators=1000, n_jobs=n_jobs, random_state=0, **params
    )


LONG_FITS = {
    "chains": lambda n_jobs: skspn.CIBPBeliefNetwork(n_iter=10**6, n_chains=2, n_jobs=n_jobs),
    "labels": lambda n_jobs: skspn.SPAEClassifier(n_estimators=1000, n_jobs=n_jobs),
    "embedding": lambda n_jobs: skspn.SPAETransformer(endless("learnspn", n_jobs)),
    "latent tree": lambda n_jobs: skspn.SPNImputer(endless("latent_tree", n_jobs)),
    "gradient": lambda n_jobs: endless("gradient", n_jobs),
}


@pytest.fixture
def ctrl_c(monkeypatch):
    """Return what checks that a signal, as from Ctrl-C, ends a call after so many seconds."""

    def interrupt(seconds, function, *args):
        try:
            # It repeats, as a user would: Python only reports an exception inside a finaliser.
            signal.setitimer(signal.ITIMER_REAL, seconds, 1)
            function(*args)
        except KeyboardInterrupt:
            return
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        pytest.fail("The call ended by itself.")

    def report_others(unraisable, report=sys.unraisablehook):
        if unraisable.exc_type is not KeyboardInterrupt:
            report(unraisable)

    monkeypatch.setattr(sys, "unraisablehook", report_others)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    yield interrupt
    signal.signal(signal.SIGALRM, previous)


def join_others(earlier):
    for thread in set(threading.enumerate()) - earlier:
        if thread.is_alive():  # one that is only being started cannot be joined
            thread.join(timeout=30)


@posix
def test_ctrl_c_at_any_moment_of_a_sweep_keeps_the_earlier_chains(ctrl_c):
    model = skspn.CIBPBeliefNetwork(n_iter=1, n_chains=1, warm_start=True).fit(NUMBERS[:6])
    model.set_params(n_iter=10**4)
    for seconds in np.linspace(0.01, 0.03, 40):
        ctrl_c(seconds, model.fit, NUMBERS[:6])
    assert model.n_iter_ == 1


@posix
@pytest.mark.parametrize("structure", ["forest", "latent_tree", "auto"])
def test_ctrl_c_at_any_moment_of_a_fit_is_a_keyboard_interrupt(structure, ctrl_c):
    X = np.random.default_rng(0).normal(size=(20_000, 6)).cumsum(axis=1)
    model = skspn.MSPNDensityEstimator(structure=structure, n_estimators=2).fit(X[:100])
    score = model.score(X[:100])
    model.set_params(n_estimators=40)
    earlier = set(threading.enumerate())
    for seconds in np.linspace(0.1, 0.5, 8):
        ctrl_c(seconds, model.fit, X)
        join_others(earlier)
    assert model.score(X[:100]) == score


@posix
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("name", LONG_FITS)
def test_ctrl_c_stops_a_long_fit_and_its_threads(name, n_jobs, ctrl_c):
    if name == "gradient":
        pytest.importorskip("torch")
        # torch imports more on first use, and an interrupted import would spoil later tests.
        endless("gradient", 1).set_params(n_estimators=1).fit(NUMBERS[:20])
    model, rng = LONG_FITS[name](n_jobs), np.random.default_rng(0)
    X = np.tanh(rng.normal(size=(30_000, 3))) @ rng.normal(size=(3, 6))
    X += 0.1 * rng.normal(size=X.shape)
    earlier = set(threading.enumerate())
    ctrl_c(0.4, model.fit, X, X > 0)
    join_others(earlier)
    assert set(threading.enumerate()) <= earlier  # left alone, they would run for hours
    with pytest.raises(NotFittedError):
        check_is_fitted(model)


@pytest.mark.parametrize(
    "config",
    [
        {"transform_output": "pandas"},
        {"transform_output": "polars"},
        {"assume_finite": True, "skip_parameter_validation": True, "working_memory": 1},
        {"enable_metadata_routing": True},
    ],
    ids=lambda config: str(next(iter(config.items()))),
)
def test_scikit_learns_settings_change_no_result(config, default_answers):
    with config_context(**config):
        models = fit_models()
        assert_equal({name: ask(model) for name, model in models.items()}, default_answers)


@pytest.fixture(scope="module")
def default_answers():
    return {name: ask(model) for name, model in fit_models().items()}


@pytest.mark.parametrize("name", ["spn", "mspn", "cibp"])
def test_an_integer_seed_repeats_its_samples_and_none_does_not(name):
    model = skspn.load(STORED[0].with_stem(name))
    assert model.sample(9).equals(model.sample(9))
    assert not model.sample(9).equals(model.sample(9, random_state=1))
    for seed in None, np.random.default_rng(0), np.random.RandomState(0):
        model.set_params(random_state=seed)
        assert not model.sample(9).equals(model.sample(9))
