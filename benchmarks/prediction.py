"""The default classifier and regressor beside scikit-learn's forests and boosting."""

import numpy as np
import pandas as pd
from features import CLASSES, load_task
from protocol import cpu_timed, load_table, parser
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.metrics import roc_auc_score
from tables import TARGETS, holes

from skspn import SPNClassifier, SPNRegressor


def coded(table):
    """Return labels as their codes, for the forests, with NaN where they are missing."""
    labels = table.select_dtypes("category")
    return table.assign(**{c: labels[c].cat.codes.where(labels[c].notna()) for c in labels})


def classification(data, name, seed):
    X, X_test, y, y_test = load_task(data, name)
    tests, result = {"whole": X_test, "holes": X_test.mask(holes(X_test, 1))}, {}
    for method, Model, read in (
        ("skspn", SPNClassifier, pd.DataFrame),
        ("forest", RandomForestClassifier, coded),
        ("boosting", HistGradientBoostingClassifier, pd.DataFrame),
    ):
        model, result["seconds", method] = cpu_timed(Model(random_state=seed).fit, read(X), y)
        for kind, rows in tests.items():
            p = model.predict_proba(read(rows))
            p = p[:, 1] if p.shape[1] == 2 else p
            result[kind, method] = roc_auc_score(y_test, p, multi_class="ovr")
    return result


def regression(data, name, seed):
    X, X_test = load_table(data, name)
    y, y_test = X.pop(TARGETS[name]), X_test.pop(TARGETS[name])
    holed, result = X_test.mask(holes(X_test, 1)), {}
    for method, Model, read in (
        ("forest", RandomForestRegressor, coded),
        ("skspn", SPNRegressor, pd.DataFrame),
    ):
        model, result["seconds", method] = cpu_timed(Model(random_state=seed).fit, read(X), y)
        result["r2", method] = model.score(read(X_test), y_test)
        result["r2, holes", method] = model.score(read(holed), y_test)
    for level in 50, 80, 90, 95:
        low, high = model.predict_interval(X_test, level / 100).T
        result["coverage", str(level)] = 100 * y_test.between(low, high).mean()
    for percent in 30, 60:
        hidden = np.random.default_rng(percent).random(X_test.shape) < percent / 100
        low, high = model.predict_interval(X_test.mask(hidden), 0.9).T
        result["coverage", f"90, {percent}% hidden"] = 100 * y_test.between(low, high).mean()
    return result


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="of the models")
    options.add_argument("--tasks", nargs="+", default=["classification", "regression"])
    args = options.parse_args()
    for task, known in (classification, CLASSES), (regression, TARGETS):
        names = [name for name in known if name in (args.sets or known)]
        if task.__name__ in args.tasks and names:
            runs = [task(args.data, name, seed) for name in names for seed in args.seeds]
            table = pd.DataFrame(runs).groupby(np.repeat(names, len(args.seeds)), sort=False).mean()
            table.columns = pd.MultiIndex.from_tuples(table.columns)
            table.loc["mean"] = table.mean()
            print(table.sort_index(axis=1).round(3).to_string(), end="\n\n", flush=True)
