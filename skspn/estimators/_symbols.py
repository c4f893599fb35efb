"""Symbols for the user's columns. Imported only where sympy is wanted."""

from typing import Any

import sympy

from skspn.circuit._circuit import Circuit
from skspn.circuit._symbolic import to_expression
from skspn.columns._schema import Schema
from skspn.columns._times import TimeColumn


def density_of(circuit: Circuit, schema: Schema) -> Any:
    """Return the density that `score_samples` is the logarithm of."""
    variables = []
    for j, column in enumerate(schema.columns):
        symbol = sympy.Symbol(column.name if isinstance(column.name, str) else f"x{j}")
        variables.append(symbol - column.origin / 1e6 if isinstance(column, TimeColumn) else symbol)
    return to_expression(circuit, variables)
