"""Turn a distribution over label sets into the prediction that does best by some score."""

import numpy as np

from skspn._utils import Array
from skspn.autoencoding._overlaps import draw_sets, mean_overlaps
from skspn.autoencoding._set_mixture import Posterior

OBJECTIVES = ("subset_accuracy", "jaccard", "hamming", "f1_samples", "f1_micro", "f1_macro")
_N_DRAWS = 256
# The search for the likeliest sets sees so many products, and keeps so many sets more than asked.
_N_PRODUCTS, _SPARE_WIDTH = 32, 6


def search_sets(sets: Array, posterior: Posterior, n: int) -> Array:
    """Return up to `n` likely sets for each row, as (n_rows, n, n_labels), by a beam search.

    Labels are decided in turn. A prefix is worth what its products give their own best endings.
    """
    peaks = np.maximum(posterior.p, 1 - posterior.p)
    best = np.log(posterior.weights) + np.log(peaks[1] / peaks[0]) @ sets.T
    products = np.argsort(-best, axis=1)[:, :_N_PRODUCTS]
    rows = np.arange(len(best))[:, None]
    worth = np.exp(best - best.max(axis=1, keepdims=True))[rows, products][:, None]
    found = np.zeros((len(best), 1, sets.shape[1]), bool)
    for label, members in enumerate(sets.T):
        p = posterior.p[members[products].astype(int), rows, label]
        factors = np.stack([1 - p, p], axis=1) / np.maximum(p, 1 - p)[:, None]
        totals = (worth @ factors.swapaxes(1, 2)).reshape(len(best), -1)
        prefix, value = np.divmod(np.argsort(-totals, axis=1)[:, : n + _SPARE_WIDTH], 2)
        worth = worth[rows, prefix] * factors[rows, value]
        found = found[rows, prefix]
        found[:, :, label] = value
    return found[:, :n]


def overlapping_sets(sets: Array, posterior: Posterior, objective: str, empty: float) -> Array:
    """Return each row's `best_overlap` with its own draws."""
    rows = zip(posterior.weights, posterior.p.swapaxes(0, 1), posterior.marginals)
    # All rows use the same random numbers, so that no row's answer depends on its batch.
    luck = np.random.default_rng(0).random((sets.shape[1], _N_DRAWS))
    drawn = ((draw_sets(sets, w, p[0], p[1], luck), marginal) for w, p, marginal in rows)
    return np.array([best_overlap(*row, objective, empty) for row in drawn])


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
    hits = np.cumsum((weights * p)[order])
    predicted = np.cumsum(weights[order])
    return float((hits / (predicted + hits[-1])).max())
