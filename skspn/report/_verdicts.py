"""A line of the report, and whether chance explains its distance from what real rows score."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from skspn._utils import Array

STANDARD_ERRORS = 3  # with ten lines, two would give a perfect generator a fault in one of five


@dataclass(frozen=True)
class Line:
    """A figure of the synthetic rows, that of unseen real ones, and the standard error of the gap.

    Attributes
    ----------
    low, high : float
        The least and the greatest figure of a perfect generator, but for chance.
    useless : float
        That of a generator which has learned nothing, if it is known.
    """

    synthetic: float
    holdout: float
    error: float
    low: float = -np.inf
    high: float = np.inf
    useless: float = np.nan

    @classmethod
    def of_rows(cls, synthetic: Array, holdout: Array) -> Line:
        """Judge the share of marked rows, which should be no larger than among real ones."""
        share = np.concatenate([synthetic, holdout]).mean()
        error = np.sqrt(share * (1 - share)) * noise(len(synthetic), len(holdout))
        return cls(synthetic.mean(), holdout.mean(), error, high=holdout.mean())

    @property
    def verdict(self) -> str:
        """Whether the synthetic figure is "ok", "too high" or "too low", or has "too few rows"."""
        if self.synthetic > self.high + STANDARD_ERRORS * self.error:
            return "too high"
        if self.synthetic < self.low - STANDARD_ERRORS * self.error:
            return "too low"
        if self.useless >= self.low - STANDARD_ERRORS * self.error:
            return "too few rows"
        return "ok"


def noise(n_rows: int, n_other_rows: int) -> float:
    """Return the standard error of a difference between two means, for a variance of one."""
    return float(np.sqrt(1 / n_rows + 1 / n_other_rows))


def auc_error(n_rows: int, n_other_rows: int) -> float:
    """Return the standard error of an AUC between two samples of one population."""
    return noise(n_rows, n_other_rows) / np.sqrt(12)
