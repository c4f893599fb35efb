"""Arrays, lists, pandas frames and other data frames behind one interface."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype, is_integer_dtype, is_numeric_dtype
from sklearn.utils import check_array

from skspn._utils import Array, Versioned
from skspn.columns import _arrow

# For some columns, the positions of cells and the values to put there.
Fills: TypeAlias = Mapping[int, tuple[Array, pd.Series]]


def is_dask(X: Any) -> bool:
    """Say whether `X` is a Dask collection, without importing Dask."""
    return type(X).__module__.partition(".")[0] in ("dask", "dask_expr")


def read_table(X: Any) -> Table:
    """Check the shape of `X` and wrap it, without copying it."""
    table: Table
    if is_dask(X):
        raise ValueError(
            "This method needs X in memory: call X.compute(). A Dask collection is taken by the "
            "density estimators' methods that learn, score, impute, transform and test for drift."
        )
    if hasattr(X, "collect") and not hasattr(X, "shape"):
        raise ValueError("X is a lazy frame, and must be in memory: call X.collect().")
    if isinstance(X, pd.DataFrame):
        table = _PandasTable(X)
    elif nw.dependencies.is_into_dataframe(X):
        table = _OtherFrame(nw.from_native(X, eager_only=True))
    else:
        return _ArrayTable(_as_matrix(X))
    if not len(table) or not table.names:
        raise ValueError(f"X needs a row and a column, and has shape {table.native.shape}.")
    if len(set(table.names)) < len(table.names):
        names = pd.Index(table.names, tupleize_cols=False)
        raise ValueError(f"The table has several columns named {names[names.duplicated()][0]!r}.")
    return table


@dataclass(frozen=True, eq=False)
class Writer(Versioned):
    """Turns one Series for each column into a table of the user's kind."""

    library: Any  # "array", "pandas", or narwhals' name for another library
    header: Any  # the array's dtype, the pandas frame's columns, or a dict from names to dtypes
    # By position, the dtypes that the columns do not show: sparse ones, and Arrow's.
    packed: Mapping[int, Any] | None = None

    def __call__(self, columns: Sequence[pd.Series]) -> Any:
        packed = self.packed or {}
        if self.library == "array":
            return _write_array(self.header, columns)
        if self.library == "pandas":
            columns = [_stored_as(values, packed.get(j)) for j, values in enumerate(columns)]
            return write_pandas(self.header, columns)
        return _with_arrow_types(_write_frame(self.library, self.header, columns), packed)

    def without_labels(self, positions: Sequence[int]) -> Writer:
        """Return the writer with no Enum at these positions, as that dtype lists its labels."""
        if self.library in ("array", "pandas"):
            return self
        header = {
            name: nw.Categorical() if j in positions and isinstance(dtype, nw.Enum) else dtype
            for j, (name, dtype) in enumerate(self.header.items())
        }
        return replace(self, header=header)


class Table(ABC):
    """A table as the user holds it."""

    native: Any
    has_names = True

    def __len__(self) -> int:
        return self.native.shape[0]

    @property
    @abstractmethod
    def names(self) -> list[Hashable]:
        """The columns' names, or their positions if they have none."""

    @property
    def index(self) -> pd.Index:
        """The rows' names, or their positions if they have none."""
        return getattr(self.native, "index", pd.RangeIndex(len(self)))

    @abstractmethod
    def __getitem__(self, rows: slice | Array) -> Table: ...

    @abstractmethod
    def column(self, j: int) -> pd.Series:
        """Return one column."""

    @abstractmethod
    def first_columns(self, n: int) -> Table:
        """Return the table without its later columns."""

    def to_pandas(self) -> pd.DataFrame:
        """Return the table as a pandas frame."""
        return write_pandas(pd.Index(self.names), [self.column(j) for j in range(len(self.names))])

    def cells(self) -> list[list[Any]] | None:
        """Return each column as a list of its own values, if that is quick."""
        return None

    def numbers(self) -> Array | None:
        """Return a new float matrix if every column has a NumPy number dtype."""
        return None

    @abstractmethod
    def writer(self) -> Writer:
        """Return what makes tables of this kind."""

    @abstractmethod
    def filled(self, fills: Fills) -> Any:
        """Return a copy of the user's table with some cells set."""


class _ArrayTable(Table):
    has_names = False

    def __init__(self, native: Array) -> None:
        self.native = native

    @property
    def names(self) -> list[Hashable]:
        return list(range(self.native.shape[1]))

    def __getitem__(self, rows: slice | Array) -> Table:
        return _ArrayTable(self.native[rows])

    def column(self, j: int) -> pd.Series:
        return pd.Series(self.native[:, j], copy=False)

    def first_columns(self, n: int) -> Table:
        return _ArrayTable(self.native[:, :n])

    def numbers(self) -> Array | None:
        return self.native.astype(float, order="C") if self.native.dtype.kind in "biuf" else None

    def writer(self) -> Writer:
        return Writer("array", self.native.dtype)

    def filled(self, fills: Fills) -> Array:
        holds_all = all(is_numeric_dtype(values) for _, values in fills.values())
        native = self.native
        result = native.copy() if holds_all or native.dtype.kind in "mM" else native.astype(object)
        for j, (rows, values) in fills.items():
            result[rows, j] = values.to_numpy(result.dtype)
        return result


