"""The report on synthetic rows: its lines, and how it is shown."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from skspn._utils import Array
from skspn.plot import SyntheticReportDisplay
from skspn.report._comparison import Comparison
from skspn.report._disclosure import disclosure_lines, rare_values
from skspn.report._findings import effects_kept, prediction
from skspn.report._measures import (
    JUDGED_ROWS,
    detection_auc,
    nearest_distances,
    pair_distances,
    shape_distances,
)
from skspn.report._verdicts import Line, auc_error, noise
from skspn.rules import EncodedRows, find_rules

# The deviation of a distance between two samples of one population, in units of their `noise`:
# sqrt(1 - 2 / pi) / 2 for total variation, and a little less for Kolmogorov and Smirnov's.
_DISTANCE_DEVIATION = 0.3
_WARNING = "None of this is a privacy guarantee."
_ADVICE = "Pass holdout= to see whether the rows tell who was in the table."


@dataclass(frozen=True, eq=False, repr=False)
class SyntheticReport:
    """What :func:`skspn.synthetic_report` found. Print it, plot it, or read its tables.

    The tables have a column "synthetic" and, if such rows were given, one "holdout", which shows
    what a perfect generator of that many rows would score.

    Attributes
    ----------
    summary : DataFrame
        The figures of the printed table.
    verdicts : Series
        For each of its lines, "ok", "too high", "too low", or "too few rows" to tell.
        A line is ok unless it is three
        standard errors worse than for unseen real rows.
    columns : DataFrame
        Each column's distance from the real one, from 0 to 1: the total variation distance for
        labels, and the Kolmogorov-Smirnov statistic for numbers and times. Missing is a value.
    pairs : DataFrame
        For each pair of columns, the total variation distance between tables of 8 by 8 bins.
    rules : DataFrame
        The real rows' rules, as in ``rules_``, and the share of each table's rows that keep them.
    nearness : dict of ndarray
        For up to 2,000 rows of each table, the distance to the nearest real row: the mean over
        columns of 1 for another label, or of the difference in rank. Under "real", it is the
        distance to the nearest other real row.
    rare : DataFrame
        The labels and extremes that fewer than three real rows hold, and how many rows of each
        table hold them.
    """

    summary: pd.DataFrame
    verdicts: pd.Series
    columns: pd.DataFrame
    pairs: pd.DataFrame
    rules: pd.DataFrame
    nearness: dict[str, Array]
    rare: pd.DataFrame

    def __repr__(self) -> str:
        return f"{self._shown.to_string(float_format='{:.3f}'.format)}\n{self._footer}"

    def _repr_html_(self) -> str:
        return f"{self._shown.to_html(float_format='{:.3f}'.format)}\n<p>{self._footer}</p>"

    @property
    def _shown(self) -> pd.DataFrame:
        return self.summary.assign(verdict=self.verdicts)

    @property
    def _footer(self) -> str:
        return _WARNING if "holdout" in self.summary else f"{_ADVICE}\n{_WARNING}"

    def plot(self, ax: Any = None) -> SyntheticReportDisplay:
        """Draw the worst columns, pairs and rules, and the nearness to real rows.

        Parameters
        ----------
        ax : Axes or four Axes, default=None
            A single one is divided. By default a new figure.

        Returns
        -------
        display : SyntheticReportDisplay
        """
        return SyntheticReportDisplay(self).plot(ax)


def synthetic_report(
    real: Any, synthetic: Any, holdout: Any = None, target: Hashable | None = None
) -> SyntheticReport:
    """Judge synthetic rows, from any generator, against the rows that it learned from.

    The report looks for what a reader of the rows would notice. It is no privacy guarantee: rows
    that are far from every real one can still reveal something about them.

    Parameters
    ----------
    real : table
        The training rows, with at most 1,000 columns.
    synthetic : table
        With the same columns, in any order if they have names.
    holdout : table, default=None
        Real rows that the generator has not seen. They are judged in the same way. Distances
        shrink with the number of rows, so compare tables of about the same size.
    target : column name, default=None
        Adds a line for gradient boosting that learns this column from the synthetic rows, beside
        the same from the real rows. Both are scored on `holdout`, or else on the real rows.

    Returns
    -------
    report : SyntheticReport

    Examples
    --------
    >>> import skspn
    >>> table = skspn.datasets.make_mixed_table(600, random_state=0)
    >>> report = skspn.synthetic_report(table[:300], synthetic=table[:300], holdout=table[300:])
    >>> report.summary.loc["copies of a real row"].tolist()
    [1.0, 0.0]
    """
    given = {"real": real, "synthetic": synthetic}
    if holdout is not None:
        given["holdout"] = holdout
    tables = Comparison.read(given)
    position = None if target is None else tables.position_of_target(target)

    def measured(measure: Any, among: dict[str, Array]) -> dict[str, Any]:
        return {name: measure(tables.real, rows, tables.is_label) for name, rows in among.items()}

    names = pd.Index(tables.names, tupleize_cols=False)
    shapes = pd.DataFrame(measured(shape_distances, tables.judged), names)
    both = pd.MultiIndex.from_tuples(combinations(names, 2), names=["first", "second"])
    pairs = pd.DataFrame(measured(pair_distances, tables.judged), both)
    rules, breaking = _rules(tables)
    nearness = measured(nearest_distances, tables.rows)
    rare = rare_values(tables)
    lines = {
        "distance of a column, mean": _distance(tables, shapes, shape_distances),
        "distance of a pair, mean": _distance(tables, pairs, pair_distances),
        "detection AUC (0.5 is ideal)": _detection(tables, measured(detection_auc, tables.judged)),
        "rows that break a rule": breaking,
    }
    if effects := effects_kept(tables):
        lines["share of effects kept (1 is ideal)"] = effects
    if position is not None:
        score_name, line = prediction(tables, position)
        lines[f"{score_name} for {target!r} ({line.holdout:.3f} from real rows)"] = line
    lines |= disclosure_lines(tables, nearness, rare)
    summary = pd.DataFrame(lines.values(), list(lines))[list(tables.judged)].astype(float)
    verdicts = pd.Series({name: line.verdict for name, line in lines.items()}, name="verdict")
    return SyntheticReport(summary, verdicts, shapes, pairs, rules, nearness, rare)


def _distance(tables: Comparison, distances: pd.DataFrame, measure: Any) -> Line:
    """Judge a mean distance. Without a holdout, halves of the real rows show what chance does."""
    means = distances.mean()
    if "holdout" in tables.rows:
        real = tables.real
        unseen = tables.rows["holdout"]
        usual = means["holdout"]
    else:
        real, unseen = np.array_split(np.random.default_rng(0).permutation(tables.real), 2)
        usual = pd.Series(measure(real, unseen, tables.is_label)).mean()
    chance = noise(len(tables.real), len(tables.rows["synthetic"]))
    expected = usual * chance / noise(len(real), len(unseen))  # fewer rows are further by chance
    error = _DISTANCE_DEVIATION * chance * np.sqrt(2 / len(tables.columns))
    return Line(means["synthetic"], usual, error, high=expected)


def _detection(tables: Comparison, auc: dict[str, float]) -> Line:
    n_rows = min(len(tables.real), len(tables.rows["synthetic"]), JUDGED_ROWS)
    # In cross-validation each pair of rows counts twice, as either is learned and the other tested.
    error = np.sqrt(2) * auc_error(n_rows, n_rows)
    return Line(auc["synthetic"], auc.get("holdout", 0.5), error, 0.5, 0.5)


def _rules(tables: Comparison) -> tuple[pd.DataFrame, Line]:
    """Return the share of each table's rows that keep each rule, and judge those that break one."""
    by_table = {name: EncodedRows(tables.columns, rows) for name, rows in tables.rows.items()}
    rules = find_rules(by_table["real"], np.ones(len(tables.real)))
    table = rules.table(tables.columns).drop(columns="share")
    broken = {}
    for name, encoded in by_table.items():
        table[name] = [rule.measured(encoded, np.ones(len(encoded))).share for rule in rules.found]
        broken[name] = rules.n_broken(encoded, np.ones(encoded.rows.shape, bool)) > 0
    return table, Line.of_rows(broken["synthetic"], broken[tables.unseen])
