"""What a predictor learns from the folds: a weight for its supervised forest, and a calibration."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from skspn._utils import Array, single_threaded_blas
from skspn._utils.constants import EVIDENCE_ROWS, SMALL_SAMPLE
from skspn.circuit import Forest
from skspn.columns import NumberColumn
from skspn.learn import (
    N_FOLDS,
    Dataset,
    Settings,
    brier_errors,
    grid_of,
    split_rows,
    supervised_forests,
    without_columns,
)
from skspn.model._calibration import UNCALIBRATED, shares_below
from skspn.model._evidence import Evidence
from skspn.model._prediction import Prediction, SupervisedForest
from skspn.model._table_model import TableModel

_MAX_ROWS = 200_000  # the trees' size is bounded, so more rows would only cost time


def supervise(
    model: TableModel,
    data: Dataset,
    n_features: int,
    unknown: list[int],
    settings: Settings,
    rng: np.random.Generator,
    n_jobs: int | None,
    calibrate: bool,
) -> tuple[SupervisedForest | None, Array]:
    """Return the supervised forest of the last column, if there is to be one, and `shares_below`.

    The features come first. A prediction is not given the `unknown` columns, nor the last.
    """
    j = len(data.columns) - 1
    column = data.columns[j]
    if isinstance(column, NumberColumn) and column.inlying:  # the others are the joint model's
        is_inlying = np.clip(data.values[j], *column.inlying) == data.values[j]
        data = data.reweighted(data.weights * is_inlying)
    data = data.thinned(_MAX_ROWS, rng)
    splits = [
        replace(split, held_out=split.held_out.thinned(SMALL_SAMPLE // N_FOLDS, rng))
        for split in split_rows(data, model.folds, rng)
    ]
    trials = [
        (
            Prediction(Evidence(judge, without_columns(rows, [*unknown, j]), {}, n_jobs), j, None),
            rows,
        )
        for judge, rows in zip(model.by_fold, (split.held_out for split in splits))
        if rows
    ]
    supervised = None
    with single_threaded_blas():
        if settings.structure in ("auto", "forest"):
            forests = supervised_forests(data, splits, j, settings, rng, n_jobs)
            weight = _supervised_weight(forests, trials)
            supervised = SupervisedForest(
                Forest.join(forests, np.full(len(forests), 1 / len(forests))), weight
            )
            trials = [
                (replace(prediction, supervised=SupervisedForest(forest, weight)), rows)
                for (prediction, rows), forest in zip(trials, forests)
            ]
        return supervised, shares_below(trials, n_features, rng) if calibrate else UNCALIBRATED


def _supervised_weight(forests: list[Forest], trials: list[tuple[Prediction, Dataset]]) -> float:
    """Return the weight with the least Brier score, which is a ratio of sums."""
    gain = spread = n_rows = 0.0
    for forest, (joint, rows) in zip(forests, trials):
        cells = grid_of(rows.columns[joint.j]).cells
        of_joint, of_votes = (
            brier_errors(probabilities, rows, joint.j)
            for probabilities in (
                joint.summarise(joint.marginal.bin_probabilities(cells)),
                forest.votes(joint.evidence.rows, joint.j),
            )
        )
        gain += np.sum(of_joint * (of_joint - of_votes))
        spread += np.sum((of_joint - of_votes) ** 2)
        n_rows += rows.weights.sum()
    best = np.clip(gain / spread, 0, 1) if spread else 0.5
    return float(np.average([best, 0.5], weights=[n_rows, EVIDENCE_ROWS]))
