"""Predictions of one column, by a joint model together with a supervised forest.

In a joint model, the few members that find a row most probable decide its target. Trees that vote
with equal weights average their noise away instead, as a random forest's do. Each is still a
density, so it sums missing features out.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from skspn._utils import Array, Versioned
from skspn.circuit import Circuit, Forest, Marginal, posteriors
from skspn.columns import Column, LabelColumn
from skspn.model._bins import bins_of
from skspn.model._evidence import Evidence


@dataclass(frozen=True, eq=False)
class SupervisedForest(Versioned):
    """A supervised forest, and its weight beside the joint model."""

    forest: Forest
    weight: float


@dataclass(frozen=True, eq=False)
class Prediction:
    """The distribution of column `j` for each row of the evidence, which lacks that column."""

    evidence: Evidence
    j: int
    supervised: SupervisedForest | None

    def probabilities(self) -> Array:
        """Return the probability of each bin of `bins_of` that is shown, and no more."""
        bins, _, shown = bins_of(self._column, self.marginal)
        p = self.summarise(self.marginal.bin_probabilities(bins))[:, shown]
        return p / p.sum(axis=1, keepdims=True)

    @property
    def labels(self) -> Any:
        """The values that `probabilities` is about."""
        return bins_of(self._column, self.marginal)[1]

    def mean(self) -> Any:
        """Return each row's mean, in the user's units; among placeholder dates, the median."""
        if isinstance(self._column, LabelColumn):
            return self.probabilities() @ self._column.labels.to_numpy(float)
        if self._column.has_far_dates:
            return self._column.express(self.encoded_quantiles(np.array([[0.5]]))[:, 0])
        return self._column.express(self.summarise(self.marginal.mean))

    def quantiles(self, levels: Array) -> Array:
        """Return `encoded_quantiles` in the user's units."""
        x = self.encoded_quantiles(levels)
        return np.asarray(self._column.express(x.ravel())).reshape(x.shape)

    def encoded_quantiles(self, levels: Array) -> Array:
        """Return an array of shape (n_rows, n_levels). `levels` has one row, or one for each."""
        levels = np.broadcast_to(levels, (len(self.evidence.rows), levels.shape[1]))
        return self.summarise(self.marginal.quantiles, levels)

    def summarise(self, summary: Callable[..., Array], *by_row: Array) -> Array:
        """Apply `summary` to each row's weights of the leaves of `marginal`, and its `by_row`."""
        evidence, supervised = self.evidence, self.supervised

        def run(part: slice) -> Array:
            rows = evidence.rows[part]
            found = []
            for block, flows in posteriors(self.circuit, rows, {}, [self.j]):
                weights = flows(self.j)
                if supervised:  # the last leaves are the cells of the grid
                    votes = supervised.forest.votes(rows[block], self.j)
                    weights *= 1 - supervised.weight
                    weights[:, -votes.shape[1] :] += supervised.weight * votes
                    # Votes have single precision, which would show in a mean far from zero.
                    weights /= weights.sum(axis=1, keepdims=True)
                found.append(summary(weights, *(array[part][block] for array in by_row)))
            return np.concatenate(found)

        return np.concatenate(evidence.model.for_chunks(run, len(evidence.rows), evidence.n_jobs))

    @cached_property
    def marginal(self) -> Marginal:
        """The leaves of the column."""
        return Marginal(self.circuit, self.j, {})

    @cached_property
    def circuit(self) -> Circuit:
        """The model's circuit. If it has no forest, a weightless one gives it leaves for cells."""
        circuit = self.evidence.model.circuit
        if not self.supervised or isinstance(circuit.components[-1], Forest):
            return circuit
        return Circuit([*circuit.components, self.supervised.forest], [*circuit.weights, 0])

    @property
    def _column(self) -> Column:
        return self.evidence.model.schema.columns[self.j]
