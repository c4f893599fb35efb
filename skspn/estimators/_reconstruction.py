"""A score for autoencoders of tables."""

from typing import Any

import numpy as np

from skspn._utils import silenced
from skspn.columns import NumberColumn, Schema, read_table
from skspn.estimators._validation import densify


def reconstruction_score(estimator: Any, X: Any, y: Any = None) -> float:
    """Score how well `X` survives being embedded and decoded. Pass this as ``scoring``.

    Parameters
    ----------
    estimator : fitted transformer or Pipeline
        With ``transform`` and ``inverse_transform``.
    X : table or sparse matrix of shape (n_samples, n_features)
    y : ignored

    Returns
    -------
    score : float
        The mean over the observed cells of Gower's similarity, from 0 to 1. A label scores 1 if it
        comes back; a number, 1 less its error as a share of its column's range in `X`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV
    >>> from skspn import SPAETransformer, reconstruction_score
    >>> spae, grid = SPAETransformer(random_state=0), {"max_features": [1, 20]}
    >>> GridSearchCV(spae, grid, scoring=reconstruction_score).fit(load_iris().data).best_params_
    {'max_features': 20}
    """
    decoded = read_table(densify(estimator.inverse_transform(estimator.transform(X))))
    table = read_table(densify(X))
    errors = []
    with silenced():  # the fit has warned
        schema = Schema.fit(table, np.ones(len(table)))
    for j, column in enumerate(schema.columns):
        observed = table.column(j).notna().to_numpy()
        if not observed.any():
            continue
        x, guess = (column.encode(rows.column(j)[observed]) for rows in (table, decoded))
        spread = np.ptp(x) if isinstance(column, NumberColumn) or column.is_plain else 0
        errors.append(np.minimum(np.abs(guess - x) / spread, 1) if spread else guess != x)
    if not errors:
        raise ValueError("X has no observed cell to reconstruct.")
    return float(1 - np.concatenate(errors).mean())
