from skspn._utils import Array
from skspn.circuit._views import GraphView

def recycled_buffers(graph: GraphView) -> Array: ...
