"""The kinds of circuit that a mixture is made from, each sized to the data."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from skspn._typing import Array
from skspn.circuit._circuit import Circuit
from skspn.learn._data import Dataset
from skspn.learn._em_split import EMSplit
from skspn.learn._g_test import GTest
from skspn.learn._latent_tree import LatentTree, cell_cost
from skspn.learn._leaf_fitting import LeafModel, leaf_models
from skspn.learn._learnspn import LearnSPN
from skspn.learn._teacher import smooth_columns, synthesise

# Rows times cells over the slice size: about half a tree's number of leaf parameters.
_TREE_SIZE, _DEEP_TREE_SIZE = 7.5e5, 4e6
# For one latent tree, in the nanoseconds of `cell_cost`. Counted, not timed, so fits repeat.
_LATENT_BUDGET = 3.5e9
_TEACHER_CELLS = 1.5e6


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters that the learners read."""

    learnspn: LearnSPN
    leaves: str
    alpha: float
    n_latent_states: int | None
    max_iter: int
    device: str = "cpu"


class Member(NamedTuple):
    """A learned circuit, and the epochs that it took; one if it is not iterative."""

    circuit: Circuit
    n_epochs: int = 1


# Takes training rows, a generator, held-out rows and the epochs that a trial found best.
Recipe = Callable[[Dataset, np.random.Generator, Dataset | None, int | None], Member]


def default_n_circuits(data: Dataset) -> int:
    """Return a mixture size that keeps small fits interactive and large ones near a minute."""
    if len(data) < 60:
        return 2
    return int(np.clip(min(6 + len(data) / 800, 1.2e7 / data.cells.size), 4, 10))


def recipes(structure: str, data: Dataset, settings: Settings, mixed: bool) -> dict[str, Recipe]:
    """Return the recipes to try, the plainest first."""
    smoothed: dict[float, list[LeafModel]] = {}

    def leaves(factor: float) -> list[LeafModel]:
        if factor not in smoothed:
            smoothed[factor] = leaf_models(data, settings.leaves, factor * settings.alpha)
        return smoothed[factor]

    latent = partial(_latent_tree, _size_latent_tree(data, settings))
    if structure == "latent_tree":
        return {"latent_tree": partial(latent, leaves(0.5))}
    plain, least = settings.learnspn, settings.learnspn.min_samples_split
    least *= data.weights.sum() if isinstance(least, float) else 1
    if structure == "learnspn" and not mixed:
        return {"learnspn": partial(_tree, replace(plain, min_samples_split=least), leaves(1))}

    size = len(data) * data.n_cells.sum()
    if structure == "auto":  # a small table must still be split
        least = min(least, max(data.weights.sum() / 3, 8))
    plain = replace(plain, min_samples_split=max(least, size / _TREE_SIZE))
    finer = max(0.6 * least, size / _TREE_SIZE)
    random = LearnSPN(GTest(4.5), EMSplit(on_some_columns=True), finer)
    found: dict[str, Recipe] = {"learnspn": partial(_tree, plain, leaves(1))}
    if len(data.columns) == 1:
        return found
    found["random_learnspn"] = partial(_tree, random, leaves(1 if data.is_number.any() else 4))
    if structure == "learnspn":
        return found
    found["latent_tree"] = partial(latent, leaves(0.5))
    if size <= 5 * _DEEP_TREE_SIZE:
        deep = LearnSPN(GTest(0.5), EMSplit(), 5)
        found["deep_learnspn"] = partial(_tree, deep, leaves(0.5))
    if len(smooth := smooth_columns(data)) and 10 * data.cells.size <= _TEACHER_CELLS:
        found["distilled_learnspn"] = partial(_distilled, smooth, leaves(1))
    return found


def _tree(
    learn: LearnSPN, models: list[LeafModel], data: Dataset, rng: np.random.Generator, *_: object
) -> Member:
    return Member(learn(data, models, rng))


def _latent_tree(
    learn: LatentTree,
    models: list[LeafModel],
    data: Dataset,
    rng: np.random.Generator,
    held_out: Dataset | None,
    n_epochs: int | None,
) -> Member:
    return Member(*learn(data, models, rng, held_out, n_epochs))


def _distilled(
    smooth: Array, models: list[LeafModel], data: Dataset, rng: np.random.Generator, *_: object
) -> Member:
    n_rows = int(
        min(len(data) * np.clip(len(data) / 50, 25, 60), _TEACHER_CELLS / len(data.columns))
    )
    learn = LearnSPN(GTest(5), EMSplit(), max(100, n_rows / 1000))
    return Member(learn(synthesise(data, smooth, n_rows, rng), models, rng))


def _size_latent_tree(data: Dataset, settings: Settings) -> LatentTree:
    """Take as many states as the rows support and the budget allows for a dozen epochs."""
    n_cells = len(data) * len(data.columns)
    n_states = settings.n_latent_states
    if n_states is not None:
        return LatentTree(n_states, settings.max_iter)
    n_states = int(np.clip(0.8 * np.sqrt(len(data)), 2, 128))
    n_states -= n_states % 8 if n_states > 16 else n_states % 2
    while n_states > 16 and 12 * n_cells * cell_cost(n_states) > _LATENT_BUDGET:
        n_states -= 8
    affordable = int(_LATENT_BUDGET / (n_cells * cell_cost(n_states)))
    return LatentTree(n_states, min(max(affordable, 6), settings.max_iter))
