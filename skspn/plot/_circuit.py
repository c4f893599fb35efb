"""A circuit, from its root on the left to its leaves on the right."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from graphlib import TopologicalSorter
from typing import Any, Self

import numpy as np
import pandas as pd

from skspn._utils import Array, check_integer
from skspn.circuit import Circuit
from skspn.estimators import SPNDensityEstimator
from skspn.plot._canvas import brief, literal, panel, pyplot
from skspn.plot._outline import Outline
from skspn.plot._reading import density_of

_MAX_SCOPE_LETTERS = 36
# For each kind of mark: its shape, its size in points, its colour and its sign.
_MARKS = {
    "sum": ("o", 14, "#ffd9a8", "+"),
    "product": ("o", 14, "#bcd9f0", "\N{MULTIPLICATION SIGN}"),
    "leaf": ("s", 7, "#b9e0b0", ""),
    "leaves": ("s", 10, "#b9e0b0", ""),
    "collapsed": ("<", 11, "0.85", ""),
}


class CircuitDisplay:
    """A circuit's sums, products and leaves. Of a large one, the part that matters most.

    Use :meth:`from_estimator` or :meth:`from_circuit`. An edge of a sum shows its weight, and a
    leaf its column and its most probable value. A triangle stands for nodes that are not drawn.

    Parameters
    ----------
    nodes : DataFrame with a row for each mark, the root first
        Its ``kind``: "sum", "product", "leaf", "leaves" or "collapsed". The columns in its
        ``scope``, the ``n_nodes`` that it stands for, and a leaf's ``mode``. Nodes that are
        shared count in each mark that reaches them.
    edges : DataFrame
        ``parent`` and ``child``, as positions in `nodes`, and under a sum the ``weight``.

    Attributes
    ----------
    positions_ : ndarray of shape (n_marks, 2)
    ax_ : Axes
    figure_ : Figure

    Examples
    --------
    >>> import skspn
    >>> from skspn.plot import CircuitDisplay
    >>> table = skspn.datasets.make_mixed_table(300, random_state=0)
    >>> model = skspn.MSPNDensityEstimator(structure="learnspn", random_state=0).fit(table)
    >>> display = CircuitDisplay.from_estimator(model, max_nodes=20)
    >>> len(display.nodes) <= 20 < model.circuit_.n_nodes == int(display.nodes["n_nodes"].sum())
    True
    """

    def __init__(self, nodes: pd.DataFrame, edges: pd.DataFrame) -> None:
        self.nodes = nodes
        self.edges = edges

    @classmethod
    def from_estimator(cls, estimator: Any, *, max_nodes: int = 40, ax: Any = None) -> Self:
        """Draw a fitted model's circuit.

        Parameters
        ----------
        estimator : fitted density estimator
            Or an estimator built on one, or a search over either. Of a mixture with a
            density forest, the other circuits are drawn.
        max_nodes : int, default=40
            The most marks, up to 500. A larger circuit is opened from its root, first where
            it covers the most rows and columns; a node's lighter children then share one mark.
        ax : Axes, default=None
            By default a new figure.

        Returns
        -------
        display : CircuitDisplay
        """
        model = density_of(estimator)
        check_integer("max_nodes", max_nodes, 1, most=500)
        outline = Outline(model.circuit_.as_graph, model._model_.schema.columns, max_nodes)
        return cls(*outline.tables()).plot(ax)

    @classmethod
    def from_circuit(
        cls,
        circuit: Circuit,
        *,
        columns: Sequence[Hashable] | None = None,
        max_nodes: int = 40,
        ax: Any = None,
    ) -> Self:
        """Draw a circuit made by hand.

        Parameters
        ----------
        circuit, columns
            As in :meth:`skspn.SPNDensityEstimator.from_circuit`.
        max_nodes, ax
            As in :meth:`from_estimator`.

        Returns
        -------
        display : CircuitDisplay
        """
        model = SPNDensityEstimator.from_circuit(circuit, columns)
        return cls.from_estimator(model, max_nodes=max_nodes, ax=ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : Axes, default=None
            By default a new figure.

        Returns
        -------
        self : object
        """
        self.positions_ = at = _lay_out(len(self.nodes), self.edges)
        depth = at[:, 0].max()
        height = -at[:, 1].min()
        self.ax_ = ax = panel(ax, (3.5 + 0.9 * depth, 0.8 + 0.24 * height))
        self.figure_ = ax.figure
        self._draw_edges()
        for kind, (marker, size, colour, sign) in _MARKS.items():
            points = at[(self.nodes["kind"] == kind).to_numpy()]
            ax.scatter(*points.T, size**2, colour, marker=marker, edgecolors="0.3", zorder=3)
            for x, y in points if sign else ():
                ax.text(x, y, sign, ha="center", va="center_baseline", zorder=4)
        for point, node in zip(at, self.nodes.itertuples()):
            if node.kind not in ("sum", "product"):
                offset = {"xytext": (9, 0), "textcoords": "offset points"}
                ax.annotate(literal(_caption(node)), point, va="center", size="small", **offset)
        ax.set(xlim=(-0.3, depth + 0.3), ylim=(-height - 0.7, 0.7))
        ax.set_axis_off()
        return self

    def _draw_edges(self) -> None:
        from matplotlib.patches import PathPatch
        from matplotlib.path import Path

        for parent, child, weight in self.edges[["parent", "child", "weight"]].itertuples(False):
            (x0, y0), (x1, y1) = self.positions_[[parent, child]]
            bend = x0 + 0.3
            points = [(x0, y0), (bend, y0), (bend, y1), (x0 + 0.6, y1), (x1, y1)]
            path = Path(points, [Path.MOVETO, *[Path.CURVE4] * 3, Path.LINETO])
            width = 0.8 if np.isnan(weight) else 0.5 + 2.5 * weight
            self.ax_.add_patch(PathPatch(path, fill=False, color="0.6", linewidth=width))
        # Where a child has several parents, their weights would be written over each other.
        weighted = self.edges.drop_duplicates("child", keep=False).dropna()
        for parent, child, weight in weighted[["parent", "child", "weight"]].itertuples(False):
            x = self.positions_[parent, 0] + 0.6
            y = self.positions_[child, 1]
            box = {"color": pyplot().rcParams["figure.facecolor"], "pad": 0.5}
            self.ax_.text(x, y, f"{weight:.2f}", ha="center", va="center", size="x-small", bbox=box)


