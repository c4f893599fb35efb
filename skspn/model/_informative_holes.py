"""Which columns say something about a target by lacking a cell."""

import numpy as np
import pandas as pd
from scipy.stats import chi2

from skspn._utils import Array, Weighting, mid_ranks
from skspn._utils.constants import SIGNIFICANCE

_N_BANDS = 4  # of a number; enough to show a change of its level or of its spread
_MAX_INDICATORS = 32  # more would crowd the features out


def telling_holes(
    holes: Array, target: pd.Series, weights: Array, weighting: Weighting
) -> list[int]:
    """Return the columns whose holes go with the target, by Pearson's test.

    `holes` has shape (n_rows, n_columns). The target is categorical, or else numbers.
    """
    holed = np.flatnonzero(holes[weights > 0].any(axis=0) & ~holes[weights > 0].all(axis=0))
    if not len(holed):
        return []
    weights = weighting.scaled(weights)
    squares = weights * weighting.importance(weights)
    bands = _bands(target, weights)
    shares = np.bincount(bands, weights) / weights.sum()
    used = shares > 0
    log_p = []
    for is_hole in holes.T[holed]:
        sides = is_hole, ~is_hole
        found = [np.bincount(bands, weights * side) / (weights @ side) for side in sides]
        variance = sum(squares @ side / (weights @ side) ** 2 for side in sides)
        statistic = np.sum((found[0] - found[1])[used] ** 2 / shares[used]) / variance
        log_p.append(chi2.logsf(statistic, max(used.sum() - 1, 1)))
    best = np.argsort(log_p, kind="stable")[:_MAX_INDICATORS]
    return sorted(int(holed[k]) for k in best if log_p[k] < np.log(SIGNIFICANCE))


def _bands(target: pd.Series, weights: Array) -> Array:
    if isinstance(target.dtype, pd.CategoricalDtype):
        return target.cat.codes.to_numpy()
    group = np.unique(target, return_inverse=True)[1]
    return (mid_ranks(np.bincount(group, weights)) * _N_BANDS).astype(np.intp)[group]
