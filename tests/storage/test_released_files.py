"""Every later release must load these files, and give these answers."""

import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import skspn
from skspn._utils._pickling import FORMAT_VERSION
from tests.storage.cases import NUMBERS, TABLE, answers, as_lists

FOLDER = Path(__file__).parent


def test_each_estimator_has_a_file_of_this_version(models):
    assert {path.stem for path in FOLDER.glob(f"version_{FORMAT_VERSION}/*.skspn")} == set(models)


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("version_*/*.skspn")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
def test_a_stored_file_gives_the_answers_that_it_gave(path):
    assert_unchanged(skspn.load(path), json.loads(path.with_suffix(".json").read_text()))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(
    "stored",
    sorted(FOLDER.glob("version_*/*.pickle.gz")),
    ids=lambda p: f"{p.parent.name}/{p.stem}",
)
def test_a_pickle_gives_the_answers_that_it_gave_and_can_be_stored_again(stored, reloaded):
    model, expected = pickle.loads(gzip.decompress(stored.read_bytes()))
    assert_unchanged(model, expected)
    assert_unchanged(pickle.loads(pickle.dumps(model)), expected)
    if type(model).__module__.startswith("skspn"):
        assert_unchanged(reloaded(model), expected)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("version_*/layers.torch.gz")))
def test_pickled_layers_give_the_scores_that_they_gave(path):
    pytest.importorskip("torch")
    network, expected = pickle.loads(gzip.decompress(path.read_bytes()))
    assert_allclose(network(network.encode(NUMBERS)).tolist(), expected, 1e-9)
    assert_allclose(network.to_estimator().score_samples(NUMBERS), expected, 1e-9)


def assert_unchanged(model, all_expected):
    found = as_lists(answers(model))
    for method, expected in all_expected.items():
        if np.array(expected).dtype.kind == "U":
            assert found[method] == expected
        else:  # other processors round differently
            assert_allclose(np.array(found[method], float), expected, 1e-9, 1e-9, err_msg=method)
    if hasattr(model, "sample"):
        drawn = model.sample(5, random_state=0)
        drawn = drawn if isinstance(drawn, pd.DataFrame) else drawn.to_pandas()
        plain = drawn.columns.difference(["joined", "city"])  # pandas 3 changed those dtypes
        assert drawn.dtypes[plain].equals(TABLE.dtypes[plain])
        assert np.isfinite(model.score_samples(drawn)).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_stored_chains_know_their_rows_and_continue():
    model = skspn.load(FOLDER / "version_1" / "cibp.skspn")
    before = model.trace_
    after = model.fit(NUMBERS).trace_
    assert model.n_iter_ == 12
    assert after[after["sweep"] < 6].reset_index(drop=True).equals(before)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("version", [1, 2])
def test_a_belief_network_loses_its_rows_and_gains_causes(version):
    stored = gzip.decompress((FOLDER / f"version_{version}" / "cibp.pickle.gz").read_bytes())
    assert b"State" in stored
    model = pickle.loads(stored)[0]
    assert b"State" not in pickle.dumps(model)
    assert_allclose(model.causes_, skspn.load(FOLDER / f"version_{version}" / "cibp.skspn").causes_)
    assert (model.causes_.loc[0] > 0.3).all()  # one kind of row drives all three columns


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("suffix", ["skspn", "pickle.gz"])
def test_an_old_model_answers_the_new_questions_or_asks_for_a_refit(version, suffix):
    def stored(name):
        path = FOLDER / f"version_{version}" / f"{name}.{suffix}"
        if suffix == "skspn":
            return skspn.load(path)
        return pickle.loads(gzip.decompress(path.read_bytes()))[0]

    model, asked = stored("spn"), {"between": {"member": (True, False)}, "adjust": ["plan"]}
    fresh = clone(model).fit(TABLE)
    assert model.contrast(TABLE, "size", **asked) == fresh.contrast(TABLE, "size", **asked)
    for _ in range(2):  # the sums of one batch would not stand for all its rows
        with pytest.raises(ValueError, match="Refit it"):
            model.drift(TABLE)
        model.partial_fit(TABLE)
    regressor, rows = stored("regressor"), NUMBERS[:3]
    base = regressor.predict(rows.mask(rows.notna()))
    assert_allclose(base + regressor.explain(rows).sum(axis=1), regressor.predict(rows))
    assert stored("outlier").suspects(TABLE.assign(city="Bonn"))["count"].max() == len(TABLE)
