"""The M-step of a latent tree, which follows each of thousands of small batches."""

import numpy as np

from libc.stdint cimport int64_t

from skspn._utils._lanes cimport float_total

from skspn._utils import aligned

cdef const float LEAST = 1e-12  # no probability is smaller


def blend(float keep, counts, float scale, new):
    """Set each array of `new` to ``keep * counts + scale * new``."""
    cdef float[::1] old, out
    for pair in zip(counts, new):
        old, out = pair[0].reshape(-1), pair[1].reshape(-1)
        with nogil:
            for i in range(len(out)):
                out[i] = keep * old[i] + scale * out[i]


def normalised(
    const float[:, :, ::1] transitions,
    float transition_prior,
    Py_ssize_t root,
    const float[:, ::1] emissions,
    const float[::1] emission_prior,
    const int64_t[::1] start,
):
    """Turn counts and pseudo-counts into probabilities. Column j's cells begin at ``start[j]``."""
    n_states = emissions.shape[1]
    result = (
        aligned((len(transitions), n_states, n_states), np.float32),
        aligned((len(emissions), n_states), np.float32),
    )
    cdef float[:, :, ::1] steps = result[0]
    cdef float[:, ::1] masses = result[1]
    cdef float[::1] inverses = np.empty(n_states, np.float32)
    cdef float inverse
    with nogil:
        for j in range(len(transitions)):
            for s in range(n_states):
                counts = &transitions[j, 0 if j == root else s, 0]
                inverse = 1 / (float_total(n_states, counts) + n_states * transition_prior)
                for k in range(n_states):
                    steps[j, s, k] = max((counts[k] + transition_prior) * inverse, LEAST)

            missing = start[j + 1] - 1
            for k in range(n_states):
                inverses[k], masses[missing, k] = 0, 1
            for c in range(start[j], missing):
                for k in range(n_states):
                    masses[c, k] = max(emissions[c, k], LEAST) + emission_prior[c]
                    inverses[k] += masses[c, k]
            for k in range(n_states):
                inverses[k] = 1 / inverses[k]
            for c in range(start[j], missing):
                for k in range(n_states):
                    masses[c, k] = max(masses[c, k] * inverses[k], LEAST)
    return result
