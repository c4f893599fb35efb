"""Learn a mixture of cross-fitted members. Each is fitted once, without one fold, and is kept."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from skspn._utils import Array, map_threads, spare_threads, spawn
from skspn.circuit import Circuit, log_evidence, mix
from skspn.learn._data import Dataset
from skspn.learn._folds import N_FOLDS, Folds
from skspn.learn._outlying import OutlyingRows
from skspn.learn._pairwise import PairwiseMarginals
from skspn.learn._rows import Rows
from skspn.learn.ensemble._base_learners import FOREST, Plan, Settings, forest_member
from skspn.learn.ensemble._events import Events
from skspn.learn.ensemble._members import BaseLearner, Member
from skspn.learn.ensemble._splits import Split, share_out, split_rows
from skspn.learn.ensemble._weights import even_weights, member_weights, row_weights
from skspn.learn.forest import raked
from skspn.learn.leaves import LeafModel

# Runs tasks and yields their results in order. It may stop early, but not before the first.
Runner = Callable[[Sequence[Callable[[], Any]]], Iterator[Any]]
_Task = tuple[str, BaseLearner, Split]


class Choice(NamedTuple):
    """What became of one base learner."""

    n_circuits: int
    weight: float
    held_out_score: float
    n_epochs: int


class Ensemble(NamedTuple):
    """A mixture of the inlying rows, and its `folds` if each has members that lack it."""

    circuit: Circuit
    outlying: OutlyingRows | None
    folds: Folds | None
    held_out_score: float
    choices: dict[str, Choice]
    leaf_models: list[LeafModel]


def learn_ensemble(
    data: Dataset,
    pairs: PairwiseMarginals,
    settings: Settings,
    rng: np.random.Generator,
    run: Runner,
) -> Ensemble:
    """Try each learner of graphs on the first fold, and spend the other members where they pay."""
    inlying = data
    outlying = OutlyingRows.find(data, settings.alpha)
    if outlying:
        inlying = data.reweighted(data.weights * (outlying.kinds(data.values.T) == 0))
        pairs = pairs.recount(inlying.cells, inlying.weights)
    plan = Plan.of(inlying, settings)
    events = Events.draw(inlying, pairs, rng)
    folds = Folds.draw(data.columns, rng)
    if outlying:
        outlying = outlying.recounted(data.columns, Rows.of(data), folds)
    splits = split_rows(inlying, folds if plan.needs_folds else None, rng)
    has_folds = len(splits) > 1

    def fit(tasks: list[_Task]) -> list[Member]:
        return list(run([partial(Member.fit, *task, events, spawn(rng)) for task in tasks]))

    # The plainest learners are the quickest, and fill the gaps beside the others if they go last.
    learners = reversed(plan.graphs.items()) if has_folds else []
    trials = fit([(*learner, splits[0]) for learner in learners])[::-1]
    kept, tasks = _allocate(plan, trials, splits)
    members = kept + fit(tasks)
    weights = member_weights(members, events) if has_folds else even_weights(members)

    by_fold = {}
    fold_of = np.array([member.fold for member in members])
    for fold in np.unique(fold_of).tolist():
        circuits = [member.circuit for member in members if member.fold == fold]
        by_fold[fold] = mix(circuits, weights[fold_of == fold])
    is_complete = len(by_fold) == N_FOLDS and len(members) == len(kept) + len(tasks)
    circuit = mix(list(by_fold.values()), np.ones(len(by_fold)))
    if any(member.learner == FOREST for member in members):
        circuit = raked(circuit, pairs, inlying)

    score = _held_out_score(by_fold, outlying, data, folds) if has_folds else np.nan
    choices = _choices(plan, trials, members, weights)
    return Ensemble(
        circuit, outlying, folds if is_complete else None, score, choices, plan.leaf_models
    )


def _allocate(
    plan: Plan, trials: list[Member], splits: list[Split]
) -> tuple[list[Member], list[_Task]]:
    """Return the trials that are kept, and the members that are still to be fitted.

    The learners share the graphs as parties share seats, by their weights on the first fold and
    Sainte-Laguë's rule. Each graph goes to the fold that has the fewest.
    """
    names = [trial.learner for trial in trials] or list(plan.graphs)
    votes = row_weights(trials) if trials else np.ones(len(names))
    splits = splits[: plan.n_graphs or None]  # a fold with no graph would be the forest's alone
    n_kept = min(len(trials), max(plan.n_graphs - len(splits) + 1, 0))
    best = np.argsort(-votes, kind="stable")[:n_kept]
    seats = np.zeros((len(splits), len(names)))
    seats[0, best] = 1
    tasks: list[_Task] = []
    for _ in range(plan.n_graphs - n_kept):
        winner = np.argmax(votes / (seats.sum(axis=0) + 0.5))
        fold = np.lexsort([seats[:, winner], seats.sum(axis=1)])[0]
        seats[fold, winner] += 1
        tasks.append((names[winner], plan.graphs[names[winner]], splits[fold]))
    if plan.forest:
        for split, n_trees in share_out(plan.forest.n_trees, splits):
            tasks.append((FOREST, partial(forest_member, plan.forest, n_trees), split))
    return [trials[i] for i in best], tasks


def _held_out_score(
    by_fold: dict[int, Circuit], outlying: OutlyingRows | None, data: Dataset, folds: Folds
) -> float:
    held_out = folds.deal(data.values.T, data.weights, data.importance)

    def total(fold: int) -> float:
        circuit = by_fold[fold]
        rows = data.reweighted(held_out[fold])
        if outlying:
            circuit = outlying.without(fold).join(circuit, data.columns)
        return float(rows.weights @ log_evidence(circuit, rows.values.T))

    return float(sum(map_threads(total, by_fold, spare_threads())) / held_out[list(by_fold)].sum())


def _choices(
    plan: Plan, trials: list[Member], members: list[Member], weights: Array
) -> dict[str, Choice]:
    choices = {}
    for name in [*plan.graphs, FOREST] if plan.forest else plan.graphs:
        is_kept = [member.learner == name for member in members]
        kept = [member for member in members if member.learner == name]
        judged = kept or [trial for trial in trials if trial.learner == name]
        n_rows = sum(member.split.held_out.weights.sum() for member in judged)
        total = sum(member.split.held_out.weights @ member.log_densities for member in judged)
        n_circuits = len(kept)
        if plan.forest and name == FOREST:  # among graphs it counts as one
            n_trees = sum(member.circuit.components[0].n_trees for member in kept)  # type: ignore[attr-defined]
            n_circuits = min(n_trees, 1) if plan.graphs else n_trees
        n_epochs = max((member.n_epochs for member in kept), default=0)
        score = total / n_rows if n_rows else np.nan
        choices[name] = Choice(n_circuits, weights[is_kept].sum(), score, n_epochs)
    return choices
