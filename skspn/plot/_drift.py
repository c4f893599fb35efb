"""Where new rows differ from the training rows."""

from typing import Any, Self

import pandas as pd

from skspn.plot._canvas import GREY, literals, panels
from skspn.plot._reading import density_of

_N_SHOWN, _LEVEL = 20, 0.05
_SIZES = {"distribution": "share moved", "holes": "change in share", "fit": "rise in share blamed"}


class DriftDisplay:
    """The sizes in a frame from ``drift``, in colour where significant among all its tests."""

    def __init__(self, drift: pd.DataFrame) -> None:
        self.drift = drift

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, *, ax: Any = None) -> Self:
        """Hold the rows `X` against a fitted density estimator's training rows."""
        return cls(density_of(estimator).drift(X)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the 20 columns with the least p-values, and set ``axes_`` and ``figure_``."""
        shown = self.drift.sort_values("p_value", kind="stable").iloc[:_N_SHOWN][::-1]
        self.axes_ = panels(ax, 3, 3, (2.9, 1.2 + 0.25 * len(shown)))
        y = range(len(shown))
        self.figure_ = self.axes_[0].figure
        reach = shown.filter(like="size").abs().max(axis=None)
        for ax, (name, unit) in zip(self.axes_, _SIZES.items()):
            is_significant = shown[f"{name}_p_value"] < _LEVEL / (3 * len(self.drift))
            ax.barh(y, shown[f"{name}_size"], color=["C3" if s else GREY for s in is_significant])
            ax.set(title=name, xlabel=unit, yticks=[], ylim=(-0.6, len(y) - 0.4))
            ax.set_xlim(right=1.05 * (reach or 1))
        self.axes_[0].set_yticks(y, literals(shown.index))
        return self
