"""Every later release must load these files, and give these answers."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import skspn
from skspn.storage._pickling import FORMAT_VERSION
from tests.storage.cases import NUMBERS, TABLE, answers, as_lists

FOLDER = Path(__file__).parent


def test_each_estimator_has_a_file_of_this_version(models):
    assert {path.stem for path in FOLDER.glob(f"version_{FORMAT_VERSION}/*.skspn")} == set(models)


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("version_*/*.skspn")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
def test_a_stored_file_gives_the_answers_that_it_gave(path):
    model = skspn.load(path)
    found = as_lists(answers(model))
    for method, expected in json.loads(path.with_suffix(".json").read_text()).items():
        if np.array(expected).dtype.kind == "U":
            assert found[method] == expected
        else:  # other processors round differently
            assert_allclose(np.array(found[method], float), expected, 1e-7, 1e-7, err_msg=method)
    if hasattr(model, "sample"):
        drawn = model.sample(5, random_state=0)
        assert drawn.drop(columns="joined", errors="ignore").dtypes.equals(
            TABLE.dtypes[drawn.columns].drop("joined", errors="ignore")
        )
        assert np.isfinite(model.score_samples(drawn)).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_stored_chains_know_their_rows_and_continue():
    model = skspn.load(FOLDER / "version_1" / "cibp.skspn")
    before = model.trace_
    after = model.fit(NUMBERS).trace_
    assert model.n_iter_ == 12
    assert after[after["sweep"] < 6].reset_index(drop=True).equals(before)
