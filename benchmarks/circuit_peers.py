"""Time skspn beside SPFlow and cirkit on the very same circuit, rows and number of threads.

The peer is handed the structure and the parameters, and must report the same likelihood.
"""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from protocol import load_binary, parser, timed
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from skspn import SPNDensityEstimator
from skspn.circuit import Circuit
from skspn.learn._data import Dataset
from skspn.learn.latent_tree._chow_liu import maximum_tree, pairwise_information
from skspn.learn.latent_tree._learner import LatentTree, _Trainer, first_counts
from skspn.learn.leaves._models import leaf_models

SETS = ["nltcs", "plants", "baudio", "dna"]


def parts(circuit):
    """Yield each unit's children, as units; its weights; and its leaves' columns and masses."""
    graph = circuit.graph
    columns = np.concatenate([np.full(len(group), group.column) for group in circuit.groups])
    masses = np.vstack([group.mass for group in circuit.groups])
    for u, n_nodes in enumerate(np.diff(graph.node_start)):
        children = graph.children[slice(*graph.child_start[u : u + 2])]
        weights = graph.weights[slice(*graph.weight_start[u : u + 2])].reshape(n_nodes, -1)
        leaves = graph.leaves[slice(*graph.leaf_start[u : u + 2])]
        yield graph.unit[children].tolist(), weights, columns[leaves].tolist(), masses[leaves]


def tree_steps(circuit):
    """Describe a tree as the peer's side reads it: a step for each node."""
    return [
        {"inputs": inputs, "weights": weights.tolist()}
        if weights.size
        else {"inputs": inputs, "columns": columns, "masses": masses[:, None].tolist()}
        for inputs, weights, columns, masses in parts(circuit)
    ]


def latent_steps(circuit):
    """Describe a latent tree with all the states of a variable in one step, as peers want it."""
    units, steps, step_of = list(parts(circuit)), [], {}
    for u, (states, weights, _, _) in enumerate(units):
        if weights.size:
            below, _, columns, _ = units[states[0]]
            masses = np.stack([units[state][3] for state in states], axis=1).tolist()
            inputs = [step_of[unit] for unit in below]
            steps.append({"inputs": inputs, "columns": columns, "masses": masses})
            steps.append({"inputs": [len(steps) - 1], "weights": weights.tolist()})
            step_of[u] = len(steps) - 1
    return steps


def run_peer(args, steps, rows, likelihood, **options):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "job.json"
        file.write_text(json.dumps({"steps": steps, "rows": rows.tolist(), "options": options}))
        script = Path(__file__).with_name("circuit_peers_side.py")
        output = subprocess.check_output([args.python, script, args.peer, args.task, file])
    theirs = json.loads(output.splitlines()[-1])
    np.testing.assert_allclose(theirs["likelihood"], likelihood, rtol=1e-4)
    return theirs


def scoring(args, name):
    train, _, test = load_binary(args.data, name)
    model = SPNDensityEstimator(
        structure=args.structure, n_latent_states=args.states, max_iter=2, random_state=0
    ).fit(train)
    likelihood, seconds = timed(model.score, test, repeat=7)
    steps = (tree_steps if args.structure == "learnspn" else latent_steps)(model.circuit_.as_graph)
    theirs, n_nodes = run_peer(args, steps, test, likelihood), model.circuit_.n_nodes
    unit = 1e9 / (n_nodes * len(test))
    return {
        "nodes": n_nodes,
        "rows": len(test),
        "skspn, ns a node and row": seconds * unit,
        "peer, ns a node and row": theirs["seconds"] * unit,
        "speed-up": theirs["seconds"] / seconds,
    }


def latent_trainer(rows, n_states):
    """Return a latent tree as its training starts, and its data."""
    columns = SPNDensityEstimator(structure="learnspn").fit(rows)._model_.schema.columns
    data = Dataset.of_rows(columns, rows.astype(float), np.ones(len(rows)))
    rng = np.random.default_rng(0)
    tree = maximum_tree(pairwise_information(data.whole()))
    states = LatentTree(n_states, 1)._first_states(data, rng)
    counts = first_counts(tree, data, states, n_states, rng)
    return _Trainer(tree, data, leaf_models(data, "parametric", 0.05), counts), data


def epoch(args, name):
    # skspn merges equal rows, which would be a gain of another kind.
    rows = np.unique(load_binary(args.data, name)[0], axis=0).astype(float)
    (trainer, data), rng = latent_trainer(rows, args.states), np.random.default_rng(0)
    start, repeat = trainer.circuit(trainer.counts), 3
    seconds = timed(trainer.run_epoch, 0.5, 0.5, rng, repeat=repeat)[1]
    before = SPNDensityEstimator.from_circuit(Circuit([start])).score(rows)
    options = {"n_batches": trainer.n_batches, "repeat": repeat}
    theirs = run_peer(args, latent_steps(start), rows, before, **options)
    return {
        "rows": len(rows),
        "batches": trainer.n_batches,
        "start": before,
        "skspn, after": trainer.score(data),
        "peer, after": theirs["after"],
        "skspn, s": seconds,
        "peer, s": theirs["seconds"],
        "speed-up": theirs["seconds"] / seconds,
    }


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("task", choices=["scoring", "epoch"])
    options.add_argument("peer", choices=["spflow0", "spflow1", "cirkit"])
    options.add_argument("python", help="the interpreter of the peer's environment")
    options.add_argument("--structure", choices=["learnspn", "latent_tree"], default="learnspn")
    options.add_argument("--states", type=int, default=32, help="of a latent tree")
    args = options.parse_args()
    if args.peer == "spflow0" and (args.task, args.structure) != ("scoring", "learnspn"):
        options.error("spflow0 has no blocks of sums, so it is timed only on scoring a tree")
    task = scoring if args.task == "scoring" else epoch
    with threadpool_limits(1):
        table = pd.DataFrame([task(args, name) for name in args.sets or SETS], args.sets or SETS)
    print(table.round(4).to_string())
    print(f"{args.task}: {gmean(table['speed-up']):.1f} times faster than {args.peer}")
