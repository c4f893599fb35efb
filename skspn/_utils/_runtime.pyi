from typing import Any, NamedTuple

from skspn._utils._typing import Array

class View:
    def __init__(self, arrays: NamedTuple) -> None: ...

def aligned(shape: tuple[int, ...], dtype: Any = ...) -> Array: ...
