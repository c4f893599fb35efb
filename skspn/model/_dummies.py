"""Groups of dummies, of which exactly one is set: the circuit says how likely each is."""

import numpy as np

from skspn._utils import Array, uniforms
from skspn.circuit import Marginal, posteriors
from skspn.columns import LabelColumn
from skspn.model._table_model import TableModel


def choose_dummies(model: TableModel, rows: Array, is_free: Array, keys: Array | None) -> None:
    """Set one dummy of each group, given the rest of the row: as a draw, or the likeliest.

    A circuit often sets none or two. Mending only those rows would favour the common dummies,
    so all are chosen anew. Only free cells change.
    """
    columns = model.schema.columns
    for rule in model.rules.formulas:
        group = list(rule.columns)
        adds_to_one = {*rule.formula.factors, -rule.low, -rule.high} == {-1}
        if not (adds_to_one and all(isinstance(columns[j], LabelColumn) for j in group)):
            continue
        at = np.flatnonzero(is_free[:, group].any(axis=1) & model.rules.binds(rule, keys))
        if not len(at):
            continue
        is_open = is_free[at][:, group]
        given = rows[at]
        given[:, group] = np.where(is_open, np.nan, given[:, group])
        chances = _chances(model, given, group) * is_open
        if keys is None:
            chosen = chances.argmax(axis=1)
        else:
            upto = np.cumsum(chances, axis=1)
            u = uniforms(keys[at], len(model.rules) + group[0])
            chosen = (upto > u[:, None] * upto[:, -1:]).argmax(axis=1)
        needs_one = ~(given[:, group] == 1).any(axis=1, keepdims=True)
        is_set = (np.arange(len(group)) == chosen[:, None]) & needs_one
        rows[at[:, None], group] = np.where(is_open, is_set, given[:, group])


def _chances(model: TableModel, rows: Array, group: list[int]) -> Array:
    """Return the probability that each dummy is set, of shape (n_rows, n_dummies)."""
    marginals = [Marginal(model.circuit, j, {}) for j in group]
    chances = np.empty((len(rows), len(group)))
    for block, flows in posteriors(model.circuit, rows, {}, group):
        for k, marginal in enumerate(marginals):
            chances[block, k] = marginal.mean(flows(marginal.column))
    return chances
