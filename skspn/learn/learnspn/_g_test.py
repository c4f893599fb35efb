"""Column splits by the G-test of independence (Gens and Domingos 2013)."""

from dataclasses import dataclass

import numpy as np

from skspn._utils import Array
from skspn.learn._contingency import dependent_groups
from skspn.learn._data import Slice


@dataclass(frozen=True)
class GTest:
    """Labels the connected components of the graph of dependent pairs.

    Two binary columns are dependent if ``G / 2 > threshold``. Larger tables have the critical
    value of about the same significance. Each pair is tested on the rows that have both cells.
    """

    threshold: float

    def __call__(self, part: Slice, rng: np.random.Generator) -> Array:
        """Return a label for each column."""
        return dependent_groups(part.bins, part.weights, self.threshold)
