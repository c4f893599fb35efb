"""What each cell of a row contributes to a prediction: its conditional Shapley value.

A coalition of cells is worth the prediction from those alone. With few cells, all coalitions are
tried. Otherwise a Gaussian process interpolates between some, and gives the values in closed form.
"""

from functools import lru_cache

import numpy as np
from scipy.special import softmax
from scipy.stats import qmc

from skspn._utils import Array, single_threaded_blas
from skspn.circuit import Component, Forest, IntervalSet, require_possible
from skspn.columns import LabelColumn, TimeColumn
from skspn.model._prediction import Prediction

_COALITIONS_A_CELL, _COALITIONS_RANGE = 24, (256, 1000)  # a dozen cells then err by about 3%
_N_CANDIDATES = 2048  # of which those are the most telling
_CHUNK_ROWS = 8


def contributions(
    prediction: Prediction, indicated: list[int], classes: Array | None, payoffs: Array | None
) -> Array:
    """Return the given cells' contributions to the mean, or to each row's payoff of the `classes`.

    The last given columns mark the holes of the `indicated` ones. A hidden cell is a hole too.
    """
    evidence, j = prediction.evidence, prediction.j
    column = evidence.model.schema.columns[j]
    positions = list(evidence.positions or ())
    if isinstance(column, TimeColumn):
        raise column.refuse("holds times, and only a number or a class can be explained.")
    require_possible(evidence.log_given)
    if classes is None and isinstance(column, LabelColumn):
        classes = np.arange(len(column.labels), dtype=float)
        payoffs = np.tile(column.labels.to_numpy(float), (len(evidence.rows), 1))
    tables = [_leaf_table(component, j, classes) for component in prediction.circuit.components]
    n_features = len(positions) - len(indicated)
    blank = np.r_[np.full(n_features, np.nan), np.ones(len(indicated))]
    result = np.zeros((len(evidence.rows), n_features))

    def explain(part: slice) -> None:
        for i, row in enumerate(evidence.rows[part], part.start):
            players = np.flatnonzero(~np.isnan(row[positions[:n_features]]))
            coalitions, weights = design(len(players))
            is_known = np.zeros((len(coalitions), n_features), bool)
            is_known[:, players] = coalitions
            rows = np.tile(row, (len(coalitions), 1))
            rows[:, positions] = np.where(
                np.c_[is_known, is_known[:, indicated]], row[positions], blank
            )
            values = tables
            if payoffs is not None:
                values = [np.c_[table @ payoffs[i], table.sum(axis=1)] for table in tables]
            worth = np.divide(*_means(prediction, rows, values).T)
            worth = column.express(worth) if classes is None else worth
            result[i, players] = weights @ (worth - worth[0])

    with single_threaded_blas():
        evidence.model.for_chunks(explain, len(result), evidence.n_jobs, _CHUNK_ROWS)
    return result


@lru_cache(32)
def design(n: int) -> tuple[Array, Array]:
    """Return coalitions of `n` players, the empty first, and each player's weight for each."""
    if 2**n <= _N_CANDIDATES:
        candidates = np.arange(2**n)[:, None] >> np.arange(n) & 1 > 0
    else:
        points = qmc.Sobol(1 + n, rng=0).random(_N_CANDIDATES // 2)
        half = np.vstack([np.zeros(n, bool), np.eye(n, dtype=bool), points[:, 1:] < points[:, :1]])
        candidates = np.unique(np.vstack([half, ~half]), axis=0)
    # The prior is a sum of terms that any one of a random set of cells sets off, as columns that
    # say the same thing do. Its kernel depends on the size of two coalitions' union alone.
    kernel = 1 / (2 + n - 1.0 * ~candidates @ ~candidates.T)
    shapley = ~candidates * -kernel.diagonal()[:, None] / (2 + n)
    # After the empty and the full one, each next coalition is that which tells most of the values.
    size = min(np.clip(_COALITIONS_A_CELL * n, *_COALITIONS_RANGE) + 2 * n, len(kernel))
    chosen = [0, len(kernel) - 1][:size]
    factor = np.zeros((size, len(kernel)))
    untold = shapley.copy()
    variances = kernel.diagonal().copy()
    for k in range(size):
        if k == len(chosen):
            chosen.append(int(np.argmax(((untold**2).sum(axis=1) + 1e-300) / variances)))
        scale = np.sqrt(variances[i := chosen[k]])
        factor[k] = (kernel[i] - factor[:k, i] @ factor[:k]) / scale
        untold -= np.outer(factor[k], untold[i] / scale)
        variances -= factor[k] ** 2
        variances[i] = np.inf
    return candidates[chosen], np.linalg.solve(kernel[np.ix_(chosen, chosen)], shapley[chosen]).T


def _leaf_table(component: Component, j: int, classes: Array | None) -> Array:
    """Return each leaf's probability of each class; without classes, its mean and its mass."""
    groups = component.leaves_of(j)
    if classes is not None:
        return np.exp(np.vstack([group.log_density(classes) for group in groups]))
    means = np.concatenate([g.moments(IntervalSet.everything(g.discrete))[0] for g in groups])
    return np.c_[means, np.ones(len(means))]


def _means(prediction: Prediction, rows: Array, values: list[Array]) -> Array:
    """Return each row's mean of the leaves' `values`, weighted as in `Prediction.summarise`."""
    circuit, j, supervised = prediction.circuit, prediction.j, prediction.supervised
    log_terms, means = [], []
    for component, log_weight, of_leaves in zip(circuit.components, circuit.log_weights, values):
        if isinstance(component, Forest):
            log_densities, found = component.tree_means(rows, j, of_leaves)
        else:
            blocks = np.array_split(rows, -(-len(rows) // component.block_rows))
            passes = [component.posteriors(block, {}, [j]) for block in blocks]
            log_densities = np.concatenate([roots for roots, _ in passes])[None]
            found = np.vstack([flows(j) @ of_leaves for _, flows in passes])[None]
        log_terms.append(log_weight + log_densities)
        means.append(found)
    joint = np.einsum("mr,mrv->rv", softmax(np.vstack(log_terms), axis=0), np.vstack(means))
    if not supervised:
        return joint
    votes = supervised.forest.tree_means(rows, j, values[-1])[1].mean(axis=0)
    return (1 - supervised.weight) * joint + supervised.weight * votes
