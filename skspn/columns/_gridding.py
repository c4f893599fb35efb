"""Choose a column's grid from its distinct values and their weights, and nothing else."""

import numpy as np

from skspn._utils import Array
from skspn._utils.constants import RARE_SHARE
from skspn.circuit import Grid, IntervalSet

MAX_LABEL_CELLS = 1000
_MAX_CELLS = 256
# Evenly spaced edges start at an irrational offset, so that rounded data never lies on one.
_OFFSET = 0.381966
_LEAST_REPEATS, _REPEATS_A_CELL = 4, 8  # a value gets its own cell for an eighth of a cell's rows
# A spike has so many rows and is not rare, and towers over its neighbours unless it is dominant.
_SPIKE_ROWS, SPIKE_HEIGHT, _DOMINANT_SHARE = 5, 8, 0.25
_FEW_VALUES, _NEARLY_ALL = 12, 0.95  # so few repeated values are all spikes, if they are the column
_ROUNDING_ULPS = 64  # gaps below this are the noise of arithmetic
# Shares and ratios are a little off round numbers, so that rounding cannot tip a tie.
_TRIMMED, _TAIL_START = (0.0099, 0.0999), 0.9799
_ADJACENT_STEPS, _VOID_WIDTH, _MAX_VOIDS = 1.618, 3.14, 8
_OUTLYING_SCALES = 100  # from the centre
_OUTLYING_SPREAD = 1e3  # the scale over the middle half's range
# Outlying values are so rare on each side, and beyond a gap of so many times the bulk's range.
OUTLYING_SHARE, OUTLYING_GAP = 0.0499, 10
_PLACEHOLDER_GAP = 5  # times the range of the middle 80% of the distinct dates; 2099 is one
_LEAST_MIDDLE = 3  # fewer dates show no usual range


def label_grid(weights: Array) -> Grid:
    """Give each label a cell. Past the limit, runs of rare labels share one; the last never."""
    if len(weights) <= MAX_LABEL_CELLS:
        return Grid.of_labels(len(weights))
    common = np.argsort(-weights, kind="stable")[:MAX_LABEL_CELLS]
    common = np.append(common[weights[common] > 2], len(weights) - 1)
    cells = IntervalSet.between(0, len(weights) - 1, discrete=True).split(np.r_[common - 1, common])
    return Grid(cells, np.zeros(len(cells)))


def number_grid(
    values: Array,
    weights: Array,
    spikes: Array,
    discrete: bool,
    atoms: bool,
    floor: float,
    ordinary: slice = slice(None),
) -> Grid:
    """Return quantile cells, a cell for each much repeated value, and tails down to `floor`.

    Only the `ordinary` values set the widths of cells and tails. The others must be spikes.
    """
    bulk = values[ordinary]
    bulk_weights = weights[ordinary]
    step = 1.0 if discrete else resolution(values)
    n_cells = int(np.clip(2 * np.sqrt(weights.sum()), 4, _MAX_CELLS))
    repeated = np.zeros(len(values), bool)
    repeated[np.argsort(-weights, kind="stable")[:n_cells]] = True
    if not discrete or len(values) > n_cells:
        repeated &= spikes | (
            weights >= max(_LEAST_REPEATS, weights.sum() / (_REPEATS_A_CELL * n_cells))
        )
    inner = _spread_edges(bulk, bulk_weights, n_cells, step)
    if len(bulk) < len(values):
        repeated |= ~np.isin(values, bulk)
        # The next dates after the last one get an empty cell that is narrower than the void.
        reach = np.array([step, centre_and_scale(bulk, bulk_weights)[1]]) / 2
        ends = np.r_[bulk[0] - reach, bulk[-1] + reach]
        inner = np.r_[inner, ends[(values[0] < ends) & (ends < values[-1])]]
    inner = np.r_[_isolating_edges(values, repeated, step), inner]
    first = values[0] - step / 2
    last = values[-1] + step / 2
    if discrete:
        edges = np.unique(np.floor(np.r_[first, inner, last]))
    else:
        points = values[spikes & atoms]
        edges = _thin(np.sort(np.r_[first, inner, last]), step / 4)
        # An atom replaces the cell that would have been cut out for it.
        after = np.searchsorted(edges, points)
        edges = np.delete(edges, np.r_[after - 1, np.minimum(after, len(edges) - 1)])
        edges = np.r_[edges, np.nextafter(points, -np.inf), points]
    cells = IntervalSet.between(floor, np.inf, discrete).split(edges)
    decay = np.zeros(len(cells))
    decay[-1] = 1 / _tail_scale(bulk, bulk_weights, step)
    if cells.hi[0] < values[0]:
        decay[0] = -1 / _tail_scale(-bulk[::-1], bulk_weights[::-1], step)
    return Grid(cells, decay, step)


def find_spikes(values: Array, weights: Array) -> Array:
    """Mark the values that are too common to have come from a rounded density."""
    if len(values) == 1:
        return np.ones(1, bool)
    share = weights / weights.sum()
    spikes = (weights >= _SPIKE_ROWS) & (share >= RARE_SHARE)
    if len(values) <= _FEW_VALUES and share[weights >= _SPIKE_ROWS].sum() >= _NEARLY_ALL:
        return weights >= _SPIKE_ROWS
    for i in np.flatnonzero(spikes & (share < _DOMINANT_SHARE)):
        neighbours = np.r_[weights[max(i - 3, 0) : i], weights[i + 1 : i + 4]]
        spikes[i] = weights[i] >= SPIKE_HEIGHT * np.median(neighbours)
    return spikes


