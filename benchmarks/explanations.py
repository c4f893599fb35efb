"""The time of `explain`, and its error against enumeration, beside paired permutations."""

import numpy as np
import pandas as pd
from protocol import cpu_timed, load_published, load_table, parser
from scipy.special import comb

from skspn import SPNClassifier, SPNRegressor

TASKS = {
    "adult": (load_table, SPNClassifier, "income"),
    "shoppers": (load_published, SPNClassifier, "Revenue"),
    "taxis": (load_table, SPNRegressor, "tip"),
}
N_TRAIN, N_COLUMNS, N_ENUMERATED, N_PAIRS = 4000, 12, 5, 15


def worths(model, row):
    """Predict from each set of one row's cells. The bits of its position say which."""
    n = row.shape[1]
    known = np.arange(2**n)[:, None] >> np.arange(n) & 1 > 0
    rows = row.iloc[[0] * len(known)].reset_index(drop=True).where(known)
    if isinstance(model, SPNRegressor):
        return model.predict(rows)
    probabilities = model.predict_proba(rows)
    return probabilities[:, probabilities[-1].argmax()]


def enumerated(worth, n):
    values = []
    for bit in 1 << np.arange(n):
        without = np.flatnonzero(np.arange(len(worth)) & bit == 0)
        weights = 1 / (n * comb(n - 1, np.bitwise_count(without)))
        values.append(weights @ (worth[without | bit] - worth[without]))
    return values


def permuted(worth, n, rng):
    """Average over random orders and their reverses, which take about as many predictions."""
    values = np.zeros(n)
    for forward in (rng.permutation(n) for _ in range(N_PAIRS)):
        for order in forward, forward[::-1]:
            values[order] += np.diff(worth[np.r_[0, np.cumsum(1 << order)]])
    return values / (2 * N_PAIRS)


def run(data, name, seed, n_rows):
    load, Predictor, target = TASKS[name]
    train, test = load(data, name)
    columns = train.columns.drop(target)[:N_COLUMNS]
    model = Predictor(random_state=seed).fit(train[columns][:N_TRAIN], train[target][:N_TRAIN])
    rows, n = test[columns].sample(n_rows, random_state=seed), len(columns)
    found, seconds = cpu_timed(model.explain, rows)
    games, by_hand = cpu_timed(lambda: [worths(model, rows[i:][:1]) for i in range(N_ENUMERATED)])
    exact, rng = np.array([enumerated(worth, n) for worth in games]), np.random.default_rng(seed)

    def error(values):
        return 100 * np.abs(np.array(values) - exact).sum() / np.abs(exact).sum()

    return {
        "table": name,
        "columns": n,
        "s for 1,000 rows": 1000 * seconds / n_rows,
        "error, %": error(found[:N_ENUMERATED]),
        "permutations' error, %": error([permuted(worth, n, rng) for worth in games]),
        "enumeration, s a row": by_hand / N_ENUMERATED,
    }


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    options.add_argument("--rows", type=int, default=1000)
    args = options.parse_args()
    lines = [run(args.data, name, s, args.rows) for name in args.sets or TASKS for s in args.seeds]
    print(pd.DataFrame(lines).groupby("table", sort=False).mean().round(1).to_string())
