"""Turn a distribution over label sets into the prediction that does best by some score."""

import numpy as np

from skspn._utils import Array
from skspn.autoencoding._overlaps import draw_sets, mean_overlaps
from skspn.autoencoding._set_mixture import Posterior

OBJECTIVES = ("subset_accuracy", "jaccard", "hamming", "f1_samples", "f1_micro", "f1_macro")
_N_DRAWS, _N_CANDIDATES = 256, 30


def choose_sets(sets: Array, posterior: Posterior, objective: str, empty: float) -> Array:
    """Return each row's best set by a score of rows. `empty` scales the empty set's probability."""
    rows = zip(posterior.weights, posterior.p.swapaxes(0, 1), posterior.marginals)
    if objective == "subset_accuracy":
        return np.array([_likeliest(sets, weights, p, empty) for weights, p, _ in rows])
    # All rows use the same random numbers, so that no row's answer depends on its batch.
    luck = np.random.default_rng(0).random((sets.shape[1], _N_DRAWS))
    drawn = ((draw_sets(sets, w, p[0], p[1], luck), own) for w, p, own in rows)
    return np.array([best_overlap(draws, own, objective, empty) for draws, own in drawn])


def _likeliest(sets: Array, weights: Array, p: Array, empty: float) -> Array:
    """Return the most probable among the heaviest products' own sets and their modes."""
    top = np.argpartition(-weights, min(_N_CANDIDATES, len(weights)) - 1)[:_N_CANDIDATES]
    leaves = np.where(sets[top], p[1], p[0])
    candidates = np.vstack([leaves > 0.5, np.where(leaves % 1 == 0, leaves == 1, sets[top])])
    present, absent = np.log(np.maximum([leaves.T, 1 - leaves.T], np.finfo(float).tiny))
    chances = np.exp(candidates @ present + ~candidates @ absent) @ weights[top]
    return candidates[np.where(candidates.any(axis=1), chances, empty * chances).argmax()]


def best_overlap(drawn: Array, marginal: Array, objective: str, empty: float = 1.0) -> Array:
    """Return the likeliest k labels, for the k with the greatest mean Jaccard index or F1.

    An empty set that is predicted as empty counts as a perfect match.
    """
    order = np.argsort(-marginal, kind="stable")
    scores = mean_overlaps(np.ascontiguousarray(drawn[order]), objective == "jaccard")
    scores[0] *= empty
    return np.argsort(order) < scores.argmax()


def best_thresholds(marginals: Array, weights: Array) -> Array:
    """Return each label's threshold for micro-averaged F1, and below that for macro-averaged."""
    pooled = _threshold(marginals.ravel(), np.repeat(weights, marginals.shape[1]))
    return np.array([[pooled] * marginals.shape[1], [_threshold(p, weights) for p in marginals.T]])


def _threshold(p: Array, weights: Array) -> float:
    """Return half of the best expected F1: a likelier cell is worth predicting."""
    order = np.argsort(-p)
    hits, predicted = np.cumsum((weights * p)[order]), np.cumsum(weights[order])
    return float((hits / (predicted + hits[-1])).max())
