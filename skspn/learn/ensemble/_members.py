"""A member of a mixture: one base learner's circuit, and what the fold that it lacks says of it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skspn._utils import Array
from skspn.circuit import Circuit, Component, log_evidence
from skspn.learn.ensemble._events import Events
from skspn.learn.ensemble._splits import Split

# Returns what it has learned from a split's training rows, and the epochs that this took.
BaseLearner = Callable[[Split, np.random.Generator], tuple[Component, int]]


class Member(NamedTuple):
    """A fitted circuit, with its `log_densities` of the split's held-out rows."""

    learner: str
    split: Split
    circuit: Circuit
    n_epochs: int
    log_densities: Array
    event_probabilities: Array

    @classmethod
    def fit(
        cls, name: str, learner: BaseLearner, split: Split, events: Events, rng: np.random.Generator
    ) -> Member:
        """Learn from the split, and ask the circuit about the rest."""
        component, n_epochs = learner(split, rng)
        circuit = Circuit([component])
        answers = (np.empty(0), np.empty(0))
        if len(split.held_out):
            answers = log_evidence(circuit, split.held_out.values.T), events.probabilities(circuit)
        return cls(name, split, circuit, n_epochs, *answers)

    @property
    def fold(self) -> int:
        """The fold that it lacks."""
        return self.split.fold
