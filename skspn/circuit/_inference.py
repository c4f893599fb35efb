"""Queries about whole rows: evidence, the most probable explanation, and samples.

Rows are float arrays of shape (n_rows, n_columns), with NaN in the missing cells.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce

import numpy as np

from skspn._utils import Array, uniforms
from skspn.circuit._circuit import Circuit
from skspn.circuit._component import LeafFlows
from skspn.circuit._interval_set import Conditions, IntervalSet
from skspn.circuit._layout import LEAST_ROOT, starts
from skspn.circuit._leaves import Leaves

_MAX_FACTORS = 16  # each is a vector over all nodes, so more are better served by one pass


class ImpossibleEvidenceError(ValueError):
    """A query was conditioned on something that has no density."""

    def __init__(self, row: int) -> None:
        super().__init__(row)
        self.row = row

    def __str__(self) -> str:
        return f"The observed cells of row {self.row} have zero density under the model."


@contextmanager
def naming_rows(positions: Sequence[int] | Array) -> Iterator[None]:
    """Report an impossible row by its position in a larger table."""
    try:
        yield
    except ImpossibleEvidenceError as error:
        raise ImpossibleEvidenceError(int(positions[error.row])) from None


def require_possible(log_evidence: Array, first_row: int = 0) -> None:
    """Refuse the first row whose evidence has no density."""
    impossible = np.flatnonzero(np.isneginf(log_evidence))
    if len(impossible):
        raise ImpossibleEvidenceError(first_row + int(impossible[0]))


def log_evidence(circuit: Circuit, rows: Array, conditions: Conditions | None = None) -> Array:
    """Return the log-density of each row's observed cells, the others being in `conditions`."""
    is_blank = conditions is not None and len(rows) == 1 and np.isnan(rows).all()
    if is_blank and not math.isnan(found := _log_event(circuit, conditions or {})):
        return np.array([found])
    return np.logaddexp.reduce(_log_terms(circuit, rows, conditions or {}))


def cell_log_densities(circuit: Circuit, rows: Array) -> Array:
    """Return ``log p(cell | rest of row)`` and below it ``log p(cell)``; NaN for a missing cell."""
    terms = [c.cell_terms(rows) + w for c, w in zip(circuit.components, circuit.log_weights)]
    with np.errstate(invalid="ignore"):
        whole, rest, alone = reduce(np.logaddexp, terms)
    require_possible(whole[:, 0])
    return np.where(np.isnan(rows), np.nan, [whole - rest, alone])


def posteriors(
    circuit: Circuit, rows: Array, conditions: Conditions, columns: Sequence[int]
) -> Iterator[tuple[slice, LeafFlows]]:
    """Yield each block of rows with the flows of `Circuit.leaves_of` the `columns`."""
    size = min(component.block_rows for component in circuit.components)
    for first in range(0, len(rows), size):
        part = slice(first, min(first + size, len(rows)))
        found = [c.posteriors(rows[part], conditions, columns) for c in circuit.components]
        log_densities, flows = zip(*found)
        shares = _shares(circuit.log_weights[:, None] + log_densities, first)
        yield part, partial(_mixed_flows, shares, flows)


def most_probable(circuit: Circuit, rows: Array) -> Array:
    """Complete the rows by max-product, which is exact if the circuit is selective."""
    log_peaks, modes = zip(*(component.most_probable(rows) for component in circuit.components))
    log_terms = circuit.log_weights[:, None] + log_peaks
    require_possible(log_terms.max(axis=0))
    best = np.array(modes)[log_terms.argmax(axis=0), np.arange(len(rows))]
    return np.where(np.isnan(rows), best, rows)


