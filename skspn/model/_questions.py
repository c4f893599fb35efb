"""Questions about an event or one column. Each gets an answer for every row of the evidence."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from skspn._utils import Array
from skspn.circuit import require_possible
from skspn.columns import Column, LabelColumn, NumberColumn
from skspn.model._bins import bins_of
from skspn.model._evidence import Evidence
from skspn.model._groups import groups_of
from skspn.model._uncertainty import (
    Estimate,
    GroupEstimate,
    effective_rows,
    rows_behind,
    student,
    wilson,
)

_TAIL = 1e-6  # an interval for a quantile ends no further out

# Gives each row of the evidence a value, or that and the ends of its interval.
Answer: TypeAlias = Callable[[Evidence], list[Any]]


def probability(evidence: Evidence, event: Any, interval: Any = None, by: Any = None) -> Any:
    """Return the probability that all conditions of the dict `event` hold."""
    if not isinstance(event, Mapping):
        raise ValueError(f"event must be a dict from columns to conditions; got {event!r}.")
    asked = evidence.model.schema.encode_conditions(event, as_evidence=False)

    def answer(given: Evidence) -> list[Array]:
        both = dict(given.conditions)
        for j, allowed in asked.items():
            both[j] = both[j] & allowed if j in both else allowed
        require_possible(given.log_given)
        p = np.exp(np.minimum(given.log_probability(both) - given.log_given, 0))
        for j, allowed in asked.items():
            p *= np.isnan(given.rows[:, j]) | allowed.contains(given.rows[:, j])
        if interval is None:
            return [p]
        is_known = ~np.isnan(given.rows[:, list(asked)]).any(axis=1)
        return [
            p,
            *np.where(is_known, p, wilson(p, effective_rows(given, interval, asked), interval)),
        ]

    return _ask(evidence, answer, by, "probability")


def expectation(evidence: Evidence, key: Any, interval: Any = None, by: Any = None) -> Any:
    """Return a column's mean, in the user's units."""

    def answer(given: Evidence) -> list[Any]:
        given = _without_placeholders(given, key)
        column, mean = _moment(given, key, variance=False)
        found = [mean]
        if interval is not None:
            n_rows = effective_rows(given, interval, given.model.schema.positions([key]))
            reach = student(_moment(given, key, variance=True)[1], n_rows, interval)
            ends = column.bounds
            if isinstance(column, LabelColumn):
                ends = column.labels.min(), column.labels.max()
            found += list(np.clip([mean - reach, mean + reach], *ends))
        return [column.express(x) if isinstance(column, NumberColumn) else x for x in found]

    return _ask(evidence, answer, by, key)


def variance(evidence: Evidence, key: Any, by: Any = None) -> Any:
    """Return a column's variance; for times, in squared seconds."""

    def answer(given: Evidence) -> list[Array]:
        column, found = _moment(_without_placeholders(given, key), key, variance=True)
        return [found * column.spacing**2 if isinstance(column, NumberColumn) else found]

    return _ask(evidence, answer, by, key)


def quantile(evidence: Evidence, key: Any, q: Any, interval: Any = None, by: Any = None) -> Any:
    """Return a column's smallest value with at least a share `q` of the mass at or below it."""
    levels = np.asarray(q)
    numeric = levels.dtype.kind in "iuf" and levels.ndim < 2 and levels.size
    if not (numeric and ((levels > 0) & (levels < 1)).all()):
        raise ValueError(f"q must hold numbers strictly between 0 and 1; got {q!r}.")

    def answer(given: Evidence) -> list[Any]:
        column, marginal = given.marginal(key)
        wanted = [levels.reshape(1, -1).astype(float)]
        if isinstance(column, LabelColumn) and column.type != "ordinal" and not column.is_numeric:
            raise column.refuse('has labels without an order. Declare it "ordinal" to give it one.')
        if interval is not None:
            n_rows = effective_rows(given, interval, [marginal.column])[:, None]
            limits = np.minimum(_TAIL, wanted[0]), np.maximum(1 - _TAIL, wanted[0])
            wanted += list(np.clip(wilson(wanted[0], n_rows, interval), *limits))
        x = given.quantiles(marginal, np.hstack(np.broadcast_arrays(*wanted)))
        found = [column.express(part.ravel()) for part in np.hsplit(x, len(wanted))]
        return [np.asarray(part).reshape(len(x), -1) if levels.ndim else part for part in found]

    return _ask(evidence, answer, by, pd.Index(levels, name="q") if levels.ndim else key)


