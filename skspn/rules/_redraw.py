"""Draw a column anew from its relation to others, which a product of one-column leaves cannot hold.

A helper says how a row's value comes about: as which formula, with what remainder or ratio, or
as a value of its own. A decision tree sorts the training rows by the helper, and a new row takes
a helper from its leaf.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skspn._utils import Array, Versioned, subkeys, uniforms
from skspn._utils.constants import N_QUANTILES
from skspn.circuit import starts
from skspn.columns import LabelColumn, NumberColumn
from skspn.rules._arithmetic import Difference, spread, tolerance
from skspn.rules._calendar import HOUR, period_start
from skspn.rules._encoded_rows import EncodedRows
from skspn.rules._formula import Formula
from skspn.rules._heaping import Heaping, find_favourites
from skspn.rules._tree import DecisionTree, TreeLearner

# A helper's form: its own value, or else 2 * i for a remainder of formula i, 2 * i + 1 for a ratio.
_OWN = -1
_MIN_SAMPLES_LEAF = 15
_LONE_REACH = 0.05
_N_TRIES = 4  # for a value within the training range


@dataclass(frozen=True, eq=False)
class Redraw(Versioned):
    """How `column` follows from `formulas`, or from the start of its own day or week.

    Attributes
    ----------
    period : int
        The seconds of that day or week. There are then no formulas.
    start : ndarray of shape (n_nodes + 1,)
        Where each node's helpers begin. They are sorted by form and value.
    form, value : ndarray of shape (n_helpers,)
    reach : ndarray of shape (n_helpers,)
        A draw adds up to this much: the gap to a neighbour, or zero for a value that recurs.
    """

    column: int
    formulas: tuple[Formula, ...]
    period: int
    tree: DecisionTree
    start: Array
    form: Array
    value: Array
    reach: Array

    @property
    def inputs(self) -> list[int]:
        """The columns of the formulas."""
        return sorted({j for formula in self.formulas for j in formula.columns})

    def draw(self, encoded: EncodedRows, rows: Array, keys: Array) -> None:
        """Set the column in some rows."""
        j = self.column
        seen = encoded.columns[self.column].seen
        assert seen is not None
        if self.period:
            rows, keys = (a[~encoded.is_placeholder(j)[rows]] for a in (rows, keys))
        part = encoded.take(rows)
        leaf = self.tree.leaves(part.rows)
        bases = _bases(part, j, self.formulas, self.period)
        x = part.rows[:, j].copy()
        left = np.arange(len(rows))
        for attempt in range(_N_TRIES):
            form, value = self._helpers(leaf[left], subkeys(keys[left], attempt))
            base = bases[form // 2, left]
            with np.errstate(all="ignore"):
                y = np.select([form == _OWN, form % 2 == 0], [value, base + value], base * value)
            x[left] = _recorded(encoded, j, y, (form == _OWN) | (value != 0) & (not self.period))
            left = left[~seen.contains(x[left])]
        encoded.write_encoded(j, rows, x)

    def solve(self, encoded: EncodedRows, rows: Array, keys: Array, is_free: Array) -> None:
        """Where the column is given, set a free input in its stead, and mark that as not free."""
        form, value = self._helpers(self.tree.leaves(encoded.rows[rows]), keys)
        y = encoded[self.column][rows]
        with np.errstate(all="ignore"):
            wanted = np.where(form % 2 == 0, y - value, y / value)
        for i, formula in enumerate(self.formulas):
            is_left = form // 2 == i
            for j in formula.columns:
                is_solved = is_left & is_free[rows, j]
                encoded.write(
                    j,
                    rows[is_solved],
                    formula.solve(encoded.take(rows[is_solved]), j, wanted[is_solved]),
                )
                is_free[rows[is_solved], j] = False
                is_left = is_left & ~is_solved
                # What it was solved from must stay as well.
                is_free[np.ix_(rows[is_solved], formula.columns)] = False

    def _helpers(self, leaf: Array, keys: Array) -> tuple[Array, Array]:
        first = self.start[leaf]
        size = np.diff(self.start)[leaf]
        at = first + (uniforms(keys, 0) * size).astype(np.intp)
        return self.form[at], self.value[at] + uniforms(keys, 1) * self.reach[at]


def fit_redraw(
    learner: TreeLearner,
    j: int,
    rules: Sequence[Difference],
    period: int,
    heaping: Heaping | None,
    context: Sequence[int],
) -> Redraw | None:
    """Learn the helpers of column `j` under its rules, the tightest first, or within a period."""
    encoded = learner.encoded
    formulas = tuple(rule.formula for rule in rules)
    bases = _bases(encoded, j, formulas, period)
    column = encoded.columns[j]
    inputs = encoded.rows[:, [j, *(formulas[0].columns if formulas else ())]]
    rows = np.flatnonzero(~np.isnan(inputs).any(axis=1))
    rows = rows[~encoded.is_placeholder(j)[rows]] if period else rows
    if len(rows) < _MIN_SAMPLES_LEAF:
        return None
    y = encoded[j][rows]
    bases = bases[:, rows]
    step = encoded.step(j)

    # Exact helpers first. A favourite or a round number stands for itself.
    form = np.zeros(len(rows), np.int64)
    value = y - bases[0]
    is_exact = np.zeros(len(rows), bool)
    if formulas:
        x = encoded.rows[rows, j]
        is_exact |= isinstance(column, LabelColumn) or np.isin(x, find_favourites(x))
        is_exact |= heaping.is_chosen(encoded)[rows] if heaping else False
        form[is_exact] = _OWN
        value[is_exact] = y[is_exact]
    for i, rule in reversed(list(enumerate(rules))):
        offset = rule.low if rule.low == rule.high and not rule.formula.is_product else 0.0
        is_met = np.abs(y - bases[i] - offset) <= tolerance(encoded, j)
        form[is_met] = 2 * i
        value[is_met] = offset
        is_exact[is_met] = True

    with np.errstate(all="ignore"):
        loose = {0: y - bases[0]} | ({_OWN: y, 1: y / bases[0]} if formulas else {})
    whole = _tightest(loose, ~is_exact, bases[0], step)
    ranked = np.nan_to_num(loose[whole])
    is_own = is_exact & (form == _OWN)
    classes = -2 - form
    classes[~is_exact] = _quantile_bins(ranked[~is_exact], N_QUANTILES)
    classes[is_own] = N_QUANTILES + _quantile_bins(y[is_own], 4)
    tree = learner.grow(rows, classes, context, _MIN_SAMPLES_LEAF)

    leaf = tree.leaves(encoded.rows[rows])
    order = np.argsort(leaf, kind="stable")
    start = starts(np.bincount(leaf, minlength=len(tree)))
    for in_leaf in np.split(order, start[1:-1]) if len(loose) > 1 else ():
        if len(in_leaf := in_leaf[~is_exact[in_leaf]]):
            best = _tightest(loose, in_leaf, bases[0], step) if len(in_leaf) > 2 else _OWN
            form[in_leaf] = best
            value[in_leaf] = loose[best][in_leaf]
    order = np.lexsort([value, form, is_exact, leaf])
    form = form[order]
    value = value[order]
    reach = _reach(np.column_stack([leaf[order], is_exact[order], form]), value) * ~is_exact[order]
    # The gap may be a night. Between neighbouring points, rounding would only shift a rare value.
    reach *= np.abs(reach) <= HOUR if period else (form == 1) | (np.abs(reach) > 1.5 * step)
    return Redraw(j, formulas, period, tree, start, form, value, reach)


def _quantile_bins(x: Array, n_bins: int) -> Array:
    return np.searchsorted(np.quantile(x, np.arange(1, n_bins) / n_bins) if len(x) else [], x)


def _reach(kinds: Array, value: Array) -> Array:
    """Return the gap to the next helper of the same kind, or to the one before; zero for ties."""
    gaps = np.where((kinds[1:] == kinds[:-1]).all(axis=1), np.diff(value), np.nan)
    after = np.append(gaps, np.nan)
    before = np.append(np.nan, -gaps)
    # The ends reach inward, and one that stands alone toward zero, so that none is a plain copy.
    inward = np.where(np.isnan(before), -_LONE_REACH * value, before)
    reach = np.where(np.isnan(after), inward, after)
    return np.where((after == 0) | (before == 0), 0, reach)


def _bases(encoded: EncodedRows, j: int, formulas: Sequence[Formula], period: int) -> Array:
    if period:
        return period_start(encoded[j], period)[None]
    return np.array([formula(encoded) for formula in formulas])


def _tightest(helpers: dict[int, Array], rows: Array, base: Array, step: float) -> int:
    """Return the form whose helpers, as one value for all these rows, would miss the least."""

    def miss(form: int) -> float:
        values = helpers[form][rows]
        if not len(values) or not np.isfinite(values).all():
            return np.inf
        errors = np.abs(values - np.roll(values, 1))  # between rows, as a draw lends them
        return spread(errors * (base[rows] if form == 1 else 1), step)

    return min(helpers, key=miss)


def _recorded(encoded: EncodedRows, j: int, y: Array, is_loose: Array) -> Array:
    """Encode quantities. In a column whose values recur, the loose ones become such values."""
    x = encoded.encode(j, y, np.round)
    column = encoded.columns[j]
    if isinstance(column, NumberColumn) and column.observed_values:
        is_inside = (column.extremes[0] <= x) & (x <= column.extremes[1])
        x = np.where(is_loose & is_inside, column.observed_values.nearest(x), x)
    return x
