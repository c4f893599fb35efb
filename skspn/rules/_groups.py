"""Rules about a column within the groups of another: functions, curves and ranges."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.stats import rankdata

from skspn._utils import Array
from skspn._utils.constants import EVIDENCE_ROWS
from skspn.columns import LabelColumn, NumberColumn, tally
from skspn.rules._arithmetic import Candidate
from skspn.rules._encoded_rows import EncodedRows
from skspn.rules._rule import N_SHOWN, STRICT_SHARE, Rule

_MIN_REPEATED = 0.25  # of the rows must share their group with another, or it is an identifier
_MIN_LEVELS, _MAX_KNOTS = 8, 2048  # a curve with fewer levels is a range for each of them
# A group's range is a rule where the group is large, and so much of the column lies beyond an end.
_MIN_EXCLUDED, _MAX_GROUP_COLUMNS = 0.05, 2
# The end must be sharp, and no tail: this share of the group lies within twice that of its width.
_EDGE_SHARE = 0.05
_MAX_NUMBER_GROUPS = 32
_KEYS_A_STEP = 5  # a function that changes more often is a list of codes


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupRange(Rule):
    """Where the second column is ``keys[i]``, the first is from ``low[i]`` to ``high[i]``.

    Attributes
    ----------
    sizes : ndarray
        The groups' weights.
    is_stepwise : bool
        Whether a number between two keys is confined as they are, as an age is to its band.
    """

    keys: Array
    low: Array
    high: Array
    sizes: Array
    is_stepwise: bool = False

    def holds(self, encoded: EncodedRows) -> Array:
        low, high = self._limits(encoded[self.columns[1]])
        y = encoded[self.columns[0]]
        slack = encoded.step(self.columns[0]) / 4
        return (low - slack <= y) & (y <= high + slack)

    def repair(self, encoded: EncodedRows, j: int, rows: Array, u: Array | None) -> None:
        y, keys = (encoded[k][rows] for k in self.columns)
        if j == self.columns[0]:
            encoded.confine(j, rows, *self._limits(keys), reflect=u is not None)
            return
        for value in np.unique(y):
            sizes = self.sizes * ((self.low <= value) & (value <= self.high))
            if sizes.any() and u is None:
                keys[y == value] = self.keys[sizes.argmax()]
            elif sizes.any() and u is not None:
                upto = np.cumsum(sizes) / sizes.sum()
                keys[y == value] = self.keys[np.searchsorted(upto[:-1], u[y == value], "right")]
        encoded.write(j, rows, keys)

    def describe(self, encoded: EncodedRows) -> str:
        y, x = self.columns
        if self.kind == "function":
            return f"{encoded.name(y)} follows from {encoded.name(x)}"
        limited = np.flatnonzero(np.isfinite(self.low) | np.isfinite(self.high))
        parts = []
        for i in limited[np.argsort(-self.sizes[limited], kind="stable")[:N_SHOWN]]:
            ends = {"at least": self.low[i], "at most": self.high[i]}
            words = [
                f"{word} {encoded.show(y, end)}" for word, end in ends.items() if np.isfinite(end)
            ]
            parts.append(f"{' and '.join(words)} for {encoded.show(x, self.keys[i])}")
        more = ", ..." if len(limited) > N_SHOWN else ""
        return f"{encoded.name(y)}, by {encoded.name(x)}, is {', '.join(parts)}{more}"

    def _limits(self, keys: Array) -> tuple[Array, Array]:
        at = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        is_known = self.keys[at] == keys
        before = np.maximum(at - ~is_known, 0)
        low = np.minimum(*self.low[[before, at]])
        high = np.maximum(*self.high[[before, at]])
        is_known |= self.is_stepwise & (self.keys[0] < keys) & (keys < self.keys[-1])
        return np.where(is_known, low, -np.inf), np.where(is_known, high, np.inf)


@dataclass(frozen=True, eq=False, kw_only=True)
class Curve(Rule):
    """The first column only rises, or only falls, with the second: through the knots (x, y)."""

    x: Array
    y: Array

    def holds(self, encoded: EncodedRows) -> Array:
        y, x = (encoded[j] for j in self.columns)
        slack = encoded.step(self.columns[0]) + self._error
        return ~(np.abs(y - _interpolate(self.x, self.y, x)) > slack)

    def repair(self, encoded: EncodedRows, j: int, rows: Array, u: Array | None) -> None:
        y, x = (encoded[k][rows] for k in self.columns)
        if j == self.columns[0]:
            encoded.write(j, rows, _interpolate(self.x, self.y, x))
            return
        levels, first = np.unique(self.y, return_index=True)
        last = len(self.y) - 1 - np.unique(self.y[::-1], return_index=True)[1]
        low, high = (_interpolate(levels, self.x[end], y) for end in (first, last))
        encoded.write(j, rows, low + (high - low) * (0.5 if u is None else u))

    def describe(self, encoded: EncodedRows) -> str:
        trend = "rising" if self.y[-1] > self.y[0] else "falling"
        y, x = map(encoded.name, self.columns)
        return f"{y} is a {trend} function of {x}"

    @property
    def _error(self) -> float:
        """What interpolation may miss by, as judged from every other knot."""
        guessed = _interpolate(self.x[::2], self.y[::2], self.x[1:-1:2])
        return float(np.quantile(np.abs(guessed - self.y[1:-1:2]), 0.999))


def _interpolate(x: Array, y: Array, at: Array) -> Array:
    """Return a monotone curve through the points, and NaN beyond them."""
    return PchipInterpolator(x, y, extrapolate=False)(at)


def functions(screen: EncodedRows, encoded: EncodedRows, weights: Array) -> Iterator[Candidate]:
    """Yield the columns that follow from another one."""
    everything = range(len(encoded.columns))
    values = screen.matrix(everything)
    is_number = np.array([isinstance(column, NumberColumn) for column in encoded.columns])
    # Of two rows, how often chance makes the cells differ.
    differ = np.array([_diversity(column) for column in values])
    for x in everything:
        order = np.argsort(values[x], kind="stable")[: np.count_nonzero(~np.isnan(values[x]))]
        steps = np.diff(values[:, order], axis=1)
        is_tied = steps[x] == 0
        tied = steps[:, is_tied]
        n_changed = (np.abs(tied) > 0).sum(axis=1)
        n_pairs = (~np.isnan(tied)).sum(axis=1)
        up = (steps > 0).sum(axis=1)
        down = (steps < 0).sum(axis=1)
        is_monotone = n_changed + np.minimum(up, down) == 0
        is_curve = is_number & is_number[x] & is_monotone & (up + down >= _MIN_LEVELS)
        is_function = n_pairs * differ >= EVIDENCE_ROWS * (1 + n_changed)
        for y in np.flatnonzero(is_curve | is_function).tolist():
            rule: Rule | None = None
            if y != x and is_curve[y]:
                rule = _curve(y, x, encoded)
            if y != x and is_function[y] and rule is None:
                rule = _look_up(y, x, encoded, weights)
            if rule and (rule := rule.measured(encoded, weights)).is_strict:
                # The column with the fewest values is the nearest cause.
                yield Candidate(1 - differ[x] + isinstance(encoded.columns[y], LabelColumn), rule)


def _diversity(values: Array) -> float:
    counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    return float(1 - counts @ counts / counts.sum() ** 2) if len(counts) else 0.0


def _curve(y: int, x: int, encoded: EncodedRows) -> Curve | None:
    points = encoded.matrix([x, y])
    xs, ys = np.unique(points[:, ~np.isnan(points).any(axis=0)], axis=1)
    steps = np.diff(ys)
    if not np.diff(xs).all() or ((steps > 0).any() and (steps < 0).any()):
        return None
    knots = np.flatnonzero(np.append(True, steps != 0) | np.append(steps != 0, True))
    if len(knots) > _MAX_KNOTS:  # evenly by rank and by distance, so that the tails have some too
        even = np.searchsorted(xs[knots], np.linspace(xs[0], xs[-1], _MAX_KNOTS // 2))
        knots = knots[np.union1d(even, np.linspace(0, len(knots) - 1, _MAX_KNOTS // 2).astype(int))]
    return Curve(kind="function", columns=(y, x), x=xs[knots], y=ys[knots])


def _look_up(y: int, x: int, encoded: EncodedRows, weights: Array) -> GroupRange | None:
    """Return each group's commonest value, unless the groups are nearly single rows."""
    points = encoded.matrix([x, y])
    known = ~np.isnan(points).any(axis=0)
    (xs, x_codes), (ys, y_codes) = (
        np.unique(cells[known], return_inverse=True) for cells in points
    )
    pairs, pair_of = np.unique(x_codes * len(ys) + y_codes, return_inverse=True)
    group, value = np.divmod(pairs, len(ys))
    totals = np.bincount(pair_of, weights[known])
    sizes = np.bincount(x_codes, weights[known])
    if np.maximum(sizes - 1, 0).sum() < _MIN_REPEATED * sizes.sum():
        return None
    order = np.lexsort([-totals, group])
    best = order[np.unique(group[order], return_index=True)[1]]
    # Rows alone in their group cannot break the rule, and a nearly constant column hardly can.
    broken = sizes.sum() - totals[best].sum()
    repeats = np.maximum(sizes - 1, 0).sum()
    by_chance = 1 - np.bincount(y_codes, weights[known]).max() / sizes.sum()
    if repeats * by_chance < max(EVIDENCE_ROWS, broken / (1 - STRICT_SHARE)):
        return None
    modes = ys[value[best]]
    rule = GroupRange(kind="function", columns=(y, x), keys=xs, low=modes, high=modes, sizes=sizes)
    has_runs = np.count_nonzero(np.diff(modes)) * _KEYS_A_STEP <= len(xs)
    return replace(
        rule, is_stepwise=bool(has_runs) and isinstance(encoded.columns[x], NumberColumn)
    )


