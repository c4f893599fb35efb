"""A circuit's arrays as kernels read them, and the formulas by which they evaluate a leaf."""


cdef class GraphView(View):
    """A `Graph`."""


cdef class LeavesView(View):
    """`LeafArrays`."""


cdef class GridsView(View):
    """`GridArrays`."""


cdef class ForestView(View):
    """`ForestArrays`."""


cdef class QueryView(View):
    """A `Query`."""
