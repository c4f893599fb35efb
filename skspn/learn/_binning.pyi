from skspn._utils import Array, View

MISSING_BIN: int
ROWS_A_CELL: int

class DataView(View): ...

class SliceView:
    def __init__(
        self, data: DataView, rows: Array, columns: Array, weights: Array, n_quantiles: int = 0
    ) -> None: ...
    def bins(self) -> tuple[Array, Array, Array]: ...
