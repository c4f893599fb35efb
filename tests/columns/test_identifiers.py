"""Identifiers are recognised, scored by their hashes, and never kept."""

import pickle
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import skspn
from skspn.columns import UNSEEN_MASS, fit_column

WHO = np.random.default_rng(0).integers(40, size=240)


def orders(dtype=object):
    mails = pd.Series([f"secret{k}@example.org" for k in WHO], dtype=dtype)
    return pd.DataFrame({"to": mails, "region": np.array(list("abcd"))[WHO % 4], "n": WHO // 4})


def fit(table, **params):
    params |= {"structure": "learnspn", "n_estimators": 1, "random_state": 0}
    return skspn.MSPNDensityEstimator(**params).fit(table)


@pytest.fixture(scope="module", params=[object, "category"])
def fitted(request):
    table = orders(request.param)
    with pytest.warns(UserWarning, match="'to'.*hashes") as caught:
        model = fit(table)
    assert "secret" not in str(caught[0].message)
    return model, table


@pytest.mark.parametrize(
    ("name", "form", "identifies"),
    [
        ("x", "ann{}@example.org", True),
        ("x", "+44 20 7946 {:04}", True),
        ("x", "(212) 555-{:04}", True),
        ("x", "{} Mill Road, Leeds", True),
        ("x", "Lindenstraße {}", True),
        ("x", "DE89 3704 0044 0532 {:04} 00", True),
        ("x", "123e4567-e89b-12d3-a456-{:012x}", True),
        ("customer_id", "C{}", True),
        ("Patient", "P{}", True),
        ("customer_town", "St Ives {}", False),
        ("product_id", "P{:05}", False),
        ("name", "{} inch hard drive", False),
        ("name", "{} way splitter", False),
        ("x", "01-02-19{:02}", False),
    ],
)
def test_recurring_identifiers_are_told_by_form_or_name(name, form, identifies):
    values = pd.Series([form.format(k) for k in WHO])
    column = fit_column(name, values, np.ones(len(WHO)), None, advise=False)
    assert column.identifies == identifies


def test_nothing_that_is_kept_or_shown_holds_the_text(fitted, tmp_path):
    model, _ = fitted
    skspn.save(model, tmp_path / "model.skspn")
    with zipfile.ZipFile(tmp_path / "model.skspn") as archive:
        stored = pickle.dumps(model) + b"".join(map(archive.read, archive.namelist()))
    assert b"secret" not in stored.replace(b"\0", b"")
    exact = model.sample(50, realistic=False)
    for shown in model.describe(), model.rules_, model.distribution("to").reset_index(), exact:
        assert "secret" not in shown.to_csv()
    assert model.sample(50)["to"].str.startswith("<made up ").all()


def test_hashes_score_as_the_text_would(fitted, tmp_path):
    model, table = fitted
    plain = fit(table, column_types={"to": "categorical"})
    skspn.save(model, tmp_path / "model.skspn")
    rows = pd.concat([table, table[:1].assign(to="new@example.org")])
    for hashed in model, skspn.load(tmp_path / "model.skspn"):
        assert np.array_equal(hashed.score_samples(rows), plain.score_samples(rows))
    event = {"to": "secret7@example.org"}
    assert model.probability(event) == plain.probability(event)
    exact = (each.score_samples(each.sample(50, realistic=False)) for each in (model, plain))
    assert np.array_equal(*exact)


@pytest.mark.parametrize("realistic", [True, False])
def test_given_and_observed_identifiers_come_back(fitted, realistic):
    model, table = fitted
    two = ["secret1@example.org", "secret2@example.org"]
    assert set(model.sample(50, given={"to": two}, realistic=realistic)["to"]) == set(two)
    assert model.sample(given=table[["to"]], realistic=realistic)["to"].equals(table["to"])
    holed = table.assign(to=table["to"].mask(table.index < 5))
    for filled in model.sample(given=holed, realistic=realistic), model.impute(holed):
        assert filled["to"][5:].tolist() == table["to"][5:].tolist()
        assert filled["to"][:5].str.startswith("<").all()


def test_a_warning_shows_only_the_form_of_an_identifier():
    table = pd.DataFrame({"account": [*(f"7731{k:04}" for k in range(60)), "n/a"]})
    with pytest.warns(UserWarning, match="numbers as text.*'########'.*'n/a'") as caught:
        fit(table)
    assert "7731" not in str(caught[0].message)


MAILS = orders()["to"]


@pytest.mark.filterwarnings("ignore:Column 'to'")
@pytest.mark.parametrize(
    "table",
    [
        orders(pd.CategoricalDtype(MAILS.unique(), ordered=True)),
        pa.table(orders(pd.CategoricalDtype(MAILS.unique(), ordered=True))),
        pl.DataFrame({"to": pl.Series(MAILS.tolist(), dtype=pl.Enum(MAILS.unique())), "n": WHO}),
        orders().assign(to=[0, *MAILS[1:]]),
        orders().assign(to=MAILS.str.encode("ascii")),
    ],
    ids=["ordered", "arrow", "enum", "stray number", "bytes"],
)
def test_no_dtype_hides_an_identifier(table):
    model = fit(table)
    assert b"secret" not in pickle.dumps(model)
    assert "secret" not in str(model.sample(20))
    assert model.score(table) > np.log(UNSEEN_MASS)  # the labels are still known


@pytest.mark.filterwarnings("ignore:Column 'to'")
def test_an_embedding_learns_nothing_of_each_person():
    table = pd.DataFrame({"to": [f"p{k}@example.org" for k in range(80)], "x": np.sin(range(80))})
    spae = skspn.SPAETransformer(random_state=0).fit(table)
    assert_array_equal(spae.transform(table), spae.transform(table.assign(to="q@example.org")))
    assert spae.inverse_transform(spae.transform(table))["to"].str.startswith("<made up").all()
    assert spae.filters()["x"].notna().any()
    labels = np.random.default_rng(0).integers(2, size=(80, 3))
    classifier = skspn.SPAEClassifier(random_state=0).fit(table, labels)
    assert_array_equal(*(classifier.predict_proba(table.assign(to=to)) for to in table["to"][:2]))
