"""What a grid search over `search_space` gains over the default, on test rows, and what it costs.

Sets are cut to a size at which a search is quick, and at which settings matter most.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from features import load_task
from mulan import load_mulan
from protocol import cpu_timed, dequantize, load_binary, load_continuous, load_table, parser
from sklearn.base import clone
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

import skspn

N_ROWS, N_NETWORK_ROWS = 1000, 200
TABLES = ["penguins", "mpg", "titanic", "abalone", "wine", "bank"]


def tables(data):
    for name in TABLES:
        train, test = dequantize(*load_table(data, name))
        yield name, (train[:N_ROWS], None), (test, None)


def binary(data):
    for name in "nltcs", "plants", "jester", "dna":
        train, _, test = load_binary(data, name)
        yield name, (train[:N_ROWS], None), (test, None)


def curves(data):
    for name in "pinwheel", "geyser", "iris":
        train, test = load_continuous(data, name)
        yield name, (train[:N_NETWORK_ROWS], None), (test, None)


def tasks(data):
    for name in "titanic", "wine", "bank", "adult", "magic":
        X, X_test, y, y_test = load_task(data, name)
        yield name, (X[:N_ROWS], y[:N_ROWS]), (X_test, y_test)


def label_sets(data):
    for name in "emotions", "scene", "yeast":
        X, X_test, Y, Y_test = load_mulan(data, name)
        yield name, (X, Y), (X_test, Y_test)


def before_ridge(random_state):
    ridge = RidgeClassifierCV(np.logspace(-3, 5, 17))
    return make_pipeline(skspn.SPAETransformer(random_state=random_state), ridge)


# Each has a maker of the estimator, its sets, and its scoring; None is the likelihood.
SEARCHES = {
    "MSPN": (skspn.MSPNDensityEstimator, tables, None),
    "SPN": (skspn.SPNDensityEstimator, binary, None),
    "SPAE": (skspn.SPAETransformer, tables, None),
    "features": (before_ridge, tasks, "roc_auc"),
    "CIBP": (skspn.CIBPBeliefNetwork, curves, None),
    "labels": (partial(skspn.SPAEClassifier, objective="jaccard"), label_sets, "jaccard_samples"),
}


def compare(model, scoring, train, test):
    folds, score = KFold(3, shuffle=True, random_state=0), check_scoring(model, scoring)
    search = GridSearchCV(clone(model), skspn.search_space(model), scoring=scoring, cv=folds)
    slow, quick = (cpu_timed(own.fit, *train)[1] for own in (search, model))
    default = score(model, *test)
    gain = score(search.best_estimator_, *test) - default
    return {"default": default, "gain": gain, "search, s": slow, "one fit, s": quick}


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--searches", nargs="+", choices=SEARCHES, default=SEARCHES)
    options.add_argument("--seeds", type=int, default=3)
    args = options.parse_args()
    warnings.simplefilter("ignore")
    for kind in args.searches:
        make, sets, scoring = SEARCHES[kind]
        rows = [
            {"set": name} | compare(make(random_state=seed), scoring, train, test)
            for name, train, test in sets(args.data)
            if name in (args.sets or [name])
            for seed in range(args.seeds)
        ]
        table = pd.DataFrame(rows).groupby("set", sort=False).mean()
        table.loc["mean"] = table.mean()
        print(kind, table.round(4).to_string(), "", sep="\n", flush=True)
