"""One look at every cell, which spares most tables the search for values off their support."""

from libc.math cimport floor
from libc.stdint cimport int64_t, uint8_t


def has_strays(
    const double[:, :] rows,
    const double[::1] lower,
    const double[::1] upper,
    const uint8_t[::1] discrete,
):
    """Say whether a value is out of its column's bounds, or a fraction in a discrete column."""
    cdef int64_t found = 0
    with nogil:
        for r in range(len(rows)):
            for j in range(len(lower)):
                x = rows[r, j]
                found |= (x < lower[j]) | (x > upper[j]) | (discrete[j] & (floor(x) < x))
    return found != 0
