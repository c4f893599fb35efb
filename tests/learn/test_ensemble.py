"""Folds, the members that lack them, and how those are weighed and mixed."""

import pickle
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from skspn import MSPNDensityEstimator
from skspn.circuit import log_evidence, mix, unmix
from skspn.datasets import make_mixed_table
from skspn.learn import N_FOLDS, Folds, PairwiseMarginals, Split
from skspn.learn.ensemble._events import Events
from skspn.learn.ensemble._members import Member
from skspn.learn.ensemble._weights import _PRIOR_ROWS, row_weights
from skspn.model import RowScorer
from tests.learn.test_splitters import dataset
from tests.naive import random_model


@given(st.lists(st.floats(0, 11), min_size=1, max_size=30), st.integers(0, 2**63))
def test_the_folds_share_each_weight_as_they_would_so_many_repeats(weights, key):
    folds, rows = Folds(key, np.zeros(1), np.ones(1)), np.arange(len(weights), dtype=float)[:, None]
    expected = np.zeros((N_FOLDS, len(rows)))
    for i, (first, weight) in enumerate(zip(folds.of_rows(rows), weights)):
        for repeat in range(12):
            expected[(first + repeat) % N_FOLDS, i] += np.clip(weight - repeat, 0, 1)
    assert_allclose(folds.deal(rows, np.array(weights)), expected, atol=1e-12)
    halves = folds.deal(np.vstack([rows, rows]), np.tile(weights, 2) / 2)
    assert_allclose(halves.reshape(N_FOLDS, 2, -1).sum(axis=1), expected, atol=1e-12)


def test_a_fold_depends_on_the_cells_and_the_key_alone():
    rows = np.indices((100, 100), float).reshape(2, -1).T
    rows[rows == 7] = np.nan
    ours, other = (Folds(key, np.zeros(2), np.ones(2)) for key in (1, 2))
    found = ours.of_rows(rows)
    assert_allclose(np.bincount(found) / len(rows), 1 / N_FOLDS, atol=0.02)
    assert np.mean(found == other.of_rows(rows)) == pytest.approx(1 / N_FOLDS, abs=0.02)
    respelled = np.where(np.isnan(rows), -np.nan, np.where(rows == 0, -0.0, rows))
    assert_array_equal(ours.of_rows(respelled[::-1]), found[::-1])


@pytest.mark.parametrize("update", [None, "partial_fit", "refine"])
@pytest.mark.parametrize("structure", ["learnspn", "forest", "latent_tree"])
def test_no_member_learns_from_the_fold_that_it_lacks(structure, update):
    def labelled(seed):
        names = pd.CategoricalDtype(list(range(400)))
        first = np.random.default_rng(seed).normal(size=200)
        return pd.DataFrame({"x": first, "id": pd.Series(200 * seed + np.arange(200), dtype=names)})

    table = labelled(0)
    model = MSPNDensityEstimator(structure=structure, n_estimators=4, random_state=0).fit(table)
    if update:
        options = {"validation_fraction": 0} if update == "refine" else {}
        getattr(model, update)(table := labelled(1), **options)
    rows = model._model_.schema.encode(model._table(table))[0]
    only_ids = np.where([False, True], rows, np.nan)
    scores = np.array([log_evidence(own.circuit, only_ids) for own in model._model_.by_fold])
    # Each label occurs once, so the members that have not seen it find it the least probable.
    assert np.mean(scores.argmin(axis=0) == model._model_.folds.of_rows(rows)) > 0.9


def test_the_held_out_score_foretells_that_of_new_rows(Density):
    train, test = (make_mixed_table(3000, random_state=seed) for seed in (0, 1))
    model = Density(rules=None, random_state=0).fit(train)
    fair = RowScorer(model._model_, is_fair=True).scores(model._table(test), None).mean()
    assert model.held_out_score_ == pytest.approx(fair, abs=0.12)
    assert model.held_out_score_ < model.score(test) < model.score(train)


