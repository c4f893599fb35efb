"""Swap cells of unseen rows for other values of their columns, and ask which they are."""

import numpy as np
import pandas as pd
from protocol import TABLES, cpu_timed, load_table, parser
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from tables import spread

from skspn import SPNOutlierDetector

MAX_ROWS = 2500  # of test rows, so that no one table fills the pool
N_PLANTINGS = 3


def plant_errors(test, seed):
    """In one row of twenty, swap one cell for a different value. Return the rows and a mask."""
    rng = np.random.default_rng(seed)
    rows, wrong = test.copy(), np.zeros(test.shape, bool)
    for row in rng.choice(len(test), len(test) // 20, replace=False):
        column = rng.integers(test.shape[1])
        cells = test.iloc[:, column]
        others = cells[cells != cells.iloc[row]]
        if len(others):
            rows.iloc[row, column] = others.iloc[rng.integers(len(others))]
            wrong[row, column] = True
    return rows, wrong


def evaluate(train, test, seed):
    """Return a record for each row: whether it is wrong, and what each method makes of it."""

    def encoded(table):
        scale = spread(train)
        return pd.get_dummies(table.assign(**table[scale.index] / scale), dtype=float).to_numpy()

    detector, seconds = cpu_timed(SPNOutlierDetector(random_state=seed).fit, train)
    clean = detector.explain(test, kind="p_value")
    neighbours = NearestNeighbors(n_neighbors=5).fit(encoded(train))
    isolation = IsolationForest(random_state=seed).fit(encoded(train))
    usual, records = detector.explain(train).median(), []
    for planting in range(N_PLANTINGS):
        rows, wrong = plant_errors(test, N_PLANTINGS * seed + planting)
        p, changed = clean.to_numpy(copy=True), wrong.any(axis=1)
        p[changed] = detector.explain(rows[changed], kind="p_value")
        blamed = {"p_value": p, "log_probability": (detector.explain(rows) - usual).to_numpy()}
        record = {
            "wrong": changed,
            "auc, p_value": -p.min(axis=1),
            "auc, score_samples": -detector.score_samples(rows),
            "auc, neighbours": neighbours.kneighbors(encoded(rows))[0].mean(axis=1),
            "auc, isolation": -isolation.score_samples(encoded(rows)),
            "seconds": seconds,
        }
        for kind, cells in blamed.items():
            record[f"blamed, {kind}"] = wrong[np.arange(len(rows)), cells.argmin(axis=1)]
        for level in 0.01, 0.05, 0.2:
            record[f"clean below {level}"] = (clean < level).mean(axis=None)
        records.append(pd.DataFrame(record))
    return pd.concat(records)


def summary(records):
    wrong = records["wrong"]
    result = records.filter(regex="clean|seconds").mean().to_dict() | {"planted": wrong.sum()}
    result |= {name: roc_auc_score(wrong, own) for name, own in records.filter(like="auc").items()}
    return result | records[wrong].filter(like="blamed").mean().to_dict()


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    args, results = options.parse_args(), {}
    for name in args.sets or TABLES:
        train, test = load_table(args.data, name)
        records = (evaluate(train, test[:MAX_ROWS], seed) for seed in args.seeds)
        results[name] = summary(pd.concat(records))
    table = pd.DataFrame(results).T
    pooled = np.average(table, axis=0, weights=table["planted"])
    table.loc["mean"], table.loc["by planted cell"] = table.mean(), pooled
    print(table.round(3).to_string())
