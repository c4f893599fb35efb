from skspn._utils import Array
from skspn.belief._moves import Sampler

def move_rows(state: Sampler, lower: Array, upper: Array) -> None: ...
