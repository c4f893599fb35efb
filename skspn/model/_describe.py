"""A summary of each column, and the named family that its marginal follows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from skspn._utils import Array
from skspn._utils.constants import SMALL_SAMPLE
from skspn.circuit import Circuit, IntervalSet, Marginal, posteriors
from skspn.columns import LabelColumn, LargeIntegerColumn, NumberColumn
from skspn.model._evidence import Evidence
from skspn.model._questions import distribution, expectation, variance
from skspn.model._table_model import TableModel

# A distance is called a fit below this floor, or within chance for the number of rows.
_TOLERANCE, _CHANCE, _MAX_DISTANCE = 0.02, 1.0, 0.1
# A later, less plain family must be nearer by this much over the root of the number of rows.
_PARSIMONY = 0.35
_SUMMARY = ["type", "missing", "mean", "std", "top", "family", "parameters", "distance"]


def describe(model: TableModel) -> pd.DataFrame:
    """Return a row for each column."""
    rows = []
    nothing = Evidence.read(model, None, n_jobs=None)
    for j, column in enumerate(model.schema.columns):
        row = {"type": column.type, "missing": column.missing_share, "family": "none"}
        if isinstance(column, LabelColumn):
            top = distribution(nothing, column.name).nlargest(3)
            row["top"] = {label: round(p, 4) for label, p in top.items()}
        elif isinstance(column, NumberColumn) and not column.is_empty:
            row["mean"] = expectation(nothing, column.name)
            std = variance(nothing, column.name) ** 0.5
            if column.type == "datetime":
                row["std"] = pd.Timedelta(np.timedelta64(round(std * 1e6), "us"))
            elif isinstance(column, LargeIntegerColumn):  # no double could hold a family's location
                row["std"] = std
            else:
                n_rows = model.n_rows * (1 - np.nan_to_num(column.missing_share))
                row |= {"std": std} | _name_family(model.circuit, j, column, n_rows)
        rows.append(row)
    return pd.DataFrame(rows, model.schema.names, _SUMMARY)


def _name_family(circuit: Circuit, j: int, column: NumberColumn, n_rows: float) -> dict[str, Any]:
    """Fit each family to the marginal and return the nearest, by Kolmogorov distance.

    The marginal is taken within the training range: its tails are a guard, not a finding.
    """
    bounded = column.grid is not None and np.diff(column.extremes)[0] > 0
    conditions = {j: IntervalSet.between(*column.extremes, column.discrete)} if bounded else {}
    marginal = Marginal(circuit, j, conditions)
    _, flows = next(posteriors(circuit, np.full((1, circuit.n_columns), np.nan), conditions, [j]))
    weights = flows(marginal.column)
    levels = (np.arange(SMALL_SAMPLE) + 0.5) / SMALL_SAMPLE
    x = marginal.quantiles(weights, levels)[0]
    if x[0] == x[-1] or column.extremes[0] == column.extremes[1]:
        return {"family": "none"}
    points = np.unique(x)
    below = points - 1 if column.discrete else np.nextafter(points, -np.inf)
    points = np.union1d(below, points)
    bins = IntervalSet.bins(points, column.discrete)
    cdf = np.cumsum(marginal.bin_probabilities(bins)(weights))[:-1]

    fits = []
    is_count = column.type == "count" and column.axis is None
    step = column.spacing * column.discrete
    for name, family, parameters in _candidates(column.to_numbers(x), is_count, step):
        # A density stands for the points of a lattice by rounding.
        shift = 0.5 * (column.discrete and isinstance(family, stats.rv_continuous))
        distance = np.abs(family.cdf(column.to_numbers(points + shift), **parameters) - cdf).max()
        if np.isfinite(distance):
            fits.append((float(distance), name, {k: float(v) for k, v in parameters.items()}))
    nearest = min(fit[0] for fit in fits)
    noise = 1 / np.sqrt(n_rows)
    limit = max(_TOLERANCE, min(_CHANCE * noise, _MAX_DISTANCE))
    if nearest > limit:
        return {"family": "none", "distance": nearest}
    good_enough = min(nearest + _PARSIMONY * noise, limit)
    distance, name, parameters = next(fit for fit in fits if fit[0] <= good_enough)
    return {"family": name, "parameters": parameters, "distance": distance}


def _candidates(
    x: Array, is_count: bool, step: float
) -> Iterator[tuple[str, Any, dict[str, float]]]:
    """Yield families, plainest first, with scipy's parameters as fitted to the sorted `x`."""
    mean = x.mean()
    variance = x.var()
    if is_count and x[0] >= 0:
        yield "poisson", stats.poisson, {"mu": mean}
        if variance > mean:
            p = mean / variance
            yield "negative binomial", stats.nbinom, {"n": mean * p / (1 - p), "p": p}
    yield "normal", stats.norm, {"loc": mean, "scale": np.sqrt(variance)}
    positive = x[0] > 0
    if positive:
        yield "exponential", stats.expon, {"scale": mean}
    half = step / 2
    yield "uniform", stats.uniform, {"loc": x[0] - half, "scale": x[-1] - x[0] + 2 * half}
    loc, scale = stats.logistic.fit((x - mean) / x.std())
    yield "logistic", stats.logistic, {"loc": mean + loc * x.std(), "scale": scale * x.std()}
    yield "laplace", stats.laplace, dict(zip(("loc", "scale"), stats.laplace.fit(x)))
    # Past this ratio the skewed families are the normal one, and their fits ill-conditioned.
    if positive and mean**2 < 1e6 * variance:
        s, _, scale = stats.lognorm.fit(x, floc=0)
        yield "log-normal", stats.lognorm, {"s": s, "scale": scale}
        a, _, scale = stats.gamma.fit(x, floc=0)
        yield "gamma", stats.gamma, {"a": a, "scale": scale}
        if x[-1] < 1:
            size = mean * (1 - mean) / variance - 1
            yield "beta", stats.beta, {"a": mean * size, "b": (1 - mean) * size}
