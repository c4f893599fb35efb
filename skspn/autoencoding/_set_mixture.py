"""A circuit over label sets, tilted by what a predictor estimates for one row.

The circuit is one sum with a product for each set seen in training. A product's leaves mostly
repeat its set, and now and then add or drop a label. A row multiplies it by soft evidence:

    P(k, y | x)  ~  count[k] * exp(code_slope * codes[k] @ estimated_codes)
                    * prod over labels l of  leaf[sets[k, l], l](y[l]) * exp(tilt[l] * y[l])

That is again such a circuit, so marginals and conditions are exact. `tilt` is linear in a few
features of the label's own estimate. All parameters maximise the likelihood of the known labels,
given estimates and counts that leave each training row out.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit

from skspn._utils import Array, checkpoint
from skspn._utils.constants import SMALL_SAMPLE
from skspn.autoencoding._rows import at_most

N_FEATURES = 4
_MAX_SETS = 4096  # the commonest; the others are reached by adding and dropping labels
_MAX_ITER, _TOLERANCE = 30, 1e-5
# Precisions of Gaussian priors. Each label's own slopes stay near those that all labels share.
_SHARED_PRECISION, _OWN_PRECISION, _WEAK_PRECISION = 1.0, 3.0, 0.05
_FIRST_LOG_ODDS = 2.0  # by which a leaf favours its set at the start
_OTHER_STEPS = (3.0, 3.0, 3.0, 10.0)  # one row's standard error of the leaves' and codes' terms
_BLUR = 0.25  # the error of an estimate near 0 or 1, in standard deviations of its label
_CODE_POWER = -0.7  # of a code's variance: a rare code says more about which set it is
_LEAST_COUNT, _LEAST_LOG = 1e-30, -60.0  # keep single precision clear of slow subnormal numbers


class Posterior(NamedTuple):
    """The circuits of some rows."""

    log_total: Array  # (n_rows,) before normalising
    weights: Array  # (n_rows, n_sets)
    p: Array  # (2, n_rows, n_labels) a label's probability where the set lacks it, and has it
    inside: Array  # (n_rows, n_labels) the weight of the sets that have the label

    @property
    def parts(self) -> Array:
        """The weight of the sets that lack each label, and of those that have it."""
        return np.array([1 - self.inside, self.inside])

    @property
    def marginals(self) -> Array:
        """Each label's probability."""
        return np.clip(self.p[0] + self.inside * (self.p[1] - self.p[0]), 0, 1)


