"""Saving and loading."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from skspn._utils import FORMAT_VERSION, Array
from skspn._utils.codec import (
    SPARSE_CLASSES,
    TABLE_FORMS,
    VALUE_CONSTANTS,
    VALUE_FORMS,
    Decoder,
    Encoder,
    UnknownValueError,
)
from skspn.storage import (
    _autoencoding,
    _beliefs,
    _blends,
    _circuits,
    _columns,
    _conditional,
    _design,
    _detector,
    _estimators,
    _kernel_ridge,
    _models,
    _rules,
    _spae,
    _tasks,
)
from skspn.storage._archive import read_archive, write_archive
from skspn.storage._kept_rows import OLD_FORMS
from skspn.storage._migration import upgrade_document

# All that a file can name.
_MODULES = [_autoencoding, _beliefs, _blends, _circuits, _columns, _conditional, _design]
_MODULES += [_detector, _estimators, _kernel_ridge, _models, _rules, _spae, _tasks]
_FORMS = VALUE_FORMS + TABLE_FORMS + [form for module in _MODULES for form in module.FORMS]
_CONSTANTS = VALUE_CONSTANTS | SPARSE_CLASSES | _spae.CONSTANTS
_ESTIMATOR_FORMS = [*_estimators.FORMS, *_spae.FORMS, *_tasks.ESTIMATOR_FORMS, _detector.DETECTOR]
_ESTIMATORS = [form.kind for form in _ESTIMATOR_FORMS]
_USE_JOBLIB = "joblib.dump stores anything, in a file that runs code when it is loaded."


def save(model: Any, path: str | PathLike[str]) -> None:
    """Write an estimator to a file of plain arrays and JSON, which :func:`load` reads.

    The file is replaced in one step: if saving fails, what was there before is untouched.

    Parameters
    ----------
    model : estimator
        Any of skspn's, fitted or not, frozen or not.
    path : str or path-like
        Used as it is. The usual suffix is ``.skspn``.

    Raises
    ------
    TypeError
        If `model` is, or holds, something that could only be stored as code: a Pipeline, a search,
        another library's predictor, a callable or a subclass. The message names it.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import skspn
    >>> table = skspn.datasets.make_mixed_table(200, random_state=0)
    >>> model = skspn.SPNDensityEstimator(structure="learnspn").fit(table)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     skspn.save(model, pathlib.Path(folder, "model.skspn"))
    ...     loaded = skspn.load(pathlib.Path(folder, "model.skspn"))
    >>> loaded.score(table) == model.score(table)
    True
    """
    if type(model) not in _ESTIMATORS:
        raise TypeError(_refusal(model))
    encoder = Encoder(_FORMS + _circuits.leaf_forms(), _CONSTANTS)
    try:
        root = encoder.encode(model)
    except UnknownValueError as error:
        raise TypeError(
            f"{type(model).__name__} cannot be saved: its {_place(error.path)} holds "
            f"{_name(error.value)}, which is not plain data. {_USE_JOBLIB}"
        ) from None
    document = {"format": "skspn", "version": FORMAT_VERSION}
    document |= {"model": root, "objects": encoder.objects}
    try:
        _decode(document, encoder.arrays)  # now, while the user still has the model
    except ValueError as error:
        problem = f"{type(model).__name__} cannot be saved, as it would not load: {error}."
        raise ValueError(problem) from error
    write_archive(Path(path), document, encoder.arrays)


def load(path: str | PathLike[str]) -> Any:
    """Read an estimator that :func:`save` wrote, in this release or an earlier one.

    No code from the file is run, and its arrays are checked before they are used.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    model : estimator
        With the same machine and libraries, its results equal the saved one's bit for bit.

    Raises
    ------
    ValueError
        If the file is truncated, corrupt, of another kind or from a newer release, or if it would
        inflate past 64 MB plus twenty times its own size.
    """
    path = Path(path)
    document, arrays = read_archive(path)
    try:
        return _decode(document, arrays)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{str(path)!r} cannot be loaded: {error}. It may be corrupt.") from error


def _decode(document: dict[str, Any], arrays: Sequence[Array]) -> Any:
    document = upgrade_document(document)
    objects = document.get("objects")
    forms = _FORMS + OLD_FORMS + _circuits.leaf_forms()
    decoder = Decoder(forms, _CONSTANTS, objects if isinstance(objects, list) else [], arrays)
    model = decoder.decode(document.get("model"))
    if type(model) not in _ESTIMATORS:
        raise ValueError("it holds no estimator")
    return model


def _refusal(model: Any) -> str:
    if isinstance(model, Pipeline):
        advice = "Save each of its skspn steps, such as pipeline[-1]."
    elif isinstance(model, BaseEstimator) and "refit" in model.get_params(deep=False):
        advice = "Save its best_estimator_."
    elif isinstance(model, str | PathLike):
        return f"save takes the model first and then the path; got {model!r} first."
    else:
        advice = "Only skspn's own estimators can be, and not their subclasses."
    return f"{_name(model, 'This')} cannot be saved. {advice} {_USE_JOBLIB}"


def _place(path: list[str]) -> str:
    """Return a path of fields in the user's terms."""
    if "schema_" in path or "schema" in path:
        return "table of column names, labels and dtypes"
    return "__".join(path)


def _name(value: Any, article: str = "an instance of") -> str:
    if hasattr(value, "__qualname__"):  # a function or a class
        return f"{value.__module__}.{value.__qualname__}"
    return f"{article} {type(value).__name__}"
