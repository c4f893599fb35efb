"""The mutual-information matrix."""

from __future__ import annotations

from itertools import combinations_with_replacement
from typing import Any, Self

import numpy as np
import pandas as pd

from skspn.plot._canvas import literal, literals, panel, pyplot, tilt_crowded_labels
from skspn.plot._reading import condition, density_of, in_words, named_columns

_MAX_ANNOTATED, _MAX_NAMED = 14, 40


class MutualInformationDisplay:
    """How much each column tells about each other one, as a heat map.

    Use :meth:`from_estimator`.

    Parameters
    ----------
    information : DataFrame of shape (n_columns, n_columns)
        In nats. Its diagonal is left blank: the entropies there depend on the columns' units.
    name : str, default=None
        The title.

    Attributes
    ----------
    im_ : AxesImage
    ax_ : Axes
    figure_ : Figure

    Examples
    --------
    >>> import skspn
    >>> from skspn.plot import MutualInformationDisplay
    >>> table = skspn.datasets.make_mixed_table(300, random_state=0)
    >>> model = skspn.MSPNDensityEstimator(structure="learnspn", random_state=0).fit(table)
    >>> display = MutualInformationDisplay.from_estimator(model, columns=["age", "job", "owner"])
    >>> display.information["job"].drop("job").idxmax()
    'age'
    """

    def __init__(self, information: pd.DataFrame, *, name: str | None = None) -> None:
        self.information = information
        self.name = name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        columns: Any = None,
        given: Any = None,
        name: str | None = None,
        ax: Any = None,
        colorbar: bool = True,
        **im_kw: Any,
    ) -> Self:
        """Draw the mutual information between a fitted model's columns.

        Parameters
        ----------
        estimator : fitted density estimator
            Or an estimator built on one, or a search over either.
        columns : list of columns, default=None
            Names or positions. By default all.
        given : dict, default=None
            A condition, as in :meth:`~skspn.MSPNDensityEstimator.probability`.
        name : str, default=None
            The title. By default the condition.
        ax, colorbar, **im_kw
            As in :meth:`plot`.

        Returns
        -------
        display : MutualInformationDisplay
        """
        model = density_of(estimator)
        given = condition(given)
        if columns is None:
            information = model.mutual_information(given=given)
        else:
            names = named_columns(model, columns)
            matrix = np.empty((len(names), len(names)))
            for i, j in combinations_with_replacement(range(len(names)), 2):
                matrix[i, j] = matrix[j, i] = model.mutual_information(names[i], names[j], given)
            information = pd.DataFrame(matrix, names, names)
        if name is None and given:
            name = f"given {in_words(given)}"
        return cls(information, name=name).plot(ax, colorbar=colorbar, **im_kw)

    def plot(self, ax: Any = None, *, colorbar: bool = True, **im_kw: Any) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : Axes, default=None
            By default a new figure.
        colorbar : bool, default=True
            Whether to add one.
        **im_kw : dict
            For ``imshow``, such as ``cmap`` or ``vmax``.

        Returns
        -------
        self : object
        """
        n = len(self.information)
        values = np.ma.masked_array(self.information.to_numpy(float), np.eye(n, dtype=bool))
        side = float(np.clip(2 + 0.42 * n, 3.5, 8))
        self.ax_ = ax = panel(ax, (side + 1, side))
        self.figure_ = ax.figure
        # Rounding errors between independent columns must not fill the scale.
        scale = {} if "norm" in im_kw else {"vmin": 0, "vmax": max(values.filled(0).max(), 0.01)}
        colours = pyplot().get_cmap("Blues").with_extremes(bad="0.9")
        self.im_ = ax.imshow(values, **({"cmap": colours} | scale | im_kw))
        ticks = np.arange(0, n, -(-n // _MAX_NAMED))
        ax.set_xticks(ticks, literals(self.information.columns[ticks]))
        ax.set_yticks(ticks, literals(self.information.index[ticks]))
        tilt_crowded_labels(ax)
        if n <= _MAX_ANNOTATED:
            for i, j in np.argwhere(~values.mask):
                is_dark = np.dot(self.im_.to_rgba(values[i, j])[:3], [0.3, 0.6, 0.1]) < 0.5
                style = {"color": "white" if is_dark else "black", "fontsize": "small"}
                ax.text(j, i, f"{values[i, j]:z.2f}", ha="center", va="center", **style)
        if self.name:
            ax.set_title(literal(self.name))
        if colorbar:
            ax.figure.colorbar(self.im_, ax=ax, label="mutual information (nats)", shrink=0.8)
        return self