def test_the_held_out_score_is_the_mean_under_the_members_that_lack_each_row(table):
    table = table.drop_duplicates()
    model = MSPNDensityEstimator(structure="learnspn", n_estimators=5, random_state=0).fit(table)
    scores = RowScorer(model._model_, is_fair=True).scores(model._table(table), None)
    assert model.held_out_score_ == pytest.approx(scores.mean())


@pytest.mark.parametrize(("options", "n_rows"), [({"structure": "learnspn"}, 400), ({}, 20)])
def test_a_lone_circuit_learns_from_all_rows(table, options, n_rows):
    model = MSPNDensityEstimator(random_state=0, **options).fit(table[:n_rows])
    assert np.isnan(model.held_out_score_)
    assert model.n_estimators_ == 1
    assert model.expectation("age") == pytest.approx(table["age"][:n_rows].mean(), rel=0.03)


def test_each_member_is_fitted_once_and_kept(table):
    with patch.object(Member, "fit", wraps=Member.fit) as fit:
        model = MSPNDensityEstimator(random_state=0).fit(table)
    assert fit.call_count == model.n_estimators_ - 1 + N_FOLDS  # the forest comes fold by fold


@pytest.mark.parametrize(
    "options", [{"structure": "latent_tree"}, {"structure": "learnspn", "n_estimators": 4}, {}]
)
def test_each_structure_learns_a_mixed_table(Density, table, options):
    test = make_mixed_table(1000, random_state=1)
    independent = Density(structure="learnspn", min_samples_split=10**6).fit(table)
    model = Density(random_state=0, **options).fit(table)
    assert model.score(test) > independent.score(test) + 1.5
    assert model.structures_["weight"].sum() == pytest.approx(1)
    assert model.structures_["n_circuits"].sum() == model.n_estimators_


@pytest.mark.parametrize("n_estimators", [1, 2, 7])
def test_the_mixture_has_as_many_circuits_as_asked(table, n_estimators):
    model = MSPNDensityEstimator(n_estimators=n_estimators, random_state=0).fit(table)
    assert model.n_estimators_ == n_estimators


def test_a_mixture_is_the_weighted_sum_of_its_circuits():
    models = [random_model(["gaussian", "poisson", "bernoulli"], seed)[0] for seed in range(3)]
    X, weights = models[0].sample(50, 0), np.array([0.5, 0.2, 0.3])
    expected = logsumexp([model.score_samples(X) for model in models], axis=0, b=weights[:, None])
    assert_allclose(log_evidence(mix([model.circuit_ for model in models], weights), X), expected)


def test_unmixing_returns_the_circuits_that_were_mixed(table):
    model = MSPNDensityEstimator(random_state=0).fit(table)
    rows = model._model_.schema.encode(model._table(table))[0]
    circuits, weights = unmix(model.circuit_, N_FOLDS)
    scores = [log_evidence(circuit, rows) for circuit in circuits]
    assert_allclose(log_evidence(mix(circuits, weights), rows), model.score_samples(table))
    again = unmix(mix(circuits, [1, 2, 3, 4]), N_FOLDS)
    assert_allclose([log_evidence(circuit, rows) for circuit in again[0]], scores)
    assert_allclose(again[1], [0.1, 0.2, 0.3, 0.4])


def test_row_weights_maximise_the_held_out_likelihood_under_their_prior():
    data = dataset(np.arange(200.0)[:, None], 1 + np.arange(200.0) % 3)
    scores, split = np.random.default_rng(0).normal([0, 0.5], 2, (200, 2)), Split(0, data, data, 0)
    members = [Member(name, split, None, 1, own, None) for name, own in zip("ab", scores.T)]

    def loss(w):
        prior = _PRIOR_ROWS * np.log(w * (1 - w))
        return -data.weights @ np.log(np.exp(scores) @ [w, 1 - w]) - prior

    best = minimize_scalar(loss, bounds=(0, 1)).x
    assert_allclose(row_weights(members), [best, 1 - best], atol=1e-3)


