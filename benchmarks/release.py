"""Whether synthetic rows keep a table's weak effects, and whether they tell who was in it."""

import numpy as np
import pandas as pd
from answers import FOLDERS, load_case
from protocol import parser
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

from skspn import MSPNDensityEstimator

N_TRAIN, N_UNSEEN, N_SYNTHETIC = 2000, 3000, 20_000


def terms(train, rows):
    """Return mid-ranks among the training values, and indicators of common labels but the first."""
    found = {}
    for name, column in train.items():
        if column.dtype.kind in "iuf":
            known = np.sort(column)
            found[name, ""] = sum(known.searchsorted(rows[name], s) for s in ("left", "right"))
        else:
            shares = column.value_counts(normalize=True)[1:6]
            for label in shares.index[shares > 0.03]:
                found[name, label] = (rows[name] == label).to_numpy()
    return pd.DataFrame(found).astype(float)


def weak_effects_kept(train, synthetic):
    """Return the slope of the synthetic rows' partial correlations on the weak but clear ones."""

    def partial_correlations(rows):
        correlations = terms(train, rows).corr()
        precision = np.linalg.inv(correlations + 0.01 * np.eye(len(correlations)))
        scale = np.sqrt(precision.diagonal())
        return -precision / np.outer(scale, scale)

    real, found = partial_correlations(train), partial_correlations(synthetic)
    owners = terms(train, train).columns.get_level_values(0).to_numpy()
    is_weak = (owners[:, None] != owners) & (abs(real) > 3 / len(train) ** 0.5) & (abs(real) < 0.3)
    return found[is_weak] @ real[is_weak] / (real[is_weak] @ real[is_weak])


def membership_auc(train, unseen, synthetic):
    """Return how well the distance to the nearest synthetic row tells a training row."""
    rows = pd.concat([train, unseen, synthetic], keys=range(3))
    numbers = rows.select_dtypes("number")
    labels = pd.get_dummies(rows.drop(columns=numbers.columns).astype(str)) / 2
    points = pd.concat([numbers.rank(pct=True), labels], axis=1)
    people = points.loc[[0, 1]]
    distances = NearestNeighbors(n_neighbors=1).fit(points.loc[2]).kneighbors(people)[0]
    return roc_auc_score(people.index.get_level_values(0) == 0, -distances[:, 0].round(9))


def run(train, test, seed):
    synthetic = MSPNDensityEstimator(random_state=seed).fit(train).sample(N_SYNTHETIC)
    return {
        "weak effects kept": weak_effects_kept(train, synthetic),
        "membership": membership_auc(train, test[:N_UNSEEN], synthetic[: 5 * N_TRAIN]),
    }


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="of the models")
    args, results = options.parse_args(), {}
    for name in args.sets or FOLDERS:
        case = load_case(args.data, name, N_TRAIN)
        results[name] = pd.DataFrame([run(*case, seed) for seed in args.seeds]).mean()
    table = pd.DataFrame(results).T
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())
