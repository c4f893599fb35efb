from skspn._utils import Array
from skspn.circuit._block import Block
from skspn.circuit._views import GraphView, LeavesView

def upward_linear(
    graph: GraphView,
    buffers: Array,
    leaves: LeavesView,
    block: Block,
    values: Array,
    scratch: Array,
) -> None: ...
def evaluate_events(graph: GraphView, factors: Array) -> None: ...
