"""The mixture of cross-fitted members: its base learners and their weights."""

from skspn.learn.ensemble._base_learners import STRUCTURES, Settings
from skspn.learn.ensemble._learner import Ensemble, Runner, learn_ensemble
from skspn.learn.ensemble._splits import Split, split_rows
from skspn.learn.ensemble._supervised import brier_errors, supervised_forests, without_columns
