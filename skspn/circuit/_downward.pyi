from skspn._utils import Array
from skspn.circuit._views import GraphView

def downward(
    graph: GraphView, values: Array, flows: Array, scratch: Array, edge_flows: Array
) -> None: ...
def descend(
    graph: GraphView, leaf_column: Array, values: Array, keys: Array, maximise: bool, chosen: Array
) -> None: ...
