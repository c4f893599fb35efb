"""The build backend: meson-python, with the C compiler of ``ziglang`` where there is no other."""

import os
import shlex
import shutil
import subprocess
import sys

import mesonpy
from mesonpy import build_editable, build_sdist, build_wheel  # noqa: F401

# Meson finds Visual Studio through this program, with no compiler on the PATH.
_VSWHERE = os.path.expandvars(r"%ProgramFiles(x86)%\Microsoft Visual Studio\Installer\vswhere.exe")
_COMPILERS = "cc", "gcc", "clang", "cl", _VSWHERE
_NEEDS_ZIG = "CC" not in os.environ and not any(map(shutil.which, _COMPILERS))
if _NEEDS_ZIG:
    _join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    # Unless told otherwise, zig compiles for the processor that it runs on.
    os.environ["CC"] = _join([sys.executable, "-m", "ziglang", "cc", "-mcpu=baseline"])
    os.environ.setdefault("AR", _join([sys.executable, "-m", "ziglang", "ar"]))


def get_requires_for_build_wheel(config_settings=None):
    """Return what the build needs beyond the list in ``pyproject.toml``."""
    return mesonpy.get_requires_for_build_wheel(config_settings) + ["ziglang"] * _NEEDS_ZIG


get_requires_for_build_editable = get_requires_for_build_sdist = get_requires_for_build_wheel
