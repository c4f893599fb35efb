"""Rows with an outlying value, which get a part of the circuit to themselves.

A value of a million among forties outweighs all other rows in a mean. If the usual smoothing gave
even a thousandth of its row to another group, that group's mean would be ruined.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from skspn._utils import Array
from skspn.circuit import Assembler, Circuit, GraphCircuit, Leaves, Tables, mix
from skspn.columns import NumberColumn
from skspn.learn._data import Dataset
from skspn.learn.ensemble._base_learners import FOREST, Settings
from skspn.learn.leaves import LeafModel, leaf_models, tail_damping

_MAX_SHARE = 0.1  # of all rows: they lose the dependence among their other columns
_MAX_GROUPS = 64  # a column with more cells names no groups, and is smoothed as usual


@dataclass(frozen=True)
class OutlyingRows:
    """The `tame` part of `data`, and the other `kinds` of row.

    A kind is a column, and the weights of the rows that are outlying on one side of it.
    """

    data: Dataset
    tame: Dataset
    kinds: list[tuple[int, Array]]
    models: list[LeafModel]

    @classmethod
    def find(cls, data: Dataset, settings: Settings) -> OutlyingRows:
        """Set the outlying rows apart, unless a lone forest leaves no other nodes for them."""
        tame, kinds = data.weights, []
        most = 0 if settings.structure == FOREST else _MAX_SHARE * data.weights.sum()
        for j, column in enumerate(data.columns):
            if isinstance(column, NumberColumn) and column.tame is not None:
                for is_out in data.values[j] < column.tame[0], data.values[j] > column.tame[1]:
                    if 0 < (weights := tame * is_out).sum() <= most:
                        kinds.append((j, weights))
                        tame, most = tame - weights, most - weights.sum()
        if not kinds:
            return cls(data, data, [], [])
        models = leaf_models(data, settings.leaves, settings.alpha)
        return cls(data, data.reweighted(tame), kinds, models)

    def join(self, circuit: Circuit, held_out: Array) -> Circuit:
        """Add to a circuit of the tame rows a product for each kind, less the held-out weights."""
        seen = self.data.weights - held_out
        kinds = [(j, seen * (weights > 0)) for j, weights in self.kinds if seen @ weights]
        products = [_product(self.data.reweighted(weights), j, self.models) for j, weights in kinds]
        shares = np.array([weights.sum() for _, weights in kinds]) / seen.sum()
        return mix([circuit, *products], np.append(1 - shares.sum(), shares))


def _product(rows: Dataset, column: int, models: list[LeafModel]) -> Circuit:
    damping = tail_damping(rows.columns[column])
    assert damping is not None
    leak, leaves = np.sqrt(damping[rows.cells[column]].min()) / _MAX_GROUPS, []
    for j, model in enumerate(models):
        leaf: Leaves = model.fit_partition(rows, np.zeros(len(rows), np.int64), 1)[0][0]
        counts = np.bincount(rows.cells[j], rows.weights, len(model.grid) + 1)[:-1]
        names_groups = not rows.is_number[j] or len(counts) <= _MAX_GROUPS or j == column
        if isinstance(leaf, Tables) and names_groups and counts.any():
            leaf = replace(leaf, mass=(1 - leak) * counts / counts.sum() + leak * leaf.mass)
        leaves.append(leaf)
    units = Assembler()
    units.product((), np.arange(len(leaves)))
    return Circuit([GraphCircuit(units.graph(), leaves)])
