from skspn._utils import Array
from skspn.learn._binning import DataView
from skspn.learn.forest._tree import Partition

def fit_uniforms(
    data: DataView,
    weights: Array,
    partition: Partition,
    leaves: Array,
    below: Array,
    offset: Array,
    smoothing: tuple[float, float, float],
) -> tuple[Array, Array]: ...
