"""Belief networks on five continuous sets, beside a Dirichlet-process mixture and a KDE.

Each fit adds one line to the results file, and fits that are already in it are skipped, so a run
can be stopped and taken up again. The tables cover all that the file holds.
"""

import json
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from protocol import cpu_timed, load_continuous, parser
from scipy.spatial import KDTree
from scipy.stats import multivariate_normal
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import BayesianGaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity
from sklearn.preprocessing import StandardScaler

from skspn import CIBPBeliefNetwork
from skspn.belief._moves import Sampler
from skspn.belief._network import Network, propagate
from skspn.belief._sampler import sweep
from skspn.belief._state import Cells, make_state, resize
from skspn.belief._warp import fit_warp
from skspn.datasets import make_ring

SETS = ["ring", "pinwheel", "geyser", "iris", "abalone"]
N_FANTASIES = 5000


def knn_kl(real, synthetic, k=5):
    """Estimate KL(real || synthetic) from each real row's distances to its k-th neighbours."""
    (n, n_columns), spread = real.shape, real.std(axis=0)
    points = real / spread
    to_real = KDTree(points).query(points, [k + 1])[0]  # the nearest is the row itself
    to_synthetic = KDTree(synthetic / spread).query(points, [k])[0]
    return n_columns * np.mean(np.log(to_synthetic / to_real)) + np.log(len(synthetic) / (n - 1))


def run_network(method, train, test, seed):
    model = CIBPBeliefNetwork(extended=method == "eCIBP", random_state=seed)
    with warnings.catch_warnings(record=True, action="always") as caught:
        _, fit_seconds = cpu_timed(model.fit, train)
    score, score_seconds = cpu_timed(model.score, test)
    return {
        "divergence": knn_kl(test, model.sample(N_FANTASIES, realistic=False)),
        "log-likelihood": score,
        "units": np.mean([network.n_units for network in model.networks_]),
        "edges": np.mean([network.n_edges for network in model.networks_]),
        "largest R-hat": model.diagnostics_.r_hat.max(),
        "sweeps": model.n_iter_,
        "warnings": len(caught),
        "seconds to fit": fit_seconds,
        "seconds to score": score_seconds,
        **scoring_error(model, test[:100]),
    }


def scoring_error(model, rows):
    """Compare the usual scores with those from 16 times the particles."""
    usual = model.score_samples(rows)
    error = usual - model.set_params(n_particles=16 * model.n_particles).score_samples(rows)
    return {"mean error": error.mean(), "spread of the error": error.std()}


def run_peer(method, train, test, seed):
    scaler = StandardScaler().fit(train)
    if method == "KDE":
        search = GridSearchCV(KernelDensity(), {"bandwidth": np.geomspace(0.02, 1, 12)})
        model = search.fit(scaler.transform(train)).best_estimator_
        fantasies = model.sample(N_FANTASIES, random_state=seed)
    else:
        # The default priors are far too wide for thin clusters.
        mixture = BayesianGaussianMixture(
            n_components=30, mean_precision_prior=0.01, max_iter=200, random_state=seed
        )
        grid = {"covariance_prior": [size * np.eye(train.shape[1]) for size in (0.02, 0.15, 1)]}
        model = GridSearchCV(mixture, grid, cv=2).fit(scaler.transform(train)).best_estimator_
        fantasies, _ = model.sample(N_FANTASIES)
    score = model.score_samples(scaler.transform(test)).mean() - np.log(scaler.scale_).sum()
    return {
        "divergence": knn_kl(test, scaler.inverse_transform(fantasies)),
        "log-likelihood": score,
    }


def run_warped_gaussian(method, train, test, seed):
    """Show how much of a network's result its map of the columns gives alone."""
    warp = fit_warp(train, np.ones(train.shape[1], bool))
    model = multivariate_normal(cov=np.cov(warp.forward(train).T))
    scores = model.logpdf(warp.forward(test)) + warp.log_slope(test).sum(axis=1)
    fantasies = warp.inverse(model.rvs(N_FANTASIES, random_state=seed))
    return {"divergence": knn_kl(test, fantasies), "log-likelihood": scores.mean()}


