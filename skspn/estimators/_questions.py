"""What both density estimators say about events and single columns."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skspn._threads import map_threads
from skspn._typing import Array
from skspn.circuit import _information
from skspn.circuit._inference import Regions, log_evidence, require_possible
from skspn.circuit._marginal import Marginal, posteriors
from skspn.columns._column import Column
from skspn.columns._labels import LabelColumn
from skspn.columns._numbers import NumberColumn
from skspn.estimators._distribution import bins_of
from skspn.estimators._queries import RowQueries, naming_rows


class _Evidence(NamedTuple):
    rows: Array
    regions: Regions
    row_names: pd.Index | None  # None for a dict, which gets a single answer

    def shaped(self, answers: Any) -> Any:
        if self.row_names is not None:
            return answers
        return answers[0].item() if isinstance(answers[0], np.generic) else answers[0]


class Questions(RowQueries):
    """Methods of a fitted density estimator that answer questions about columns."""

    def probability(self, event: Mapping[Any, Any], given: Any = None) -> Any:
        """Compute the probability of an event.

        Parameters
        ----------
        event : dict
            Maps columns to a value, a list of values or a :class:`pandas.Interval`, whose
            ``closed`` counts. All must hold. One value of a continuous column has probability
            zero, unless it is a spike of the training data.
        given : dict or table, default=None
            A condition of the same form, or a table for one answer a row.

        Returns
        -------
        probability : float, or ndarray of shape (n_rows,) for a table
        """
        evidence = self._evidence(given)
        if not isinstance(event, Mapping):
            raise ValueError(f"event must be a dict from columns to conditions; got {event!r}.")
        asked = self._schema_.regions(event, as_evidence=False)
        both = dict(evidence.regions)
        for j, region in asked.items():
            both[j] = both[j] & region if j in both else region
        log_given = log_evidence(self.circuit_, evidence.rows, evidence.regions)
        require_possible(log_given)
        result = np.exp(np.minimum(log_evidence(self.circuit_, evidence.rows, both) - log_given, 0))
        for j, region in asked.items():
            x = evidence.rows[:, j]
            result *= np.isnan(x) | region.contains(x)
        return evidence.shaped(result)

    def expectation(self, column: Any, given: Any = None) -> Any:
        """Compute the mean of a column of numbers, booleans or times.

        Parameters
        ----------
        column : name or position
        given : dict or table, default=None
            As in :meth:`probability`.

        Returns
        -------
        mean : float or time, or an array of them for a table
        """
        evidence = self._evidence(given)
        found, mean = self._moment(column, evidence, variance=False)
        return evidence.shaped(found.express(mean) if isinstance(found, NumberColumn) else mean)

    def variance(self, column: Any, given: Any = None) -> Any:
        """Compute the variance of a column of numbers, booleans or times.

        Parameters
        ----------
        column : name or position
        given : dict or table, default=None
            As in :meth:`probability`.

        Returns
        -------
        variance : float, or ndarray of shape (n_rows,) for a table
            For times, in squared seconds.
        """
        evidence = self._evidence(given)
        return evidence.shaped(self._moment(column, evidence, variance=True)[1])

    def quantile(self, column: Any, q: Any, given: Any = None) -> Any:
        """Find the smallest value with at least a share `q` of the mass at or below it.

        Parameters
        ----------
        column : name or position
            Of numbers, times or ordered labels.
        q : float or array-like of shape (n_quantiles,)
            Strictly between 0 and 1.
        given : dict or table, default=None
            As in :meth:`probability`.

        Returns
        -------
        quantile : scalar or ndarray
            With an axis of rows if `given` is a table, then one of quantiles if `q` is an array.
        """
        evidence = self._evidence(given)
        found, marginal = self._marginal(column, evidence)
        levels = np.asarray(q)
        numeric = levels.dtype.kind in "iuf" and levels.ndim < 2 and levels.size
        if not (numeric and ((levels > 0) & (levels < 1)).all()):
            raise ValueError(f"q must hold numbers strictly between 0 and 1; got {q!r}.")
        if isinstance(found, LabelColumn) and found.type != "ordinal" and not found.is_numeric:
            raise found.refuse('has labels without an order. Declare it "ordinal" to give it one.')
        x = self._summarise(
            marginal,
            evidence,
            lambda weights: np.column_stack([marginal.quantile(weights, v) for v in levels.flat]),
            known=lambda x: x[:, None],
        )
        values = found.express(x.ravel())
        return evidence.shaped(np.asarray(values).reshape(x.shape) if levels.ndim else values)

    def distribution(self, column: Any, given: Any = None) -> pd.Series | pd.DataFrame:
        """Compute the probability of each label, integer or interval of a column.

        Parameters
        ----------
        column : name or position
        given : dict or table, default=None
            As in :meth:`probability`.

        Returns
        -------
        distribution : Series, or DataFrame with a row for each row of a table
            Indexed by label; by integer for counts that span at most 10,000; and otherwise by
            intervals that cover the line, the first and last reaching into the tails.
        """
        evidence = self._evidence(given)
        found, marginal = self._marginal(column, evidence)
        bins, names, shown = bins_of(found, marginal)
        shares, labels = marginal.bin_probabilities(bins), np.arange(len(bins))
        probabilities = self._summarise(
            marginal, evidence, shares, known=lambda x: bins.locate(x)[:, None] == labels
        )
        table = pd.DataFrame(probabilities[:, shown], evidence.row_names, names.rename(found.name))
        return table.iloc[0].rename("probability") if evidence.row_names is None else table

    def entropy(self, column: Any, given: Any = None) -> Any:
        """Compute a column's entropy.

        Parameters
        ----------
        column : name or position
        given : dict or table, default=None
            As in :meth:`probability`.

        Returns
        -------
        entropy : float, or ndarray of shape (n_rows,) for a table
            In nats. Differential where the column has a density, and zero where `given` fixes
            it. See :meth:`mutual_information` for the accuracy.
        """
        evidence = self._evidence(given)
        return evidence.shaped(self._entropy(self._marginal(column, evidence)[1], evidence))

    def mutual_information(self, a: Any = None, b: Any = None, given: Any = None) -> Any:
        """Compute the model's mutual information between columns, without sampling.

        It is an exact sum for categorical, Poisson and histogram leaves. Gaussian and
        piecewise-linear leaves are integrated by Gauss's rule, to about 1e-4 nats or better.

        Parameters
        ----------
        a, b : name or position, default=None
            A column left out stands for every column.
        given : dict or table, default=None
            As in :meth:`probability`. A table needs both `a` and `b`.

        Returns
        -------
        information : float, ndarray, Series or DataFrame
            In nats: a float for a pair, or one for each row of a table; a Series for one column;
            the labelled matrix for none. A column with itself gets its :meth:`entropy`.
        """
        evidence, schema = self._evidence(given), self._schema_
        if a is not None and b is not None:
            first, second = (self._marginal(key, evidence)[1] for key in (a, b))
            return evidence.shaped(self._information(first, [second], evidence)[:, 0])
        if evidence.row_names is not None:
            raise ValueError("given can be a table only with both columns a and b.")
        marginals = [self._marginal(name, evidence)[1] for name in schema.names]
        if (key := b if a is None else a) is not None:
            j = schema.position(key)
            row = self._information(marginals[j], marginals, evidence)[0]
            return pd.Series(row, schema.names, name=schema.names[j])
        matrix = np.empty((len(marginals), len(marginals)))

        def from_diagonal(j: int) -> Array:
            return self._information(marginals[j], marginals[j:], evidence)[0]

        for j, row in enumerate(map_threads(from_diagonal, range(len(matrix)), self.n_jobs)):
            matrix[j, j:] = matrix[j:, j] = row
        return pd.DataFrame(matrix, schema.names, schema.names)

    def _evidence(self, given: Any) -> _Evidence:
        check_is_fitted(self)
        table, positions, regions = self._read_given(given)
        if table is None:
            return _Evidence(np.full((1, self.circuit_.n_columns), np.nan), regions, None)
        return _Evidence(self._schema_.encode(table, positions)[0], {}, table.index)

    def _marginal(self, key: Any, evidence: _Evidence) -> tuple[Column, Marginal]:
        j = self._schema_.position(key)
        return self._schema_.columns[j], Marginal(self.circuit_, j, evidence.regions)

    def _summarise(
        self,
        marginal: Marginal,
        evidence: _Evidence,
        summary: Callable[[Array], Array],
        known: Callable[[Array], Any],
    ) -> Array:
        """Apply `summary` to each row's leaf weights, or `known` to its value if it has one."""
        blocks = {}

        def run(part: slice) -> None:
            for block, flows in posteriors(self.circuit_, evidence.rows[part], evidence.regions):
                blocks[part.start + block.start] = summary(marginal.weights(flows))

        self._for_chunks(run, len(evidence.rows))
        answers = np.concatenate([blocks[first] for first in sorted(blocks)])
        x = evidence.rows[:, marginal.column]
        answers[~np.isnan(x)] = known(x[~np.isnan(x)])
        return answers

    def _moment(self, key: Any, evidence: _Evidence, variance: bool) -> tuple[Column, Array]:
        column, marginal = self._marginal(key, evidence)
        if not isinstance(column, LabelColumn):
            summary = marginal.variance if variance else marginal.mean
            return column, self._summarise(
                marginal, evidence, summary, lambda x: x * (not variance)
            )
        if not column.is_numeric:
            raise column.refuse("holds labels, which have no mean or variance. See distribution.")
        values = column.labels.to_numpy(float)
        shares = marginal.bin_probabilities(bins_of(column, marginal)[0])

        def moment(weights: Array) -> Array:
            p = shares(weights)[:, : len(values)]
            p /= p.sum(axis=1, keepdims=True)
            mean = p @ values
            return (p * (values - mean[:, None]) ** 2).sum(axis=1) if variance else mean

        def known(codes: Array) -> Array:
            return np.append(values, np.nan)[codes.astype(np.intp)] * (not variance)

        return column, self._summarise(marginal, evidence, moment, known)

    def _entropy(self, marginal: Marginal, evidence: _Evidence) -> Array:
        return self._summarise(
            marginal, evidence, lambda weights: _information.entropy(marginal, weights), lambda x: 0
        )

    def _information(self, a: Marginal, others: list[Marginal], evidence: _Evidence) -> Array:
        result = np.empty((len(evidence.rows), len(others)))
        for i, row in enumerate(evidence.rows):
            with naming_rows([i]):
                result[i] = _information.mutual_information(
                    self.circuit_, row, evidence.regions, a, others
                )
        for k, other in enumerate(others):
            if other.column == a.column:
                result[:, k] = self._entropy(a, evidence)
        return result
