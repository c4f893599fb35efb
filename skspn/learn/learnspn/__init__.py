"""LearnSPN: its loop, and one file for each splitter and test."""

from skspn.learn.learnspn._em_split import EMSplit, cluster_rows
from skspn.learn.learnspn._g_test import GTest
from skspn.learn.learnspn._learner import LearnSPN, Splitter
from skspn.learn.learnspn._rdc import rdc_matrix, split_by_rdc
from skspn.learn.learnspn._splitters import ROW_SPLITTERS, choose_splitter