def ranges(
    screen: EncodedRows, encoded: EncodedRows, weights: Array, numbers: list[int]
) -> Iterator[GroupRange]:
    """Yield for each column of numbers the columns whose groups confine it most."""
    if not numbers:
        return
    values = screen.matrix(numbers)
    n_known = np.maximum((~np.isnan(values)).sum(axis=1, keepdims=True), 1)
    below = (rankdata(values, "min", axis=1, nan_policy="omit") - 1) / n_known
    above = rankdata(values, "max", axis=1, nan_policy="omit") / n_known
    excluded = np.zeros((len(numbers), len(encoded.columns)))
    for x in range(len(encoded.columns)):
        keys = _group_keys(screen, x)
        order = np.argsort(keys, kind="stable")[: np.count_nonzero(~np.isnan(keys))]
        _, first, sizes = np.unique(keys[order], return_index=True, return_counts=True)
        if (sizes >= EVIDENCE_ROWS).any():
            under = np.fmin.reduceat(below[:, order], first, axis=1)
            over = 1 - np.fmax.reduceat(above[:, order], first, axis=1)
            for share in under, over:
                is_evident = share * sizes >= EVIDENCE_ROWS / 2
                excluded[:, x] += np.where(is_evident, share, 0) @ sizes / len(keys)
    for k, y in enumerate(numbers):
        excluded[k, y] = 0
        for x in np.argsort(-excluded[k], kind="stable")[:_MAX_GROUP_COLUMNS].tolist():
            if excluded[k, x] >= _MIN_EXCLUDED and (rule := _range(y, x, encoded, weights)):
                yield rule


