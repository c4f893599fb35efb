"""The distribution of the visible units: an even mixture of networks and a background."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import log_expit, log_ndtr, logsumexp, ndtri, ndtri_exp

from skspn._utils import Array, Jobs
from skspn.belief._filter import infer_rows
from skspn.belief._network import Network, propagate
from skspn.belief._proposal import Proposal, make_proposal
from skspn.belief._state import Cells

# The predictive keeps this share for rows that no network explains. Activations are bounded and
# visible noise can be tiny, so without it one outlier would decide a mean score.
_BACKGROUND_SHARE = 1e-6


class Posterior(NamedTuple):
    """What one network makes of some rows."""

    log_density: Array  # (n_rows,)
    activations: Array  # (n_rows, n_hidden), the posterior mean of u
    draws: Array  # (n_rows, n_draws, n_hidden), of u


class Sources(NamedTuple):
    """For each of some draws, the distribution of the visible ``x`` given the hidden units."""

    mean: Array  # (n_visible, n_draws)
    scale: Array
    is_background: Array  # (n_draws,); if so, each x is standard logistic instead

    def draw(self, rng: Generator, cells: Cells) -> Array:
        """Draw each ``x`` between its bounds."""
        lower, upper = ((bound - self.mean) / self.scale for bound in cells)
        share = rng.uniform(2.0**-53, 1, lower.shape)
        flat = self.is_background
        z = _quantile(share, lower, upper, log_ndtr, ndtri_exp)
        z[:, flat] = _quantile(
            share[:, flat], lower[:, flat], upper[:, flat], log_expit, _logit_exp
        )
        return np.clip(self.mean + self.scale * z, *cells)


@dataclass(frozen=True, eq=False)
class Mixture:
    """Networks, and how to integrate out their hidden units. The seed fixes every estimate."""

    networks: Sequence[Network]
    seed: int
    n_particles: int
    n_jobs: int | None

    def log_density(self, cells: Cells) -> Array:
        """Estimate the log-density of each row."""
        return logsumexp(self._log_joint(self.infer(cells), cells), axis=0)

    def infer(
        self, cells: Cells, n_draws: int = 0, rng: Generator | None = None
    ) -> list[Posterior]:
        """Return what each network makes of the rows. With `rng`, each row has its own luck."""
        shape = len(self.networks), cells.lower.shape[1] if rng else 1
        keys = (rng or np.random.default_rng(self.seed)).integers(2**62, size=shape)
        lower, upper = (np.ascontiguousarray(bound.T) for bound in cells)
        keys = np.broadcast_to(keys.astype(np.uint64), (len(keys), len(lower)))
        tasks = [
            partial(infer_rows, proposal, lower, upper, row_keys, self.n_particles, n_draws)
            for proposal, row_keys in zip(self._proposals, keys)
        ]
        return [Posterior(p, u.clip(-1, 1), draws) for p, u, draws in Jobs(self.n_jobs).run(tasks)]

    def prior_sources(self, rng: Generator, n_draws: int, background: bool) -> Sources:
        """Draw a network and its hidden units, with nothing given."""
        choice = _choose(rng, np.repeat(self._log_shares[:, None], n_draws, axis=1), background)

        def hidden(i: int) -> Array:
            network = self.networks[i]
            noise = rng.standard_normal((network.n_units, np.count_nonzero(choice == i)))
            return np.tanh(propagate(network, noise)[network.layer_sizes[0] :] / 2)

        return self._sources(choice, hidden)

    def posterior_sources(
        self, rng: Generator, cells: Cells, n_draws: int, background: bool
    ) -> Sources:
        """Draw a network and its hidden units given each row, `n_draws` times in a row."""
        found = self.infer(cells, n_draws, rng)
        choice = _choose(rng, np.repeat(self._log_joint(found, cells), n_draws, axis=1), background)
        chosen = choice.reshape(-1, n_draws)
        return self._sources(choice, lambda i: found[i].draws[chosen == i].T)

    def spread(self, cells: Cells, n_draws: int, noisy: Array) -> Array:
        """Return visible ``x`` that spread evenly over each row's posterior under each network.

        The shape is (n_rows, n_networks * n_draws, n_visible). Networks count alike. Weighting them
        by a wide row would leave just one, and lose what averaging gains. `noisy` says which units
        get their noise.
        """
        n_total = len(self.networks) * n_draws
        even = np.outer(ndtri((np.arange(n_total) + 0.5) / n_total), noisy)
        shuffled = np.random.default_rng(self.seed).permuted(even, axis=0)
        noise = np.split(shuffled, len(self.networks))
        parts = []
        for network, found, z in zip(self.networks, self.infer(cells, n_draws), noise):
            n = network.layer_sizes[0]
            mean = network.biases[:n] + found.draws @ network.weights[:n, n:].T
            parts.append(mean + z / np.sqrt(network.precisions[:n]))
        return np.concatenate(parts, axis=1)

    @cached_property
    def _proposals(self) -> list[Proposal]:
        tasks = [
            partial(make_proposal, network, self.seed + i, self.n_particles)
            for i, network in enumerate(self.networks)
        ]
        return Jobs(self.n_jobs).run(tasks)

    @property
    def _log_shares(self) -> Array:
        """Those of the networks, and last that of the background."""
        n = len(self.networks)
        return np.log(np.r_[np.full(n, (1 - _BACKGROUND_SHARE) / n), _BACKGROUND_SHARE])

    def _log_joint(self, found: list[Posterior], cells: Cells) -> Array:
        parts = [posterior.log_density for posterior in found] + [_log_background(cells)]
        return self._log_shares[:, None] + parts

    def _sources(self, choice: Array, hidden: Callable[[int], Array]) -> Sources:
        """Describe draws from the chosen networks, whose activations `hidden` gives."""
        n = self.networks[0].layer_sizes[0]
        mean = np.zeros((n, len(choice)))
        scale = np.ones((n, len(choice)))
        for i, network in enumerate(self.networks):
            mean[:, choice == i] = network.biases[:n, None] + network.weights[:n, n:] @ hidden(i)
            scale[:, choice == i] = network.precisions[:n, None] ** -0.5
        return Sources(mean, scale, choice == len(self.networks))


def _log_background(cells: Cells) -> Array:
    """Return each row's log-density if its visible activations are uniform, and so x logistic."""
    lower, upper = cells
    width_factor = np.where(lower < upper, -np.expm1(lower - upper), 1)
    return (log_expit(upper) + log_expit(-lower) + np.log(width_factor)).sum(axis=0)


def _choose(rng: Generator, log_weights: Array, background: bool) -> Array:
    """Draw a row for each column, by Gumbel's trick; the last only if `background` is true."""
    log_weights = log_weights if background else log_weights[:-1]
    return np.argmax(log_weights + rng.gumbel(size=log_weights.shape), axis=0)


def _quantile(
    share: Array,
    lower: Array,
    upper: Array,
    log_cdf: Callable[[Array], Array],
    inverse: Callable[[Array], Array],
) -> Array:
    """Return a quantile of a symmetric distribution between bounds, however far out those are."""
    flip = lower > -upper  # logarithms are exact only in the lower tail
    low = log_cdf(np.where(flip, -upper, lower))
    high = log_cdf(np.where(flip, -lower, upper))
    z = inverse(high + np.log(share + (1 - share) * np.exp(low - high)))
    return np.where(flip, -z, z)


def _logit_exp(log_share: Array) -> Array:
    return log_share - np.log(-np.expm1(log_share))
