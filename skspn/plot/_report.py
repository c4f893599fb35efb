"""The picture of a report on synthetic rows."""

from __future__ import annotations

from textwrap import shorten
from typing import Any, Self

import numpy as np
import pandas as pd

from skspn.plot._canvas import literals, panels

_N_SHOWN, _LABEL_WIDTH = 8, 38
_COLOURS = {"synthetic": "C0", "holdout": "C1", "real": "0.6"}


class SyntheticReportDisplay:
    """The worst columns, pairs and rules of synthetic rows, and their nearness to real rows.

    Use :meth:`skspn.report.SyntheticReport.plot`.

    Parameters
    ----------
    report : SyntheticReport
        As :func:`skspn.synthetic_report` returns it.

    Attributes
    ----------
    axes_ : ndarray of Axes
        For the columns, the pairs, the rules and the nearness.
    figure_ : Figure
    """

    def __init__(self, report: Any) -> None:
        self.report = report

    def plot(self, ax: Any = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : Axes or four Axes, default=None
            A single one is divided. By default a new figure.

        Returns
        -------
        self : object
        """
        report = self.report
        self.axes_ = panels(ax, 4, 2, (5.8, 3.2))
        self.figure_ = self.axes_[0].figure
        columns, pairs, rules, nearness = self.axes_
        paired = report.pairs.set_axis([f"{one}, {other}" for one, other in report.pairs.index])
        for panel, table, title in (columns, report.columns, "columns"), (pairs, paired, "pairs"):
            _bars(panel, table, table["synthetic"], f"the least faithful {title}")
            panel.set_xlabel("distance from the real rows")
        shares = report.rules.set_index("description")[list(report.nearness)]
        _bars(rules, shares, (shares["synthetic"] - shares["real"]).abs(), "the least kept rules")
        rules.set(xlabel="share of rows that keep it", xlim=(0, 1))

        for name, distances in report.nearness.items():
            below = np.arange(1, len(distances) + 1) / len(distances)
            nearness.step(np.sort(distances), below, where="post", label=name, c=_COLOURS[name])
        nearness.set(title="nearness (no privacy guarantee)", ylabel="share of rows within it")
        nearness.set_xlabel("distance to the nearest other real row")
        nearness.legend(loc="lower right")
        return self


def _bars(ax: Any, table: pd.DataFrame, faults: pd.Series, title: str) -> None:
    """Draw the rows with the largest faults from the top, with a bar for each column."""
    shown = table.iloc[np.argsort(-faults.to_numpy(), kind="stable")[:_N_SHOWN]]
    height = 0.8 / shown.shape[1]
    places = np.arange(len(shown))
    for k, name in enumerate(shown):
        ax.barh(places - 0.4 + k * height, shown[name], height, align="edge", fc=_COLOURS[name])
    labels = [shorten(str(label), _LABEL_WIDTH, placeholder=" ...") for label in shown.index]
    ax.set_yticks(places, literals(labels))
    ax.set(title=title, ylim=(max(len(shown), _N_SHOWN / 2) - 0.5, -0.5))
    if shown.empty:
        ax.text(0.5, 0.5, "none", ha="center", va="center", transform=ax.transAxes)
