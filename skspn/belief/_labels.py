"""Labels as yes-or-no cells: one for the commonest label, one for the next, and so on.

The cells after the first yes are missing, so the labels' probabilities add up to one.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from skspn._utils import Array
from skspn.columns import UNSEEN_MASS

# Each cell costs as much as a column, and a rare label tells little about the other columns.
MAX_CELLS = 31


class Labels(NamedTuple):
    """A label's rank is the cell that says yes to it. The rarest share the rank with no yes."""

    rank: Array  # (n_codes,), and -1 for a label that no row had
    share: Array  # (n_codes,), its probability among the labels of its rank

    @classmethod
    def fit(cls, counts: Array, weights: Array, max_cells: int) -> Self:
        """Rank the labels by their `counts` in the chains' rows. All rows give their `weights`."""
        n_cells = min(max(int(np.count_nonzero(counts)) - 1, 0), max_cells)
        rank = np.where(weights > 0, n_cells, -1)
        rank[np.argsort(-counts, kind="stable")[:n_cells]] = np.arange(n_cells)
        share = np.where(rank == n_cells, weights / weights[rank == n_cells].sum(), 1)
        return cls(rank, np.where(rank < 0, UNSEEN_MASS, share))

    @property
    def commonest(self) -> Array:
        """The code of the commonest label of each rank."""
        order = np.argsort(-self.share, kind="stable")
        ranks, first = np.unique(self.rank[order], return_index=True)
        return order[first[ranks >= 0]]

    def cells(self, codes: Array) -> Array:
        """Return 1 for yes, 0 for no and NaN. A new label says nothing, like a missing one."""
        rank = np.full((len(codes), 1), -1)
        rank[np.isfinite(codes), 0] = self.rank[codes[np.isfinite(codes)].astype(np.intp)]
        asked = np.arange(self.rank.max())
        return np.where(asked <= rank, asked == rank, np.nan)

    def codes(self, yes: Array, rng: Generator | None) -> Array:
        """Return a label of the rank that the cells give: a drawn one, or else the commonest."""
        rank = np.c_[yes, np.ones(len(yes))].argmax(axis=1)
        codes = self.commonest[rank]
        if rng is not None:
            rare = np.flatnonzero(self.rank == yes.shape[1])
            is_rare = rank == yes.shape[1]
            codes[is_rare] = rng.choice(rare, is_rare.sum(), p=self.share[rare])
        return codes

    def mode(self, rank_probabilities: Array) -> Array:
        """Return the likeliest label of each row."""
        return self.commonest[(rank_probabilities * self.share[self.commonest]).argmax(axis=1)]
