"""Outlier detection, with a reason for each cell."""

from collections.abc import Hashable
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import OutlierMixin
from sklearn.utils.validation import check_is_fitted

from skspn._utils import (
    Array,
    Seed,
    Weighting,
    as_generator,
    check_integer,
    check_option,
    check_real,
    check_weights,
    silenced,
    warn,
)
from skspn._utils.constants import ROUNDING
from skspn.columns import Table, infer_type, is_dask, read_table, totals_advice, write_pandas
from skspn.estimators._density import DensityEstimator, cross_fit
from skspn.estimators._mspn import MSPNDensityEstimator
from skspn.estimators._spn import SPNDensityEstimator
from skspn.estimators._task import TaskEstimator
from skspn.estimators._validation import all_or_nothing
from skspn.model import CellTest, RowScorer

_TRIMMED = 0.08  # of the training rows; chosen by cross-validation on anomaly benchmarks
_LEAST_FLAGGED = 0.5  # of the share that was asked for; below it, ties get a warning


class SPNOutlierDetector(OutlierMixin, TaskEstimator):
    """Flag improbable rows of any table, and say which cells make them so.

    Ordinary rows are flagged about equally often whatever cells they lack.

    Parameters
    ----------
    estimator : density estimator, default=None
        By default shallow trees with Gaussian leaves, too coarse to learn the anomalies among their
        training rows, and fitted without the 8% of those whose numbers are most extreme. A second
        model, with a full covariance, then sees a number that leaves those that it moves with.
        A fitted one inside :class:`~sklearn.frozen.FrozenEstimator` is used as it is.
    contamination : float, default=0.1
        The share of rows to flag, in (0, 0.5]. It sets the threshold and nothing else.
        Rows with equal scores are flagged together, and only if all of them fit within that share.
        A warning says when this leaves less than half of it.
    novelty : bool, default=False
        Whether the training rows are known to be clean. The default trees then learn from all of
        them. Each row is scored by circuits that have not learned from it, so that `contamination`
        is the share of new rows that are flagged too. Every method works with either value.
    weight_type : {"auto", "counts", "sampling"}, default="auto"
        Whether ``sample_weight`` counts equal rows, or gives the importance of single cases, as a
        survey's weights do. "auto" takes whole numbers for counts. See :doc:`/weights`.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the fit.

    Attributes
    ----------
    estimator_ : density estimator
    offset_ : float
        The score below which a row is an outlier.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Defined if the columns' names are all strings.

    Examples
    --------
    >>> from skspn import SPNOutlierDetector
    >>> from skspn.datasets import make_mixed_table
    >>> table = make_mixed_table(1000, missing=0, random_state=0)[["age", "job", "plan", "owner"]]
    >>> detector = SPNOutlierDetector(random_state=0).fit(table)
    >>> odd = table[table["job"] == "student"].head(1).assign(age=140)
    >>> detector.predict(odd).item(), detector.explain(odd).idxmin(axis=1).item()
    (-1, 'age')
    """

    _scorer_: RowScorer
    _test_: CellTest

    def __init__(
        self,
        estimator: Any = None,
        *,
        contamination: float = 0.1,
        novelty: bool = False,
        weight_type: str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.contamination = contamination
        self.novelty = novelty
        self.weight_type = weight_type
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the model and the threshold.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            May contain outliers, unless ``novelty`` is true.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self : object
        """
        with all_or_nothing(self):
            check_real("contamination", self.contamination, 0, 0.5, strict=True)
            check_option("novelty", self.novelty, (True, False))
            table = self._check_training(X)
            weights = check_weights(sample_weight, len(table))
            if not weights.all():
                table = table[np.flatnonzero(weights)]
                weights = weights[weights > 0]
            weighting = self._weighting(table, weights)
            if self.estimator is None:
                self._fit_default(table, weights, weighting)
            else:
                self._fit_density(table, weights)
            self._test_ = self._cell_test(None if self._is_frozen else table, weights)
            self._scorer_ = self._row_scorer(table, weights, weighting)
            scores = self._scorer_.scores(table, self.estimator_.n_jobs)
            self.offset_ = _threshold(scores, weights, self.contamination)
            _warn_of_ties(scores, weights, weighting, self.offset_, self.contamination)
        return self

    def score_samples(self, X: Any) -> Array:
        """Compute each row's log-density. The lower, the more abnormal.

        A row with holes gets the log-density of a whole row that is as abnormal, so all compare.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            For a Dask frame or array, a lazy Series or array.
        """
        check_is_fitted(self)
        score = partial(self._scorer_.scores, n_jobs=self.estimator_.n_jobs)
        return self._partitions(X).scores(score) if is_dask(X) else score(self._table(X))

    def decision_function(self, X: Any) -> Array:
        """Compute the scores less the threshold, so that outliers are negative.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        margins : ndarray of shape (n_samples,)
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """Return -1 for each outlier and 1 for each other row.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        return 1 - 2 * (self.decision_function(X) < 0)  # which a Dask result can do too

    def explain(self, X: Any, kind: str = "log_probability") -> Any:
        """Say how well each cell agrees with the rest of its row.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        kind : {"log_probability", "p_value"}, default="log_probability"
            "log_probability" is that of the cell given the rest, under the models that score the
            row. A continuous column gives a density, which depends on its unit.

            "p_value" is the share of right cells in that column that agree with their rows as badly
            or worse. It compares across columns, and is about uniform on clean rows. Each row is
            judged by circuits that have not learned from it, so `X` may be the training table.
            They come from ``estimator``, or by default are latent trees.
            A frozen model is held against its own samples.

        Returns
        -------
        explanation : DataFrame, or ndarray for an array, of shape (n_samples, n_features)
            Low for a surprising cell, and NaN for a missing one.
        """
        table = self._table(X)
        check_option("kind", kind, ("log_probability", "p_value"))
        if kind == "p_value":
            result = self._test_.p_values(table, self.estimator_.n_jobs)
        else:
            result = self._scorer_.explain(table, self.estimator_.n_jobs)
        return pd.DataFrame(result, table.index, table.names) if table.has_names else result

    def suspects(self, X: Any, n: int = 20) -> pd.DataFrame:
        """List the cells that are most likely wrong, and what each should be.

        `X` may be the training table: see ``kind="p_value"`` in :meth:`explain`. Cells that
        contradict each other may all be listed.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        n : int, default=20
            The most cells to list.

        Returns
        -------
        suspects : DataFrame with a row for each cell, the worst first
            Its ``row`` and ``column``, by name or else by position; its ``value``; the ``expected``
            one given the rest of the row, which is a median or the likeliest label; its
            ``p_value``; and a ``count``. That is one, except that a new label is listed only in its
            first row, with the number of rows that have it.
        """
        table = self._table(X)
        check_integer("n", n, 1)
        p = self._test_.p_values(table, self.estimator_.n_jobs)
        counts = np.ones(p.shape, int)
        for j, new in self._test_.new_labels(table):
            labels = pd.factorize(table.column(j).iloc[new])[0]
            first = new[np.unique(labels, return_index=True)[1]]
            counts[first, j] = np.bincount(labels)
            p[np.setdiff1d(new, first), j] = np.nan
        worst = np.argsort(p, axis=None, kind="stable")[: min(n, np.count_nonzero(~np.isnan(p)))]
        rows, columns = np.unravel_index(worst, p.shape)
        cells = {j: table.column(j) for j in set(columns.tolist())}
        values = [cells[j].iloc[i] for i, j in zip(rows, columns.tolist())]
        expected = (
            self._test_.expected(table[rows], columns, self.estimator_.n_jobs) if len(rows) else []
        )
        return pd.DataFrame(
            {
                "row": table.index[rows].to_flat_index(),
                "column": pd.Series([table.names[j] for j in columns]),
                "value": pd.Series(values, dtype=object),
                "expected": pd.Series(expected, dtype=object),
                "p_value": p[rows, columns],
                "count": counts[rows, columns],
            }
        )

    def _row_scorer(self, table: Table, weights: Array, weighting: Weighting) -> RowScorer:
        """Choose the models that score rows, and learn what holes do to their scores."""
        model, n_jobs = self._model_, self.estimator_.n_jobs
        if self.novelty and self.estimator is not None:
            model = self._test_.model  # which has members for the folds, unless it is frozen
        scorer = RowScorer(model, is_fair=bool(self.novelty))
        rng = self._generator()
        if self.estimator is None:
            scorer = scorer.with_mixtures(model.dataset(table, weights), rng, n_jobs)
        return scorer.calibrated(table, weighting.scaled(weights), rng, n_jobs)

    def _cell_test(self, table: Table | None, weights: Array) -> CellTest:
        """Learn the p-values from the training rows, or without them from the model's samples."""
        density, model, data = self.estimator_, self._model_, None
        if table is not None:
            if self.estimator is None:
                # The default model is too coarse to judge single cells, and a forest too noisy.
                judge = MSPNDensityEstimator(
                    structure="latent_tree",
                    weight_type=density.weight_type,
                    random_state=density.random_state,
                )
                model = cross_fit(judge, table, weights)
            else:
                model = self._cross_fitted(table, weights)
            data = model.dataset(table, weights)
        return CellTest.fit(model, data, self._generator(), density.n_jobs)

    def _default_estimator(self) -> DensityEstimator:
        return SPNDensityEstimator(
            structure="learnspn",
            n_estimators=8,
            rules=None,
            min_samples_split=0.05,
            g_threshold=3.0,
            alpha=15.0,
        )

    def _fit_default(self, table: Table, weights: Array, weighting: Weighting) -> None:
        # Numbers are judged by their distance, not by how often each exact value occurs.
        # But two values are a flag, in any unit, as 0 and 1 are.
        types = dict[Hashable, str]()
        numbers = {}
        for j, name in enumerate(table.names):
            if infer_type(name, values := table.column(j)) in ("count", "continuous"):
                types[name] = "categorical" if values.nunique() == 2 else "continuous"
            if types.get(name) == "continuous":
                numbers[name] = values
        trusted = weights
        if numbers and not self.novelty:
            frame = write_pandas(pd.Index(list(numbers)), list(numbers.values()))
            trusted = weights * _is_ordinary(frame, weights, weighting)
        self.estimator_ = self._density().set_params(column_types=types)
        if weighting.is_sampling:  # even if the trusted rows' weights happen to be whole
            self.estimator_.set_params(weight_type="sampling")
        self.estimator_.fit(table.native, sample_weight=trusted)
        if not trusted[-1] and (advice := totals_advice(self._model_.schema.columns, table.column)):
            warn(advice)  # the fit has not seen that row


def _is_ordinary(numbers: pd.DataFrame, weights: Array, weighting: Weighting) -> Array:
    """Leave out rows that are extreme even for independent columns: they stretch the Gaussians."""
    rough = SPNDensityEstimator(
        structure="learnspn",
        column_types="continuous",
        rules=None,
        g_threshold=1e300,
        random_state=0,
    )
    rough.set_params(weight_type="sampling" if weighting.is_sampling else "counts")
    with silenced():  # the fit repeats them
        scorer = RowScorer(rough.fit(numbers, sample_weight=weights)._model_)
    table = read_table(numbers)
    if numbers.isna().any(axis=None):
        scorer = scorer.calibrated(table, weighting.scaled(weights), as_generator(0), None)
    scores = scorer.scores(table, None)
    return scores >= _threshold(scores, weights, _TRIMMED)


def _threshold(scores: Array, weights: Array, share: float) -> float:
    """Return the weighted quantile of the scores, midway between two where it falls between."""
    ends = np.clip([share - 1e-9, share + 1e-9], 0, 1)
    quantile = np.quantile(scores, ends, weights=weights, method="inverted_cdf").mean()
    return float(quantile - ROUNDING * abs(quantile))  # a row's batch must not tip a tie


def _warn_of_ties(
    scores: Array, weights: Array, weighting: Weighting, offset: float, asked: float
) -> None:
    flagged = np.average(scores < offset, weights=weights)
    is_tied = np.isclose(scores, offset, rtol=2 * ROUNDING, atol=0)
    # On a tiny table, one row alone is more than the share.
    n_tied = is_tied.sum() if weighting.is_sampling else weights[is_tied].sum()
    if flagged < _LEAST_FLAGGED * asked and n_tied > 1:
        tied = np.average(is_tied, weights=weights)
        warn(
            f"contamination is {asked:g}, but {flagged:.1%} of the training rows are flagged: the "
            f"next {tied:.1%} have equal scores, and are flagged only together. Choose "
            "another contamination, or your own threshold on score_samples."
        )
