"""Checks of parameters."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_option(
    name: str, value: Any, options: Collection[Any], callable_ok: bool = False
) -> None:
    """Refuse a value that is not one of `options`."""
    known = (value is None or isinstance(value, str | bool | np.bool_)) and value in options
    if not known and not (callable_ok and callable(value)):
        choices = ", ".join(map(repr, options)) + (" or a callable" if callable_ok else "")
        raise ValueError(f"{name} must be one of {choices}; got {value!r}.")


def check_integer(
    name: str, value: Any, least: int, also: Collection[Any] = (), most: float = np.inf
) -> None:
    """Refuse a value that is neither an integer from `least` to `most` nor one of `also`."""
    valid = isinstance(value, Integral) and least <= int(value) <= most
    bounds = f"of at least {least}" if most == np.inf else f"from {least} to {most}"
    _require(name, value, valid, f"an integer {bounds}", also)


def check_real(
    name: str,
    value: Any,
    lo: float,
    hi: float = np.inf,
    strict: bool = False,
    also: Collection[Any] = (),
) -> None:
    """Refuse a value that is neither a finite number in range nor one of `also`.

    With `strict`, `lo` itself is out of range.
    """
    valid = isinstance(value, Real) and np.isfinite(float(value)) and lo <= float(value) <= hi
    rule = f"a number in {'(' if strict else '['}{lo:g}, {hi:g}{']' if hi < np.inf else ')'}"
    _require(name, value, valid and not (strict and value == lo), rule, also)


def check_n_jobs(n_jobs: Any) -> None:
    """Refuse what joblib would."""
    valid = isinstance(n_jobs, Integral) and n_jobs != 0
    _require("n_jobs", n_jobs, valid, "an integer other than 0", (None,))


def _require(name: str, value: Any, valid: bool, rule: str, also: Collection[Any]) -> None:
    if not valid and not ((value is None or isinstance(value, str)) and value in also):
        raise ValueError(f"{name} must be {' or '.join([rule, *map(repr, also)])}; got {value!r}.")
