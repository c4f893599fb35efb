"""One core's limits, and each pass as a share of them. SKSPN_KERNELS chooses the variant."""

from functools import partial

import numpy as np
import pandas as pd
from circuit_peers import latent_trainer
from protocol import load_binary, parser, timed
from threadpoolctl import threadpool_limits

from skspn import SPNDensityEstimator
from skspn._utils import VARIANT
from skspn._utils._vector import apply
from skspn.circuit._passes import LinearPass, Pass

N_STATES = 32


def limits():
    """Return the nanoseconds that one operation takes at best."""
    x = np.random.default_rng(0).uniform(0.1, 2, 10_000)
    loops = {"numpy exp": np.exp, "numpy log": np.log}
    loops |= {"own exp": partial(apply, "exp"), "own log": partial(apply, "log")}
    seconds = {name: timed(loop, x, repeat=200)[1] / len(x) for name, loop in loops.items()}
    for dtype in "float64", "float32":
        a = np.ones((1000, 1000), dtype)
        seconds[f"{dtype} multiply-add"] = timed(np.matmul, a, a.copy(), repeat=10)[1] / 1e9
    source, target = np.ones((2, 2**26))
    seconds["byte of memory"] = timed(np.copyto, target, source, repeat=5)[1] / (2 * source.nbytes)
    return 1e9 * pd.Series(seconds)


def passes(circuit, rows, ns):
    """Yield each pass's name, its nanoseconds a row, and those that its arithmetic needs."""
    graph = circuit.graph
    n_sums = np.diff(graph.node_start)[graph.is_sum].sum()
    n_mixed = np.diff(graph.child_start)[graph.is_sum].sum()
    linear = circuit.n_edges * ns["float64 multiply-add"]
    exps, logs = n_mixed * ns.filter(like="exp").min(), n_sums * ns.filter(like="log").min()

    def duration(sweep, then=lambda sweep: None):
        return 1e9 * timed(lambda: [then(sweep) for _ in sweep.up(rows)], repeat=7)[1] / len(rows)

    yield "up, linear", duration(LinearPass(circuit, circuit._masses_view)), linear
    yield "up, logs", duration(Pass(circuit, root_only=True)), linear + exps + logs
    both = duration(Pass(circuit), lambda sweep: sweep.flows().sum(axis=1)[-1])
    yield "up and down", both, 2 * (linear + exps) + logs


if __name__ == "__main__":
    train, _, test = load_binary(parser(__doc__).parse_args().data, "baudio")
    with threadpool_limits(1):
        ns, trainer = limits(), latent_trainer(np.unique(train, axis=0), N_STATES)[0]
        tree = SPNDensityEstimator(structure="learnspn", random_state=0).fit(train).circuit_
        circuits = {"LearnSPN": tree.as_graph, "latent tree": trainer.circuit(trainer.counts)}
        table = [
            (name, *figures)
            for name, circuit in circuits.items()
            for figures in passes(circuit, test.astype(float), ns)
        ]
        seconds = timed(trainer._expect, np.arange(4096), repeat=5)[1]
    least = 3 * train.shape[1] * N_STATES**2 * ns["float32 multiply-add"]
    table.append(("latent tree", "training E-step", 1e9 * seconds / 4096, least))
    table = pd.DataFrame(table, columns=["circuit", "pass", "ns a row", "limit"])
    table["share"] = table["limit"] / table["ns a row"]
    print(
        f"{VARIANT}: nanoseconds for one",
        ns.round(4).to_string(),
        table.round(2).to_string(),
        sep="\n",
    )
