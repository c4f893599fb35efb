"""Warnings that point at the user's code."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

# Packages whose frames lie between a user's call and our warning.
_BETWEEN = ("skspn", "sklearn", "joblib", "contextlib")
_is_silent = ContextVar("is_silent", default=False)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the nearest line outside skspn, also from within a Pipeline or a search."""
    if _is_silent.get():
        return
    frame: FrameType = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _BETWEEN:
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def silenced() -> Iterator[None]:
    """Hold back `warn` in this thread. The filters of `warnings` belong to the whole process."""
    token = _is_silent.set(True)
    try:
        yield
    finally:
        _is_silent.reset(token)