def support(evidence: Evidence, by: Any = None) -> Any:
    """Return the expected number of training rows that meet the evidence."""
    found = _ask(evidence, lambda given: [rows_behind(given, "support")[0]], by, "support")
    return found if by is None else found.fillna(0.0)


def distribution(evidence: Evidence, key: Any, by: Any = None) -> pd.Series | pd.DataFrame:
    """Return the probability of each label, integer or interval of a column, or of a list's."""
    if isinstance(key, list):
        if by is not None or evidence.table is not None:
            raise ValueError(
                "The distribution of several columns takes a dict as given, and no by."
            )
        names, groups = groups_of(evidence.model, key, "column")
        p = np.zeros(len(names))
        for numbers, batch in evidence.within(groups):
            p[numbers] = np.exp(batch.log_given - evidence.log_given)
        return pd.Series(p, names, name="probability")
    column, marginal = evidence.marginal(key)
    bins, names, shown = bins_of(column, marginal)
    names = names.rename(column.name)
    labels = np.arange(len(bins))

    def answer(given: Evidence) -> list[Array]:
        confined = marginal if given is evidence else given.marginal(key)[1]
        shares = confined.bin_probabilities(bins)
        return [
            given.summarise(confined, shares, lambda x: bins.locate(x)[:, None] == labels)[:, shown]
        ]

    p = _ask(evidence, answer, by, names)
    if evidence.table is not None:
        return pd.DataFrame(p, evidence.table.index, names)
    return pd.Series(p, names, name="probability") if by is None else p


def _ask(evidence: Evidence, answer: Answer, by: Any, name: Any) -> Any:
    """Return the answer for the evidence, or for each group within it under `name`."""
    if by is None:
        found = [evidence.shaped(values) for values in answer(evidence)]
    elif evidence.table is not None:
        raise ValueError(
            "by needs given to be a dict or None; a table already gets one answer a row."
        )
    else:
        index, groups = groups_of(evidence.model, by, "by")
        batches = [
            [
                pd.DataFrame(values, numbers, name)
                if values.ndim > 1
                else pd.Series(values, numbers, name=name)
                for values in answer(given)
            ]
            for numbers, given in evidence.within(groups)
        ]
        found = [
            pd.concat(parts).reindex(range(len(index))).set_axis(index) for parts in zip(*batches)
        ]
        if len(found) > 1:
            estimate = GroupEstimate(*found)
            estimate.support = support(evidence, by)
            return estimate
    return found[0] if len(found) == 1 else Estimate(*found)


def _without_placeholders(evidence: Evidence, key: Any) -> Evidence:
    """Confine a column to its real dates, unless the evidence asks for one such as 9999-12-31."""
    column = evidence.model.schema.columns[j := evidence.model.schema.position(key)]
    if not (isinstance(column, NumberColumn) and len(column.placeholders) and column.seen):
        return evidence
    real = column.seen[column.seen.lo < column.seen.hi]
    if j in evidence.conditions:
        real &= evidence.conditions[j]
    return replace(evidence, conditions={**evidence.conditions, j: real}) if len(real) else evidence


def _moment(evidence: Evidence, key: Any, variance: bool) -> tuple[Column, Array]:
    column, marginal = evidence.marginal(key)
    if not isinstance(column, LabelColumn):
        summary = marginal.variance if variance else marginal.mean
        return column, evidence.summarise(marginal, summary, lambda x: x * (not variance))
    if not column.is_numeric:
        raise column.refuse("holds labels, which have no mean or variance. See distribution.")
    values = column.labels.to_numpy(float)
    shares = marginal.bin_probabilities(bins_of(column, marginal)[0])

    def moment(weights: Array) -> Array:
        p = shares(weights)[:, : len(values)]
        p /= p.sum(axis=1, keepdims=True)
        mean = p @ values
        return (p * (values - mean[:, None]) ** 2).sum(axis=1) if variance else mean

    def known(codes: Array) -> Array:
        return np.append(values, np.nan)[codes.astype(np.intp)] * (not variance)

    return column, evidence.summarise(marginal, moment, known)
