"""Sum-product circuits: the fitted model, and a builder to make one by hand."""

from skspn.circuit._builder import CircuitBuilder
from skspn.circuit._circuit import Circuit

__all__ = ["Circuit", "CircuitBuilder"]