def test_events_are_counted_and_asked_as_their_bins_say():
    rng = np.random.default_rng(0)
    X = (rng.integers(3, size=(300, 1)) + rng.integers(2, size=(300, 5))) % 3
    frame = pd.DataFrame(X).astype("category").mask(rng.random(X.shape) < 0.2)
    model, data = MSPNDensityEstimator(random_state=0).fit(frame), dataset(frame)
    events = Events.draw(data, PairwiseMarginals.of(data), rng)
    found = zip(events.bins[:30], *events.counts(data), events.probabilities(model.circuit_))
    for bins, n_inside, n_known, probability in found:
        event = dict(divmod(b, 4) for b in bins.tolist() if b < 20)  # a fourth is for new labels
        assert 2 <= len(event) <= 4
        assert n_inside == (frame[list(event)] == pd.Series(event)).all(axis=1).sum()
        assert n_known == len(frame[list(event)].dropna())
        assert probability == pytest.approx(model.probability(event))


def test_a_mixture_of_fine_histograms_is_small():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 1)) + rng.normal(0, 0.2, (3000, 6))
    model = MSPNDensityEstimator(random_state=0).fit(X)
    n_masses = sum(group.mass.size for group in model.circuit_.as_graph.groups)
    assert len(pickle.dumps(model.circuit_.as_graph)) < 4 * n_masses  # in full, each takes 16 bytes


def test_every_structure_gives_tied_values_the_same_kind_of_score(Density):
    rng = np.random.default_rng(0)
    x = (rng.gamma(3, size=600) * (rng.random(600) < 0.7)).round(1)
    X = pd.DataFrame({"x": x, "y": (x + rng.normal(size=600)).round(1)})
    probe = pd.DataFrame({"x": np.arange(2000) / 10, "y": np.nan})
    for options in [
        {"structure": "learnspn", "min_samples_split": 2, "alpha": 1e-3},
        {"structure": "learnspn", "min_samples_split": 500},
        {"structure": "latent_tree"},
    ]:
        model = Density(random_state=0, **options).fit(X)
        masses = np.exp(model.score_samples(probe))
        assert masses[0] == pytest.approx(0.3, abs=0.05)
        assert masses.sum() == pytest.approx(1, abs=1e-3)


def test_verbose_shows_a_bar(table, capsys):
    MSPNDensityEstimator(random_state=0).fit(table)
    assert not capsys.readouterr().err
    MSPNDensityEstimator(verbose=1, random_state=0).fit(table)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_callbacks_see_each_circuit_and_can_stop_the_fit(table, n_jobs):
    callback = pytest.importorskip("sklearn.callback")
    seen = []

    class StopAtOnce(callback.FitCallback):
        def setup(self, estimator, context):
            seen.append("setup")

        def teardown(self, estimator, context):
            seen.append("teardown")

        def on_fit_task_begin(self, estimator, context):
            pass

        def on_fit_task_end(self, estimator, context):
            seen.append(context.task_name)
            return True

    model = (
        MSPNDensityEstimator(n_jobs=n_jobs, random_state=0).set_callbacks(StopAtOnce()).fit(table)
    )
    assert seen == ["setup", "circuit", "fit", "teardown"]
    assert model.n_estimators_ == 1
    assert np.isfinite(model.score(table))


def test_a_small_table_with_many_holes_gets_twice_the_members():
    whole = make_mixed_table(200, missing=0, random_state=0)
    holed = whole.mask(np.random.default_rng(0).random(whole.shape) < 0.3)
    found = [MSPNDensityEstimator(random_state=0).fit(rows) for rows in (whole, holed)]
    assert [model.n_estimators_ for model in found] == [7, 13]
    assert [model.circuit_.components[-1].n_trees for model in found] == [40, 80]
