"""Every CSV as pandas reads it, at default settings; and describe() on named families."""

import warnings

import numpy as np
import pandas as pd
from protocol import cpu_timed, parser
from scipy import stats

from skspn import MSPNDensityEstimator

FAMILIES = {
    "normal": [stats.norm(0, 1), stats.norm(170, 10)],
    "log-normal": [stats.lognorm(0.5), stats.lognorm(1.2, scale=300)],
    "gamma": [stats.gamma(0.7), stats.gamma(3, scale=2)],
    "exponential": [stats.expon(), stats.expon(scale=50)],
    "beta": [stats.beta(2, 5), stats.beta(0.6, 0.6)],
    "logistic": [stats.logistic(), stats.logistic(40, 2)],
    "poisson": [stats.poisson(1.5), stats.poisson(40)],
    "negative binomial": [stats.nbinom(2, 0.3), stats.nbinom(5, 0.05)],
}
CONTAINS = {"exponential": "gamma", "poisson": "negative binomial"}


def exercise(path):
    table = pd.read_csv(path)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model, fit = cpu_timed(MSPNDensityEstimator(random_state=0).fit, table)
    scores, score = cpu_timed(model.score_samples, table)
    drawn, sample = cpu_timed(model.sample, len(table))
    filled, impute = cpu_timed(model.impute, table)
    sound = np.isfinite(scores).all() and all(
        result.dtypes.equals(table.dtypes) and result.notna().all(axis=None)
        for result in (drawn, filled)
    )
    seconds = {"fit": fit, "score": score, "sample": sample, "impute": impute}
    return {"rows": len(table), "sound": sound, **seconds, "warnings": len(caught)}


def found(law, seed):
    X = law.rvs(size=(5000, 1), random_state=seed)
    return MSPNDensityEstimator(random_state=seed).fit(X).describe().loc[0, "family"]


if __name__ == "__main__":
    paths = sorted((parser(__doc__).parse_args().data / "tables").iterdir())
    print(pd.DataFrame([exercise(path) for path in paths], [p.name for p in paths]).round(2))
    for name, laws in FAMILIES.items():
        names = [found(law, seed) for law in laws for seed in range(5)]
        wrong = [other for other in names if other not in (name, CONTAINS.get(name))]
        print(f"{name}: found in {len(names) - len(wrong)} of {len(names)} draws", *wrong)
