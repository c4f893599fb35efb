"""The rich embedding: each column's own value, and how well the row fits some chosen nodes.

A node's log activation is standardised and bent by an exponential. That makes it a bump around the
rows that the node stands for, and a linear model can add bumps up to any shape. Nodes are chosen
one by one, each as the one of which the earlier ones explain least.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from sklearn.utils import gen_batches
from sklearn.utils.extmath import randomized_svd

from skspn._utils import Array
from skspn._utils.constants import SMALL_SAMPLE
from skspn.autoencoding._activations import Activations
from skspn.autoencoding._embedding import Embedding
from skspn.autoencoding._factor_model import FactorModel, centred
from skspn.autoencoding._rows import at_most, merge_repeats
from skspn.autoencoding._values import Values, are_labels
from skspn.circuit import BLOCK_ROWS, Circuit, most_probable
from skspn.columns import Column

# More candidates, nodes or factors of the decoder cost time and gain next to nothing.
_N_CANDIDATES, _N_NODES, _N_FACTORS = 1100, 768, 128
# In standard deviations of an activation: it grows by e over the first, and stops at the second.
_BEND, _CEILING = 4.0, 4.0
_LEAST_SPREAD = 0.01  # in nats; an activation that varies less is not blown up
_LEAST_NOVELTY = 1e-5  # the variance that a node must add to those before it
# The variance of all values, and of all other components. More makes an unscaled linear model slow.
_VALUES_VARIANCE, _OTHERS_VARIANCE = 6.0, 14.0
_FILTER_DEVIATIONS = 2.0  # what counts as high
_N_ABOUT, _LEAST_ABOUT = 3, 0.25  # a component's columns, and their share of the first one's R²


@dataclass(eq=False)
class RichEmbedding(Embedding):
    """The first `n_own` features of `values`, the bent `activations`, and the values along `axes`.

    The axes stand in for values that have no room. Each component is multiplied by its `gain`.
    """

    values: Values
    activations: Activations
    axes: Array
    n_own: int
    labels: list[str]
    gain: Array
    decoder: FactorModel  # of all features, kept or not
    is_label: Array

    _axis_kind = "factor"

    def __post_init__(self) -> None:
        super().__init__(self.activations.source)

    @classmethod
    def fit(
        cls,
        circuit: Circuit,
        columns: Sequence[Column],
        rows: Array,
        weights: Array,
        which: str | Sequence[int],
        max_features: int | None,
    ) -> RichEmbedding:
        """Learn from encoded rows with positive weights. Nodes are chosen among `which`."""
        rng = np.random.default_rng(0)  # so that the circuit's seed alone decides the embedding
        distinct, weights = merge_repeats(weights, rows)
        values = Values.fit(columns, rows[distinct], weights)
        sample, shares = at_most(SMALL_SAMPLE, weights, rng)
        rows = rows[distinct[sample]]
        shares = shares / shares.sum()
        filled = fill(circuit, values.anonymous(rows))
        labels = values.names(columns)
        n_values = len(values.column)
        room = max_features or len(labels) + _N_NODES
        axes = np.empty((n_values, 0))
        n_all_own = len(labels)
        n_own = min(room, len(labels))
        if room < n_values:
            squashed = np.arcsinh(values.features(filled)[:, :n_values])
            axes, leaders = _rotated_axes(squashed, shares, room)
            labels = [labels[k].replace("value", "factor", 1) for k in leaders]
            n_own = 0
        n_nodes = max(room - n_all_own, 0)
        activations = _choose_nodes(Activations(circuit, which), filled, shares, n_nodes, rng)

        features = _features(values, activations, axes, rows, filled)
        decoder = FactorModel.fit(features, shares, max(_N_FACTORS, axes.shape[1]))
        of_own, of_others = np.split((centred(features, shares) ** 2).sum(axis=0), [n_all_own])
        gains = [_VALUES_VARIANCE / max(of_own.sum(), _VALUES_VARIANCE)] * n_own
        gains += [_OTHERS_VARIANCE / max(of_others.sum(), _OTHERS_VARIANCE)] * len(of_others)
        labels = labels[:room] + activations.names
        is_label = are_labels(columns)
        return cls(values, activations, axes, n_own, labels, np.sqrt(gains), decoder, is_label)

    @property
    def owners(self) -> Array:
        owners = np.full(len(self.gain), self.nodes.root)
        owners[self._node_span] = self.activations.owners
        return owners

    @property
    def names(self) -> list[str]:
        return self.labels

    @property
    def scopes(self) -> list[tuple[int, ...]]:
        columns = np.append(self.values.column, self.values.holed)[: self.n_own]
        return [(j,) for j in columns.tolist()] + super().scopes[self.n_own :]

    @property
    def details(self) -> dict[str, Array]:
        values, n_values = self.values, min(self.n_own, len(self.values.column))
        kinds = ["value"] * n_values + ["missing"] * (self.n_own - n_values)
        kinds += [*self.activations.kinds] + [self._axis_kind] * self.axes.shape[1]
        offset = np.zeros(self.width)
        scale = 1 / self.gain
        offset[:n_values] = values.mean[:n_values]
        scale[:n_values] *= values.scale[:n_values]
        return {"kind": np.array(kinds), "offset": offset, "scale": scale}

    @property
    def about(self) -> list[tuple[int, ...]]:
        """For each component, the few columns of its scope that it correlates with most."""
        loadings, column = self.decoder.loadings, self.values.column
        variance = ((loadings**2).sum(axis=0) + self.decoder.noise)[: len(column)]
        found = self.scopes
        for k in range(self.n_own, self.width):
            explained = (loadings[:, self._kept[k]] @ loadings[:, : len(column)]) ** 2 / variance
            strength = np.bincount(column, explained)[list(found[k])]
            best = np.argsort(-strength, kind="stable")[:_N_ABOUT]
            best = best[strength[best] >= _LEAST_ABOUT * strength.max()]
            found[k] = tuple(found[k][i] for i in best)
        return found

    def encode(self, rows: Array, out: Array, first: int) -> None:
        out = out[:, first : first + len(rows)]
        for part in gen_batches(len(rows), BLOCK_ROWS):
            out[:, part] = (self._all_features(rows[part])[:, self._kept] * self.gain).T

    def filters(self) -> Array:
        """Return the row that each component stands for when it is high."""
        values, n_values = self.values, min(self.n_own, len(self.values.column))
        modes = np.full((self.width, self.circuit.n_columns), np.nan)
        high = np.minimum(values.mean + _FILTER_DEVIATIONS * values.scale, values.high)
        high = np.where(self.is_label[values.column], np.round(high), high)
        high = np.where(np.isnan(values.code), high, np.where(values.code < 0, np.nan, values.code))
        modes[np.arange(n_values), values.column[:n_values]] = high[:n_values]
        modes[self._node_span] = self.activations.filters()
        # The values to expect where one axis alone is known.
        axes = self.decoder.loadings[:, self._kept[self._node_span.stop :]]
        shift = (axes / np.linalg.norm(axes, axis=0).clip(_LEAST_NOVELTY)).T @ self.decoder.loadings
        expected = (self.decoder.mean + _FILTER_DEVIATIONS * shift)[:, : len(values.column)]
        modes[self._node_span.stop :] = values.rows(expected, True, self.is_label)
        return modes

    def _all_features(self, rows: Array) -> Array:
        filled = fill(self.source, self.values.anonymous(rows))
        return _features(self.values, self.activations, self.axes, rows, filled)

    def _decode_block(self, embedded: Array) -> Array:
        features = np.full((len(embedded), len(self.decoder.mean)), np.nan)
        features[:, self._kept] = embedded / self.gain
        n_values = len(self.values.column)
        expected = self.decoder.complete(features)[:, :n_values]
        return self.values.rows(expected, np.isnan(features[:, :n_values]), self.is_label)

    def _expect_block(self, embedded: Array, is_label: Array) -> Array:
        return self._decode_block(embedded)  # a Gaussian's mode is its mean

    @property
    def _kept(self) -> Array:
        n_all_own = len(self.values.column) + len(self.values.holed)
        return np.r_[: self.n_own, n_all_own : len(self.decoder.mean)]

    @property
    def _node_span(self) -> slice:
        return slice(self.n_own, self.n_own + self.activations.width)


def fill(circuit: Circuit, rows: Array) -> Array:
    """Return the rows with their missing cells completed by max-product."""
    rows, holed = np.array(rows), np.isnan(rows).any(axis=1)
    if holed.any():
        rows[holed] = most_probable(Circuit([circuit.as_graph]), rows[holed])
    return rows


def _features(values: Values, nodes: Activations, axes: Array, rows: Array, filled: Array) -> Array:
    plain = values.features(rows, filled)
    squashed = np.arcsinh(plain[:, : len(axes)])  # so that no outlying value gets an axis to itself
    return np.hstack([plain, _bent(nodes(filled)), squashed @ axes])


def _bent(deviations: Array) -> Array:
    return np.expm1(np.minimum(deviations, _CEILING) / _BEND)


def _choose_nodes(
    nodes: Activations, rows: Array, shares: Array, most: int, rng: np.random.Generator
) -> Activations:
    """Draw candidates by the share of rows that reach them, and pivot a Cholesky factorisation."""
    if not most:
        return nodes.subset(np.empty(0, int), np.empty((2, 0)))
    luck = nodes.nodes.reach[nodes.owners] / rng.exponential(size=nodes.width)
    drawn = np.argsort(-luck)[: max(_N_CANDIDATES, most)]
    plain = nodes.subset(drawn, np.repeat([[0.0], [1.0]], len(drawn), axis=1))(rows)
    spread = np.linalg.norm(centred(plain, shares), axis=0)
    scaling = np.array([shares @ plain, np.maximum(spread, _LEAST_SPREAD)])
    bumps = centred(_bent((plain - scaling[0]) / scaling[1]), shares)
    order = linalg.lapack.dpstrf(bumps.T @ bumps, tol=_LEAST_NOVELTY)[1] - 1
    chosen = order[spread[order] > _LEAST_NOVELTY][:most]
    return nodes.subset(drawn[chosen], scaling[:, chosen])


def _rotated_axes(features: Array, shares: Array, n_axes: int) -> tuple[Array, Array]:
    """Return principal axes, turned so that each lies near one feature, and those features."""
    axes = randomized_svd(centred(features, shares), n_axes, random_state=0)[2]
    leaders = linalg.qr(axes, mode="r", pivoting=True)[1][: len(axes)]
    return axes.T @ linalg.polar(axes[:, leaders])[0], leaders
