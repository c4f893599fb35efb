"""Marginal and conditional distributions, over the data."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from skspn._utils import check_integer
from skspn.plot._binning import matching_cells, tabulate
from skspn.plot._canvas import (
    brief,
    label_axis,
    literal,
    literals,
    panels,
    positions,
    tilt_crowded_labels,
)
from skspn.plot._reading import condition, density_of, in_words, named_columns

_MAX_PANELS = 36
# Starts the id of the dots and bars of labels, by which a later display finds them.
_SERIES = "skspn-labels-"


class DistributionDisplay:
    """Each column's distribution under the model, as a line or dots, over the data's as a shade.

    Use :meth:`from_estimator`. To compare conditions, call it again with ``ax=display.axes_``.

    Parameters
    ----------
    distributions : dict of DataFrame
        For each column, the probability of each label or interval: under the ``model`` and, if
        there are rows, in the ``data``. Intervals are drawn as densities.
    spikes : dict of DataFrame, default=None
        The same for single values that were left out of the intervals. Each is a dotted line.
    name : str, default=None
        For the legend.

    Attributes
    ----------
    axes_ : ndarray of Axes
        One for each column.
    figure_ : Figure

    Examples
    --------
    >>> import skspn
    >>> from skspn.plot import DistributionDisplay
    >>> table = skspn.datasets.make_mixed_table(300, random_state=0)
    >>> model = skspn.MSPNDensityEstimator(structure="learnspn", random_state=0).fit(table)
    >>> display = DistributionDisplay.from_estimator(
    ...     model, table, columns=["age", "plan"], given={"job": "student"}
    ... )
    >>> display.distributions["plan"].idxmax().to_dict()
    {'model': 'basic', 'data': 'basic'}
    """

    def __init__(
        self,
        distributions: Mapping[Hashable, pd.DataFrame],
        *,
        spikes: Mapping[Hashable, pd.DataFrame] | None = None,
        name: str | None = None,
    ) -> None:
        self.distributions = distributions
        self.spikes = spikes
        self.name = name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any = None,
        *,
        columns: Any = None,
        given: Any = None,
        bins: int = 30,
        name: str | None = None,
        ax: Any = None,
        n_cols: int = 3,
        color: Any = None,
    ) -> Self:
        """Draw the distributions of a fitted model's columns.

        Parameters
        ----------
        estimator : fitted density estimator
            Or an estimator built on one, or a search over either.
        X : table, default=None
            The data. Its rows that meet `given` are shown, if there are any.
        columns : column or list of columns, default=None
            Names or positions, 36 at most. By default all that `given` does not name.
        given : dict, default=None
            A condition, as in :meth:`~skspn.MSPNDensityEstimator.probability`.
        bins : int, default=30
            About so many, over the middle 99.6% of a column of numbers or times. Of labels, at
            most 20 are shown, the rarest as one.
        name : str, default=None
            For the legend. By default the condition.
        ax, n_cols, color
            As in :meth:`plot`.

        Returns
        -------
        display : DistributionDisplay
        """
        model = density_of(estimator)
        given = condition(given)
        check_integer("bins", bins, 1, most=1000)
        if columns is None:
            fixed = named_columns(model, list(given)) if given else []
            columns = [name for name in model._model_.schema.names if name not in fixed] or fixed
        names = named_columns(model, columns)
        if len(names) > _MAX_PANELS:
            raise ValueError(f"Choose at most {_MAX_PANELS} columns; there are {len(names)}.")
        cells = [np.empty(0)] * len(names) if X is None else matching_cells(model, X, names, given)
        binned, spikes = {}, {}
        for shown, x in zip(names, cells):
            binned[shown], spikes[shown] = tabulate(model, shown, given, x, bins)
        name = (in_words(given) or None) if name is None else name
        return cls(binned, spikes=spikes, name=name).plot(ax, n_cols=n_cols, color=color)

    def plot(self, ax: Any = None, *, n_cols: int = 3, color: Any = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : Axes or array-like of Axes, default=None
            One for each column, or a single one to divide. By default a new figure.
        n_cols : int, default=3
            Panels in a row of a new grid.
        color : matplotlib colour, default=None
            By default the next one of each panel.

        Returns
        -------
        self : object
        """
        check_integer("n_cols", n_cols, 1)
        self.axes_ = panels(ax, len(self.distributions), n_cols, (3.4, 2.7))
        self.figure_ = self.axes_[0].figure
        for panel, (column, table) in zip(self.axes_, self.distributions.items()):
            draw = _draw_bins if isinstance(table.index, pd.IntervalIndex) else _draw_labels
            line, shade = draw(panel, column, table, color)
            if panel is self.axes_[0]:
                line.set_label(literal(self.name or "model"))
                if shade is not None and not self.name:
                    shade.set_label("data")
            if self.spikes and column in self.spikes:
                _draw_spikes(panel, self.spikes[column], line.get_color())
            # A display may be drawn over another, whose limits must not hold this one in.
            panel.autoscale(axis="y")
            panel.set_ylim(0, auto=None)
            _add_legend(panel)
        return self