def ordinary_dates(values: Array, weights: Array) -> slice:
    """Return the sorted dates but for placeholders: far ones that recur, such as 9999-12-31."""
    margin = max(len(values) // 10, 1)
    if len(values) < 2 * margin + _LEAST_MIDDLE:
        return slice(None)
    is_void = np.diff(values) > _PLACEHOLDER_GAP * (values[-1 - margin] - values[margin])
    recurs = weights >= _LEAST_REPEATS
    below = np.flatnonzero((is_void & np.logical_and.accumulate(recurs)[:-1])[:margin])
    above = np.flatnonzero((is_void[::-1] & np.logical_and.accumulate(recurs[::-1])[:-1])[:margin])
    return slice(below.max(initial=-1) + 1, len(values) - 1 - above.max(initial=-1))


def resolution(values: Array) -> float:
    """Return the usual gap between distinct values, rounding noise aside."""
    gaps = np.diff(values)
    gaps = gaps[gaps > _ROUNDING_ULPS * np.spacing(np.abs(values[1:]))]
    return float(np.median(gaps)) if len(gaps) else float(abs(values[0])) / 10 or 1.0


def centre_and_scale(values: Array, weights: Array) -> tuple[float, float]:
    """Return the median, and a standard deviation that a few outlying values do not move."""
    cumulative = np.cumsum(weights) / weights.sum()
    # At least one row on each side is cut off, however few there are.
    tail = np.clip(1.001 / weights.sum(), *_TRIMMED)
    low, median, high = values[np.searchsorted(cumulative, [tail, 0.4999, 1 - tail])]
    kept = np.clip(values, low, high) if low < high else values
    largest = np.abs(kept - median).max()
    if not largest:
        return float(median), resolution(values)
    z = (kept - median) / largest
    variance = np.average((z - np.average(z, weights=weights)) ** 2, weights=weights)
    return float(median), float(largest * np.sqrt(variance))


def has_outlying_values(values: Array, weights: Array) -> bool:
    """Say whether some values, such as codes for "unknown", lie very far beyond the bulk."""
    centre, scale = centre_and_scale(values, weights)
    low, high = values[np.searchsorted(np.cumsum(weights) / weights.sum(), [0.2499, 0.7499])]
    farthest = np.abs(values[[0, -1]] - centre).max()
    return bool(farthest > _OUTLYING_SCALES * scale or 0 < high - low < scale / _OUTLYING_SPREAD)


def inlying_range(values: Array, weights: Array) -> tuple[float, float] | None:
    """Return the range of the bulk, if a few values lie beyond a void far wider than it."""
    below = np.cumsum(weights) / weights.sum()
    low, high = np.searchsorted(below, [OUTLYING_SHARE, 1 - OUTLYING_SHARE])
    gaps = np.diff(values)
    up = np.flatnonzero(gaps[high:] > OUTLYING_GAP * (values[high:-1] - values[low]))
    down = np.flatnonzero(gaps[:low] > OUTLYING_GAP * (values[high] - values[1 : low + 1]))
    if low == high or not (len(up) or len(down)):
        return None
    first = down[-1] + 1 if len(down) else 0
    last = high + up[0] if len(up) else -1
    return float(values[first]), float(values[last])


def _isolating_edges(values: Array, repeated: Array, step: float) -> Array:
    gaps = np.diff(values)
    reach = np.where(gaps < _ADJACENT_STEPS * step, gaps, step) / 2
    return np.r_[(values[:-1] + reach)[repeated[:-1]], (values[1:] - reach)[repeated[1:]]]


def _spread_edges(values: Array, weights: Array, n_cells: int, step: float) -> Array:
    """Cut at quantiles, and at even distances so that sparse stretches are resolved too."""
    if len(values) == 1:
        return np.empty(0)
    middles = (values[:-1] + values[1:]) / 2
    n_even = n_cells // 3
    capped = np.minimum(weights, weights.sum() / n_cells)  # a spike needs only one cell
    rank = np.floor(np.cumsum(capped) / capped.sum() * (n_cells - n_even) + _OFFSET / 1e3)
    at_quantiles = middles[np.diff(rank, prepend=0)[:-1] > 0]
    centre, scale = centre_and_scale(values, weights)
    low, high = np.arcsinh((values[[0, -1]] - centre) / (2 * scale))
    even = centre + 2 * scale * np.sinh(low + (high - low) * (np.arange(n_even) + _OFFSET) / n_even)
    gap = np.clip(np.searchsorted(values, even) - 1, 0, len(middles) - 1)
    even = np.where(np.diff(values)[gap] < _VOID_WIDTH * step, middles[gap], even)
    # A void gets cells of its own, or the mass beside it would be spread all across it.
    voids = np.flatnonzero(np.diff(values) > _VOID_WIDTH * max(scale, step))[:_MAX_VOIDS]
    return np.r_[at_quantiles, even, values[voids] + scale / 2, values[voids + 1] - scale / 2]


def _thin(edges: Array, least: float) -> Array:
    """Drop edges that would make slivers, but never the outermost."""
    kept = [edges[0]]
    for edge in edges[1:-1]:
        if min(edge - kept[-1], edges[-1] - edge) > least * (1 + _OFFSET / 1e3):
            kept.append(edge)
    return np.array([*kept, edges[-1]])


def _tail_scale(values: Array, weights: Array, step: float) -> float:
    """Return how far the largest values lie beyond the rest: the right tail's mean length."""
    top = np.searchsorted(np.cumsum(weights) / weights.sum(), _TAIL_START)
    excess = np.average(values[top:] - values[top], weights=weights[top:])
    precision = _ROUNDING_ULPS * np.spacing(abs(values[-1]))
    return float(max(excess, centre_and_scale(values, weights)[1] / 2, step, precision))
