"""Read a Dask DataFrame or array partition by partition."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.utils import make_meta, meta_nonempty
from dask.delayed import Delayed

from skspn._utils import Array, Result
from skspn.columns._parts import Part, Parts, Slices
from skspn.columns._table import Table, is_dask, read_table


class Partitions(Parts):
    """The partitions of `X`, with their weights. Nothing is read until a result is computed."""

    def __init__(self, X: Any, sample_weight: Any = None) -> None:
        if not isinstance(X, dd.DataFrame | da.Array) or X.ndim != 2 or np.isnan(_width(X)):
            raise ValueError(
                "X must be a Dask DataFrame, or a Dask array with two dimensions and a known "
                f"number of columns; got {X!r}."
            )
        self._X: Any = X
        self._blocks = _blocks(X)
        self._weights = [None] * len(self._blocks)
        if sample_weight is not None:
            self._weights = _blocks(sample_weight) if is_dask(sample_weight) else []
            if len(self._weights) != len(self._blocks):
                raise ValueError(
                    "sample_weight must be a Dask Series or array that is partitioned like X, in "
                    f"{len(self._blocks)} partitions."
                )

    @property
    def header(self) -> Table:
        """A table with these columns and dtypes, whose cells are made up."""
        if isinstance(self._X, da.Array):
            return read_table(np.zeros((1, self._X.shape[1]), self._X.dtype))
        return read_table(meta_nonempty(make_meta(self._X)))

    def fold(
        self, measure: Callable[[Part], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        """Measure each partition where it lies, and merge the results in pairs."""
        shared = _shared(measure)
        results = [
            dask.delayed(_measure)(shared, block, weights, number)
            for number, (block, weights) in enumerate(zip(self._blocks, self._weights))
        ]
        while len(results) > 1:
            pairs = zip(results[::2], results[1::2])
            unpaired = results[-1:] if len(results) % 2 else []
            results = [dask.delayed(_merge)(merge, *pair) for pair in pairs] + unpaired
        if (result := results[0].compute()) is None:
            raise ValueError("X needs a row, with a sample_weight above zero.")
        return result

    def scores(self, score: Callable[[Table], Array]) -> Any:
        """Return a number for each row: a Series for a DataFrame, else an array."""
        if isinstance(self._X, da.Array):
            return self._as_array(score, (), float)
        empty = pd.Series(index=make_meta(self._X).index, dtype=float)
        return self._as_frame(lambda table: pd.Series(score(table), table.index), empty)

    def matrix(self, transform: Callable[[Table], Array], width: int) -> Any:
        """Return `width` numbers for each row, as an array."""
        return self._as_array(transform, (width,), float)

    def rewritten(self, rewrite: Callable[[Table, Array], Any]) -> Any:
        """Return a collection like `X`. `rewrite` gets a partition, and a key for each row."""
        X = self._X
        if isinstance(X, da.Array):
            return self._concatenate(
                lambda table, i: rewrite(table, np.full(len(table), i)), X.shape[1:], X.dtype
            )
        # Dask joins small Parquet files before it maps them, unless only some are computed.
        is_stable = (
            X.map_partitions(copy, meta=make_meta(X)).optimize().npartitions == X.npartitions
        )
        return self._as_frame(lambda table: rewrite(table, _places(table, is_stable)), make_meta(X))

    def _as_array(self, work: Callable[[Table], Array], shape: tuple[int, ...], dtype: Any) -> Any:
        return self._concatenate(lambda table, _: work(table), shape, dtype)

    def _concatenate(
        self, work: Callable[[Table, int], Array], shape: tuple[int, ...], dtype: Any
    ) -> Any:
        sizes = self._X.chunks[0] if isinstance(self._X, da.Array) else [np.nan] * len(self._blocks)
        results = self._map(work, np.empty((0, *shape), dtype))
        arrays = [da.from_delayed(block, (n, *shape), dtype) for block, n in zip(results, sizes)]
        return da.concatenate(arrays, allow_unknown_chunksizes=True)

    def _as_frame(self, work: Callable[[Table], Any], empty: Any) -> Any:
        """Map the frame's own partitions, so that the result lines up with it by position."""
        with dask.config.set({"dataframe.convert-string": False}):
            shared = _shared(partial(_apply, work, empty))
            return self._X.map_partitions(_call, shared, meta=empty, enforce_metadata=False)

    def _map(self, work: Callable[[Table, int], Any], empty: Any) -> list[Delayed]:
        shared = _shared(partial(_apply, work, empty))
        return [shared(block, number) for number, block in enumerate(self._blocks)]


def _width(X: Any) -> float:
    return X.shape[1] if isinstance(X, da.Array) else len(X.columns)


def _blocks(collection: Any) -> list[Any]:
    if not isinstance(collection, da.Array):
        # Optimising may join partitions, and so part them from their weights and divisions.
        return collection.to_delayed(optimize_graph=False)
    whole_rows = collection.rechunk({1: -1}) if collection.ndim > 1 else collection
    return whole_rows.to_delayed().ravel().tolist()


def _shared(function: Callable[..., Any]) -> Delayed:
    """Put a function in the graph once, so that each worker gets one copy of the model in it."""
    return dask.delayed([function], traverse=False)[0]


def _apply(work: Callable[..., Any], empty: Any, block: Any, *number: int) -> Any:
    return work(read_table(block), *number) if len(block) else copy(empty)


def _call(block: Any, shared: Callable[[Any], Any]) -> Any:
    return shared(block)


def _places(table: Table, is_stable: bool) -> Array:
    """Hash each row's index, and a stable partition's cells, as each file's index starts anew.

    The partition's number is of no use: Dask numbers a selection of partitions from zero.
    """
    places = pd.util.hash_pandas_object(table.index).to_numpy()
    if not is_stable:
        return places
    frame = table.to_pandas()
    as_text = {name: str for name, dtype in frame.dtypes.items() if dtype == "object"}
    return places + pd.util.hash_pandas_object(frame.astype(as_text)).to_numpy().sum()


def _measure(measure: Callable[[Part], Result], block: Any, weights: Any, number: int) -> Any:
    if not len(block) or _is_weightless(len(block), weights):
        return None
    rows = Slices.weighted(read_table(block), weights, n_jobs=None)
    return measure(Part(rows.table, rows.weights, number))


def _is_weightless(n_rows: int, weights: Any) -> bool:
    """Say whether each row has the weight zero. pandas' `any` skips a missing one."""
    return np.shape(weights) == (n_rows,) and not (pd.isna(weights).any() or weights.any())


def _merge(merge: Callable[[Any, Any], Any], one: Any, other: Any) -> Any:
    return other if one is None else one if other is None else merge(one, other)
