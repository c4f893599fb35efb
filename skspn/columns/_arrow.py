"""Arrow's dictionaries and views, which neither pandas nor Arrow's own kernels fully handle.

pyarrow is optional, so it is imported only when one of its columns comes.
"""

from typing import Any

import pandas as pd

# For each view, the type that holds the same cells and whose rows can be taken.
_VIEWS = {"string_view": "large_string", "binary_view": "large_binary"}


def is_dictionary(type: Any) -> bool:
    """Say whether an Arrow type is codes into a list of values."""
    return hasattr(type, "index_type")


def is_view(type: Any) -> bool:
    """Say whether an Arrow type is one of those in which polars hands over text."""
    return str(type) in _VIEWS


def without_view(type: Any) -> Any:
    """Return the type itself, unless it is a view."""
    import pyarrow as pa

    return pa.type_for_alias(_VIEWS[str(type)]) if is_view(type) else type


def to_arrow(values: pd.Series) -> Any:
    """Return a Series as an Arrow column. An ordered category becomes an ordered dictionary."""
    import pyarrow as pa

    return pa.chunked_array(pa.array(values.array))


def unpacked(values: Any) -> pd.Series:
    """Return an ordered dictionary as an ordered category, and other columns as plain cells."""
    import pyarrow as pa

    type = values.type
    if is_dictionary(type):
        if type.ordered:
            return values.to_pandas()
        values = values.cast(pa.dictionary(type.index_type, without_view(type.value_type)))
        type = type.value_type
    return pd.Series(pd.arrays.ArrowExtensionArray(values.cast(without_view(type))))


def packed(values: Any, type: Any) -> Any:
    """Return an Arrow column in this type."""
    if is_dictionary(type) and not is_dictionary(values.type):
        values = values.cast(type.value_type).dictionary_encode()
    return values.cast(type)
