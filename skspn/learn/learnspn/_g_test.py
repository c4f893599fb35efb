"""Column splits by the G-test of independence (Gens and Domingos 2013)."""

from dataclasses import dataclass

import numpy as np

from skspn.learn._binning import SliceView
from skspn.learn.learnspn._components import Components
from skspn.learn.learnspn._learner import CompiledSplitter


@dataclass(frozen=True)
class GTest(CompiledSplitter):
    """Labels the connected components of the graph of dependent pairs.

    Two binary columns are dependent if ``G / 2 > threshold``. Larger tables have the critical
    value of about the same significance. Each pair is tested on the rows that have both cells.
    """

    threshold: float

    def kernel(self, part: SliceView, rng: np.random.Generator) -> Components:
        return Components(part, self.threshold)
