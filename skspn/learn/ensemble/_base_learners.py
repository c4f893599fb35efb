"""The kinds of member that a mixture is made from, each sized to the data."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from skspn.circuit import Circuit, Component, mix
from skspn.learn._data import Dataset
from skspn.learn._folds import N_FOLDS
from skspn.learn.ensemble._members import BaseLearner
from skspn.learn.ensemble._splits import Split
from skspn.learn.forest import ForestLearner
from skspn.learn.latent_tree import LatentTree
from skspn.learn.learnspn import EMSplit, GTest, LearnSPN
from skspn.learn.leaves import LeafModel, leaf_models

FOREST = "forest"
_N_GRAPHS = 6  # one of each learner, and one for each other fold; twice as many gain little
# Holes make each member noisier, unless it has many rows. With such a share of the cells missing,
# and so few rows, there are twice as many members.
_MANY_HOLES, _FEW_ROWS = 0.2, 5000
_MIN_ROWS = 30  # fewer cannot spare a fold
# Rows times cells over the slice size: about half a tree's number of leaf parameters.
_TREE_SIZE = 7.5e5
_SMALL_TABLE_SLICES, _LEAST_SLICE = 3, 8  # a small table must still be split
# Trees that are averaged may each overfit, so they get a share of the slice and a laxer test.
# Rows of labels alone often recur, which only the finest trees can use.
_RANDOM_FOR_NUMBERS, _RANDOM_FOR_LABELS = (0.6, GTest(4.5)), (0.1, GTest(2.0))

BaseLearners = dict[str, BaseLearner]


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters that the learners read. None leaves a size to the data."""

    structure: str
    n_members: int | None
    learnspn: LearnSPN
    leaves: str
    alpha: float
    min_samples_leaf: int | None
    n_latent_states: int | None
    max_iter: int
    device: str


@dataclass(frozen=True)
class Plan:
    """The learners of `n_graphs` graphs, and of a forest if there is to be one."""

    graphs: BaseLearners
    n_graphs: int
    forest: ForestLearner | None
    needs_folds: bool
    leaf_models: list[LeafModel]

    @classmethod
    def of(cls, data: Dataset, settings: Settings) -> Plan:
        """Size the learners of a structure to these rows."""
        n_members = settings.n_members
        has_rows = data.weights.sum() >= _MIN_ROWS
        n_graphs = n_members or 1
        has_forest = False
        holes = np.average(np.isnan(data.values).mean(axis=0), weights=data.weights)
        effort = 1 + min(holes / _MANY_HOLES, _FEW_ROWS / len(data), 1)
        if settings.structure == FOREST:
            n_graphs, has_forest = 0, True
        elif settings.structure == "auto" and has_rows and len(data.columns) > 1:
            # Between bits a latent tree keeps each effect, and a forest only costs likelihood.
            has_forest = bool(data.n_cells.max() > 2) and n_members != 1
            n_graphs = n_members - has_forest if n_members else round(effort * _N_GRAPHS)
        models = leaf_models(data, settings.leaves, settings.alpha, compact=n_graphs > 1)
        graphs = STRUCTURES[settings.structure](data, settings, models)
        forest = None
        n_circuits = n_graphs
        if has_forest:
            n_trees = None if graphs else n_members
            tables = grid_models(data, settings) if settings.leaves == "parametric" else models
            forest = ForestLearner.sized(data, tables, settings.min_samples_leaf, n_trees, effort)
            n_circuits = n_graphs or forest.n_trees
        # One learner's few circuits have nothing to be weighed against, and learn from all rows.
        needs_folds = has_rows and (len(graphs) > 1 or n_circuits >= N_FOLDS)
        return cls(graphs, n_graphs, forest, bool(needs_folds), models)


def _auto(data: Dataset, settings: Settings, models: list[LeafModel]) -> BaseLearners:
    most = max(data.weights.sum() / _SMALL_TABLE_SLICES, _LEAST_SLICE)
    trees = _mixed_trees(data, settings, models, min(_min_samples_split(data, settings), most))
    if len(data.columns) == 1:
        return trees
    return trees | _latent_tree(data, settings, models)


