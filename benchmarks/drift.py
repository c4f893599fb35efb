"""How often `drift` raises a false alarm and finds a spoilt column, beside chi-squared tests."""

import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from protocol import cpu_timed, load_table, parser
from scipy.stats import chi2_contingency

from skspn import MSPNDensityEstimator
from skspn.learn import Rows
from skspn.model import with_baseline

N_TRAIN, N_BATCH, SPOILT = 4000, 1000, 0.25


def drifted(rows, kind, column, seed):
    rng, cells = np.random.default_rng(seed), rows[column].to_numpy().copy()
    hit = rng.random(len(rows)) < SPOILT
    if kind == "missing":
        return rows.assign(**{column: rows[column].mask(hit)})
    if kind != "none":
        cells[hit] = rng.permutation(cells[hit]) if kind == "unlinked" else cells[0]
    return rows.assign(**{column: cells})


def chi_squared(train, batch):
    """Compare each column's labels or deciles, with one more class for holes."""
    both, p = pd.concat([train, batch], ignore_index=True), {}
    for name, values in both.items():
        if values.dtype.kind in "if":
            edges = np.unique(train[name].quantile(np.arange(1, 10) / 10))
            values = pd.cut(values, np.r_[-np.inf, edges, np.inf])
        table = pd.crosstab(both.index < len(train), pd.factorize(values)[0])
        p[name] = chi2_contingency(table).pvalue
    return pd.Series(p)


def scores(test, p_values, n_batches):
    found = {}
    for kind in "none", "unlinked", "stuck", "missing":
        hits = []
        for seed in range(n_batches):
            column = test.columns[seed % test.shape[1]]
            p = p_values(drifted(test.sample(N_BATCH, random_state=seed), kind, column, seed))
            hits.append(p.min() < 0.05 / len(p) and (kind == "none" or p.idxmin() == column))
        found["false alarms" if kind == "none" else kind] = 100 * np.mean(hits)
    return found


def run(train, test, seed, n_batches):
    estimator, fit_seconds = cpu_timed(MSPNDensityEstimator(random_state=seed).fit, train)
    model = estimator._model_
    rows = Rows.of(model.dataset(estimator._table(train), np.ones(len(train))))
    return scores(test, lambda batch: estimator.drift(batch)["p_value"], n_batches) | {
        "% of the fit": 100 * cpu_timed(with_baseline, replace(model), rows)[1] / fit_seconds,
        "kB": len(pickle.dumps(model.baseline)) / 1000,
        "ms a batch": 1000 * cpu_timed(estimator.drift, test[:N_BATCH])[1],
    }


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    options.add_argument("--batches", type=int, default=60)
    args = options.parse_args()
    lines = {}
    for name in args.sets or ["diamonds", "adult"]:
        train, test = load_table(args.data, name)
        train = train[:N_TRAIN]
        runs = pd.DataFrame([run(train, test, seed, args.batches) for seed in args.seeds])
        lines[name, "drift"] = runs.mean()
        lines[name, "chi-squared"] = scores(test, partial(chi_squared, train), args.batches)
    print(pd.DataFrame(lines).T.round(1).to_string())