METHODS = {
    "CIBP": run_network,
    "eCIBP": run_network,
    "DP mixture": run_peer,
    "KDE": run_peer,
    "warped Gaussian": run_warped_gaussian,
}


def print_tables(results):
    cases = results.set_index(["set", "method", "seed"]).groupby(["set", "method"])
    for measure in results.columns.drop(["set", "method", "seed"]):
        digits = 3 if measure in ("divergence", "log-likelihood") or "error" in measure else 1
        summary = cases[measure].agg(["mean", "std", "count"]).query("count > 0")
        cells = [f"{m:.{digits}f} ± {s:.{digits}f} ({n})" for m, s, n in summary.itertuples(False)]
        table = pd.Series(cells, summary.index).unstack().reindex(index=SETS, columns=list(METHODS))
        print(f"\n{measure}: mean ± standard deviation (seeds)")
        print(table.dropna(how="all").dropna(axis=1, how="all").to_string())


def time_sweep(n_rows, n_copies):
    """Time a sweep from copies of one block: 3 visible units, 4 parents and a grandparent."""
    rng, copies = np.random.default_rng(0), np.eye(n_copies)
    sizes = (3 * n_copies, 4 * n_copies, n_copies)
    first, top, n_units = np.cumsum(sizes)
    weights = np.zeros((n_units, n_units))
    weights[:first, first:top] = np.kron(copies, rng.choice([-1.0, 1.0], (3, 4)))
    weights[first:top, top:] = np.kron(copies, np.full((4, 1), 2.0))
    network = Network(sizes, weights != 0, weights, np.zeros(n_units), np.full(n_units, 4.0))
    x = propagate(network, rng.standard_normal((n_units, n_rows)))
    start, cells = make_state(network, x, n_units, extended=True), Cells(x[:first], x[:first])
    seconds = [cpu_timed(sweep, Sampler(rng, resize(start, n_units)), cells)[1] for _ in range(21)]
    return {"rows": n_rows, "edges": network.n_edges, "ms": 1000 * np.median(seconds)}


def print_scaling():
    cases = [(2000, 2), (20_000, 2), (200_000, 2), (2000, 20), (20_000, 20)]
    table = pd.DataFrame([time_sweep(*case) for case in cases])
    table["ns per row and edge"] = 1e6 * table.ms / (table.rows * table.edges)
    print(table.round(1).to_string(index=False))


def main():
    options = parser(__doc__)
    options.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    options.add_argument("--seeds", nargs="+", type=int, default=range(3))
    options.add_argument("--results", type=Path, default=Path("belief-results.jsonl"))
    options.add_argument("--scaling", action="store_true", help="only time sweeps of growing size")
    args = options.parse_args()
    warnings.simplefilter(
        "ignore", ConvergenceWarning
    )  # the peers'; those of the networks are counted
    if args.scaling:
        return print_scaling()

    # Import what a fit needs before anything is timed.
    CIBPBeliefNetwork(n_iter=2, n_chains=1).fit(make_ring(20)).score(make_ring(2))
    args.results.touch()
    results = [json.loads(line) for line in args.results.read_text().splitlines()]
    done = {(result["seed"], result["set"], result["method"]) for result in results}
    for seed, name, method in product(args.seeds, args.sets or SETS, args.methods):
        if (seed, name, method) not in done:
            figures = METHODS[method](method, *load_continuous(args.data, name), seed)
            results.append({"set": name, "method": method, "seed": seed, **figures})
            with args.results.open("a") as file:
                print(json.dumps(results[-1]), file=file)
    print_tables(pd.DataFrame(results))


if __name__ == "__main__":
    main()
