"""The targets of a multi-label classifier, in whatever form they come, as a 0/1 matrix."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from skspn._utils import Array
from skspn.columns import read_table
from skspn.estimators._validation import densify


@dataclass(frozen=True, eq=False)
class LabelSets:
    """How the targets came. One class a row is a label for each class, or one label for two."""

    classes: Array | None  # of a 1-D target
    dtype: Any
    sparse_type: type | None = None

    @classmethod
    def read(cls, y: Any) -> tuple[LabelSets, Array]:
        """Return the form, and the labels as 0, 1 and NaN for unknown."""
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None.")
        sparse_type = type(y) if sparse.issparse(y) else None
        y = densify(y)
        shape = _shape(y, "y")
        if len(shape) != 2 or shape[1] == 1:
            y = column_or_1d(y, warn=True)
            assert_all_finite(y, input_name="y")
            check_classification_targets(y)
            classes, codes = np.unique(y, return_inverse=True)
            Y = codes[:, None] == np.arange(len(classes) == 2, len(classes))
            return cls(classes, y.dtype), Y.astype(float)
        Y = _read_labels(y, "y")
        dtype = np.asarray(y).dtype
        for j in np.flatnonzero(np.isnan(Y).all(axis=0))[:1]:
            raise ValueError(f"Column {read_table(y).names[j]!r} of y has no known value.")
        return cls(None, dtype if dtype.kind in "biuf" else np.dtype(int), sparse_type), Y

    def read_known(
        self, parameter: str, labels: Any, shape: tuple[int, int], names: list[Hashable] | None
    ) -> Array:
        """Return partly known labels: a dict, or a table with this shape and these names."""
        self.require_several(parameter)
        if isinstance(labels, Mapping):
            return _read_dict(labels, parameter, shape, names or list(range(shape[1])))
        labels = densify(labels)
        if _shape(labels, parameter) != shape:
            raise ValueError(
                f"{parameter} must have a row for each row of X and a column for each label, "
                f"{shape}, or be a dict by label; got {np.shape(labels)}."
            )
        check_order(parameter, labels, names)
        return _read_labels(labels, parameter)

    def require_several(self, what: str) -> None:
        """Refuse what has no meaning for a 1-D target."""
        if self.classes is not None:
            raise ValueError(f"{what} needs a model of several labels; this has one class a row.")

    def write(self, Y: Array) -> Any:
        """Return label sets in the form of the targets; for one class a row, the heaviest."""
        if self.classes is not None:
            return self.classes[self.per_class(Y).argmax(axis=1)]
        Y = Y.astype(self.dtype)
        return Y if self.sparse_type is None else self.sparse_type(Y)

    def probabilities(self, marginals: Array) -> Any:
        """Return the labels' probabilities as scikit-learn's classifiers do."""
        if self.classes is None:
            return [np.column_stack([1 - p, p]) for p in marginals.T]
        weights = self.per_class(marginals)
        return weights / weights.sum(axis=1, keepdims=True)

    def per_class(self, Y: Array) -> Array:
        """Return a column for each class of a 1-D target."""
        return np.column_stack([1.0 - Y, Y]) if self.is_binary else Y

    @property
    def is_binary(self) -> bool:
        """Whether the target has one of two classes a row, and so a single label."""
        return self.classes is not None and len(self.classes) == 2


def _shape(labels: Any, parameter: str) -> tuple[int, ...]:
    """Return the shape of labels that are no lists of tags."""
    cells = np.asarray(labels, object if isinstance(labels, list | tuple) else None)
    is_column = cells.dtype == object and cells.shape[1:] in ((), (1,))
    if is_column and any(map(pd.api.types.is_list_like, cells.flat)):
        raise ValueError(
            f"{parameter} holds a list of tags for each row, but needs a column of 0 and 1 for "
            "each label. sklearn.preprocessing.MultiLabelBinarizer makes such columns."
        )
    return cells.shape


def _read_dict(
    labels: Mapping[Any, Any], parameter: str, shape: tuple[int, int], names: list[Hashable]
) -> Array:
    known = np.full(shape, np.nan)
    for name, values in labels.items():
        if name not in names:
            raise ValueError(f"{parameter} names {name!r}, but the labels are {names}.")
        if np.shape(values) not in ((), shape[:1]):
            raise ValueError(f"{parameter}[{name!r}] must be one value, or one for each row of X.")
        column = pd.DataFrame({name: np.atleast_1d(np.asarray(values, object))})
        known[:, [names.index(name)]] = _read_labels(column, parameter)
    return known


def _read_labels(labels: Any, parameter: str) -> Array:
    table = read_table(labels)
    columns = []
    numbers = table.numbers()
    if numbers is not None and ((numbers == 0) | (numbers == 1) | np.isnan(numbers)).all():
        return np.asarray(numbers, float)
    for j, name in enumerate(table.names):
        values = table.column(j).astype(object)
        if len(other := values[~values.isin([0, 1]) & values.notna()]):
            raise ValueError(
                f"Column {name!r} of {parameter} holds {other.iloc[0]!r}, but labels must be 0 or "
                "1, or NaN for unknown. MultiLabelBinarizer makes such columns."
            )
        columns.append(np.where(values.isna(), np.nan, values.isin([1])))
    return np.column_stack(columns)


def column_names(table: Any) -> list[Hashable] | None:
    """Return the names of a frame's columns, and None for anything else."""
    return read_table(table).names if hasattr(table, "columns") and table.shape[1] else None


def check_order(parameter: str, table: Any, fitted: list[Hashable] | None) -> None:
    """Refuse a frame with other columns than the fit's. Numbering an array's is no change."""
    names = column_names(table)
    if names is None or fitted is None or names == fitted:
        return
    if set(names) == set(fitted) or names != list(range(len(names))):
        raise ValueError(f"{parameter} must have the columns of fit, in their order: {fitted}.")
