"""Parameter spaces for scikit-learn's searches."""

from typing import Any, NamedTuple

from scipy.stats import loguniform, randint, uniform
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator

from skspn._utils import check_option
from skspn.estimators._cibp import CIBPBeliefNetwork
from skspn.estimators._density import DensityEstimator
from skspn.estimators._imputer import SPNImputer
from skspn.estimators._mspn import MSPNDensityEstimator
from skspn.estimators._spae import SPAETransformer
from skspn.estimators._spae_classifier import SPAEClassifier
from skspn.estimators._task import TaskEstimator


class _Range(NamedTuple):
    grid: list[Any]
    distributions: Any


def search_space(estimator: BaseEstimator, kind: str = "grid") -> dict[str, Any]:
    """Suggest parameters to search, for every skspn estimator in `estimator`.

    Every list begins with the present setting, so a grid search cannot do worse on its own folds
    than `estimator` as it is. The user guide gives the gain that each space brings, and its cost.
    No parameter here changes whether a value gets a mass or a density, so likelihoods compare.

    Parameters
    ----------
    estimator : estimator
        One of skspn's, or a Pipeline or other meta-estimator that holds some. Frozen ones are
        left alone.
    kind : {"grid", "distributions"}, default="grid"
        Lists, for ``GridSearchCV`` and ``HalvingGridSearchCV``; or :mod:`scipy.stats`
        distributions and lists, for ``RandomizedSearchCV`` and ``HalvingRandomSearchCV``.

    Returns
    -------
    space : dict
        By full parameter name. Where ``estimator`` is None, it supplies the default instance.

    Examples
    --------
    >>> from skspn import SPNDensityEstimator, search_space
    >>> search_space(SPNDensityEstimator(structure="latent_tree"))
    {'alpha': [0.1, 1.0], 'n_latent_states': ['auto', 4, 16, 64]}
    """
    check_option("kind", kind, ("grid", "distributions"))
    if not isinstance(estimator, BaseEstimator):
        raise ValueError(f"estimator must be an estimator instance; got {estimator!r}.")
    parts = {"": estimator} | {f"{name}__": part for name, part in estimator.get_params().items()}
    frozen = tuple(prefix for prefix, part in parts.items() if isinstance(part, FrozenEstimator))
    space = {
        prefix + name: _with_present(getattr(choices, kind), _setting(part, name))
        for prefix, part in parts.items()
        if not prefix.startswith(frozen)
        for name, choices in _own_space(part).items()
    }
    if not space:
        raise ValueError(
            f"estimator holds no skspn estimator with anything to search: {estimator!r}."
        )
    return space


def _setting(estimator: Any, name: str) -> Any:
    """Return a parameter's value, where an `estimator` of None stands for the default instance."""
    if name.startswith("estimator"):
        estimator = clone(estimator).set_params(estimator=estimator._default_estimator())
    return estimator.get_params()[name]


def _with_present(choices: Any, present: Any) -> Any:
    if not isinstance(choices, list):
        return choices
    return [present, *(choice for choice in choices if choice != present)]


def _own_space(estimator: Any) -> dict[str, _Range]:
    if isinstance(estimator, DensityEstimator):
        return _density_space(estimator)
    if isinstance(estimator, CIBPBeliefNetwork):
        return {"n_networks": _either(5, 20)}
    space = {}
    if isinstance(estimator, SPAEClassifier) and not isinstance(estimator.features, BaseEstimator):
        space["features"] = _either(None, "rich")
    if isinstance(estimator, SPAETransformer) and estimator._is_frozen:
        space["max_features"] = _either(None, 800)
    if isinstance(estimator, SPNImputer):
        space["strategy"] = _either("auto", "median")
    if isinstance(estimator, TaskEstimator) and estimator.estimator is None:
        inner = _density_space(estimator._default_estimator())
        if isinstance(estimator, SPAETransformer):  # an embedding changes little with its circuit
            inner = {"min_samples_split": _Range([20, 100], randint(10, 201))}
        space["estimator"] = _either()
        space |= {f"estimator__{name}": choices for name, choices in inner.items()}
    return space


def _density_space(estimator: DensityEstimator) -> dict[str, _Range]:
    space = {"alpha": _Range([0.1, 1.0], loguniform(0.02, 2))}
    # The default mixture weighs its own circuits, and so makes up for the settings of its trees.
    if estimator.structure == "auto" and isinstance(estimator, MSPNDensityEstimator):
        return {
            "alpha": _Range([0.02, 0.1], loguniform(0.01, 0.3)),
            "min_samples_leaf": _either("auto", 15),
            "leaves": _either("linear", "isotonic"),
        }
    if estimator.structure == "auto":
        return {
            "alpha": _Range([0.1, 0.5, 2.0], loguniform(0.02, 3)),
            "n_latent_states": _either("auto", 8),
        }
    if estimator.structure == "latent_tree":
        return space | {"n_latent_states": _Range([4, 16, 64], randint(2, 65))}
    if estimator.structure == "forest":
        return space | {"min_samples_leaf": _Range([4, 10, 30], randint(2, 41))}
    space["min_samples_split"] = _Range([15, 50, 200], randint(10, 201))
    if isinstance(estimator.min_samples_split, float):
        space["min_samples_split"] = _Range([0.05, 0.15, 0.4], loguniform(0.03, 0.6))
    if estimator.structure == "pair":  # whose tree has a test of its own
        return space
    if isinstance(estimator, MSPNDensityEstimator):
        return space | {"rdc_threshold": _Range([0.15, 0.3], uniform(0.05, 0.5))}
    return space | {"g_threshold": _Range([4.0, 10.0], loguniform(2, 20))}


def _either(*options: Any) -> _Range:
    return _Range(list(options), list(options))
