"""What synthetic rows give away of the people in the real ones."""

from __future__ import annotations

import numpy as np
import pandas as pd

from skspn._utils import Array
from skspn.columns import MIN_HOLDERS, LabelColumn, are_rare_extremes
from skspn.report._comparison import Comparison
from skspn.report._measures import are_copies, nearest_distances
from skspn.report._verdicts import Line, auc_error

_NEAR = 0.05  # the share of unseen real rows that count as near a training row


def disclosure_lines(
    tables: Comparison, nearness: dict[str, Array], rare: pd.DataFrame
) -> dict[str, Line]:
    """Return the lines on copying, from each table's distances to the real rows."""
    compared = "synthetic", tables.unseen
    copies = Line.of_rows(*(are_copies(tables.real, tables.rows[name]) for name in compared))
    limit = np.quantile(nearness[tables.unseen], _NEAR)
    near = Line.of_rows(*(nearness[name] <= limit for name in compared))
    lines = {"copies of a real row": copies, f"near a real row ({near.holdout:.2f} is ideal)": near}
    if "holdout" in tables.rows:
        lines["membership AUC (0.5 is ideal)"] = _membership(tables)
    lines["rare labels and extremes handed out"] = _handed_out(rare)
    if shares := tables.identified:
        line = Line(shares["synthetic"], shares.get("holdout", 0), error=0, high=0)
        lines["rows with a real identifier"] = line
    return lines


def rare_values(tables: Comparison) -> pd.DataFrame:
    """Return the labels and extremes of one or two real rows, and their counts in each table."""
    parts = []
    for j, column in enumerate(tables.columns):
        counts = {name: pd.Series(rows[:, j]).value_counts() for name, rows in tables.rows.items()}
        real = counts["real"].sort_index()
        if isinstance(column, LabelColumn):
            rare = real.index[real < MIN_HOLDERS]
        else:
            rare = real.index[are_rare_extremes(real.to_numpy())]
        values = pd.Series(column.decode(rare.to_numpy(float)).tolist(), dtype=object)
        held = {name: n.reindex(rare, fill_value=0).to_numpy() for name, n in counts.items()}
        names = pd.Series([column.name] * len(rare), dtype=object)
        parts.append(pd.DataFrame({"column": names, "value": values, **held}))
    return pd.concat(parts, ignore_index=True)


def _handed_out(rare: pd.DataFrame) -> Line:
    """Judge the share of rare values that occur. If no unseen row holds any, one is too many."""
    n_values = max(len(rare), 1)
    synthetic = np.count_nonzero(rare["synthetic"]) / n_values
    holdout = np.count_nonzero(rare.get("holdout", 0)) / n_values
    error = np.sqrt(2 * holdout * (1 - holdout) / n_values)
    return Line(synthetic, holdout, error, high=holdout)


def _membership(tables: Comparison) -> Line:
    """Judge how well the distance to the nearest synthetic row tells a training row."""
    from sklearn.metrics import roc_auc_score

    members, others = (
        nearest_distances(tables.rows["synthetic"], tables.rows[name], tables.is_label)
        for name in ("real", "holdout")
    )
    is_other = np.repeat([False, True], [len(members), len(others)])
    auc = roc_auc_score(is_other, np.append(members, others).round(9))  # ties stay ties
    return Line(auc, 0.5, auc_error(len(members), len(others)), high=0.5)
