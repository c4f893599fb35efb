"""What kernels need from Python: arrays that they can read without the GIL, and Ctrl-C."""

import numpy as np

from skspn._utils._threads import checkpoint

# Bytes in a cache line. A vector that straddles two takes twice as long to load.
cdef const int LINE = 64


cdef class View:
    """A named tuple's arrays as typed memoryviews, which a subclass declares under their names."""

    def __init__(self, arrays):
        for name, array in zip(arrays._fields, arrays):
            setattr(self, name, array)


def aligned(shape, dtype=float):
    """Return what ``np.empty`` does, but beginning where a cache line does."""
    cdef Py_ssize_t size = np.dtype(dtype).itemsize
    for length in shape:
        size *= length
    room = np.empty(size + LINE, np.uint8)
    cdef unsigned char[::1] first = room
    return np.ndarray(shape, dtype, room, -<size_t>&first[0] % LINE)


cdef int look_for_interrupt() except -1 nogil:
    with gil:
        checkpoint()  # any Python function runs the signal handlers first
    return 0
