"""The traces of a belief network's chains."""

from __future__ import annotations

from typing import Any, Self

import pandas as pd

from skspn._utils import check_integer
from skspn.estimators import CIBPBeliefNetwork
from skspn.plot._canvas import panels, pyplot
from skspn.plot._reading import unwrap


class TraceDisplay:
    """Each chain's likelihood and size, sweep by sweep, with the burn-in shaded.

    Use :meth:`from_estimator`. Chains that have converged cross each other often.

    Parameters
    ----------
    trace : DataFrame
        With the columns ``chain`` and ``sweep``, and one for each quantity to draw.
    diagnostics : DataFrame, default=None
        ``r_hat`` and ``ess`` by quantity, for the titles.
    burn_in : int, default=0
        The sweeps to shade.

    Attributes
    ----------
    axes_ : ndarray of Axes
        One for each quantity.
    figure_ : Figure
    """

    def __init__(
        self, trace: pd.DataFrame, *, diagnostics: pd.DataFrame | None = None, burn_in: int = 0
    ) -> None:
        self.trace = trace
        self.diagnostics = diagnostics
        self.burn_in = burn_in

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None, n_cols: int = 2) -> Self:
        """Draw the ``trace_`` of a fitted model.

        Parameters
        ----------
        estimator : fitted CIBPBeliefNetwork
        ax, n_cols
            As in :meth:`plot`.

        Returns
        -------
        display : TraceDisplay
        """
        model = unwrap(estimator, CIBPBeliefNetwork, "a CIBPBeliefNetwork")
        display = cls(model.trace_, diagnostics=model.diagnostics_, burn_in=model.n_iter_ // 2)
        return display.plot(ax, n_cols=n_cols)

    def plot(self, ax: Any = None, *, n_cols: int = 2) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : Axes or array-like of Axes, default=None
            One for each quantity, or a single one to divide. By default a new figure.
        n_cols : int, default=2
            Panels in a row of a new grid.

        Returns
        -------
        self : object
        """
        check_integer("n_cols", n_cols, 1)
        quantities = self.trace.columns.drop(["chain", "sweep"])
        self.axes_ = panels(ax, len(quantities), n_cols, (4.2, 2.4))
        self.figure_ = self.axes_[0].figure
        for panel, quantity in zip(self.axes_, quantities):
            for chain, sweeps in self.trace.groupby("chain"):
                panel.plot(sweeps["sweep"], sweeps[quantity], linewidth=0.8, label=f"chain {chain}")
            if self.burn_in:
                panel.axvspan(0, self.burn_in, color="0.92", zorder=0, label="burn-in")
            if self.trace[quantity].dtype.kind == "i":
                panel.yaxis.set_major_locator(pyplot().MaxNLocator(5, integer=True, min_n_ticks=1))
            if self.diagnostics is not None:
                r_hat, size = self.diagnostics.loc[quantity, ["r_hat", "ess"]]
                panel.set_title(f"R-hat {r_hat:.2f}, effective size {size:.0f}", fontsize="medium")
            panel.set(xlabel="sweep", ylabel=quantity, xmargin=0)
        self.axes_[0].legend(fontsize="x-small", ncols=2)
        return self
