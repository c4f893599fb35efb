"""Forms of embeddings, and of the predictors that work through them.

An embedding's choice of nodes and its scaling are stored although a circuit implies them: another
release might choose differently, and whatever was trained on the components would then be wrong.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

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
    Blends,
    Codes,
    ConditionalCircuit,
    Inputs,
    KernelRidge,
    LabelModel,
    Linear,
    Logistic,
    Members,
    OneHotCodes,
    OwnValues,
    Rich,
    SetMixture,
    Similarity,
)
from skspn.circuit import Circuit
from skspn.columns import Schema
from skspn.estimators import Design, LabelSets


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
    require(len(sizes) and ((sizes > 0) & (sizes <= most)).all(), "each component needs its node")
    scaling = np.array([reals("offset", offset, len(sizes)), positives("scale", scale, len(sizes))])
    vars(embedding).update(_members=Members(nodes, start), scaling=scaling)


def _read_own_values(**fields: Any) -> OwnValues:
    own = OwnValues(**fields)
    steps = np.diff(array("column", own.column, np.int64, None), prepend=-1)
    require(len(steps) and steps[0] == 1 and np.isin(steps, (0, 1)).all(), "column must rise by 1")
    array("code", own.code, np.float64, len(steps))
    reals("mean", own.mean, len(steps))
    positives("scale", own.scale, len(steps))
    reals("scores", own.scores, *reals("knots", own.knots, len(steps), None).shape)
    return own


def _read_inputs(**fields: Any) -> Inputs:
    own = Inputs(**fields)
    n_columns = instance("activations", own.activations, Activations).source.n_columns
    column = instance("values", own.values, OwnValues).column
    require(column[-1] + 1 == n_columns, "its values are about other columns")
    width = len(column) + len(indices("holed", own.holed, n_columns))
    reals("landmarks", own.landmarks, None, width)
    positives("gamma", np.array(own.gamma))
    return own


def _read_blends(**fields: Any) -> Blends:
    own = Blends(**fields)
    n_blends, n_values = reals("loadings", own.loadings, None, None).shape
    reals("slopes", own.slopes, None, n_blends)
    reals("offset", own.offset, n_blends)
    positives("variance", own.variance, n_blends)
    reals("centre", own.centre, n_values)
    positives("noise", own.noise, n_values)
    return own


def _read_rich(inputs: Any, blends: Any, value_names: Any, factor: Any, is_label: Any) -> Rich:
    n_values = len(instance("inputs", inputs, Inputs).values.column)
    n_inputs = 2 * len(inputs.landmarks) + inputs.activations.width + n_values
    reals("slopes", instance("blends", blends, Blends).slopes, n_inputs, None)
    reals("centre", blends.centre, n_values)
    require(len(instances("value_names", value_names, str)) <= n_values, "too many value_names")
    positives("factor", np.array(factor))
    array("is_label", is_label, np.bool_, inputs.activations.source.n_columns)
    return Rich(inputs, blends, value_names, factor, is_label)


def _read_codes(kind: type[Codes], /, circuit: Any, on_path: Any, sums: Any, n_codes: Any) -> Codes:
    embedding = kind(instance("circuit", circuit, Circuit), bool(on_path))
    nodes = embedding.nodes
    require(len(indices("sums", sums, nodes.n_inner)), "it must have a component")
    most = np.where(nodes.is_sum[sums], nodes.n_children[sums], 1)
    require(indices("n_codes", n_codes, most + 1, len(sums)) > 0, "n_codes must be in range")
    embedding.sums, embedding.n_codes = sums, n_codes
    return embedding


def _read_conditional(
    circuit: Any, base: Any, predicted: Any, share: Any, predict: Any
) -> ConditionalCircuit:
    graph = instance("circuit", circuit, Circuit).as_graph.graph
    reals("base", base, len(graph.weights) + 2 * len(graph.leaves), least=0)
    n_predicted = len(instance("predict", predict, Logistic).intercepts)
    indices("predicted", predicted, len(base), n_predicted)
    reals("share", share, n_predicted, least=0)
    return ConditionalCircuit(circuit, base, predicted, share, predict)


def _write_similarity(kernel: Similarity) -> Fields:
    rows = kernel.landmarks
    landmarks = [rows.data, rows.indices, rows.indptr] if sparse.issparse(rows) else rows
    return attributes("scale", "lift", "gamma")(kernel) | {"landmarks": landmarks}


def _read_similarity(scale: Any, lift: Any, gamma: Any, landmarks: Any) -> Similarity:
    width = len(reals("scale", scale, None, least=0))
    positives("lift and gamma", np.array([lift, gamma]), 2)
    if not isinstance(landmarks, list):
        return Similarity(scale, lift, gamma, reals("landmarks", landmarks, None, width))
    values, columns, start = landmarks
    indices(
        "landmarks", np.asarray(columns, np.int64), width, len(reals("landmarks", values, None))
    )
    range_starts("landmarks", np.asarray(start, np.int64), len(values))
    rows = sparse.csr_matrix((values, columns, start), (len(start) - 1, width))
    return Similarity(scale, lift, gamma, rows)


def _read_kernel_ridge(similarity: Any, slopes: Any, intercepts: Any) -> KernelRidge:
    n_landmarks = instance("similarity", similarity, Similarity).landmarks.shape[0]
    reals("slopes", slopes, n_landmarks, len(reals("intercepts", intercepts, None)))
    return KernelRidge(similarity, slopes, intercepts)


def _read_set_mixture(**fields: Any) -> SetMixture:
    own = SetMixture(**fields)
    n_sets, n_labels = array("sets", own.sets, np.bool_, None, None).shape
    n_codes = array("codes", own.codes, np.bool_, n_sets, None).shape[1]
    require(len(positives("counts", own.counts, n_sets)), "it must have a set")
    frequency = positives("frequency", own.frequency, n_labels + n_codes)
    require(frequency < 1, "frequency must be below 1")
    reals("log_odds", own.log_odds, 2, n_labels)
    reals("slopes", own.slopes, N_FEATURES, n_labels)
    reals("code_slope", np.array(own.code_slope))
    return own


def _read_label_model(predict: Any, mixture: Any, thresholds: Any, empty: Any) -> LabelModel:
    n_targets = len(instance("mixture", mixture, SetMixture).frequency)
    reals("intercepts", instance("predict", predict, KernelRidge).intercepts, n_targets)
    reals("thresholds", thresholds, 2, mixture.sets.shape[1])
    reals("empty", np.array(empty), least=0)
    return LabelModel(predict, mixture, thresholds, empty)


def _read_logistic(slopes: Any, intercepts: Any, start: Any, C: Any) -> Logistic:
    n_classes = len(reals("intercepts", intercepts, None))
    reals("slopes", slopes, None, n_classes)
    return Logistic(slopes, intercepts, range_starts("start", start, n_classes), C)


def _read_linear(slopes: Any, intercepts: Any, classes: Any) -> Linear:
    width = len(reals("intercepts", intercepts, None))
    require(classes is None or np.shape(classes) == (width,), "each class needs its intercept")
    return Linear(reals("slopes", slopes, None, width), intercepts, classes)


def _read_design(schema: Any, mean: Any, centre: Any, scale: Any) -> Design:
    require(np.greater(scale, 0), "scale must be positive")
    return Design(optional("schema", schema, Schema), mean, centre, scale)


def _read_label_sets(classes: Any, dtype: Any, sparse_type: Any) -> LabelSets:
    classes, dtype = optional("classes", classes, np.ndarray), instance("dtype", dtype, np.dtype)
    return LabelSets(classes, dtype, check_sparse_type(sparse_type))


def _write_codes(embedding: Codes) -> Fields:
    return {"circuit": embedding.source} | attributes("on_path", "sums", "n_codes")(embedding)


FORMS = [
    Form("activations", Activations, _write_activations, _read_activations),
    Form("own_values", OwnValues, vars, _read_own_values),
    Form("rich_inputs", Inputs, vars, _read_inputs),
    Form("blends", Blends, vars, _read_blends),
    Form(
        "rich",
        Rich,
        attributes("inputs", "blends", "value_names", "factor", "is_label"),
        _read_rich,
    ),
    Form("codes", Codes, _write_codes, partial(_read_codes, Codes)),
    Form("one_hot_codes", OneHotCodes, _write_codes, partial(_read_codes, OneHotCodes)),
    Form(
        "conditional_circuit",
        ConditionalCircuit,
        attributes("circuit", "base", "predicted", "share", "predict"),
        _read_conditional,
    ),
    Form("similarity", Similarity, _write_similarity, _read_similarity),
    Form("kernel_ridge", KernelRidge, vars, _read_kernel_ridge),
    Form("set_mixture", SetMixture, vars, _read_set_mixture),
    Form("label_model", LabelModel, vars, _read_label_model),
    Form("logistic", Logistic, attributes("slopes", "intercepts", "start", "C"), _read_logistic),
    Form("linear", Linear, attributes("slopes", "intercepts", "classes"), _read_linear),
    Form("design", Design, attributes("schema", "mean", "centre", "scale"), _read_design),
    Form("label_sets", LabelSets, attributes("classes", "dtype", "sparse_type"), _read_label_sets),
]
