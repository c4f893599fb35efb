"""Forms of belief networks and chains, with the checks that make them safe for the kernels."""

from typing import Any

import numpy as np

from skspn._utils.codec import Fields, Form, attributes
from skspn._utils.loaded import array, instance, instances, positives, reals, require, sums_to_one
from skspn.belief import TRACED, Causes, Chain, Check, Encoding, Labels, Network, Warp


def _read_network(
    layer_sizes: Any, adjacency: Any, weights: Any, biases: Any, precisions: Any, names: Any = None
) -> Network:
    sizes = instances("layer_sizes", list(layer_sizes), int)
    require(sizes and min(sizes) > 0, "each layer must have a unit")
    n = sum(sizes)
    network = Network(
        tuple(sizes),
        array("adjacency", adjacency, np.bool_, n, n),
        reals("weights", weights, n, n),
        reals("biases", biases, n),
        positives("precisions", precisions, n),
        None if names is None else tuple(instances("names", list(names), str)),
    )
    require(names is None or len(names) == sizes[0], "each visible unit must have a name")
    is_above = network.layers > network.layers[:, None]
    require(~adjacency | is_above, "edges must lead to lower layers")
    require(adjacency | (weights == 0), "only edges may have weights")
    return network


def _write_chain(chain: Chain) -> Fields:
    return {"rng": chain.rng, "trace": np.vstack(chain.trace), "networks": list(chain.networks)}


def _read_chain(rng: Any, trace: Any, networks: Any) -> Chain:
    require(instances("networks", networks, Network), "each chain must have a network")
    return Chain(
        rng=instance("rng", rng, np.random.Generator),
        trace=(array("trace", trace, np.float64, None, len(TRACED)),),
        networks=tuple(networks),
    )


def _read_check(since: Any, sweep: Any, change: Any, error: Any) -> Check:
    lengths = instances("since and sweep", [since, sweep], int)
    return Check(*lengths, *instances("change and error", [change, error], float))


def _read_causes(units: Any, signs: Any, shares: Any, agreement: Any) -> Causes:
    n = len(array("units", units, np.int64, None))
    reals("shares", shares, n, None, least=0)
    return Causes(units, reals("signs", signs, n), shares, positives("agreement", agreement, n))


def _read_warp(**fields: Any) -> Warp:
    for name, values in fields.items():
        check = positives if name in ("scale", "power", "spread") else reals
        check(name, values, len(fields["centre"]))
    return Warp(**fields)


def _read_labels(rank: Any, share: Any) -> Labels:
    positives("share", share, len(array("rank", rank, np.int64, None)))
    ranks = np.unique(rank[rank != -1])
    require(len(ranks) and (ranks == np.arange(len(ranks))).all(), "each rank must have a label")
    require(sums_to_one(np.bincount(rank + 1, share)[1:]), "each rank's shares must sum to one")
    return Labels(rank, share)


def _read_encoding(**fields: Any) -> Encoding:
    encoding = Encoding(**fields)
    varying = np.flatnonzero(array("varies", encoding.varies, np.bool_, None)).tolist()
    for j, labels in instance("labels", encoding.labels, dict).items():
        require(instance("a column", j, int) in varying, "labels must be of columns that vary")
        instance("labels", labels, Labels)
    n_visible = len(encoding.owners)
    array("constants", encoding.constants, np.float64, len(encoding.varies))
    array("whole", encoding.whole, np.bool_, n_visible)
    for name in ("least", "greatest", "step"):
        reals(name, fields[name], n_visible)
    reals("warp", instance("warp", encoding.warp, Warp).centre, n_visible)
    instance("seed", encoding.seed, int)
    return encoding


FORMS = [
    Form(
        "network",
        Network,
        attributes("layer_sizes", "adjacency", "weights", "biases", "precisions", "names"),
        _read_network,
        shared=True,
    ),
    Form("label_cells", Labels, Labels._asdict, _read_labels),
    Form("causes", Causes, Causes._asdict, _read_causes),
    Form("chain_check", Check, Check._asdict, _read_check),
    Form("chain", Chain, _write_chain, _read_chain),
    Form(
        "warp", Warp, attributes("centre", "scale", "skew", "power", "shift", "spread"), _read_warp
    ),
    Form(
        "visible_units",
        Encoding,
        attributes(
            "varies", "constants", "whole", "least", "greatest", "warp", "step", "seed", "labels"
        ),
        _read_encoding,
    ),
]
