"""The supervised forest: trees whose splits tell about one column, and that vote on it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from skspn._utils import Array, Jobs, spawn
from skspn.circuit import Forest
from skspn.learn._data import Dataset
from skspn.learn.ensemble._base_learners import Settings, grid_models
from skspn.learn.ensemble._splits import Split, share_out
from skspn.learn.forest import ForestLearner

_GROWTH, _MAX_STEPS = 3, 3  # of the leaves' size


def supervised_forests(
    data: Dataset,
    splits: list[Split],
    target: int,
    settings: Settings,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> list[Forest]:
    """Return each split's trees. On the first, leaves grow while that lowers the Brier score."""
    learner = ForestLearner.voting(data, grid_models(data, settings), settings.min_samples_leaf)
    (first, n_first), *others = share_out(learner.n_trees, splits)

    def grow(learner: ForestLearner, split: Split, n_trees: int) -> partial[Forest]:
        return partial(_grow, learner, split, n_trees, spawn(rng), target)

    def brier_score(forest: Forest) -> float:
        votes = forest.votes(without_columns(first.held_out, [target]), target)
        return float(np.sum(brier_errors(votes, first.held_out, target) ** 2))

    (best,) = Jobs(n_jobs).run([grow(learner, first, n_first)])
    if first.held_out and settings.min_samples_leaf is None:
        least = brier_score(best)
        for _ in range(_MAX_STEPS):
            larger = replace(learner, min_samples_leaf=_GROWTH * learner.min_samples_leaf)
            (forest,) = Jobs(n_jobs).run([grow(larger, first, n_first)])
            if (score := brier_score(forest)) >= least:
                break
            learner, best, least = larger, forest, score
    return [best, *Jobs(n_jobs).run([grow(learner, *share) for share in others])]


def without_columns(data: Dataset, columns: list[int]) -> Array:
    """Return the encoded rows with some columns missing."""
    return np.where(np.isin(np.arange(len(data.columns)), columns), np.nan, data.values.T)


def brier_errors(probabilities: Array, data: Dataset, j: int) -> Array:
    """Return the terms whose squares add up to the Brier score, or for numbers its ranked form."""
    errors = probabilities - (data.cells[j, :, None] == np.arange(data.n_cells[j]))
    if data.is_ordered[j]:
        errors = np.cumsum(errors, axis=1)
    return errors * np.sqrt(data.weights)[:, None]


def _grow(
    learner: ForestLearner, split: Split, n_trees: int, rng: np.random.Generator, target: int
) -> Forest:
    return learner.grow(split.train, split.completion, n_trees, rng, target)
