"""Sum-product networks for scikit-learn: learn one model of a table, then ask it anything."""

from skspn import belief, datasets, plot
from skspn._dependence import rdc
from skspn._reconstruction import reconstruction_score
from skspn._sample import sample
from skspn._search import search_space
from skspn.circuit import Circuit, CircuitBuilder
from skspn.estimators._cibp import CIBPBeliefNetwork
from skspn.estimators._classifier import SPNClassifier
from skspn.estimators._imputer import SPNImputer
from skspn.estimators._mspn import MSPNDensityEstimator
from skspn.estimators._outlier import SPNOutlierDetector
from skspn.estimators._regressor import SPNRegressor
from skspn.estimators._spae import SPAETransformer
from skspn.estimators._spae_classifier import SPAEClassifier
from skspn.estimators._spn import SPNDensityEstimator
from skspn.storage._files import load, save

__version__ = "0.1.0"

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
]
