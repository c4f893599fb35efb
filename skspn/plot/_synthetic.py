"""Real rows beside synthetic ones."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from skspn._utils import Array, Seed
from skspn.columns import as_times, position_of, read_table, time_kind
from skspn.estimators import densify, sample
from skspn.plot._canvas import (
    label_axis,
    literal,
    literals,
    panels,
    positions,
    pyplot,
    tilt_crowded_labels,
)

_MAX_LABELS, _MAX_HUES = 40, 10
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")


class SyntheticDataDisplay:
    """Two columns of real rows and of synthetic ones, side by side on the same scales.

    Use :meth:`from_estimator` or :meth:`from_samples`. Labels are jittered, and a row that lacks
    one of the two cells is left out.

    Parameters
    ----------
    real, synthetic : DataFrame
        With the same columns.
    x, y : column name
        The axes.
    hue : column name, default=None
        Colours the points: by label, of which there may be ten, or on a scale.

    Attributes
    ----------
    axes_ : ndarray of Axes
        For the real and the synthetic rows.
    figure_ : Figure

    Examples
    --------
    >>> import skspn
    >>> from skspn.plot import SyntheticDataDisplay
    >>> table = skspn.datasets.make_mixed_table(300, random_state=0)
    >>> model = skspn.MSPNDensityEstimator(structure="learnspn", random_state=0).fit(table)
    >>> display = SyntheticDataDisplay.from_estimator(model, table, x="age", y="income", hue="job")
    >>> display.synthetic.shape
    (300, 7)
    """

    def __init__(
        self,
        real: pd.DataFrame,
        synthetic: pd.DataFrame,
        *,
        x: Hashable,
        y: Hashable,
        hue: Hashable | None = None,
    ) -> None:
        self.real = real
        self.synthetic = synthetic
        self.x = x
        self.y = y
        self.hue = hue

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        x: Any = None,
        y: Any = None,
        hue: Any = None,
        n_samples: int | None = None,
        random_state: Seed = None,
        ax: Any = None,
        **scatter_kw: Any,
    ) -> Self:
        """Sample a fitted model, and draw its rows beside the real ones.

        Parameters
        ----------
        estimator : fitted estimator
            Whatever :func:`skspn.sample` takes, Pipelines and searches included.
        X : table of shape (n_rows, n_features)
            The real rows.
        x, y, hue
            As in :meth:`from_samples`.
        n_samples : int, default=None
            By default as many as `X` has, so that the two look equally dense.
        random_state : int, RandomState, Generator or None, default=None
            Seeds the sample.
        ax, **scatter_kw
            As in :meth:`plot`.

        Returns
        -------
        display : SyntheticDataDisplay
        """
        pyplot()
        n_samples = len(read_table(densify(X))) if n_samples is None else n_samples
        synthetic = sample(estimator, n_samples, random_state)
        return cls.from_samples(X, synthetic, x=x, y=y, hue=hue, ax=ax, **scatter_kw)

    @classmethod
    def from_samples(
        cls,
        real: Any,
        synthetic: Any,
        *,
        x: Any = None,
        y: Any = None,
        hue: Any = None,
        ax: Any = None,
        **scatter_kw: Any,
    ) -> Self:
        """Draw rows that are already sampled, under a condition for example.

        Parameters
        ----------
        real, synthetic : table
            With the same columns. An array takes the other table's names.
        x, y : name or position, default=None
            By default the first and the second column.
        hue : name or position, default=None
            The column that colours the points.
        ax, **scatter_kw
            As in :meth:`plot`.

        Returns
        -------
        display : SyntheticDataDisplay
        """
        tables = [read_table(densify(rows)) for rows in (real, synthetic)]
        names = next((table.names for table in tables if table.has_names), tables[0].names)
        for table in tables:
            if set(table.names) != set(names) and (
                table.has_names or len(table.names) != len(names)
            ):
                raise ValueError(
                    f"real and synthetic must have the same columns; got {tables[0].names} and "
                    f"{tables[1].names}."
                )
        if len(names) < 2 and y is None:
            raise ValueError("The rows have one column. DistributionDisplay shows a single one.")
        real, synthetic = (
            table.to_pandas().set_axis(table.names if table.has_names else names, axis=1)
            for table in tables
        )
        x, y, hue = (
            default if key is None else names[position_of(key, names)]
            for key, default in zip((x, y, hue), (names[0], names[:2][-1], None))
        )
        return cls(real, synthetic, x=x, y=y, hue=hue).plot(ax, **scatter_kw)

    def plot(self, ax: Any = None, **scatter_kw: Any) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : Axes or a pair of Axes, default=None
            A single one is divided. By default a new figure.
        **scatter_kw : dict
            For ``scatter``, such as ``s`` or ``alpha``.

        Returns
        -------
        self : object
        """
        across = self._values(self.x, _MAX_LABELS)
        up = self._values(self.y, _MAX_LABELS)
        hue = None if self.hue is None else self._values(self.hue, _MAX_HUES)
        self.axes_ = panels(ax, 2, 2, (4.0, 3.6))
        self.figure_ = self.axes_[0].figure
        left, right = self.axes_
        if not right.get_shared_x_axes().joined(left, right):
            right.sharex(left)
        if not right.get_shared_y_axes().joined(left, right):
            right.sharey(left)

        rng = np.random.default_rng(0)
        is_real = np.arange(len(across)) < len(self.real)
        x = _coordinates(across, rng)
        y = _coordinates(up, rng)
        is_shown = across.notna() & up.notna()
        style = {"s": 9, "alpha": 0.6, "linewidths": 0} | scatter_kw
        for panel, title, rows in (left, "real", is_real), (right, "synthetic", ~is_real):
            for members, colouring in _colourings(hue, len(x)):
                points = rows & is_shown & members
                if "c" in colouring:
                    colouring = colouring | {"c": colouring["c"][points]}
                panel.scatter(x[points], y[points], **(colouring | style))
            panel.set_title(title)
            _mark(panel.xaxis, self.x, across)
            _mark(panel.yaxis, self.y, up)
            if isinstance(across, pd.CategoricalIndex):
                tilt_crowded_labels(panel)
        self._add_key(hue)
        return self

    def _values(self, name: Hashable, max_labels: int) -> pd.Index:
        """Return a column of both tables as numbers, times or categories."""
        both = pd.concat([self.real[name], self.synthetic[name]], ignore_index=True)
        if infer_dtype(both.dropna()) in _NUMBERS:
            return pd.Index(both.to_numpy(float, na_value=np.nan))
        if both.dtype != "category" and (kind := time_kind(both)):
            return as_times(name, both, kind)
        labels = pd.CategoricalIndex(both).remove_unused_categories()
        if len(labels.categories) > max_labels:
            raise ValueError(
                f"Column {name!r} has {len(labels.categories)} labels, and at most {max_labels} "
                "can be told apart. Group them, or choose another column."
            )
        return labels

    def _add_key(self, hue: pd.Index | None) -> None:
        right = self.axes_[1]
        if isinstance(hue, pd.CategoricalIndex):
            labels = literals(hue.categories) + ["(missing)"] * hue.hasnans
            legend = right.legend(
                right.collections[-len(labels) :],
                ["-"] * len(labels),  # a label that starts with an underscore would be skipped
                title=literal(self.hue),
                loc="upper left",
                bbox_to_anchor=(1, 1),
                markerscale=2,
            )
            for text, label in zip(legend.get_texts(), labels):
                text.set_text(label)
        elif hue is not None:
            bar = self.figure_.colorbar(right.collections[-1 - hue.hasnans], ax=right)
            label_axis(bar.ax.yaxis, self.hue, hue)


