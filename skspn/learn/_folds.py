"""Cross-fitting: a hash of each row names its fold, and each member of a mixture lacks one fold.

A fitted model thus knows which members may judge a training row, without keeping any row.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skspn._utils import Array, Versioned, hash_rows
from skspn.columns import Column, NumberColumn

N_FOLDS = 4  # with fewer, a member would learn from too few rows; more would need more members
_DECIMALS = 9  # of a standardised number: far finer than data, and far coarser than rounding


@dataclass(frozen=True, eq=False)
class Folds(Versioned):
    """The folds that one `key` deals encoded rows to.

    Numbers are standardised before they are hashed, so that their units change nothing.
    """

    key: int
    centre: Array
    scale: Array

    @classmethod
    def draw(cls, columns: Sequence[Column], rng: np.random.Generator) -> Folds:
        """Return random folds for rows of these columns."""
        units = [(c.centre, c.scale) if isinstance(c, NumberColumn) else (0, 1) for c in columns]
        centre, scale = np.array(units, float).T.copy()
        return cls(int(rng.integers(2**63)), centre, scale)

    def of_rows(self, rows: Array) -> Array:
        """Return the fold of each row's first occurrence."""
        return self._hashes(rows) % N_FOLDS

    def deal(self, rows: Array, weights: Array, importance: Array | float = 1.0) -> Array:
        """Return each row's weight in each fold, of shape (N_FOLDS, n_rows).

        Each of a row's cases goes whole to the next fold, so a count equals so many equal rows.
        """
        hashes = self._hashes(rows)
        cases = weights / importance
        order = np.argsort(hashes, kind="stable")
        before = np.empty(len(rows))
        below = np.append(0, np.cumsum(cases[order]))
        before[order] = below[:-1] - below[np.searchsorted(hashes[order], hashes[order])]
        turn = (np.arange(N_FOLDS)[:, None] - hashes) % N_FOLDS

        def dealt(total: Array) -> Array:
            n_rounds, left = np.divmod(total, N_FOLDS)
            return n_rounds + np.clip(left - turn, 0, 1)

        return np.minimum(dealt(before + cases) - dealt(before), cases) * importance

    def _hashes(self, rows: Array) -> Array:
        with np.errstate(over="ignore"):
            standardised = np.arcsinh((rows - self.centre) / self.scale).round(_DECIMALS)
        return (hash_rows(standardised, np.uint64(self.key)) >> np.uint64(1)).astype(np.int64)
