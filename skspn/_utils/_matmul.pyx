"""Products of small matrices, on which BLAS spends half of its time rearranging them."""

import numpy as np

from cython cimport floating
from libc.string cimport memset

from skspn._utils._lanes cimport Doubles, Floats, add_doubles, add_floats

cdef enum:
    # Registers of running sums in a tile of the result. So many additions can be under way at once.
    HEIGHT = 4
    WIDTH = 2

ctypedef fused Lanes:
    Floats
    Doubles


cdef void matmul(Matrix a, Matrix b, Matrix out) noexcept nogil:
    """Set ``out = a @ b``. Either factor may be transposed, but not both."""
    if out.column_step == sizeof(float):
        _matmul(<Floats*>NULL, a, b, out)
    else:
        _matmul(<Doubles*>NULL, a, b, out)


cdef void _matmul(Lanes* kind, Matrix a, Matrix b, Matrix out) noexcept nogil:
    cdef bint is_wide
    cdef Py_ssize_t n_lanes = sizeof(Lanes) // _size(kind), j = 0
    if b.column_step != out.column_step or out.n_columns < n_lanes:
        while j < out.n_columns:
            is_wide = j + HEIGHT <= out.n_columns
            for i in range(out.n_rows):
                if is_wide:
                    _inner_products(kind, a, b, out, i, j, HEIGHT)
                else:
                    _inner_products(kind, a, b, out, i, j, 1)
            j += HEIGHT if is_wide else 1
        return
    # A last panel that would be too wide goes back over some columns.
    while j < out.n_columns:
        if j + WIDTH * n_lanes <= out.n_columns:
            _panel(kind, a, b, out, j, WIDTH)
            j += WIDTH * n_lanes
        else:
            _panel(kind, a, b, out, min(j, out.n_columns - n_lanes), 1)
            j += n_lanes


cdef inline void _panel(
    Lanes* kind, Matrix a, Matrix b, Matrix out, Py_ssize_t j, int width
) noexcept nogil:
    """Fill `width` registers' worth of columns, from column j on."""
    cdef Py_ssize_t i = 0
    while i + HEIGHT <= out.n_rows:
        _tile(kind, a, b, out, i, j, HEIGHT, width)
        i += HEIGHT
    for i in range(i, out.n_rows):
        _tile(kind, a, b, out, i, j, 1, width)


cdef inline void _tile(
    Lanes* kind, Matrix a, Matrix b, Matrix out, Py_ssize_t i, Py_ssize_t j, int height, int width
) noexcept nogil:
    cdef Lanes[HEIGHT][WIDTH] sums
    memset(sums, 0, sizeof(sums))
    for k in range(a.n_columns):
        for r in range(height):
            for c in range(width):
                if Lanes is Floats:
                    sums[r][c] += (<float*>_at(a, i + r, k))[0] * (<Lanes*>_at(b, k, j))[c]
                else:
                    sums[r][c] += (<double*>_at(a, i + r, k))[0] * (<Lanes*>_at(b, k, j))[c]
    for r in range(height):
        for c in range(width):
            (<Lanes*>_at(out, i + r, j))[c] = sums[r][c]


cdef inline void _inner_products(
    Lanes* kind, Matrix a, Matrix b, Matrix out, Py_ssize_t i, Py_ssize_t j, int width
) noexcept nogil:
    """Fill `width` entries of a row, a register at a time if both factors lie that way."""
    cdef Lanes[HEIGHT] sums
    cdef double total
    cdef Py_ssize_t size = _size(kind), n_lanes = sizeof(Lanes) // size, n_whole = 0
    if a.column_step == size and b.row_step == size:
        n_whole = a.n_columns // n_lanes
    memset(sums, 0, sizeof(sums))
    for k in range(n_whole):
        for c in range(width):
            sums[c] += (<Lanes*>_at(a, i, 0))[k] * (<Lanes*>_at(b, 0, j + c))[k]
    for c in range(width):
        total = 0
        if n_whole:
            if Lanes is Floats:
                total = add_floats(sums[c])
            else:
                total = add_doubles(sums[c])
        for k in range(n_whole * n_lanes, a.n_columns):
            total += _read(kind, _at(a, i, k)) * _read(kind, _at(b, k, j + c))
        if Lanes is Floats:
            (<float*>_at(out, i, j + c))[0] = total
        else:
            (<double*>_at(out, i, j + c))[0] = total


cdef inline Py_ssize_t _size(Lanes* kind) noexcept nogil:
    return sizeof(float) if Lanes is Floats else sizeof(double)


cdef inline char* _at(Matrix a, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return a.data + i * a.row_step + j * a.column_step


cdef inline double _read(Lanes* kind, char* place) noexcept nogil:
    return (<float*>place)[0] if Lanes is Floats else (<double*>place)[0]


def product(const floating[:, :] a, const floating[:, :] b):
    """Return ``a @ b``, for Python to check and to time."""
    cdef floating[:, ::1] out = np.empty((len(a), b.shape[1]), np.asarray(a).dtype)
    matmul(
        Matrix(<char*>&a[0, 0], a.shape[0], a.shape[1], a.strides[0], a.strides[1]),
        Matrix(<char*>&b[0, 0], b.shape[0], b.shape[1], b.strides[0], b.strides[1]),
        Matrix(<char*>&out[0, 0], len(out), out.shape[1], out.strides[0], out.strides[1]),
    )
    return np.asarray(out)
