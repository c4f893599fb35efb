"""Sums, equalities, orders and tight differences: rules about a column less a formula."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from skspn._utils import Array
from skspn._utils.constants import EVIDENCE_ROWS, RARE_SHARE
from skspn.columns import LabelColumn, TimeColumn
from skspn.rules._encoded_rows import EncodedRows
from skspn.rules._formula import Formula
from skspn.rules._null_space import linear_relations, loose_formulas
from skspn.rules._rule import STRICT_SHARE, Rule

# A formula is tight if it narrows a column by so many nats, which cells of a grid cannot follow.
# A further term, or a product in place of a sum, must earn some more.
_TIGHT_NATS, _TERM_NATS = 1.0, 0.3
_TOTAL_NATS = 1.0  # a total is better computed from its parts than a part from it
_BLURRED_NATS = 0.25  # where a circuit loses less, it knows more of the column than a tree would
_OVER_CHANCE = 4  # how many times more rows must be equal than chance would make so
_MIN_LABELS = 12  # a circuit resolves pairs of fewer
_MIN_CROSSED, _MAX_ORDERS = 0.01, 3  # the share of rows that chance would put out of order
_ORDER_SLACK = 0.004  # of the tolerance: an unrounded mean must not cross by half a step


@dataclass(frozen=True, eq=False, kw_only=True)
class Difference(Rule):
    """The first column less `formula`, or over it if that is a product, is from `low` to `high`."""

    formula: Formula
    low: float
    high: float

    @classmethod
    def of(cls, kind: str, y: int, formula: Formula, low: float = 0, high: float = 0) -> Difference:
        """Return the rule, with its share still to be measured."""
        columns = (y, *formula.columns)
        return cls(kind=kind, columns=columns, formula=formula, low=float(low), high=float(high))

    @property
    def is_strict(self) -> bool:
        return super().is_strict and self.kind != "ratio"  # which only older models have

    def holds(self, encoded: EncodedRows) -> Array:
        low, high = self._limits(self.formula(encoded))
        y = encoded[self.columns[0]]
        is_order = self.low < self.high and 0 in (self.low, self.high)
        slack = tolerance(encoded, self.columns[0]) * (_ORDER_SLACK if is_order else 1)
        return (low - slack <= y) & (y <= high + slack)

    def repair(self, encoded: EncodedRows, j: int, rows: Array, u: Array | None) -> None:
        part = encoded.take(rows)
        if j == self.columns[0]:
            ends = self._limits(self.formula(part))
        else:
            y = part[self.columns[0]]
            wanted = [
                y / end if self.formula.is_product else y - end for end in (self.low, self.high)
            ]
            ends = np.sort([self.formula.solve(part, j, value) for value in wanted], axis=0)
        if self.low == self.high:
            encoded.write(j, rows, ends[0])
        else:
            encoded.confine(j, rows, ends[0], ends[1], reflect=u is not None)

    def describe(self, encoded: EncodedRows) -> str:
        y = encoded.name(self.columns[0])
        formula = self.formula.describe(encoded)
        low, high = (
            encoded.show(self.columns[0], end, True)
            for end in np.nan_to_num([self.low, self.high], posinf=0)
        )
        if not self.formula.is_product and max(self.formula.factors) < 0:
            total = Formula(self.columns, (1, *map(abs, self.formula.factors))).describe(encoded)
            return f"{total} equals {low}" if low == high else f"{total} is from {low} to {high}"
        if self.kind == "order":
            return f"{y} is {'above' if self.low else 'at least'} {formula}"
        if self.kind == "ratio":
            return f"{y} is from {self.low:.3g} to {self.high:.3g} times {formula}"
        if self.kind == "difference":
            return f"{y} exceeds {formula} by {low} to {high}"
        if self.low and self.kind != "product":
            return f"{y} equals {formula} plus {low}"
        return f"{y} equals {formula}"

    def is_blurred(self, real: EncodedRows, drawn: EncodedRows) -> bool:
        """Say whether drawn rows stray clearly further from the formula than real ones."""
        if self.kind == "sum" and self.is_strict:
            return False  # it is computed, and there is nothing to draw
        if self.low == self.high:
            return bool(self.holds(drawn).mean() < self.share - RARE_SHARE)
        spreads = []
        for encoded in real, drawn:
            residuals = _residuals(encoded, self.columns[0], self.formula)[1]
            spreads.append(spread(residuals, real.step(self.columns[0])) if len(residuals) else 0)
        return spreads[1] - spreads[0] > _BLURRED_NATS

    def _limits(self, base: Array) -> Array:
        ends = np.array([[self.low], [self.high]])
        with np.errstate(invalid="ignore"):
            return np.sort(base * ends, axis=0) if self.formula.is_product else base + ends


class Candidate(NamedTuple):
    """A rule that could define its first column, and the nats a row that it would save."""

    nats: float
    rule: Rule


def tolerance(encoded: EncodedRows, y: int) -> float:
    """Return how far a column may be from a formula that it equals, for the rounding of cells."""
    return 0.501 * encoded.step(y)


def spread(remainder: Array, step: float) -> float:
    """Return the mean log distance from zero: an entropy, up to a constant, that ties lower."""
    return float(np.log(np.abs(remainder) + step).mean())


def _residuals(encoded: EncodedRows, y: int, formula: Formula) -> tuple[Array, Array]:
    """Return a column's values, and what is left of them beside the formula's usual result."""
    base = formula(encoded)
    known = np.isfinite(base + encoded[y]) & ((base != 0) | (not formula.is_product))
    values = encoded[y][known]
    base = base[known]
    if not len(values):
        return values, values
    if formula.is_product:
        return values, values - base * np.median(values / base)
    return values, values - (base + np.median(values - base))


def linear_rules(
    sample: EncodedRows, encoded: EncodedRows, weights: Array, among: list[int]
) -> list[Candidate]:
    """Return the linear rules, which outrank all others. `sample` has rows without weights."""
    found = {(y, f.columns, f.factors): (y, f) for y, f in linear_relations(sample, among)}
    return [
        Candidate(np.inf, _stated(*one, encoded, weights, STRICT_SHARE)) for one in found.values()
    ]


def tight_formulas(
    screen: EncodedRows, encoded: EncodedRows, weights: Array, numbers: list[int]
) -> Iterator[Candidate]:
    """Yield each column's tightest formulas. `screen` has a few of the rows, without weights."""
    found: dict[int, list[tuple[float, float, Formula]]] = defaultdict(list)
    for y, formula in loose_formulas(screen, numbers):
        values, residuals = _residuals(screen, y, formula)
        step = screen.step(y)
        if len(values) < 2 * EVIDENCE_ROWS:
            continue
        nats = spread(values - np.median(values), step) - spread(residuals, step)
        price = _TERM_NATS * (len(formula.columns) - 1 + formula.is_product)
        exact = float(np.mean(np.abs(residuals) <= step / 2))
        exact *= exact >= STRICT_SHARE
        if nats >= _TIGHT_NATS + price * (not exact):
            is_total = bool(exact) and min(formula.factors) > 0
            found[y].append((exact, nats - price + _TOTAL_NATS * is_total, formula))
    for y, formulas in found.items():
        formulas.sort(key=lambda one: one[:2], reverse=True)
        for _, nats, formula in formulas[:_MAX_ORDERS]:
            rule = _stated(y, formula, encoded, weights, 0.5)
            if rule.share >= 0.5:
                yield Candidate(nats, rule)


