# The numbers in one vector register, with the arithmetic of a single number. A compiler does not
# keep many running sums in registers unasked. Where it lacks such types, there is one lane.

from libc.string cimport memset


cdef extern from *:
    """
    #if defined(__AVX512F__)
        #define LANE_BYTES 64
    #elif defined(__AVX2__)
        #define LANE_BYTES 32
    #else
        #define LANE_BYTES 16
    #endif
    #if defined(__GNUC__) || defined(__clang__)
        #define LANES_OF __attribute__((vector_size(LANE_BYTES), aligned(4), may_alias))
        #undef CYTHON_INLINE  /* sums stay in registers only if their number is a constant */
        #define CYTHON_INLINE inline __attribute__((always_inline))
    #else
        #define LANES_OF
    #endif
    typedef float Floats LANES_OF;
    typedef double Doubles LANES_OF;
    """
    ctypedef float Floats
    ctypedef double Doubles


cdef inline float add_floats(Floats lanes) noexcept nogil:
    """Add up a register, by halves so that the additions need not wait for each other."""
    cdef float* x = <float*>&lanes
    cdef size_t n = sizeof(Floats) // sizeof(float)
    while n > 1:
        n //= 2
        for i in range(n):
            x[i] += x[n + i]
    return x[0]


cdef inline double add_doubles(Doubles lanes) noexcept nogil:
    cdef double total = 0
    for i in range(sizeof(Doubles) // sizeof(double)):
        total += (<double*>&lanes)[i]
    return total


cdef inline float float_total(Py_ssize_t n, const float* x) noexcept nogil:
    cdef Floats sums
    cdef float total = 0
    cdef Py_ssize_t n_lanes = sizeof(Floats) // sizeof(float)
    memset(&sums, 0, sizeof(sums))
    for i in range(n // n_lanes):
        sums += (<Floats*>x)[i]
    for i in range(n - n % n_lanes, n):
        total += x[i]
    return total + add_floats(sums)
