"""Categorical and ordinal columns."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from skspn._utils import Array
from skspn.circuit import Grid, IntervalSet
from skspn.columns._column import Column, refuse
from skspn.columns._gridding import label_grid
from skspn.columns._identifiers import are_identifiers, as_text, hashed, key_of
from skspn.columns._numbers import as_floats

# What every leaf of an open column keeps for all the labels that it has not seen.
UNSEEN_MASS = 1e-7
MAX_LABELS = 5_000_000
_BITS = pd.Index([0, 1])


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelColumn(Column):
    """A column coded by position in `labels`.

    Attributes
    ----------
    others : {"refused", "reserved", "stray"}
        What becomes of other values: an error; the code after the last label; or, among the
        numbers 0 and 1, the nearer of them at a negligible mass.
    identifies : bool
        Whether the labels stand for single people or rows, and so must not be handed out.
    key : str or None
        Set if `labels` holds their hashes under this key.
    """

    labels: pd.Index
    others: str
    identifies: bool = False
    key: str | None = None

    @classmethod
    def fit(
        cls,
        name: Hashable,
        type: str,
        values: pd.Series,
        weights: Array,
        inferred: bool,
        n_rows: int,
    ) -> LabelColumn:
        """Collect the labels, in an order that does not depend on the rows'."""
        if isinstance(values.dtype, pd.CategoricalDtype):
            labels = values.cat.categories
            others = "reserved"
            codes = values.cat.codes.to_numpy()
            require_few_labels(name, len(labels))
        else:
            codes, labels, others = _sorted_labels(name, values)
        totals = np.bincount(codes + np.intp(1), weights, 1 + len(labels))
        missing = totals[0]
        totals = totals[1:]
        identifies = inferred and are_identifiers(name, labels, totals * n_rows / weights.sum())
        if not len(labels) or identifies:
            others = "reserved"
        return cls(
            name=name,
            type="categorical" if identifies else type,
            dtype=values.dtype,
            grid=label_grid(np.append(totals, 0) if others == "reserved" else totals),
            seen=IntervalSet.of_values(np.flatnonzero(totals), discrete=True),
            missing_share=missing / weights.sum(),
            labels=labels,
            others=others,
            identifies=identifies,
        )

    @classmethod
    def of_codes(cls, name: Hashable, grid: Grid) -> LabelColumn:
        """Return the column whose labels are the codes on a grid."""
        n_codes = int(grid.cells.hi[-1]) + 1
        return cls(
            name=name,
            type="categorical",
            dtype=np.dtype(np.int64),
            grid=grid,
            labels=pd.Index(np.arange(n_codes)),
            others="stray" if n_codes == 2 else "refused",
        )

    def hashed(self) -> LabelColumn:
        """Return the column with the same codes, and without its labels' text."""
        texts = list(map(as_text, self.labels))
        key = key_of(texts)
        return replace(self._relabelled([hashed(text, key) for text in texts]), key=key)

    def knowing(self, texts: list[Any]) -> LabelColumn:
        """Return a hashed column that decodes these of its labels as themselves."""
        labels = self.labels.tolist()
        for text, code in zip(texts, self._look_up(texts)):
            labels[code] = str(text)
        return self._relabelled(labels)

    def _relabelled(self, labels: list[str]) -> LabelColumn:
        dtype = pd.CategoricalDtype(labels) if self.dtype == "category" else self.dtype
        return replace(self, labels=pd.Index(labels), dtype=dtype)

    @property
    def bounds(self) -> tuple[float, float]:
        return 0, len(self.labels) - (self.others != "reserved")

    @property
    def is_plain(self) -> bool:
        return self.others == "stray"

    @property
    def is_numeric(self) -> bool:
        """Whether the labels are numbers or booleans."""
        return len(self.labels) > 0 and is_numeric_dtype(self.labels)

    def encode(self, values: pd.Series) -> Array:
        if self.is_plain:
            return as_floats(self.name, values)
        position, distinct = factorize(self.name, values)
        codes = self._look_up(distinct.tolist())
        if self.others == "refused" and (codes < 0).any():
            raise self._unknown(distinct.tolist()[codes.argmin()])
        return np.append(np.where(codes < 0, len(self.labels), codes), np.nan)[position]

    def encode_cells(self, cells: Sequence[Any]) -> Array | None:
        if not all(isinstance(cell, str | int | np.integer | np.bool_) for cell in cells):
            return None
        codes = [self._code_of.get(cell) for cell in cells]
        return None if None in codes else np.array(codes, float)

    def _decode(self, x: Array) -> pd.Series:
        known = x < len(self.labels)  # a label that was never seen has no name
        labels = pd.Series(self.labels.take(x[known].astype(np.intp)), np.flatnonzero(known))
        labels = labels.astype(self.dtype)
        return labels.reindex(pd.RangeIndex(len(x)))

    def placeholders(self, x: Array, keys: Array, kept: IntervalSet) -> pd.Series:
        """Decode the `kept` labels. For each other, make up a text that is plainly no real one."""
        texts = pd.Series([f"<made up {key:016x}>" for key in keys.tolist()], dtype=object)
        is_kept = kept.contains(x)
        texts[is_kept] = self.labels.take(x[is_kept].astype(np.intp))
        texts = texts.mask(np.isnan(x))
        return texts.astype("category" if self.dtype == "category" else self.dtype)

    def express(self, x: Array) -> Any:
        return self.decode(x).to_numpy()

    def interval_set(self, conditions: list[Any], as_evidence: bool) -> IntervalSet:
        if (known := self.encode_cells(conditions)) is not None:
            return IntervalSet.of_values(known, discrete=True)
        codes = self._look_up(conditions)
        chosen = [codes[codes >= 0]]
        for condition in (conditions[i] for i in np.flatnonzero(codes < 0)):
            if not isinstance(condition, pd.Interval):
                raise self._unknown(condition)
            try:
                chosen.append(np.flatnonzero([label in condition for label in self.labels]))
            except TypeError:
                raise self.refuse(f"has labels that {condition} cannot hold; list them.") from None
        return IntervalSet.of_values(np.concatenate(chosen), discrete=True)

    def widened(self, values: pd.Series) -> LabelColumn:
        codes = self.encode(values)
        observed = ~np.isnan(codes)
        new = observed & ~np.isin(codes, np.arange(len(self.labels)))
        if new.any():
            raise self.refuse(
                f"has the new label {values[new].tolist()[0]!r}, which the model has no place for. "
                "Fit again, with a category dtype that lists all the labels to come."
            )
        if self.seen is None:
            return self
        return replace(self, seen=IntervalSet.of_values(np.r_[self.seen.lo, codes[observed]], True))

    def _look_up(self, labels: list[Any]) -> Array:
        """Return each label's code, or -1. Python's equality lets 1, 1.0 and True match."""
        if self.labels.dtype == np.float32:
            labels = [float(np.float32(v)) if isinstance(v, float) else v for v in labels]
        code_of, key = self._code_of, self.key
        if key is None:
            spellings = [_respelled(v) for v in labels]
        else:
            spellings = [hashed(as_text(v), key) for v in labels]
        codes = [code_of.get(v, code_of.get(other, -1)) for v, other in zip(labels, spellings)]
        return np.array(codes, np.intp)

    @cached_property
    def _code_of(self) -> dict[Any, int]:
        return {label: code for code, label in enumerate(self.labels.tolist())}

    def _unknown(self, label: Any) -> ValueError:
        hint = "" if self.key else f" {suggest(label, self.labels.tolist())}"
        return self.refuse(f"has no label {label!r}.{hint}")


