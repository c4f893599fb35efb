"""The components that are not trained: a density forest, and the products of outlying rows."""

import numpy as np
from torch import Tensor

from skspn._utils import Array
from skspn.circuit import Component, Histograms
from skspn.learn.gradient import as_array


def fixed_log_density(component: Component, rows: Tensor) -> Tensor:
    """Return the compiled pass's result, with its gradient in the continuous cells."""
    x = as_array(rows)
    log_density = rows.new_tensor(component.log_evidence(x, {}))
    if not rows.requires_grad:
        return log_density
    slopes = np.column_stack([_log_slope(component, j, x[:, j]) for j in range(x.shape[1])])
    change = (rows - rows.detach()).nan_to_num()  # zero, but for its gradient
    return log_density + (change * rows.new_tensor(slopes)).sum(dim=1)


def _log_slope(component: Component, j: int, x: Array) -> Array:
    """All leaves of a column have one shape within a cell, so that is the mixture's too."""
    (leaves,) = component.leaves_of(j)
    assert isinstance(leaves, Histograms)
    if leaves.discrete:
        return np.zeros(len(x))
    grid = leaves.grid
    cell = grid.cells.locate(x)
    tilt = 0 if leaves.tilt is None else leaves.tilt[0, cell] * grid.stretch[cell]
    return np.nan_to_num(tilt / (1 + tilt * (x - grid.origin[cell])) - grid.decay[cell])
