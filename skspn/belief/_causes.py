"""The hidden causes that the kept networks have in common.

The noise of each hidden unit is an independent source of variance. Units that the rows cannot tell
apart make one cause, within a network and across networks. They are compared by their posterior
activations on rows that the networks draw, so no training row is needed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from skspn._utils import Array, checkpoint
from skspn.belief._encoding import Encoding
from skspn.belief._network import Network, hidden_part, propagate
from skspn.belief._predict import Mixture

# Units are compared on so many rows, and their shares come from so many draws.
_N_ROWS, _N_BINS, _N_PARTICLES, _N_DRAWS = 256, 16, 16, 512
_MAX_NETWORKS = 3  # of each chain; the time to compare them grows with the square
# Two units of one network are one cause above the first likeness, and of two networks the second.
_SAME_WITHIN, _SAME_ACROSS = 0.85, 0.5
# A unit that explains one column is that column's noise. A cause has so much of the others in all.
_LEAST_TIE = 0.05
_LEAST_SHARE = 0.005  # of any column, for a unit to be looked at


class Causes(NamedTuple):
    """The causes of one network, strongest first."""

    units: Array  # the number of each among the hidden units
    signs: Array  # what makes the activation rise with the column that it explains best
    shares: Array  # (n_causes, n_columns), on average over the networks that have the cause
    agreement: Array  # the share of the chains in which most networks have it

    def read(self, activations: Array, n_causes: int) -> Array:
        """Return the strongest causes from all hidden activations, and zeros for any too few."""
        values = (activations[:, self.units] * self.signs)[:, :n_causes]
        return np.pad(values, [(0, 0), (0, n_causes - values.shape[1])])

    def activations(self, network: Network, values: Array) -> Array:
        """Undo `read`. The other units follow their parents without noise."""
        hidden = hidden_part(network)
        n = min(values.shape[1], len(self.units))
        u = np.zeros((len(values), hidden.n_units))
        for _ in range(hidden.depth):  # each pass settles one more layer
            u = np.tanh((hidden.biases + u @ hidden.weights.T) / 2)
            u[:, self.units[:n]] = values[:, :n] * self.signs[:n]
        return u


class _Found(NamedTuple):
    units: Array
    signs: Array
    shares: Array
    activations: Array  # (n_causes, _N_ROWS), standardised


def find_causes(
    chains: Sequence[Sequence[Network]],
    encoding: Encoding,
    seed: int,
    n_jobs: int | None,
    network: Network | None = None,
) -> tuple[Network, Causes]:
    """Return a network, by default the most typical one, and its causes that some chain keeps."""
    kept = [chain[:: -1 - (len(chain) - 1) // _MAX_NETWORKS] for chain in chains]
    networks = [network for chain in kept for network in chain]
    given = [] if network is None else [network]
    found = _describe(Mixture(networks + given, seed, _N_PARTICLES, n_jobs), encoding)
    reference = found[-1]
    found = found[: len(networks)]
    if network is None:
        misfits = [(not n.depth, _distance(f, found)) for n, f in zip(networks, found)]
        typical = misfits.index(min(misfits))
        network = networks[typical]
        reference = found[typical]

    matched = _match(reference, found)
    is_present = matched.any(axis=2)
    by_chain = np.split(is_present, np.cumsum([len(chain) for chain in kept])[:-1])
    agreement = np.mean([chain.mean(axis=0) > 0.5 for chain in by_chain], axis=0)
    shares = matched.sum(axis=0) / np.maximum(is_present.sum(axis=0), 1)[:, None]
    shares /= np.maximum(shares[agreement > 0].sum(axis=0), 1)  # the means are of other networks
    order = np.argsort(-shares.sum(axis=1), kind="stable")
    order = order[agreement[order] > 0]
    fields = reference.units, reference.signs, shares, agreement
    return network, Causes(*(field[order] for field in fields))


def _describe(mixture: Mixture, encoding: Encoding) -> list[_Found]:
    """Find each network's own causes."""
    rng = np.random.default_rng(mixture.seed)
    sources = mixture.prior_sources(rng, _N_ROWS, background=False)
    x = sources.mean + sources.scale * rng.standard_normal(sources.mean.shape)
    cells = encoding.cells(encoding.rows(x, rng))
    # A column's share is the mean of its units', by how often each one's cell is known.
    weights = np.isfinite(cells).any(axis=0).mean(axis=1)
    to_columns = weights[:, None] * np.eye(len(encoding.varies))[encoding.owners]
    to_columns /= np.maximum(to_columns.sum(axis=0), 1 / _N_ROWS)

    found = []
    for network, posterior in zip(mixture.networks, mixture.infer(cells)):
        by_unit = variance_shares(rng, network)
        shares = by_unit @ to_columns
        u = posterior.activations.T
        u = (u - u.mean(axis=1, keepdims=True)) / (u.std(axis=1, keepdims=True) + 1e-12)
        units = np.argsort(-shares.sum(axis=1), kind="stable")
        units = units[shares[units].max(axis=1) > _LEAST_SHARE]
        is_same = _likeness(u[units], u[units]) > _SAME_WITHIN
        leaders: list[int] = []
        for i, unit in enumerate(units):
            if twins := [k for k in leaders if is_same[i, k]]:
                shares[units[twins[0]]] += shares[unit]
            else:
                leaders.append(i)
        units = units[leaders]
        units = units[shares[units].sum(axis=1) - shares[units].max(axis=1) > _LEAST_TIE]
        signs = np.copysign(1.0, np.sum(u[units] * x[by_unit[units].argmax(axis=1)], axis=1))
        found.append(_Found(units, signs, shares[units], u[units]))
    return found


