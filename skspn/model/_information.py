"""Entropy and mutual information of the user's columns."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skspn._utils import Array, map_threads
from skspn.circuit import Marginal, column_entropy, naming_rows, shared_information
from skspn.model._evidence import Evidence


def entropy(evidence: Evidence, key: Any) -> Any:
    """Return a column's entropy in nats."""
    return evidence.shaped(_entropy(evidence, evidence.marginal(key)[1]))


def mutual_information(evidence: Evidence, a: Any, b: Any) -> Any:
    """Return the information between two columns. None stands for every column."""
    schema = evidence.model.schema
    if a is not None and b is not None:
        first, second = (evidence.marginal(key)[1] for key in (a, b))
        return evidence.shaped(_information(evidence, first, [second])[:, 0])
    if evidence.table is not None:
        raise ValueError("given can be a table only with both columns a and b.")
    marginals = [evidence.marginal(name)[1] for name in schema.names]
    if (key := b if a is None else a) is not None:
        j = schema.position(key)
        row = _information(evidence, marginals[j], marginals)[0]
        return pd.Series(row, schema.names, name=schema.names[j])
    matrix = np.empty((len(marginals), len(marginals)))

    def from_diagonal(j: int) -> Array:
        return _information(evidence, marginals[j], marginals[j:])[0]

    for j, row in enumerate(map_threads(from_diagonal, range(len(matrix)), evidence.n_jobs)):
        matrix[j, j:] = matrix[j:, j] = row
    return pd.DataFrame(matrix, schema.names, schema.names)


def _entropy(evidence: Evidence, marginal: Marginal) -> Array:
    return evidence.summarise(marginal, partial(column_entropy, marginal), known=lambda x: 0)


def _information(evidence: Evidence, a: Marginal, others: list[Marginal]) -> Array:
    circuit = evidence.model.circuit
    result = np.empty((len(evidence.rows), len(others)))
    for i, row in enumerate(evidence.rows):
        with naming_rows([i]):
            result[i] = shared_information(circuit, row, evidence.conditions, a, others)
    for k, other in enumerate(others):
        if other.column == a.column:
            result[:, k] = _entropy(evidence, a)
    return result
