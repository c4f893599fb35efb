"""Whether the belief network finds planted causes, and its likelihood on a table with labels.

Two columns are said to share a cause if one explains at least 5% of the variance of each.
"""

import warnings

import numpy as np
import pandas as pd
from protocol import cpu_timed, load_table, parser

from skspn import CIBPBeliefNetwork, MSPNDensityEstimator

LEAST_SHARE = 0.05


def planted_causes(seed, n_rows=600):
    """Return ten columns with three independent causes, and for each pair whether it shares one."""
    rng = np.random.default_rng(seed)
    edges = np.zeros((3, 10), bool)
    edges[np.arange(9) % 3, np.arange(9)] = True
    edges[rng.integers(3, size=2), rng.choice(9, 2, replace=False)] = True
    weights = edges * rng.choice([-1, 1], edges.shape) * rng.uniform(0.7, 1.5, edges.shape)
    causes = np.tanh(1.5 * rng.normal(size=(n_rows, 3)))
    return causes @ weights + 0.4 * rng.normal(size=(n_rows, 10)), edges.T @ edges


def recover(seed):
    rows, truth = planted_causes(seed)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model, seconds = cpu_timed(CIBPBeliefNetwork(random_state=seed).fit, rows)
    drives = model.causes_.to_numpy() >= LEAST_SHARE
    is_right = (drives.T @ drives == truth)[np.triu_indices(len(truth), 1)]
    return {
        "pairs right, %": 100 * is_right.mean(),
        "causes": len(model.causes_),
        "least agreement": model.cause_agreement_.min(),
        "R-hat": model.diagnostics_.r_hat["log_likelihood"],
        "sweeps": model.n_iter_,
        "warnings": len(caught),
        "seconds": seconds,
    }


def likelihoods(train, test, seed):
    """Both models infer the same column types, so they give masses to the same cells."""
    kinds = CIBPBeliefNetwork, MSPNDensityEstimator
    return {kind.__name__: kind(random_state=seed).fit(train).score(test) for kind in kinds}


def main():
    options = parser(__doc__)
    options.add_argument("--seeds", nargs="+", type=int, default=range(10))
    args = options.parse_args()
    for name in args.sets or ["planted", "penguins"]:
        if name == "planted":
            table = pd.DataFrame(map(recover, args.seeds), args.seeds)
        else:
            train, test = load_table(args.data, name)
            table = pd.DataFrame([likelihoods(train, test, seed) for seed in args.seeds[:3]])
        table = pd.concat([table, table.agg(["mean", "median"])])
        print(f"\n{name}\n{table.round(2).to_string()}", flush=True)


if __name__ == "__main__":
    main()
