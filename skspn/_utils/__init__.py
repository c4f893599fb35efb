"""What every package needs: compiling, threads, seeds, checks, warnings and pickling."""

from skspn._utils._compile import inline, kernel
from skspn._utils._parameters import (
    check_integer,
    check_n_jobs,
    check_option,
    check_real,
    check_weights,
)
from skspn._utils._pickling import (
    FORMAT_VERSION,
    Versioned,
    pickle_state,
    refuse_newer,
    restore_state,
    upgrade,
)
from skspn._utils._random import Seed, as_generator, hash_rows, row_keys, spawn, subkeys, uniforms
from skspn._utils._threads import (
    Jobs,
    Result,
    checkpoint,
    count_threads,
    map_threads,
    off_main_thread,
    single_threaded_blas,
    spare_threads,
)
from skspn._utils._typing import Array
from skspn._utils._warnings import warn
