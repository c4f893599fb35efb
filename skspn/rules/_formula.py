"""Sums and products of columns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from skspn._utils import Array, Versioned
from skspn.columns import TimeColumn
from skspn.rules._encoded_rows import EncodedRows

_UNIT_NAMES = {60: "minutes", 3600: "hours", 86_400: "days"}
TIME_UNITS = np.array([1, *_UNIT_NAMES])  # in which a number may count time


@dataclass(frozen=True, eq=False)
class Formula(Versioned):
    """The sum of some columns times `factors`, or the product of their powers.

    Attributes
    ----------
    codes : ndarray or None
        For one column of labels, the code of each label in another column, or NaN.
    """

    columns: tuple[int, ...]
    factors: tuple[float, ...] = (1.0,)
    is_product: bool = False
    codes: Array | None = None

    def __call__(self, encoded: EncodedRows) -> Array:
        """Return the value in each row."""
        terms = encoded.matrix(self.columns)
        factors = np.array(self.factors)[:, None]
        if self.codes is not None:
            return np.append(self.codes, np.nan)[np.fmin(terms[0], len(self.codes)).astype(np.intp)]
        with np.errstate(all="ignore"):
            return np.prod(terms**factors, 0) if self.is_product else np.sum(factors * terms, 0)

    def solve(self, encoded: EncodedRows, j: int, wanted: Array) -> Array:
        """Return what column `j` must be, for the formula to have the `wanted` values."""
        factor = self.factors[self.columns.index(j)]
        if self.codes is not None:
            order = np.argsort(self.codes)
            found = order[np.minimum(np.searchsorted(self.codes[order], wanted), len(order) - 1)]
            return np.where(self.codes[found] == wanted, found, np.nan)
        with np.errstate(all="ignore"):
            if self.is_product:
                return encoded[j] * (wanted / self(encoded)) ** (1 / factor)
            return encoded[j] + (wanted - self(encoded)) / factor

    def describe(self, encoded: EncodedRows) -> str:
        """Return the formula as text."""
        signs = "*/" if self.is_product else "+-"
        text = ""
        is_time = any(isinstance(encoded.columns[j], TimeColumn) for j in self.columns)
        for j, factor in sorted(zip(self.columns, self.factors), key=lambda term: term[1] < 0):
            term = f"{abs(factor):.6g} * {encoded.name(j)}".removeprefix("1 * ")
            if is_time and abs(factor) in _UNIT_NAMES:
                term = f"{encoded.name(j)} {_UNIT_NAMES[int(abs(factor))]}"
            text += f" {signs[factor < 0]} {term}"
        return text[3:] if text[1] == signs[0] else f"{int(self.is_product)}{text}"
