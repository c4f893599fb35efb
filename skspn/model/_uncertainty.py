"""How many rows stand behind an answer, and the interval that they leave for its true value.

An interval is the one that counting would give from that many rows: Wilson's for a probability,
Student's for a mean, and Woodruff's for a quantile. The number of rows is lowered for the model's
own measured error.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from skspn._utils import Array, check_real
from skspn.columns import NumberColumn
from skspn.model._evidence import Evidence
from skspn.model._table_model import TableModel

# What smoothing may leak into an impossible event, and how fast that fades away from the ends.
# Without it, 95% intervals hold as little as 80% of the time on tables with many such events.
_LEAK_ROWS, _LEAK_SHARE, _LEAK_POWER = 1.5, 0.005, 5


class Estimate(NamedTuple):
    """An answer, and the ends of an interval for the population's value."""

    value: Any
    low: Any
    high: Any


class GroupEstimate(Estimate):
    """The same for each group, with the `support` of each."""

    support: pd.Series

    def to_frame(self) -> pd.DataFrame:
        """Return a line for each group, or for each of its quantiles."""
        ends = (x.stack(future_stack=True) if x.ndim > 1 else x for x in self)
        lines = pd.concat(ends, axis=1, keys=self._fields)
        return lines.assign(support=self.support.to_numpy().repeat(len(lines) // len(self.support)))


def effective_rows(evidence: Evidence, level: Any, asked: Iterable[int]) -> Array:
    """Return how many rows counting would need to be as sure of the `asked` columns."""
    check_real("interval", level, 0, 1 - 1e-9, strict=True)
    evidence.model.weighting.require_unambiguous("An interval")
    model = evidence.model
    n_rows, share = rows_behind(evidence, "An interval")
    n_rows = n_rows * _observed_share(model, set(asked) - set(evidence.conditions))
    # A column's own distribution is right, even in a model that flattens effects.
    return n_rows / (1 + (1 - share) * n_rows * model.misfit)


def wilson(p: Array, n_rows: Array, level: float) -> tuple[Array, Array]:
    """Return the probabilities under which a share `p` of so many rows is just plausible."""
    z2 = stats.norm.ppf((1 + level) / 2) ** 2
    p, n_rows = np.broadcast_arrays(p, n_rows)
    # Smoothing gives a little to what never happens, so an answer near an end may be at that end.
    ends = np.array([-np.maximum(1 - 2 * p, 0), np.maximum(2 * p - 1, 0)]) ** _LEAK_POWER
    outer = np.clip(p + ends * (_LEAK_ROWS / np.maximum(n_rows, 1) + _LEAK_SHARE), 0, 1)
    reach = np.sqrt(z2 * (n_rows * outer * (1 - outer) + z2 / 4))
    low, high = (n_rows * outer + z2 / 2 + np.array([-reach[0], reach[1]])) / (n_rows + z2)
    return np.clip(low, 0, p), np.clip(high, p, 1)


def student(variance: Array, n_rows: Array, level: float) -> Array:
    """Return the half width of the interval for a mean. Less than a row counts as one."""
    n_rows = np.maximum(n_rows, 1)
    return stats.t.ppf((1 + level) / 2, n_rows) * np.sqrt(variance / n_rows)


def rows_behind(evidence: Evidence, wanted: str) -> tuple[Array, Array]:
    """Return the effective number of training rows that meet the evidence, and its probability."""
    model = evidence.model
    if model.pairs is None:
        raise ValueError(
            f"{wanted} needs counts of the training rows. This model has none, as it was made from "
            "a circuit or stored by an earlier release. Refit it: call fit on the rows again."
        )
    log_share = evidence.log_given.copy()
    is_given = ~np.isnan(evidence.rows)
    for j, column in enumerate(model.schema.columns):
        has_density = is_given[:, j] & (not column.discrete)
        if isinstance(column, NumberColumn):
            has_density &= ~np.isin(evidence.rows[:, j], column.atoms)
            has_density |= j in evidence.conditions and evidence.conditions[j].density
            # A real number stands for the rows within Silverman's bandwidth of it.
            width = 1.06 * column.scale * model.n_rows**-0.2
            log_share += has_density * np.log(2 * width)
    is_given[:, list(evidence.conditions)] = True
    missing = np.array([column.missing_share for column in model.schema.columns])
    share = np.exp(np.minimum(log_share, 0))
    n_rows = model.n_rows * share / model.importance(evidence.rows, evidence.conditions)
    return n_rows * np.where(is_given, 1 - missing, 1).prod(axis=1), share


def _observed_share(model: TableModel, columns: Iterable[int]) -> float:
    return math.prod(1 - model.schema.columns[j].missing_share for j in columns)
