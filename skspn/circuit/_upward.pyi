from skspn._utils import Array
from skspn.circuit._block import Block
from skspn.circuit._views import GraphView, LeavesView

def upward(
    graph: GraphView,
    buffers: Array,
    leaves: LeavesView,
    block: Block,
    uncompiled: Array,
    unobserved: Array,
    maximise: bool,
    values: Array,
    scratch: Array,
) -> None: ...
def sum_leaves(
    graph: GraphView,
    leaves: LeavesView,
    block: Block,
    flows: Array,
    priors: Array,
    sums: Array,
    scratch: Array,
) -> None: ...
