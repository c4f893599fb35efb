"""A curve through the rows, which gives a chain a start that already follows their shape.

One top unit is the position along the curve. Its children are sigmoids of that position: gentle
ones bend the curve, and steep ones make it jump from one cluster to the next.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import ThreadpoolController

from skspn._utils import Array, checkpoint
from skspn._utils.constants import SMALL_SAMPLE

# With this standard deviation, the top unit's activation is nearly uniform.
TOP_SCALE = 1.7

# The curve is fitted at so many positions, to so many principal components.
_MAX_NODES, _MAX_COLUMNS = 400, 16
_ROWS_EACH = 5  # for each component and each waypoint; with fewer, either would fit noise
_N_WAYPOINTS = (2, 3, 5, 8, 13, 20, 30, 45)
_SLOPES = 2.0 ** np.arange(1, 10)  # from nearly straight to a step between two nodes
# The chain refines what these loops find, so none runs to the end.
_N_TOURS, _N_EM_ROUNDS = 5, 3
# The noise's covariance gains this share of one row's scatter, so that it can be inverted.
_SCATTER_RIDGE = 0.01
# For each row. It passes over sigmoids that help only through huge, cancelling weights.
_NORM_RIDGE = 1e-3
_LEAST_LOG_SHARE = -50  # far smaller shares would be slow, subnormal numbers


class Curve(NamedTuple):
    """The sigmoids of a curve, and each row's position on it."""

    slopes: Array
    biases: Array
    position: Array  # the top unit's x
    gain: float  # over one Gaussian: the penalised log-likelihood of a row


class _Fit(NamedTuple):
    score: float  # penalised log-likelihood
    chosen: list[int]  # of the candidate sigmoids
    points: Array  # the curve at each node
    whitener: Array


