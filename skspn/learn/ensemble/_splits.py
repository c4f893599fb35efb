"""The rows that each member learns from, and those that are left to judge it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skspn.learn._data import Dataset
from skspn.learn._folds import Folds
from skspn.learn.forest import Completion, complete


@dataclass(frozen=True, eq=False)
class Split:
    """All rows but one `fold`, and that fold. Without folds, `held_out` is empty."""

    fold: int
    train: Dataset
    held_out: Dataset
    seed: int

    @cached_property
    def completion(self) -> Completion:
        """The training rows with their holes filled, for the forests to split on."""
        return complete(self.train, np.random.default_rng(self.seed))


def split_rows(data: Dataset, folds: Folds | None, rng: np.random.Generator) -> list[Split]:
    """Return a split for each fold; or one of all rows, if a fold is empty or there are none."""
    by_fold = np.zeros((1, len(data)))
    if folds:
        dealt = folds.deal(data.values.T, data.weights, data.importance)
        if dealt.any(axis=1).all():
            by_fold = dealt
    seeds = rng.integers(2**63, size=len(by_fold)).tolist()
    return [
        Split(fold, data.reweighted(data.weights - held), data.reweighted(held), seeds[fold])
        for fold, held in enumerate(by_fold)
    ]


def share_out(total: int, splits: list[Split]) -> list[tuple[Split, int]]:
    """Return each split with its part of a number of trees, as `Forest.split` finds them again."""
    return list(zip(splits, map(len, np.array_split(range(total), len(splits)))))
