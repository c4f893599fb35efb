"""Forms of dtypes, indexes and frames: NumPy's, pandas', Arrow's, and narwhals' for polars."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionDtype
from pandas.api.types import pandas_dtype
from scipy import sparse

from skspn._utils.codec._codec import Fields, Form, UnknownValueError, attributes
from skspn._utils.loaded import require

_INTEGERS = [f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
_NULLABLE = (*_INTEGERS, "Float32", "Float64", "boolean")

# Each type's name in its library, with the attributes that its constructor takes, in order.
_NARWHALS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys([*_INTEGERS, "Int128", "UInt128", "Float16", "Float32", "Float64"], ()),
    **dict.fromkeys(["Binary", "Boolean", "Categorical", "Date", "Object", "String"], ()),
    **dict.fromkeys(["Time", "Unknown"], ()),
    "Datetime": ("time_unit", "time_zone"),
    "Decimal": ("precision", "scale"),
    "Duration": ("time_unit",),
    "Enum": ("categories",),
}
_ARROW = {
    **dict.fromkeys([f"decimal{bits}" for bits in (32, 64, 128, 256)], ("precision", "scale")),
    "timestamp": ("unit", "tz"),
}


def _write_numpy_dtype(dtype: np.dtype[Any]) -> Fields:
    if dtype.kind == "V":
        raise UnknownValueError(dtype)
    return {"code": "T" if dtype.kind == "T" else dtype.str}


def _write_named_dtype(dtype: ExtensionDtype) -> Fields:
    if dtype.name not in _NULLABLE and not isinstance(dtype, pd.PeriodDtype):
        raise UnknownValueError(dtype)
    return {"name": dtype.name}


def _read_named_dtype(name: str) -> Any:
    require(name in _NULLABLE or name.startswith("period["), f"{name!r} is not known")
    return pandas_dtype(name)


def _write_string_dtype(dtype: pd.StringDtype) -> Fields:
    """Leave out a default storage, so that a model does not come to need pyarrow by accident."""
    nullable = dtype.na_value is pd.NA
    is_default = dtype == _read_string_dtype(nullable, None)
    return {"nullable": nullable, "storage": None if is_default else dtype.storage}


def _read_string_dtype(nullable: bool, storage: str | None) -> Any:
    if nullable:
        return pd.StringDtype(storage)
    # Before pandas 3 this is object, which is how text was held then.
    return pd.Series(dtype="str").dtype if storage is None else pd.StringDtype(storage, np.nan)


def _write_arrow_dtype(dtype: pd.ArrowDtype) -> Fields:
    arrow_type = dtype.pyarrow_dtype
    name = str(arrow_type).replace("[", "(").replace("<", "(").partition("(")[0]
    if name in _ARROW:
        return {"name": name, "arguments": [getattr(arrow_type, field) for field in _ARROW[name]]}
    if name == "dictionary":
        parts = [
            pd.ArrowDtype(arrow_type.index_type),
            pd.ArrowDtype(arrow_type.value_type),
            arrow_type.ordered,
        ]
        return {"name": name, "arguments": parts}
    if name == "fixed_size_binary":
        return {"name": name, "arguments": [arrow_type.byte_width]}
    if "<" in str(arrow_type):  # nested, or an extension
        raise UnknownValueError(arrow_type)
    return {"name": str(arrow_type), "arguments": []}


def _read_arrow_dtype(name: str, arguments: list[Any]) -> pd.ArrowDtype:
    import pyarrow as pa  # optional, and only a model of Arrow columns needs it

    if name in _ARROW:
        return pd.ArrowDtype(getattr(pa, name)(*arguments))
    if name == "dictionary":
        codes, labels, ordered = arguments
        return pd.ArrowDtype(pa.dictionary(codes.pyarrow_dtype, labels.pyarrow_dtype, ordered))
    if name == "fixed_size_binary":
        return pd.ArrowDtype(pa.binary(*arguments))
    return pd.ArrowDtype(pa.type_for_alias(name))


def _write_narwhals_dtype(dtype: nw.dtypes.DType) -> Fields:
    name = type(dtype).__name__
    if name not in _NARWHALS:
        raise UnknownValueError(dtype)
    return {"name": name, "arguments": [getattr(dtype, field) for field in _NARWHALS[name]]}


def _read_narwhals_dtype(name: str, arguments: list[Any]) -> Any:
    require(name in _NARWHALS, f"{name!r} is not known")
    return getattr(nw, name)(*arguments)


def _write_index(index: pd.Index) -> Fields:
    is_plain = isinstance(index.dtype, np.dtype) and index.dtype.kind != "O"
    values = index.to_numpy() if is_plain else index.tolist()
    return {"values": values, "dtype": index.dtype, "name": index.name}


def _read_index(values: Any, dtype: Any, name: Any) -> pd.Index:
    return pd.Index(values, dtype, name=name, tupleize_cols=False)


def _write_multi_index(index: pd.MultiIndex) -> Fields:
    return {"levels": list(index.levels), "codes": list(index.codes), "names": list(index.names)}


def _write_frame(frame: pd.DataFrame) -> Fields:
    values = [column.to_numpy() for _, column in frame.items()]
    return {"index": frame.index, "columns": frame.columns, "values": values}


def _read_frame(index: pd.Index, columns: pd.Index, values: list[Any]) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(values)), index).set_axis(columns, axis=1)


# A model that was fitted on a sparse matrix answers in the same class.
SPARSE_CLASSES = {
    f"{layout}_{kind}": getattr(sparse, f"{layout}_{kind}")
    for layout in ("bsr", "coo", "csc", "csr", "dia", "dok", "lil")
    for kind in ("array", "matrix")
}

TABLE_FORMS = [
    Form("numpy_dtype", np.dtype, _write_numpy_dtype, lambda code: np.dtype(code), subclasses=True),
    Form("pandas_dtype", ExtensionDtype, _write_named_dtype, _read_named_dtype, subclasses=True),
    Form("string_dtype", pd.StringDtype, _write_string_dtype, _read_string_dtype),
    Form(
        "category_dtype",
        pd.CategoricalDtype,
        attributes("categories", "ordered"),
        pd.CategoricalDtype,
        shared=True,
    ),
    Form("zoned_dtype", pd.DatetimeTZDtype, attributes("unit", "tz"), pd.DatetimeTZDtype),
    Form("interval_dtype", pd.IntervalDtype, attributes("subtype", "closed"), pd.IntervalDtype),
    Form(
        "sparse_dtype",
        pd.SparseDtype,
        attributes("subtype", "fill_value"),
        lambda subtype, fill_value: pd.SparseDtype(subtype, fill_value),
    ),
    Form("arrow_dtype", pd.ArrowDtype, _write_arrow_dtype, _read_arrow_dtype),
    Form(
        "narwhals_dtype",
        nw.dtypes.DType,
        _write_narwhals_dtype,
        _read_narwhals_dtype,
        subclasses=True,
    ),
    Form("index", pd.Index, _write_index, _read_index, shared=True, subclasses=True),
    Form("range_index", pd.RangeIndex, attributes("start", "stop", "step", "name"), pd.RangeIndex),
    Form(
        "multi_index",
        pd.MultiIndex,
        _write_multi_index,
        lambda levels, codes, names: pd.MultiIndex(levels, codes, names=names),
    ),
    Form("frame", pd.DataFrame, _write_frame, _read_frame),
]
