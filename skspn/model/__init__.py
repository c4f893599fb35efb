"""The model of one table, how it is learned, and its queries. It imports no scikit-learn."""

from skspn.model._calibration import UNCALIBRATED, calibrated_levels
from skspn.model._completion import STRATEGIES, draw_rows, impute
from skspn.model._contrast import contrast
from skspn.model._dependence import rdc
from skspn.model._describe import describe
from skspn.model._drift import drift, with_baseline
from skspn.model._evidence import Evidence
from skspn.model._information import entropy, mutual_information
from skspn.model._informative_holes import telling_holes
from skspn.model._patterns import PatternQuantiles
from skspn.model._prediction import Prediction, SupervisedForest
from skspn.model._questions import (
    distribution,
    expectation,
    probability,
    quantile,
    support,
    variance,
)
from skspn.model._release import for_release
from skspn.model._row_scores import RowScorer
from skspn.model._shapley import contributions
from skspn.model._student import StudentMixture
from skspn.model._supervision import supervise
from skspn.model._surprise import CellTest, Reference
from skspn.model._symbols import symbolic_density
from skspn.model._table_model import TableModel
from skspn.model._training import learn_model
from skspn.model._updating import add_rows, bootstrap, read_more, refit, retrained
