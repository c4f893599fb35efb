from skspn._utils import Array
from skspn.circuit._routing import Query
from skspn.circuit._views import TreesView

def route(
    trees: TreesView, query: Query, cells: Array, wanted: Array, out: Array
) -> tuple[Array, Array]: ...
def draw_cells(
    trees: TreesView, query: Query, preferred: Array, cells: Array, keys: Array
) -> Array: ...
def count_flows(
    trees: TreesView, query: Query, cells: Array, row_weights: Array, tree_of: Array
) -> tuple[Array, Array]: ...
def sum_pieces(
    trees: TreesView, j: int, n_columns: int, below: Array, marginal: Array
) -> Array: ...
def spread_flows(
    trees: TreesView, j: int, n_columns: int, flows: Array, marginal: Array
) -> Array: ...
