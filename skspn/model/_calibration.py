"""Shift the levels of predicted quantiles, so that they hold on held-out rows.

Smoothing and averaging widen a mixture's conditionals, so its intervals cover too much. A row that
lacks cells has a wide conditional anyway, and needs less of a shift. So the shift is measured again
with some features hidden, and interpolated.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import ndtr

from skspn._utils import Array
from skspn._utils.constants import EVIDENCE_ROWS
from skspn.learn import Dataset
from skspn.model._prediction import Prediction

_LEVELS = ndtr(np.linspace(-3, 3, 25))
_HIDDEN_SHARES = np.array([0, 0.35, 1])  # with no feature, the target's marginal is right
_HIDDEN_ROWS = 200  # of each fold; a row with holes takes many paths through a tree

# For each hidden share and level, the share of the targets that lie below the predicted quantile.
UNCALIBRATED = np.tile(_LEVELS, (len(_HIDDEN_SHARES), 1))


def shares_below(
    trials: Sequence[tuple[Prediction, Dataset]], n_features: int, rng: np.random.Generator
) -> Array:
    """Return the table like `UNCALIBRATED` of held-out rows. The features are the first columns."""
    table = UNCALIBRATED.copy()
    for k, hidden_share in enumerate(_HIDDEN_SHARES[:-1]):
        below = EVIDENCE_ROWS * _LEVELS  # a prior that the model's own quantiles are right
        n_rows = float(EVIDENCE_ROWS)
        for prediction, data in trials:
            rows = prediction.evidence.rows
            y = data.values[prediction.j]
            weights = data.weights
            if hidden_share:
                kept = rng.permutation(len(rows))[:_HIDDEN_ROWS]
                rows = _hidden(rows[kept], n_features, hidden_share, rng)
                y = y[kept]
                weights = weights[kept]
            prediction = replace(prediction, evidence=replace(prediction.evidence, rows=rows))
            quantiles = prediction.encoded_quantiles(_LEVELS[None])
            # At a spike, any level between the shares below and up to it is right.
            least = weights @ (y[:, None] < quantiles)
            most = weights @ (y[:, None] <= quantiles)
            below += np.clip(weights.sum() * _LEVELS, least, most)
            n_rows += weights.sum()
        table[k] = below / n_rows
    return table


def calibrated_levels(table: Array, wanted: Array, missing_shares: Array) -> Array:
    """Return for each row the levels whose quantiles have the `wanted` shares below them."""
    levels = [np.interp(wanted, np.r_[0, below, 1], np.r_[0, _LEVELS, 1]) for below in table]
    return np.clip(
        make_interp_spline(_HIDDEN_SHARES, levels, k=1)(missing_shares), 1e-15, 1 - 1e-15
    )


def _hidden(rows: Array, n_features: int, share: float, rng: np.random.Generator) -> Array:
    """Hide more of the features in place, until that share of them is missing."""
    features = rows[:, :n_features]
    n_missing = np.isnan(features).sum()
    chance = (share * features.size - n_missing) / max(features.size - n_missing, 1)
    features[rng.random(features.shape) < chance] = np.nan
    return rows