def _group_keys(encoded: EncodedRows, x: int) -> Array:
    """Return a column's quantities where they name a group: labels, few numbers, or spikes."""
    column = encoded.columns[x]
    if isinstance(column, NumberColumn) and len(encoded.grid(x)) > _MAX_NUMBER_GROUPS:
        return np.where(np.isin(encoded.rows[:, x], column.spikes), encoded[x], np.nan)
    return encoded[x]


def _range(y: int, x: int, encoded: EncodedRows, weights: Array) -> GroupRange | None:
    keys = _group_keys(encoded, x)
    values, totals = tally(np.where(np.isnan(encoded[x]), np.nan, encoded[y]), weights)
    below = np.append(0, np.cumsum(totals)) / totals.sum()
    known = np.flatnonzero(~np.isnan(keys + encoded[y]))
    order = known[np.lexsort([encoded[y][known], keys[known]])]
    keys, first = np.unique(keys[order], return_index=True)
    sizes = np.add.reduceat(weights[order], first)
    upto = np.cumsum(weights[order])
    # For each group, which values are its least, those near its ends, and its greatest.
    levels = np.array([[1e-9], [_EDGE_SHARE], [1 - _EDGE_SHARE], [1 - 1e-9]])
    at = np.searchsorted(upto, np.cumsum(sizes) - (1 - levels) * sizes)
    least, low, high, most = np.searchsorted(values, encoded[y][order[at]])
    reach = 2 * _EDGE_SHARE * (below[most + 1] - below[least])
    edges = np.array([below[low] - below[least], below[most + 1] - below[high + 1]])
    beyond = np.array([below[least], 1 - below[most + 1]])
    is_evident = beyond >= np.maximum(_MIN_EXCLUDED, EVIDENCE_ROWS / sizes)
    has_low, has_high = (sizes >= 2 * EVIDENCE_ROWS) & (edges <= reach) & is_evident
    if not (has_low | has_high).any():
        return None
    low = np.where(has_low, values[least], -np.inf)
    high = np.where(has_high, values[most], np.inf)
    return GroupRange(kind="range", columns=(y, x), keys=keys, low=low, high=high, sizes=sizes)
