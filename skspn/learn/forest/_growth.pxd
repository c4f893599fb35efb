from libc.stdint cimport int32_t, int64_t

from skspn._utils._runtime cimport View


cdef class PartitionView(View):
    cdef public int32_t[::1] column, low, high, child, parent, begin, end
    cdef public double[::1] weight, size
    cdef public int64_t[::1] order
