"""Density forests: the learner, one tree, its leaves, raking, and the filling of holes."""

from skspn.learn.forest._chained_equations import Completion, complete
from skspn.learn.forest._learner import ForestLearner
from skspn.learn.forest._raking import raked
