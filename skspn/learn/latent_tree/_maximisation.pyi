from collections.abc import Sequence

from skspn._utils import Array

def blend(keep: float, counts: Sequence[Array], scale: float, new: Sequence[Array]) -> None: ...
def normalised(
    transitions: Array,
    transition_prior: float,
    root: int,
    emissions: Array,
    emission_prior: Array,
    start: Array,
) -> tuple[Array, Array]: ...
