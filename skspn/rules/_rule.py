"""What every kind of rule can do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skspn._utils import Array, Versioned
from skspn.rules._encoded_rows import EncodedRows

# A rule that so many rows keep is enforced in new ones, but for as many exceptions.
STRICT_SHARE = 0.99
STANDARD_ERRORS = 5  # of a clear departure; many columns and rows are tried
N_SHOWN = 3  # examples in a description


@dataclass(frozen=True, eq=False, kw_only=True)
class Rule(ABC, Versioned):
    """A statement about `columns`, of which the first depends on the others.

    Attributes
    ----------
    share : float
        Of the training rows that have those columns, the share in which it holds.
    blur : float
        If it has exceptions, the share of drawn rows that break it when it is not enforced.
    """

    kind: str
    columns: tuple[int, ...]
    share: float = 1.0
    blur: float = 1.0

    @property
    def is_strict(self) -> bool:
        """Whether new rows are made to keep it."""
        return self.share >= STRICT_SHARE

    @property
    def has_exceptions(self) -> bool:
        """Whether it is strict, though some rows broke it."""
        return self.is_strict and round(self.share, 12) < 1

    @abstractmethod
    def holds(self, encoded: EncodedRows) -> Array:
        """Say of each row whether it keeps the rule. Where a cell is missing, either will do."""

    @abstractmethod
    def describe(self, encoded: EncodedRows) -> str:
        """Return the rule in words."""

    def repair(self, encoded: EncodedRows, j: int, rows: Array, u: Array | None) -> None:
        """Change column `j` in rows that break the rule: by the uniform draws `u`, or the least."""
        raise NotImplementedError  # only a strict rule is asked

    def count(self, encoded: EncodedRows, weights: Array) -> Array:
        """Return the weight of the rows that keep the rule, and of all that have its columns."""
        weights = weights * ~np.isnan(encoded.rows[:, self.columns]).any(axis=1)
        return np.array([weights @ self.holds(encoded), weights.sum()])

    def measured(self, encoded: EncodedRows, weights: Array) -> Self:
        """Return the rule with its share among these rows."""
        kept, total = self.count(encoded, weights)
        return replace(self, share=min(float(kept / total), 1.0) if total else 0.0)
