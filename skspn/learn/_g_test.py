"""Column splits by the G-test of independence (Gens and Domingos 2013)."""

import math

import numpy as np

from skspn._compile import inline, kernel
from skspn._typing import Array
from skspn.learn._data import MISSING_BIN, Bins, Slice


def split_by_g_test(part: Slice, rng: np.random.Generator, threshold: float) -> Array:
    """Label the connected components of the graph of dependent pairs.

    Two binary columns are dependent if ``G / 2 > threshold``. Larger tables have the critical
    value of about the same significance. Each pair is tested on the rows that have both cells.
    """
    return _components(part.bins, part.weights, float(threshold))


@kernel
def _components(bins: Bins, weights: Array, threshold: float) -> Array:
    """Grow each component against the unlabelled columns, so most pairs are never tested."""
    planes, first_plane, word_weights = pack_bits(bins, weights)
    n_columns = len(bins.n_bins)
    labels, queue = np.full(n_columns, -1), np.empty(n_columns, np.int64)
    table = np.empty((MISSING_BIN + 1, MISSING_BIN + 1))
    for seed in range(n_columns):
        if labels[seed] >= 0:
            continue
        labels[seed], queue[0], size = seed, seed, int(bins.n_bins[seed] > 1)
        while size:
            size -= 1
            a = queue[size]
            for b in range(seed + 1, n_columns):
                if labels[b] >= 0 or bins.n_bins[b] < 2:
                    continue
                for i in range(bins.n_bins[a]):
                    for j in range(bins.n_bins[b]):
                        both = _count(planes, first_plane[a] + i, first_plane[b] + j, word_weights)
                        table[i, j] = both
                if is_dependent(table, bins.n_bins[a], bins.n_bins[b], threshold):
                    labels[b], queue[size] = seed, b
                    size += 1
    return labels


@inline
def is_dependent(table: Array, n_rows: int, n_columns: int, threshold: float) -> bool:
    """Test the top left of `table`; the next row and column are overwritten with its margins."""
    for i in range(n_rows + 1):
        table[i, n_columns] = 0.0
    for j in range(n_columns):
        table[n_rows, j] = 0.0
        for i in range(n_rows):
            table[n_rows, j] += table[i, j]
            table[i, n_columns] += table[i, j]
    total, used_rows, used_columns = 0.0, 0, 0
    for i in range(n_rows):
        total += table[i, n_columns]
        used_rows += table[i, n_columns] > 0
    for j in range(n_columns):
        used_columns += table[n_rows, j] > 0
    if used_rows < 2 or used_columns < 2:
        return False
    # The root of a chi-squared variable is nearly normal, with one variance for all freedoms.
    freedom = (used_rows - 1) * (used_columns - 1)
    critical = (math.sqrt(freedom) - 1 + math.sqrt(2 * threshold)) ** 2
    half_g = 0.0
    for i in range(n_rows):
        for j in range(n_columns):
            if table[i, j] > 0:
                expected = table[i, n_columns] * table[n_rows, j] / total
                half_g += table[i, j] * math.log(table[i, j] / expected)
    return 2 * half_g > critical


@inline
def pack_bits(bins: Bins, weights: Array) -> tuple[Array, Array, Array]:
    """Return a bit plane for each bin, each column's first plane, and each word's weight.

    The rows of one word share a weight, so a weighted count is a sum over words.
    """
    n_columns, n_rows = bins.codes.shape
    word_start, word_weights, n_words = np.empty(n_rows + 1, np.int64), np.empty(n_rows), 0
    for r in range(n_rows):
        if r == 0 or weights[r] != weights[r - 1] or r - word_start[n_words - 1] == 64:
            word_start[n_words], word_weights[n_words] = r, weights[r]
            n_words += 1
    word_start[n_words] = n_rows
    first_plane = np.zeros(n_columns + 1, np.int64)
    for j in range(n_columns):
        first_plane[j + 1] = first_plane[j] + bins.n_bins[j]
    planes = np.empty((first_plane[n_columns], n_words), np.uint64)
    for j in range(n_columns):
        for code in range(bins.n_bins[j]):
            for word in range(n_words):
                first, bits = np.uint64(word_start[word]), np.uint64(0)
                for bit in range(np.uint64(word_start[word + 1]) - first):
                    bits |= np.uint64(bins.codes[j, first + bit] == code) << bit
                planes[first_plane[j] + code, word] = bits
    return planes, first_plane, word_weights


@inline
def _count(planes: Array, a: int, b: int, word_weights: Array) -> float:
    total = 0.0
    for word in range(planes.shape[1]):
        total += word_weights[word] * _popcount(planes[a, word] & planes[b, word])
    return total


@inline
def _popcount(x: np.uint64) -> np.int64:
    """Count set bits, in the form that LLVM turns into one instruction."""
    x -= (x >> np.uint64(1)) & np.uint64(0x5555555555555555)
    x = (x & np.uint64(0x3333333333333333)) + ((x >> np.uint64(2)) & np.uint64(0x3333333333333333))
    x = (x + (x >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((x * np.uint64(0x0101010101010101)) >> np.uint64(56))