class _PandasTable(Table):
    def __init__(self, native: pd.DataFrame) -> None:
        self.native = native
        # pandas copies `attrs` to each column, and compares them when columns are joined.
        self._frame = pd.DataFrame(native, copy=False) if native.attrs else native

    @property
    def names(self) -> list[Hashable]:
        return self.native.columns.tolist()

    def __getitem__(self, rows: slice | Array) -> Table:
        if isinstance(rows, slice):
            return self if rows == slice(0, len(self)) else _PandasTable(self._frame.iloc[rows])
        if any(_arrow.is_view(_arrow_type(dtype)) for dtype in self._frame.dtypes):
            columns = [self.column(j).iloc[rows] for j in range(len(self.names))]
            return _PandasTable(self.writer()(columns))
        return _PandasTable(self._frame.iloc[rows])

    def column(self, j: int) -> pd.Series:
        return _plain(self._frame.iloc[:, j])

    def first_columns(self, n: int) -> Table:
        return _PandasTable(self.native.iloc[:, :n])

    def cells(self) -> list[list[Any]]:
        arrays = (values.array for _, values in self._frame.items())
        return [[cells[i] for i in range(len(cells))] for cells in arrays]

    def numbers(self) -> Array | None:
        if all(
            isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in self.native.dtypes
        ):
            return np.array(self.native.to_numpy(float), order="C")
        return None

    def writer(self) -> Writer:
        packed = {j: dtype for j, dtype in enumerate(self.native.dtypes) if _is_packed(dtype)}
        return Writer("pandas", self.native.columns, packed or None)

    def filled(self, fills: Fills) -> pd.DataFrame:
        result = self.native.copy()
        for j, (rows, values) in fills.items():
            whole = _fill_series(self.column(j), rows, values)
            result.isetitem(j, _stored_as(whole, self.native.dtypes.iloc[j]))
        return result


class _OtherFrame(Table):
    """A polars or Arrow table, through narwhals."""

    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        self._frame = frame
        self.native = frame.to_native()

    @property
    def names(self) -> list[Hashable]:
        return list(self._frame.columns)

    def __getitem__(self, rows: slice | Array) -> Table:
        if isinstance(rows, slice) or not self._frame.implementation.is_pyarrow():
            return _OtherFrame(self._frame[rows, :])
        types = self._arrow_types()
        plain = {j: pd.ArrowDtype(_arrow.without_view(t.pyarrow_dtype)) for j, t in types.items()}
        taken = _with_arrow_types(self.native, plain).take(rows)
        return _OtherFrame(nw.from_native(_with_arrow_types(taken, types), eager_only=True))

    def column(self, j: int) -> pd.Series:
        series = self._frame[:, j]
        dtype = series.dtype
        if isinstance(dtype, nw.Enum):
            labels = pd.CategoricalDtype(list(dtype.categories), ordered=True)
            return pd.Series(series.to_list(), dtype=labels)
        if series.implementation.is_pyarrow() and getattr(series.to_native().type, "ordered", 0):
            return _arrow.unpacked(series.to_native())
        if isinstance(dtype, nw.Datetime) and dtype.time_zone:
            naive = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
            return pd.Series(naive).dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
        if dtype.is_integer() and series.null_count():
            return pd.Series(series.to_list(), dtype=str(dtype))
        if dtype.is_integer() or dtype.is_float() or isinstance(dtype, nw.Datetime | nw.Duration):
            return pd.Series(series.to_numpy())
        return pd.Series(series.to_list(), dtype=object)

    def first_columns(self, n: int) -> Table:
        return _OtherFrame(self._frame[:, :n])

    def writer(self) -> Writer:
        frame = self._frame
        packed = self._arrow_types() if frame.implementation.is_pyarrow() else None
        return Writer(frame.implementation.value, dict(frame.schema), packed)

    def _arrow_types(self) -> dict[int, pd.ArrowDtype]:
        """Return them by position. narwhals has one name for several of them."""
        return {j: pd.ArrowDtype(type) for j, type in enumerate(self.native.schema.types)}

    def filled(self, fills: Fills) -> Any:
        frame = self._frame
        backend = frame.implementation.value
        retyped = set()
        for j, (rows, values) in fills.items():
            name = frame.columns[j]
            dtype = frame[:, j].dtype
            whole = _fill_series(self.column(j), rows, values)
            if len(rows) == len(frame) and not (dtype.is_numeric() and is_numeric_dtype(values)):
                dtype = nw.Unknown()
                retyped.add(j)
            frame = frame.with_columns(_new_series(name, whole, dtype, backend))
        packed = self.writer().packed or {}
        return _with_arrow_types(frame.to_native(), {j: packed[j] for j in packed.keys() - retyped})


def _arrow_type(dtype: Any) -> Any:
    return getattr(dtype, "pyarrow_dtype", None)


