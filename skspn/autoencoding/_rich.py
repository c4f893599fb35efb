"""The rich embedding: each column's own value, and blends of many nodes.

Three kinds of node tell how alike two rows are: the circuit's own, through their activations; a
Gaussian product around each of some training rows, the landmarks; and a distance from each landmark
that adds over the columns. The blends are the kernel principal components of all three together.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist
from sklearn.utils import gen_batches

from skspn._utils import Array
from skspn.autoencoding._activations import Activations
from skspn.autoencoding._embedding import Embedding
from skspn.autoencoding._rows import at_most, merge_repeats
from skspn.autoencoding._values import OwnValues, are_labels
from skspn.circuit import BLOCK_ROWS, Circuit, GraphCircuit, most_probable
from skspn.columns import Column

_N_LANDMARKS, _N_BLENDS, _MAX_NODES = 1000, 256, 2048
_SHARPNESS = 1.5  # of the Gaussians, in units of the mean squared distance
# The variance that each part brings. More in all makes an unscaled linear model slow to converge.
_GAUSSIAN, _ADDITIVE, _NODES, _VALUES = 7.0, 2.0, 5.0, 6.0
_BLENDED_VALUES = 40.0  # where the values have no columns of their own, the blends must keep them
_FAR = 4.0  # standard deviations, beyond which an activation grows by its logarithm
_LEAST_VARIANCE = 1e-7  # of a blend; less is rounding
_LEAST_NOISE = 1e-2  # of a standardised value, around what the blends say of it
_FILTER_DEVIATIONS = 2.0


@dataclass(frozen=True, eq=False)
class Inputs:
    """What the blends are linear in: the two kinds of likeness, the activations and the values."""

    values: OwnValues
    activations: Activations
    holed: Array  # the columns that lacked cells in training; a hole is then a fact of its own
    landmarks: Array  # their `_places`
    gamma: float

    @classmethod
    def fit(
        cls, values: OwnValues, activations: Activations, holed: Array, rows: Array, shares: Array
    ) -> Inputs:
        """Take the rows as landmarks."""
        inputs = cls(values, activations, holed, np.empty(0), 0.0)
        places = inputs._places(rows, fill(activations.circuit, rows))
        spread = 2 * shares @ ((places - shares @ places) ** 2).sum(axis=1)
        return replace(inputs, landmarks=places, gamma=_SHARPNESS / max(spread, _LEAST_VARIANCE))

    def __call__(self, rows: Array) -> list[Array]:
        """Return the four parts for some encoded rows."""
        from sklearn.metrics.pairwise import euclidean_distances

        filled, nodes = fill(self.activations.circuit, rows), self.activations
        places, graded = self._places(rows, filled), np.flatnonzero(self.values.is_graded)
        gaussian = np.exp(-self.gamma * euclidean_distances(places, self.landmarks, squared=True))
        additive = -cdist(places[:, graded], self.landmarks[:, graded], "cityblock")
        activations, far = np.empty((nodes.width, len(rows))), _FAR * nodes.spread
        nodes.encode(filled, activations, 0)
        return [
            gaussian,
            additive,
            np.arcsinh(activations.T / far),
            self.values.standardised(filled),
        ]

    def _places(self, rows: Array, filled: Array) -> Array:
        return np.hstack([self.values.normal_scores(filled), np.isnan(rows[:, self.holed])])


@dataclass(frozen=True, eq=False)
class Blends:
    """Uncorrelated components, ``inputs @ slopes - offset``, and what they say of the values.

    The standardised values are taken to be ``centre + blends @ loadings``, plus independent noise.
    """

    slopes: Array  # (n_inputs, n_blends)
    offset: Array
    variance: Array
    centre: Array
    loadings: Array  # (n_blends, n_values)
    noise: Array

    @classmethod
    def fit(cls, parts: list[Array], shares: Array, n_blends: int, of_values: float) -> Blends:
        """Find the principal components among the landmarks, whose inputs are `parts`."""
        linear = [own - shares @ own for own in parts[2:]]
        kernels = [_centred(own, shares) for own in parts[:2]] + [own @ own.T for own in linear]
        totals = np.array([shares @ own.diagonal() for own in kernels])
        factors = np.array([_GAUSSIAN, _ADDITIVE, _NODES, of_values])
        factors *= (totals > _LEAST_VARIANCE) / np.maximum(totals, _LEAST_VARIANCE)
        roots = np.sqrt(shares)[:, None]
        variance, vectors = linalg.eigh(roots * np.tensordot(factors, kernels, 1) * roots.T)
        kept = np.flatnonzero(variance > _LEAST_VARIANCE)[::-1][:n_blends]
        variance, vectors = variance[kept], vectors[:, kept]
        vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(kept))])
        dual = roots * vectors / np.sqrt(variance)
        blocks = [dual, dual, *(own.T @ dual for own in linear)]
        slopes = np.vstack([factor * own for factor, own in zip(factors, blocks)])
        loadings = dual.T @ linear[1]
        noise = np.maximum(shares @ linear[1] ** 2 - variance @ loadings**2, _LEAST_NOISE)
        offset = shares @ np.hstack(parts) @ slopes
        return cls(slopes, offset, variance, shares @ parts[3], loadings, noise)

    def expected_values(self, values: Array, blends: Array) -> Array:
        """Fill in the NaN among the values with their means, given whatever is not NaN."""
        known = np.nan_to_num(blends)
        result = self.centre + known @ self.loadings
        has_holes = np.isnan(values).any(axis=1) & np.isnan(blends).any(axis=1)
        for row in np.flatnonzero(has_holes & ~np.isnan(values).all(axis=1)):
            seen, lost = ~np.isnan(values[row]), np.isnan(blends[row])
            loadings = self.loadings[np.ix_(lost, seen)]
            weighted = loadings / self.noise[seen]
            precision = weighted @ loadings.T + np.diag(1 / self.variance[lost])
            inferred = np.linalg.solve(precision, weighted @ (values[row] - result[row])[seen])
            result[row] += inferred @ self.loadings[lost]
        return np.where(np.isnan(values), result, values)


class Rich(Embedding):
    """The values times `factor`, and then the blends. Without room for all values, blends alone."""

    def __init__(
        self, inputs: Inputs, blends: Blends, value_names: list[str], factor: float, is_label: Array
    ) -> None:
        super().__init__(inputs.activations.source)
        self.inputs, self.blends, self.value_names = inputs, blends, value_names
        self.factor, self.is_label = factor, is_label

    @classmethod
    def fit(
        cls,
        circuit: Circuit,
        columns: Sequence[Column],
        rows: Array,
        weights: Array,
        which: str | Sequence[int],
        max_features: int | None,
    ) -> Rich:
        """Learn from encoded rows with positive weights. `which` nodes are blended."""
        activations = Activations(circuit, which, _MAX_NODES)
        distinct, weights = merge_repeats(weights, rows)
        rows, holed = rows[distinct], np.flatnonzero(np.isnan(rows).any(axis=0))
        values = OwnValues.fit(columns, fill(activations.circuit, rows), weights)
        # A fixed seed, so that the circuit's seed alone decides the embedding.
        chosen, shares = at_most(_N_LANDMARKS, weights, np.random.default_rng(0))
        rows, shares = rows[chosen], shares / shares.sum()
        inputs = Inputs.fit(values, activations, holed, rows, shares)
        parts, n_values = inputs(rows), len(values.column)
        if max_features is None or max_features >= n_values:
            room = _N_BLENDS if max_features is None else max_features - n_values
            blends = Blends.fit(parts, shares, room, 0.0)
        else:
            blends = Blends.fit(parts, shares, max_features, _BLENDED_VALUES)
            n_values = 0 if len(blends.variance) else 1  # the rows are all alike
        factor = float(np.sqrt(_VALUES / max(shares @ (parts[3] ** 2).sum(axis=1), _VALUES)))
        names = [_name(columns[j], code) for j, code in zip(values.column[:n_values], values.code)]
        return cls(inputs, blends, names, factor, are_labels(columns))

    @property
    def owners(self) -> Array:
        return np.full(len(self.value_names) + len(self.blends.variance), self.nodes.root)

    @property
    def names(self) -> list[str]:
        return self.value_names + [f"blend{k}" for k in range(len(self.blends.variance))]

    @property
    def scopes(self) -> list[tuple[int, ...]]:
        own = [(j,) for j in self.inputs.values.column[: len(self.value_names)].tolist()]
        return own + super().scopes[len(own) :]

    @property
    def details(self) -> dict[str, Array]:
        values, n_values, n_blends = (
            self.inputs.values,
            len(self.value_names),
            len(self.blends.offset),
        )
        return {
            "kind": np.repeat(["value", "blend"], [n_values, n_blends]),
            "offset": np.append(values.mean[:n_values], np.zeros(n_blends)),
            "scale": np.append(values.scale[:n_values] / self.factor, np.ones(n_blends)),
        }

    def encode(self, rows: Array, out: Array, first: int) -> None:
        out, n_values = out[:, first : first + len(rows)], len(self.value_names)
        for part in gen_batches(len(rows), BLOCK_ROWS):
            parts = self.inputs(rows[part])
            out[:n_values, part] = self.factor * parts[3].T[:n_values]
            out[n_values:, part] = (np.hstack(parts) @ self.blends.slopes - self.blends.offset).T

    def _decode_block(self, embedded: Array) -> Array:
        known, n_values = (
            np.full((len(embedded), len(self.blends.centre)), np.nan),
            len(self.value_names),
        )
        known[:, :n_values] = embedded[:, :n_values] / self.factor
        expected = self.blends.expected_values(known, embedded[:, n_values:])
        return self.inputs.values.rows(expected, np.isnan(known), self.is_label)

    def _expect_block(self, embedded: Array, is_label: Array) -> Array:
        return self._decode_block(embedded)  # a Gaussian's mode is its mean

    def filters(self) -> Array:
        """Return the row that each component gives when it alone is known, and high."""
        values, n_values = self.inputs.values, len(self.value_names)
        highest = (values.knots[:, -1] - values.mean) / values.scale
        own = np.where(values.is_graded, np.minimum(highest, _FILTER_DEVIATIONS), highest)
        modes = np.full((self.width, self.circuit.n_columns), np.nan)
        for k, j in enumerate(values.column[:n_values]):
            value = own[k] * values.scale[k] + values.mean[k]
            value = np.round(value) if self.is_label[j] else value
            modes[k, j] = value if np.isnan(values.code[k]) else values.code[k]
        high = _FILTER_DEVIATIONS * np.sqrt(self.blends.variance)[:, None] * self.blends.loadings
        modes[n_values:] = values.rows(self.blends.centre + high, True, self.is_label)
        return modes


def fill(circuit: GraphCircuit, rows: Array) -> Array:
    """Return the rows with their missing cells completed by max-product."""
    rows, holed = np.array(rows), np.isnan(rows).any(axis=1)
    if holed.any():
        rows[holed] = most_probable(Circuit([circuit]), rows[holed])
    return rows


def _centred(kernel: Array, shares: Array) -> Array:
    means = kernel @ shares
    return kernel - means - means[:, None] + shares @ means


def _name(column: Column, code: float) -> str:
    label = "" if np.isnan(code) else f"={column.express(np.array([code]))[0]}"
    return f"value_{column.name}{label}"
