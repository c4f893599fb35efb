"""Forms of the estimators: their parameters and settings, and what each has learned.

A form's fields are the constructor's parameters, and those whose names end in an underscore.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from sklearn import config_context
from sklearn.frozen import FrozenEstimator

from skspn._utils.codec import Fields, Form, attributes
from skspn._utils.loaded import indices, instance, instances, require
from skspn.autoencoding import Activations, Embedding
from skspn.belief import Causes, Chain, Check, Encoding
from skspn.columns import Schema
from skspn.estimators import (
    CIBPBeliefNetwork,
    DensityEstimator,
    MSPNDensityEstimator,
    SPAETransformer,
    SPNDensityEstimator,
)
from skspn.model import TableModel

# Each maps the fields of a fitted estimator to its attributes.
_INPUTS = {"n_features_in_": "n_features_in_", "feature_names_in_": "feature_names_in_"}
WRAPPER = {"estimator_": "estimator_"}
_DENSITY = {
    "model_": "_model_",
    "embedding_": "_embedding_",
    "structures_": "structures_",
    "held_out_score_": "held_out_score_",
    "n_estimators_": "n_estimators_",
    "n_iter_": "n_iter_",
}
_BELIEF = {
    "schema_": "_schema",
    "visible_units_": "_encoding",
    "seed_": "_seed",
    "rows_digest_": "_rows_digest",
    "chains_": "_chains",
    "checks_": "_checks",
    "network_": "network_",
    "causes_": "_causes",
}
# Names are not always text, a circuit made by hand was never fitted, format 1 lacks the last two.
_MAY_BE_ABSENT = {
    "feature_names_in_",
    "structures_",
    "held_out_score_",
    "n_estimators_",
    "n_iter_",
    "causes_",
    "checks_",
    "indicated_",
}
_ROUTED_METHODS = ("fit", "partial_fit", "predict", "score", "transform", "inverse_transform")


def _write(fitted: Mapping[str, str], model: Any) -> Fields:
    fields = model.get_params(deep=False)
    state = vars(model)
    if output := state.get("_sklearn_output_config"):  # set_output has no public getter
        fields["output_"] = output["transform"]
    if "_metadata_request" in state:
        routing = model.get_metadata_routing()
        requests = {method: getattr(routing, method).requests for method in _ROUTED_METHODS}
        fields["requests_"] = {method: asked for method, asked in requests.items() if asked}
    if "n_features_in_" not in state:
        return fields
    if isinstance(model, SPAETransformer):
        model._embedding_.details  # noqa: B018 (settles the components, which are chosen lazily)
    return fields | {field: state[name] for field, name in fitted.items() if name in state}


def _read(
    kind: type, fitted: Mapping[str, str], finish: Callable[[Any], None], /, **fields: Any
) -> Any:
    # A parameter that is newer than the file takes its default.
    model = kind(**{name: fields.pop(name) for name in list(fields) if not name.endswith("_")})
    if output := fields.pop("output_", None):
        model.set_output(transform=output)
    with config_context(enable_metadata_routing=True):
        for method, asked in fields.pop("requests_", {}).items():
            require(method in _ROUTED_METHODS, f"{method!r} takes no requests")
            getattr(model, f"set_{method}_request")(**asked)
    if fields:
        wrong = (fields.keys() ^ fitted.keys()) - (_MAY_BE_ABSENT & fitted.keys())
        require(not wrong, f"these fields are missing or unknown: {', '.join(sorted(wrong))}")
        vars(model).update({fitted[field]: value for field, value in fields.items()})
        instance("n_features_in_", model.n_features_in_, int)
        finish(model)
    return model


def _check_width(model: Any, schema: Any) -> None:
    width = len(instance("schema_", schema, Schema).columns)
    require(model.n_features_in_ == width, "n_features_in_ must count its columns")


def check_embedding(embedding: Any, schema: Schema) -> None:
    # It may be of an earlier circuit than the schema's, if a frozen model has learned more since.
    n_columns = instance("embedding_", embedding, Embedding).source.n_columns
    require(n_columns == len(schema.columns), "its embedding is about other columns")


def _finish_density(model: Any) -> None:
    schema = instance("model_", model._model_, TableModel).schema
    _check_width(model, schema)
    check_embedding(instance("embedding_", model._embedding_, Activations), schema)


def finish_wrapper(model: Any) -> None:
    instance("estimator_", model.estimator_, DensityEstimator)


def _finish_belief(model: Any) -> None:
    _check_width(model, model._schema)
    encoding = instance("visible_units_", model._encoding, Encoding)
    require(len(encoding.varies) == model.n_features_in_, "its units are about other columns")
    for j, labels in encoding.labels.items():
        require(model._schema.columns[j].bounds == (0, len(labels.rank) - 1), "labels must match")
    chains = instances("chains_", model._chains, Chain)
    networks = [network for chain in chains for network in chain.networks]
    widths = {network.layer_sizes[0] for network in networks}
    require(widths == {len(encoding.owners)}, "each network must have the columns' visible units")
    require(model.network_ in networks, "network_ must be one of the chains' networks")
    instance("seed_", model._seed, int)
    instances("checks_", list(vars(model).setdefault("_checks", ())), Check)
    model._summarise_chains()
    if "_causes" not in vars(model):  # formats 1 and 2
        model._find_causes(model.network_)
    causes = instance("causes_", model._causes, Causes)
    indices("the causes' units", causes.units, sum(model.network_.layer_sizes[1:]))
    require(causes.shares.shape[1] == model.n_features_in_, "its causes are about other columns")


def estimator_form(
    name: str, kind: type, fitted: dict[str, str], finish: Callable[[Any], None]
) -> Form:
    """Return a form. `finish` checks a fitted estimator that has been read."""
    fitted = _INPUTS | fitted
    return Form(name, kind, partial(_write, fitted), partial(_read, kind, fitted, finish), True)


FORMS = [
    estimator_form("SPNDensityEstimator", SPNDensityEstimator, _DENSITY, _finish_density),
    estimator_form("MSPNDensityEstimator", MSPNDensityEstimator, _DENSITY, _finish_density),
    estimator_form("CIBPBeliefNetwork", CIBPBeliefNetwork, _BELIEF, _finish_belief),
    Form("FrozenEstimator", FrozenEstimator, attributes("estimator"), FrozenEstimator, shared=True),
]
