import pickle
import warnings
from unittest.mock import Mock

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from skspn import CIBPBeliefNetwork
from skspn.datasets import make_ring

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def quick(**parameters):
    defaults = {"n_iter": 20, "n_chains": 1, "n_networks": 2, "random_state": 0}
    return CIBPBeliefNetwork(**defaults | parameters)


@pytest.fixture(scope="module")
def ring():
    return make_ring(400, random_state=0) * [100, 0.5] + [1000, 0]


@pytest.fixture(scope="module")
def ring_model(ring):
    return quick(n_iter=100, n_chains=2).fit(ring)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    size = rng.normal(size=300)
    return pd.DataFrame(
        {
            "weight": np.where(rng.random(300) < 0.1, np.nan, np.exp(size / 2)).astype("float32"),
            "legs": rng.poisson(np.exp(size / 2)),
            "large": size + rng.normal(0, 0.3, 300) > 0.5,
            "planet": 3,
            "offset": pd.array(np.where(size > 2, None, np.round(3 * size)), dtype="Int64"),
        }
    )


@pytest.fixture(scope="module")
def table_model(table):
    return quick(n_iter=100).fit(table)


TINY = quick(n_iter=2, n_networks=1, n_particles=4, max_hidden_units=4)


@estimator_checks.parametrize_with_checks([TINY])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
    ],
)
def test_scikit_learn_checks_of_names_and_output(check):
    check("CIBPBeliefNetwork", TINY)


def test_in_one_dimension_the_score_integrates_to_one_and_agrees_with_the_samples():
    rng = np.random.default_rng(0)
    X = 30 * np.exp(rng.normal(rng.choice([0, 1.5], 300, p=[0.7, 0.3]), 0.25))[:, None]
    model = quick(n_iter=60).fit(X)
    edges, step = np.linspace(-50, 700, 1501, retstep=True)
    cdf = np.cumsum(np.exp(model.score_samples(edges[1:, None] - step / 2))) * step
    assert cdf[-1] == pytest.approx(1, abs=0.01)
    samples = model.sample(20_000, realistic=False)[:, 0]
    assert stats.kstest(samples, lambda x: np.interp(x, edges[1:], cdf)).statistic < 0.015


def test_in_two_dimensions_the_score_integrates_to_one_and_agrees_with_the_samples(ring_model):
    edges = np.linspace(840, 1160, 49), np.linspace(-0.8, 0.8, 49)
    centres = np.meshgrid(*((e[1:] + e[:-1]) / 2 for e in edges), indexing="ij")
    area = np.prod([e[1] - e[0] for e in edges])
    mass = np.exp(ring_model.score_samples(np.reshape(centres, (2, -1)).T)) * area
    assert mass.sum() == pytest.approx(1, abs=0.02)
    counts = np.histogram2d(*ring_model.sample(50_000, realistic=False).T, bins=edges)[0]
    difference = (counts / 50_000 - mass.reshape(48, 48)).reshape(8, 6, 8, 6).sum(axis=(1, 3))
    assert np.abs(difference).sum() / 2 < 0.025


def test_whole_numbers_get_masses_that_sum_to_one_and_agree_with_the_samples(table):
    model = quick(n_iter=60).fit(table[["legs", "large"]])
    grid = pd.MultiIndex.from_product([range(30), [False, True]], names=["legs", "large"])
    mass = np.exp(model.score_samples(grid.to_frame()))
    assert mass.sum() == pytest.approx(1, abs=0.01)
    shares = model.sample(20_000, realistic=False).value_counts(normalize=True)
    np.testing.assert_allclose(shares.reindex(grid, fill_value=0), mass, atol=0.012)


def test_a_missing_cell_is_integrated_out(ring_model):
    y, step = np.linspace(-1, 1, 200, retstep=True)
    joint = np.exp(ring_model.score_samples(np.c_[np.full(200, 1030.0), y]))
    marginal, nothing = ring_model.score_samples([[1030.0, np.nan], [np.nan, np.nan]])
    assert marginal == pytest.approx(np.log(joint.sum() * step), abs=0.05)
    assert nothing == pytest.approx(0, abs=1e-9)


