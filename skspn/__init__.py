"""Sum-product networks for scikit-learn: learn one model of a table, then ask it anything."""

from skspn import belief, datasets, plot
from skspn.circuit import Circuit, CircuitBuilder
from skspn.estimators import (
    CIBPBeliefNetwork,
    MSPNDensityEstimator,
    SPAEClassifier,
    SPAETransformer,
    SPNClassifier,
    SPNDensityEstimator,
    SPNImputer,
    SPNOutlierDetector,
    SPNRegressor,
    reconstruction_score,
    sample,
    search_space,
)
from skspn.model import rdc
from skspn.report import synthetic_report
from skspn.storage import keep_old_paths as _keep_old_paths
from skspn.storage import load, save

_keep_old_paths()

__version__ = "0.2.0"

__all__ = [
    "CIBPBeliefNetwork",
    "Circuit",
    "CircuitBuilder",
    "MSPNDensityEstimator",
    "SPAEClassifier",
    "SPAETransformer",
    "SPNClassifier",
    "SPNDensityEstimator",
    "SPNImputer",
    "SPNOutlierDetector",
    "SPNRegressor",
    "belief",
    "datasets",
    "load",
    "plot",
    "rdc",
    "reconstruction_score",
    "sample",
    "save",
    "search_space",
    "synthetic_report",
]