def _learnspn(data: Dataset, settings: Settings, models: list[LeafModel]) -> BaseLearners:
    least = _min_samples_split(data, settings)
    if (settings.n_members or 1) > 1:
        return _mixed_trees(data, settings, models, least)
    return {"learnspn": partial(_tree, replace(settings.learnspn, min_samples_split=least), models)}


def _latent_tree(data: Dataset, settings: Settings, models: list[LeafModel]) -> BaseLearners:
    learner = LatentTree.sized(data, settings.n_latent_states, settings.max_iter)
    return {"latent_tree": partial(_latent_member, learner, models)}


def _pair(data: Dataset, settings: Settings, models: list[LeafModel]) -> BaseLearners:
    """Join the two least alike of the default's learners, whose nodes make the best features."""
    return {"pair": partial(_pair_member, list(_auto(data, settings, models).values())[-2:])}


def _gradient(data: Dataset, settings: Settings, models: list[LeafModel]) -> BaseLearners:
    from skspn.learn.gradient import GradientStructure

    options = settings.n_latent_states, settings.max_iter, settings.device
    learner = GradientStructure.sized(data, models, *options)
    return {"gradient": lambda split, rng: learner(split.train, split.held_out, rng)}


# For each value of the parameter `structure`, the learners of graphs, the plainest first.
STRUCTURES: dict[str, Callable[[Dataset, Settings, list[LeafModel]], BaseLearners]] = {
    "auto": _auto,
    "learnspn": _learnspn,
    "latent_tree": _latent_tree,
    "pair": _pair,
    FOREST: lambda *_: {},
    "gradient": _gradient,
}


def grid_models(data: Dataset, settings: Settings) -> list[LeafModel]:
    """Return the models of a forest's marginals, which are never parametric."""
    kind = "histogram" if settings.leaves == "parametric" else settings.leaves
    return leaf_models(data, kind, settings.alpha)


def forest_member(
    learner: ForestLearner, n_trees: int, split: Split, rng: np.random.Generator
) -> tuple[Component, int]:
    """Return a fold's share of the density forest."""
    return learner.grow(split.train, split.completion, n_trees, rng), 1


def _min_samples_split(data: Dataset, settings: Settings) -> float:
    least = settings.learnspn.min_samples_split
    return least * data.weights.sum() if isinstance(least, float) else least


def _mixed_trees(
    data: Dataset, settings: Settings, models: list[LeafModel], least: float
) -> BaseLearners:
    smallest = len(data) * data.n_cells.sum() / _TREE_SIZE
    plain = replace(settings.learnspn, min_samples_split=max(least, smallest))
    found: BaseLearners = {"learnspn": partial(_tree, plain, models)}
    if len(data.columns) > 1:
        share, test = _RANDOM_FOR_NUMBERS if data.is_number.any() else _RANDOM_FOR_LABELS
        splitter = EMSplit(n_restarts=1, on_some_columns=True)
        random = LearnSPN(test, splitter, max(share * least, smallest))
        found["random_learnspn"] = partial(_tree, random, models)
    return found


def _tree(
    learner: LearnSPN, models: list[LeafModel], split: Split, rng: np.random.Generator
) -> tuple[Component, int]:
    return learner(split.train, models, rng), 1


def _latent_member(
    learner: LatentTree, models: list[LeafModel], split: Split, rng: np.random.Generator
) -> tuple[Component, int]:
    return learner(split.train, models, rng, split.held_out or None)


def _pair_member(
    learners: list[BaseLearner], split: Split, rng: np.random.Generator
) -> tuple[Component, int]:
    graphs, n_epochs = zip(*(learner(split, rng) for learner in learners))
    both = mix([Circuit([graph]) for graph in graphs], np.ones(len(graphs)))
    return both.components[0], max(n_epochs)