def test_the_score_is_near_the_truth_and_beats_a_small_mixture(ring, ring_model):
    unit = make_ring(300, random_state=1)
    test, radius = unit * [100, 0.5] + [1000, 0], np.hypot(*unit.T)
    truth = np.mean(stats.norm(1, 0.1).logpdf(radius) - np.log(2 * np.pi * radius * 50))
    assert ring_model.score(test) == pytest.approx(truth, abs=0.1)
    assert ring_model.score(test) > GaussianMixture(4, random_state=0).fit(ring).score(test)


def test_a_ring_is_learned_through_missing_cells():
    X = make_ring(500, random_state=0)
    X[np.random.default_rng(0).random(X.shape) < 0.2] = np.nan
    radius = np.hypot(*quick(n_iter=100).fit(X).sample(2000, random_state=0).T)
    assert np.mean(np.abs(radius - 1) < 0.25) > 0.95


def test_scores_stay_finite_and_fall_far_outside_the_training_range(ring_model, table, table_model):
    scores = ring_model.score_samples([[1100, 0], [1500, 0], [1e6, 0], [-1e300, 1e300]])
    assert np.isfinite(scores).all()
    assert (np.diff(scores) < 0).all()
    assert scores[1] > -50, "one outlier must not decide a mean"
    for column, value in [("legs", -1), ("legs", 0.5), ("legs", 1e15), ("planet", 4)]:
        assert -np.inf < table_model.score(table[:1].assign(**{column: value})) < -20


def test_a_constant_column_changes_no_score(ring):
    padded = np.c_[ring, np.full(len(ring), 2.5)]
    np.testing.assert_allclose(
        quick().fit(padded).score_samples(padded[:9]), quick().fit(ring).score_samples(ring[:9])
    )


def test_a_row_does_not_depend_on_its_batch(table, table_model):
    for method in (table_model.score_samples, table_model.transform):
        np.testing.assert_allclose(method(table[:20])[::-3], method(table[:20][::-3]), rtol=1e-9)


def test_samples_have_the_kind_and_dtypes_of_the_table(table, table_model):
    samples = table_model.sample(2000, random_state=0)
    pd.testing.assert_series_equal(samples.dtypes, table.dtypes)
    assert (samples.planet == 3).all()
    assert samples.legs.min() == 0 > samples.offset.min()
    varying = ["weight", "legs", "large", "offset"]
    np.testing.assert_allclose(*(t[varying].corr("spearman") for t in (samples, table)), atol=0.15)
    frame = pl.from_pandas(table)
    assert quick().fit(frame).sample(3).schema == frame.schema


def test_inverse_transform_undoes_transform(ring, ring_model):
    activations = ring_model.transform(ring[:100])
    assert np.abs(activations).max() <= 1
    error = (ring_model.inverse_transform(activations) - ring[:100]) / [100, 0.5]
    assert np.sqrt(np.mean(error**2)) < 0.1
    with pytest.raises(ValueError, match="transform returns"):
        ring_model.inverse_transform(activations[:, 1:])


def test_without_hidden_units_transform_gives_one_column():
    X = np.random.default_rng(0).normal(size=(200, 1))
    models = (quick(n_iter=3, n_networks=1, random_state=seed).fit(X) for seed in range(20))
    model = next(model for model in models if model.network_.depth == 0)
    np.testing.assert_array_equal(model.transform(X[:3]), np.zeros((3, 1)))
    assert len(model.get_feature_names_out()) == 1
    assert model.inverse_transform([[0.0]]) == pytest.approx(0, abs=0.3)


@pytest.mark.parametrize(("n_hidden", "extended"), [(0, True), (1, False), (3, False), (3, True)])
def test_the_size_of_a_small_known_network_is_recovered(n_hidden, extended):
    rng, weights = np.random.default_rng(0), np.zeros((9, n_hidden))
    for j in range(n_hidden):
        weights[3 * j : 3 * j + 3, j] = [2, -1.5, 1]
    X = np.tanh(rng.normal(0, 1.5, (300, n_hidden)) / 2) @ weights.T + rng.normal(0, 0.3, (300, 9))
    model = quick(extended=extended, n_iter=300, n_networks=15).fit(X)
    # The prior adds a few units that the rows cannot tell from noise, but none that ties columns.
    assert n_hidden <= np.median([n.n_units - 9 for n in model.networks_]) <= n_hidden + 5
    ties = [(np.abs(n.weights[:9]) > 0.5).sum(axis=0) >= 3 for n in model.networks_]
    assert np.median([tie.sum() for tie in ties]) == n_hidden


