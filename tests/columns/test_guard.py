"""Realistic samples hold nothing that points to a row or two."""

import pickle
from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import skspn

JOBS = ["clerk", "nurse", "driver"]
N_DRAWS = 6000


def fit(table, sample_weight=None, **params):
    params = {"n_estimators": 2, "n_latent_states": 4, "random_state": 0} | params
    return skspn.MSPNDensityEstimator(**params).fit(table, sample_weight=sample_weight)


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "job": [*rng.choice(JOBS, 294), *["judge"] * 3, *["mayor"] * 2, "bishop"],
            "income": [613, 95_900, *rng.integers(60, 100, 298)],
            "height": rng.normal(170, 9, 300),
        }
    )


@pytest.fixture(scope="module")
def model(people):
    return fit(people)


def assert_guarded(rows, table):
    assert set(rows["job"].dropna()) == {*JOBS, "judge"}
    for name in "income", "height":
        ordered = np.sort(table[name])
        assert rows[name].dropna().between(ordered[2], ordered[-3]).all()


def test_rare_labels_and_extremes_stay_in(model, people, tmp_path):
    rows = model.sample(N_DRAWS)
    assert_guarded(rows, people)
    assert rows.dtypes.equals(people.dtypes)
    assert not rows["height"].isin(people["height"]).any()  # no pile on the last value shown
    skspn.save(model, tmp_path / "model.skspn")
    for again in skspn.load(tmp_path / "model.skspn"), pickle.loads(pickle.dumps(model)):
        assert again.sample(N_DRAWS).equals(rows)


def test_scores_and_exact_draws_know_them(model):
    assert model.probability({"job": "bishop"}) == pytest.approx(1 / 300, rel=0.5)
    assert "bishop" in set(model.sample(N_DRAWS, realistic=False)["job"])


@pytest.mark.filterwarnings("ignore:Column 'income' has a value far beyond")
@pytest.mark.parametrize("how", ["sampling", "ambiguous", "dask", "partial_fit", "refine", "holes"])
def test_every_way_to_fit_guards(people, how):
    table = people.astype({"job": "category"})
    if how == "sampling":
        model = fit(table, np.where(table["job"].isin(JOBS), 0.5, 30.5))
    elif how == "ambiguous":
        model = fit(table, np.full(300, 12))
    elif how == "dask":
        model = fit(dd.from_pandas(table, 3))
    elif how == "partial_fit":  # no batch has a hundred rows, or three judges
        model = fit(table[::4])
        for first in 1, 2, 3:
            model.partial_fit(table[first::4])
    elif how == "refine":  # the two mayors do not become four
        model = fit(table, max_iter=2).refine(table)
    else:
        model = fit(table.assign(note=np.where(table["job"] == "clerk", np.nan, 1.0)))
    assert_guarded(model.sample(N_DRAWS, missing=True), people)


def test_a_belief_network_guards_too(people):
    network = skspn.CIBPBeliefNetwork(n_iter=4, n_chains=1, n_networks=2, random_state=0)
    assert_guarded(network.fit(people).sample(2000), people)


def test_whole_weights_count_as_rows(people):
    assert "bishop" in set(fit(people, np.full(300, 3)).sample(N_DRAWS)["job"])


def test_a_small_table_is_not_guarded(people):
    assert "bishop" in set(fit(people[-99:]).sample(N_DRAWS)["job"])


def test_given_may_ask_for_them(model, people):
    assert set(model.sample(200, given={"job": ["bishop", "mayor"]})["job"]) == {"bishop", "mayor"}
    assert "bishop" in set(model.sample(2000, given={"job": ["bishop", "clerk"]})["job"])
    assert (model.sample(20, given={"income": 613})["income"] == 613).all()
    assert model.sample(20, given={"income": pd.Interval(500, np.inf)})["income"].min() > 500
    assert model.sample(2000, given={"income": pd.Interval(90, np.inf)})["income"].max() == 99
    assert model.sample(given=people[["job", "income"]])[["job", "income"]].equals(
        people[["job", "income"]]
    )


def test_rules_hold_and_make_no_extremes_unless_given_does():
    net, tip = np.random.default_rng(0).lognormal([[3], [1]], 0.6, (2, 150)).round(2)
    bills = pd.DataFrame({"net": net, "tip": tip, "total": (net + tip).round(2)})
    model = fit(bills)
    rows, asked = model.sample(3000), model.sample(20, given={"net": 2 * net.max()})
    ordered = np.sort(bills, axis=0)
    assert ((rows >= ordered[2]) & (rows <= ordered[-3])).all(axis=None)
    for drawn in rows, asked:
        assert np.allclose(drawn["total"], drawn["net"] + drawn["tip"])


def test_a_lone_number_is_as_likely_as_its_neighbours():
    sizes = pd.DataFrame({"size": [*[1, 2, 3] * 60, 20, *[40] * 19]})
    counts = fit(sizes).sample(40_000)["size"].value_counts()
    assert 0 < counts[20] < 2 * counts[[18, 19, 21, 22]].mean()
    assert counts[40] / 40_000 == pytest.approx(19 / 200, abs=0.02)


def test_a_column_of_rare_values_keeps_the_share_of_its_common_ones():
    codes = np.r_[np.zeros(40, int), 1 + np.arange(160) // 2]
    table = pd.DataFrame({"town": [f"town {k}" for k in codes], "zone": codes, "bonus": np.nan})
    table.loc[:1, "bonus"] = 70.0, 90.0
    rows = fit(table, column_types={"zone": "categorical"}).sample(2000)
    is_common = rows["town"] == "town 0"
    assert is_common.mean() == pytest.approx(0.2, abs=0.05)
    assert rows["town"][~is_common].str.startswith("<made up ").all()
    assert set(rows["zone"].dropna()) == {0}
    assert rows["bonus"].isna().all()


def test_a_model_without_counts_is_updated_without_them(people):
    model = fit(people)
    model._model_ = replace(model._model_, schema=replace(model._model_.schema, holders=None))
    model.partial_fit(people[people["job"] == "clerk"][:60]).partial_fit(people[100:150])
    assert "judge" in set(model.sample(N_DRAWS)["job"])
