"""The detector's p-values and suspects."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.frozen import FrozenEstimator

import skspn
from skspn import MSPNDensityEstimator, SPNOutlierDetector
from skspn.datasets import make_mixed_table
from tests.columns.test_tables import COLUMNS, make_frame

TREES = MSPNDensityEstimator(structure="forest", n_estimators=5, random_state=0)


def staff(n, seed):
    """Pilots are rare, and earn far more than anyone else."""
    rng = np.random.default_rng(seed)
    job = rng.choice(3, n, p=[0.49, 0.49, 0.02])
    cells = {
        "job": np.take(["clerk", "engineer", "pilot"], job),
        "pay": np.take([30, 60, 200], job) + rng.normal(0, 3, n),
        "floor": 4 * job + rng.integers(3, size=n),
        "shoe": rng.normal(40, 2, n),
    }
    return pd.DataFrame(cells, [f"id{i}" for i in range(n)])


@pytest.mark.parametrize("seen", [False, True], ids=["new rows", "training rows"])
def test_p_values_are_about_uniform_on_clean_rows(seen):
    train = make_mixed_table(1000, random_state=0)
    rows = train if seen else make_mixed_table(1000, random_state=1)
    p = SPNOutlierDetector(random_state=0).fit(train).explain(rows, kind="p_value")
    assert p.isna().equals(rows.isna())
    for name, own in p.items():
        assert (own.dropna() < 0.1).mean() == pytest.approx(0.1, abs=0.04), name
    for name in "age", "income":  # well-fitting labels nearly tie, which leaves steps higher up
        assert stats.kstest(p[name].dropna(), "uniform").statistic < 0.1, name
    assert 0.02 < np.nanmean(p.mask(p.notna(), p < 0.05).astype(float)) < 0.07


def test_p_values_of_a_known_model_are_those_of_the_likelihood_ratio():
    b = skspn.CircuitBuilder()
    parts = [b.product([b.categorical(0, [1 - k, k]), b.gaussian(1, 2 * k, 1)]) for k in (0, 1)]
    model = skspn.SPNDensityEstimator.from_circuit(b.build(b.sum(parts, [0.5, 0.5])))
    X = np.array([[0, 1.5], [0, 0.5], [1, 2.0], [1, 0.5]])
    detector = SPNOutlierDetector(FrozenEstimator(model), random_state=0).fit(model.sample(99, 0))
    # Either cell fits the worse, the further the number lies toward the other mean.
    expected = stats.norm.sf(np.where(X[:, 0], 2 - X[:, 1], X[:, 1]))
    assert_allclose(detector.explain(X, kind="p_value"), np.c_[expected, expected], atol=0.03)


@pytest.mark.parametrize("novelty", [False, True])
def test_suspects_in_the_training_table_outrank_rare_but_right_values(novelty):
    table = staff(1200, 0)
    first, second, third = table.index[table["job"] == "clerk"][:3]
    table.loc[first, "pay"], table.loc[second, "job"], table.loc[third, "shoe"] = 60, "clrek", 400
    found = SPNOutlierDetector(novelty=novelty, random_state=0).fit(table).suspects(table, n=12)
    assert found.columns.tolist() == ["row", "column", "value", "expected", "p_value", "count"]
    assert len(found) == 12
    assert found["p_value"].is_monotonic_increasing
    cells = found.set_index(["row", "column"])
    assert cells.loc[(first, "pay"), "value"] == 60
    assert cells.loc[(first, "pay"), "expected"] == pytest.approx(30, abs=3)
    assert cells.loc[(second, "job"), ["value", "expected"]].tolist() == ["clrek", "clerk"]
    assert cells.loc[(third, "shoe"), "expected"] == pytest.approx(40, abs=3)
    assert (table.loc[found["row"][:3], "job"] != "pilot").all()


@pytest.mark.filterwarnings("ignore:Column 'user' has a label")
def test_a_new_label_is_listed_once_and_a_new_identifier_is_no_suspect():
    old, new = (
        staff(400, seed).assign(user=[f"{seed}-{i}" for i in range(400)]) for seed in (0, 1)
    )
    new.loc[new.index[5::8], "job"], new.loc["id2", "job"], new.loc["id3", "shoe"] = "cook", "?", 90
    found = SPNOutlierDetector(TREES).fit(old).suspects(new, n=3)
    assert found.set_index("value")[["row", "count"]].T.to_dict("list") == {
        "cook": ["id5", 50],
        "?": ["id2", 1],
        90: ["id3", 1],
    }


@pytest.mark.parametrize("convert", [pd.DataFrame.to_numpy, pl.from_pandas])
def test_other_tables_name_their_rows_by_position(convert):
    table = staff(400, 0)[["pay", "floor", "shoe"]]
    table.iloc[7, 2] = 90
    X = convert(table)
    detector = SPNOutlierDetector(random_state=0).fit(X)
    worst = detector.suspects(X, 1).iloc[0]
    assert (worst["row"], worst["value"]) == (7, 90)
    assert worst["column"] in (2, "shoe")
    assert worst["p_value"] == np.min(detector.explain(X, kind="p_value"))


def test_every_dtype_has_suspects_and_missing_cells_are_none():
    frame = make_frame(list(COLUMNS), 90, 0)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)
    detector = SPNOutlierDetector(TREES).fit(frame)
    found = detector.suspects(frame[:2], n=1000)
    assert len(found) == frame[:2].count().sum()
    assert found.notna().all(axis=None)


def test_a_cell_does_not_depend_on_its_batch_and_a_refit_starts_anew():
    table, other = staff(300, 0), staff(300, 1).assign(pay=lambda t: -t["pay"])
    detector = SPNOutlierDetector(TREES).fit(table)
    p = detector.explain(table, kind="p_value")
    assert_allclose(detector.explain(table[5:6], kind="p_value"), p[5:6])
    fresh = SPNOutlierDetector(TREES).fit(other).explain(other, kind="p_value")
    assert_array_equal(detector.fit(other).explain(other, kind="p_value"), fresh)


def test_misuse_is_named():
    table = staff(50, 0)
    detector = SPNOutlierDetector(TREES).fit(table)
    with pytest.raises(ValueError, match="kind must"):
        detector.explain(table, kind="p")
    with pytest.raises(ValueError, match="n must"):
        detector.suspects(table, 0)
    with pytest.raises(ValueError, match="novelty must"):
        SPNOutlierDetector(novelty="yes").fit(table)
