"""Why a row is an outlier."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd

from skspn._utils import check_integer
from skspn.columns import read_table
from skspn.estimators import SPNOutlierDetector
from skspn.plot._canvas import GREY, brief, literal, panel
from skspn.plot._reading import unwrap

_MIN_REFERENCE_ROWS = 10
_USUAL = 0.99


class OutlierExplanationDisplay:
    """How surprising each cell of one row is, given the rest of that row.

    Use :meth:`from_estimator`. A cell's surprise is how far its log-probability, from
    :meth:`~skspn.SPNOutlierDetector.explain`, lies below the median of its column. So it does not
    depend on the column's unit.

    Parameters
    ----------
    explanation : DataFrame with a row for each observed cell
        Its ``value``, its ``surprise`` in nats, and the ``usual`` surprise that 99% of the
        column's cells stay below.
    name : str, default=None
        The title.

    Attributes
    ----------
    bars_ : BarContainer
    ax_ : Axes
    figure_ : Figure

    Examples
    --------
    >>> import skspn
    >>> from skspn.plot import OutlierExplanationDisplay
    >>> table = skspn.datasets.make_mixed_table(300, random_state=0)[["age", "job", "owner"]]
    >>> detector = skspn.SPNOutlierDetector(random_state=0).fit(table)
    >>> odd = table.head(1).assign(age=140)
    >>> display = OutlierExplanationDisplay.from_estimator(detector, odd, reference=table)
    >>> display.explanation["surprise"].idxmax()
    'age'
    """

    def __init__(self, explanation: pd.DataFrame, *, name: str | None = None) -> None:
        self.explanation = explanation
        self.name = name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        row: int | None = None,
        reference: Any = None,
        name: str | None = None,
        ax: Any = None,
        max_columns: int = 15,
    ) -> Self:
        """Explain one row by a fitted detector.

        Parameters
        ----------
        estimator : fitted SPNOutlierDetector
        X : table of shape (n_samples, n_features)
        row : int, default=None
            A position in `X`. By default that of the least probable row.
        reference : table of shape (n_rows, n_features), default=None
            At least ten rows that show what is usual, such as the training rows. By default `X`.
        name : str, default=None
            The title. By default the row's index and the detector's verdict.
        ax, max_columns
            As in :meth:`plot`.

        Returns
        -------
        display : OutlierExplanationDisplay
        """
        detector = unwrap(estimator, SPNOutlierDetector, "an SPNOutlierDetector")
        table = read_table(X)
        check_integer("row", row, 0, also=(None,), most=len(table) - 1)
        others = pd.DataFrame(detector.explain(X if reference is None else reference))
        if len(others) < _MIN_REFERENCE_ROWS:
            raise ValueError(
                f"A cell is compared with its column in at least {_MIN_REFERENCE_ROWS} rows; got "
                f"{len(others)}. Pass the training rows as reference."
            )
        row = int(detector.score_samples(X).argmin()) if row is None else row
        one = table[row : row + 1]
        typical = others.median().to_numpy()
        explanation = pd.DataFrame(
            {
                "value": [one.column(j).iloc[0] for j in range(len(table.names))],
                "surprise": typical - np.asarray(detector.explain(one.native))[0],
                "usual": typical - others.quantile(1 - _USUAL).to_numpy(),
            },
            table.names,
        ).dropna(subset="surprise")
        if name is None:
            is_outlier = detector.predict(one.native)[0] < 0
            name = f"row {table.index[row]}: {'an' if is_outlier else 'not an'} outlier"
        return cls(explanation, name=name).plot(ax, max_columns=max_columns)

    def plot(self, ax: Any = None, *, max_columns: int = 15) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : Axes, default=None
            By default a new figure.
        max_columns : int, default=15
            So many of the most surprising cells are shown.

        Returns
        -------
        self : object
        """
        check_integer("max_columns", max_columns, 1)
        shown = self.explanation.sort_values("surprise", kind="stable").tail(max_columns)
        self.ax_ = ax = panel(ax, (6.0, 1.3 + 0.3 * len(shown)))
        self.figure_ = ax.figure
        y = np.arange(len(shown))
        colours = np.where(shown["surprise"] > shown["usual"], "C3", GREY)
        self.bars_ = ax.barh(y, shown["surprise"], color=colours)
        label = f"{_USUAL:.0%} of rows stay below"
        ax.plot(shown["usual"], y, "k|", markersize=11, label=label)
        cells = shown["value"].items()
        ax.set_yticks(y, [literal(f"{column} = {brief(value)}") for column, value in cells])
        ax.axvline(0, color="black", linewidth=0.8)
        ax.set(xlabel="surprise, given the rest of the row (nats)", title=literal(self.name or ""))
        ax.legend(loc="lower right", fontsize="small")
        return self
