"""Whole rows from partial ones: samples and imputations."""

from dataclasses import replace
from typing import Any

import numpy as np

from skspn._utils import Array, Seed, as_generator, check_option, row_keys, subkeys, uniforms
from skspn._utils.constants import ROUNDING, SMALL_SAMPLE
from skspn._utils.limits import require_drawable
from skspn.circuit import Marginal, most_probable, naming_rows, posteriors, sample_rows
from skspn.columns import LabelColumn, Table
from skspn.model._dummies import choose_dummies
from skspn.model._evidence import Evidence
from skspn.model._table_model import TableModel
from skspn.rules import EncodedRows

STRATEGIES = ("auto", "mpe", "median", "sample")
_SAMPLE_ROWS = 8192  # in a chunk; fixed, as each chunk has its own seed
_BATCH_ROWS = 8 * _SAMPLE_ROWS
_N_ATTEMPTS = 12  # for a row that is rejected or cannot keep its rules; the best is kept
_RULES_STREAM = 2**32  # beyond those of the circuit's draws
_BALANCE_STREAM = 2**33


def draw_rows(
    evidence: Evidence,
    n_samples: int,
    rng: np.random.Generator,
    realistic: bool,
    missing: bool = False,
) -> Any:
    """Return `n_samples` rows given a dict or one row, or one for each row of a table."""
    schema, table = evidence.model.schema, evidence.table
    require_drawable(n_samples, len(schema.names))
    if table is None:
        # In batches, as encoded rows take several times the memory of the user's dtypes.
        sizes = np.diff([*range(0, n_samples, _BATCH_ROWS), n_samples]).tolist()
        schema = schema.knowing(evidence.asked or {})
        return schema.decode_batches(_batch(evidence, n, rng, realistic, missing) for n in sizes)
    if len(table) == 1:
        table = table[np.zeros(n_samples, np.intp)]
        evidence = replace(evidence, rows=np.repeat(evidence.rows, n_samples, axis=0))
    elif n_samples not in (1, len(table)):
        raise ValueError(
            f"n_samples is {n_samples} but given has {len(table)} rows. A table gets one draw "
            "a row; repeat its rows for more."
        )
    rows, keys = _batch(evidence, len(table), rng, realistic, missing)
    return schema.complete(table, evidence.positions, rows, keys)


def _batch(
    evidence: Evidence, n: int, rng: np.random.Generator, realistic: bool, missing: bool
) -> tuple[Array, dict[int, Array]]:
    """Return encoded rows, and the keys of the identifiers that are to be made up."""
    rows = draw_encoded(evidence, n, rng, realistic)
    guard = evidence.model.schema.guard
    if realistic:
        draws = rng.integers(2**64, size=n, dtype=np.uint64)
        guard.release(rows, np.isnan(evidence.rows), evidence.conditions, draws, _implied(evidence))
    made_up = [j for j in guard.made_up if realistic and j not in evidence.conditions]
    keys = {j: rng.integers(2**64, size=n, dtype=np.uint64) for j in made_up}
    if missing:
        _blank(evidence, rows, rng.integers(2**64, size=n, dtype=np.uint64))
    return rows, keys


def _implied(evidence: Evidence) -> set[int]:
    """Return the columns that rules tie to given ones, as a total is to a given term."""
    tied = {*evidence.conditions, *np.flatnonzero(~np.isnan(evidence.rows).all(axis=0)).tolist()}
    links = [set(rule.columns) for rule in evidence.model.rules.found]
    while reached := [link for link in links if link & tied and link - tied]:
        tied = tied.union(*reached)
    return tied


