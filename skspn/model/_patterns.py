"""Put the log-density of a row with holes on the scale of whole rows.

Log-densities of different cells do not compare: each has its own unit and its own tail. So training
rows are scored with random cells hidden, and a few quantiles of their scores are regressed on the
pattern of holes. A row's score is then moved to the same place among the quantiles of whole rows.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from skspn._utils import Array, Versioned
from skspn._utils.constants import MAX_STEPS
from skspn._utils.loaded import array, positives, reals

_LEVELS = (0.5, 0.1, 0.02)  # more quantiles added more noise than they took away
_N_SUMMARIES = 6  # the features that are about no particular column
_MAX_NAMED = 64  # columns with a coefficient of their own; among more, no single one matters
_N_CANDIDATES = 16  # for such a group, whose gain is worked out exactly
_MIN_GAIN = 16  # a squared t statistic that the best of hundreds seldom reaches by chance
_CELL_REACH = 10.0  # nats from a column's median; an outlying cell counts as this far
_MIN_VARIANCE = 1e-3  # of a cell's log-density, as in a constant column
_JITTER = 0.2  # nats. Tied scores then rank as their middle, and quantiles stay apart
_PENALTY = 15.0  # ridge, in rows below the quantile
_SUMMARY_SCALE = 10.0  # which all but frees those features from the penalty
_STEP = 0.5  # of Newton's, since the density at a quantile is only a guess
_STEPS_A_GROUP = 4


@dataclass(frozen=True, eq=False)
class PatternQuantiles(Versioned):
    """A few quantiles of the usual scores, for any pattern of holes.

    Attributes
    ----------
    means, variances : ndarray of shape (n_columns,)
        Of each cell's log-density given the rest. The means take the columns' units out.
    groups : ndarray of shape (n_groups, n_columns)
        Masks of one column or several. That a row lacks all of a group is a feature.
    coefficients : ndarray of shape (n_features, n_quantiles)
        Of the median, and of the logarithm of each gap to the next quantile.
    """

    means: Array
    variances: Array
    groups: Array
    coefficients: Array

    @classmethod
    def fit(
        cls, cells: Array, is_seen: Array, scores: Array, rng: np.random.Generator
    ) -> PatternQuantiles:
        """Learn from the conditional log-densities of some `cells`, and from rows with holes."""
        medians = np.nanmedian(cells, axis=0)
        cells = np.clip(cells, medians - _CELL_REACH, medians + _CELL_REACH)
        variances = np.nanvar(cells, axis=0) + _MIN_VARIANCE
        named = np.sort(np.argsort(-variances.round(6), kind="stable")[:_MAX_NAMED])
        means = np.nanmean(cells, axis=0)
        scores = scores - is_seen @ means + rng.normal(0, _JITTER, len(scores))
        regression = _Regression(_summaries(is_seen, variances), ~is_seen[:, named])
        coefficients = regression.quantiles(scores)
        groups = np.zeros((len(regression.groups), len(means)), bool)
        groups[:, named] = regression.groups
        return cls(means, variances, groups, coefficients)

    def check(self, n_columns: int) -> None:
        """Refuse loaded arrays that do not fit together, or with a table of that width."""
        reals("means", self.means, n_columns)
        positives("variances", self.variances, n_columns)
        n_features = _N_SUMMARIES + len(array("groups", self.groups, np.bool_, None, n_columns))
        reals("coefficients", self.coefficients, n_features, len(_LEVELS))

    def as_if_whole(self, scores: Array, is_seen: Array) -> Array:
        """Return the scores that whole rows of the same rank have. A row of no cells is typical."""
        median, gaps = self._quantiles(is_seen)
        whole_median, whole_gaps = self._quantiles(np.ones((1, len(self.means)), bool))
        depth = np.where(is_seen.any(axis=1), median - scores, 0)
        # How much of each gap lies above the score. The outermost two reach on without end.
        crossed = (depth[:, None] - (np.cumsum(gaps, axis=1) - gaps)) / gaps
        crossed[:, 1:] = np.maximum(crossed[:, 1:], 0)
        crossed[:, :-1] = np.minimum(crossed[:, :-1], 1)
        return np.where(is_seen.all(axis=1), scores, whole_median - crossed @ whole_gaps[0])

    def _quantiles(self, is_seen: Array) -> tuple[Array, Array]:
        is_lost = is_seen.astype(float) @ self.groups.T == 0
        fitted = np.hstack([_summaries(is_seen, self.variances), is_lost]) @ self.coefficients
        return fitted[:, 0] + is_seen @ self.means, np.exp(fitted[:, 1:])


def _summaries(is_seen: Array, variances: Array) -> Array:
    """Return a constant, and some measures of how much of each row is left."""
    n_seen = np.maximum(is_seen.sum(axis=1), 1)
    share = n_seen / len(variances)
    variance = np.maximum(is_seen @ variances, _MIN_VARIANCE) / variances.sum()
    summaries = [np.ones(len(share)), 1 - share, (1 - share) ** 2, 1 / n_seen]
    return _SUMMARY_SCALE * np.column_stack([*summaries, np.log(share), np.log(variance)])


class _Regression:
    """Ridge regressions on the summaries, and on whether a row lacks all of a group of columns.

    Losing both of two related columns differs from losing each. So groups are added while they
    explain more than chance: an earlier one with one more column, as MARS adds its terms.
    """

    def __init__(self, summaries: Array, holes: Array) -> None:
        self.groups = np.eye(holes.shape[1], dtype=bool)
        self.features = np.hstack([summaries, holes])

    def quantiles(self, scores: Array) -> Array:
        """Return the coefficients of the median and the gaps, each shrunk toward the gap above."""
        centre = np.median(scores)
        median = self._solve(partial(_toward_median, scores - centre), _PENALTY)
        median[0] += centre / _SUMMARY_SCALE
        depths = self.features @ median - scores
        fitted = [median, np.array([np.log(2 * _spread(depths)) / _SUMMARY_SCALE])]
        for level in _LEVELS[1:]:
            start = self.features @ self._padded(fitted[-1])
            change = self._solve(partial(_toward_gap, depths, start, level), _PENALTY / level)
            fitted.append(self._padded(fitted[-1]) + change)
            depths = depths - np.exp(self.features @ fitted[-1])
        return np.column_stack([self._padded(found) for found in [median, *fitted[2:]]])

    def _padded(self, coefficients: Array) -> Array:
        return np.pad(coefficients, (0, self.features.shape[1] - len(coefficients)))

    def _solve(self, pulls_at: Callable[[Array], Array], penalty: float) -> Array:
        """Step until the penalty balances the rows' pulls on their fitted values."""
        slopes = np.empty(0)
        for n_steps in [MAX_STEPS] + [_STEPS_A_GROUP] * MAX_STEPS:
            slopes = self._padded(slopes)
            inverse = np.linalg.inv(self.features.T @ self.features + penalty * np.eye(len(slopes)))
            for _ in range(n_steps):
                pulls = pulls_at(self.features @ slopes)
                change = inverse @ (pulls @ self.features - penalty * slopes)
                slopes += _STEP * change
            if not self._add_group(pulls - self.features @ change, inverse, penalty):
                break
        return self._padded(slopes)

    def _add_group(self, residuals: Array, inverse: Array, penalty: float) -> bool:
        is_lost = self.features[:, _N_SUMMARIES:]
        totals = is_lost.T * residuals @ is_lost[:, : self.groups.shape[1]]
        best = np.argsort(-np.abs(totals).round(6), axis=None, kind="stable")[:_N_CANDIDATES]
        groups, columns = np.unravel_index(best, totals.shape)
        products = is_lost[:, groups] * is_lost[:, columns]
        overlaps = self.features.T @ products
        novelties = products.sum(axis=0) - (inverse @ overlaps * overlaps).sum(axis=0) + penalty
        gains = totals[groups, columns] ** 2 / novelties
        if gains.max() <= _MIN_GAIN * residuals.var():
            return False
        k = gains.round(6).argmax()
        self.groups = np.vstack([self.groups, self.groups[groups[k]] | self.groups[columns[k]]])
        self.features = np.column_stack([self.features, products[:, k]])
        return True


def _toward_median(scores: Array, fitted: Array) -> Array:
    """Return the pulls of Huber's loss, whose middle is narrow enough to stand for the median."""
    spread = _spread(scores - fitted)
    return 3 * np.clip(scores - fitted, -spread, spread)


def _toward_gap(depths: Array, start: Array, level: float, fitted: Array) -> Array:
    """Return pulls on the gaps' logarithms, which cancel where `level` of the rows lie deeper."""
    return (depths > np.exp(start + fitted)) / level - 1


def _spread(residuals: Array) -> float:
    return float(np.median(np.abs(residuals))) + _JITTER
