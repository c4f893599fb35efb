"""Generators of small synthetic data sets."""

from numbers import Integral, Real

import numpy as np
from sklearn.utils import check_scalar

from skspn._random import Seed, as_generator

__all__ = ["make_pinwheel", "make_ring"]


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


def _check_finite(value: float, name: str, min_val: float | None = None) -> None:
    if not np.isfinite(check_scalar(value, name, Real, min_val=min_val)):
        raise ValueError(f"{name} must be finite, got {value}.")
