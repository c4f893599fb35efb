"""Learning circuits from encoded rows. Nothing is public."""

from skspn.learn._data import Bins, Dataset, distinct_rows, grid_of, locate, thin
from skspn.learn._em import EM
from skspn.learn._folds import N_FOLDS, Folds
from skspn.learn._moments import Moments
from skspn.learn._outlying import OutlyingRows
from skspn.learn._pairwise import PairwiseMarginals
from skspn.learn._rows import PartRows, Rows, RowSource, add
from skspn.learn._weight_classes import WeightClasses
from skspn.learn.ensemble import (
    STRUCTURES,
    Ensemble,
    Runner,
    Settings,
    Split,
    brier_errors,
    learn_ensemble,
    split_rows,
    supervised_forests,
    without_columns,
)
from skspn.learn.forest import ForestLearner, complete
from skspn.learn.learnspn import (
    ROW_SPLITTERS,
    GTest,
    LearnSPN,
    Splitter,
    choose_splitter,
    rdc_matrix,
    split_by_rdc,
)
from skspn.learn.leaves import HistogramModel, LeafModel, leaf_models
