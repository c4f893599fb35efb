# The numbers in one vector register, with the arithmetic of a single number. A compiler does not
# keep many running sums in registers of its own accord. Where it lacks such types, there is one lane.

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
