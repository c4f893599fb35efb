# SplitMix64 (Steele, Lea and Flood 2014). Its i-th number is a hash of i, so a loop over its
# numbers vectorises, and a row's draws are the same whichever thread or block makes them.

from libc.stdint cimport int64_t, uint64_t


cdef inline uint64_t splitmix(uint64_t key, uint64_t counter) noexcept nogil:
    """Return 64 random bits: number `counter` of the stream `key`."""
    cdef uint64_t z = key + counter * 0x9E3779B97F4A7C15ULL
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline double uniform(uint64_t key, int64_t counter) noexcept nogil:
    """Return draw number `counter` of the stream `key`, in [0, 1)."""
    return <int64_t>(splitmix(key, counter + 1) >> 11) * 2.0**-53