def _stated(
    y: int, formula: Formula, encoded: EncodedRows, weights: Array, least: float
) -> Difference:
    """Return the exact rule, or for a sum that fewer than `least` of the rows keep, its range."""
    if formula.is_product:
        return Difference.of("product", y, formula, 1, 1).measured(encoded, weights)
    remainder = encoded[y] - formula(encoded)
    known = np.isfinite(remainder)
    ends = np.quantile(remainder[known], [0, 0.5, 1], weights=weights[known], method="inverted_cdf")
    low, usual, high = np.round(ends / encoded.step(y), 3) * encoded.step(y)
    kind = "sum" if formula.factors != (1,) or usual else "equality"
    exact = Difference.of(kind, y, formula, usual, usual).measured(encoded, weights)
    if exact.share >= least:
        return exact
    return Difference.of("difference", y, formula, low, high).measured(encoded, weights)


def equalities(
    screen: EncodedRows, encoded: EncodedRows, weights: Array, numbers: list[int]
) -> Iterator[Candidate]:
    """Yield pairs of columns that are equal far more often than their nearness explains."""
    labels = [
        j
        for j, c in enumerate(encoded.columns)
        if isinstance(c, LabelColumn) and len(c.labels) >= _MIN_LABELS
    ]
    for among in numbers, labels:
        values = np.array([_comparable(screen, j) for j in among]).reshape(len(among), len(screen))
        for k, y in enumerate(among):
            distinct, counts = np.unique(values[k][~np.isnan(values[k])], return_counts=True)
            if len(distinct) < _MIN_LABELS:
                continue
            # The commonest value, such as zero, is equal for a reason of its own.
            uncommon = np.where(values[k] == distinct[counts.argmax()], np.nan, values[k])
            n_equal = (values == uncommon).sum(axis=1)
            step = screen.step(y)
            for i in np.flatnonzero(n_equal >= max(EVIDENCE_ROWS, RARE_SHARE * counts.sum())):
                near = (np.abs(np.abs(values[i] - uncommon) - step) < step / 2).sum() / 2
                chance = np.isin(values[i], uncommon).mean() * (counts**2).sum() / counts.sum()
                chance = min(chance, _shuffled(values[i], uncommon))
                if i != k and n_equal[i] >= _OVER_CHANCE * max(near, chance):
                    formula = Formula((among[i],), codes=_translation(encoded, among[i], y))
                    rule = Difference.of("equality", y, formula).measured(encoded, weights)
                    # Of two columns, the one with more small values is the one that is part paid.
                    is_less = np.mean(uncommon < values[i]) > np.mean(uncommon > values[i])
                    yield Candidate(rule.share * np.log(len(distinct)) / 2 + 0.1 * is_less, rule)


