cdef struct Matrix:
    # Row-major, with `stride` numbers from one row to the next. The shape is that of the memory.
    void* data
    int n_rows, n_columns, stride
    bint is_single, is_transposed


cdef inline Matrix matrix(const double* data, int n_rows, int n_columns) noexcept nogil:
    return Matrix(<void*>data, n_rows, n_columns, n_columns, False, False)


cdef inline Matrix single(const float* data, int n_rows, int n_columns) noexcept nogil:
    return Matrix(<void*>data, n_rows, n_columns, n_columns, True, False)


cdef inline Matrix corner(const double[:, ::1] array, int n_rows, int n_columns) noexcept nogil:
    """Return ``array[:n_rows, :n_columns]``."""
    return Matrix(<void*>&array[0, 0], n_rows, n_columns, array.shape[1], False, False)


cdef inline Matrix transpose(Matrix a) noexcept nogil:
    a.is_transposed = not a.is_transposed
    return a


cdef void matmul(Matrix a, Matrix b, Matrix out) noexcept nogil
cdef void add_matmul(double factor, Matrix a, Matrix b, Matrix out) noexcept nogil
