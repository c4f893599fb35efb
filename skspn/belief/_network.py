"""A layered graph, and the belief network on it, as users see them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from skspn._utils import Array


@dataclass(frozen=True, eq=False, repr=False)
class Structure:
    """A directed acyclic graph whose edges lead from higher layers to lower ones.

    Units are numbered layer by layer, starting with the visible ones.

    Attributes
    ----------
    layer_sizes : tuple of int
        Number of units in each layer. The first is the visible layer.
    adjacency : ndarray of bool, shape (n_units, n_units)
        ``adjacency[child, parent]`` tells whether that edge exists.
    """

    layer_sizes: tuple[int, ...]
    adjacency: Array

    @property
    def n_units(self) -> int:
        """Number of units, visible ones included."""
        return sum(self.layer_sizes)

    @property
    def n_edges(self) -> int:
        """Number of edges."""
        return int(self.adjacency.sum())

    @property
    def depth(self) -> int:
        """Number of hidden layers."""
        return len(self.layer_sizes) - 1

    @property
    def layers(self) -> Array:
        """The layer of each unit."""
        return np.repeat(np.arange(len(self.layer_sizes)), self.layer_sizes)

    @property
    def edges(self) -> pd.DataFrame:
        """One row for each edge: its parent, its child and their layers."""
        child, parent = np.nonzero(self.adjacency)
        return pd.DataFrame(
            {
                "parent": parent,
                "child": child,
                "parent_layer": self.layers[parent],
                "child_layer": self.layers[child],
            }
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}(layer_sizes={self.layer_sizes}, n_edges={self.n_edges})"


@dataclass(frozen=True, eq=False, repr=False)
class Network(Structure):
    """A nonlinear Gaussian belief network.

    Unit ``k`` has the activation ``u[k] = tanh(x[k] / 2)``, where ``x[k]`` is Gaussian with mean
    ``biases[k] + weights[k] @ u`` and precision ``precisions[k]``. The ``x`` of a visible unit is
    its column, standardised.

    Attributes
    ----------
    layer_sizes : tuple of int
        Number of units in each layer. The first is the visible layer.
    adjacency : ndarray of bool, shape (n_units, n_units)
        ``adjacency[child, parent]`` tells whether that edge exists.
    weights : ndarray of shape (n_units, n_units)
        Laid out like `adjacency`, and zero where there is no edge.
    biases : ndarray of shape (n_units,)
        The constant in each weighted sum.
    precisions : ndarray of shape (n_units,)
        A hidden unit acts as a binary one when its precision is far below one, as a Gaussian one
        around ten, and as a function of its parents far above that.
    names : tuple of str or None
        Those of the visible units, if the table's columns have names.
    """

    weights: Array
    biases: Array
    precisions: Array
    names: tuple[str, ...] | None = None

    @property
    def edges(self) -> pd.DataFrame:
        """One row for each edge: its parent, its child, their layers and its weight.

        With `names`, a visible unit goes by its name and a hidden one by "unit" and its number.
        """
        edges = super().edges.assign(weight=self.weights[self.adjacency])
        if self.names is None:
            return edges
        names = pd.Index(
            [*self.names, *(f"unit {k}" for k in range(len(self.names), self.n_units))]
        )
        return edges.assign(parent=names[edges["parent"]], child=names[edges["child"]])


def hidden_part(network: Network) -> Network:
    """Return the network without its visible units."""
    hidden = slice(network.layer_sizes[0], None)
    return Network(
        (0, *network.layer_sizes[1:]),
        network.adjacency[hidden, hidden],
        network.weights[hidden, hidden],
        network.biases[hidden],
        network.precisions[hidden],
    )


def propagate(network: Network, noise: Array) -> Array:
    """Turn standard normal noise of shape (n_units, n_rows) into the ``x`` of every unit."""
    x = network.biases[:, None] + noise / np.sqrt(network.precisions)[:, None]
    for m in range(network.depth, 0, -1):
        parents = network.layers == m
        x += network.weights[:, parents] @ np.tanh(x[parents] / 2)
    return x
