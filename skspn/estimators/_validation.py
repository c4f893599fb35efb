"""The checks that scikit-learn expects of every estimator."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from scipy.sparse import issparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from skspn._utils.limits import require_densifiable
from skspn.columns import Table, read_table


@contextmanager
def all_or_nothing(estimator: BaseEstimator) -> Iterator[None]:
    """Put the earlier model back if fitting fails or is interrupted.

    A fit must therefore replace what was learned before, and never change it in place.
    """
    earlier = vars(estimator).copy()
    try:
        yield
    except BaseException:
        # scikit-learn has yet to tear down the callbacks that this fit set up.
        callbacks = {name: value for name, value in vars(estimator).items() if "callback" in name}
        estimator.__dict__ = earlier | callbacks
        raise


def check_table(estimator: BaseEstimator, X: Any, reset: bool) -> Table:
    """Wrap `X`, and note its columns or compare them with those of the fit."""
    if not reset:
        check_is_fitted(estimator)
    table = read_table(X)
    # With the names of the fit there is nothing to report, and looking takes longer than a score.
    if reset or list(getattr(estimator, "feature_names_in_", ())) != table.names:
        validate_data(estimator, table.native, reset=reset, skip_check_array=True)
    return table


def densify(X: Any) -> Any:
    """Return a sparse matrix as an array, and any other table as it is."""
    if not issparse(X):
        return X
    require_densifiable(math.prod(X.shape))
    return X.toarray()


def check_nested(estimator: BaseEstimator, params: dict[str, Any], part: str, example: str) -> None:
    """Refuse parameters of a part that is only a default, and so has none."""
    value = params.get(part, getattr(estimator, part))
    for name in params:
        if name.startswith(f"{part}__") and (value is None or isinstance(value, str)):
            raise ValueError(
                f"Cannot set {name} while {part} is {value!r}. Pass an instance, such as "
                f"{part}={example}, or use skspn.search_space, which supplies what it needs."
            )


def output_kind(transformer: BaseEstimator) -> str:
    """Return "default", "pandas" or "polars", as ``set_output`` or ``set_config`` has asked."""
    config = getattr(transformer, "_sklearn_output_config", {})  # there is no public getter
    return config.get("transform", get_config()["transform_output"])


def require_lazy_output(transformer: BaseEstimator) -> None:
    """Refuse to return a Dask collection that scikit-learn would then compute whole."""
    if (kind := output_kind(transformer)) != "default":
        raise ValueError(
            f"set_output asks for a {kind} frame, but the result for a Dask collection is lazy. "
            'Use set_output(transform="default"), or call X.compute().'
        )