def _is_packed(dtype: Any) -> bool:
    type = _arrow_type(dtype)
    return isinstance(dtype, pd.SparseDtype) or _arrow.is_dictionary(type) or _arrow.is_view(type)


def _plain(values: pd.Series) -> pd.Series:
    """Unpack a sparse column, or Arrow's dictionary or view, and read its NaN as missing too."""
    dtype = values.dtype
    if isinstance(dtype, pd.SparseDtype):
        return values.sparse.to_dense()
    if _is_packed(dtype):
        return _arrow.unpacked(_arrow.to_arrow(values)).set_axis(values.index)
    if not isinstance(dtype, np.dtype) and dtype.kind == "f":
        return values.mask(np.isnan(values.to_numpy(float, na_value=np.nan)))
    return values


def _stored_as(values: pd.Series, dtype: Any) -> pd.Series:
    """Undo `_plain`."""
    if not _is_packed(dtype):
        return values
    if isinstance(dtype, pd.SparseDtype):
        return values.astype(dtype)
    column = _arrow.packed(_arrow.to_arrow(values), dtype.pyarrow_dtype)
    return pd.Series(pd.arrays.ArrowExtensionArray(column), values.index)


def _write_array(dtype: np.dtype[Any], columns: Sequence[pd.Series]) -> Array:
    """Stack the columns; missing cells widen a dtype that cannot hold them."""
    if dtype.kind in "biuUS" and any(column.hasnans for column in columns):
        dtype = np.dtype(object if dtype.kind in "US" else float)
    elif dtype.kind in "US":  # a placeholder may be longer than the labels
        dtype = np.dtype(dtype.kind)
    elif dtype.kind in "biu":
        dtype = np.result_type(dtype, *(column.dtype for column in columns))
    return np.column_stack([column.to_numpy(dtype) for column in columns])


def write_pandas(names: pd.Index, columns: Sequence[pd.Series]) -> pd.DataFrame:
    """Put the columns side by side."""
    return pd.concat(columns, axis=1).set_axis(names, axis=1)


def _write_frame(backend: Any, schema: dict[str, Any], columns: Sequence[pd.Series]) -> Any:
    first, *rest = (
        _new_series(name, values, dtype, backend)
        for (name, dtype), values in zip(schema.items(), columns)
    )
    return first.to_frame().with_columns(rest).to_native()  # from_dict would lose an Enum


def _with_arrow_types(table: Any, dtypes: Mapping[int, pd.ArrowDtype]) -> Any:
    for j, dtype in dtypes.items():
        if (type := dtype.pyarrow_dtype) != table.field(j).type:
            table = table.set_column(j, table.field(j).name, _arrow.packed(table.column(j), type))
    return table


def _new_series(name: str, values: pd.Series, dtype: Any, backend: Any) -> nw.Series[Any]:
    is_dictionary = backend == "pyarrow" and dtype == nw.Categorical
    if is_dictionary and isinstance(values.dtype, pd.CategoricalDtype):
        return nw.from_native(_arrow.to_arrow(values), series_only=True).alias(name)
    if isinstance(values.dtype, pd.DatetimeTZDtype):  # through NumPy, which keeps nanoseconds
        naive = _new_series(name, values.dt.tz_convert(None), nw.Unknown(), backend)
        series = naive.dt.replace_time_zone("UTC").dt.convert_time_zone(str(values.dt.tz))
    elif isinstance(values.dtype, np.dtype) and values.dtype.kind in "mM":
        if values.dt.unit == "s":  # polars has no seconds
            values = values.dt.as_unit("ms")
        series = nw.new_series(name, values.to_numpy(), backend=backend)
    elif isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf" and not values.hasnans:
        series = nw.new_series(name, values.to_numpy(), backend=backend)
    else:
        cells = values.astype(object).where(values.notna(), None).tolist()
        series = nw.new_series(name, cells, backend=backend)
    if isinstance(dtype, nw.Enum) and not values.dropna().isin(dtype.categories).all():
        dtype = nw.Categorical()  # for placeholders and new labels
    return series if dtype == nw.Unknown or is_dictionary else series.cast(dtype)


def _fill_series(series: pd.Series, rows: Array, values: pd.Series) -> pd.Series:
    if isinstance(series.dtype, pd.CategoricalDtype) and len(series.cat.categories):
        new = pd.Index(values.dropna().unique().tolist()).difference(series.cat.categories)
        series = series.cat.add_categories(new)
        values = values.astype(object)
    elif len(rows) == len(series) and not (is_numeric_dtype(series) and is_numeric_dtype(values)):
        # A column without a value has whatever dtype its reader guessed.
        return values.set_axis(series.index)
    elif is_integer_dtype(series) and is_float_dtype(values):
        values = values.round()
    series = series.copy()
    series.iloc[rows] = values.astype(series.dtype).array
    return series


def _as_matrix(X: Any) -> Array:
    if isinstance(X, Sequence) and np.asarray(X).dtype.kind in "US":
        X = np.array(X, dtype=object)  # NumPy would turn the numbers beside text into text
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float if X.dtype.kind in "biuf" else object), np.nan)
    return check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