def impute(
    model: TableModel,
    table: Table,
    strategy: str,
    seed: Seed,
    n_jobs: int | None = None,
    places: Array | None = None,
) -> Any:
    """Return a copy of the user's table with its missing cells filled.

    In a part of a larger table, `places` keeps equal rows from drawing as in the other parts.
    """
    check_option("strategy", strategy, STRATEGIES)
    rows, _ = model.schema.encode(table)
    missing = np.isnan(rows)
    holed = np.flatnonzero(missing.any(axis=1))
    evidence = Evidence(model, rows[holed], {}, n_jobs)
    keyed = rows if places is None else np.column_stack([rows, places])
    keys = model.schema.identifier_keys(keyed)
    with naming_rows(holed):
        if strategy == "sample":
            draws = row_keys(keyed[holed], as_generator(seed))
            rows[holed] = draw_encoded(evidence, len(holed), draws, realistic=True)
        else:
            dummies = evidence.rows.copy()
            choose_dummies(model, dummies, missing[holed], keys=None)
            estimates = np.where(np.isnan(dummies), _estimate(evidence, strategy), dummies)
            encoded = EncodedRows(model.schema.columns, estimates)
            model.rules.keep(encoded, missing[holed], keys=None)
            rows[holed] = encoded.rows
    return table.filled(model.schema.fills(rows, missing, keys))


def trial_rows(model: TableModel) -> EncodedRows:
    """Return rows of the circuit, always the same, to hold against the training rows."""
    nothing = Evidence.read(model.guarded, None, n_jobs=None)
    rows = _from_circuit(nothing, SMALL_SAMPLE, np.random.default_rng(0), realistic=True)
    return EncodedRows(model.schema.columns, rows)


def draw_encoded(
    evidence: Evidence, n: int, rng: np.random.Generator | Array, realistic: bool
) -> Array:
    """Complete each of `n` rows, or one row `n` times. `rng` may be a key for each."""
    model = evidence.model
    if not (realistic and (model.rules or evidence.balance)):
        return _from_circuit(evidence, n, rng, realistic)
    keys = rng if isinstance(rng, np.ndarray) else rng.integers(2**64, size=n, dtype=np.uint64)
    best = np.empty((n, evidence.rows.shape[1]))
    least = np.full(n, np.inf)
    left = np.arange(n)
    for attempt in range(_N_ATTEMPTS):
        pending = (
            evidence if len(evidence.rows) == 1 else replace(evidence, rows=evidence.rows[left])
        )
        with naming_rows(left):
            rows, faults = _attempt(pending, subkeys(keys[left], attempt), bool(attempt % 2))
        if evidence.balance:
            luck = uniforms(keys[left], _BALANCE_STREAM + attempt)
            # As a fault, a rejection counts for less than any other.
            faults = faults + ROUNDING * (luck > evidence.balance.chances(rows))
        is_better = faults < least[left]
        best[left[is_better]] = rows[is_better]
        least[left[is_better]] = faults[is_better]
        if not len(left := left[faults > 0]):
            break
    return best


def _attempt(evidence: Evidence, keys: Array, pin: bool) -> tuple[Array, Array]:
    """Draw rows and make them keep the rules; return them, and how far each falls short.

    The rules may move a cell within its condition unless `pin` holds it where it was drawn.
    """
    model, conditions = evidence.model, evidence.conditions
    drawn = _from_circuit(evidence, len(keys), keys, realistic=True)
    is_open = np.isnan(evidence.rows) & ~np.isnan(drawn)
    is_free = is_open.copy()
    for j, allowed in conditions.items():
        is_open[:, j] &= len(allowed) > 1 or allowed.lo[0] < allowed.hi[0]
        is_free[:, j] &= is_open[:, j] & (not pin)
    encoded = EncodedRows(model.schema.columns, drawn.copy())
    rule_keys = subkeys(keys, _RULES_STREAM)
    choose_dummies(model, encoded.rows, is_free, rule_keys)
    model.rules.keep(encoded, is_free, rule_keys)
    n_unfamiliar = np.zeros(len(keys))
    for j in np.flatnonzero((encoded.rows != drawn).any(axis=0) & is_open.any(axis=0)).tolist():
        x = encoded.rows[:, j]
        if j in conditions:
            outside = np.flatnonzero(~conditions[j].contains(x))
            encoded.write_encoded(j, outside, drawn[outside, j])
        else:
            n_unfamiliar += is_open[:, j] & ~model.schema.seen[j].contains(x)
        n_unfamiliar += is_open[:, j] & model.schema.guard.withholds(j, x, conditions.get(j))
    # Where a row cannot have both, a rule counts for more than the training range.
    n_broken = model.rules.n_broken(encoded, is_open, rule_keys)
    return encoded.rows, n_broken + n_unfamiliar / (1 + drawn.shape[1])


