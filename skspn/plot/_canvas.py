"""What all displays need from matplotlib, which is imported only when one is used."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from skspn._utils import Array

GREY = "0.8"


def pyplot() -> Any:
    """Return ``matplotlib.pyplot``, or say how to get it."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        message = 'skspn.plot needs matplotlib. Install it, or the extra: pip install ".[plot]"'
        raise ImportError(message) from error
    return plt


def panels(ax: Any, n: int, n_cols: int, size: tuple[float, float]) -> Array:
    """Return `n` axes: those given, a grid in the place of a single one, or a new figure's.

    `size` is that of one new panel, in inches.
    """
    plt = pyplot()
    n_cols = min(n, n_cols)
    n_rows = -(-n // n_cols)
    if ax is None:
        figure = plt.figure(figsize=(size[0] * n_cols, size[1] * n_rows), layout="constrained")
        grid = figure.add_gridspec(n_rows, n_cols)
    else:
        axes = np.ravel(np.asarray(ax, object))
        are_axes = all(isinstance(axis, plt.Axes) for axis in axes)
        if are_axes and len(axes) == n:
            return axes
        if not are_axes or len(axes) != 1 or axes[0].get_subplotspec() is None:
            wanted = "one matplotlib Axes" + (f" to divide, or {n} of them" if n > 1 else "")
            raise ValueError(f"ax must be {wanted}; got {ax!r}.")
        axes[0].set_axis_off()
        figure = axes[0].figure
        grid = axes[0].get_subplotspec().subgridspec(n_rows, n_cols)
    return np.array([figure.add_subplot(grid[k]) for k in range(n)], object)


def panel(ax: Any, size: tuple[float, float]) -> Any:
    """Return `ax`, or the axes of a new figure."""
    return panels(ax, 1, 1, size)[0]


def literal(text: Any) -> str:
    """Keep matplotlib from reading what stands between two dollar signs as a formula."""
    settings = pyplot().rcParams
    is_parsed = settings["text.parse_math"] or settings["text.usetex"]
    return str(text).replace("$", r"\$") if is_parsed else str(text)


def literals(texts: Iterable[Any]) -> list[str]:
    """Apply `literal` to each."""
    return [literal(text) for text in texts]


def brief(value: Any) -> str:
    """Write a cell's value in few characters."""
    if isinstance(value, pd.Timestamp):
        return value.strftime("%Y-%m-%d" if value == value.normalize() else "%Y-%m-%d %H:%M")
    if isinstance(value, pd.Timedelta):
        return str(value.round("s") if abs(value) > pd.Timedelta(minutes=1) else value)
    if isinstance(value, float | np.floating):
        return f"{value:.0f}" if 1e3 <= abs(float(value)) < 1e9 else f"{value:z.3g}"
    return str(value)


def positions(values: pd.Index) -> Array:
    """Return numbers, or times on the local clock, that an axis takes. Durations are in seconds."""
    if isinstance(values, pd.DatetimeIndex):
        return values.tz_localize(None).to_numpy()
    if isinstance(values, pd.TimedeltaIndex):
        return values.total_seconds().to_numpy()
    if origin := _origin(values):
        values = values - origin
    return values.to_numpy(float, na_value=np.nan)


def _origin(values: pd.Index) -> int:
    """Return what to take off integers that an axis could not tell apart, and else zero."""
    least = int(values.min()) if values.dtype.kind in "iu" and len(values) else 0
    return least if abs(least) > 2**52 else 0


def label_axis(axis: Any, name: Any, values: pd.Index) -> None:
    """Name an axis that shows the `positions` of `values`, and keep its dates apart."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    note = " (seconds)" * isinstance(values, pd.TimedeltaIndex)
    if origin := _origin(values):
        note = f" (from {origin})"
    axis.set_label_text(literal(name) + note)
    if isinstance(values, pd.DatetimeIndex):
        axis.set_major_locator(AutoDateLocator(minticks=3, maxticks=7))
        axis.set_major_formatter(ConciseDateFormatter(axis.get_major_locator()))


def tilt_crowded_labels(ax: Any) -> None:
    """Turn the labels of the x axis where they would run into each other."""
    labels = ax.get_xticklabels()
    if len(labels) * max(len(label.get_text()) for label in labels) > 32:
        pyplot().setp(labels, rotation=45, ha="right", rotation_mode="anchor")
