from skspn._utils import Array
from skspn.belief._proposal import Proposal

def infer_rows(
    proposal: Proposal, lower: Array, upper: Array, keys: Array, n_particles: int, n_draws: int
) -> tuple[Array, Array, Array]: ...
