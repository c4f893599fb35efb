"""Multi-label classification on ten sets and their five published folds.

"ours" is the default SPAEClassifier, "peers" the plain methods, and "paper" the published scenarios
with their settings. Penalties are chosen on a quarter of each fold's training rows.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from protocol import cpu_timed, parser, reference
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, hamming_loss, jaccard_score
from sklearn.model_selection import train_test_split
from sklearn.multioutput import ClassifierChain
from sklearn.neural_network import BernoulliRBM

from skspn import SPAEClassifier, SPAETransformer, SPNDensityEstimator

OBJECTIVES = {"jaccard": "jaccard", "exact": "subset_accuracy", "hamming": "hamming"}
TREE = SPNDensityEstimator(structure="learnspn", g_threshold=5, min_samples_split=10)
EMBEDDINGS = {
    "ACT": SPAETransformer(TREE, embedding="act", random_state=0),
    "ACT-full": SPAETransformer(
        TREE, embedding="act", nodes="all", decode="nearest", random_state=0
    ),
    "CAT": SPAETransformer(TREE, embedding="cat", random_state=0),
}
# By their names in the reference table: the embeddings of the features and of the labels.
SCENARIOS = {
    "paper X->Y, LR": (None, None),
    "paper I: ACT(X), LR": ("ACT", None),
    "paper I: CAT(X), LR": ("CAT", None),
    "paper II: ACT-full(Y), RR": (None, "ACT-full"),
    "paper II: ACT(Y), RR": (None, "ACT"),
    "paper II: CAT(Y), LR": (None, "CAT"),
    "paper III: ACT(X), ACT(Y), RR": ("ACT", "ACT"),
    "paper III: CAT(X), CAT(Y), LR": ("CAT", "CAT"),
    "paper III: ACT(X), CAT(Y), LR": ("ACT", "CAT"),
}


def scores(truth, guess):
    return {
        "jaccard": 100 * jaccard_score(truth, guess, average="samples", zero_division=1),
        "exact": 100 * accuracy_score(truth, guess),
        "hamming": 100 * (1 - hamming_loss(truth, guess)),
    }


class Powerset(BaseEstimator):
    def __init__(self, C):
        self.C = C

    def fit(self, X, Y):
        self.sets_, y = np.unique(Y, axis=0, return_inverse=True)
        self.model_ = LogisticRegression(C=self.C).fit(X, y)
        return self

    def predict(self, X):
        return self.sets_[self.model_.predict(X)]


def one_by_one(predictor):
    """Predict each label by itself; unlike scikit-learn's wrappers, this takes a constant one."""
    return SPAEClassifier(predictor, labels=None, decoding="hard")


def tuned(make, penalties, X, Y, X_test):
    """Predict with the penalty of the best Jaccard index on validation rows."""
    X_fit, X_valid, Y_fit, Y_valid = train_test_split(X, Y, random_state=0)

    def jaccard(penalty):
        return scores(Y_valid, make(penalty).fit(X_fit, Y_fit).predict(X_valid))["jaccard"]

    return make(max(penalties, key=jaccard)).fit(X, Y).predict(X_test)


def ours(X, Y, X_test, Y_test):
    model, seconds = cpu_timed(SPAEClassifier(random_state=0).fit, X, Y)
    result = {
        score: scores(Y_test, model.set_params(objective=objective).predict(X_test))[score]
        for score, objective in OBJECTIVES.items()
    }
    yield "SPAEClassifier", result | {"seconds": seconds}


def peers(X, Y, X_test, Y_test):
    def logistic(C):
        return one_by_one(LogisticRegression(C=C))

    def chain(C):
        return ClassifierChain(one_by_one(LogisticRegression(C=C)))

    penalties = [0.1, 1, 10]
    for name, make in {"logistic": logistic, "chain": chain, "powerset": Powerset}.items():
        yield name, scores(Y_test, tuned(make, penalties, X, Y, X_test))
    rbm = BernoulliRBM(256, batch_size=32, learning_rate=0.05, n_iter=15, random_state=0).fit(X)
    guess = tuned(logistic, [1, 10, 100], rbm.transform(X), Y, rbm.transform(X_test))
    yield "BernoulliRBM features", scores(Y_test, guess)


def paper(X, Y, X_test, Y_test):
    def make(labels, penalty):
        predictor = LogisticRegression(C=penalty, class_weight="balanced", tol=1e-3)
        predictor = Ridge(alpha=penalty) if labels in ("ACT", "ACT-full") else predictor
        return SPAEClassifier(predictor, labels=EMBEDDINGS.get(labels), decoding="hard")

    inputs = {None: (X, X_test)}
    for name, encode in ("ACT", "ordinal"), ("CAT", "onehot"):
        spae = clone(EMBEDDINGS[name]).set_params(encode=encode).fit(X)
        inputs[name] = spae.transform(X), spae.transform(X_test)
    for name, (features, labels) in SCENARIOS.items():
        penalties = [1, 10, 100] if name.endswith("RR") else [0.01, 0.1, 1]
        guess = tuned(partial(make, labels), penalties, inputs[features][0], Y, inputs[features][1])
        yield name, scores(Y_test, guess)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("methods", choices=["ours", "peers", "paper"])
    options.add_argument("--folds", nargs="+", type=int, default=range(5))
    args = options.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    published = reference(args.data, "multilabel")
    run, rows = {"ours": ours, "peers": peers, "paper": paper}[args.methods], []
    for name in args.sets or published.index.unique():
        file = np.load(args.data / "multilabel" / f"{name}.npz")
        X, Y = file["X"].astype(float), file["Y"]
        X = csr_matrix(X) if X.mean() < 0.1 else X
        for fold in args.folds:
            train, test = file["fold"] != fold, file["fold"] == fold
            for method, result in run(X[train], Y[train], X[test], Y[test]):
                rows.append({"set": name, "method": method, "fold": fold, **result})
                print(rows[-1], flush=True)
    by_set = pd.DataFrame(rows).drop(columns="fold").groupby(["method", "set"], sort=False).mean()
    theirs = published.loc[by_set.index.unique("set")].groupby("method").mean()
    means = by_set.groupby("method", sort=False).mean().join(theirs.add_suffix(" (reference)"))
    print(by_set.round(2).to_string(), means.round(2).to_string(), sep="\n\n")
