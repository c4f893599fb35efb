from skspn._utils import Array
from skspn.learn._binning import DataView

MAX_INDICATORS: int

def fill_features(
    data: DataView,
    rows: Array,
    columns: Array,
    weights: Array,
    frequencies: Array,
    phases: Array,
    whiten: bool,
    features: Array,
) -> Array: ...
