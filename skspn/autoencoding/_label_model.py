"""From features to label sets: a predictor of labels and codes, and the circuit that it tilts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import brentq
from sklearn.utils import _safe_indexing, gen_batches

from skspn._utils import Array, checkpoint, map_threads
from skspn._utils.constants import LARGE_SAMPLE
from skspn.autoencoding._decisions import best_thresholds, overlapping_sets, search_sets
from skspn.autoencoding._rows import at_most
from skspn.autoencoding._set_mixture import Posterior, SetMixture
from skspn.circuit import BLOCK_ROWS

# From features to an estimate of each label and then each code.
Predict = Callable[[Any], Array]
# From labels and codes to such a function, and its estimates for rows that it was not fitted on.
Learn = Callable[[Array, Array], tuple[Predict, Array]]

_FILL_ROUNDS = 4  # of stochastic EM
_LEAST_EMPTY = 1e-6
_SPARE_SETS = 2  # are scored exactly beyond those asked for, as the search only estimates


@dataclass(frozen=True, eq=False)
class LabelModel:
    """A distribution over label sets for every row.

    Attributes
    ----------
    thresholds : ndarray of shape (2, n_labels)
        For micro-averaged and for macro-averaged F1. The fit fixes them, so that a row's prediction
        does not depend on its batch.
    empty : float
        A factor on the empty set, which leaves that drop labels one by one would make too likely.
    """

    predict: Predict
    mixture: SetMixture
    thresholds: Array
    empty: float

    @classmethod
    def fit(
        cls,
        Y: Array,
        weights: Array,
        units: Array,
        learn: Learn,
        embed: Callable[[Array], Array] | None,
        rng: np.random.Generator,
    ) -> LabelModel:
        """Learn from labels with NaN for unknown. Without `embed`, the labels are independent.

        `units` is the weight of one repeat of each row.
        """
        codes = np.empty((len(Y), 0), bool)
        labels = Y
        sets = np.zeros(Y.shape, bool)
        if np.isnan(Y).any():
            labels, sets = _fill(Y, weights, units, learn(Y, codes)[1], embed is not None, rng)
        elif embed is not None:
            sets = Y == 1
        codes = codes if embed is None else embed(sets)
        predict, held_out = learn(labels, codes)
        mixture, set_of = SetMixture.fit(Y, sets, codes, weights, units, held_out, rng)
        rows, shares = at_most(LARGE_SAMPLE, weights, rng)
        parts = []
        for given, Y_part in _left_out(mixture, held_out[rows], set_of[rows], units[rows], Y[rows]):
            free = given(None)
            none = given(np.zeros(Y_part.shape))
            parts.append((free.marginals, np.exp(none.log_total - free.log_total)))
        marginals, p_empty = map(np.concatenate, zip(*parts))
        seen = (weights @ ~sets.any(axis=1) + 0.5) / (weights.sum() + 0.5)
        empty = _likeliest_factor(p_empty, shares, seen)
        marginals /= 1 + (empty - 1) * p_empty[:, None]
        # A label that was never seen has only the probability that smoothing gives it.
        thresholds = np.where((Y == 1).any(axis=0), best_thresholds(marginals, shares), 0.5)
        return cls(predict, mixture, thresholds, empty)

    def marginals(self, X: Any, known: Array, n_jobs: int | None) -> Array:
        """Return each label's exact probability, given those of `known` that are not NaN."""
        return self._for_chunks(self._marginals, X, known, n_jobs)

    def log_likelihood(self, X: Any, Y: Array, n_jobs: int | None) -> Array:
        """Return the log-probability of each row's labels, of which NaN are summed out."""

        def of_chunk(estimates: Array, Y: Array) -> Array:
            return self._log_probabilities(estimates, Y * np.nan, Y[:, None])[:, 0]

        return self._for_chunks(of_chunk, X, Y, n_jobs)

    def top_sets(self, X: Any, known: Array, n: int, n_jobs: int | None) -> tuple[Array, Array]:
        """Return each row's `n` likeliest sets and their exact probabilities."""
        both = self._for_chunks(partial(self._top_sets, n=n), X, known, n_jobs)
        return both[..., :-1], both[..., -1]

    def decide(self, X: Any, known: Array, objective: str, n_jobs: int | None) -> Array:
        """Return for each row the label set that does best by `objective`, on average."""
        least = {"hamming": 0.5, "f1_micro": self.thresholds[0], "f1_macro": self.thresholds[1]}
        if objective in least:
            return self.marginals(X, known, n_jobs) > least[objective]
        return self._for_chunks(partial(self._best_sets, objective=objective), X, known, n_jobs)

    def _marginals(self, estimates: Array, known: Array) -> Array:
        posterior = self.mixture.posterior(estimates, known)
        log_empty = self.mixture.posterior(estimates, np.zeros(known.shape)).log_total
        log_total = self._discounted(posterior.log_total, log_empty, known)
        return np.minimum(posterior.marginals * np.exp(posterior.log_total - log_total)[:, None], 1)

    def _log_probabilities(self, estimates: Array, known: Array, sets: Array) -> Array:
        """Return log P(sets[:, i] | known) for each row and each i."""
        given = self.mixture.conditioner(estimates)
        log_empty = given(np.zeros(known.shape)).log_total
        events = known, *sets.swapaxes(0, 1)
        total, *parts = (self._discounted(given(Y).log_total, log_empty, Y) for Y in events)
        contradicts = (sets == 1 - known[:, None]).any(axis=2)
        return np.where(contradicts, -np.inf, np.minimum(parts - total, 0).T)

    def _discounted(self, log_total: Array, log_empty: Array, Y: Array) -> Array:
        """Put the factor on the empty set, where that is among the sets that agree with `Y`."""
        share = np.exp(np.minimum(log_empty - log_total, 0)) * ~(Y == 1).any(axis=1)
        return log_total + np.log1p((max(self.empty, _LEAST_EMPTY) - 1) * share)

    def _top_sets(self, estimates: Array, known: Array, n: int) -> Array:
        """Return the sets, each with its probability as one more column."""
        posterior = self.mixture.posterior(estimates, known)
        sets = search_sets(self.mixture.sets, posterior, n + _SPARE_SETS).astype(float)
        scores = self._log_probabilities(estimates, known, sets)[..., None]
        order = np.argsort(-scores, axis=1, kind="stable")[:, :n]
        return np.take_along_axis(np.dstack([sets, np.exp(scores)]), order, axis=1)

    def _best_sets(self, estimates: Array, known: Array, objective: str) -> Array:
        if objective == "subset_accuracy":
            return self._top_sets(estimates, known, 1)[:, 0, :-1]
        posterior = self.mixture.posterior(estimates, known)
        return overlapping_sets(self.mixture.sets, posterior, objective, self.empty)

    def _for_chunks(
        self, answer: Callable[[Array, Array], Array], X: Any, Y: Array, n_jobs: int | None
    ) -> Array:
        def run(part: slice) -> Array:
            checkpoint()
            rows = _safe_indexing(X, np.arange(part.start, part.stop))
            return answer(self.predict(rows), Y[part])

        return np.concatenate(list(map_threads(run, gen_batches(len(Y), BLOCK_ROWS), n_jobs)))


