"""The difference between two groups, adjusted by augmented inverse-probability weighting.

The members that lack a row give its chance of each group, and its expected outcome in each. A
regression of their errors, weighted by the inverse chances, is the doubly robust correction.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import isotonic_regression
from scipy.special import softmax

from skspn._utils import Array, Weighting, check_real
from skspn._utils.constants import EVIDENCE_ROWS, RARE_SHARE
from skspn.circuit import Conditions
from skspn.columns import (
    LargeIntegerColumn,
    NumberColumn,
    Schema,
    Slices,
    Table,
    TimeColumn,
    as_floats,
)
from skspn.model._evidence import Evidence
from skspn.model._questions import expectation, probability
from skspn.model._table_model import TableModel
from skspn.model._uncertainty import Estimate

# A group is scarce where it has so little of its usual share. It may be scarce among so many of the
# rows, or among those that would hold so few of its cases that chance could explain it.
_SCARCE, _MAX_SCARCE_SHARE = 0.05, 0.1
_MAX_INVERSE = 1 / 3  # times the root of a group's cases: a smaller chance is mostly noise
_MAX_SCALES = 4  # an outlying number must not rule the regression


def contrast(
    model: TableModel,
    parts: Slices,
    weighting: Weighting,
    outcome: Any,
    between: Any,
    adjust: Any,
    interval: Any,
) -> Estimate:
    """Return the first group's mean less the second's, over the rows that are in either."""
    check_real("interval", interval, 0, 1 - 1e-9, strict=True)
    weighting.require_unambiguous("An interval")
    schema, rows = model.schema, model.schema.encode(parts.table)[0]
    groups = _read_groups(schema, between)
    y = _read_outcome(schema, parts.table, rows, outcome)
    is_event = isinstance(outcome, Mapping)
    named = [*groups[0], *schema.positions(list(outcome) if is_event else [outcome])]
    adjusting = [j for j in range(rows.shape[1]) if j not in named]
    adjusting = adjusting if adjust is None else schema.positions(adjust)
    if (times_named := np.bincount(named + adjusting)).max() > 1:
        column = schema.columns[int(times_named.argmax())]
        raise column.refuse("may be named only once among outcome, between and adjust.")
    is_in = np.array([_meets(rows, group) for group in groups]) & ~np.isnan(y)
    weights = weighting.scaled(parts.weights)
    cases = weights / weighting.importance(weights)
    if is_in.all(axis=0).any() or (n_cases := is_in @ cases).min() < 2:
        raise ValueError(
            "between must give two groups that share no row, each with at least two rows of X "
            f"that have the outcome; {between!r} gives {is_in[0].sum()} and {is_in[1].sum()} rows."
        )
    kept = np.flatnonzero(is_in.any(axis=0))
    rows = rows[kept]
    y = y[kept]
    is_in = is_in[:, kept]
    cases = cases[kept]
    weights = weights[kept] / weights[kept].sum()

    log_chances, means = np.zeros((2, 2, len(rows)))
    known = np.where(np.isin(np.arange(rows.shape[1]), adjusting), rows, np.nan)
    for judge, mine in model.judges(rows) if adjusting else []:
        for k, group in enumerate(groups):
            given = Evidence(judge, known[mine], group, parts.n_jobs, parts.table)
            log_chances[k, mine] = given.log_given
            means[k, mine] = (probability if is_event else expectation)(given, outcome)

    terms = _terms(schema, rows, adjusting, weights)
    sides = []
    for k, chances in enumerate(softmax(log_chances, axis=0)):
        usual = weights @ is_in[k]
        # The model may know nothing of how these rows came to their groups; a regression does.
        fitted, leverage = _ridge(terms, is_in[k], weights, 1, cases.sum())
        left_out = (fitted - leverage / cases * is_in[k]) / (1 - leverage / cases)
        shares = [_calibrated(guess, is_in[k], weights) for guess in (chances, left_out)]
        is_scarce = max(np.less(shares, _SCARCE * usual), key=weights.dot)
        if weights @ is_scarce > max(_MAX_SCARCE_SHARE, -np.expm1(-EVIDENCE_ROWS / n_cases[k])):
            raise ValueError(
                f"The groups hardly overlap: the {('first', 'second')[k]} is all but absent among "
                f"{weights @ is_scarce:.0%} of the rows, above all where "
                f"{_where(parts.table[kept], adjusting, is_scarce)}. Leave such rows out of X."
            )
        inverse = is_in[k] / np.maximum(chances, usual / (_MAX_INVERSE * np.sqrt(n_cases[k])))
        inverse /= weights @ inverse
        fitted, leverage = _ridge([*terms, means[k]], y - means[k], weights, inverse, n_cases[k])
        fitted += means[k]
        # A residual from a fit to its own case would be too small.
        sides.append([fitted, inverse * (y - fitted) / (1 - leverage / cases)])
    differences, corrections = np.subtract(sides[0], sides[1])
    value = weights @ differences
    variance = weights**2 / cases @ (differences - value + corrections) ** 2
    variance += is_event * np.sum(n_cases**-2.0)  # one case more, as a group may have had none
    reach = stats.t.ppf((1 + interval) / 2, n_cases.min() - 1) * np.sqrt(variance)
    return Estimate(float(value), float(value - reach), float(value + reach))


def _read_groups(schema: Schema, between: Any) -> list[Conditions]:
    pairs = between.values() if isinstance(between, Mapping) and between else [None]
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise ValueError(f"between must be a dict, {{column: (first, second)}}; got {between!r}.")
    return [schema.encode_conditions(dict(zip(between, side)), False) for side in zip(*pairs)]


def _read_outcome(schema: Schema, table: Table, rows: Array, outcome: Any) -> Array:
    if isinstance(outcome, Mapping) and outcome:
        event = schema.encode_conditions(outcome, as_evidence=False)
        return np.where(np.isnan(rows[:, list(event)]).any(axis=1), np.nan, _meets(rows, event))
    column = schema.columns[j := schema.position(outcome)]
    if isinstance(column, TimeColumn) or not getattr(column, "is_numeric", True):
        raise column.refuse("holds no numbers. Make the outcome an event: {column: condition}.")
    if isinstance(column, LargeIntegerColumn):
        raise column.refuse("holds integers too large for a mean's digits. Subtract an offset.")
    return as_floats(column.name, table.column(j))


def _meets(rows: Array, conditions: Conditions) -> Array:
    return np.all([allowed.contains(rows[:, j]) for j, allowed in conditions.items()], axis=0)


def _terms(schema: Schema, rows: Array, adjusting: list[int], weights: Array) -> list[Array]:
    """Return each number with a bend at its centre, and marks of holes and of common labels."""
    terms = []
    for j in adjusting:
        column = schema.columns[j]
        codes = np.nan_to_num(rows[:, j], nan=-1)
        if isinstance(column, NumberColumn):
            scaled = np.nan_to_num((rows[:, j] - column.centre) / column.scale)
            terms += [scaled.clip(-_MAX_SCALES, _MAX_SCALES), abs(scaled).clip(0, _MAX_SCALES)]
            codes = -1.0 * np.isnan(rows[:, j])
        shares = np.bincount(codes.astype(int) + 1, weights)
        is_common = (shares > RARE_SHARE) & (np.arange(len(shares)) != shares.argmax())
        terms += [codes + 1 == code for code in np.flatnonzero(is_common)]
    return terms


def _ridge(terms: list[Array], y: Array, weights: Array, inverse: Any, n_cases: float) -> Any:
    """Return the fitted values and the leverages, under a prior of one case for each term."""
    X = np.array(terms, float).reshape(-1, len(y))
    X -= (X @ weights)[:, None]
    scales = np.sqrt(X**2 @ weights)
    X = np.vstack([np.ones(len(y)), X / np.where(scales > 0, scales, 1)[:, None]])
    penalties = np.diag(np.r_[0, np.full(len(terms), len(terms) / n_cases)])
    weighted = X * weights * inverse
    solver = np.linalg.solve(weighted @ X.T + penalties, weighted)
    return solver @ y @ X, np.einsum("tr,tr->r", solver, X)


def _calibrated(chances: Array, is_in: Array, weights: Array) -> Array:
    """Keep the chances' order, and take their sizes from the rows."""
    level = np.unique(chances.round(9), return_inverse=True)[1]
    totals = np.bincount(level, weights)
    inside = np.bincount(level, weights * is_in)
    return isotonic_regression(inside / totals, weights=totals).x[level]


def _where(table: Table, adjusting: list[int], is_marked: Array) -> str:
    """Describe the marked rows by the range or the labels of the column that tells them best."""
    matches = {}
    for j in adjusting:
        values = table.column(j)
        if values.dtype.kind in "iufmM" and values[is_marked].nunique() > 1:
            ends = values[is_marked].quantile([0.02, 0.98], interpolation="nearest")
            text = " to ".join(f"{end:.6g}" if isinstance(end, float) else str(end) for end in ends)
            text = f"from {text}"
            is_inside = values.between(*ends)
        else:
            shares = pd.Series(is_marked).groupby(values.to_numpy(object), sort=False, dropna=False)
            labels = shares.mean().loc[lambda share: share >= share.max() / 2].index.tolist()
            text = " or ".join(map(repr, labels[:3])) + " and others" * (len(labels) > 3)
            is_inside = values.isin(labels)
        is_inside = is_inside.to_numpy(bool, na_value=False)
        matches[f"{table.names[j]!r} is {text}"] = (is_marked - is_marked.mean()) @ is_inside
    return max(matches, key=matches.__getitem__)
