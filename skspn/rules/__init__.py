"""What is true of a table's rows, found at fit and kept in samples. Nothing is public."""

from skspn.rules._arithmetic import Difference
from skspn.rules._calendar import Calendar
from skspn.rules._encoded_rows import EncodedRows
from skspn.rules._finding import find_rules
from skspn.rules._formula import Formula
from skspn.rules._groups import Curve, GroupRange
from skspn.rules._heaping import Heaping
from skspn.rules._missingness import MissingnessModel, fit_missingness
from skspn.rules._redraw import Redraw
from skspn.rules._rule import Rule
from skspn.rules._rules import NO_RULES, Rules
from skspn.rules._tree import DecisionTree
