"""Matrix products for kernels, by the BLAS that SciPy has."""

from scipy.linalg.cython_blas cimport dgemm, sgemm


cdef void matmul(Matrix a, Matrix b, Matrix out) noexcept nogil:
    """Set ``out = a @ b``."""
    _gemm(1, a, b, 0, out)


cdef void add_matmul(double factor, Matrix a, Matrix b, Matrix out) noexcept nogil:
    """Set ``out += factor * a @ b``."""
    _gemm(factor, a, b, 1, out)


cdef void _gemm(double alpha, Matrix a, Matrix b, double beta, Matrix out) noexcept nogil:
    # BLAS is column-major, so it is asked for the transpose: b.T @ a.T.
    cdef char form_a = b"t" if a.is_transposed else b"n"
    cdef char form_b = b"t" if b.is_transposed else b"n"
    cdef int inner = a.n_rows if a.is_transposed else a.n_columns
    cdef float single_alpha = alpha, single_beta = beta
    if out.is_single:
        sgemm(
            &form_b, &form_a, &out.n_columns, &out.n_rows, &inner,
            &single_alpha, <float*>b.data, &b.stride, <float*>a.data, &a.stride,
            &single_beta, <float*>out.data, &out.stride,
        )
    else:
        dgemm(
            &form_b, &form_a, &out.n_columns, &out.n_rows, &inner,
            &alpha, <double*>b.data, &b.stride, <double*>a.data, &a.stride,
            &beta, <double*>out.data, &out.stride,
        )
