"""Time the kernels' main jobs on one thread, in turns with the skspn of another interpreter.

That one fits the circuits which both score, so it must be the older.
"""

import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from protocol import load_binary, load_continuous, load_table, parser, timed
from scipy.stats import gmean
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_limits

import skspn
from skspn.belief._sampler import Chain, Plan, _advance
from skspn.belief._start import start_state
from skspn.belief._state import Cells

BINARY, MIXED = ["nltcs", "plants", "baudio", "dna"], ["abalone", "bank", "adult"]
N_SWEEPS, N_ROUNDS = 20, 3


def circuit_cases(data):
    for name in BINARY:
        train, _, test = load_binary(data, name)
        yield name, skspn.SPNDensityEstimator, train, test
    for name in MIXED:
        yield name, skspn.MSPNDensityEstimator, *load_table(data, name)


def one_circuit(Estimator, structure="learnspn", seed=0):
    return Estimator(structure=structure, n_estimators=1, random_state=seed)


def scoring(data, folder):
    for name, Estimator, train, test in circuit_cases(data):
        for structure in "learnspn", "latent_tree":
            if not (path := folder / f"{name}-{structure}.skspn").exists():
                skspn.save(one_circuit(Estimator, structure).fit(train), path)
            score = skspn.load(path).score_samples
            if not (answers := path.with_suffix(".npy")).exists():
                np.save(answers, score(test))
            np.testing.assert_allclose(score(test), np.load(answers), rtol=0, atol=1e-9)
            yield f"{name}, {structure}", timed(score, test, repeat=7)[1]


def fitting(data, folder):
    for name, Estimator, train, _ in circuit_cases(data):
        fits = [one_circuit(Estimator, seed=seed).fit for seed in range(3)]
        yield name, np.mean([timed(fit, train, repeat=2)[1] for fit in fits])


def sweeping(data, folder):
    """Run from the first state of a fit, which no kernel has a say in."""
    tables = {name: load_continuous(data, name)[0] for name in ("iris", "pinwheel", "abalone")}
    digits = load_digits().data
    for name, x in (tables | {"digits": digits[:, digits.std(axis=0) > 0]}).items():
        width = 0.5 * (name == "digits")  # of a whole number, to either side
        lower, upper = (((x + end - x.mean(0)) / x.std(0)).T.copy() for end in (-width, width))
        plan, seconds = Plan(Cells(lower, upper), True, 100), []
        for rng in map(np.random.default_rng, range(3)):
            chain = Chain(rng, start_state(rng, plan.cells, plan.max_hidden_units, True))
            seconds.append(timed(_advance, chain, plan, np.zeros(N_SWEEPS, bool), repeat=2)[1])
        yield name, np.mean(seconds) / N_SWEEPS


PARTS = {part.__name__: part for part in (scoring, fitting, sweeping)}


def in_new_process(python, part, data, folder):
    command = [python, __file__, data, "--parts", part, "--folder", folder]
    return pd.Series(json.loads(subprocess.check_output(command)))


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--beside", help="the interpreter that has the other skspn")
    options.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options.add_argument("--folder", type=Path, help="run in this process, with circuits from here")
    args = options.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # advice on the tables
    if args.folder:
        with threadpool_limits(1):
            print(json.dumps(dict(PARTS[args.parts[0]](args.data, args.folder))))
        sys.exit()
    pythons = {"other": args.beside, "this": sys.executable}
    with tempfile.TemporaryDirectory() as folder:
        for part in args.parts:
            rounds = [
                pd.DataFrame(
                    {k: in_new_process(p, part, args.data, folder) for k, p in pythons.items()}
                )
                for _ in range(N_ROUNDS)
            ]
            table = 1e3 * pd.concat(rounds).groupby(level=0, sort=False).min()
            table["times as fast"] = table["other"] / table["this"]
            print(f"{part}, ms", table.round(2).to_string(), sep="\n")
            print(f"geometric mean: {gmean(table['times as fast']):.2f}\n", flush=True)