def _lay_out(n_marks: int, edges: pd.DataFrame) -> Array:
    """Put each mark right of all its parents, and level with the children that it reaches first."""
    children = edges.groupby("parent")["child"].agg(list).to_dict()
    at = np.zeros((n_marks, 2))
    for mark in reversed(list(TopologicalSorter(children).static_order())):
        below = children.get(mark, [])
        at[below, 0] = np.maximum(at[below, 0], at[mark, 0] + 1)
    # Every mark comes after its first parent, so these edges form a tree.
    tree = edges.drop_duplicates("child").groupby("parent")["child"].agg(list).to_dict()
    stack = [0]
    n_rows = 0
    while stack:
        mark = stack.pop()
        stack += tree.get(mark, [])[::-1]
        at[mark, 1] = -n_rows
        n_rows = n_rows + (mark not in tree)
    for mark in sorted(tree, reverse=True):
        at[mark, 1] = at[[tree[mark][0], tree[mark][-1]], 1].mean()
    return at


def _caption(node: Any) -> str:
    names = ", ".join(map(str, node.scope))
    if node.kind == "leaf":
        return f"{names}: {brief(node.mode)}"
    if len(names) > _MAX_SCOPE_LETTERS and len(node.scope) > 1:
        names = f"{len(node.scope)} columns"
    return f"{node.n_nodes:,} {'leaves' if node.kind == 'leaves' else 'nodes'}: {names}"
