"""What the classifier and the regressor share: a joint model with the target as a column."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_array, column_or_1d

from skspn._random import Seed
from skspn._typing import Array
from skspn.columns._numbers import as_floats
from skspn.columns._schema import declared_types
from skspn.columns._table import Table, read_table
from skspn.estimators._validation import check_table
from skspn.estimators._wrapping import OnDensity


class JointPredictor(OnDensity):
    """Predicts the column ``target_`` of ``estimator_``."""

    def __init__(
        self, estimator: Any = None, *, target: Hashable | None = None, random_state: Seed = None
    ) -> None:
        self.estimator = estimator
        self.target = target
        self.random_state = random_state

    def _check_y(self, y: Any, table: Table, numeric: bool) -> Array:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        y = column_or_1d(y, warn=True)
        if pd.isna(y).any():
            raise ValueError("Input y contains NaN or another missing value; drop those rows.")
        y = as_floats("y", pd.Series(y)) if numeric else y
        y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
        check_consistent_length(table.native, y)
        return y

    def _fit_joint(
        self, table: Table, target: Any, type: str | None, privileged: Any, sample_weight: Any
    ) -> pd.DataFrame:
        """Fit to the features, the privileged columns and the target; return them in that order."""
        model, joint = self._density(), table.to_pandas().reset_index(drop=True)
        added: dict[Hashable, Any] = {}
        if self.target is not None and self.target in table.names and table.has_names:
            raise ValueError(f"X holds the target column {self.target!r}; pass it as y alone.")
        named = isinstance(table.names[0], str)
        if privileged is not None:
            flat = not hasattr(privileged, "columns") and np.ndim(privileged) == 1
            extra = read_table(pd.DataFrame(privileged) if flat else privileged)
            if len(extra) != len(table):
                raise ValueError(f"privileged has {len(extra)} rows, but X has {len(table)}.")
            for j, name in enumerate(extra.names):
                name = name if isinstance(name, str) else f"privileged{j}"
                added[_free_name(name, {*joint, *added}, named)] = extra.column(j).array
        self.target_ = _free_name(str(self.target or "target"), {*joint, *added}, named)
        joint = pd.concat([joint, pd.DataFrame(added | {self.target_: target})], axis=1)
        declared = declared_types(model.column_types, list(joint))
        types = {joint.columns[j]: kind for j, kind in declared.items()}
        if type == "categorical" or (type and self.target_ not in types):
            types[self.target_] = type
        model.set_params(column_types=types)
        self.estimator_ = model.fit(joint, sample_weight=sample_weight)
        self._features_ = table.names
        return joint

    def _use_frozen(self, table: Table, privileged: Any) -> None:
        """Find the target and the features among the frozen model's columns."""
        if privileged is not None:
            raise ValueError("privileged cannot be learned by a frozen model; fit it with them.")
        model = self._density()
        schema = model._schema_
        if self.target is None:
            raise ValueError("target must name the frozen model's column that is to be predicted.")
        self.target_ = schema.names[schema.position(self.target)]
        others = [name for name in schema.names if name != self.target_]
        if table.has_names and schema.has_names:
            others = [schema.names[schema.position(name)] for name in table.names]
        if self.target_ in others or len(others) != len(table.names):
            raise ValueError(f"X must hold the frozen model's columns without {self.target_!r}.")
        self.estimator_, self._features_ = model, others

    def _given(self, X: Any) -> pd.DataFrame:
        """Return `X` under the joint model's names; its other columns are summed out."""
        table = check_table(self, X, reset=False)
        reordered = table.has_names and set(table.names) == set(self._features_)
        return table.to_pandas().set_axis(table.names if reordered else self._features_, axis=1)


def _free_name(wanted: str, taken: set[Hashable], named: bool) -> Hashable:
    """Return an unused name. scikit-learn refuses a frame whose names are only partly strings."""
    if not named:
        return next(j for j in range(len(taken), 2 * len(taken) + 1) if j not in taken)
    while wanted in taken:
        wanted += "_"
    return wanted
