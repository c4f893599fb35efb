from skspn._utils import Array
from skspn.circuit._routing import Query
from skspn.circuit._views import ForestView

def route(
    trees: ForestView, query: Query, cells: Array, wanted: Array, out: Array
) -> tuple[Array, Array]: ...
def draw_cells(
    trees: ForestView, query: Query, preferred: Array, cells: Array, keys: Array
) -> Array: ...
def count_flows(
    trees: ForestView, query: Query, cells: Array, row_weights: Array, tree_of: Array
) -> tuple[Array, Array]: ...
def sum_uniforms(
    trees: ForestView, j: int, n_columns: int, below: Array, marginal: Array
) -> Array: ...
def spread_flows(
    trees: ForestView, j: int, n_columns: int, flows: Array, marginal: Array
) -> Array: ...
