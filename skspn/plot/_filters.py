"""What the components of a sum-product autoencoder stand for."""

from __future__ import annotations

from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from skspn._utils import Array, check_integer
from skspn.estimators import SPAETransformer
from skspn.plot._canvas import brief, literal, literals, panel, pyplot, tilt_crowded_labels
from skspn.plot._reading import unwrap

_N_DEFAULT, _MAX_COMPONENTS, _MAX_TABLE_COLUMNS = 16, 400, 30
_OUTSIDE = "#cfe3f1"


class FilterDisplay:
    """The most probable values of the columns that each component of an embedding covers.

    Use :meth:`from_estimator`.

    Parameters
    ----------
    filters : DataFrame of shape (n_components, n_features)
        Missing outside each component's scope.
    image_shape : (int, int), default=None
        Draws each filter as an image, in which what lies outside the scope is light blue. By
        default they are the rows of a table of at most 30 columns, shaded by rank in each column.

    Attributes
    ----------
    im_ : AxesImage
    ax_ : Axes
    figure_ : Figure

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skspn import SPAETransformer
    >>> from skspn.plot import FilterDisplay
    >>> spae = SPAETransformer(random_state=0).fit(load_digits().data[:200] > 7)
    >>> FilterDisplay.from_estimator(spae, image_shape=(8, 8)).filters.shape
    (16, 64)
    """

    def __init__(
        self, filters: pd.DataFrame, *, image_shape: tuple[int, int] | None = None
    ) -> None:
        self.filters = filters
        self.image_shape = image_shape

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        components: Any = None,
        image_shape: tuple[int, int] | None = None,
        ax: Any = None,
        n_cols: int = 8,
        **im_kw: Any,
    ) -> Self:
        """Draw some of a fitted transformer's :meth:`~skspn.SPAETransformer.filters`.

        Parameters
        ----------
        estimator : fitted SPAETransformer
        components : list of names or positions, default=None
            Rows of ``components_``, 400 at most. By default 16, from small scopes to large ones.
        image_shape : (int, int), default=None
            The height and width, if a row of the data is an image.
        ax, n_cols, **im_kw
            As in :meth:`plot`.

        Returns
        -------
        display : FilterDisplay
        """
        spae = unwrap(estimator, SPAETransformer, "an SPAETransformer")
        chosen = _choose(spae.components_, components)
        filters = pd.DataFrame(spae.filters()).set_axis(spae.get_feature_names_out()).iloc[chosen]
        return cls(filters, image_shape=image_shape).plot(ax, n_cols=n_cols, **im_kw)

    def plot(self, ax: Any = None, *, n_cols: int = 8, **im_kw: Any) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : Axes, default=None
            By default a new figure.
        n_cols : int, default=8
            Images in a row.
        **im_kw : dict
            For ``imshow``, such as ``cmap`` or ``vmax``.

        Returns
        -------
        self : object
        """
        check_integer("n_cols", n_cols, 1)
        if self.image_shape is None:
            self._draw_table(ax, im_kw)
        else:
            self._draw_images(ax, min(n_cols, len(self.filters)), im_kw)
        self.figure_ = self.ax_.figure
        return self

    def _draw_images(self, ax: Any, n_cols: int, im_kw: dict[str, Any]) -> None:
        images = self._images()
        n, height, width = images.shape
        n_rows = -(-n // n_cols)
        gap = -(-width // 8)
        caption = -(-3 * height // 8)
        mosaic = np.full((n_rows * (height + caption), n_cols * (width + gap) - gap), np.nan)
        self.ax_ = ax = panel(ax, (n_cols, n_cols * mosaic.shape[0] / mosaic.shape[1]))
        for k, (name, image) in enumerate(zip(self.filters.index, images)):
            top = k // n_cols * (height + caption) + caption
            left = k % n_cols * (width + gap)
            mosaic[top : top + height, left : left + width] = image
            box = (left - 0.5, top - 0.5), width, height
            ax.add_patch(pyplot().Rectangle(*box, color=_OUTSIDE, linewidth=0, zorder=-1))
            ax.add_patch(pyplot().Rectangle(*box, fill=False, color="0.6", lw=0.5, clip_on=False))
            middle = left + (width - 1) / 2
            ax.text(middle, top - 0.5 - caption / 4, literal(name), ha="center", fontsize="x-small")
        self.im_ = ax.imshow(mosaic, **({"cmap": "gray_r", "interpolation": "nearest"} | im_kw))
        ax.set_axis_off()

    def _images(self) -> Array:
        shape, (n, n_features) = self.image_shape, self.filters.shape
        sides = list(shape) if isinstance(shape, tuple | list) else []
        is_pair = len(sides) == 2 and all(isinstance(s, Integral) and s > 0 for s in sides)
        if not is_pair or sides[0] * sides[1] != n_features:
            raise ValueError(
                f"image_shape must be a height and a width that make {n_features} pixels; got "
                f"{shape!r}."
            )
        for name, values in self.filters.items():
            if not all(isinstance(v, int | float | np.number | np.bool_) for v in values.dropna()):
                raise ValueError(f"Column {name!r} holds no numbers, so it cannot be a pixel.")
        return self.filters.to_numpy(float, na_value=np.nan).reshape(n, *sides)

    def _draw_table(self, ax: Any, im_kw: dict[str, Any]) -> None:
        table = self.filters.dropna(axis=1, how="all")
        if table.shape[1] > _MAX_TABLE_COLUMNS:
            raise ValueError(
                f"These filters cover {table.shape[1]} columns, and a table shows at most "
                f"{_MAX_TABLE_COLUMNS}. Pass image_shape, or choose components with smaller scopes."
            )
        self.ax_ = ax = panel(ax, (1.4 + 0.95 * table.shape[1], 1 + 0.27 * len(table)))
        shades = np.column_stack([_ranks(values) for _, values in table.items()])
        style = {"cmap": "Blues", "vmin": -0.3, "vmax": 2.0, "aspect": "auto"}
        self.im_ = ax.imshow(shades, **(style | im_kw))
        for i, j in np.argwhere(table.notna()):
            text = literal(brief(table.iat[i, j]))
            ax.text(j, i, text, ha="center", va="center", fontsize="x-small")
        ax.set_xticks(range(table.shape[1]), literals(table.columns))
        ax.set_yticks(range(len(table)), literals(table.index))
        tilt_crowded_labels(ax)


def _choose(described: pd.DataFrame, components: Any) -> list[int]:
    """Return the positions of the components to show."""
    if components is None:
        # One of each size before a second of any, since most scopes are tiny or whole.
        sizes = described["scope"].map(len).reset_index(drop=True)
        turn = sizes.groupby(sizes).cumcount().sort_values(kind="stable")
        pool = sizes[turn.index[: max(_N_DEFAULT, sizes.nunique())]].sort_values(kind="stable")
        evenly = np.linspace(0, len(pool) - 1, min(_N_DEFAULT, len(pool))).round().astype(int)
        return pool.index[evenly].tolist()
    keys = list(components) if is_list_like(components) else [components]
    chosen = []
    if not 0 < len(keys) <= _MAX_COMPONENTS:
        raise ValueError(f"components must hold 1 to {_MAX_COMPONENTS}; got {len(keys)}.")
    for key in keys:
        if isinstance(key, str) and key in described.index:
            chosen.append(described.index.get_loc(key))
        elif np.issubdtype(type(key), np.integer) and 0 <= int(key) < len(described):
            chosen.append(int(key))
        else:
            raise ValueError(f"components holds {key!r}, which is no row of components_.")
    return chosen


def _ranks(values: pd.Series) -> Array:
    """Return each value's place among the distinct ones, from 0 to 1."""
    codes = pd.factorize(values, sort=True)[0]
    return np.where(codes < 0, np.nan, codes / max(codes.max(), 1))
