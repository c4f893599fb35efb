"""The peer's side of circuit_peers.py. Runs in the peer's own environment, without skspn.

A circuit comes as steps, children first, each a vector of nodes. A step with "weights" mixes its
"inputs". Any other multiplies them, node by node, with leaves over "columns", whose "masses" have
the shape (n_columns, n_nodes, 2). Each peer gets its quickest form that was found.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np

SCORING_BATCHES = (256, 1024, None)  # the quickest counts; None is all rows at once


def spflow0(steps):
    from spn.algorithms.Inference import log_likelihood
    from spn.structure.Base import Product, Sum, assign_ids, rebuild_scopes_bottom_up
    from spn.structure.leaves.parametric.Parametric import Categorical

    nodes = []
    for step in steps:
        inputs = [nodes[i] for i in step["inputs"]]
        if "weights" in step:
            nodes.append(Sum(step["weights"][0], inputs))
            continue
        # Categorical leaves are a look-up, where Bernoulli ones go through scipy.stats.
        inputs += [Categorical(p, scope=j) for j, (p,) in zip(step["columns"], step["masses"])]
        nodes.append(Product(inputs) if len(inputs) > 1 else inputs[0])
    root = rebuild_scopes_bottom_up(assign_ids(nodes[-1]))
    return lambda rows: log_likelihood(root, rows).sum(), None


def spflow1(steps):
    from spflow.learn.expectation_maximization import expectation_maximization_batched
    from spflow.meta import Scope
    from spflow.modules.leaves import Bernoulli
    from spflow.modules.products import ElementwiseProduct, Product
    from spflow.modules.sums import Sum

    torch, modules = one_thread_torch(), []
    for step in steps:
        inputs = [modules[i] for i in step["inputs"]]
        if "weights" in step:
            weights = torch.tensor(step["weights"]).T[None, :, :, None].contiguous()
            modules.append(Sum(inputs, weights=weights))
            continue
        if step["columns"]:  # all the leaves of a product are one module
            probs = torch.tensor(step["masses"])[:, :, 1:]
            inputs.append(Bernoulli(Scope(step["columns"]), probs=probs, validate_args=False))
        if len(step["columns"]) == len(inputs) == 1:
            modules.append(inputs[0])
        elif inputs[0].out_shape.channels > 1:
            modules.append(ElementwiseProduct(inputs))
        else:
            modules.append(Product(inputs))
    root = modules[-1]

    def score(rows):
        with torch.no_grad():
            return root.log_likelihood(torch.from_numpy(rows)).sum()

    def epoch(batches):
        expectation_maximization_batched(root, map(torch.from_numpy, batches))

    return score, epoch


def cirkit(steps):
    from cirkit.backend.torch.em_optimizer import EM
    from cirkit.pipeline import PipelineContext
    from cirkit.symbolic.circuit import Circuit
    from cirkit.symbolic.initializers import ConstantTensorInitializer
    from cirkit.symbolic.layers import CategoricalLayer, HadamardLayer, SumLayer
    from cirkit.symbolic.parameters import Parameter, TensorParameter
    from cirkit.utils.scope import Scope

    def given(values):
        initializer = ConstantTensorInitializer(np.float32(values))
        return Parameter.from_input(TensorParameter(*np.shape(values), initializer=initializer))

    torch, outputs, below = one_thread_torch(), [], {}
    for step in steps:
        inputs = [outputs[i] for i in step["inputs"]]
        for j, masses in zip(step.get("columns", ()), step.get("masses", ())):
            leaf = CategoricalLayer(Scope([j]), len(masses), num_categories=2, probs=given(masses))
            below[leaf] = []
            inputs.append(leaf)
        layer, width = inputs[0], inputs[0].num_output_units
        if "weights" in step:
            layer = SumLayer(width, len(step["weights"]), len(inputs), given(step["weights"]))
        elif len(inputs) > 1:
            layer = HadamardLayer(width, len(inputs))
        below.setdefault(layer, inputs)
        outputs.append(layer)
    context = PipelineContext(backend="torch", semiring="lse-sum", fold=True, optimize=True)
    root = context.compile(Circuit(list(below), below, outputs[-1:]))
    optimiser = EM(root, lr=0.37, pseudocount=0.1) if sys.argv[2] == "epoch" else None

    def score(rows):
        with torch.no_grad():
            return root(torch.from_numpy(rows)).sum()

    def epoch(batches):
        for batch in batches:
            root(torch.from_numpy(batch)).sum().backward()
            optimiser.step()
            optimiser.zero_grad()

    return score, epoch


def one_thread_torch():
    import torch

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    return torch


def seconds(function, *args):
    start = time.perf_counter()
    function(*args)
    return time.perf_counter() - start


def run(peer, task, steps, rows, options):
    (score, epoch), rows = peer(steps), np.float32(rows)

    def likelihood(size=1024):
        size = size or len(rows)
        return sum(float(score(rows[i : i + size])) for i in range(0, len(rows), size)) / len(rows)

    result, rng = {"likelihood": likelihood()}, np.random.default_rng(0)
    if task == "scoring":
        return result | {"seconds": min(seconds(likelihood, size) for size in 2 * SCORING_BATCHES)}
    times = [
        seconds(epoch, np.array_split(rng.permutation(rows), options["n_batches"]))
        for _ in range(options["repeat"])
    ]
    return result | {"seconds": min(times), "after": likelihood()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    peer = {peer.__name__: peer for peer in (spflow0, spflow1, cirkit)}[sys.argv[1]]
    print(json.dumps(run(peer, sys.argv[2], **json.loads(Path(sys.argv[3]).read_text()))))