def factorize(name: Hashable, values: pd.Series) -> tuple[Array, pd.Index]:
    """Return codes, with -1 for missing cells, and their values. Refuse cells such as lists."""
    try:
        return pd.factorize(values)
    except TypeError as error:
        raise TypeError(
            f"Column {name!r}: each cell of the argument must be a string, a number, a time or "
            f"missing ({error})."
        ) from None


def require_few_labels(name: Hashable, n_labels: int) -> None:
    """Refuse a column past the limit, before its labels are sorted."""
    if n_labels > MAX_LABELS:
        raise refuse(
            name,
            f"has {n_labels:,} labels, past the limit of {MAX_LABELS:,}. If it is an identifier, "
            "drop it.",
        )


def suggest(wanted: Any, known: Iterable[Any]) -> str:
    """Name the known things nearest to a mistyped one, or the first few."""
    by_text = {str(name).casefold(): name for name in islice(known, 5000)}
    near = [by_text[text] for text in get_close_matches(str(wanted).casefold(), by_text)]
    if near:
        return f"Did you mean {' or '.join(map(repr, near))}?"
    first = ", ".join(map(repr, islice(by_text.values(), 10)))
    return f"Known: {first}{', ...' if len(by_text) > 10 else '.'}"


def _respelled(label: Any) -> Any:
    """Return a number as text, and the reverse: a reader guesses anew for each file."""
    if isinstance(label, str):
        return int(label) if re.fullmatch(r"-?[1-9]\d{0,17}|0", label) else label
    return str(label).removesuffix(".0") if isinstance(label, int | float) else label


def holds_bits(values: pd.Series) -> bool:
    """Say whether a column is integers 0 and 1, which binary data has by the thousand."""
    is_integer = isinstance(values.dtype, np.dtype) and values.dtype.kind in "iu"
    return is_integer and len(values) > 0 and np.bitwise_or.reduce(values.to_numpy()) in (0, 1)


def _sorted_labels(name: Hashable, values: pd.Series) -> tuple[Array, pd.Index, str]:
    """Return codes, with -1 for missing cells, the sorted labels, and the rule for others."""
    if holds_bits(values):
        return values.to_numpy(np.intp), _BITS, "stray"
    codes, distinct = factorize(name, values)
    require_few_labels(name, len(distinct))
    found = distinct.tolist()
    labels: list[Any]
    if infer_dtype(found) == "boolean":
        labels = [False, True]
        others = "refused"
    elif found and set(found) <= {0, 1}:
        labels = [0, 1]
        others = "stray"
    else:
        others = "reserved"
        try:
            labels = sorted(found)
        except TypeError:
            labels = sorted(found, key=lambda label: (type(label).__name__, str(label)))
    code_of = {label: code for code, label in enumerate(labels)}
    index = pd.Index(
        labels, np.float32 if values.dtype == np.float32 else None, tupleize_cols=False
    )
    return np.array([*map(code_of.get, found), -1])[codes], index, others
