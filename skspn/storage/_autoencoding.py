"""Forms of embeddings, and of the predictors that work through them.

An embedding's choice of nodes and its scaling are stored although a circuit implies them: another
release might choose differently, and whatever was trained on the components would then be wrong.
"""

from functools import partial
from typing import Any

import numpy as np

from skspn._utils import Array
from skspn._utils.codec import SPARSE_CLASSES, Fields, Form, attributes
from skspn._utils.loaded import (
    array,
    indices,
    instance,
    instances,
    optional,
    positives,
    range_starts,
    reals,
    require,
)
from skspn.autoencoding import (
    N_FEATURES,
    Activations,
    Codes,
    FactorModel,
    FourierFeatures,
    FourierRidge,
    LabelModel,
    Linear,
    Members,
    OneHotCodes,
    RichEmbedding,
    SetMixture,
    Values,
)
from skspn.circuit import Circuit
from skspn.columns import Schema
from skspn.estimators import LabelSets, Preprocessor, SparseScaler

_RICH = ("values", "activations", "axes", "n_own", "labels", "gain", "decoder", "is_label")


def check_sparse_type(kind: Any) -> Any:
    """Return `kind` if it is None or a class of sparse matrices."""
    require(kind is None or kind in SPARSE_CLASSES.values(), "sparse_type must be one")
    return kind


def _write_activations(embedding: Activations) -> Fields:
    fields = {"circuit": embedding.source} | attributes("which", "max_features", "read_leaves")(
        embedding
    )
    if "scaling" not in vars(embedding):  # never used, and costly for a large mixture
        return fields
    (nodes, start), (offset, scale) = embedding._members, embedding.scaling
    return fields | {"nodes": nodes, "start": start, "offset": offset, "scale": scale}


def _read_activations(
    circuit: Any, which: Any, max_features: Any, read_leaves: Any, **components: Any
) -> Activations:
    embedding = Activations(instance("circuit", circuit, Circuit), which, max_features, read_leaves)
    if components:
        _set_components(embedding, **components)
    return embedding


def _set_components(
    embedding: Activations, /, nodes: Array, start: Array, offset: Array, scale: Array
) -> None:
    indices("nodes", nodes, len(embedding.circuit.names))
    sizes = np.diff(range_starts("start", start, len(nodes)))
    most = len(nodes) if embedding.which == "scope" else 1
    require((sizes > 0) & (sizes <= most), "each component needs its node")
    scaling = np.array([reals("offset", offset, len(sizes)), positives("scale", scale, len(sizes))])
    vars(embedding).update(_members=Members(nodes, start), scaling=scaling)


def _read_values(**fields: Any) -> Values:
    values = Values(**fields)
    steps = np.diff(array("column", values.column, np.int64, None), prepend=-1)
    require(len(steps) and steps[0] == 1 and np.isin(steps, (0, 1)).all(), "column must rise by 1")
    array("code", values.code, np.float64, len(steps))
    positives("scale", values.scale, len(steps))
    for name in "mean", "low", "high":
        reals(name, fields[name], len(steps))
    indices("holed", values.holed, values.column[-1] + 1)
    return values


def _read_factor_model(mean: Any, loadings: Any, noise: Any) -> FactorModel:
    n_features = len(reals("mean", mean, None))
    reals("loadings", loadings, None, n_features)
    return FactorModel(mean, loadings, positives("noise", noise, n_features))


def _read_rich(**fields: Any) -> RichEmbedding:
    instance("activations", fields.get("activations"), Activations)
    return check_rich(RichEmbedding(**fields))


def check_rich(rich: RichEmbedding) -> RichEmbedding:
    """Return the embedding if its parts fit together."""
    column = _read_values(**vars(instance("values", rich.values, Values))).column
    n_columns = len(array("is_label", rich.is_label, np.bool_, rich.source.n_columns))
    require(column[-1] + 1 == n_columns, "its values are about other columns")
    n_all_own = len(column) + len(rich.values.holed)
    require(0 <= instance("n_own", rich.n_own, int) <= n_all_own, "n_own must be in range")
    n_others = rich.activations.width + reals("axes", rich.axes, len(column), None).shape[1]
    decoder = _read_factor_model(**vars(instance("decoder", rich.decoder, FactorModel)))
    require(len(decoder.mean) == n_all_own + n_others, "its decoder is about other features")
    width = len(positives("gain", rich.gain, rich.n_own + n_others))
    require(0 < width == len(instances("labels", rich.labels, str)), "each component needs a name")
    return rich


def _read_codes(kind: type[Codes], /, circuit: Any, on_path: Any, sums: Any, n_codes: Any) -> Codes:
    embedding = kind(instance("circuit", circuit, Circuit), bool(on_path))
    nodes = embedding.nodes
    require(len(indices("sums", sums, nodes.n_inner)), "it must have a component")
    most = np.where(nodes.is_sum[sums], nodes.n_children[sums], 1)
    require(indices("n_codes", n_codes, most + 1, len(sums)) > 0, "n_codes must be in range")
    embedding.sums, embedding.n_codes = sums, n_codes
    return embedding


