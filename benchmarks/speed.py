"""Time skspn and a peer side by side, at default settings."""

import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from protocol import dequantize, load_binary, load_table, parser, timed
from scipy.stats import gmean

from skspn import MSPNDensityEstimator, SPNDensityEstimator

ONE_TREE = {"structure": "learnspn", "n_estimators": 1, "random_state": 0}
SETS = {
    "deeprob_learnspn": ["nltcs", "plants", "baudio", "dna"],
    "deeprob_mspn": ["abalone", "bank", "adult"],
    "arfpy": ["adult"],
}


def run_peer(python, peer, train, test):
    is_label = np.ones(train.shape[1], bool)
    if isinstance(train, pd.DataFrame):
        is_label = (train.dtypes == "category").to_numpy()
        train, test = (
            part.apply(lambda x: x.cat.codes if x.dtype == "category" else x)
            for part in (train, test)
        )
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "rows.npz"
        np.savez(file, train=np.float32(train), test=np.float32(test), is_label=is_label)
        command = [python, Path(__file__).with_name("peer.py"), peer, file]
        return json.loads(subprocess.check_output(command).splitlines()[-1])


def compare(data, python, peer, n_jobs, name):
    if peer == "deeprob_learnspn":
        (train, _, test), model = load_binary(data, name), SPNDensityEstimator(**ONE_TREE)
    elif peer == "deeprob_mspn":
        (train, test), model = dequantize(*load_table(data, name)), MSPNDensityEstimator(**ONE_TREE)
    else:
        (train, test), model = load_table(data, name), MSPNDensityEstimator(random_state=0)
    model.set_params(n_jobs=n_jobs)
    ours = {"fit": timed(model.fit, train, repeat=2 if peer == "arfpy" else 4)[1]}
    if peer == "arfpy":
        ours["fit"] += timed(model.sample, len(test), repeat=2)[1]
    else:
        ours["likelihood"], ours["scoring"] = timed(model.score, test, repeat=5)
    theirs = run_peer(python, peer, train, test)
    return pd.concat({"skspn": pd.Series(ours), "peer": pd.Series(theirs)})


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("peer", choices=SETS)
    options.add_argument("python", help="the interpreter of the peers' environment")
    options.add_argument("--n-jobs", type=int, default=1, help="skspn's threads")
    args = options.parse_args()
    names = args.sets or SETS[args.peer]
    run = partial(compare, args.data, args.python, args.peer, args.n_jobs)
    table = pd.DataFrame({name: run(name) for name in names}).T
    print(table.round(4).to_string())
    for task in table["peer"].columns.drop("likelihood", errors="ignore"):
        print(f"{task}: {gmean(table['peer', task] / table['skspn', task]):.0f} times faster")
