"""The public estimators: validation and delegation. Import them from `skspn`."""

from skspn.estimators._base import Estimator
from skspn.estimators._cibp import CIBPBeliefNetwork
from skspn.estimators._classifier import SPNClassifier
from skspn.estimators._density import DensityEstimator
from skspn.estimators._imputer import SPNImputer
from skspn.estimators._label_sets import LabelSets
from skspn.estimators._mspn import MSPNDensityEstimator
from skspn.estimators._outlier import SPNOutlierDetector
from skspn.estimators._preprocessor import Preprocessor, SparseScaler, encoded_rows, sparse_rows
from skspn.estimators._reconstruction import reconstruction_score
from skspn.estimators._regressor import SPNRegressor
from skspn.estimators._sample import sample
from skspn.estimators._search import search_space
from skspn.estimators._spae import SPAETransformer
from skspn.estimators._spae_classifier import SPAEClassifier, split_at_random
from skspn.estimators._spn import SPNDensityEstimator
from skspn.estimators._task import TaskEstimator
from skspn.estimators._validation import densify