@dataclass(frozen=True, eq=False)
class SetMixture:
    """See the module. Estimates have a column for each label, and then for each code."""

    sets: Array  # (n_sets, n_labels) bool
    codes: Array  # (n_sets, n_codes) bool
    counts: Array
    frequency: Array  # of each label and code
    log_odds: Array  # (2, n_labels) of the leaves where the set lacks the label, and has it
    slopes: Array  # (N_FEATURES, n_labels)
    code_slope: float

    @classmethod
    def fit(
        cls,
        Y: Array,
        sets: Array,
        codes: Array,
        weights: Array,
        units: Array,
        held_out: Array,
        rng: np.random.Generator,
    ) -> tuple[SetMixture, Array]:
        """Return the mixture, and each row's set among its own or -1.

        `Y` has NaN for an unknown label. `sets` and `codes` are what each row adds to the circuit.
        """
        _, first, kind = np.unique(sets, axis=0, return_index=True, return_inverse=True)
        counts = np.bincount(kind.ravel(), weights)
        kept = np.lexsort([rng.random(len(counts)), -counts])[:_MAX_SETS]
        number = np.full(len(counts), -1)
        number[kept] = np.arange(len(kept))
        set_of = number[kind.ravel()]
        targets = np.hstack([Y, codes])
        frequency = (weights @ (targets == 1) + 0.5) / (weights @ ~np.isnan(targets) + 1)
        unset = np.empty((0, Y.shape[1]))
        start = cls(sets[first[kept]], codes[first[kept]], counts[kept], frequency, unset, unset, 0)
        rows, shares = at_most(SMALL_SAMPLE, weights, rng)
        log_counts = start.log_counts_without(set_of[rows], units[rows])
        return _Likelihood(start, Y[rows], shares, held_out[rows], log_counts).maximise(), set_of

    def posterior(self, estimates: Array, known: Array | None = None) -> Posterior:
        """Return each row's circuit, given those labels of `known` that are not NaN."""
        return self.conditioner(estimates)(known)

    def conditioner(
        self, estimates: Array, log_counts: Array | None = None
    ) -> Callable[[Array | None], Posterior]:
        """Return `posterior` as a function of the known labels alone."""
        log_counts = np.log(self.counts) if log_counts is None else log_counts
        log_weights = log_counts + self.code_slope * self.agreement(estimates)
        return partial(self.tilted, log_weights, self.tilt(self.features(estimates)))

    def log_counts_without(self, set_of: Array, units: Array) -> Array:
        """Return for each training row the log-counts of the sets, less its own unit of weight."""
        is_own = set_of[:, None] == np.arange(len(self.counts))
        counts = self.counts - is_own * units[:, None]
        return np.log(np.maximum(counts, _LEAST_COUNT))

    def features(self, estimates: Array) -> Array:
        """Return what the tilt is linear in, as (N_FEATURES, n_rows, n_labels)."""
        of_labels = estimates[:, : self.sets.shape[1]]
        usual = self.frequency[: self.sets.shape[1]]
        blur = _BLUR * np.sqrt(usual * (1 - usual))

        def soft_logit(p: Array) -> Array:
            return np.arcsinh(p / blur) - np.arcsinh((1 - p) / blur)

        # The factors give the four a like size, so that one prior suits them.
        parts = (
            4 * (of_labels - usual),
            soft_logit(of_labels) - soft_logit(usual),
            1.0,
            logit(usual) / 3,
        )
        return np.array(np.broadcast_arrays(*parts))

    def tilt(self, features: Array) -> Array:
        """Return what each row adds to each label's log-odds."""
        return np.einsum("fl,frl->rl", self.slopes, features)

    def agreement(self, estimates: Array) -> Array:
        """Return how well each row's estimated codes match those of each set."""
        usual = self.frequency[self.sets.shape[1] :]
        variance = usual * (1 - usual)
        scale = variance**_CODE_POWER / (variance ** (1 + _CODE_POWER)).sum()
        return (estimates[:, self.sets.shape[1] :] - usual) * scale @ self.codes.T.astype(float)

    def tilted(self, log_weights: Array, tilt: Array, known: Array | None) -> Posterior:
        """Pass up and down, in the precision of `log_weights`."""
        sets = sparse.csr_array(self.sets, dtype=log_weights.dtype)
        odds = (self.log_odds[:, None] + tilt).astype(sets.dtype)
        leaves = _softplus(odds)
        p = np.exp(odds - leaves)
        if known is not None:
            unknown = np.isnan(known)
            known = known.astype(sets.dtype)
            leaves = np.where(unknown, leaves, known * odds)
            p = np.where(unknown, p, known)
        leaves -= _softplus(self.log_odds)[:, None]
        weights = (leaves[1] - leaves[0]) @ sets.T
        weights += log_weights
        peak = weights.max(axis=1, keepdims=True)
        weights -= peak
        np.exp(np.maximum(weights, _LEAST_LOG, out=weights), out=weights)
        total = weights.sum(axis=1, keepdims=True)
        weights /= total
        log_total = leaves[0].sum(axis=1) + peak[:, 0] + np.log(total[:, 0])
        return Posterior(log_total, weights, p, weights @ sets)


def _softplus(x: Array) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))  # quicker than `logaddexp`


