"""Names and labels stay text, and matplotlib stays optional."""

import html
import io
import sys
from functools import partial
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator

import skspn
from skspn import plot

PRICE, BAND = "$\\nonsense^$ <b>", '"it\'s" $a$'
LABELS = ["$5-$9", "_<&>"]


@pytest.fixture(scope="module")
def X():
    band = np.arange(60) % 2
    return pd.DataFrame({PRICE: 9 * band + np.linspace(0, 1, 60), BAND: np.take(LABELS, band)})


@pytest.fixture(scope="module")
def frozen(X):
    return FrozenEstimator(skspn.MSPNDensityEstimator(structure="learnspn", random_state=0).fit(X))


def rendered(display):
    """Return the figure's texts as drawn. A formula would come letter by letter, or raise."""
    file = io.StringIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        display.figure_.set_layout_engine("none")
        display.figure_.savefig(file, format="svg")
    return "\n".join(
        own.text or "" for own in ElementTree.XML(file.getvalue()).iterfind(".//{*}text")
    )


def test_names_and_labels_are_drawn_as_they_are(X, frozen, belief_network):
    detector, spae = skspn.SPNOutlierDetector(frozen).fit(X), skspn.SPAETransformer(frozen).fit(X)
    predictor = skspn.SPNClassifier(frozen, target=BAND).fit(X[[PRICE]])
    given, everything = {BAND: LABELS[0]}, [PRICE, BAND, *LABELS]
    for display, expected in [
        (plot.CircuitDisplay.from_estimator(frozen), everything),
        (plot.DistributionDisplay.from_estimator(frozen, X, bins=2), everything),
        (plot.DistributionDisplay.from_estimator(frozen, given=given, bins=2), everything[:3]),
        (plot.MutualInformationDisplay.from_estimator(frozen, given=given), everything[:3]),
        (plot.SyntheticDataDisplay.from_estimator(frozen, X, hue=PRICE), everything),
        (plot.SyntheticDataDisplay.from_estimator(frozen, X, y=PRICE, hue=BAND), everything),
        (plot.OutlierExplanationDisplay.from_estimator(detector, X, row=0), everything[:3]),
        (plot.ContributionDisplay.from_estimator(predictor, X[[PRICE]]), [PRICE, LABELS[0]]),
        (plot.DriftDisplay.from_estimator(frozen, X), [PRICE, BAND]),
        (plot.FilterDisplay.from_estimator(spae), everything),
        (plot.BeliefNetworkDisplay.from_estimator(belief_network), ["$x$", "$y$"]),
    ]:
        drawn = rendered(display)
        assert [text for text in expected if text not in drawn] == [], display


def test_no_backslash_shows_where_formulas_are_switched_off(frozen):
    with plt.rc_context({"text.parse_math": False}):
        assert f"{BAND}: $5-$9" in rendered(plot.CircuitDisplay.from_estimator(frozen))


def test_the_notebook_view_holds_no_markup(X, frozen, belief_network):
    classifier = skspn.SPAEClassifier(n_estimators=1).fit(X[[PRICE]], X[BAND])
    for estimator in frozen.estimator, skspn.SPNImputer(frozen).fit(X), classifier, belief_network:
        view = estimator._repr_mimebundle_()["text/html"]
        assert view.startswith('<div class="tex2jax_ignore mathjax_ignore">')
        assert PRICE not in view
        assert LABELS[1] not in view
    summary = frozen.describe()._repr_html_()
    assert html.escape(PRICE) in summary
    assert html.escape(LABELS[1]) in summary


@pytest.mark.parametrize("name", plot.__all__)
def test_without_matplotlib_the_error_names_the_extra(name, monkeypatch, frozen, X):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    rows = [X] if name.startswith(("Contribution", "Drift", "Outlier", "SyntheticData")) else []
    if name == "SyntheticReportDisplay":
        draw = skspn.synthetic_report(X, X).plot
    else:
        draw = partial(getattr(plot, name).from_estimator, frozen, *rows)
    with pytest.raises(ImportError, match=r"needs matplotlib.*\[plot\]"):
        draw()