def find_curve(rng: Generator, rows: Array, max_sigmoids: int) -> Curve | None:
    """Return the curve of best BIC, or None if one Gaussian is better."""
    rows = rows - rows.mean(axis=0)
    subset = rng.permutation(len(rows))[:SMALL_SAMPLE]
    n_columns = min(_MAX_COLUMNS, len(subset) // _ROWS_EACH)
    if n_columns == 0 or max_sigmoids < 1:
        return None
    rows = rows @ randomized_svd(rows[subset], n_columns, random_state=0)[2].T
    train = rows[subset]

    n_nodes = min(_MAX_NODES, 2 * len(train))
    nodes = TOP_SCALE * ndtri((np.arange(n_nodes) + 0.5) / n_nodes)
    u = np.tanh(nodes / 2)
    slopes, centres = (a.ravel() for a in np.meshgrid(_SLOPES, (u[:-1:2] + u[1::2]) / 2))
    candidates = np.tanh(slopes[:, None] * (u - centres[:, None]) / 2)

    best = gaussian = _fit(train, np.zeros(len(train), int), candidates, 0)
    n_distinct = len(np.unique(train, axis=0))
    for n_waypoints in _N_WAYPOINTS:
        if _ROWS_EACH * n_waypoints <= n_distinct:
            along = _project(train, _shortest_path(rng, _k_means(rng, train, n_waypoints)))
            node = ((rankdata(along) - 0.5) * n_nodes / len(train)).astype(int)
            best = max(best, _fit(train, node, candidates, max_sigmoids), key=lambda f: f.score)
    if not best.chosen:
        return None

    position = []
    for block in np.array_split(rows, 1 + len(rows) // SMALL_SAMPLE):
        shares, _ = _locate(block, best.points, best.whitener)
        position.append(nodes[(shares.cumsum(axis=1)[:, :-1] < rng.random((len(block), 1))).sum(1)])
    biases = -slopes * centres
    gain = (best.score - gaussian.score) / len(train)
    return Curve(slopes[best.chosen], biases[best.chosen], np.concatenate(position), gain)


def _k_means(rng: Generator, rows: Array, n_centres: int) -> Array:
    from sklearn.cluster import KMeans

    # Lloyd's algorithm would set the BLAS limit of the whole process, from a chain's thread.
    k_means = KMeans(n_centres, algorithm="elkan", random_state=rng.integers(2**31))
    with _openmp().limit(limits=1):  # or the centres would depend on the number of threads
        return k_means.fit(rows).cluster_centers_


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def _shortest_path(rng: Generator, points: Array) -> Array:
    """Order the points by 2-opt. The cost is concave, so that few long jumps beat many short."""
    # A free stop, at no distance from any point, makes the open path a closed tour.
    cost = np.pad(np.sqrt(cdist(points, points)), (1, 0))
    tours = []
    for _ in range(_N_TOURS):
        tour = np.r_[0, 1 + rng.permutation(len(points))]
        while True:
            following = np.roll(tour, -1)
            legs = cost[tour, following]
            gain = legs[:, None] + legs - cost[tour][:, tour] - cost[following][:, following]
            i, j = divmod(np.triu(gain, 2).argmax(), len(tour))
            if j < i + 2 or gain[i, j] < 1e-9:
                break
            tour[i + 1 : j + 1] = tour[j:i:-1]
        tours.append((legs.sum(), tour))
    return points[min(tours, key=lambda t: t[0])[1][1:] - 1]


def _project(rows: Array, path: Array) -> Array:
    """Return each row's position along a polygonal path whose two ends run on for ever."""
    legs = np.diff(path, axis=0)
    lengths = (legs**2).sum(axis=1) + 1e-12
    along = (rows @ legs.T - (path[:-1] * legs).sum(axis=1)) / lengths
    share = along.copy()
    share[:, 1:] = np.maximum(share[:, 1:], 0)
    share[:, :-1] = np.minimum(share[:, :-1], 1)
    distance = cdist(rows, path[:-1], "sqeuclidean") + lengths * share * (share - 2 * along)
    leg = distance.argmin(axis=1)
    return leg + share[np.arange(len(rows)), leg]


def _fit(rows: Array, node: Array, candidates: Array, max_sigmoids: int) -> _Fit:
    """Run a few rounds of EM, starting with each row at the given node."""
    shares = np.eye(candidates.shape[1])[node]
    # The evidence for a sigmoid must pay for its slope, its centre and a weight to each column.
    price = (rows.shape[1] + 2) * np.log(len(rows)) / 2
    for _ in range(_N_EM_ROUNDS):
        checkpoint()
        chosen, points, covariance = _regress(rows, shares, candidates, max_sigmoids, price)
        whitener = np.linalg.inv(np.linalg.cholesky(covariance)).T
        shares, log_likelihood = _locate(rows, points, whitener)
    return _Fit(log_likelihood - price * len(chosen), chosen, points, whitener)


def _locate(rows: Array, points: Array, whitener: Array) -> tuple[Array, float]:
    """Return each row's posterior over the nodes, and the log-likelihood up to a constant."""
    rows = rows @ whitener
    points = points @ whitener
    shares = np.c_[rows, np.ones(len(rows))] @ np.c_[points, -(points**2).sum(axis=1) / 2].T
    highest = shares.max(axis=1, keepdims=True)
    shares -= highest
    # In place, since this array is most of the start's work.
    np.exp(np.maximum(shares, _LEAST_LOG_SHARE, out=shares), out=shares)
    total = shares.sum(axis=1, keepdims=True)
    shares /= total
    log_determinant = np.log(np.diag(whitener)).sum()
    return shares, float((np.log(total) + highest + log_determinant).sum() - (rows**2).sum() / 2)


def _regress(
    rows: Array, shares: Array, candidates: Array, max_sigmoids: int, price: float
) -> tuple[list[int], Array, Array]:
    """Add sigmoids greedily while they pay. Return them, the curve and the noise's covariance."""
    counts = shares.sum(axis=0)
    sums = shares.T @ rows
    scatter = rows.T @ rows
    scatter += np.diag(np.diag(scatter) / len(rows) * _SCATTER_RIDGE + 1e-6)

    # Gram-Schmidt under the node counts; norms and products are those of what is left over.
    basis = np.empty((0, len(counts)))
    norms = candidates**2 @ counts
    products = candidates @ sums
    chosen: list[int] = []
    feature = np.ones(len(counts))
    while True:
        feature = feature - (basis @ (counts * feature)) @ basis
        feature /= np.sqrt(feature**2 @ counts)
        basis = np.vstack([basis, feature])
        overlap = candidates @ (counts * feature)
        explained = feature @ sums
        norms -= overlap**2
        products -= np.outer(overlap, explained)
        scatter -= np.outer(explained, explained)

        share = (products @ np.linalg.inv(scatter) * products).sum(axis=1)
        share /= norms + _NORM_RIDGE * len(rows)
        best = int(share.argmax())
        if len(chosen) == max_sigmoids or -len(rows) / 2 * np.log1p(-share[best]) < price:
            return chosen, basis.T @ (basis @ sums), scatter / len(rows)
        chosen.append(best)
        feature = candidates[best]
