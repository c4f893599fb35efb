from skspn._utils import Array
from skspn.circuit._views import GridsView

class Block:
    cell: memoryview
    log_shape: memoryview
    marginal: memoryview
    def __init__(self, grids: GridsView, n_rows: int) -> None: ...
    def load(self, rows: Array) -> None: ...
