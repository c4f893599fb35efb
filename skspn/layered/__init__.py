"""A circuit as a neural network of sum and product layers. Needs the ``torch`` extra."""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ImportError(
        'skspn.layered and structure="gradient" need PyTorch, which is the extra "torch". '
        'In the checkout of skspn, run: pip install ".[torch]"'
    )

from skspn.layered._module import LayeredCircuit

__all__ = ["LayeredCircuit"]
