"""Labels, times and weights in the belief network."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from skspn import CIBPBeliefNetwork

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

KINDS = np.array(["ant", "bee", "cat", "dog", "elk"])


def fit(X, sample_weight=None, **parameters):
    defaults = {"n_iter": 60, "n_chains": 1, "n_networks": 3, "random_state": 0}
    return CIBPBeliefNetwork(**defaults | parameters).fit(X, None, sample_weight)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    kind = rng.choice(5, 300, p=[0.15, 0.3, 0.1, 0.25, 0.2])
    size = kind + rng.normal(0, 0.15, 300)
    return pd.DataFrame(
        {
            "kind": KINDS[kind],
            "size": size,
            "grade": pd.cut(size + rng.normal(0, 0.5, 300), 3, labels=["low", "mid", "high"]),
            "day": pd.Timestamp("2024-03-01", tz="Europe/Berlin")
            + pd.to_timedelta(np.round(3 * size + rng.normal(0, 1, 300)), "D"),
            "wait": pd.to_timedelta(rng.integers(10**8, size=300), "s"),
        }
    )


@pytest.fixture(scope="module")
def model(table):
    return fit(table)


def test_samples_have_the_dtypes_and_the_ties_of_the_table(model, table):
    rows = model.sample(3000)
    assert rows.dtypes.equals(table.dtypes)
    assert rows.notna().all(axis=None)
    assert (rows.day == rows.day.dt.normalize()).all()
    assert_allclose(rows.groupby("kind")["size"].median(), range(5), atol=0.15)
    assert rows.day.astype("int64").corr(rows["size"]) > 0.9
    frame = pl.from_pandas(table[["kind", "size", "day"]])
    assert fit(frame, n_iter=2).sample(3).schema == frame.schema


def test_the_labels_add_up_to_one_and_agree_with_the_samples(model, table):
    rows = pd.DataFrame({"kind": KINDS, "size": 1.5}).reindex(columns=table.columns)
    mass = np.exp(model.score_samples(rows.assign(size=np.nan)))
    assert mass.sum() == pytest.approx(1, abs=0.03)
    drawn = model.sample(10_000, realistic=False).kind.value_counts(normalize=True)
    assert_allclose(drawn[KINDS], mass, atol=0.02)
    assert np.exp(model.conditional_score_samples(rows, "size")).sum() == pytest.approx(1, abs=0.1)


def test_a_list_of_labels_is_a_condition(model, table):
    rows = model.sample(2000, given={"kind": ["bee", "cat", "elk"]})
    assert_allclose(rows.groupby("kind")["size"].median(), [1, 2, 4], atol=0.15)
    asked = pd.DataFrame({"kind": ["bee", "cat", "elk"]}).reindex(columns=table.columns)
    mass = np.exp(model.score_samples(asked))
    assert_allclose(
        rows.kind.value_counts(normalize=True)[asked.kind], mass / mass.sum(), atol=0.04
    )


@pytest.mark.parametrize("strategy", ["auto", "median", "mpe", "sample"])
def test_a_label_is_imputed_from_its_row(model, table, strategy):
    filled = model.impute(table[:60].assign(kind=None), strategy)
    assert (filled.kind == table.kind[:60]).mean() > 0.9


def test_inverse_transform_gives_the_labels_back(model, table):
    rows = model.inverse_transform(model.transform(table[:60]))
    assert rows.dtypes.equals(table.dtypes)
    assert (rows.kind == table.kind[:60]).mean() > 0.9


def test_a_new_label_has_a_small_mass_and_says_nothing_of_its_row(model, table):
    new, missing = (model.score(table[:1].assign(kind=kind)) for kind in ("fox", None))
    assert new - missing == pytest.approx(np.log(1e-7))
    with pytest.raises(ValueError, match="'kind' has a label that the first fit did not see"):
        fit(table[table.kind != "cat"], n_iter=2, warm_start=True).fit(table)


def test_rare_labels_share_one_unit_and_keep_their_frequencies():
    counts = pd.Series(np.r_[np.full(31, 6), np.full(20, 2), np.full(20, 4)])
    table = pd.DataFrame({"code": counts.index.repeat(counts)})
    model = fit(table, column_types="categorical", n_iter=20)
    assert model.network_.layer_sizes[0] == 31
    mass = np.exp(model.score_samples(pd.DataFrame({"code": counts.index})))
    assert mass.sum() == pytest.approx(1, abs=0.03)
    assert_allclose(mass[51:] / mass[31:51], 2)
    drawn = model.sample(10_000, realistic=False).code
    assert (drawn >= 51).mean() == pytest.approx(mass[51:].sum(), abs=0.02)
    assert model.impute(pd.DataFrame({"code": [np.nan]})).code.item() < 31


def test_identifiers_are_not_handed_out(table):
    people = table[["size"]].assign(name=[f"person {i}" for i in range(300)])
    with pytest.warns(UserWarning, match="'name'"):
        model = fit(people, n_iter=4)
    assert model.network_.names == ("size",)
    assert not model.sample(50).name.isin(people.name).any()
    assert not model.impute(people[:5].assign(name=None)).name.isin(people.name).any()
    assert_array_equal(model.sample(given=people[:5][["name"]]).name, people.name[:5])


def test_edges_go_by_the_names_of_columns_and_labels(model, table):
    network = model.network_
    commonest = table.groupby("kind").size().nlargest(4).index
    assert network.names[:5] == (*("kind: " + commonest), "size")
    edges = network.edges.query("child == 'size'")
    parents = edges.parent.str.removeprefix("unit ").astype(int)
    assert len(edges)
    assert_array_equal(edges.weight, network.weights[4, parents])


def test_counts_equal_repeated_rows_in_any_order(table):
    counts = np.arange(60) % 3
    repeated = table[:60].loc[table.index[:60].repeat(counts)][::-1]
    assert_frame_equal(fit(table[:60], counts, n_iter=4).trace_, fit(repeated, n_iter=4).trace_)


def test_sampling_weights_undo_a_bias_at_any_scale(table):
    X, weights = table[["kind", "size"]], np.where(table.kind == "cat", 4000, 1000)
    model = fit(X, weights, weight_type="sampling")
    expected = np.average(table.kind == "cat", weights=weights)
    assert (model.sample(5000).kind == "cat").mean() == pytest.approx(expected, abs=0.05)
    assert_frame_equal(fit(X, weights / 7e4).trace_, model.trace_)
    assert_frame_equal(fit(X, weights).trace_, model.trace_)
    with pytest.raises(ValueError, match=r"sample_weight counts .* rows.*weight_type='sampling'"):
        fit(X, weights, weight_type="counts")


def test_a_label_whose_weight_rounds_to_no_case_keeps_its_share(table):
    model = fit(table[["kind"]], np.where(table.kind == "cat", 0.001, 1), n_iter=20)
    cat, ant = np.exp(model.score_samples(pd.DataFrame({"kind": ["cat", "ant"]})))
    counts = table.kind.value_counts()
    assert cat / ant == pytest.approx(0.001 * counts["cat"] / counts["ant"], rel=0.01)


def test_a_placeholder_date_is_not_averaged_into_a_hole():
    rng = np.random.default_rng(0)
    days = (np.datetime64("2020-01-01") + rng.integers(300, size=200)).astype("M8[s]")
    ends = np.where(rng.random(200) < 0.2, np.datetime64("9999-12-31", "s"), days)
    X = pd.DataFrame({"x": rng.normal(size=200), "end": ends})
    assert fit(X).impute(X[:20].assign(end=pd.NaT))["end"].max().year < 2100


@pytest.mark.filterwarnings("ignore:.*has no observed value")
@pytest.mark.parametrize("constant", [1.5, np.nan])
def test_a_warm_start_refuses_a_column_that_has_begun_to_vary(table, constant):
    model = fit(table[["size"]].assign(c=constant), n_iter=4, warm_start=True)
    with pytest.raises(ValueError, match=r"'c' did not vary.*warm_start=False"):
        model.fit(table[["size"]].assign(c=table["size"]))


def test_edges_use_names_that_are_numbers(table):
    X = pd.DataFrame({2021: table["size"], 2022: table["size"] + np.sin(range(300)) / 5})
    assert {"2021", "2022"} <= set(fit(X, n_iter=10).network_.edges["child"])
