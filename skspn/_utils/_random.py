"""Every form of ``random_state`` as one kind of generator, and a stream of draws for each row."""

from typing import TypeAlias

import numpy as np
from sklearn.utils import check_random_state

from skspn._utils._typing import Array

Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None


def as_generator(random_state: Seed) -> np.random.Generator:
    """Return a Generator as it is, and seed a new one from anything that scikit-learn accepts."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    try:
        legacy = check_random_state(random_state)
    except ValueError as error:
        raise ValueError(f"random_state is not valid: {error}") from None
    return np.random.default_rng(legacy.randint(2**31 - 1, size=4))


def spawn(rng: np.random.Generator) -> np.random.Generator:
    """Return a generator for one task. ``Generator.spawn`` refuses one made from a RandomState."""
    return np.random.default_rng(rng.integers(2**63))


def hash_rows(rows: Array, key: np.uint64) -> Array:
    """Return 64 bits for each row of floats, which equal rows share."""
    keys = np.full(len(rows), key)
    for x in rows.T:  # NaN has many bit patterns, and zero has two
        keys = subkeys(keys, np.where(np.isnan(x), np.inf, x + 0.0).view(np.uint64))
    return keys


def row_keys(rows: Array, rng: np.random.Generator) -> Array:
    """Return a key for each row: from one draw, its values, and how many equal rows precede it."""
    keys = hash_rows(rows, rng.integers(2**64, dtype=np.uint64))
    order = np.argsort(keys, kind="stable")
    occurrence = np.empty(len(keys), np.uint64)
    occurrence[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return subkeys(keys, occurrence)


def subkeys(keys: Array, stream: int | Array) -> Array:
    """Return independent keys, one for each key and stream."""
    z = keys ^ np.array(stream, np.uint64, ndmin=1) * np.uint64(0xD1B54A32D192ED03)
    return mix_bits(z + np.uint64(0x8CB92BA72F3D8DD7))


def mix_bits(z: Array) -> Array:
    """Apply SplitMix64's mixing function."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


def uniforms(keys: Array, stream: int) -> Array:
    """Return a number in [0, 1) for each key."""
    return (subkeys(keys, stream) >> np.uint64(11)) * 2.0**-53
