"""The marks that a badly read file leaves on a table, each with its likely cause and its cure."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from skspn._utils import Array
from skspn._utils.constants import SIGNIFICANCE
from skspn.columns._column import Column
from skspn.columns._gridding import MAX_LABEL_CELLS
from skspn.columns._identifiers import READ_LABELS
from skspn.columns._labels import LabelColumn, suggest
from skspn.columns._numbers import NumberColumn, as_floats
from skspn.columns._table import Table

_NUMBER = r"[-+(]?\s*[$€£]?\s*[-+]?[.,]?\d[\d.,' \u00a0]*(?:[eE][-+]?\d+)?"
_NUMBER_AS_TEXT = rf"\s*{_NUMBER}\s*[%$€£)]?\s*"
_NUMBER_WITH_UNIT = rf"\s*{_NUMBER}\s*([^\W\d_][^\d\s]{{0,7}}|°\w?)\s*"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
_SPELLED_DATE = rf"(?:\d\d?\.?[- /])?{_MONTH}[- /](?:\d\d?,? )?(?:\d{{4}}|\d\d)"
_KEEP = 'or declare it "categorical" in column_types to keep it as labels.'
_LEAST_MEASURES = 8  # fewer values such as "36 months" or "Mar 2018" may well be labels
_MARKER_LENGTH = len("unknown")
_IDENTIFIER_ROWS = 50  # fewer may be all different by chance
_CODE_GAP = 2  # a code lies so many times the other values' range away from them
# A total is so many times the largest of its terms. Below the second figure, one column among many
# can match by chance, as a 3 under three 1s does.
_LEAST_HEIGHT, _SURE_HEIGHT = 2, 8
_TOTAL_ERROR = 0.005  # relative, as the terms may have been rounded after they were summed


def misread_cause(table: Table) -> str | None:
    """Recognise a file that was read with the wrong separator, or from above its header."""
    names = [name for name in table.names if isinstance(name, str)]
    for separator in ";\t|" if len(names) == len(table.names) == 1 else "":
        if separator in names[0]:
            return (
                f"Column {names[0]!r} is the table's only one, and its name holds {separator!r}. "
                f"That is probably the file's separator: use pandas.read_csv(sep={separator!r})."
            )
    n_unnamed = sum(name.startswith("Unnamed: ") for name in names)
    # A title without separators makes pandas take all columns but the last for the index.
    if (len(names) > 1 and n_unnamed >= len(names) - 1) or (
        len(names) == 1 and table.index.nlevels > 1
    ):
        top = table[:_IDENTIFIER_ROWS].to_pandas().dropna(how="all")[:1].to_numpy().ravel()
        if len(top) and all(isinstance(cell, str) for cell in top) and names[0] != "Unnamed: 0":
            return (
                f"Column {names[0]!r} is probably named after a title above the header, which then "
                "became a row. Skip the title with pandas.read_csv(skiprows=...)."
            )
    return None


def empty_rows_advice(table: Table, columns: Sequence[Column], weights: Array) -> str | None:
    """Recognise more wholly empty rows than the other rows' holes account for."""
    missing = np.array([column.missing_share for column in columns])
    if len(columns) < 2 or not missing.all():
        return None
    is_empty = np.all([table.column(j).isna() for j in range(len(columns))], axis=0)
    share = np.average(is_empty, weights=weights)
    if not 0 < share < 1 or np.prod((missing - share) / (1 - share)) > SIGNIFICANCE * share:
        return None
    return (
        f"{is_empty.sum():,} rows are empty in every column, as a spreadsheet's blank lines are. "
        'They count as missing cells; drop them with DataFrame.dropna(how="all").'
    )


def totals_advice(
    columns: Sequence[Column], values_of: Callable[[int], pd.Series], repeats: Sequence[Array] = ()
) -> str | None:
    """Recognise last numbers that are the sums of those above, each so many `repeats` times."""
    numbers = [j for j, column in enumerate(columns) if type(column) is NumberColumn]
    found = []
    for j in numbers:
        x = as_floats(columns[j].name, values_of(j))
        known = np.flatnonzero(np.isfinite(x))
        if len(known) < 2:
            continue
        total = x[known[-1]]
        above = known[:-1]
        summed = x[above] @ repeats[j][above] if repeats else x[above].sum()
        largest = np.abs(x[above]).max()
        if abs(total) > _LEAST_HEIGHT * largest and abs(summed / total - 1) <= _TOTAL_ERROR:
            found.append((abs(total) / largest, j, total))
    if not found:
        return None
    height, j, total = max(found)
    if height < _SURE_HEIGHT and 2 * len(found) < len(numbers):
        return None
    return (
        f"The last row holds column totals: its {total:,.10g} in column {columns[j].name!r} is the "
        "sum of the rows above. It counts as one more case, and moves the means. Drop it, as with "
        "pandas.read_csv(skipfooter=1)."
    )


