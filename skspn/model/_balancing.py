"""Accept or reject drawn rows, so that those accepted have the training rows' correlations.

Smoothing flattens weak effects, and a regression on synthetic rows would report them too small.
This is the calibration of a survey, with chances of acceptance for its weights: the log-odds of
a row are a quadratic form of its terms, and are as even as the targets allow.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from skspn._utils import Array, checkpoint
from skspn.columns import Column
from skspn.learn import Moments

_RATE = 0.4  # of acceptance. A lower one corrects little more, and takes more draws
_MIN_VARIANCE = 0.02  # a direction with less is a matter for rules, which rejection cannot keep
_RIDGE = 0.002  # keeps the form finite where the targets are out of reach
_MAX_STEPS = 40


@dataclass(frozen=True, eq=False)
class Balance:
    """A row's terms times `whitening` are z, and its log-odds of acceptance ``z @ form @ z``."""

    moments: Moments
    columns: Sequence[Column]
    whitening: Array
    form: Array

    @classmethod
    def fit(cls, moments: Moments, columns: Sequence[Column], drawn: Array) -> Balance:
        """Balance these encoded rows. Each term keeps the mean and variance that it has in them."""
        terms = moments.terms(columns, drawn)
        mean = terms[:, 1:].mean(axis=0)
        scale = terms[:, 1:].std(axis=0)
        scale[scale < 1e-6] = np.inf
        standard = (terms[:, 1:] - mean) / scale
        found = standard.T @ standard / len(drawn)
        # With few rows for so many terms, their correlations would be noise, and give rows away.
        trust = moments.weights[1:, 1:] / (moments.weights[1:, 1:] + len(found))
        trust *= np.outer(np.isfinite(scale), np.isfinite(scale))
        wanted = trust * moments.correlations() + (1 - trust) * found

        variances, axes = np.linalg.eigh(wanted)
        variances = np.maximum(variances, 0)
        axes /= np.sqrt(variances + _MIN_VARIANCE)
        whitening = np.eye(terms.shape[1])
        whitening[0, 1:], whitening[1:, 1:] = -(mean / scale) @ axes, axes / scale[:, None]
        target = np.diag(np.append(1, variances / (variances + _MIN_VARIANCE)))
        return cls(moments, columns, whitening, _calibrate(terms @ whitening, target))

    def chances(self, rows: Array) -> Array:
        """Return each encoded row's probability of acceptance."""
        z = self.moments.terms(self.columns, rows) @ self.whitening
        return expit(np.einsum("ra,ra->r", z @ self.form, z))


def _calibrate(z: Array, target: Array) -> Array:
    """Return the form under which the accepted rows have ``z.T @ z / n`` near `target`."""
    z = z.astype(np.float32)
    even = np.zeros(target.shape)
    even[0, 0] = logit(_RATE)

    def dual(x: Array) -> tuple[Any, Array]:
        checkpoint()
        form = even + x.reshape(target.shape)
        log_odds = np.einsum("ra,ra->r", z @ form.astype(np.float32), z)
        excess = z.T * expit(log_odds) @ z / len(z) - _RATE * target
        loss = np.logaddexp(0, log_odds).mean(dtype=float) - _RATE * np.sum(form * target)
        return loss + _RIDGE / 2 * x @ x, excess.ravel() + _RIDGE * x

    options = {"maxiter": _MAX_STEPS, "maxfun": _MAX_STEPS, "gtol": 1e-4}
    best = minimize(dual, np.zeros(target.size), jac=True, method="L-BFGS-B", options=options)
    return even + best.x.reshape(target.shape)
