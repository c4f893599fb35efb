"""A mixture of Student's t distributions with one full covariance, over some columns of numbers.

A circuit's leaves are of one column each, so it follows columns that move together only in steps.
This follows them exactly. With one covariance, a row's holes take one solve for all components.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform
from scipy.special import gammaln, softmax

from skspn._utils import Array, Versioned, checkpoint
from skspn._utils.constants import CHUNK_ROWS, EVIDENCE_ROWS, SMALL_SAMPLE
from skspn._utils.loaded import indices, positives, reals, require
from skspn.columns import NumberColumn
from skspn.learn import Dataset, grid_of

# These two were chosen on validation rows of anomaly benchmarks.
_DEGREES, _MAX_COMPONENTS = 30.0, 16
_MIN_COMPONENT_ROWS = 5  # the mean of fewer would vouch for an outlier, and give it away
_N_STEPS = 12  # of EM; more found no more anomalies
_MAX_COLUMNS, _COLUMN_ROWS = 64, 3  # of one covariance: holes cost their cube, and each needs rows
_MIN_VARIANCE = 1e-6  # in standard units; it keeps collinear columns invertible
_FIRST_VARIANCE = 0.1  # so that the first step gives most of a row to its nearest mean
_FAR = 1e4  # standard units; a value beyond counts as this, so that squares keep their digits
_BULK = 3  # standard units, within which columns are compared


class _Block(NamedTuple):
    """Rows that lack equally many cells, held against each component."""

    rows: Array
    holes: Array  # (n_rows, n_holes): their columns
    covariance: Array  # (n_rows, n_holes, n_holes): of those, given the rest
    expected: Array  # (n_rows, n_components, n_holes)
    distances: Array  # (n_rows, n_components): Mahalanobis's, squared, of the observed cells
    log_volume: Array  # (n_rows,): half the log-determinant of those cells' covariance


@dataclass(frozen=True, eq=False)
class StudentMixture(Versioned):
    """The `means` and the `precision` are in the standard units that `centre` and `scale` give."""

    columns: Array
    centre: Array
    scale: Array
    weights: Array
    means: Array
    precision: Array

    def log_density(self, rows: Array) -> Array:
        """Return the log-density of each encoded row's observed cells in these columns."""
        z = self.standardise(rows)
        result = np.empty(len(z))
        for block in self.blocks(z):
            n_seen = len(self.columns) - block.holes.shape[1]
            result[block.rows] = self._log_kernel(block.distances, n_seen) - block.log_volume
        return result - ~np.isnan(z) @ np.log(self.scale)

    def cell_log_densities(self, rows: Array) -> Array:
        """Return the log-density of each cell in these columns given the rest; NaN if missing."""
        z = self.standardise(rows)
        result = np.empty(z.shape)
        for block in self.blocks(z):
            n_seen = len(self.columns) - block.holes.shape[1]
            across = self.precision[block.holes]
            residuals = np.nan_to_num(z[block.rows, None]) - self.means
            slopes = residuals @ self.precision + block.expected @ across
            precisions = self.precision.diagonal() - (block.covariance @ across * across).sum(1)
            precisions[np.isnan(z[block.rows])] = np.nan
            rests = block.distances[:, :, None] - slopes**2 / precisions[:, None]
            log_rests = self._log_kernel(np.maximum(rests, 0).transpose(0, 2, 1), n_seen - 1)
            log_rows = self._log_kernel(block.distances, n_seen)
            result[block.rows] = log_rows[:, None] - log_rests + np.log(precisions) / 2
        return result - np.log(self.scale)

    def completed(self, rows: Array, rng: np.random.Generator) -> Array:
        """Return these columns of encoded rows, with draws in the holes."""
        drawn = self.centre + self.scale * _expect(self, self.standardise(rows), rng)[0]
        return np.where(np.isnan(rows[:, self.columns]), drawn, rows[:, self.columns])

    def check(self, n_columns: int) -> None:
        """Refuse loaded arrays that do not fit together, or with a table of that width."""
        size = len(indices("columns", self.columns, n_columns))
        reals("centre", self.centre, size)
        positives("scale", self.scale, size)
        reals("means", self.means, len(positives("weights", self.weights, None)), size)
        eigenvalues = np.linalg.eigvalsh(reals("precision", self.precision, size, size))
        require(eigenvalues > 0, "precision must be positive definite")

    def standardise(self, rows: Array) -> Array:
        """Return these columns of encoded rows, in standard units."""
        return np.clip((rows[:, self.columns] - self.centre) / self.scale, -_FAR, _FAR)

    def blocks(self, z: Array) -> Iterator[_Block]:
        """Sum out the holes of standardised rows, through the precision's Schur complement."""
        is_missing = np.isnan(z)
        z = np.nan_to_num(z)
        n_holes = is_missing.sum(axis=1)
        of_rows = z @ self.precision
        of_means = self.means @ self.precision
        with_zeros = (of_rows * z).sum(axis=1)[:, None] - 2 * z @ of_means.T
        with_zeros += (of_means * self.means).sum(axis=1)
        log_determinant = np.linalg.slogdet(self.precision)[1]
        for count in np.unique(n_holes).tolist():
            alike = np.flatnonzero(n_holes == count)
            for rows in np.array_split(alike, -(-len(alike) // CHUNK_ROWS)):
                holes = np.nonzero(is_missing[rows])[1].reshape(len(rows), count)
                inner = self.precision[holes[:, :, None], holes[:, None]]
                covariance = np.linalg.inv(inner)
                pull = (of_rows[rows[:, None], holes, None] - of_means.T[holes]).mT
                expected = -pull @ covariance
                distances = np.maximum(with_zeros[rows] + np.vecdot(pull, expected), 0)
                log_volume = (np.linalg.slogdet(inner)[1] - log_determinant) / 2
                yield _Block(rows, holes, covariance, expected, distances, log_volume)

    def log_terms(self, distances: Array, n_seen: int) -> Array:
        """Return what tells the components apart, along the last axis."""
        return np.log(self.weights) - (_DEGREES + n_seen) / 2 * np.log1p(distances / _DEGREES)

    def _log_kernel(self, distances: Array, n_seen: int) -> Array:
        constant = gammaln((_DEGREES + n_seen) / 2) - gammaln(_DEGREES / 2)
        constant -= n_seen / 2 * np.log(_DEGREES * np.pi)
        terms = self.log_terms(distances, n_seen)
        peak = terms.max(axis=-1)  # by hand, as SciPy's logsumexp would double a score's time
        return constant + peak + np.log(np.exp(terms - peak[..., None]).sum(axis=-1))


def fit_mixtures(data: Dataset, rng: np.random.Generator) -> tuple[StudentMixture, ...]:
    """Return a mixture of the numbers; or on a wide table, one for each group of related ones."""
    data = data.thinned(SMALL_SAMPLE, rng)
    columns = np.flatnonzero(data.is_number & ~np.isnan(data.values).all(axis=1))
    size = min(len(data) // _COLUMN_ROWS, _MAX_COLUMNS)
    if min(size, len(columns)) < 2:
        return ()
    groups = [columns] if len(columns) <= size else _related(data, columns, size)
    return tuple(_fit(data, group, rng) for group in groups)


def _related(data: Dataset, columns: Array, size: int) -> list[Array]:
    """Join the columns into groups of at most `size`, the most correlated first."""
    centre, scale = _units(data, columns)
    z = np.nan_to_num(np.clip((data.values[columns].T - centre) / scale, -_BULK, _BULK))
    z = (z - np.average(z, axis=0, weights=data.weights)) * np.sqrt(data.weights)[:, None]
    z /= np.maximum(np.linalg.norm(z, axis=0), _MIN_VARIANCE)
    correlations = squareform(z.T @ z, checks=False)
    below = {node: [[j]] for node, j in enumerate(columns.tolist())}
    merges = linkage(np.maximum(1 - np.abs(correlations), 0), "average")[:, :2].astype(int)
    for node, (left, right) in enumerate(merges.tolist(), len(columns)):
        first, second, *rest = groups = sorted(below.pop(left) + below.pop(right), key=len)
        below[node] = [first + second, *rest] if len(first + second) <= size else groups
    return [np.sort(group) for group in below.popitem()[1]]


def _units(data: Dataset, columns: Array) -> Array:
    numbers = [cast(NumberColumn, data.columns[j]) for j in columns]
    return np.array([(column.centre, column.scale) for column in numbers]).T.copy()


def _fit(data: Dataset, columns: Array, rng: np.random.Generator) -> StudentMixture:
    """Run EM from means at random rows. Each step fills the holes with new draws."""
    centre, scale = _units(data, columns)
    steps = np.array([grid_of(data.columns[j]).step for j in columns]) / scale
    floor = np.diag(np.maximum(steps**2 / 12, _MIN_VARIANCE))  # the error of rounding
    z = np.clip((data.values[columns].T - centre) / scale, -_FAR, _FAR)
    n_components = min(1 + len(z) // (2 * EVIDENCE_ROWS), _MAX_COMPONENTS)
    starts = rng.choice(len(z), n_components, replace=False, p=data.weights / data.weights.sum())
    weights = np.full(n_components, 1 / n_components)
    means = np.nan_to_num(z[starts])
    precision = np.eye(len(columns)) / _FIRST_VARIANCE
    mixture = StudentMixture(columns, centre, scale, weights, means, precision)
    for _ in range(_N_STEPS):
        checkpoint()
        filled, shares, trust = _expect(mixture, z, rng)
        is_kept = shares.sum(axis=0) >= min(_MIN_COMPONENT_ROWS, shares.sum(axis=0).max())
        shares = shares[:, is_kept] * data.weights[:, None]
        pulls = shares * trust[:, is_kept]
        totals = pulls.sum(axis=0)
        means = pulls.T @ filled / totals[:, None]
        scatter = filled.T * pulls.sum(axis=1) @ filled - means.T * totals @ means
        precision = np.linalg.inv(scatter / totals.sum() + floor)
        weights = shares.sum(axis=0) / shares.sum()
        mixture = StudentMixture(columns, centre, scale, weights, means, precision)
    return mixture


def _expect(mixture: StudentMixture, z: Array, rng: np.random.Generator) -> tuple[Array, ...]:
    """Return the rows filled, each one's share in each component, and how far it is trusted."""
    filled = z.copy()
    shares, trust = np.empty((2, len(z), len(mixture.weights)))
    for block in mixture.blocks(z):
        n_seen = z.shape[1] - block.holes.shape[1]
        log_terms = mixture.log_terms(block.distances, n_seen)
        trust[block.rows] = (_DEGREES + n_seen) / (_DEGREES + block.distances)
        if not block.holes.size:
            shares[block.rows] = softmax(log_terms, axis=1)
            continue
        chosen = (log_terms + rng.gumbel(size=log_terms.shape)).argmax(axis=1)
        shares[block.rows] = np.eye(len(mixture.weights))[chosen]
        noise = np.linalg.cholesky(block.covariance) @ rng.normal(size=(*block.holes.shape, 1))
        noise = noise[..., 0] / np.sqrt(trust[block.rows, chosen, None])
        filled[block.rows[:, None], block.holes] = (
            block.expected[range(len(chosen)), chosen] + noise
        )
    return filled, shares, trust
