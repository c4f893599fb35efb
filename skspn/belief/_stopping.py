"""How long chains run: until doubling their length no longer changes what they predict.

Chains may wander among graphs for ever, so the graphs are not compared. The mixture of the kept
networks scores a probe of the training rows, at each length and at half of it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp
from tqdm.auto import tqdm

from skspn._utils import Array
from skspn.belief._predict import Mixture
from skspn.belief._sampler import Chain, Plan, run_chains
from skspn.belief._state import Cells

# Both in nats a row for each column. Chains stop once a doubling changes their score by less than
# the first. Above the second, it has narrowed each column's prediction by more than 5%.
_SETTLED_CHANGE, _LARGE_CHANGE = 0.005, 0.05
_PROBE_NOISE = 0.01  # two sets of networks of one posterior differ by about this much
_N_ERRORS = 2  # standard errors by which a change must be large
# Those limits grow with the columns faster than the error does, so wide probes need fewer rows.
_PROBE_CELLS, _PROBE_ROW_BOUNDS, _PROBE_PARTICLES = 4096, (64, 256), 16
# The longest chain shrinks with the square root of a sweep's work. That grows with the cells and,
# beyond so many columns, with the hidden units that they bring.
_SWEEPS_TIMES_ROOT, _LONGEST_BOUNDS, _FEW_COLUMNS = 150_000, (150, 1600), 25
_SHORTEST = 400  # shorter chains still shed units, with gains too slow for the probe to see


class Check(NamedTuple):
    """How much the probe's mean score has changed from one length of the chains to another."""

    since: int
    sweep: int
    change: float
    error: float  # its standard error over the rows

    def is_settled(self, n_visible: int) -> bool:
        """Tell whether running on is not worth the time."""
        return abs(self.change) + self.error < _PROBE_NOISE + _SETTLED_CHANGE * n_visible

    def is_large(self, n_visible: int) -> bool:
        """Tell whether the predictions were clearly still on their way."""
        return abs(self.change) - _N_ERRORS * self.error > _LARGE_CHANGE * n_visible


def run_until_settled(
    chains: list[Chain],
    plan: Plan,
    n_iter: int | None,
    n_networks: int,
    seed: int,
    n_jobs: int | None,
    verbose: bool,
) -> tuple[list[Chain], list[Check], Check]:
    """Advance the chains by `n_iter` sweeps or, with None, until they have settled.

    The last result compares the chain of the best score with that of the worst.
    """
    n_visible, n_rows = plan.cells.lower.shape
    n_probed = np.clip(_PROBE_CELLS // n_visible, *_PROBE_ROW_BOUNDS)
    rows = np.random.default_rng(seed).permutation(n_rows)[:n_probed]
    probe = Cells(plan.cells.lower[:, rows], plan.cells.upper[:, rows])

    def score(chains: list[Chain]) -> Array:
        mixtures = [Mixture(chain.networks, seed, _PROBE_PARTICLES, n_jobs) for chain in chains]
        return np.array([mixture.log_density(probe) for mixture in mixtures])

    done = sum(map(len, chains[0].trace))
    lengths = _lengths(done, n_iter, n_rows * n_visible * max(n_visible / _FEW_COLUMNS, 1))
    before = score(chains) if done else None
    checks = []
    with tqdm(total=lengths[-1] - done, unit="sweep", disable=not verbose) as bar:
        for length in lengths:
            # The kept networks are evenly spaced over the new sweeps of the second half.
            n_usable = length - max(done, length // 2)
            keep = length - done - 1 - np.arange(n_networks) * n_usable // n_networks
            chains = run_chains(chains, plan, length - done, keep, n_jobs, bar.update)
            after = score(chains)
            if before is not None:
                change = logsumexp(after, axis=0) - logsumexp(before, axis=0)
                checks.append(_check(done, length, change))
                if n_iter is None and checks[-1].is_settled(n_visible):
                    break
            before, done = after, length
    worst, best = after[after.mean(axis=1).argsort()[[0, -1]]]
    gap = _check(length, length, best - worst)
    return [replace(chain, state=None) for chain in chains], checks, gap


def _check(since: int, sweep: int, change: Array) -> Check:
    return Check(since, sweep, float(change.mean()), float(change.std() / np.sqrt(len(change))))


def _lengths(done: int, n_iter: int | None, work: float) -> list[int]:
    """Return the lengths at which the chains are checked. Each is about twice the one before."""
    if n_iter is not None:
        return [length for length in ((done + n_iter) // 2, done + n_iter) if length > done]
    most = int(np.clip(_SWEEPS_TIMES_ROOT / np.sqrt(work), *_LONGEST_BOUNDS))
    lengths = [done + most] if done else [most // 2, most]
    while lengths[0] // 2 >= max(_SHORTEST, 2 * done):
        lengths.insert(0, lengths[0] // 2)
    return lengths
