"""The density forest keeps the effects that are in its rows."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import skspn
from skspn.circuit import Circuit, pairs_of_products
from skspn.learn._pairwise import PairwiseMarginals
from skspn.learn.forest._raking import _tilted, raked
from tests.learn.test_splitters import dataset


def people(n, seed=0):
    """A small group with a sharp definition, among columns that would lead a clustering astray."""
    rng = np.random.default_rng(seed)
    group, town, skill = rng.random(n) < 0.1, rng.random(n) < 0.7, rng.normal(size=n)
    south = rng.random(n) < np.where(group & ~town, 0.9, 0.25)
    noisy = {f"x{j}": skill + rng.normal(size=n) for j in range(3)}
    return pd.DataFrame({"group": group, "town": town, "south": south} | noisy)


@pytest.mark.parametrize("structure", ["forest", "auto"])
@pytest.mark.parametrize("missing", [0, 0.15])
def test_a_small_groups_effect_survives(structure, missing):
    table = people(4000).astype({"group": "boolean", "town": "boolean", "south": "boolean"})
    table = table.mask(np.random.default_rng(1).random(table.shape) < missing)
    models = [skspn.MSPNDensityEstimator(structure=structure, random_state=s) for s in range(3)]
    found = [
        m.fit(table).probability({"south": True}, {"group": True, "town": False}) for m in models
    ]
    # Holes flatten it, and so do a mixture's other members. Without the group it would be 0.25.
    slack = (0.15 if structure == "forest" else 0.25) + 0.05 * bool(missing)
    assert np.mean(found) == pytest.approx(0.9, abs=slack)


def test_each_column_keeps_its_own_distribution():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"n": rng.integers(40, size=5000)}).assign(
        m=lambda t: t.n + rng.integers(9, size=5000)
    )
    model = skspn.MSPNDensityEstimator(structure="forest", random_state=0).fit(table)
    shares = model.distribution("n").cumsum()[:40]
    assert_allclose(shares, table.n.value_counts(normalize=True).sort_index().cumsum(), atol=0.006)


def test_cells_that_are_missing_at_random_do_not_move_the_mean():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=3000)}).assign(
        y=lambda t: t.x + rng.normal(0, 0.5, 3000)
    )
    holed = table.assign(y=table.y.mask(rng.random(3000) < np.where(table.x > 0, 0.7, 0.1)))
    model = skspn.MSPNDensityEstimator(structure="forest", random_state=0).fit(holed)
    assert holed.y.mean() < -0.3
    assert model.expectation("y") == pytest.approx(table.y.mean(), abs=0.1)


def test_weights_repeat_rows_and_threads_change_nothing():
    table, counts = people(300), np.random.default_rng(0).integers(4, size=300)
    model = skspn.MSPNDensityEstimator(structure="forest", random_state=0)
    weighted = model.fit(table, sample_weight=counts).score_samples(table)
    repeated = table.loc[table.index.repeat(counts)].sample(frac=1, random_state=0)
    assert_allclose(model.set_params(n_jobs=2).fit(repeated).score_samples(table), weighted)


@pytest.mark.parametrize("least", [4, 30])
def test_no_leaf_has_fewer_rows_than_asked(least):
    table = people(500)
    model = skspn.MSPNDensityEstimator(
        structure="forest", n_estimators=1, min_samples_leaf=least
    ).fit(table)
    rows = model._model_.schema.encode(model._table(table))[0]
    (forest,) = model.circuit_.components
    counts = forest.statistics(rows, np.ones(len(rows)), forest)[0]
    assert least <= counts.min() < 1.5 * least
    assert (model.n_estimators_, list(model.structures_.index)) == (1, ["forest"])


def test_pair_tables_are_the_crosstabs_and_the_circuits_probabilities(Density):
    table = people(400).assign(town=lambda t: t.town.astype("boolean").mask(t.x0 > 1))
    model = Density(n_estimators=3, random_state=0).fit(table)
    pairs = model._model_.pairs
    assert_allclose(pairs.counts[0:2, 2:4], pd.crosstab(table.group, table.town))
    tables = pairs.of_circuit(model.circuit_, model._model_.schema.columns)
    assert tables[1, 5] == pytest.approx(
        model.probability({"group": True, "south": True}), rel=1e-5
    )
    assert tables[3, 3] == pytest.approx(model.probability({"town": True}), rel=1e-5)


def misfit_left_by_raking(table, weight, partner):
    """The pairs' distance from the rows' after raking, over that before."""
    model = skspn.MSPNDensityEstimator(structure="forest", random_state=0).fit(table)
    (forest,), data = model.circuit_.components, dataset(table)
    pairs = PairwiseMarginals.of(data)
    binning = pairs.binning(data.columns)
    tables = forest.pair_probabilities(binning)
    margins = tables.diagonal()
    others = partner(tables, np.outer(margins, margins), pairs.start)
    graph = SimpleNamespace(pair_probabilities=lambda binning: others)
    mixture = Circuit([graph, forest], [1 - weight, weight])
    before, after = (
        np.linalg.norm((pairs.of_circuit(own, data.columns) - pairs.shares(margins))[pairs.across])
        for own in (mixture, raked(mixture, pairs, data))
    )
    return after / before


def test_raking_makes_up_for_a_flat_partner():
    assert misfit_left_by_raking(people(4000), 0.7, lambda own, flat, start: flat) < 0.6


def test_raking_converges_where_one_column_copies_another():
    table = people(12_000)
    years = np.random.default_rng(1).binomial(15, 0.6, len(table)) + table["x0"].round().astype(int)
    table = table.assign(years=years, degree=years.map(lambda n: chr(ord("A") + n)))

    def knows_the_copy(own, flat, start):
        copies = np.arange(len(own)) >= start[-3]
        return np.where(np.outer(copies, copies), own, 0.7 * own + 0.3 * flat)

    assert misfit_left_by_raking(table, 0.35, knows_the_copy) < 0.62


def test_the_forests_rows_are_no_copies():
    train, test = (
        skspn.datasets.make_mixed_table(1000, missing=0, random_state=seed) for seed in (0, 1)
    )
    rows = skspn.MSPNDensityEstimator(structure="forest", random_state=0).fit(train).sample(1000)
    ours, natural = (len(own.merge(train.drop_duplicates())) for own in (rows, test))
    assert ours <= natural + 5


def test_tilting_in_blocks_equals_tilting_at_once():
    rng = np.random.default_rng(0)
    weights, features = rng.dirichlet(np.ones(2500)), rng.normal(size=(2500, 4))
    form = rng.normal(size=(4, 4))
    raw = weights * np.exp(np.einsum("pa,ab,pb->p", features, form, features))
    tilted, log_total, tables = _tilted(weights, features, form)
    assert_allclose(tilted, raw / raw.sum())
    assert log_total == pytest.approx(np.log(raw.sum()))
    assert_allclose(tables, pairs_of_products(features, raw / raw.sum()))


def test_holes_alone_win_the_forest_no_weight():
    table = skspn.datasets.make_mixed_table(3000, missing=0, random_state=0)
    holed = table.mask(np.random.default_rng(0).random(table.shape) < 0.35)
    # One fit's weight moves by a tenth with the seed.
    models = [skspn.MSPNDensityEstimator(rules=None, random_state=seed) for seed in range(6)]
    whole, partial = (
        np.mean([model.fit(rows).structures_.weight["forest"] for model in models])
        for rows in (table, holed)
    )
    assert partial == pytest.approx(whole, abs=0.12)
