"""A small fitted model of each kind, and what it answers.

The stored files depend on these tables and on `answers`, so add to them and change nothing.
To add the files of a new format version, run ``python -m tests.storage.cases`` with the oldest
dependencies, whose pickles the newer ones read too. Then run it with torch, for the layers.
"""

import gzip
import json
import pickle
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skspn
from skspn._utils._pickling import FORMAT_VERSION

# Arithmetic, not random draws, which NumPy may change.
K = np.arange(90)
KIND = K % 3
TABLE = pd.DataFrame(
    {
        "size": np.where(K % 11 == 5, np.nan, 2.5 * KIND + K * 37 % 101 / 100),
        "visits": 2 * KIND + K * 7 % 4,
        "city": np.array(["Köln", "$5 <b>", "NA"])[(KIND + (K % 13 == 0)) % 3],
        "plan": pd.Categorical.from_codes((KIND + K % 2) // 2, ["free", "paid", "gold"], True),
        "member": (KIND == 0) ^ (K % 7 == 0),
        "joined": pd.Timestamp("2020-03-01", tz="Europe/Berlin")
        + pd.to_timedelta(K + 50 * KIND, "D"),
    }
)
NUMBERS = TABLE[["size", "visits", "member"]]
LABELS = np.column_stack([KIND == 0, KIND < 2, K % 2 == 0]).astype(int)
ROWS = slice(2, 8)


def tree(Density=skspn.MSPNDensityEstimator, **params):
    return Density(structure="learnspn", random_state=0, **params)


def fit_models():
    spn = tree(skspn.SPNDensityEstimator).fit(TABLE)
    latent = {"structure": "latent_tree", "n_latent_states": 3, "max_iter": 2, "random_state": 0}
    belief = {"n_iter": 6, "n_chains": 2, "n_networks": 2, "max_hidden_units": 4, "random_state": 0}
    small = {"n_estimators": 5, "min_samples_leaf": 20, "n_latent_states": 2, "random_state": 0}
    multi = {"n_estimators": 2, "random_state": 0}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network = skspn.CIBPBeliefNetwork(warm_start=True, **belief).fit(NUMBERS)
        labelled = skspn.CIBPBeliefNetwork(column_types={"visits": "categorical"}, **belief)
        labelled.fit(NUMBERS)
    return {
        "spn": spn,
        "mspn": skspn.MSPNDensityEstimator(**latent).fit(TABLE),
        "forest": skspn.MSPNDensityEstimator(n_estimators=2, random_state=0).fit(TABLE),
        "spae": skspn.SPAETransformer(tree(), max_features=6).fit(NUMBERS),
        "spae_codes": skspn.SPAETransformer(tree(), embedding="cat").fit(NUMBERS),
        "spae_classifier": skspn.SPAEClassifier(**multi).fit(NUMBERS, LABELS),
        "spae_hard": skspn.SPAEClassifier(decoding="hard", **multi).fit(NUMBERS, LABELS),
        "cibp": network,
        "cibp_labels": labelled,
        "imputer": skspn.SPNImputer(tree(leaves="histogram")).fit(NUMBERS),
        "outlier": skspn.SPNOutlierDetector(FrozenEstimator(spn)).fit(TABLE),
        "classifier": skspn.SPNClassifier(tree()).fit(NUMBERS, TABLE["city"]),
        "mixture": skspn.MSPNDensityEstimator(**small).fit(TABLE, None, np.full(len(K), 4)),
        "detector": skspn.SPNOutlierDetector(tree(n_estimators=4), novelty=True).fit(NUMBERS),
        "voting": skspn.SPNRegressor(skspn.MSPNDensityEstimator(**small)).fit(NUMBERS, K / 7),
        "regressor": skspn.SPNRegressor(tree()).fit(NUMBERS, KIND + K % 17 / 10),
    }


def fit_composites():
    """Return what only a pickle can hold, and models of other kinds of table."""
    steps = skspn.SPNImputer(tree()), skspn.SPAETransformer(tree(), max_features=3)
    pipeline = make_pipeline(*steps, skspn.SPNClassifier(tree()))
    one_hot = skspn.SPAETransformer(tree(), embedding="cat", encode="onehot")
    search = GridSearchCV(one_hot, {"max_features": [4]}, scoring=skspn.reconstruction_score, cv=2)
    return {
        "pipeline": pipeline.fit(NUMBERS, TABLE["city"]),
        "search": search.set_params(estimator=one_hot.set_output(transform="pandas")).fit(NUMBERS),
        "polars": tree().fit(pl.DataFrame(NUMBERS.dropna().to_dict("list"))),
    }


def answers(model):
    """Return the results that take no random draws, by method."""
    X = TABLE[getattr(model, "feature_names_in_", NUMBERS.columns)][ROWS]
    if isinstance(model, skspn.CIBPBeliefNetwork):
        hidden = np.linspace(-1, 1, 3)[:, None] * np.ones(len(model.get_feature_names_out()))
        return {"inverse_transform": model.inverse_transform(hidden), "trace_": model.trace_}
    methods = ["score_samples", "transform", "predict", "predict_proba"]
    methods += ["predict_interval", "decision_function"]
    return {name: getattr(model, name)(X) for name in methods if hasattr(model, name)}


def as_lists(results):
    return {name: np.array(values, object).tolist() for name, values in results.items()}


def dump(thing, path):
    with path.open("xb") as file:  # fails rather than replace a file of a released version
        file.write(gzip.compress(pickle.dumps(thing), mtime=0))


if __name__ == "__main__":
    folder = Path(__file__).parent / f"version_{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    if find_spec("torch"):
        from skspn.layered import LayeredCircuit

        network = LayeredCircuit(tree(skspn.SPNDensityEstimator).fit(NUMBERS))
        dump((network, network(network.encode(NUMBERS)).tolist()), folder / "layers.torch.gz")
    else:
        models = fit_models()
        for name, model in (models | fit_composites()).items():
            expected = as_lists(answers(model))
            dump((model, expected), folder / f"{name}.pickle.gz")
            if name in models and not (folder / f"{name}.skspn").exists():
                (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")
                skspn.save(model, folder / f"{name}.skspn")
