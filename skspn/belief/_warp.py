"""A smooth bijection of the real line for each column, which takes out its skew and heavy tails.

It is the sinh-arcsinh transformation, between two affine maps that standardise.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from skspn._utils import Array

# Beyond this many standard deviations all values count alike, so that squares do not overflow.
_FARTHEST = 1e8
# Beyond these, the inverse would turn the noise of a unit into outlying values.
_SKEW_BOUNDS, _POWER_BOUNDS = (-1.0, 1.0), (0.3, 1.0)
_DEVIATION_RATIO = 1.25  # a Gaussian's standard deviation over its mean deviation
_LEAST_CHANGE = 1e-3  # a parameter that moves less is not charged for


@dataclass(frozen=True)
class Warp:
    """The map from the user's units to the ``x`` of the visible units. One entry per column."""

    centre: Array
    scale: Array
    skew: Array
    power: Array  # below one, it draws the tails in
    shift: Array
    spread: Array

    def forward(self, values: Array) -> Array:
        """Map values of shape (n_rows, n_columns)."""
        return (np.sinh(self._angle(values)) - self.shift) / self.spread

    def log_slope(self, values: Array) -> Array:
        """Return the logarithm of the derivative of `forward`."""
        slope = self.power * np.cosh(self._angle(values)) / np.hypot(1, self._standard(values))
        return np.log(slope / self.spread) - np.log(self.scale)

    def inverse(self, x: Array) -> Array:
        """Undo `forward`."""
        angle = np.arcsinh(x * self.spread + self.shift)
        return self.centre + self.scale * np.sinh((angle + self.skew) / self.power)

    def _standard(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            standard = (values - self.centre) / self.scale
        return np.where(np.isinf(values), values, np.clip(standard, -_FARTHEST, _FARTHEST))

    def _angle(self, values: Array) -> Array:
        return self.power * np.arcsinh(self._standard(values)) - self.skew


def fit_warp(values: Array, may_bend: Array) -> Warp:
    """Fit the warp under which the rows are most nearly one Gaussian, if BIC favours any.

    `values` is complete. Only the columns in `may_bend` get more than an affine map.
    """
    n_rows, n_columns = values.shape
    centre = np.median(values, axis=0)
    # The mean deviation, unlike the standard one, is hardly moved by one outlying value.
    scale = _DEVIATION_RATIO * np.mean(np.abs(values - centre), axis=0)
    zeros = np.zeros(n_columns)
    ones = np.ones(n_columns)
    warp = Warp(centre, scale, zeros, ones, zeros, ones)

    if may_bend.any() and n_rows > 2 * n_columns:
        identity = np.r_[zeros, ones]
        bounds = [_SKEW_BOUNDS if free else (0, 0) for free in may_bend]
        bounds += [_POWER_BOUNDS if free else (1, 1) for free in may_bend]
        standard = warp.forward(values)
        best = minimize(_misfit, identity, (standard,), jac=True, bounds=bounds)
        gain = n_rows * (_misfit(identity, standard)[0] - best.fun)
        n_changed = (np.abs(best.x - identity) > _LEAST_CHANGE).sum()
        if gain > n_changed * np.log(n_rows) / 2:
            warp = replace(warp, skew=best.x[:n_columns], power=best.x[n_columns:])

    x = warp.forward(values)
    return replace(warp, shift=x.mean(axis=0), spread=x.std(axis=0))


def _misfit(parameters: Array, standard: Array) -> tuple[float, Array]:
    """Return the mean negative log-likelihood of the best Gaussian, and its gradient."""
    skew, power = parameters.reshape(2, -1)
    base = np.arcsinh(standard)
    angle = power * base - skew
    x = np.sinh(angle) - np.sinh(angle).mean(axis=0)
    covariance = x.T @ x / len(x) + 1e-9 * np.eye(x.shape[1])
    log_slope = np.log(power * np.cosh(angle)).mean(axis=0).sum()

    by_angle = x @ np.linalg.inv(covariance) * np.cosh(angle) - np.tanh(angle)
    gradient = np.r_[-by_angle.mean(axis=0), (by_angle * base).mean(axis=0) - 1 / power]
    return np.linalg.slogdet(covariance)[1] / 2 - log_slope, gradient
