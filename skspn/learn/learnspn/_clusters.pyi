from skspn._utils import Array
from skspn.learn._binning import DataView
from skspn.learn._data import Bins

def two_clusters(
    data: DataView,
    bins: Bins,
    rows: Array,
    columns: Array,
    weights: Array,
    n_restarts: int,
    key: int,
) -> Array: ...
