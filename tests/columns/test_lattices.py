"""Columns whose values lie on a lattice, and the numbers that single or double precision blurs."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import skspn
from skspn import MSPNDensityEstimator, SPNDensityEstimator

N_POINTS = 40


def dates(start, freq, **options):
    return pd.Series(pd.date_range(start, periods=N_POINTS, freq=freq, **options))


K = np.arange(N_POINTS)
LATTICES = {
    "days": dates("2024-02-10", "D"),
    "dates": dates("1969-12-10", "D").dt.date,
    "mornings": dates("2024-02-10 09:30", "D"),
    "local midnights": dates("2022-03-01", "D", tz="America/Denver"),
    "autumn weeks": dates("2022-08-01", "7D", tz="Europe/Berlin"),
    "a skipped midnight": dates("2017-10-01", "D").dt.tz_localize(
        "America/Sao_Paulo", nonexistent="shift_forward"
    ),
    "local hours": dates("2022-10-29 12:00", "h", tz="Europe/Berlin"),
    "first days": dates("1968-01-01", "MS"),
    "local first days": dates("2001-01-01", "MS", tz="Europe/London"),
    "last days": dates("2019-01-31", "ME"),
    "paydays": dates("2019-01-01", "MS") + pd.Timedelta(days=24),
    "quarters": dates("1990-01-01", "QS"),
    "years": dates("1960-01-01", "YS"),
    "seconds": dates("2024-02-10", "s"),
    "durations": pd.Series(pd.to_timedelta(15 * K - 60, "min")),
    "half steps": pd.Series(K / 2 - 3),
    "single precision": pd.Series(K / 10 + 0.05, dtype="float32"),
    "prices": pd.Series(K + 0.99),
    "products": pd.Series(K * 0.1),
    "thirds": pd.Series(K / 3),
    "decimals": pd.Series([Decimal(int(k)) / 20 + Decimal("1.00") for k in K]),
    "whole floats": pd.Series(K * 1.0),
    "thousands": pd.Series(K * 1000),
}


def table_of(points, n_rows=1200, seed=0):
    k = np.random.default_rng(seed).permutation(n_rows) % len(points)
    return pd.DataFrame({"x": points[k].reset_index(drop=True), "late": k >= len(points) / 2})


def tree(Density=MSPNDensityEstimator, **params):
    return Density(structure="learnspn", random_state=0, **params)


@pytest.mark.parametrize("name", LATTICES)
def test_each_point_has_its_mass(Density, name):
    points = LATTICES[name]
    model = tree(Density).fit(table_of(points))
    masses = np.exp(model.score_samples(pd.DataFrame({"x": points, "late": None})))
    assert_allclose(masses, 1 / N_POINTS, rtol=0.5)
    assert masses.sum() == pytest.approx(1, abs=0.05)
    assert model.probability({"x": points[14]}) == pytest.approx(masses[14])
    if name not in ("dates", "decimals"):  # pandas has no intervals of those
        for closed, ends in {"both": (10, 17), "left": (10, 16), "neither": (11, 16)}.items():
            span = pd.Interval(points[10], points[16], closed)
            assert model.probability({"x": span}) == pytest.approx(masses[slice(*ends)].sum())
    assert model.quantile("x", 0.49) in list(points) or name in (
        "dates",
        "single precision",
        "decimals",
    )
    assert model.distribution("x").sum() == pytest.approx(1)


@pytest.mark.parametrize("name", ["half steps", "thousands", "autumn weeks", "first days"])
def test_moments_are_in_the_users_units(name):
    table = table_of(LATTICES[name])
    model, x = tree().fit(table), table["x"]
    std = x.std() / pd.Timedelta(seconds=1) if x.dtype.kind == "M" else x.std()
    assert abs(model.expectation("x") - x.mean()) < 0.02 * x.std()
    assert model.variance("x") == pytest.approx(std**2, rel=0.1)


STORAGE = {
    "pandas": lambda frame: frame,
    "arrow-backed": lambda frame: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_pandas,
    "arrow": pa.table,
}


def as_arrow(table):
    return table.to_arrow() if isinstance(table, pl.DataFrame) else pa.table(table)


def check_round_trip(frame, convert, path, Density=MSPNDensityEstimator, on_lattice=True):
    """Fit, save, impute and sample: dtypes and observed cells stay, and new cells are points."""
    holes = np.arange(len(frame)) % 5 == 0
    holed = convert(frame.assign(x=frame["x"].mask(holes)))
    skspn.save(tree(Density).fit(holed), path)
    model, before = pickle.loads(pickle.dumps(skspn.load(path))), as_arrow(holed)
    points = set(before["x"].drop_null().to_pylist())
    for strategy in ("auto", "median", "mpe", "sample"):
        after = as_arrow(model.impute(holed, strategy))
        assert after.schema.types == before.schema.types
        assert after["x"].filter(~holes).to_pylist() == before["x"].filter(~holes).to_pylist()
        assert not after["x"].null_count
        assert not on_lattice or set(after["x"].to_pylist()) <= points
    drawn = model.sample(100)
    assert type(drawn) is type(holed)
    assert as_arrow(drawn).schema.types == before.schema.types
    assert not on_lattice or set(as_arrow(drawn)["x"].to_pylist()) <= points
    kept = as_arrow(model.sample(given=holed))["x"].filter(~holes)
    assert kept.to_pylist() == before["x"].filter(~holes).to_pylist()


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("name", LATTICES)
def test_each_lattice_comes_back(name, storage, tmp_path):
    check_round_trip(table_of(LATTICES[name], 480), STORAGE[storage], tmp_path / "model.skspn")


@given(
    st.sampled_from([SPNDensityEstimator, MSPNDensityEstimator]),
    st.sampled_from(list(LATTICES)),
    st.sampled_from(list(STORAGE)),
    st.integers(0, 30),
    st.integers(4, 10),
    st.integers(0, 999),
)
def test_any_stretch_of_a_lattice_comes_back(
    tmp_path_factory, Density, name, storage, first, size, seed
):
    points = LATTICES[name][first : first + size].reset_index(drop=True)
    path = tmp_path_factory.mktemp("models") / "model.skspn"
    check_round_trip(table_of(points, 30 * size, seed), STORAGE[storage], path, Density)


NANOSECONDS = pd.Timestamp("2024-01-01") + pd.to_timedelta(K**2 * 7 + K, "ns")
FINE = {
    "nanoseconds": pd.Series(NANOSECONDS),
    "zoned nanoseconds": pd.Series(NANOSECONDS).dt.tz_localize("Asia/Tokyo"),
    "long decimals": pd.Series([Decimal("12345678901234567.89") + int(k) ** 2 for k in K]),
    "long integers": pd.Series(2**62 + K**3, dtype="Int64"),
}


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("name", FINE)
def test_cells_finer_than_a_double_are_kept(name, storage, tmp_path):
    frame, path = table_of(FINE[name], 80), tmp_path / "model.skspn"
    check_round_trip(frame, STORAGE[storage], path, on_lattice=False)


@pytest.mark.parametrize("backed", [False, True], ids=["arrow", "arrow-backed"])
@pytest.mark.parametrize(
    "type",
    [
        pa.dictionary(pa.int8(), pa.string()),
        pa.dictionary(pa.int32(), pa.string()),
        pa.large_string(),
    ],
    ids=str,
)
def test_arrows_kinds_of_text_come_back(type, backed, tmp_path):
    def convert(frame):
        x = pa.array(frame["x"].tolist(), pa.string(), from_pandas=True)
        x = x.dictionary_encode() if pa.types.is_dictionary(type) else x
        table = pa.table({"x": x.cast(type), "late": frame["late"]})
        return table.to_pandas(types_mapper=pd.ArrowDtype) if backed else table

    check_round_trip(table_of(pd.Series(list("abc")), 60), convert, tmp_path / "model.skspn")


def test_nan_beside_null_is_missing_too():
    x = pa.array([np.nan, None, *np.sqrt(K + 2)], from_pandas=False)
    arrow = pa.table({"x": x, "k": np.arange(len(x)) % 3})
    for table in arrow, pl.from_arrow(arrow), arrow.to_pandas(types_mapper=pd.ArrowDtype):
        model = tree().fit(table)
        assert model.describe().loc["x", "missing"] == 2 / len(x)
        assert np.isfinite(as_arrow(model.impute(table))["x"].to_numpy()).all()


@pytest.mark.parametrize("fill_value", [0, np.nan])
def test_sparse_columns_stay_sparse(fill_value, tmp_path):
    dense = pd.DataFrame({"n": np.where(K % 7, K % 3, np.nan), "x": np.sqrt(K)})
    sparse = dense.astype({"n": pd.SparseDtype(float, fill_value)})
    skspn.save(tree().fit(sparse), tmp_path / "model.skspn")
    model = skspn.load(tmp_path / "model.skspn")
    assert model.sample(5).dtypes.equals(sparse.dtypes)
    assert model.impute(sparse).equals(tree().fit(dense).impute(dense).astype(sparse.dtypes))


def test_uneven_prices_are_imputed_as_prices():
    prices = pd.Series([4.99, 9.5, 12.0, 19.99, 24.25, 99.0, *np.arange(10) * 7.37 + 101])
    table = table_of(prices.round(2))
    model = MSPNDensityEstimator(random_state=0).fit(table)
    assert model.probability({"x": 19.99}) == pytest.approx(1 / 16, rel=0.1)
    assert model.impute(table.assign(x=np.nan))["x"].isin(table["x"]).all()


def test_measurements_that_seldom_recur_keep_a_density():
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=150).round(1)})
    assert tree().fit(table).probability({"x": 0.1}) == 0


@pytest.mark.parametrize("name", ["days", "half steps"])
def test_a_column_declared_continuous_has_no_lattice(name):
    points = LATTICES[name]
    model = tree(column_types={"x": "continuous"}).fit(table_of(points))
    assert model.probability({"x": points[5]}) == 0


def test_a_value_off_the_lattice_stands_for_the_nearest_point():
    table = table_of(LATTICES["half steps"])
    model = tree().fit(table)
    assert model.probability({"x": 3.6}) == 0
    assert model.probability({"late": True}, {"x": 3.6}) == model.probability(
        {"late": True}, {"x": 3.5}
    )
    on, off = model.score_samples(pd.DataFrame({"x": [3.5, 3.6], "late": False}))
    assert on - 30 < off < on - 27
    with pytest.warns(UserWarning, match="'x' was fitted on a lattice, so 3.6"):
        model.partial_fit(table[:3].assign(x=3.6))


@pytest.mark.parametrize("fitted", ["float32", "float64"])
@pytest.mark.parametrize("on_lattice", [False, True])
def test_both_precisions_score_alike(fitted, on_lattice):
    rng = np.random.default_rng(0)
    rest = rng.random(1000).round(2 if on_lattice else 12)
    table = pd.DataFrame({"x": np.where(rng.random(1000) < 0.4, 0.1, rest)})
    model = tree().fit(table.astype(fitted))
    single = table.astype("float32")
    for same in single, single.astype(float):
        assert_allclose(model.score_samples(same), model.score_samples(table), atol=1e-3)
    assert model.probability({"x": 0.1}) == pytest.approx(np.mean(table["x"] == 0.1), abs=0.01)


@pytest.mark.parametrize("shift", [1e10, 1e14, -1e14])
def test_large_close_numbers_keep_their_resolution(Density, shift):
    noise = np.random.default_rng(0).normal(size=2000)
    model = tree(Density).fit(pd.DataFrame({"x": noise + shift}))
    assert model.variance("x") == pytest.approx(1, rel=0.1)
    assert model.quantile("x", 0.841) - shift == pytest.approx(1, abs=0.1)
    assert model.score(pd.DataFrame({"x": noise + shift})) == pytest.approx(-1.42, abs=0.06)
    assert (model.sample(2000)["x"] - shift).std() == pytest.approx(1, rel=0.1)
    assert model.distribution("x").sum() == pytest.approx(1)


def test_nanoseconds_keep_their_resolution():
    ticks = np.random.default_rng(0).normal(0, 200, 2000).round()
    table = pd.DataFrame({"t": pd.Timestamp("2024-01-01") + pd.to_timedelta(ticks, "ns")})
    model = tree().fit(table)
    assert model.variance("t") == pytest.approx(200e-9**2, rel=0.1)
    assert model.sample(2000)["t"].astype("int64").sub(table["t"][0].value).std() == pytest.approx(
        200, rel=0.1
    )
    assert model.distribution("t").sum() == pytest.approx(1)


@pytest.mark.filterwarnings("ignore:.*code for a missing value")
@pytest.mark.parametrize("teams", [["a", "b", "c"], [3, 4, 5]], ids=["text", "numbers"])
@pytest.mark.parametrize(("outlying", "n_outlying"), [(999999, 1), (-1e9, 2), (5000, 30)])
@pytest.mark.parametrize("digits", [0, 9])
def test_a_outlying_value_stays_in_its_own_group(Density, teams, outlying, n_outlying, digits):
    rng = np.random.default_rng(0)
    hours = rng.normal(40, 5, 1000).round(digits)
    table = pd.DataFrame({"team": rng.choice(teams, 1000), "hours": hours})
    table.loc[: n_outlying - 1, ["team", "hours"]] = teams[0], outlying
    model = Density(n_estimators=3, random_state=0).fit(table)
    means = table.groupby("team")["hours"].mean()
    assert_allclose(model.expectation("hours", by="team"), means, rtol=0.05)
    assert np.isfinite(model.score_samples(table.assign(team=teams[1]))).all()


@pytest.mark.parametrize("weight", [1.01, 1.5, 1.99, 2, 3.5])
def test_equal_weights_do_not_make_samples_copies(weight):
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=400)})
    model = tree().fit(table, sample_weight=np.full(400, weight))
    assert not model.sample(500)["x"].isin(table["x"]).any()


@pytest.mark.parametrize("structure", ["auto", "forest", "learnspn", "latent_tree"])
def test_any_fitted_circuit_can_be_wrapped_again(Density, structure):
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    table = pd.DataFrame(
        {
            "x": x,
            "spiked": np.maximum(x + rng.normal(size=200), 0),
            "signed": rng.poisson(3, 200) - 2,
            "count": rng.poisson(3, 200),
            "halves": np.round(2 * x) / 2,
            "tens": 10 * rng.poisson(3, 200),
            "far": 1e14 + rng.normal(size=200),
            "flag": (x > 0).astype(int),
        }
    )
    model = Density(structure=structure, n_estimators=2, random_state=0).fit(table)
    again = Density.from_circuit(model.circuit_, columns=table.columns)
    assert_allclose(again.score_samples(table), model.score_samples(table))
    assert again.column_types_ == model.column_types_
    for name in table:
        assert again.expectation(name) == pytest.approx(model.expectation(name))
    assert np.isfinite(model.score_samples(again.sample(20, 0))).all()
    assert len(again.refine(table).describe()) == table.shape[1]


def test_layers_and_formulas_read_the_users_numbers():
    table = table_of(LATTICES["half steps"][:6], 120)
    model = tree().fit(table)
    density = float(model.to_sympy().subs({"x": -2.5, "late": 0}))
    assert density == pytest.approx(model.probability({"x": -2.5, "late": False}))
    torch = pytest.importorskip("torch")
    network = pytest.importorskip("skspn.layered").LayeredCircuit(model)
    rows = torch.tensor(table.to_numpy(float))
    assert torch.equal(network.encode(table), rows)
    assert_allclose(network(rows).tolist(), model.score_samples(table))


@pytest.mark.parametrize("empty", [np.nan, None, pd.NaT], ids=str)
def test_a_column_with_no_values_is_not_invented(empty):
    table = pd.DataFrame({"x": np.sqrt(K), "note": empty})
    with pytest.warns(UserWarning, match="'note' has no observed value"):
        imputer = skspn.SPNImputer(tree()).fit(table)
    for realistic in (True, False):
        assert imputer.estimator_.sample(20, realistic=realistic)["note"].isna().all()
    zero = pd.Timestamp(0) if empty is pd.NaT else 0
    assert imputer.transform(table)["note"].tolist() == [zero] * len(K)


def test_an_imputed_draw_depends_on_its_row_and_occurrence_alone():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["x", "y"])
    imputer = skspn.SPNImputer(strategy="sample", random_state=0).fit(table)
    holed = table[:40].assign(y=np.nan)
    together = imputer.transform(holed)
    assert together["y"].std() > 0.6
    assert_allclose(together, pd.concat([imputer.transform(holed[i : i + 1]) for i in range(40)]))
    assert_allclose(together, imputer.transform(holed[::-1])[::-1])
    assert imputer.transform(holed.iloc[[0] * 40])["y"].std() > 0.6