def test_only_the_extended_prior_has_edges_that_jump(ring):
    for extended in (False, True):
        networks = quick(extended=extended, n_iter=100, n_networks=20).fit(ring[:100]).networks_
        edges = pd.concat([network.edges for network in networks])
        assert (edges.parent_layer - edges.child_layer > 1).any() == extended


def test_the_networks_are_those_of_the_trace(ring_model):
    kept = ring_model.trace_.query("sweep in (74, 99)")
    sizes = [(n.n_units, len(n.edges), len(n.layer_sizes) - 1) for n in ring_model.networks_]
    np.testing.assert_array_equal(sizes, kept[["n_units", "n_edges", "depth"]])
    assert ring_model.diagnostics_.columns.tolist() == ["r_hat", "ess"]
    assert ring_model.diagnostics_.index.tolist() == ring_model.trace_.columns[2:].tolist()


def test_results_do_not_depend_on_n_jobs(ring, ring_model):
    other = clone(ring_model).set_params(n_jobs=2).fit(ring)
    pd.testing.assert_frame_equal(other.trace_, ring_model.trace_, check_exact=True)
    np.testing.assert_array_equal(other.score_samples(ring[:9]), ring_model.score_samples(ring[:9]))


def test_a_warm_start_goes_on_where_the_chains_were(table, table_model):
    model = pickle.loads(pickle.dumps(table_model)).set_params(warm_start=True, n_iter=1)
    trace = model.fit(table).trace_
    pd.testing.assert_frame_equal(trace[:100], table_model.trace_)
    steps = trace.log_likelihood.diff().abs()
    assert steps[100] < 5 * steps[50:100].mean()
    assert model.score(table) == pytest.approx(table_model.score(table), abs=0.1)


def test_a_warm_start_refuses_a_prior_that_rules_its_networks_out(ring):
    models = (quick(warm_start=True, random_state=seed).fit(ring) for seed in range(20))
    model = next(
        m for m in models if m.networks_[-1].edges.eval("parent_layer - child_layer").max() > 1
    )
    with pytest.raises(ValueError, match="extended must stay True"):
        model.set_params(extended=False).fit(ring)
    with pytest.raises(ValueError, match="max_hidden_units must be"):
        model.set_params(extended=True, max_hidden_units=1).fit(ring)


def test_a_warm_start_on_other_rows_keeps_what_was_learned(ring):
    model = quick(warm_start=True).fit(ring[:300])
    before = model.score(ring[:100])
    model.set_params(n_iter=4).fit(ring[100:])
    assert model.n_iter_ == len(model.trace_) == 4
    assert model.score(ring[:100]) == pytest.approx(before, abs=0.15)
    with pytest.raises(ValueError, match="n_chains"):
        model.set_params(n_chains=2).fit(ring)


def test_a_failed_warm_start_loses_nothing(ring, monkeypatch):
    model = quick(n_iter=15, warm_start=True).fit(ring)
    with pytest.raises(ValueError, match="features"):
        model.fit(ring[:, :1])
    with monkeypatch.context() as patch:
        patch.setattr("skspn.belief._sampler.summarise", Mock(side_effect=KeyboardInterrupt))
        for rows in ring, ring[:20]:
            with pytest.raises(KeyboardInterrupt):
                model.fit(rows)
    undisturbed = quick(n_iter=15, warm_start=True).fit(ring)
    pd.testing.assert_frame_equal(model.fit(ring).trace_, undisturbed.fit(ring).trace_)


@pytest.mark.parametrize(
    ("shape", "message"),
    [((10, 2001), "2,001 columns.*limit of 2,000"), ((10**8, 25), "rows.*limit of 200,000")],
)
def test_a_table_past_the_limits_is_refused_unread(shape, message):
    with pytest.raises(ValueError, match=message):
        quick().fit(np.broadcast_to(0.0, shape))


