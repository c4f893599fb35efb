import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skspn import MSPNDensityEstimator


@pytest.mark.parametrize(
    ("name", "family", "parameters"),
    [
        ("normal", stats.norm, {"loc": 50, "scale": 3}),
        ("log-normal", stats.lognorm, {"s": 0.7, "scale": 20}),
        ("gamma", stats.gamma, {"a": 2.5, "scale": 4}),
        ("exponential", stats.expon, {"scale": 0.01}),
        ("beta", stats.beta, {"a": 5, "b": 2}),
        ("logistic", stats.logistic, {"loc": -30, "scale": 2}),
        ("poisson", stats.poisson, {"mu": 4}),
        ("negative binomial", stats.nbinom, {"n": 3, "p": 0.2}),
    ],
)
def test_a_named_family_is_found_with_its_parameters(name, family, parameters):
    X = pd.DataFrame({"x": family.rvs(**parameters, size=5000, random_state=0)})
    row = MSPNDensityEstimator(random_state=0).fit(X).describe().loc["x"]
    assert row["family"] == name
    assert row["parameters"] == pytest.approx(parameters, rel=0.12)
    assert row["distance"] < 0.02


def test_no_family_is_claimed_for_two_peaks():
    X = np.random.default_rng(0).normal([0, 6], 1, (1000, 2)).reshape(-1, 1)
    assert MSPNDensityEstimator(random_state=0).fit(X).describe().loc[0, "family"] == "none"


def test_the_summary_matches_the_table(Density, table):
    summary = Density(random_state=0).fit(table).describe()
    assert summary["missing"].to_dict() == pytest.approx(table.isna().mean().to_dict())
    assert summary.loc["age", "mean"] == pytest.approx(table["age"].mean(), rel=0.02)
    assert summary.loc["age", "std"] == pytest.approx(table["age"].std(), rel=0.05)
    assert next(iter(summary.loc["job", "top"])) == table["job"].mode()[0]
