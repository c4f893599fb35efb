"""Sum and product layers. Values are logarithms, of shape (n_nodes, n_rows)."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from skspn._utils import Array
from skspn.learn.gradient import as_array, indices, log_mix, parameter


class SumBlocks(nn.Module):
    """Blocks of one shape, each a dense matrix over its own inputs.

    Parameters
    ----------
    inputs : ndarray of shape (n_blocks, n_children)
    edges : ndarray of shape (n_blocks, n_sums, n_children)
        Positions in the circuit's `weights`.
    """

    def __init__(self, inputs: Array, edges: Array, weights: Array) -> None:
        super().__init__()
        self.edges = edges
        self.inputs = indices(inputs)
        self.logits = parameter(np.log(weights[edges]))

    def forward(self, below: Tensor) -> Tensor:
        children = below.index_select(0, self.inputs.flatten()).unflatten(0, self.inputs.shape)
        return log_mix(self.logits.softmax(dim=2), children).flatten(0, 1)

    def log_prior(self, start: SumBlocks) -> Tensor:
        """Return the expected log-probability of a choice by each sum of `start`."""
        return (start.logits.softmax(dim=2) * self.logits.log_softmax(dim=2)).sum()

    def weights(self) -> Array:
        """Return the weights, in the shape of `edges`."""
        return as_array(self.logits.double().softmax(dim=2))

    def extra_repr(self) -> str:
        return "n_blocks={}, n_sums={}, n_children={}".format(*self.edges.shape)


class SumLayer(nn.Module):
    """Computes ``log(W exp(below))``: the blocks' sums, then the nodes that only pass through."""

    def __init__(self, n_inputs: int, blocks: Iterable[SumBlocks], passed: Array) -> None:
        super().__init__()
        self.n_inputs = n_inputs
        self.blocks = nn.ModuleList(blocks)
        self.passed = indices(passed)

    def forward(self, below: Tensor) -> Tensor:
        sums = [blocks(below) for blocks in self.blocks]
        return torch.cat([*sums, below.index_select(0, self.passed)])

    def matrix(self) -> csr_array:
        """Return W, of shape (n_nodes, n_inputs)."""
        parts = [
            (blocks.weights(), blocks.inputs.cpu().numpy()[:, None])
            for blocks in self.blocks
            if isinstance(blocks, SumBlocks)
        ]
        parts.append((np.ones((len(self.passed), 1, 1)), self.passed.cpu().numpy()[:, None, None]))
        entries = np.concatenate([weights.ravel() for weights, _ in parts])
        inputs = np.concatenate([np.broadcast_to(i, w.shape).ravel() for w, i in parts])
        sizes = np.concatenate([np.full(w[..., 0].size, w.shape[2]) for w, _ in parts])
        nodes = np.repeat(np.arange(len(sizes)), sizes)
        return csr_array((entries, (nodes, inputs)), (len(sizes), self.n_inputs))


class ProductLayer(nn.Module):
    """Computes ``P [below; leaves]``, given each product's total over its own leaves.

    Edge ``i`` joins ``nodes[i]`` to ``inputs[i]``. Leaf ``i`` is over ``leaf_columns[i]`` and
    belongs to ``leaf_nodes[i]``.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        nodes: Array,
        inputs: Array,
        leaf_nodes: Array,
        leaf_columns: Array,
    ) -> None:
        super().__init__()
        self.n_nodes, self.n_inputs = shape
        self.nodes = indices(nodes)
        self.inputs = indices(inputs)
        self.leaf_nodes, self.leaf_columns = leaf_nodes, leaf_columns

    def forward(self, below: Tensor, leaf_totals: Tensor) -> Tensor:
        return leaf_totals.index_add(0, self.nodes, below.index_select(0, self.inputs))

    def matrix(self) -> csr_array:
        """Return P, of shape (n_nodes, n_inputs + n_leaves)."""
        n_leaves = len(self.leaf_nodes)
        nodes = np.append(self.nodes.cpu().numpy(), self.leaf_nodes)
        inputs = np.append(self.inputs.cpu().numpy(), self.n_inputs + np.arange(n_leaves))
        shape = self.n_nodes, self.n_inputs + n_leaves
        return csr_array((np.ones(len(nodes)), (nodes, inputs)), shape)

    def extra_repr(self) -> str:
        return f"n_nodes={self.n_nodes}, n_inputs={self.n_inputs}, n_leaves={len(self.leaf_nodes)}"