def _from_circuit(
    evidence: Evidence, n: int, rng: np.random.Generator | Array, realistic: bool
) -> Array:
    model, rows, conditions = evidence.model, evidence.rows, evidence.conditions
    seed = 0 if isinstance(rng, np.ndarray) else int(rng.integers(2**63))
    preferred = model.schema.seen | model.schema.guard.preferred(conditions) if realistic else {}
    drawn = np.empty((n, rows.shape[1]))

    def draw(part: slice) -> None:
        given = rows if len(rows) == 1 else rows[part]
        size = part.stop - part.start
        source = (
            rng[part] if isinstance(rng, np.ndarray) else np.random.default_rng([seed, part.start])
        )
        drawn[part] = sample_rows(model.circuit, given, size, source, conditions, preferred)

    model.for_chunks(draw, n, evidence.n_jobs, _SAMPLE_ROWS)
    for j, column in enumerate(model.schema.columns):
        drawn[:, j] = column.rounded(drawn[:, j], conditions.get(j), realistic)
        if column.is_empty and j not in conditions:
            drawn[:, j] = np.nan
    if realistic:
        keys = rng if isinstance(rng, np.ndarray) else rng.integers(2**64, size=n, dtype=np.uint64)
        model.schema.guard.protect(drawn, np.isnan(rows), conditions, keys)
    return np.where(np.isnan(rows), drawn, rows)


def _blank(evidence: Evidence, rows: Array, keys: Array) -> None:
    """Empty some drawn cells. Where the fit kept no pattern, a column's blanks fall at random."""
    model = evidence.model
    patterns = {pattern.column: pattern for pattern in model.missingness or ()}
    for j in [*patterns, *(j for j in range(rows.shape[1]) if j not in patterns)]:
        share = np.nan_to_num(model.schema.columns[j].missing_share)
        if share and j not in evidence.conditions:
            chance = patterns[j].chances(rows, share) if j in patterns else share
            rows[np.isnan(evidence.rows[:, j]) & (uniforms(keys, j) < chance), j] = np.nan


def _estimate(evidence: Evidence, strategy: str) -> Array:
    model, rows = evidence.model, evidence.rows
    circuit = model.circuit
    filled = rows.copy()
    holed = np.flatnonzero(np.isnan(rows).any(axis=0)).tolist()
    marginals = [Marginal(circuit, j, {}) for j in holed]

    def summary(marginal: Marginal, weights: Array) -> Array:
        column = model.schema.columns[marginal.column]
        if column.has_far_dates or (strategy == "median" and column.type != "categorical"):
            return marginal.quantiles(weights, np.array([0.5]))[:, 0]
        is_label = isinstance(column, LabelColumn)
        return marginal.mode(weights) if is_label else marginal.mean(weights)

    def fill(part: slice) -> None:
        if strategy == "mpe":
            filled[part] = most_probable(circuit, rows[part])
            return
        for block, flows in posteriors(circuit, rows[part], {}, holed):
            for marginal in marginals:
                cells = filled[part][block, marginal.column]
                if (holes := np.isnan(cells)).any():
                    cells[holes] = summary(marginal, flows(marginal.column)[holes])

    model.for_chunks(fill, len(rows), evidence.n_jobs)
    for j in holed:
        holes = np.isnan(rows[:, j])
        filled[holes, j] = model.schema.columns[j].settled(filled[holes, j])
    return filled
