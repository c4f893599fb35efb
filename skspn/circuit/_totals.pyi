from skspn._utils import Array
from skspn.circuit._block import Block
from skspn.circuit._views import GraphView, LeavesView

def add_leaf_statistics(
    graph: GraphView, leaves: LeavesView, block: Block, flows: Array, start: Array, totals: Array
) -> None: ...
