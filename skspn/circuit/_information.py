"""Entropy and mutual information, by summing the circuit over quadrature nodes."""

from collections.abc import Sequence

import numpy as np
from scipy.special import entr

from skspn._utils import Array
from skspn.circuit._circuit import Circuit
from skspn.circuit._inference import posteriors
from skspn.circuit._interval_set import Conditions
from skspn.circuit._marginal import Marginal


def column_entropy(marginal: Marginal, weights: Array) -> Array:
    """Return each row's entropy in nats; differential where the column has a density."""
    _, log_weight, shares = marginal.quadrature
    p = weights @ shares
    return entr(p).sum(axis=1) + p @ log_weight


def shared_information(
    circuit: Circuit, row: Array, conditions: Conditions, a: Marginal, others: Sequence[Marginal]
) -> Array:
    """Return the information between column `a` and each of `others`, given one row.

    ``I(A; B) = H(B) - E[H(B | A = a)]``, and one pass for each value of A serves every B.
    """
    columns = [b.column for b in others]
    _, flows = next(posteriors(circuit, row[None], conditions, list({a.column, *columns})))
    x, _, shares = a.states
    p = (flows(a.column) @ shares)[0]
    x = x[p > 1e-18]
    p = p[p > 1e-18]
    rows = np.tile(row, (len(x), 1))
    rows[:, a.column] = x
    information = np.array([_state_entropy(b, flows(b.column))[0] for b in others])
    for part, flows in posteriors(circuit, rows, conditions, columns):
        information -= [p[part] @ _state_entropy(b, flows(b.column)) for b in others]
    unknown = np.isnan(row[a.column]) & np.isnan(row[columns])
    return np.where(unknown, np.maximum(information, 0), 0)


def _state_entropy(marginal: Marginal, weights: Array) -> Array:
    """Return the entropy less what the shapes within states add, which information cancels."""
    return entr(weights @ marginal.states[2]).sum(axis=1)
