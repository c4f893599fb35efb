"""Import each kernel in the variant that suits this processor.

``meson.build`` compiles ``_upward.pyx`` to ``_upward``, which runs anywhere, and also to files such
as ``_upward_avx2``. An import of the first gets the chosen variant, if the kernel has it.
"""

import os
import re
import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from importlib.util import find_spec, spec_from_file_location
from pathlib import Path
from typing import Any, cast

import numpy as np

# The instructions that each variant needs, under NumPy's name since 2.4 and under its earlier ones.
_NEEDS: dict[str, list[set[str]]] = {
    "checked": [set()],
    "baseline": [set()],
    "avx2": [{"X86_V3"}, {"AVX2", "FMA3"}],
    "avx512": [{"X86_V4"}, {"AVX512_SKX"}],
}
# A kernel that has every variant which was built. After an earlier import, this is one of those.
_VECTOR = Path(find_spec("skspn._utils._vector").origin)  # type: ignore[union-attr, arg-type]


def _file_of(kernel: Path, variant: str) -> Path:
    suffix = "" if variant == "baseline" else f"_{variant}"
    return kernel.with_name(
        re.sub(rf"(_({'|'.join(_NEEDS)}))?\.", f"{suffix}.", kernel.name, count=1)
    )


def available_variants() -> list[str]:
    """Return the variants that are installed and that this processor can run, the fastest last."""
    extensions = cast(Any, np.show_config(mode="dicts")).get("SIMD Extensions", {})
    present = {*extensions.get("baseline", ()), *extensions.get("found", ())}
    return [
        variant
        for variant, spellings in _NEEDS.items()
        if any(needed <= present for needed in spellings) and _file_of(_VECTOR, variant).exists()
    ]


def _chosen_variant() -> str:
    available = available_variants()
    variant = os.environ.get("SKSPN_KERNELS") or available[-1]
    if variant not in available:
        raise ImportError(f"SKSPN_KERNELS is {variant!r}, but the choices here are {available}.")
    return variant


VARIANT = _chosen_variant()


def _other_finders() -> list[Any]:
    return [finder for finder in sys.meta_path if finder.__module__ != __name__]


class _VariantFinder:
    @staticmethod
    def find_spec(name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if not name.startswith("skspn."):
            return None
        others = (finder for finder in _other_finders() if hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path) for finder in others)), None)
        if spec and isinstance(spec.loader, ExtensionFileLoader):
            file = _file_of(Path(spec.loader.path), VARIANT)
            return spec_from_file_location(name, file) if file.exists() else spec
        return spec


sys.meta_path[:] = [_VariantFinder, *_other_finders()]  # in place of that of an earlier import
