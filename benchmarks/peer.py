"""Time one peer. Runs in the peers' own environment (see benchmarks/README.md), without skspn."""

import json
import sys
import time
import warnings

import numpy as np


def deeprob(train, test, is_label, **options):
    from deeprob.spn.algorithms.inference import log_likelihood
    from deeprob.spn.learning.wrappers import learn_estimator
    from deeprob.spn.structure.leaf import Bernoulli, Categorical, Isotonic

    both = np.vstack([train, test])
    if both.max() <= 1 and is_label.all():
        families, domains = [Bernoulli] * len(is_label), [[0, 1]] * len(is_label)
    else:
        families = [Categorical if label else Isotonic for label in is_label]
        domains = [
            list(range(int(x.max()) + 1)) if label else (x.min(), x.max())
            for x, label in zip(both.T, is_label)
        ]
    start = time.perf_counter()
    root = learn_estimator(train, families, domains, random_state=0, verbose=False, **options)
    fitted = time.perf_counter()
    score = float(log_likelihood(root, test).mean())
    return {"fit": fitted - start, "scoring": time.perf_counter() - fitted, "likelihood": score}


def deeprob_learnspn(*data):
    return deeprob(*data, split_rows="kmeans", split_cols="gvs", min_rows_slice=100)


def deeprob_mspn(*data):
    options = {"learn_leaf": "isotonic", "split_rows": "rdc", "split_cols": "rdc"}
    return deeprob(*data, min_rows_slice=200, **options)


def arfpy(train, test, is_label):
    import pandas as pd
    from arfpy.arf import arf

    table = pd.DataFrame(train.astype(float)).add_prefix("c")
    table = table.astype(dict.fromkeys(table.columns[is_label], "category"))
    start = time.perf_counter()
    forest = arf(x=table, verbose=False)
    forest.forde()
    forest.forge(n=len(test))
    return {"fit": time.perf_counter() - start}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    peers = {peer.__name__: peer for peer in (deeprob_learnspn, deeprob_mspn, arfpy)}
    arrays = np.load(sys.argv[2])
    print(json.dumps(peers[sys.argv[1]](arrays["train"], arrays["test"], arrays["is_label"])))
