"""What a person waits for at the prompt. With --beside, another skspn takes turns with this."""

import json
import signal
import subprocess
import sys
import time
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
from answers import FOLDERS, load_case, meets, questions
from distributed import Client
from protocol import load_table, parser, timed

import skspn


def count(table, event, given):
    yes, among = (
        np.all([meets(table[name], option) for name, option in own.items()], axis=0)
        for own in (event, given)
    )
    return (np.sum(yes & among) + yes.mean()) / (among.sum() + 1)


def asking(data):
    """Time 400 different questions, so that only their single conditions recur."""
    for name in FOLDERS:
        train, test = load_case(data, name, 10_000)
        model, seconds = skspn.MSPNDensityEstimator(random_state=0).fit(train), []
        for event, given, *_ in questions(train, test):
            ours = timed(model.probability, event, given)[1]
            seconds.append([ours, timed(count, train, event, given)[1]])
        ours, theirs = np.transpose(seconds)
        yield f"{name}: median question, ms", 1e3 * np.median(ours)
        yield f"{name}: median question over counting", np.median(ours) / np.median(theirs)
        yield f"{name}: first ten questions over counting", np.median(ours[:10] / theirs[:10])


def adult(data):
    train, test = load_table(data, "adult")
    for n_jobs in 2, 1:
        model, seconds = timed(skspn.MSPNDensityEstimator(n_jobs=n_jobs, random_state=0).fit, train)
        yield f"adult: fit with n_jobs={n_jobs}, s", seconds
    rows = [test[i : i + 1] for i in range(500)]
    yield "adult: one row, ms", 1e3 * np.median([timed(model.score_samples, x)[1] for x in rows])
    many = pd.concat([test] * 10, ignore_index=True)
    yield "adult: a row in memory, µs", 1e6 * timed(model.score_samples, many)[1] / len(many)
    with Client(n_workers=1, threads_per_worker=1, dashboard_address=None):
        # Other rows warm the worker up: it would answer the same ones from memory.
        model.score_samples(dd.from_pandas(test, npartitions=1)).compute()
        lazy = model.score_samples(dd.from_pandas(many, npartitions=8))
        yield "adult: a row on a Dask worker, µs", 1e6 * timed(lazy.compute)[1] / len(many)


def longest_deafness(function, *args):
    """Return the longest time that a call lets no signal handler run, such as that of Ctrl-C."""
    heard = [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: heard.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    function(*args)
    signal.setitimer(signal.ITIMER_REAL, 0)
    return np.diff([*heard, time.perf_counter()]).max()


def interrupting(data):
    rng, (train, test) = np.random.default_rng(0), load_table(data, "adult")
    long, wide = rng.normal(size=(400_000, 8)).cumsum(axis=1), rng.random((3000, 3000)) < 0.5
    model = skspn.MSPNDensityEstimator(random_state=0)
    calls = {
        "fit of adult": (model.fit, train),
        "its rows with most cells missing": (model.impute, test.mask(rng.random(test.shape) < 0.8)),
        "fit of 400,000 rows": (model.fit, long),
        "LearnSPN on 3,000 columns": (skspn.SPNDensityEstimator(structure="learnspn").fit, wide),
        "belief network on 100,000 rows": (
            skspn.CIBPBeliefNetwork(n_iter=2, n_chains=1).fit,
            long[::4],
        ),
    }
    for name, call in calls.items():
        yield f"{name}: longest wait for Ctrl-C, s", longest_deafness(*call)


PARTS = {part.__name__: part for part in (asking, adult, interrupting)}


def in_new_process(part, data, python):
    return json.loads(subprocess.check_output([python, __file__, data, "--only", part]))


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--beside", nargs="+", default=[], help="interpreters with another skspn")
    options.add_argument("--only", choices=PARTS, help="one part, in this process")
    args = options.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # advice on the tables
    if args.only:
        print(json.dumps(dict(PARTS[args.only](args.data))))
        sys.exit()
    for part in PARTS:
        found = {
            own: in_new_process(part, args.data, own) for own in [sys.executable, *args.beside]
        }
        print(part, pd.DataFrame(found).round(2).to_string(), sep="\n", flush=True)
