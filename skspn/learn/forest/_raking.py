"""Reweight a forest's products, so that the whole mixture has the pairs of the training rows.

Smoothing flattens every effect a little, and so do the other circuits of a mixture. A forest has
thousands of products to make up for that with. As in the raking of a survey, the new weights are
those nearest to the old ones that meet the targets. A Gaussian prior on the multipliers leaves
alone the pairs of bins that hold few rows. A small group has few in each bin of a number, but
enough for its mean rank, so that is a target too.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from skspn._utils import Array, checkpoint, map_threads, mid_ranks, spare_threads
from skspn._utils.constants import MAX_STEPS
from skspn.circuit import MIN_WEIGHT, Circuit, Forest, pairs_of_products
from skspn.learn._data import Dataset
from skspn.learn._pairwise import PairwiseMarginals

_PRIOR_ROWS = 6  # a pair of bins with so many rows is half corrected
_SLACK = 0.25  # the share of any error that stays, which keeps the weights from extremes
_RANK_PRIOR_ROWS, _RANK_SLACK = 10, 0.02  # the same for a label's mean rank, which is one figure
_TOLERANCE = 0.1  # standard errors by which a pair may miss its optimum when raking stops
_BLOCK_PRODUCTS = 1024  # their features stay in cache from one matrix product to the next


def raked(circuit: Circuit, pairs: PairwiseMarginals, data: Dataset) -> Circuit:
    """Return the circuit with new weights in its last component, which is a forest."""
    binning = pairs.binning(data.columns)
    *graphs, forest = circuit.components
    weight = circuit.weights[-1]
    assert isinstance(forest, Forest)
    others = sum(w * graph.pair_probabilities(binning) for graph, w in zip(graphs, circuit.weights))
    shares = np.vstack([forest.bin_factors(j, *binned) for j, binned in binning.items()]).T
    first = forest.trees.weights
    margins = first @ shares
    wanted = pairs.shares(margins)
    target = np.maximum(wanted - others, 0) / weight
    covariances = (target - np.outer(margins, margins)) * pairs.across
    one_row = 1 / np.maximum(pairs.totals, MIN_WEIGHT)
    importance = pairs.importance(data)  # a group that was oversampled is known better
    penalty = importance * (_PRIOR_ROWS * one_row + _SLACK * target)

    is_number = pairs.numbers(data)
    masses = is_number * margins
    ranks = is_number * (mid_ranks(masses) - 0.5) * np.sqrt(12)
    rank_penalty = importance * (_RANK_PRIOR_ROWS * one_row + _RANK_SLACK * margins[:, None])
    has_mean_rank = (pairs.across @ is_number.T) & (is_number.sum(axis=0) == 0)[:, None]

    # Centred, the pairs hardly move the margins, and fewer steps are needed. The margins are then
    # the pairs with a last, constant feature, and are to stay as they are. Single precision
    # halves the time, and its error is far below the tolerance.
    centred = shares - margins
    features = np.column_stack([centred, centred @ ranks.T, np.ones(len(first))]).astype(np.float32)
    used = np.zeros((features.shape[1],) * 2, bool)
    used[: len(margins)] = np.column_stack(
        [np.triu(pairs.across), has_mean_rank, np.ones(len(margins))]
    )

    def listed(of_pairs: Array, of_ranks: Array, of_margins: float) -> Array:
        table = np.column_stack([of_pairs, of_ranks, np.full(len(margins), of_margins)])
        return table[used[: len(margins)]]

    n_rows = pairs.totals.max(initial=1)
    target = listed(covariances, covariances @ ranks.T, 0)
    penalty = listed(penalty, rank_penalty @ masses.T, 1 / n_rows)
    curvature = (features.T**2 * first.astype(np.float32)) @ features**2  # the Hessian's diagonal
    unit = 1 / np.sqrt(curvature[used] + penalty)

    visited: list[tuple[Any, Array]] = []

    def dual(x: Array) -> tuple[Any, Array]:
        checkpoint()
        form = np.zeros(used.shape, np.float32)
        form[used] = multipliers = unit * x
        weights, log_total, tables = _tilted(first, features, form)
        excess = tables[used] - target + penalty * multipliers
        visited.append((np.linalg.norm(unit * excess), weights))
        return log_total - multipliers @ (target - penalty * multipliers / 2), unit * excess

    options = {
        "maxiter": MAX_STEPS,
        "maxfun": MAX_STEPS,
        "maxcor": MAX_STEPS,  # every step's curvature is kept
        "ftol": 0,
        "gtol": _TOLERANCE / np.sqrt(n_rows),
    }
    minimize(dual, np.zeros(len(unit)), jac=True, method="L-BFGS-B", options=options)
    # Stopped early, the last step need not be the one nearest to the targets.
    weights = np.maximum(min(visited, key=lambda step: step[0])[1], MIN_WEIGHT)
    forest = replace(forest, trees=forest.trees._replace(weights=weights))
    return Circuit([*graphs, forest], circuit.weights)


def _tilted(weights: Array, features: Array, form: Array) -> tuple[Array, float, Array]:
    """Multiply each weight by the exponential of a quadratic form of its features.

    Return them normalised, the log of their total before, and the features' tables under them.
    """

    def of_block(first: int) -> tuple[Array, float, Array]:
        block = slice(first, first + _BLOCK_PRODUCTS)
        x = features[block]
        logits = np.log(weights[block]) + np.einsum("pb,pb->p", x @ form, x)
        peak = logits.max()
        return logits, peak, pairs_of_products(x, np.exp(logits - peak).astype(x.dtype))

    firsts = range(0, len(weights), _BLOCK_PRODUCTS)
    blocks, peaks, tables = zip(*map_threads(of_block, firsts, spare_threads()))
    logits = np.concatenate(blocks)
    log_total = logsumexp(logits)
    total = np.tensordot(np.exp(np.array(peaks) - log_total), tables, 1)
    return np.exp(logits - log_total), log_total, total
