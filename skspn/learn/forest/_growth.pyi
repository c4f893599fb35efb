import numpy as np

from skspn._utils import Array
from skspn.learn._binning import DataView
from skspn.learn.forest._tree import Partition, Target

def grow(
    data: DataView,
    weights: Array,
    partition: Partition,
    least: float,
    key: np.uint64,
    target: Target,
) -> int: ...