def test_chains_that_differ_only_in_their_graphs_stop_early_without_a_warning(ring):
    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        model = CIBPBeliefNetwork(random_state=0).fit(ring)
    assert model.diagnostics_.r_hat.max() > 1.05  # the usual limit is 1.01
    last = model.convergence_.iloc[-1]
    assert 2 * last.since == last.sweep == model.n_iter_ < 1600
    unseen = make_ring(300, random_state=1) * [100, 0.5] + [1000, 0]
    before = model.score(unseen)
    model.set_params(warm_start=True).fit(ring)
    assert model.convergence_.since[0] == last.sweep
    assert model.score(unseen) == pytest.approx(before, abs=0.03)


def test_auto_gives_the_chains_of_the_length_at_which_it_stops(ring):
    model = quick(n_iter="auto").fit(ring[:100])
    fixed = quick(n_iter=model.n_iter_).fit(ring[:100])
    np.testing.assert_allclose(model.score_samples(ring[:5]), fixed.score_samples(ring[:5]), 1e-4)


def test_predictions_that_still_change_cause_a_warning_that_says_what_to_set(ring):
    model = quick(warm_start=True).fit(ring).set_params(n_iter=6)
    with pytest.warns(ConvergenceWarning, match=r"from sweep 3 to 6.*n_iter=24"):
        model.fit(ring[:200] * 0.01 + [990, 0])
    assert model.convergence_.change.item() > 0.1


def test_a_model_does_not_grow_with_its_rows():
    X = np.random.default_rng(0).normal(size=(20_000, 2))
    assert len(pickle.dumps(quick(n_iter=2).fit(X))) < X.nbytes / 5


def test_reaching_the_safety_limit_causes_a_warning(ring):
    with pytest.warns(ConvergenceWarning, match="max_hidden_units=2"):
        model = quick(max_hidden_units=2, n_iter=60).fit(ring)
    assert model.trace_.n_units.max() == 4


def test_verbose_shows_a_progress_bar(ring, capsys):
    quick().fit(ring[:20])
    assert capsys.readouterr().err == ""
    quick(verbose=1).fit(ring[:20])
    assert "20/20" in capsys.readouterr().err


def test_the_score_drives_a_grid_search(ring):
    search = GridSearchCV(quick(), {"max_hidden_units": [1, 30]}, cv=2, refit=False).fit(ring)
    assert search.best_params_ == {"max_hidden_units": 30}


def test_the_embedding_serves_a_multi_label_classifier():
    X = make_ring(400, random_state=0)
    labels = np.c_[X[:, 0] * X[:, 1] > 0, np.abs(X[:, 0]) > 0.7]
    classifier = MultiOutputClassifier(LogisticRegression(C=100, max_iter=1000))
    pipeline = make_pipeline(quick(), clone(classifier)).fit(X[:300], labels[:300])
    assert classifier.fit(X[:300], labels[:300]).score(X[300:], labels[300:]) < 0.5
    assert pipeline.score(X[300:], labels[300:]) > 0.75


def test_a_failed_fit_is_undone():
    model = quick().fit(make_ring(10, random_state=0))
    with pytest.raises(ValueError, match="'size' contains infinity"):
        model.fit(pd.DataFrame({"size": [0.1, np.inf, 0.2]}))
    assert model.sample(3).shape == (3, 2)
    assert not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("extended", "yes"),
        ("n_iter", 0),
        ("n_iter", "long"),
        ("n_chains", 1.5),
        ("n_particles", 1),
        ("n_jobs", 0),
        ("n_components", 0),
        ("weight_type", "survey"),
        ("column_types", "text"),
    ],
)
def test_a_bad_parameter_is_named(ring, name, value):
    with pytest.raises(ValueError, match=name):
        quick(**{name: value}).fit(ring)


def test_a_table_in_which_nothing_varies_is_refused():
    with pytest.raises(ValueError, match="No column of X varies"):
        quick().fit(np.ones((5, 2)))