def _shuffled(one: Array, other: Array) -> float:
    """Return how many rows would be equal if the columns were independent."""
    ordered = np.sort(other[~np.isnan(other)])
    n_met = np.searchsorted(ordered, one, "right") - np.searchsorted(ordered, one)
    return float(n_met.sum() / len(one))


def _comparable(encoded: EncodedRows, j: int) -> Array:
    """Return a column's quantities, or for labels numbers that are equal where the labels are."""
    column = encoded.columns[j]
    if not isinstance(column, LabelColumn):
        return encoded[j]
    text = column.decode(encoded[j]).astype(str).to_numpy(object)
    return np.where(np.isnan(encoded[j]), np.nan, pd.util.hash_array(text) >> np.uint64(12))


def _translation(encoded: EncodedRows, x: int, y: int) -> Array | None:
    source = encoded.columns[x]
    target = encoded.columns[y]
    if not (isinstance(source, LabelColumn) and isinstance(target, LabelColumn)):
        return None
    codes = target.labels.get_indexer(source.labels)
    return np.where(codes < 0, np.nan, codes)


def orders(
    screen: EncodedRows, encoded: EncodedRows, weights: Array, numbers: list[int]
) -> Iterator[Difference]:
    """Yield pairs of columns of which one is never below the other, though their ranges overlap."""
    values = screen.matrix(numbers)
    is_time = np.array([isinstance(encoded.columns[j], TimeColumn) for j in numbers], bool)
    is_below = np.zeros((len(numbers),) * 2, bool)
    crossed = np.zeros(is_below.shape)
    for k, upper in enumerate(values):
        n_broken = (upper < values).sum(axis=1)
        is_nearly_kept = n_broken <= (1 - STRICT_SHARE) * len(upper)
        for i in np.flatnonzero(is_nearly_kept & (is_time == is_time[k])):
            both = ~np.isnan(upper + values[i])
            n_below = np.searchsorted(np.sort(upper[both]), values[i, both])
            by_chance = n_below.sum() / max(both.sum(), 1)
            least = max(EVIDENCE_ROWS * (1 + n_broken[i]), _MIN_CROSSED * both.sum())
            is_below[k, i] = i != k and by_chance >= least
            crossed[k, i] = by_chance
    strictly = (is_below & ~is_below.T).astype(np.float32)
    direct = (strictly > 0) & (strictly @ strictly == 0)  # the others follow from these
    for k, y in enumerate(numbers):
        found = np.flatnonzero(direct[k])
        for i in found[np.argsort(-crossed[k, found], kind="stable")[:_MAX_ORDERS]]:
            x = numbers[i]
            rule = Difference.of("order", y, Formula((x,)), 0, np.inf).measured(encoded, weights)
            above = replace(rule, low=encoded.step(y)).measured(encoded, weights)
            is_coarser = encoded.step(y) >= encoded.step(x) and encoded.columns[y].discrete
            if rule.is_strict:
                yield above if is_coarser and above.share == rule.share else rule
