"""The default SPAEClassifier on seven MULAN sets, with their published features and splits.

Each score is with its own objective, from one fit.
"""

import pickle

import numpy as np
import pandas as pd
from multilabel import OBJECTIVES, scores
from protocol import cpu_timed, parser, reference
from sklearn.metrics import f1_score

from skspn import SPAEClassifier

SETS = ["emotions", "scene", "yeast", "cal500", "medical", "enron", "bibtex"]
AVERAGES = {f"f1_{average}": average for average in ("samples", "micro", "macro")}


def load_mulan(data, name):
    """Return X, X_test, Y and Y_test."""
    file = np.load(data / "mulan" / f"{name}.npz")
    return [file[key][rows] for key in "XY" for rows in (~file["is_test"], file["is_test"])]


def score(name, truth, guess):
    if name in AVERAGES:
        return 100 * f1_score(truth, guess, average=AVERAGES[name], zero_division=0)
    return scores(truth, guess)[name]


def judge(model, X, X_test, Y, Y_test):
    result, slowest = {"fit, s": cpu_timed(model.fit, X, Y)[1]}, 0
    for name in *OBJECTIVES, *AVERAGES:
        model.set_params(objective=OBJECTIVES.get(name, name))
        guess, seconds = cpu_timed(model.predict, X_test)
        result[name], slowest = score(name, Y_test, guess), max(slowest, seconds)
    return result | {"ms a row": 1e3 * slowest / len(X_test), "MB": len(pickle.dumps(model)) / 1e6}


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, default=3)
    args, rows = options.parse_args(), []
    for name in args.sets or SETS:
        parts = load_mulan(args.data, name)
        for seed in range(args.seeds):
            rows.append({"set": name} | judge(SPAEClassifier(random_state=seed), *parts))
    table = pd.DataFrame(rows).groupby("set", sort=False).mean()
    means = reference(args.data, "mulan").loc[table.index].groupby("method").mean()
    means.loc["SPAEClassifier"] = table.mean()
    print(table.round(2).to_string(), means.round(2).to_string(), sep="\n\n")
