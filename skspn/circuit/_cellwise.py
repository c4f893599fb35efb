"""The log-density of a row without each of its cells, from one pass up and down a graph."""

import numpy as np

from skspn._utils import Array
from skspn.circuit._flat import FlatGraph
from skspn.circuit._passes import Pass

# A leaf this far below the best may have a flow too small for a double.
_MAX_SPREAD = 500


def log_rests(circuit: FlatGraph, rows: Array) -> Array:
    """Return ``log p(rest of row)`` for each cell, and NaN for a missing one.

    Dividing a leaf's flow by its value takes the cell out of the evidence again, so
    ``p(rest) / p(row)`` is the sum of those quotients over the column's leaves.
    """
    result, sweep = np.full(rows.shape, np.nan), Pass(circuit)
    for part in sweep.up(rows):
        flows = sweep.flows()
        for j in range(circuit.n_columns):
            observed = np.flatnonzero(~np.isnan(rows[part, j]))
            x = rows[part, j][observed]
            log_values = np.vstack([group.log_density(x) for group in circuit.leaves_of(j)])
            peak = log_values.max(axis=0)
            with np.errstate(divide="ignore", invalid="ignore"):  # the caller refuses such a row
                gaps = peak - log_values
                of_leaves = circuit.leaf_flows(flows, j)[observed].T
                quotients = of_leaves * np.exp(gaps.clip(0, _MAX_SPREAD))
                result[part, j][observed] = sweep.root[observed] + np.log(quotients.sum(0)) - peak
            # The rare cell that far from some leaf is asked about directly.
            far = part.start + observed[gaps.max(axis=0) > _MAX_SPREAD]
            if len(far):
                rest = np.where(np.arange(rows.shape[1]) == j, np.nan, rows[far])
                result[far, j] = Pass(circuit, root_only=True).roots(rest)
    return result