def sample_rows(
    circuit: Circuit,
    rows: Array,
    n_samples: int,
    rng: np.random.Generator | Array,
    conditions: Conditions | None = None,
    preferred: Conditions | None = None,
) -> Array:
    """Draw the missing cells of each row, or `n_samples` times those of a single row.

    Cells are drawn given that they lie in `conditions`. A leaf also keeps to its column's
    `preferred` values where it can; that does not change which leaves are chosen.
    `rng` may be a key for each draw, which then does not depend on the other rows.
    """
    conditions = conditions or {}
    preferred = preferred or {}
    keys = rng if isinstance(rng, np.ndarray) else rng.integers(2**64, size=n_samples, dtype="u8")

    def random(of_paths: Array, stream: int) -> Array:
        return (
            uniforms(of_paths, stream) if isinstance(rng, np.ndarray) else rng.random(len(of_paths))
        )

    drawn = np.array(np.broadcast_to(rows, (len(keys), rows.shape[1])))
    source = np.zeros(len(keys))
    for upto in np.cumsum(_shares(_log_terms(circuit, rows, conditions)), axis=0)[:-1]:
        source += upto <= uniforms(keys, 0)
    for k, component in enumerate(circuit.components):
        if not len(paths := np.flatnonzero(source == k)):
            continue
        given = rows if len(rows) == 1 else rows[paths]
        for j, leaf in enumerate(component.draw(given, keys[paths], conditions, preferred).T):
            is_missing = np.isnan(drawn[paths, j])
            groups = component.leaves_of(j) if is_missing.any() else []
            for group, first in zip(groups, starts([len(group) for group in groups])):
                if (is_here := is_missing & (first <= leaf) & (leaf < first + len(group))).any():
                    allowed = conditions.get(j, IntervalSet.everything(group.discrete))
                    q = random(keys[paths[is_here]], 1 + j)
                    values = _draw(group, leaf[is_here] - first, allowed, preferred.get(j), q)
                    drawn[paths[is_here], j] = values
    return drawn


def _log_event(circuit: Circuit, conditions: Conditions) -> float:
    """Return the log-density of a few conditions with no pass; NaN for many, or near underflow."""
    if not 0 < len(conditions) <= _MAX_FACTORS:
        return math.nan if conditions else 0.0
    by_condition = [
        circuit.condition_factors(j, c.lo.tobytes(), c.hi.tobytes(), c.discrete, c.density)
        for j, c in sorted(conditions.items())
    ]
    roots = []
    log_scales = circuit.log_weights.copy()
    for k, component in enumerate(circuit.components):
        scales, factors = zip(*(found[k] for found in by_condition))
        roots.append(component.evaluate(np.array([math.prod(factors)]))[0])
        log_scales[k] += sum(scales)
    # With no factor above one, what underflows is negligible beside a root that does not.
    if not (peak := float(log_scales.max())) > -np.inf:
        return math.nan
    root = np.exp(log_scales - peak) @ roots
    return math.log(root) + peak if root >= LEAST_ROOT else math.nan


def _log_terms(circuit: Circuit, rows: Array, conditions: Conditions) -> Array:
    """Return each component's term of each row's density, of shape (n_components, n_rows)."""
    log_densities = [component.log_evidence(rows, conditions) for component in circuit.components]
    return circuit.log_weights[:, None] + log_densities


def _shares(log_terms: Array, first_row: int = 0) -> Array:
    """Return the posterior probability of each component."""
    require_possible(log_totals := np.logaddexp.reduce(log_terms), first_row)
    return np.exp(log_terms - log_totals)


def _mixed_flows(shares: Array, flows: Sequence[LeafFlows], j: int) -> Array:
    return np.hstack([share[:, None] * of_column(j) for share, of_column in zip(shares, flows)])


def _draw(
    group: Leaves,
    leaf: Array,
    allowed: IntervalSet,
    preferred: IntervalSet | None,
    q: Array,
) -> Array:
    values = np.empty(len(leaf))
    able = np.zeros(len(leaf), bool)
    if preferred is not None:
        used, position = np.unique(leaf, return_inverse=True)
        able = np.isfinite(group[used].log_mass(allowed & preferred))[position]
        if able.any():
            values[able] = group.quantile(leaf[able], q[able], allowed & preferred)
    if not able.all():
        values[~able] = group.quantile(leaf[~able], q[~able], allowed)
    return values
