from collections.abc import Callable

from skspn._utils import Array
from skspn.learn._binning import SliceView

class Splitter:
    def __call__(self) -> Array: ...

class PythonSplitter(Splitter):
    def __init__(
        self, part: SliceView, function: Callable[[Array, Array, Array], Array]
    ) -> None: ...

def grow(
    of_columns: Splitter,
    of_rows: Splitter,
    all_weights: Array,
    min_samples_split: float,
    is_under_sum: bool,
    one_step: bool,
    first_row: Array,
) -> tuple[Array, Array, Array, Array, list[tuple[int, Array, Array]]]: ...