def _likeliest_factor(p: Array, weights: Array, seen: float) -> float:
    """Return the factor, up to 1, on an event of probabilities `p` that gives the share `seen`."""

    def excess(factor: float) -> float:
        return float(np.average(factor * p / (1 + (factor - 1) * p), weights=weights) - seen)

    if excess(1.0) <= 0:
        return 1.0
    return _LEAST_EMPTY if excess(_LEAST_EMPTY) >= 0 else brentq(excess, _LEAST_EMPTY, 1.0)


def _left_out(
    mixture: SetMixture, held_out: Array, set_of: Array, units: Array, Y: Array
) -> Iterator[tuple[Callable[[Array | None], Posterior], Array]]:
    """Yield the `conditioner` of some training rows, as if each were new, and their labels."""
    for part in gen_batches(len(set_of), BLOCK_ROWS):
        log_counts = mixture.log_counts_without(set_of[part], units[part])
        yield mixture.conditioner(held_out[part], log_counts), Y[part]


def _fill(
    Y: Array,
    weights: Array,
    units: Array,
    held_out: Array,
    dependent: bool,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Return the labels with probabilities in place of NaN, and a set drawn for each row."""
    sets = (Y == 1) & dependent
    no_codes = np.empty((len(Y), 0), bool)
    for _ in range(_FILL_ROUNDS if dependent else 1):
        mixture, set_of = SetMixture.fit(Y, sets, no_codes, weights, units, held_out, rng)
        marginals, drawn = [], []
        for given, known in _left_out(mixture, held_out, set_of, units, Y):
            posterior = given(known)
            luck = rng.gumbel(size=posterior.weights.shape)
            chosen = mixture.sets[(np.log(posterior.weights) + luck).argmax(axis=1)]
            p = np.where(chosen, posterior.p[1], posterior.p[0])
            marginals.append(posterior.marginals)
            drawn.append(rng.random(p.shape) < p)
        sets = np.vstack(drawn) & dependent
    return np.vstack(marginals), sets
