"""Why a row gets its prediction."""

from typing import Any, Self

import numpy as np
import pandas as pd

from skspn._utils import check_integer
from skspn.columns import read_table
from skspn.estimators import SPNClassifier, SPNRegressor
from skspn.plot._canvas import brief, literal, literals, panel
from skspn.plot._reading import unwrap

_N_SHOWN = 12  # the other cells share a bar


class ContributionDisplay:
    """The steps from the prediction for a row with no cells to that for one row.

    Parameters
    ----------
    contributions : Series
        From a predictor's ``explain``, indexed by the text beside each bar.
    prediction : float
    name : str
        What is predicted.
    """

    def __init__(self, contributions: pd.Series, prediction: float, name: str) -> None:
        self.contributions = contributions
        self.prediction = prediction
        self.name = name

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, *, row: int = 0, label: Any = None, ax: Any = None
    ) -> Self:
        """Explain the `row` at that position of `X`. A classifier takes the `label` of a class."""
        predictor = unwrap(estimator, SPNClassifier | SPNRegressor, "a classifier or a regressor")
        check_integer("row", row, 0, most=len(table := read_table(X)) - 1)
        one = table[row : row + 1]
        name = str(predictor.target_)
        if isinstance(predictor, SPNClassifier):
            label = predictor.predict(one.native)[0] if label is None else label
            found = predictor.explain(one.native, label)
            name = f"probability of {label}"
            prediction = predictor.predict_proba(one.native)[0, predictor.classes_ == label].item()
        else:
            found = predictor.explain(one.native)
            prediction = predictor.predict(one.native).item()
        cells = [f"{key} = {brief(one.column(j).iloc[0])}" for j, key in enumerate(one.names)]
        return cls(found.iloc[0].set_axis(cells), prediction, name).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw into `ax` or a new figure, and set ``bars_``, ``ax_`` and ``figure_``."""
        steps = self.contributions.sort_values(key=abs, ascending=False, kind="stable")
        if len(others := steps.iloc[_N_SHOWN - 1 :]) > 1:
            rest = pd.Series({f"{len(others)} other cells": others.sum()})
            steps = pd.concat([steps.iloc[: _N_SHOWN - 1], rest])
        self.ax_ = ax = panel(ax, (6.5, 1.4 + 0.3 * len(steps)))
        self.figure_ = ax.figure
        base = self.prediction - steps.sum()
        y = -np.arange(len(steps))
        ax.use_sticky_edges = False
        colours = np.where(steps > 0, "C3", "C0")
        self.bars_ = ax.barh(y, steps, left=base + steps.cumsum() - steps, color=colours)
        ax.axvline(base, color="0.5", linestyle="--", label=f"with no cells: {brief(base)}")
        ax.axvline(self.prediction, color="black", label=f"predicted: {brief(self.prediction)}")
        ax.set(yticks=y, yticklabels=literals(steps.index), xlabel=literal(self.name))
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
        return self