def column_advice(
    column: Column, values: pd.Series, weights: Array, declared: str | None
) -> str | None:
    """Say what is probably wrong with a column, in words that follow its name."""
    if column.is_empty:
        return (
            "has no observed value, so nothing is learned about it, and it stays empty in samples."
        )
    n_rows = max(values.count(), weights.sum() * (1 - column.missing_share))
    if not isinstance(column, LabelColumn):
        is_inferred = column.type != "datetime" and declared is None
        return _number_advice(column, values, n_rows) if is_inferred else None
    is_text = not column.is_numeric and declared is None
    is_text &= not isinstance(column.dtype, pd.CategoricalDtype)
    advice = _text_advice(column.labels, column.identifies) if is_text else None
    if column.identifies:
        advice = advice or (
            "has a label of its own for nearly every row or person, as an identifier does. "
            f"Drop it, {_KEEP}"
        )
        return (
            f"{advice} As it is, the model keeps only hashes of it, and samples and imputations "
            "get made-up placeholders."
        )
    if advice:
        return advice
    if len(column.labels) >= MAX_LABEL_CELLS:
        return (
            f"has {len(column.labels):,} labels, so all but the {MAX_LABEL_CELLS:,} commonest are "
            "modelled in groups. If it is an identifier, drop it."
        )
    return _spelling_advice(column.labels) if is_text else None


def new_labels_advice(column: LabelColumn, values: pd.Series) -> str | None:
    """Recognise observed values of which the fit saw none."""
    if len(values) < 2 or not len(column.labels) or column.identifies:  # new rows have new ones
        return None
    for part in values[:1], values:  # the first is nearly always known
        if (column.encode(part) < len(column.labels)).any():
            return None
    return (
        f"holds only labels that the fit did not see, such as {values.iloc[0]!r}. "
        f"{suggest(values.iloc[0], column.labels)} Series.str.strip and str.lower may help."
    )


def _text_advice(labels: pd.Index, are_secret: bool) -> str | None:
    # Labels, not rows, so that one common marker such as "n/a" cannot outvote the numbers.
    texts = pd.Series(labels[:: 1 + len(labels) // READ_LABELS].map(str), dtype=object)
    dates = f"{_DATE}|{_SPELLED_DATE}" if len(texts) >= _LEAST_MEASURES else _DATE
    if (dated := texts.str.fullmatch(rf"(?i)\s*(?:{dates})(?:,?[ T].*)?")).mean() > 0.5:
        return (
            f"holds dates as text ({_examples(texts, dated, are_secret)}), which count as labels "
            f"unless all are valid ISO 8601. Use pandas.to_datetime, {_KEEP}"
        )
    if (numeric := texts.str.fullmatch(_NUMBER_AS_TEXT)).mean() > 0.5:
        return (
            f"holds numbers as text ({_examples(texts, numeric, are_secret)}), which count as "
            "labels. Use pandas.to_numeric or the decimal, thousands and na_values options of "
            f"read_csv, {_KEEP}"
        )
    units = texts.str.extract(f"^{_NUMBER_WITH_UNIT}$")[0].value_counts()
    if len(units) and units.iloc[0] >= max(_LEAST_MEASURES, len(texts) / 2):
        return (
            f"holds numbers with the unit {units.index[0]!r}, which count as labels. Use "
            f"Series.str.removesuffix and pandas.to_numeric, {_KEEP}"
        )
    return None


def _examples(texts: pd.Series, matches: pd.Series, are_secret: bool) -> str:
    examples = [*texts[matches][:2], *texts[~matches][:2]]
    if are_secret:  # show their form, and any marker such as "n/a"
        examples = [
            re.sub(r"\w" if len(text) > _MARKER_LENGTH else r"\d", "#", text) for text in examples
        ]
    return ", ".join(map(repr, examples))


def _spelling_advice(labels: pd.Index) -> str | None:
    first_of: dict[str, str] = {}
    for label in (label for label in labels if isinstance(label, str)):
        folded = " ".join(unicodedata.normalize("NFKC", label).split())
        # A single letter's case often is its meaning.
        other = first_of.setdefault(folded.casefold() if len(folded) > 1 else folded, label)
        if other != label:
            return (
                f"has labels that differ only in case, spaces or Unicode form, such as {other!r} "
                f"and {label!r}, which count as two. Use Series.str.strip, str.lower and "
                f'str.normalize("NFKC"), {_KEEP}'
            )
    return None


def _number_advice(column: Any, values: pd.Series, n_rows: float) -> str | None:
    low, high = column.express(np.array(column.extremes))
    is_dense = column.type == "count" and _IDENTIFIER_ROWS <= n_rows <= high - low + 1 <= 2 * n_rows
    if is_dense and values.nunique() == n_rows:
        return (
            "has a whole number of its own in every row, as row or customer numbers do. If so, "
            "drop it, or make it the index with pandas.read_csv(index_col=...)."
        )
    for code in (end for end in (low, high) if re.fullmatch(r"-?9{2,}\.0", str(end))):
        x = column.express(column.encode(values))
        rest = x[(x != code) & ~np.isnan(x)]
        if len(rest) and 0 < _CODE_GAP * np.ptp(rest) < np.abs(rest - code).min():
            return (
                f"holds {code:.0f}, far from all its other values. If that is a code for a missing "
                f"value, use pandas.read_csv(na_values=[{code:.0f}])."
            )
    return None
