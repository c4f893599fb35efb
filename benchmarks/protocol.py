"""How the benchmarks load, split and judge data. Every script takes the data folder."""

import json
import time
from argparse import ArgumentParser
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split

from skspn.datasets import make_pinwheel, make_ring

TABLES = ["penguins", "mpg", "titanic", "abalone", "wine", "bank", "taxis", "adult", "diamonds"]


def parser(description):
    """Return a parser that knows the data folder and an optional choice of sets."""
    result = ArgumentParser(description=description)
    result.add_argument("data", type=Path, help="folder with binary/, tables/, hybrid/, ...")
    result.add_argument("--sets", nargs="+", help="run only these")
    return result


def reference(data, name):
    """Return the published or measured figures that lie beside the data folder."""
    return pd.read_csv(data.parent / "reference" / f"{name}.csv", index_col=0)


def timed(function, *args, repeat=1, clock=time.perf_counter, **kwargs):
    """Return the result and the least of `repeat` durations."""
    seconds = []
    for _ in range(repeat):
        start = clock()
        result = function(*args, **kwargs)
        seconds.append(clock() - start)
    return result, min(seconds)


# For the fit times beside accuracy figures: one thread's work, whatever else the machine runs.
cpu_timed = partial(timed, clock=time.process_time)


def load_binary(data, name):
    paths = (data / "binary" / f"{name}.{part}.data.gz" for part in ("train", "valid", "test"))
    return [np.loadtxt(path, np.uint8, delimiter=",") for path in paths]


def gap(ours, best):
    """Return how many percent a log-likelihood is short of the best published one."""
    return 100 * (ours / best - 1)


def load_hybrid(data, name):
    rows = pd.read_csv(data / "hybrid" / f"{name}.csv", index_col="split")
    types = json.loads((data / "hybrid" / "types.json").read_text())[name]
    return [rows.loc[part].reset_index(drop=True) for part in ("train", "valid", "test")], types


def read_table(data, name):
    (path,) = (data / "tables").glob(f"{name}.csv*")
    return pd.read_csv(path)


def load_table(data, name):
    """Return train and test rows that every peer accepts: complete, with text as categories."""
    unwanted = {"name", "deck", "pickup", "dropoff"}
    table = read_table(data, name).loc[:, lambda t: ~t.columns.isin(unwanted)].dropna()
    for column in table.select_dtypes(exclude="number"):
        table[column] = table[column].astype(str).astype("category")
    parts = train_test_split(table, test_size=0.25, random_state=0)
    return [part.reset_index(drop=True) for part in parts]


def load_continuous(data, name):
    """Return equally many train and test rows, without ties."""
    if make := {"ring": make_ring, "pinwheel": make_pinwheel}.get(name):
        return np.split(make(4000, random_state=np.random.default_rng(0)), 2)
    table = load_iris(as_frame=True).data if name == "iris" else read_table(data, name)
    if name == "geyser":
        table = table[["duration", "waiting"]]
    if name == "abalone":
        table = table.assign(sex=table["sex"].factorize()[0])
    halves = train_test_split(table, test_size=0.5, random_state=0)
    return [half.to_numpy(float) for half in dequantize(*halves)]


def load_published(data, name):
    """Return the train and test rows of the diffusion generators' benchmark."""
    table = pd.read_csv(data / "synthesis" / f"{name}.csv.gz", keep_default_na=False)
    labels = json.loads((data / "synthesis" / "types.json").read_text())[name]["categorical"]
    table = table.astype(dict.fromkeys(labels, "category"))
    is_train = table.pop("split") == "train"
    return [table[rows].reset_index(drop=True) for rows in (is_train, ~is_train)]


def dequantize(train, test):
    """Add uniform noise one usual step wide to each number, so that no density gains from ties."""
    rng, noisy = np.random.default_rng(0), [train.copy(), test.copy()]
    for column in train.select_dtypes("number"):
        distinct = np.unique(train[column])
        step = np.median(np.diff(distinct)) if len(distinct) > 1 else 1
        for part in noisy:
            part[column] = part[column] + step * rng.uniform(-0.5, 0.5, len(part))
    return noisy
