"""Generators of small synthetic data sets."""

from numbers import Integral, Real

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from skspn._utils import Seed, as_generator

__all__ = ["make_mixed_table", "make_pinwheel", "make_ring"]


def make_mixed_table(
    n_samples: int = 1000, *, missing: float = 0.05, random_state: Seed = None
) -> pd.DataFrame:
    """Draw a table of an imaginary insurer's customers, with every type of column.

    Parameters
    ----------
    n_samples : int, default=1000
        Number of rows.
    missing : float, default=0.05
        Share of the cells of ``job``, ``income`` and ``plan`` that are blank.
    random_state : int, RandomState, Generator or None, default=None
        Source of randomness.

    Returns
    -------
    table : DataFrame of shape (n_samples, 7)
        ``age`` (integers), ``job`` (text), ``income`` (floats), ``plan`` (ordered categories),
        ``owner`` (booleans), ``claims`` (mostly zero, with a long tail) and ``joined`` (dates).
        All of them depend on each other.

    Examples
    --------
    >>> from skspn.datasets import make_mixed_table
    >>> make_mixed_table(200, random_state=0).shape
    (200, 7)
    """
    check_scalar(n_samples, "n_samples", Integral, min_val=1)
    _check_finite(missing, "missing", min_val=0, max_val=1)
    rng = as_generator(random_state)
    n = n_samples
    job = rng.choice(4, n, p=[0.15, 0.4, 0.25, 0.2])
    age = np.maximum(rng.normal(np.take([22, 38, 46, 71], job), np.take([2, 9, 8, 6], job)), 18)
    income = np.take([9.0, 30.0, 55.0, 26.0], job) * rng.lognormal(0.008 * (age - 40), 0.2)
    plan = np.digitize(np.log(income) + rng.normal(0, 0.25, n), [3.2, 3.9])
    claimed = rng.random(n) < 0.12 + 0.12 * plan
    days = rng.beta(2, 3, n) * (age - 17) * 120
    table = pd.DataFrame(
        {
            "age": age.astype(np.int64),
            "job": np.take(["student", "clerk", "engineer", "retired"], job),
            "income": income.round(1),
            "plan": pd.Categorical.from_codes(plan, ["basic", "plus", "premium"], ordered=True),
            "owner": rng.logistic(0.06 * (age - 45) + 0.04 * (income - 30)) > 0,
            "claims": (claimed * rng.lognormal(5.5 + 0.02 * age, 0.8)).round(2),
            "joined": pd.Timestamp("2025-01-01") - pd.to_timedelta(days.astype(int), unit="D"),
        }
    )
    for name in ("job", "income", "plan"):
        table[name] = table[name].mask(rng.random(n) < missing)
    return table


def make_ring(
    n_samples: int = 1000, *, noise: float = 0.1, random_state: Seed = None
) -> np.ndarray:
    """Draw points around the unit circle.

    Parameters
    ----------
    n_samples : int, default=1000
        Number of points.
    noise : float, default=0.1
        Standard deviation of the radius.
    random_state : int, RandomState, Generator or None, default=None
        Source of randomness.

    Returns
    -------
    X : ndarray of shape (n_samples, 2)
        The points, at uniformly distributed angles.

    Examples
    --------
    >>> from skspn.datasets import make_ring
    >>> make_ring(200, random_state=0).shape
    (200, 2)
    """
    check_scalar(n_samples, "n_samples", Integral, min_val=1)
    _check_finite(noise, "noise", min_val=0)
    rng = as_generator(random_state)
    radius = rng.normal(1, noise, n_samples)
    points = radius * np.exp(2j * np.pi * rng.random(n_samples))
    return np.column_stack([points.real, points.imag])


def make_pinwheel(
    n_samples: int = 1000,
    *,
    n_arms: int = 5,
    radial_noise: float = 0.3,
    tangential_noise: float = 0.05,
    twist: float = 0.25,
    random_state: Seed = None,
) -> np.ndarray:
    """Draw points on curved arms, evenly spaced around the origin.

    Each arm is a narrow Gaussian at distance one from the origin. A point at distance ``r`` along
    its arm is then turned by ``twist * exp(r)`` radians.

    Parameters
    ----------
    n_samples : int, default=1000
        Number of points.
    n_arms : int, default=5
        Number of arms. Each point picks one at random.
    radial_noise : float, default=0.3
        Standard deviation along an arm.
    tangential_noise : float, default=0.05
        Standard deviation across an arm.
    twist : float, default=0.25
        How strongly the arms curve. Zero makes them straight.
    random_state : int, RandomState, Generator or None, default=None
        Source of randomness.

    Returns
    -------
    X : ndarray of shape (n_samples, 2)
        The points.

    Examples
    --------
    >>> from skspn.datasets import make_pinwheel
    >>> make_pinwheel(200, n_arms=3, random_state=0).shape
    (200, 2)
    """
    check_scalar(n_samples, "n_samples", Integral, min_val=1)
    check_scalar(n_arms, "n_arms", Integral, min_val=1)
    _check_finite(radial_noise, "radial_noise", min_val=0)
    _check_finite(tangential_noise, "tangential_noise", min_val=0)
    _check_finite(twist, "twist")
    rng = as_generator(random_state)
    along = rng.normal(1, radial_noise, n_samples)
    turn = 2 * np.pi * rng.integers(n_arms, size=n_samples) / n_arms + twist * np.exp(along)
    points = (along + 1j * rng.normal(0, tangential_noise, n_samples)) * np.exp(1j * turn)
    return np.column_stack([points.real, points.imag])


def _check_finite(value: float, name: str, **bounds: float) -> None:
    if not np.isfinite(check_scalar(value, name, Real, **bounds)):
        raise ValueError(f"{name} must be finite, got {value}.")
