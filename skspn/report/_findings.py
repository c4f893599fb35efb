"""Whether an analysis of synthetic rows finds what one of the real rows does."""

from __future__ import annotations

import numpy as np

from skspn._utils import Array
from skspn._utils.constants import N_COMMON_LABELS
from skspn.report._comparison import Comparison
from skspn.report._measures import N_FOLDS, features, ranks, some_rows
from skspn.report._verdicts import STANDARD_ERRORS, Line

_MIN_SHARE = 0.03  # of a label that an analyst would look at
_RIDGE = 0.01  # a total beside its parts would leave no correlation to invert
_WEAK = 0.3  # the few stronger effects would rule the figure, and any generator keeps them
_N_REPLICATES = 50  # of the bootstrap, which gives a standard error to a tenth


def effects_kept(tables: Comparison) -> Line | None:
    """Judge the slope of other rows' partial correlations on the weak but clear real ones."""
    real = tables.real
    labels = np.flatnonzero(tables.is_label).tolist()
    common = {j: _common_labels(real[:, j])[1:] for j in labels}
    n_terms = [len(common[j]) if j in common else 1 for j in range(real.shape[1])]
    owner = np.repeat(np.arange(real.shape[1]), n_terms)

    def effects(rows: Array) -> Array:
        terms = [
            np.where(
                np.isnan(x), np.nan, x == common[j][:, None] if j in common else ranks(known, x)
            )
            for j, (known, x) in enumerate(zip(real.T, rows.T))
        ]
        return _partial_correlations(np.vstack(terms))

    def error(rows: Array) -> float:
        return float(1 / np.sqrt(max(len(rows) - len(owner), 1)))

    true = effects(real)
    chosen = (owner[:, None] < owner) & (np.abs(true) > STANDARD_ERRORS * error(real))
    if not chosen.any():
        return None
    if (is_weak := chosen & (np.abs(true) < _WEAK)).any():
        chosen = is_weak
    size = float(np.linalg.norm(true[chosen]))
    kept = {
        name: effects(rows)[chosen] @ true[chosen] / size**2 for name, rows in tables.judged.items()
    }
    # Unseen rows keep less than all, as luck helped some effects to look clear.
    holdout = kept.get("holdout", 1.0)
    gap_error = np.linalg.norm([error(rows) for rows in tables.judged.values()]) / size
    return Line(kept["synthetic"], holdout, float(gap_error), min(holdout, 1), max(holdout, 1), 0)


def prediction(tables: Comparison, target: int) -> tuple[str, Line]:
    """Return the name of a score, and judge boosting that learns a column from synthetic rows."""
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.metrics import r2_score, roc_auc_score
    from sklearn.model_selection import KFold, cross_val_predict

    is_input = np.arange(len(tables.columns)) != target
    known = {name: some_rows(tables.with_cell(name, target)) for name in tables.rows}
    inputs = {
        name: features(tables.real[:, is_input], rows[:, is_input], tables.is_label[is_input])
        for name, rows in known.items()
    }
    tested = tables.unseen
    outcomes = {name: rows[:, [target]] for name, rows in known.items()}
    score_name, score = "R²", r2_score
    if tables.is_label[target]:
        labels = _common_labels(outcomes[tested][:, 0], min_share=0)
        outcomes = {name: 1.0 * (y == labels) for name, y in outcomes.items()}
        score_name, score = "AUC", roc_auc_score
    model = HistGradientBoostingRegressor(
        categorical_features=tables.is_label[is_input], random_state=0
    )

    def predict(learned: str, y: Array) -> Array:
        if learned == tested:
            folds = KFold(N_FOLDS, shuffle=True, random_state=0)
            return cross_val_predict(model, inputs[learned], y, cv=folds)
        return model.fit(inputs[learned], y).predict(inputs[tested])

    predictions = [
        np.column_stack([predict(name, y) for y in outcomes[name].T])
        for name in ("synthetic", "real")
    ]

    def scores(weights: Array | None) -> list[float]:
        return [score(outcomes[tested], found, sample_weight=weights) for found in predictions]

    synthetic, real = scores(None)
    replicates = np.random.default_rng(0).exponential(size=(_N_REPLICATES, len(known[tested])))
    error = np.diff([scores(weights) for weights in replicates]).std()
    return score_name, Line(synthetic, real, error, low=real)


def _common_labels(codes: Array, min_share: float = _MIN_SHARE) -> Array:
    labels, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    order = np.argsort(-counts, kind="stable")[:N_COMMON_LABELS]
    return labels[order[counts[order] > min_share * counts.sum()]]


def _partial_correlations(terms: Array) -> Array:
    """Return those of terms of shape (n_terms, n_rows). Each pair counts the rows that have it."""
    is_known = 1.0 * ~np.isnan(terms)
    n_pairs = np.maximum(is_known @ is_known.T, 1)
    means = np.nansum(terms, axis=1) / n_pairs.diagonal()
    centred = np.nan_to_num(terms - means[:, None])
    covariances = centred @ centred.T / n_pairs
    scale = np.sqrt(np.maximum(covariances.diagonal(), np.finfo(float).eps))
    variances, axes = np.linalg.eigh(covariances / np.outer(scale, scale))
    precision = axes / (np.maximum(variances, 0) + _RIDGE) @ axes.T
    return -precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
