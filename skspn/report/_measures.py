"""How far other rows are from real ones. All take encoded rows, with NaN for missing cells."""

from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import ks_2samp

from skspn._utils import Array
from skspn._utils.constants import CHUNK_VALUES, SMALL_SAMPLE

N_FOLDS = 3
_PAIR_BINS = 8  # with more, sampling error would hide the differences
JUDGED_ROWS, _JUDGED_LABELS = 10_000, 250  # boosting takes at most 255 labels
# As many rows are held against all real ones as these comparisons of cells allow.
_COMPARISONS, _COMPARED_ROWS = 2e9, (200, SMALL_SAMPLE)


def shape_distances(real: Array, other: Array, is_label: Array) -> Array:
    """Return each column's total variation distance, or for numbers Kolmogorov and Smirnov's."""
    real, other = (np.nan_to_num(rows, nan=np.inf) for rows in (real, other))  # a last value
    return np.array(
        [
            _total_variation(x, y) if labelled else ks_2samp(x, y, method="asymp").statistic
            for x, y, labelled in zip(real.T, other.T, is_label)
        ]
    )


def pair_distances(real: Array, other: Array, is_label: Array) -> Array:
    """Return the total variation distance of each pair's table of bins, in a fixed order."""
    ours, theirs = (_bins(real, rows, is_label, _PAIR_BINS) for rows in (real, other))
    size = _PAIR_BINS + 1
    distances = []
    for i, j in combinations(range(len(ours)), 2):
        one, two = (
            np.bincount(bins[i] * size + bins[j], minlength=size**2) / bins.shape[1]
            for bins in (ours, theirs)
        )
        distances.append(np.abs(one - two).sum() / 2)
    return np.array(distances)


def detection_auc(real: Array, other: Array, is_label: Array) -> float:
    """Return the cross-validated AUC of gradient boosting at telling the rows apart."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    n_rows = min(len(real), len(other), JUDGED_ROWS)
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.choice(x, n_rows, replace=False) for x in (real, other)])
    rows = features(real, rows, is_label)
    is_other = np.arange(len(rows)) >= n_rows
    judge = HistGradientBoostingClassifier(categorical_features=is_label, random_state=0)
    folds = StratifiedKFold(N_FOLDS, shuffle=True, random_state=0)
    verdicts = cross_val_predict(judge, rows, is_other, cv=folds, method="predict_proba")
    return float(roc_auc_score(is_other, verdicts[:, 1]))


def are_copies(real: Array, other: Array) -> Array:
    """Mark the rows that equal a real one. A real row does not count for itself."""
    both = np.nan_to_num(np.vstack([real, other]), nan=np.inf)
    group = np.unique(both, axis=0, return_inverse=True)[1].ravel()
    n_real = np.bincount(group[: len(real)], minlength=len(both))
    return n_real[group[len(real) :]] > (other is real)


def nearest_distances(real: Array, other: Array, is_label: Array) -> Array:
    """Return for some rows the distance to the nearest real one, other than itself.

    It is Gower's: the mean over columns of 1 for another label, or of the difference in rank.
    """
    n_rows = min(int(np.clip(_COMPARISONS / real.size, *_COMPARED_ROWS)), len(other))
    chosen = np.random.default_rng(0).choice(len(other), n_rows, replace=False)
    (real_ranks, labels), (other_ranks, other_labels) = (
        _ranks_and_labels(real, rows, is_label) for rows in (real, other[chosen])
    )
    nearest = np.empty(n_rows)
    size = max(CHUNK_VALUES // len(real), 1)
    for first in range(0, n_rows, size):
        block = slice(first, first + size)
        distances = cdist(other_ranks[block], real_ranks, "cityblock")
        distances += cdist(other_labels[block], labels, "hamming") * labels.shape[1]
        if other is real:
            distances[np.arange(len(distances)), chosen[block]] = np.inf
        nearest[block] = distances.min(axis=1)
    return nearest / real.shape[1]


def features(real: Array, rows: Array, is_label: Array) -> Array:
    """Return rows as gradient boosting takes them: with few labels, and no empty column."""
    rows = np.where(is_label, _bins(real, rows, is_label, _JUDGED_LABELS).T, rows)
    rows[:, np.isnan(rows).all(axis=0)] = 0
    return rows


def some_rows(rows: Array) -> Array:
    """Return as many rows as gradient boosting is given."""
    return np.random.default_rng(0).choice(rows, min(len(rows), JUDGED_ROWS), replace=False)


def _total_variation(x: Array, y: Array) -> float:
    codes = np.unique(np.append(x, y), return_inverse=True)[1]
    weights = np.repeat([1 / len(x), -1 / len(y)], [len(x), len(y)])
    return float(np.abs(np.bincount(codes, weights)).sum() / 2)


def ranks(real: Array, x: Array) -> Array:
    """Return the share of real values below each one, with ties counted half."""
    ordered = np.sort(real[~np.isnan(real)])
    below = np.searchsorted(ordered, x) + np.searchsorted(ordered, x, "right")
    return below / 2 / max(len(ordered), 1)


def _bins(real: Array, rows: Array, is_label: Array, n_bins: int) -> Array:
    """Return quantiles, or the commonest labels and the rest; `n_bins` marks a missing cell."""
    bins = np.empty(rows.T.shape, np.intp)
    for j, (known, x) in enumerate(zip(real.T, rows.T)):
        if is_label[j]:
            codes = np.nan_to_num(x).astype(np.intp)
            counts = np.bincount(known[~np.isnan(known)].astype(np.intp), minlength=codes.max() + 1)
            place = np.argsort(np.argsort(-counts, kind="stable"))[codes]
        else:
            place = ranks(known, x) * n_bins
        bins[j] = np.where(np.isnan(x), n_bins, np.minimum(place, n_bins - 1))
    return bins


def _ranks_and_labels(real: Array, rows: Array, is_label: Array) -> tuple[Array, Array]:
    """Split rows for Gower's distance. A missing number is half a label from a middling one."""
    is_missing = np.isnan(rows)
    numbers = np.flatnonzero(~is_label)
    placed = [np.where(is_missing[:, j], 0.5, ranks(real[:, j], rows[:, j])) for j in numbers]
    constant = np.zeros(len(rows))  # cdist needs a column
    return (
        np.column_stack([constant, *placed, is_missing[:, numbers] / 2]),
        np.column_stack([constant, np.nan_to_num(rows[:, is_label], nan=-1)]),
    )
