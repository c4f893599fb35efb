"""Sum-product networks for scikit-learn: learn one model of a table, then ask it anything."""

from skspn import datasets
from skspn._dependence import rdc
from skspn._sample import sample
from skspn.circuit import Circuit, CircuitBuilder
from skspn.estimators._mspn import MSPNDensityEstimator
from skspn.estimators._spn import SPNDensityEstimator

__version__ = "0.1.0"

__all__ = [
    "Circuit",
    "CircuitBuilder",
    "MSPNDensityEstimator",
    "SPNDensityEstimator",
    "datasets",
    "rdc",
    "sample",
]