def _singles(name: str, values: Any, *shape: int | None) -> Array:
    require(np.isfinite(array(name, values, np.float32, *shape)), f"{name} must be finite")
    return values


def _read_fourier_features(**fields: Any) -> FourierFeatures:
    features = FourierFeatures(**fields)
    n_columns = len(reals("scale", features.scale, None))
    require(array("columns", features.columns, np.int64, n_columns) >= 0, "columns are positions")
    positives("gain", np.array(features.gain))
    n_axes = _singles("axes", features.axes, n_columns + 1, None).shape[1]
    n_waves = _singles("frequencies", features.frequencies, n_axes, None).shape[1]
    require(len(_singles("phases", features.phases, n_waves)), "it must have a wave")
    return features


def _read_fourier_ridge(features: Any, slopes: Any, intercepts: Any) -> FourierRidge:
    width = len(instance("features", features, FourierFeatures).axes) + len(features.phases)
    _singles("slopes", slopes, width, len(reals("intercepts", intercepts, None)))
    return FourierRidge(features, slopes, intercepts)


def _read_set_mixture(**fields: Any) -> SetMixture:
    mixture = SetMixture(**fields)
    n_sets, n_labels = array("sets", mixture.sets, np.bool_, None, None).shape
    n_codes = array("codes", mixture.codes, np.bool_, n_sets, None).shape[1]
    require(len(positives("counts", mixture.counts, n_sets)), "it must have a set")
    frequency = positives("frequency", mixture.frequency, n_labels + n_codes)
    require(frequency < 1, "frequency must be below 1")
    reals("log_odds", mixture.log_odds, 2, n_labels)
    reals("slopes", mixture.slopes, N_FEATURES, n_labels)
    reals("code_slope", np.array(mixture.code_slope))
    return mixture


def read_label_model(kind: type[LabelModel], ridge: type[Any], /, **fields: Any) -> LabelModel:
    """Return a model of this kind, whose predictor must be that `ridge`."""
    model = kind(**fields)
    n_targets = len(instance("mixture", model.mixture, SetMixture).frequency)
    reals("intercepts", instance("predict", model.predict, ridge).intercepts, n_targets)
    reals("thresholds", model.thresholds, 2, model.mixture.sets.shape[1])
    reals("empty", np.array(model.empty), least=0)
    return model


def _read_linear(slopes: Any, intercepts: Any, classes: Any) -> Linear:
    width = len(reals("intercepts", intercepts, None))
    require(classes is None or np.shape(classes) == (width,), "each class needs its intercept")
    return Linear(reals("slopes", slopes, None, width), intercepts, classes)


def _read_preprocessor(schema: Any, values: Any, curves: Any) -> Preprocessor:
    reals("curves", curves, len(instance("values", values, Values).numbers), 2, None)
    return Preprocessor(optional("schema", schema, Schema), values, curves)


def _read_sparse_scaler(largest: Any) -> SparseScaler:
    return SparseScaler(positives("largest", largest, None))


def _read_label_sets(classes: Any, dtype: Any, sparse_type: Any) -> LabelSets:
    classes = optional("classes", classes, np.ndarray)
    dtype = instance("dtype", dtype, np.dtype)
    return LabelSets(classes, dtype, check_sparse_type(sparse_type))


def _write_codes(embedding: Codes) -> Fields:
    return {"circuit": embedding.source} | attributes("on_path", "sums", "n_codes")(embedding)


FORMS = [
    Form("activations", Activations, _write_activations, _read_activations),
    Form("column_values", Values, vars, _read_values),
    Form("factor_model", FactorModel, vars, _read_factor_model),
    Form("rich_embedding", RichEmbedding, attributes(*_RICH), _read_rich),
    Form("codes", Codes, _write_codes, partial(_read_codes, Codes)),
    Form("one_hot_codes", OneHotCodes, _write_codes, partial(_read_codes, OneHotCodes)),
    Form("set_mixture", SetMixture, vars, _read_set_mixture),
    Form("fourier_features", FourierFeatures, vars, _read_fourier_features),
    Form("fourier_ridge", FourierRidge, vars, _read_fourier_ridge),
    Form("set_model", LabelModel, vars, partial(read_label_model, LabelModel, FourierRidge)),
    Form("preprocessor", Preprocessor, vars, _read_preprocessor),
    Form("sparse_scaler", SparseScaler, vars, _read_sparse_scaler),
    Form("linear", Linear, attributes("slopes", "intercepts", "classes"), _read_linear),
    Form("label_sets", LabelSets, attributes("classes", "dtype", "sparse_type"), _read_label_sets),
]
