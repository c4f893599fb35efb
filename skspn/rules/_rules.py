"""A table's rules together, and how drawn or estimated rows are made to keep them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from skspn._utils import Array, Versioned, subkeys, uniforms
from skspn.columns import Column
from skspn.rules._arithmetic import Difference
from skspn.rules._encoded_rows import EncodedRows
from skspn.rules._heaping import Heaping
from skspn.rules._redraw import Redraw
from skspn.rules._rule import Rule

_N_SWEEPS = 2  # through the rules and back, which carries a bound along a chain
_MAX_DRIFT = 0.2  # by which the share of a loose rule may change in new rows, and it still stand


@dataclass(frozen=True, eq=False)
class Rules(Versioned):
    """What was found, the columns that are drawn anew for it, and the order of all columns."""

    found: tuple[Rule, ...] = ()
    redraws: tuple[Redraw, ...] = ()
    order: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.found)

    def table(self, columns: Sequence[Column]) -> pd.DataFrame:
        """Return a row for each rule."""
        encoded = EncodedRows(columns, np.empty((0, len(columns))))
        rows = [
            (rule.kind, tuple(columns[j].name for j in rule.columns), rule.describe(encoded))
            for rule in self.found
        ]
        table = pd.DataFrame(rows, columns=["kind", "columns", "description"])
        return table.assign(share=np.array([rule.share for rule in self.found], float))

    def counts(self, encoded: EncodedRows, weights: Array) -> Array:
        """Return `Rule.count` of each rule, of shape (n_rules, 2)."""
        return np.array([rule.count(encoded, weights) for rule in self.found]).reshape(-1, 2)

    def surviving(self, counts: Array, n_old: float) -> Rules:
        """Return the rules that still stand after rows with these `counts` have joined `n_old`."""
        found = []
        for rule, (kept, total) in zip(self.found, counts):
            share = (rule.share * n_old + kept) / (n_old + total) if total else rule.share
            new = replace(rule, share=float(share))
            if new.is_strict if rule.is_strict else abs(share - rule.share) <= _MAX_DRIFT:
                found.append(new if new.is_strict == rule.is_strict else rule)
        standing = {rule.columns for rule in found}
        fallen = {rule.columns[0] for rule in self.found if rule.columns not in standing}
        redraws = tuple(redraw for redraw in self.redraws if redraw.column not in fallen)
        return Rules(tuple(found), redraws, self.order)

    def keep(self, encoded: EncodedRows, is_free: Array, keys: Array | None) -> None:
        """Change free cells until the rules hold: as draws with these keys, or else the least."""
        is_given = ~is_free
        is_free = is_free.copy()
        for redraw in reversed(self.redraws):
            has_free_input = is_free[:, redraw.inputs].any(axis=1)
            rows = np.flatnonzero(~is_free[:, redraw.column] & has_free_input)
            if len(rows) and keys is not None:
                is_set = ~is_free
                redraw.solve(encoded, rows, subkeys(keys[rows], redraw.column), is_free)
                for j in set(redraw.inputs) & set(self._linked):
                    solved = np.flatnonzero(~is_free[:, j] & ~is_set[:, j])
                    self._leave_room(encoded, j, solved, is_set, reflect=True)
        is_settled = ~is_free
        is_tied = is_given[:, self._linked].any(axis=1)
        for j in self.order:
            rows = np.flatnonzero(is_free[:, j])
            is_settled[:, j] = True
            if not len(rows):
                continue
            column_keys = None if keys is None else subkeys(keys, j)
            if column_keys is None:
                if j in self._terms:  # a mean has more digits than the sum could show
                    encoded.write(j, rows, encoded[j][rows])
            elif j in self._redraw_of:
                self._redraw_of[j].draw(encoded, rows, column_keys[rows])
            elif j in self._heaping_of:
                self._heaping_of[j].draw(encoded, rows, column_keys[rows])
            if j in self._linked:
                has_more = ~is_settled[:, self._linked].all(axis=1)
                early = np.flatnonzero(is_tied & is_free[:, j] & has_more)
                self._leave_room(encoded, j, early, is_settled, reflect=keys is not None)
            self._repair(encoded, j, rows, is_settled, keys)

    def _repair(
        self, encoded: EncodedRows, j: int, rows: Array, is_set: Array, keys: Array | None
    ) -> None:
        """Mend cells twice: a draw may cross another bound, and the least move crosses none."""
        for is_drawn in keys is not None, False:
            is_mended = np.zeros(len(encoded), bool)
            for i, rule in enumerate(self._strict_of.get(j, ()) if len(rows) else ()):
                is_ready = np.array(is_set[:, rule.columns].all(axis=1)) & self.binds(rule, keys)
                ready = rows[is_ready[rows]]
                if len(ready) and len(broken := ready[self._breaks(rule, encoded)[ready]]):
                    u = None if keys is None else uniforms(subkeys(keys[broken], j), 2 + i)
                    rule.repair(encoded, j, broken, u if is_drawn else None)
                    is_mended[broken] = True
            rows = np.flatnonzero(is_mended)

    def binds(self, rule: Rule, keys: Array | None) -> Array | bool:
        """Mark the draws that must keep a rule. The others break it as often as real rows do."""
        if keys is None or not rule.has_exceptions:
            return True
        return uniforms(keys, self.found.index(rule)) * rule.blur >= 1 - rule.share

    def calibrated(self, drawn: EncodedRows) -> Rules:
        """Return the rules with the `blur` of each, as a circuit's rows show it. They change."""
        found = [replace(r, blur=0.0) if r.has_exceptions else r for r in self.found]
        keys = subkeys(np.arange(len(drawn), dtype=np.uint64), 0)
        replace(self, found=tuple(found)).keep(drawn, ~np.isnan(drawn.rows), keys)
        for i in np.flatnonzero([rule.has_exceptions for rule in found]):
            n_broken = max(int(self._breaks(found[i], drawn).sum()), 1)
            found[i] = replace(found[i], blur=n_broken / len(drawn))
        return replace(self, found=tuple(found))

    def n_broken(self, encoded: EncodedRows, is_free: Array, keys: Array | None = None) -> Array:
        """Count in each row the strict rules that it breaks, and that it has a free cell for."""
        total = np.zeros(len(encoded), int)
        for rule in (rule for rule in self.found if rule.is_strict):
            is_bound = is_free[:, rule.columns].any(axis=1) & self.binds(rule, keys)
            total += self._breaks(rule, encoded) & is_bound
        return total

    def _leave_room(
        self, encoded: EncodedRows, j: int, rows: Array, is_set: Array, reflect: bool
    ) -> None:
        """Confine cells so that sums and orders can hold, with unset cells in their usual range."""
        if not len(rows):
            return
        bounds = {}
        for k in self._linked:
            usual = encoded.quantities(
                k, np.array(getattr(encoded.columns[k], "extremes", (0.0, 1.0)))
            )
            bounds[k] = np.where(is_set[rows, k] & (k != j), encoded[k][rows], usual[:, None])
        for rule in [*self._linear, *reversed(self._linear)] * _N_SWEEPS:
            factors = np.array([1, *np.negative(rule.formula.factors)])[:, None, None]
            terms = np.sort(factors * [bounds[k] for k in rule.columns], axis=1)
            others = (terms.sum(axis=0) - terms)[:, ::-1]
            ends = np.sort(([[rule.low], [rule.high]] - others) / factors, axis=1)
            for k, (low, high) in zip(rule.columns, ends):
                bounds[k] = np.array([np.fmax(bounds[k][0], low), np.fmin(bounds[k][1], high)])
        low, high = bounds[j]
        fits = low <= high
        encoded.confine(j, rows[fits], low[fits], high[fits], reflect)

    @staticmethod
    def _breaks(rule: Rule, encoded: EncodedRows) -> Array:
        return ~rule.holds(encoded) & ~np.isnan(encoded.rows[:, rule.columns]).any(axis=1)

    @cached_property
    def _redraw_of(self) -> dict[int, Redraw]:
        return {redraw.column: redraw for redraw in self.redraws}

    @cached_property
    def _heaping_of(self) -> dict[int, Heaping]:
        return {rule.columns[0]: rule for rule in self.found if isinstance(rule, Heaping)}

    @cached_property
    def formulas(self) -> list[Difference]:
        """The strict sums, products, differences and orders."""
        return [rule for rule in self.found if isinstance(rule, Difference) and rule.is_strict]

    @cached_property
    def _terms(self) -> set[int]:
        """The columns of the sums and products."""
        sums = (r for r in self.formulas if r.low == r.high or len(r.columns) > 2)
        return {j for rule in sums for j in rule.columns}

    @cached_property
    def _linear(self) -> list[Difference]:
        return [r for r in self.formulas if not r.formula.is_product and r.formula.codes is None]

    @cached_property
    def _linked(self) -> list[int]:
        return sorted({j for rule in self._linear for j in rule.columns})

    @cached_property
    def _strict_of(self) -> dict[int, list[Rule]]:
        """Each column's strict rules. The exact ones were found first, and have the last word."""
        found: dict[int, list[Rule]] = {}
        for rule in reversed(self.found):
            for j in rule.columns if rule.is_strict else ():
                found.setdefault(j, []).append(rule)
        return found


NO_RULES = Rules()