def _draw_bins(ax: Any, column: Hashable, table: pd.DataFrame, color: Any) -> tuple[Any, Any]:
    breaks = table.index.left.append(table.index.right[-1:])
    edges = positions(breaks)
    is_time = isinstance(breaks, pd.DatetimeIndex)
    lengths = table.index.length
    density = table.div(lengths / pd.Timedelta(days=1) if is_time else np.diff(edges), axis=0)
    heights = np.append(density["model"], density["model"].iloc[-1])
    (line,) = ax.step(edges, heights, where="post", color=color)
    shade = None
    if "data" in table:
        shade = ax.stairs(density["data"], edges, fill=True, color=line.get_color(), alpha=0.25)
    label_axis(ax.xaxis, column, breaks)
    ax.set_ylabel("density per day" if is_time else "density")
    return line, shade


def _draw_labels(ax: Any, column: Hashable, table: pd.DataFrame, color: Any) -> tuple[Any, Any]:
    labels = [brief(label) for label in table.index]
    labels = literals(labels if len(set(labels)) == len(labels) else map(repr, table.index))
    gid = f"{_SERIES}{len(ax.lines)}"
    shade = None
    (line,) = ax.plot(labels, table["model"], "o", color=color, clip_on=False, gid=gid)
    if "data" in table:
        shade = ax.bar(labels, table["data"], color=line.get_color(), alpha=0.25)
        for k, bar in enumerate(shade):
            bar.set_gid(f"{gid}-{k}")
    _set_side_by_side(ax)
    ax.update_datalim([(-0.4, 0), (len(labels) - 0.6, 0)])
    ax.autoscale(axis="x")
    ax.set(xlabel=literal(column), ylabel="probability")
    tilt_crowded_labels(ax)
    return line, shade


def _set_side_by_side(ax: Any) -> None:
    """Share each label's place among the displays that were drawn on these axes."""
    lines = [line for line in ax.lines if str(line.get_gid()).startswith(_SERIES)]
    width = 0.8 / len(lines)
    for k, line in enumerate(lines):
        x = np.round(line.get_xdata(orig=False)) - 0.4 + (k + 0.5) * width
        line.set_xdata(x)
        for bar in ax.patches:
            if str(bar.get_gid()).startswith(f"{line.get_gid()}-"):
                bar.set(x=round(bar.get_center()[0]) - 0.4 + k * width, width=width)


def _draw_spikes(ax: Any, spikes: pd.DataFrame, color: Any) -> None:
    for x, (value, shares) in zip(positions(spikes.index), spikes.iterrows()):
        in_data = f" (data: {shares['data']:.0%})" if "data" in shares else ""
        label = f"{shares['model']:.0%} at {brief(value)}{in_data}"
        ax.axvline(x, linestyle=":", color=color, label=label)


def _add_legend(ax: Any) -> None:
    # Left to itself, a legend skips a name that starts with an underscore.
    lines = [line for line in ax.lines if not line.get_label().startswith("_child")]
    handles = lines + [
        handle for handle in ax.get_legend_handles_labels()[0] if handle not in lines
    ]
    if handles:
        legend = ax.legend(handles, ["-"] * len(handles), fontsize="small")
        for text, handle in zip(legend.get_texts(), handles):
            text.set_text(handle.get_label())
