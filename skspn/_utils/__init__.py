"""What every package needs: kernels' support, threads, seeds, checks, warnings and pickling."""

from skspn._utils._variants import VARIANT  # isort: skip (before any kernel is imported)
from skspn._utils._parameters import check_integer, check_n_jobs, check_option, check_real
from skspn._utils._pickling import (
    FORMAT_VERSION,
    Versioned,
    pickle_state,
    refuse_newer,
    restore_state,
    upgrade,
)
from skspn._utils._random import (
    Seed,
    as_generator,
    hash_rows,
    mix_bits,
    row_keys,
    spawn,
    subkeys,
    uniforms,
)
from skspn._utils._ranks import mid_ranks, systematic_sample
from skspn._utils._runtime import View, aligned
from skspn._utils._threads import (
    Jobs,
    Result,
    checkpoint,
    count_threads,
    lending_threads,
    map_threads,
    single_threaded_blas,
    spare_threads,
)
from skspn._utils._typing import Array
from skspn._utils._warnings import silenced, warn
from skspn._utils._weights import COUNTS, WEIGHT_TYPES, Weighting, check_weights, merge_cases
