from skspn._utils import Array
from skspn.belief._guide import Guide

def infer_rows(
    guide: Guide, lower: Array, upper: Array, keys: Array, n_particles: int, n_draws: int
) -> tuple[Array, Array, Array]: ...
