"""The user's table and back: column types, codes, grids and conditions. Nothing is public."""

from skspn.columns._advice import totals_advice
from skspn.columns._clocks import CLOCKS, DAY, Clock
from skspn.columns._column import COLUMN_TYPES, Column, refuse, tally
from skspn.columns._gridding import OUTLYING_GAP, OUTLYING_SHARE, SPIKE_HEIGHT, find_spikes
from skspn.columns._guard import Guard, are_rare_extremes
from skspn.columns._holders import MIN_HOLDERS, Holders
from skspn.columns._infer import fit_column, infer_type
from skspn.columns._labels import UNSEEN_MASS, LabelColumn
from skspn.columns._large_integers import LargeIntegerColumn, are_large_and_close
from skspn.columns._numbers import NumberColumn, as_floats, infinity_in, is_single_precision
from skspn.columns._parts import Part, Parts, Slices
from skspn.columns._precision import ObservedValues
from skspn.columns._schema import STRAY_MASS, Schema, declared_types, position_of
from skspn.columns._table import Table, Writer, is_dask, read_table, write_pandas
from skspn.columns._tallies import people_in, take_census
from skspn.columns._times import TimeColumn, as_times, time_kind
from skspn.columns._weighing import read_weights, weigh