class _Likelihood:
    """The penalised likelihood of the known labels.

    Its vector holds the shared slopes, three terms of the leaves, the codes' slope, and then each
    label's own slopes.
    """

    def __init__(
        self, mixture: SetMixture, Y: Array, weights: Array, held_out: Array, log_counts: Array
    ) -> None:
        self.mixture, self.Y, self.weights = mixture, Y, weights
        self.features = mixture.features(held_out)
        # In the precision that is quick, and in the order that products with sparse sets have.
        self.log_counts = np.asfortranarray(log_counts, np.float32)
        self.agreement = np.asfortranarray(mixture.agreement(held_out), np.float32)
        self.usual = mixture.frequency[: Y.shape[1]]
        rough = np.clip(held_out[:, : Y.shape[1]], self.usual / 4, 1 - (1 - self.usual) / 4)
        self.information = weights[:, None] * rough * (1 - rough)
        self.precision = np.repeat(
            [_SHARED_PRECISION, _WEAK_PRECISION, _OWN_PRECISION],
            [N_FEATURES, 4, N_FEATURES * Y.shape[1]],
        )

    def at(self, vector: Array) -> SetMixture:
        """Return the mixture with these parameters."""
        shared, (add, keep, trend, code_slope), by_label = np.split(
            vector, [N_FEATURES, N_FEATURES + 4]
        )
        usual = logit(self.usual)
        log_odds = [usual + add - _FIRST_LOG_ODDS, trend * usual / 3 + keep + _FIRST_LOG_ODDS]
        slopes = shared[:, None] + by_label.reshape(-1, N_FEATURES).T
        return replace(
            self.mixture, log_odds=np.array(log_odds), slopes=slopes, code_slope=float(code_slope)
        )

    def loss(self, vector: Array) -> tuple[float, Array]:
        """Return the negative logarithm and its gradient: free expectations less clamped ones."""
        checkpoint()
        mixture = self.at(vector)
        weights = self.weights
        log_weights = self.log_counts + np.float32(mixture.code_slope) * self.agreement
        tilt = mixture.tilt(self.features)
        value = 0.0
        terms = []
        for sign, known in (1, None), (-1, self.Y):
            posterior = mixture.tilted(log_weights, tilt, known)
            value += sign * weights @ posterior.log_total
            leaves = weights @ (posterior.parts * (posterior.p - expit(mixture.log_odds)[:, None]))
            slopes = np.einsum("rl,frl->fl", weights[:, None] * posterior.marginals, self.features)
            code = weights @ np.einsum("rk,rk->r", posterior.weights, self.agreement)
            trend = leaves[1] @ logit(self.usual) / 3
            terms.append(
                np.hstack([slopes.sum(axis=1), leaves.sum(axis=1), trend, code, *slopes.T])
            )
        pull = self.precision * vector
        return value + pull @ vector / 2, terms[0] - terms[1] + pull

    def maximise(self) -> SetMixture:
        """Run L-BFGS in coordinates that undo the rough curvature: features are much alike."""
        total = self.weights.sum()
        eye = np.eye(N_FEATURES)
        by_label = np.einsum("frl,rl,grl->lfg", self.features, self.information, self.features)
        blocks = np.vstack(
            [[by_label.sum(axis=0) + _SHARED_PRECISION * eye], by_label + _OWN_PRECISION * eye]
        )
        roots = np.linalg.cholesky(np.linalg.inv(blocks / total))
        basis = sparse.block_diag([roots[0], sparse.diags_array(_OTHER_STEPS), *roots[1:]], "csr")

        def scaled(vector: Array) -> tuple[float, Array]:
            value, gradient = self.loss(basis @ vector)
            return value / total, gradient @ basis / total

        start = np.zeros(len(self.precision))
        options = {"maxiter": _MAX_ITER, "ftol": _TOLERANCE}
        return self.at(basis @ minimize(scaled, start, (), "L-BFGS-B", True, options=options).x)
