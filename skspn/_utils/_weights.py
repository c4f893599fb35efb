"""What `sample_weight` means: so many equal rows, or one case of that importance.

Inside, a row's weight is always its number of cases times their `importance`. Any set of rows is
then worth Kish's ``sum(weights)**2 / sum(weights * importance)`` rows that count alike.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from skspn._utils._parameters import check_option
from skspn._utils._pickling import Versioned
from skspn._utils._typing import Array

WEIGHT_TYPES = ("auto", "counts", "sampling")
_MAX_WEIGHT = 1e15  # whole numbers are exact up to about here
_MIN_IMPORTANCE = 1e-12  # so that no case underflows in the kernels' single precision


def check_weights(sample_weight: Any, n_rows: int) -> Array:
    """Return one finite, non-negative weight for each row, not all of them zero."""
    try:
        weights = np.asarray(1.0 if sample_weight is None else sample_weight, float)
    except (TypeError, ValueError):
        raise ValueError("sample_weight must hold numbers.") from None
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(f"sample_weight must have shape ({n_rows},), and has {weights.shape}.")
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError("sample_weight must be finite and not negative.")
    if (weights > _MAX_WEIGHT).any():
        raise ValueError("sample_weight must be at most 1e15; scale it down.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; one must be non-zero.")
    return np.full(n_rows, weights)


@dataclass(frozen=True)
class Weighting(Versioned):
    """How the user's weights are read.

    Attributes
    ----------
    type : {"counts", "sampling", "ambiguous"}
        Ambiguous weights are read as sampling weights, but vouch for no interval. Read as counts by
        mistake, each row would fill leaves and folds by itself, and samples would copy it.
    unit : float
        The user's weight that is worth one row.
    """

    type: str
    unit: float = 1.0

    @classmethod
    def of(cls, weights: Array, weight_type: Any) -> Weighting:
        """Read checked weights as the parameter `weight_type` says."""
        check_option("weight_type", weight_type, WEIGHT_TYPES)
        if weight_type == "counts" or (weight_type == "auto" and not (weights % 1).any()):
            return COUNTS
        return cls("sampling", float(np.average(weights, weights=weights / weights.max())))

    @property
    def is_sampling(self) -> bool:
        """Whether each row is one case."""
        return self.type != "counts"

    def scaled(self, weights: Array) -> Array:
        """Return the user's weights in rows. Those of `of` add up to their effective number."""
        if not self.is_sampling:
            return weights
        return _rounded(np.maximum(weights / self.unit, _MIN_IMPORTANCE)) * (weights > 0)

    def importance(self, scaled: Array) -> Array:
        """Return the weight of one of each row's cases."""
        return scaled if self.is_sampling else np.ones(len(scaled))

    def require_unambiguous(self, wanted: str) -> None:
        """Refuse what depends on the number of rows, if the weights leave that open."""
        if self.type == "ambiguous":
            raise ValueError(
                f"{wanted} depends on what sample_weight means. Its values were large whole "
                "numbers, on rows that look like single cases. Fit with weight_type='sampling' if "
                "they are a survey's weights, or with weight_type='counts' if they count rows."
            )


COUNTS = Weighting("counts")


def merge_cases(group: Array, weights: Array, importance: Array | float) -> tuple[Array, Array]:
    """Return the weight and importance of each group of equal rows.

    Cases of unequal importance become their effective number of equal ones.
    """
    totals = np.bincount(group, weights)
    if np.all(importance == 1):
        return totals, np.ones(len(totals))
    n_cases = np.maximum(np.rint(totals**2 / np.bincount(group, weights * importance)), 1)
    merged = _rounded(totals / n_cases)
    return n_cases * merged, merged


def _rounded(importance: Array) -> Array:
    """Keep seven digits: the weights' scale then leaves no trace, and multiples are exact."""
    return importance.astype(np.float32).astype(float)
