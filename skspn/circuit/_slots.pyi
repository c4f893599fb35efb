from skspn._utils import Array
from skspn.circuit._views import GraphView

def recycled_slots(graph: GraphView) -> Array: ...
