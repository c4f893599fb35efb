cdef struct Matrix:
    char* data
    Py_ssize_t n_rows, n_columns
    Py_ssize_t row_step, column_step  # in bytes


cdef inline Matrix matrix(
    const double* data, Py_ssize_t n_rows, Py_ssize_t n_columns
) noexcept nogil:
    return Matrix(<char*>data, n_rows, n_columns, n_columns * sizeof(double), sizeof(double))


cdef inline Matrix single(
    const float* data, Py_ssize_t n_rows, Py_ssize_t n_columns
) noexcept nogil:
    return Matrix(<char*>data, n_rows, n_columns, n_columns * sizeof(float), sizeof(float))


cdef inline Matrix rows_of(
    const double[:, ::1] array, Py_ssize_t first, Py_ssize_t n_rows, Py_ssize_t n_columns
) noexcept nogil:
    """Return ``array[first:, :][:n_rows, :n_columns]``."""
    data = <char*>&array[first, 0] if n_rows else NULL
    return Matrix(data, n_rows, n_columns, array.shape[1] * sizeof(double), sizeof(double))


cdef inline Matrix corner(
    const double[:, ::1] array, Py_ssize_t n_rows, Py_ssize_t n_columns
) noexcept nogil:
    return rows_of(array, 0, n_rows, n_columns)


cdef inline Matrix transpose(Matrix a) noexcept nogil:
    return Matrix(a.data, a.n_columns, a.n_rows, a.column_step, a.row_step)


cdef void matmul(Matrix a, Matrix b, Matrix out) noexcept nogil
