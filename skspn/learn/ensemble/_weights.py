"""Weigh the base learners by how well their members predict the folds that they lack.

The likelihood of whole rows hardly sees a flattened effect, which costs a hundredth of a nat.
Events on a few columns see little else. So the weights minimise a sum of both losses.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from skspn._utils import Array, map_threads, spare_threads
from skspn.circuit import MIN_WEIGHT, normalise_logs
from skspn.learn.ensemble._events import Events
from skspn.learn.ensemble._members import Member

# How much the events count beside the rows. More keeps effects better, and costs likelihood. The
# more rows, the sooner a flattened effect exceeds the error of counting, so it grows with them.
_EVENTS_WEIGHT, _ROWS_AN_EVENTS_WEIGHT = 15, 50
# Dirichlet priors, which leave a small table's weights near even, and alike between seeds.
_PRIOR_ROWS, _PRIOR_EVENTS = 3, 1
_MAX_LOGIT = 10  # no weight becomes zero
_GRADIENT_STEP = 1e-5  # of the finite differences, well above the rounding of a sum over rows

# A function of a matrix of folds by members, each row of which mixes one fold's members.
_Loss = Callable[[Array], float]


def member_weights(members: Sequence[Member], events: Events) -> Array:
    """Return each member's weight. The folds get equal shares, and so do a learner's members."""
    of_rows = _log_loss(members)
    of_events = _chi_squared(members, events)
    n_rows = members[0].split.train.weights.sum() + members[0].split.held_out.weights.sum()
    weight = _EVENTS_WEIGHT + n_rows / _ROWS_AN_EVENTS_WEIGHT
    prior = _PRIOR_ROWS + weight * _PRIOR_EVENTS
    return _best(lambda w: of_rows(w) + weight * of_events(w), members, prior)


def row_weights(members: Sequence[Member]) -> Array:
    """Return the weights under which the held-out rows are most probable."""
    return _best(_log_loss(members), members, _PRIOR_ROWS)


def even_weights(members: Sequence[Member]) -> Array:
    """Return the weights where no rows were held out: the same for each learner."""
    return _mixing(members, np.ones(len(members))).mean(axis=0)


def _log_loss(members: Sequence[Member]) -> _Loss:
    splits = {member.fold: member.split for member in members}
    blocks = []
    for fold, split in splits.items():
        unasked = np.full(len(split.held_out), -np.inf)
        blocks.append([m.log_densities if m.fold == fold else unasked for m in members])
    densities = normalise_logs(np.hstack(blocks).T)
    counts = np.concatenate([split.held_out.weights for split in splits.values()])
    return lambda mixing: -counts @ np.log(densities @ mixing.sum(axis=0) + MIN_WEIGHT)


def _chi_squared(members: Sequence[Member], events: Events) -> _Loss:
    """Return half the squared error on the events' held-out counts, in standard errors.

    The folds' mixtures are judged one by one, but their mean is what is kept. Its error is theirs
    less their spread around it.
    """
    splits = dict(sorted({member.fold: member.split for member in members}.items()))
    held_out = [split.held_out for split in splits.values()]
    n_inside, n_known = np.stack(list(map_threads(events.counts, held_out, spare_threads())), 1)
    probabilities = np.array([member.event_probabilities for member in members])
    counted = n_inside / np.maximum(n_known, MIN_WEIGHT)
    # One row more in each event keeps an empty one from an infinite precision.
    precision = n_known * (n_known.sum(axis=0) + 1) / (n_inside.sum(axis=0) + 1)

    def chi_squared(mixing: Array) -> float:
        by_fold = mixing @ probabilities
        errors = (by_fold - counted) ** 2 - (by_fold - by_fold.mean(axis=0)) ** 2
        return np.sum(precision * errors) / 2

    return chi_squared


def _best(loss: _Loss, members: Sequence[Member], prior: float) -> Array:
    """Minimise a function of the `_mixing` over one weight for each learner."""
    names, learner = np.unique([member.learner for member in members], return_inverse=True)

    def penalised(logits: Array) -> float:
        weights = softmax(logits)
        return loss(_mixing(members, weights[learner])) - prior * np.log(weights).sum()

    bounds = [(-_MAX_LOGIT, _MAX_LOGIT)] * len(names)
    options = {"eps": _GRADIENT_STEP}
    logits = minimize(penalised, np.zeros(len(names)), bounds=bounds, options=options).x
    return _mixing(members, softmax(logits)[learner]).mean(axis=0)


def _mixing(members: Sequence[Member], learner_weights: Array) -> Array:
    """Return a matrix of folds by members, in which each fold mixes the learners that it has."""
    kinds = [(member.fold, member.learner) for member in members]
    folds = np.array([member.fold for member in members])
    odds = (folds == np.unique(folds)[:, None]) * learner_weights / list(map(kinds.count, kinds))
    return odds / odds.sum(axis=1, keepdims=True)
