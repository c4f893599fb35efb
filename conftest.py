"""Leave out generated pages and what needs a missing torch; seed all tests; open no windows."""

import os
import sys
from importlib.util import find_spec

import pytest
from sklearn.utils import check_random_state

os.environ["MPLBACKEND"] = "agg"

collect_ignore = ["doc/_build", "doc/conf.py", "doc/gallery", "doc/generated"]
if find_spec("torch") is None:
    collect_ignore += [
        "doc/layers.md",
        "skspn/layered",
        "skspn/learn/gradient",
        "tests/layered/test_module.py",
        "tests/layered/test_structure.py",
        "tests/layered/test_training.py",
    ]


@pytest.fixture(autouse=True)
def _seed_global_generator():
    check_random_state(None).seed(0)  # which ``random_state=None`` draws from


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