def _coordinates(values: pd.Index, rng: np.random.Generator) -> Array:
    if isinstance(values, pd.CategoricalIndex):
        return values.codes + rng.uniform(-0.3, 0.3, len(values))
    return positions(values)


def _colourings(hue: pd.Index | None, n_rows: int) -> list[tuple[Array, dict[str, Any]]]:
    """Return groups of rows, each with the arguments that colour it."""
    from matplotlib.dates import date2num

    if hue is None:
        return [(np.ones(n_rows, bool), {})]
    groups: list[tuple[Array, dict[str, Any]]]
    if isinstance(hue, pd.CategoricalIndex):
        groups = [(hue.codes == k, {"color": f"C{k}"}) for k in range(len(hue.categories))]
    else:
        c = date2num(positions(hue)) if isinstance(hue, pd.DatetimeIndex) else positions(hue)
        groups = [(hue.notna(), {"c": c, "vmin": np.nanmin(c), "vmax": np.nanmax(c)})]
    return groups + [(hue.isna(), {"color": "0.7"})] * hue.hasnans


def _mark(axis: Any, name: Hashable, values: pd.Index) -> None:
    label_axis(axis, name, values)
    if isinstance(values, pd.CategoricalIndex):
        axis.set_ticks(range(len(values.categories)), literals(values.categories))
