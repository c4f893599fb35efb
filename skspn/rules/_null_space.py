"""Find formulas in the near-null space of the columns: the directions in which rows hardly vary."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import qr

from skspn._utils import Array
from skspn._utils.constants import EVIDENCE_ROWS
from skspn.columns import TimeColumn
from skspn.rules._encoded_rows import EncodedRows
from skspn.rules._formula import TIME_UNITS, Formula
from skspn.rules._rule import STANDARD_ERRORS, STRICT_SHARE

_PRODUCTS, _LEAST_ROWS, _ROWS_A_COLUMN = 50_000_000, 1000, 3  # of cells, for one covariance
# A column's noise is that of its rounding, within these shares of its spread: a count is exact.
_NOISE = 1e-5, 0.03
_NULL_VARIANCE = 3  # in units of that noise
_N_TRIMS, _KEPT_SHARE = 2, 0.97  # wrong rows are among the farthest from the others
_MAX_SIZE = 5  # of a column, in its spreads, however far from zero it lies
_DENOMINATORS = np.sort([1, 2, 3, 4, 5, 6, 7, 12, 24, 60, 3600, 86_400, *10 ** np.arange(1, 16)])
_MAX_TERMS, _MAX_FACTORS, _N_ALONE = 12, 3, 3
_RIDGE, _LEAST_PART = 1e-6, 0.2  # the partial correlation of a term of a loose formula


def linear_relations(encoded: EncodedRows, among: list[int]) -> Iterator[tuple[int, Formula]]:
    """Yield columns with the weighted sums of others that they equal, up to a constant."""
    encoded = encoded.evenly(max(_PRODUCTS // max(len(among), 1) ** 2, _LEAST_ROWS))
    among = sorted(among, key=lambda j: np.isnan(encoded[j]).sum())
    values = encoded.matrix(among)
    steps = np.array([encoded.step(j) for j in among])
    is_complete = np.logical_and.accumulate(~np.isnan(values))
    n_rows = is_complete.sum(axis=1)
    has_rows = n_rows >= 2 * EVIDENCE_ROWS + _ROWS_A_COLUMN * np.arange(len(among))
    # First the nearly complete columns, as the rows that have the others may be of one kind.
    for size in sorted(
        {(has_rows & (n_rows >= 0.9 * len(encoded))).sum(), has_rows.sum()} - {0, 1}
    ):
        complete = values[:size].compress(is_complete[size - 1], axis=1)
        yield from _relations(complete, steps[:size], np.array(among[:size]))


def _relations(values: Array, steps: Array, among: Array) -> Iterator[tuple[int, Formula]]:
    """Yield a basis of the null space of all rows, and then of a core without the wrong ones."""
    is_core = np.ones(values.shape[1], bool)
    for n_trims in range(_N_TRIMS + 1):
        core = values.compress(is_core, axis=1)
        mean = core.mean(axis=1)
        varies = np.ptp(core, axis=1) > 0
        core -= mean[:, None]
        covariance = core @ core.T / is_core.sum()
        scale = np.where(varies, np.sqrt(covariance.diagonal()), steps)
        noise = np.clip(steps / np.sqrt(12), *np.outer(_NOISE, scale))
        covariance = (covariance + np.diag(~varies * scale**2)) / np.outer(noise, noise)
        variances, directions = np.linalg.eigh(covariance)
        null = directions[:, variances < _NULL_VARIANCE].T
        if len(null) and n_trims in (0, _N_TRIMS):
            # Solve for large terms with many values: a total, but no bit and no round amount.
            size = np.minimum(np.hypot(mean, scale), _MAX_SIZE * scale)
            size *= np.sqrt([len(np.unique(column)) for column in values])
            pivots = qr(null * size / noise, mode="r", pivoting=True)[1][: len(null)]
            for y, factors in _solved(values.T - mean, is_core, pivots, np.minimum(noise, steps)):
                terms = sorted(np.flatnonzero(factors), key=among.__getitem__)
                formula = Formula(tuple(among[terms].tolist()), tuple(factors[terms].tolist()))
                yield int(among[y]), formula
        if n_trims < _N_TRIMS:
            z = (directions / np.outer(noise, np.sqrt(variances + 1))).T @ (values - mean[:, None])
            distance = np.einsum("cr,cr->r", z, z)
            is_core = distance <= np.quantile(distance, _KEPT_SHARE)


def _solved(x: Array, is_core: Array, pivots: Array, noise: Array) -> Iterator[tuple[int, Array]]:
    """Regress each pivot on the columns that are none; yield the factors that rows bear out."""
    core = x[is_core]
    is_constant = np.ptp(core, axis=0) == 0
    basis = np.setdiff1d(np.flatnonzero(~is_constant), pivots)
    scale = core[:, basis].std(axis=0)
    inverse = np.linalg.pinv(core[:, basis] / scale) / scale[:, None]
    shuffled = np.random.default_rng(0).permuted(x, axis=0)
    for y in pivots:
        factors = np.zeros(x.shape[1])
        factors[basis] = inverse @ core[:, y]
        squares = (core[:, y] - core @ factors) ** 2 + noise[y] ** 2
        slack = STANDARD_ERRORS * np.sqrt(np.median(squares))
        factors[basis] = _roundest(factors[basis], STANDARD_ERRORS * np.sqrt(inverse**2 @ squares))
        residuals = x[:, y] - x @ factors
        for j in np.flatnonzero(is_constant):  # such as a rare dummy, whose rows were all trimmed
            if len(rows := np.flatnonzero(x[:, j] != core[0, j])):
                slope = np.median(residuals[rows] / x[rows, j])
                error = slack / abs(x[rows, j]).max()
                factors[j] = _roundest(slope, error)
        n_broken, by_chance = (np.sum(abs(a[:, y] - a @ factors) > slack) for a in (x, shuffled))
        if n_broken <= min((1 - STRICT_SHARE) * len(x), by_chance / EVIDENCE_ROWS - 1):
            yield y, factors


def _roundest(numbers: Array, errors: Array) -> Array:
    """Return the fractions with the least denominators that are within the errors."""
    for denominator in _DENOMINATORS:
        rounded = np.round(numbers * denominator) / denominator
        is_near = np.abs(rounded - numbers) <= errors
        numbers = np.where(is_near, rounded, numbers)
        errors = np.where(is_near, 0, errors)
    return numbers


def loose_formulas(encoded: EncodedRows, numbers: list[int]) -> Iterator[tuple[int, Formula]]:
    """Yield columns with plain sums and products that may come near them, the shortest first."""
    values = encoded.matrix(numbers)
    columns = np.array(numbers, int)
    is_time = np.array([isinstance(encoded.columns[j], TimeColumn) for j in numbers], bool)
    is_positive = ~is_time & ((values > 0).mean(axis=1) > 0.5) & ~(values < 0).any(axis=1)
    for y, terms, slopes in _regressions(values, _MAX_TERMS):
        units = TIME_UNITS[np.abs(np.log(abs(slopes[:, None]) / TIME_UNITS)).argmin(axis=1)]
        factors = np.sign(slopes) * np.where(is_time[y] & ~is_time[terms], units, 1)
        if is_time[y] or not is_time[terms].any():
            yield numbers[y], Formula(tuple(columns[terms].tolist()), tuple(factors.tolist()))
    logs = np.log(np.where(values > 0, values, np.nan)[is_positive])
    columns = columns[is_positive]
    for y, terms, slopes in _regressions(logs, _MAX_FACTORS):
        powers = tuple(np.sign(slopes).tolist())
        yield int(columns[y]), Formula(tuple(columns[terms].tolist()), powers, is_product=True)


def _regressions(values: Array, most: int) -> Iterator[tuple[int, Array, Array]]:
    """Yield each column with the few closest ones alone, and with its strongest terms together."""
    is_known = ~np.isnan(values)
    is_complete = is_known[is_known.mean(axis=1) > 0.5].all(axis=0)
    rows = is_complete | (is_complete.mean() < 0.2)
    values = np.nan_to_num(values[:, rows])
    is_known = is_known[:, rows]
    mean = values.sum(axis=1) / np.maximum(is_known.sum(axis=1), 1)
    centred = (values - mean[:, None]) * is_known
    scale = np.maximum(np.linalg.norm(centred, axis=1), np.finfo(float).tiny)
    centred /= scale[:, None]
    correlation = centred @ centred.T
    # The inverse is made of the near-null directions, and its rows are the regressions.
    precision = np.linalg.inv(correlation + _RIDGE * np.eye(len(values)))
    for y, is_other in enumerate(~np.eye(len(values), dtype=bool)):
        alone = correlation[y] * is_other
        together = -precision[y] / precision[y, y] * is_other
        partial = np.abs(together) * np.sqrt(precision[y, y] / precision.diagonal())
        closest, strongest = (np.argsort(-np.abs(a), kind="stable") for a in (alone, partial))
        n_terms = min(np.sum(partial > _LEAST_PART), most)
        found = [(closest[[k]], alone) for k in range(min(_N_ALONE, len(values)))]
        for terms, slopes in found + [(strongest[:k], together) for k in range(2, n_terms + 1)]:
            if slopes[terms].max() > 0:
                yield y, terms, slopes[terms] * scale[y] / scale[terms]
