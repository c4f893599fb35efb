"""torch is an extra. These tests run with and without it."""

import sys

import pytest

from skspn import SPNDensityEstimator

TORCH_PACKAGES = "skspn.layered", "skspn.learn.gradient"


def test_without_torch_the_error_names_the_extra(monkeypatch):
    with monkeypatch.context() as patch:
        for name in [name for name in sys.modules if name.startswith(TORCH_PACKAGES)]:
            patch.delitem(sys.modules, name)
        # Other libraries look into sys.modules["torch"], so only the search for it is made to fail.
        patch.setattr("importlib.util.find_spec", lambda name, package=None: None)
        with pytest.raises(ImportError, match=r"\.\[torch\]"):
            import skspn.layered  # noqa: F401
        with pytest.raises(ImportError, match=r"\.\[torch\]"):
            SPNDensityEstimator(structure="gradient").fit([[0, 1], [1, 0], [1, 1]])
