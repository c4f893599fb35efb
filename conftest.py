"""Leave out what needs torch where it is not installed."""

from importlib.util import find_spec

collect_ignore = []
if find_spec("torch") is None:
    collect_ignore = [
        "doc/layers.md",
        "skspn/layered",
        "tests/layered/test_module.py",
        "tests/layered/test_structure.py",
        "tests/layered/test_training.py",
    ]
