import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.frozen import FrozenEstimator

from skspn import SPNClassifier, SPNRegressor
from skspn.plot import ContributionDisplay, DriftDisplay


def ends(bars):
    return np.array([[bar.get_x(), bar.get_x() + bar.get_width()] for bar in bars])


@pytest.mark.parametrize(("Predictor", "target"), [(SPNClassifier, "job"), (SPNRegressor, "age")])
def test_steps_lead_from_the_empty_row_to_the_prediction(model, customers, Predictor, target):
    X = customers[["income", "owner", "claims"]]
    predictor = Predictor(FrozenEstimator(model), target=target).fit(X)
    rows, label = X[3:4].reindex([0, 3]), "clerk" if target == "job" else None
    base, predicted = predictor.predict_proba(rows)[:, 0] if label else predictor.predict(rows)
    steps = ends(ContributionDisplay.from_estimator(predictor, X, row=3, label=label).bars_)
    assert_allclose([steps[0, 0], steps[-1, 1]], [base, predicted])
    assert_allclose(steps[1:, 0], steps[:-1, 1])


def test_small_contributions_share_a_bar():
    display = ContributionDisplay(pd.Series(np.arange(20.0)), 200, "y").plot()
    assert [bar.get_width() for bar in display.bars_] == [*range(19, 8, -1), 36]
    assert display.ax_.get_yticklabels()[-1].get_text() == "9 other cells"


def test_the_most_drifted_column_is_on_top_and_alone_in_colour(model, customers):
    display = DriftDisplay.from_estimator(model, customers.assign(owner=True))
    bars = display.axes_[0].patches
    assert display.axes_[0].get_yticklabels()[-1].get_text() == "owner"
    assert bars[-1].get_width() == pytest.approx(1 - customers["owner"].mean())
    assert {bar.get_facecolor() for bar in bars[:-1]} == {(0.8, 0.8, 0.8, 1)}
    assert bars[-1].get_facecolor() != (0.8, 0.8, 0.8, 1)
