from skspn._utils import Array, View

MISSING_BIN: int
MAX_BINS: int

class DataView(View): ...

def cut_into_bins(
    data: DataView, rows: Array, columns: Array, weights: Array, n_quantiles: int
) -> tuple[Array, Array, Array]: ...
