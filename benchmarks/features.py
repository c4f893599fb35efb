"""Embeddings as features of a linear model, their cost, and the R² of decoded digits."""

import pickle
import warnings

import numpy as np
import pandas as pd
from answers import load_case
from cost import cost
from mulan import load_mulan
from protocol import cpu_timed, load_published, load_table, parser, reference
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.metrics import label_ranking_average_precision_score, roc_auc_score
from sklearn.preprocessing import StandardScaler, label_binarize

from skspn import SPAETransformer

CLASSES = {
    "titanic": "survived",
    "wine": "quality",
    "bank": "y",
    "adult": "income",
    "mpg": "origin",
    "diamonds": "cut",
    "magic": "class",
    "shoppers": "Revenue",
    "default": "default payment next month",
}
LABEL_SETS = ["emotions", "scene", "yeast", "cal500"]
MAX_ROWS = 5000


def load_task(data, name):
    """Return X, X_test, y and y_test."""
    load = load_published if name in ("magic", "shoppers", "default") else load_table
    parts = [part.sample(min(len(part), MAX_ROWS), random_state=0) for part in load(data, name)]
    targets = [part.pop(CLASSES[name]) for part in parts]
    features = [part.drop(columns="alive", errors="ignore") for part in parts]  # titanic's target
    return *features, *((y > 5 if name == "wine" else y).astype(str) for y in targets)


def best_ridge(Ridge, train, test, y):
    """Return a fitted ridge and its test rows. Leave-one-out error chooses scaling and penalty."""
    scaler = StandardScaler().fit(train)
    forms = [(train, test), (scaler.transform(train), scaler.transform(test))]
    fits = [(Ridge(np.logspace(-3, 5, 17)).fit(seen, y), new) for seen, new in forms]
    return max(fits, key=lambda fit: fit[0].best_score_)


def linear_auc(train, test, y, y_test):
    model, new = best_ridge(RidgeClassifierCV, train, test, y)
    truth = label_binarize(y_test, classes=model.classes_)
    return roc_auc_score(truth, model.decision_function(new).reshape(truth.shape))


def ranking_precision(train, test, Y, Y_test):
    model, new = best_ridge(RidgeCV, train, test, Y.astype(float))
    return label_ranking_average_precision_score(Y_test, model.predict(new))


def judge_features(score, spae, X, X_test, y, y_test):
    """Score the embedding, and what is left of it without the circuit's nodes."""
    seconds = cpu_timed(spae.fit, X)[1]
    train, test = spae.transform(X), spae.transform(X_test)
    plain = spae.components_["kind"].isin(["value", "missing"]).to_numpy()
    return {
        "embedding": score(train, test, y, y_test),
        "no nodes": score(train[:, plain], test[:, plain], y, y_test),
        "width": train.shape[1],
        "fit, s": seconds,
        "MB": len(pickle.dumps(spae)) / 1e6,
    }


def compare(score, tasks, seeds):
    rows = [
        {"set": name} | judge_features(score, SPAETransformer(random_state=seed), *task)
        for name, task in tasks.items()
        for seed in seeds
    ]
    return pd.DataFrame(rows).groupby("set", sort=False).mean()


def show(table):
    table.loc["mean"] = table.mean()
    print(table.round(4).to_string(), end="\n\n", flush=True)


def decoded_share(coder):
    """Return the R² of unseen digits after embedding and decoding, against the mean digit."""
    train, test = np.split(load_digits().data, [1200])
    decoded = coder.inverse_transform(coder.fit(train).transform(test))
    return 1 - np.mean((decoded - test) ** 2) / np.mean((train.mean(axis=0) - test) ** 2)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, default=3)
    args = options.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # advice on the tables
    seeds, chosen = range(args.seeds), args.sets or [*CLASSES, *LABEL_SETS]
    if tasks := {name: load_task(args.data, name) for name in CLASSES if name in chosen}:
        show(compare(linear_auc, tasks, seeds).join(reference(args.data, "embeddings")))
    if tasks := {name: load_mulan(args.data, name) for name in LABEL_SETS if name in chosen}:
        show(compare(ranking_precision, tasks, seeds))

    adult = cost(SPAETransformer, load_case(args.data, "adult", 5000)[0])
    print(f"5,000 rows of adult: {adult.round(2).to_dict()}")
    print(f"R² of decoded digits; PCA(10) has {decoded_share(PCA(10)):.3f}")
    for embedding in "rich", "act", "cat":
        for width in None, 10:
            shared = {"embedding": embedding, "max_features": width, "decode": "mean"}
            shares = [decoded_share(SPAETransformer(random_state=s, **shared)) for s in seeds]
            print(f"{embedding}, max_features={width}: {np.mean(shares):.3f}")
