"""A model's density with a symbol for each of the user's columns."""

from typing import Any

from skspn.circuit import to_expression
from skspn.columns import LargeIntegerColumn, TimeColumn
from skspn.model._table_model import TableModel


def symbolic_density(model: TableModel) -> Any:
    """Return the sympy expression that `TableModel.log_density` is the logarithm of."""
    try:
        import sympy
    except ImportError as error:
        raise ImportError('to_sympy needs sympy: install the extra "skspn[sympy]".') from error
    variables = []
    for j, column in enumerate(model.schema.columns):
        symbol = sympy.Symbol(column.name if isinstance(column.name, str) else f"x{j}")
        x = symbol
        if isinstance(column, TimeColumn):
            x -= column.clock.origin / column.clock.rate
        elif isinstance(column, LargeIntegerColumn):
            x -= column.origin
        if column.axis is not None:
            x = column.axis.position(x)
        is_rounded = column.discrete and x is not symbol
        variables.append(sympy.floor(x + sympy.Rational(1, 2)) if is_rounded else x)
    return to_expression(model.circuit, variables)
