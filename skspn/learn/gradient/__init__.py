"""The learner behind ``structure="gradient"``, and what it shares with `skspn.layered`."""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ImportError(
        'skspn.layered and structure="gradient" need PyTorch, which is the extra "torch". '
        'In the checkout of skspn, run: pip install ".[torch]"'
    )


from skspn.learn.gradient._structure import GradientStructure
from skspn.learn.gradient._tensors import (
    as_array,
    check_device,
    constants,
    exact,
    indices,
    log_mix,
    parameter,
)