def variance_shares(rng: Generator, network: Network) -> Array:
    """Return the share of each visible unit's variance that each hidden unit's noise causes.

    These are Sobol's total effects, scaled so that what units cause together counts once.
    """
    n_visible = network.layer_sizes[0]
    hidden = hidden_part(network)
    weights = network.weights[:n_visible, n_visible:]
    noise = rng.standard_normal((hidden.n_units, _N_DRAWS))
    u = np.tanh(propagate(hidden, noise) / 2)
    effects = np.empty(weights.T.shape)
    for j in range(hidden.n_units):
        checkpoint()
        other = noise.copy()
        other[j] = np.roll(noise[j], 1)
        change = np.tanh(propagate(hidden, other) / 2) - u
        moved = change.any(axis=1)
        effects[j] = np.mean((weights[:, moved] @ change[moved]) ** 2, axis=1)
    explained = np.var(weights @ u, axis=1)
    share = explained / (explained + 1 / network.precisions[:n_visible])
    return effects * share / np.maximum(effects.sum(axis=0), np.finfo(float).tiny)


def _match(reference: _Found, found: list[_Found]) -> Array:
    """Return what each network explains with each cause of the reference, if it has that cause."""
    shares = np.zeros((len(found), *reference.shares.shape))
    for summed, other in zip(shares, found if len(reference.units) else []):
        checkpoint()
        likeness = _likeness(other.activations, reference.activations)
        is_matched = likeness.max(axis=1) > _SAME_ACROSS
        np.add.at(summed, likeness.argmax(axis=1)[is_matched], other.shares[is_matched])
    return shares


def _distance(reference: _Found, found: list[_Found]) -> float:
    """Return how much the shares of all networks differ from those of the reference."""
    matched = _match(reference, found)
    unmatched = sum(other.shares.sum() for other in found) - matched.sum()
    return np.abs(matched - reference.shares).sum() + unmatched


def _likeness(some: Array, others: Array) -> Array:
    """Return how nearly two activations are functions of each other, by their correlation ratios.

    A correlation would not do, as each chain may start its path round a ring at another point.
    """

    def explained(causes: Array, effects: Array) -> Array:
        bins = np.argsort(causes, axis=1).reshape(len(causes), _N_BINS, _N_ROWS // _N_BINS)
        ratios = [np.mean(effects.T[rows].mean(axis=1) ** 2, axis=0) for rows in bins]
        return np.reshape(ratios, (len(causes), len(effects)))

    return np.minimum(explained(some, others), explained(others, some).T)
