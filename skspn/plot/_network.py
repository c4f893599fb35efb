"""A belief network, layer by layer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from skspn._utils import Array
from skspn.belief import Network, Structure
from skspn.estimators import CIBPBeliefNetwork
from skspn.plot._canvas import GREY, literals, panel, pyplot, tilt_crowded_labels
from skspn.plot._reading import unwrap

# How far a jumping edge bends aside: half the least gap between two units, so that it passes them.
_BULGE = 0.5


class BeliefNetworkDisplay:
    """A belief network with its visible units at the bottom, and its jumping edges curved.

    Use :meth:`from_estimator` or :meth:`from_network`. Where edges have weights, a stronger one
    is thicker and a negative one is dashed.

    Parameters
    ----------
    network : skspn.belief.Network or skspn.belief.Structure
    columns : sequence of names, default=None
        One for each visible unit.
    causes : sequence of int, default=()
        The units to mark as cause 0, cause 1 and so on.

    Attributes
    ----------
    positions_ : ndarray of shape (n_units, 2)
        Where each unit is. The second coordinate is its layer.
    edges_ : LineCollection
        In the order of ``network.edges``.
    ax_ : Axes
    figure_ : Figure

    Examples
    --------
    >>> from skspn.belief import sample_ecibp
    >>> from skspn.plot import BeliefNetworkDisplay
    >>> structure = sample_ecibp(5, random_state=0)
    >>> display = BeliefNetworkDisplay.from_network(structure)
    >>> len(display.edges_.get_segments()) == structure.n_edges
    True
    """

    def __init__(
        self,
        network: Structure,
        *,
        columns: Sequence[Any] | None = None,
        causes: Sequence[int] = (),
    ) -> None:
        self.network = network
        self.columns = columns
        self.causes = causes

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None, legend: bool = True) -> Self:
        """Draw the ``network_`` of a fitted model, with the numbers of its ``causes_``.

        Parameters
        ----------
        estimator : fitted CIBPBeliefNetwork
        ax, legend
            As in :meth:`plot`.

        Returns
        -------
        display : BeliefNetworkDisplay
        """
        model = unwrap(estimator, CIBPBeliefNetwork, "a CIBPBeliefNetwork")
        names = list(model._encoding.names(model._schema.columns))
        causes = (len(names) + model._causes.units).tolist()
        return cls(model.network_, columns=names, causes=causes).plot(ax, legend=legend)

    @classmethod
    def from_network(
        cls,
        network: Structure,
        *,
        columns: Sequence[Any] | None = None,
        ax: Any = None,
        legend: bool = True,
    ) -> Self:
        """Draw one of a model's ``networks_``, or a draw from a prior.

        Parameters
        ----------
        network : skspn.belief.Network or skspn.belief.Structure
        columns : sequence of names, default=None
            One for each visible unit. By default the network's own ``names``, if it has any.
        ax, legend
            As in :meth:`plot`.

        Returns
        -------
        display : BeliefNetworkDisplay
        """
        if not isinstance(network, Structure):
            raise ValueError(f"network must be a Network or Structure; got {type(network)}.")
        if columns is None and isinstance(network, Network):
            columns = network.names
        if columns is not None and len(columns) != network.layer_sizes[0]:
            raise ValueError(f"columns must be {network.layer_sizes[0]} names; got {len(columns)}.")
        return cls(network, columns=columns).plot(ax, legend=legend)

    def plot(self, ax: Any = None, *, legend: bool = True) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : Axes, default=None
            By default a new figure.
        legend : bool, default=True
            Whether to explain the kinds of edge, where there are several.

        Returns
        -------
        self : object
        """
        network, sizes = self.network, self.network.layer_sizes
        size = np.clip([1.5 + 0.45 * max(sizes), 1.2 + 0.8 * len(sizes)], [4.5, 2.5], 12)
        self.ax_ = ax = panel(ax, tuple(size))
        self.figure_ = ax.figure
        self.positions_ = _lay_out(network)
        diameter = float(np.clip(200 / max(*sizes, 2 * len(sizes)), 4, 12))
        fill = np.where(network.layers == 0, GREY, "white")
        ax.scatter(*self.positions_.T, diameter**2, fill, edgecolors="k", zorder=3, clip_on=False)
        for number, unit in enumerate(self.causes):
            disc = {"boxstyle": "circle,pad=0.25", "facecolor": "C0", "edgecolor": "k"}
            style = {"ha": "center", "va": "center", "color": "white", "fontsize": "small"}
            ax.text(*self.positions_[unit], str(number), bbox=disc, zorder=4, **style)

        ax.set_yticks(range(len(sizes)), ["visible", *(f"layer {k}" for k in range(1, len(sizes)))])
        ax.set_xticks([])
        if self.columns is not None:
            ax.set_xticks(self.positions_[: sizes[0], 0], literals(self.columns))
            tilt_crowded_labels(ax)
        reach = max(sizes) / 2 + 0.3
        ax.set(xlim=(-reach, reach), ylim=(-0.2, network.depth + 0.2))
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
        self._draw_edges(legend)
        return self

    def _draw_edges(self, legend: bool) -> None:
        from matplotlib.collections import LineCollection

        edges = self.network.edges
        jumps = (edges["parent_layer"] - edges["child_layer"] > 1).to_numpy()
        weights = np.ones(len(edges))
        widths = np.ones(len(edges))
        if "weight" in edges and len(edges):
            weights = edges["weight"].to_numpy()
            widths = 0.4 + 2.2 * np.sqrt(np.abs(weights) / (np.abs(weights).max() or 1))
        end, start = (self.positions_[units, None] for units in np.nonzero(self.network.adjacency))
        t = np.linspace(0, 1, 21)[:, None]
        outwards = np.where(start + end >= 0, 1, -1) * [_BULGE, 0] * jumps[:, None, None]
        self.edges_ = LineCollection(
            list(start + t * (end - start) + 4 * t * (1 - t) * outwards),
            colors=np.where(jumps, "C1", "0.35").tolist(),
            linewidths=widths,
            linestyles=np.where(weights < 0, "--", "-").tolist() or "-",
            alpha=np.clip(60 / max(len(edges), 1), 0.2, 0.8),
        )
        self.ax_.add_collection(self.edges_)

        kinds = [("jumps a layer", "C1", "-")] * bool(jumps.any())
        kinds += [("negative", "0.35", "--")] * bool((weights < 0).any())
        if legend and kinds:
            keys = [pyplot().Line2D([], [], label=t, color=c, linestyle=s) for t, c, s in kinds]
            # Above the top layer, where no unit or edge can be.
            self.ax_.set_ylim(top=1.15 * self.network.depth + 0.3)
            style = {"fontsize": "small", "frameon": False, "borderaxespad": 0}
            self.ax_.legend(handles=keys, loc="upper center", ncols=2, **style)


def _lay_out(network: Structure) -> Array:
    """Spread out each layer, its units in the order of their children so that few edges cross."""
    x = np.zeros(network.n_units)
    widest = max(network.layer_sizes)
    for layer, size in enumerate(network.layer_sizes):
        units = np.flatnonzero(network.layers == layer)
        children = network.adjacency[:, units]
        pull = x @ children / np.maximum(children.sum(axis=0), 1)
        x[units[np.argsort(pull, kind="stable")]] = (np.arange(size) + 0.5) * widest / size
        x[units] -= widest / 2
    return np.column_stack([x, network.layers])
