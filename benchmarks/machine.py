"""One core's limits, each pass as a share of them, and the vector instructions in its kernel."""

import re

import numba
import numpy as np
import pandas as pd
from circuit_peers import latent_trainer
from protocol import load_binary, parser, timed
from skspn.learn.latent_tree._messages import propagate
from threadpoolctl import threadpool_limits

from skspn import SPNDensityEstimator
from skspn.circuit import _vector_math
from skspn.circuit._downward import downward
from skspn.circuit._linear import upward_linear
from skspn.circuit._passes import LinearPass, Pass
from skspn.circuit._upward import upward
from skspn.learn.learnspn._em_split import two_clusters

N_STATES = 32


def looped(function):
    @numba.njit(fastmath={"contract"}, error_model="numpy")
    def loop(x, out):
        for i in range(len(x)):
            out[i] = function(x[i])

    return loop


def limits():
    """Return the nanoseconds that one operation takes at best."""
    x, out = np.random.default_rng(0).uniform(0.1, 2, (2, 20_000))
    loops = {"numpy exp": np.exp, "numpy log": np.log}
    loops |= {"own exp": looped(_vector_math.exp), "own log": looped(_vector_math.log)}
    seconds = {name: timed(loop, x, out, repeat=200)[1] / len(x) for name, loop in loops.items()}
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

    yield "up, linear", duration(LinearPass(circuit, circuit._mass_arrays)), linear
    yield "up, logs", duration(Pass(circuit, root_only=True)), linear + exps + logs
    both = duration(Pass(circuit), lambda sweep: sweep.flows().sum(axis=1)[-1])
    yield "up and down", both, 2 * (linear + exps) + logs


def vector_share(kernel):
    """Return the packed floating-point instructions of a kernel, and their widest register."""
    options = {key: kernel.targetoptions[key] for key in ("fastmath", "error_model")}
    fresh = numba.njit(kernel.signatures[0], **options)(kernel.py_func)  # cached code has no text
    (text,) = fresh.inspect_asm().values()
    packed = re.findall(r"\bv(?:add|sub|mul|div|max|fn?m(?:add|sub)\d+)p[sd]\b.*%([xyz]mm)", text)
    return f"{len(packed)} packed operations, on up to {max(packed, default='no')} registers"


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
    print("nanoseconds for one", ns.round(4).to_string(), table.round(2).to_string(), sep="\n")
    for kernel in upward_linear, upward, downward, propagate, two_clusters:
        print(f"{kernel.__name__}: {vector_share(kernel)}")
