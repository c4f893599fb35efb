"""The training rows that a detector of format 2 kept. They teach its p-values, once, on loading."""

from typing import Any

import numpy as np

from skspn._utils import Array, Versioned
from skspn._utils.codec import Fields, Form
from skspn._utils.loaded import array, instance, optional, positives, require
from skspn.columns import Schema, read_table
from skspn.estimators import DensityEstimator, SPNOutlierDetector
from skspn.model import CellTest, RowScorer
from skspn.storage._detector import DETECTOR


class KeptRows(Versioned):
    """Distinct encoded rows."""

    def __init__(self, schema: Schema, rows: Array, weights: Array) -> None:
        self.schema, self.rows, self.weights = schema, rows, weights


def cell_test(state: Fields, kept: KeptRows | None) -> CellTest:
    """Return the test of the detector with these attributes, from its rows if it has any."""
    detector = SPNOutlierDetector(state.get("estimator"))
    detector.estimator_ = instance("estimator_", state["estimator_"], DensityEstimator)
    if kept is None:
        return detector._cell_test(None, np.empty(0))
    return detector._cell_test(read_table(kept.schema.decode(kept.rows)), kept.weights)


def row_scorer(state: Fields) -> RowScorer:
    """Return what gives plain log-densities, which that detector's threshold was set on."""
    return RowScorer(state["estimator_"]._model_)


def _read_kept_rows(schema: Any, rows: Any, weights: Any) -> KeptRows:
    columns = instance("schema", schema, Schema).columns
    array("rows", rows, np.float64, len(positives("weights", weights, None)), len(columns))
    lower, upper = np.transpose([column.bounds for column in columns])
    require(len(rows) and not ((rows < lower) | (rows > upper)).any(), "rows must be in range")
    return KeptRows(schema, rows, weights)


def _read_detector(rows_: Any = None, seed_: Any = None, **fields: Any) -> Any:
    test = cell_test(fields, optional("rows_", rows_, KeptRows))
    return DETECTOR.read(**fields, test_=test, scorer_=row_scorer(fields))


# Nothing is written in these.
OLD_FORMS = [
    Form("kept_rows", KeptRows, vars, _read_kept_rows),
    DETECTOR._replace(name="detector_with_rows", read=_read_detector),
]
